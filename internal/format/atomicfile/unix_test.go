//go:build linux || darwin

package atomicfile

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func init() {
	roles["print"] = func(path string) error { return Write(path, text("new")) }
	roles["overflow"] = func(path string) error {
		if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 4096, Max: 4096}); err != nil {
			return err
		}
		return Write(path, func(w io.Writer) error {
			_ = spill(w) // Write must notice even if its caller does not.
			return nil
		})
	}
}

func TestRefusedWriteKeepsOldFile(t *testing.T) {
	path := oldFile(t)
	output, err := subprocess(t, "overflow", path).CombinedOutput()
	if want := "write " + path + ": file too large"; err == nil || string(output) != want {
		t.Errorf("got %q (%v), want %q", output, err, want)
	}
	expect(t, path, "old", 1)
}

func TestPermissions(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o027))
	path := filepath.Join(t.TempDir(), "model.keras")
	for i, want := range []fs.FileMode{0o640, 0o600, 0o666, 0o444} {
		if i > 0 {
			must(t, os.Chmod(path, want))
		}
		must(t, Write(path, text("new")))
		info, err := os.Stat(path)
		must(t, err)
		if info.Mode() != want {
			t.Errorf("mode %v, want %v", info.Mode(), want)
		}
	}
}

func TestFollowsLinks(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.MkdirAll("runs/7", 0o777))
	must(t, os.Symlink("runs/7", "latest"))
	must(t, os.Symlink("../best.keras", "runs/7/model.keras"))
	must(t, os.Symlink("latest/model.keras", "model.keras"))
	for _, contents := range []string{"through a dangling link", "over a file"} {
		must(t, Write("model.keras", text(contents)))
		expect(t, "runs/best.keras", contents, 2)
	}
	must(t, os.Symlink("loop", "loop"))
	if Write("loop", text("new")) == nil {
		t.Error("a loop of links was written")
	}
}

func TestPipeIsWrittenDirectly(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	must(t, syscall.Mkfifo(path, 0o600))
	pipe, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	must(t, err)
	must(t, Write(path, text("new")))
	got, err := io.ReadAll(pipe)
	must(t, err)
	must(t, pipe.Close())
	if string(got) != "new" {
		t.Errorf("the pipe gave %q", got)
	}
}

func TestRedirectedStandardOutputIsNotReplaced(t *testing.T) {
	path := oldFile(t)
	log, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	must(t, err)
	cmd := subprocess(t, "print", "/dev/stdout")
	cmd.Stdout = log
	must(t, cmd.Run())
	must(t, log.Close())
	expect(t, path, "oldnew", 1)
}
