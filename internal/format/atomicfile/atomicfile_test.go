package atomicfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const (
	roleVariable = "ATOMICFILE_TEST_ROLE"
	pathVariable = "ATOMICFILE_TEST_PATH"
)

// roles are what the test binary does when a test starts it as a subprocess.
var roles = map[string]func(path string) error{
	"hang": func(path string) error {
		return Write(path, func(w io.Writer) error {
			if err := spill(w); err != nil {
				return err
			}
			fmt.Println("writing")
			_, err := io.ReadAll(os.Stdin)
			return err
		})
	},
}

func TestMain(m *testing.M) {
	role, ok := roles[os.Getenv(roleVariable)]
	if !ok {
		os.Exit(m.Run())
	}
	if err := role(os.Getenv(pathVariable)); err != nil {
		fmt.Fprint(os.Stderr, err)
		os.Exit(1)
	}
}

func subprocess(t *testing.T, role, path string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	cmd := exec.CommandContext(t.Context(), self)
	cmd.Env = append(os.Environ(), roleVariable+"="+role, pathVariable+"="+path)
	return cmd
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func text(s string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, s)
		return err
	}
}

// spill writes enough to reach the disk.
func spill(w io.Writer) error {
	_, err := w.Write(make([]byte, 2*bufferSize))
	return err
}

func oldFile(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "model.keras")
	must(t, os.WriteFile(path, []byte("old"), 0o600))
	return path
}

// expect checks a file's contents and how many entries its folder has.
func expect(t *testing.T, path, contents string, entries int) {
	t.Helper()
	got, err := os.ReadFile(path)
	must(t, err)
	if string(got) != contents {
		t.Errorf("the file holds %.20q, want %q", got, contents)
	}
	listing, err := os.ReadDir(filepath.Dir(path))
	must(t, err)
	if len(listing) != entries {
		t.Errorf("the folder holds %v, want %d entries", listing, entries)
	}
}

func TestCreatesAndReplaces(t *testing.T) {
	for _, name := range []string{"model.keras", strings.Repeat("n", 255)} {
		t.Chdir(t.TempDir())
		for _, contents := range []string{"the first", "next", ""} {
			must(t, Write(name, text(contents)))
			expect(t, name, contents, 1)
		}
	}
}

func TestFailingWriterKeepsOldFile(t *testing.T) {
	path, failure := oldFile(t), errors.New("no more")
	err := Write(path, func(w io.Writer) error { return errors.Join(spill(w), failure) })
	if !errors.Is(err, failure) {
		t.Errorf("got %v, want the writer's error", err)
	}
	expect(t, path, "old", 1)
}

func TestPanicKeepsOldFile(t *testing.T) {
	path := oldFile(t)
	defer func() {
		if recover() == nil {
			t.Error("the panic was swallowed")
		}
		expect(t, path, "old", 1)
	}()
	must(t, Write(path, func(w io.Writer) error { panic(fmt.Sprint(spill(w))) }))
}

func TestKillKeepsOldFile(t *testing.T) {
	path := oldFile(t)
	cmd := subprocess(t, "hang", path)
	_, err := cmd.StdinPipe()
	must(t, err)
	output, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	_, err = bufio.NewReader(output).ReadString('\n')
	must(t, err)
	must(t, cmd.Process.Kill())
	if cmd.Wait() == nil {
		t.Fatal("the subprocess finished its write")
	}
	expect(t, path, "old", 2)
	must(t, Write(path, text("new")))
	expect(t, path, "new", 2)
}

func TestRefusals(t *testing.T) {
	folder := t.TempDir()
	missing := filepath.Join(folder, "absent", "model.keras")
	for path, want := range map[string]string{
		"":      "the path is empty",
		folder:  "write " + folder + ": is a folder",
		missing: "write " + missing + ": its folder must be made first",
	} {
		if err := Write(path, text("new")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Write(%q) = %v, want %q", path, err, want)
		}
	}
	if err := Write(missing, text("new")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v, want fs.ErrNotExist", err)
	}
}
