package manual

import (
	"errors"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	kit "github.com/argali-ml/argali/internal/testkit"
)

const module = "github.com/argali-ml/argali"

// standard has the packages of Go's own that samples may use.
var standard = []string{"context", "embed", "errors", "fmt", "image", "io", "log", "log/slog", "math", "math/rand/v2", "net/http", "os", "slices", "strings", "testing", "time"}

// library is the compiled packages that samples can import.
type library struct {
	types.Importer
	files *token.FileSet
	// public has the import paths of the module's public packages.
	public []string
}

func loadLibrary(t *testing.T) *library {
	t.Helper()
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip("samples are compiled with the go command:", err)
	}
	l, err := compileLibrary()
	kit.Check(t, err)
	return l
}

var compileLibrary = sync.OnceValues(func() (*library, error) {
	l := &library{files: token.NewFileSet()}
	// Walking the folders here, and not with "./...", lets go test's cache see a change in them.
	err := fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir() && (entry.Name()[0] == '.' || slices.Contains([]string{"cmd", "examples", "internal", "runs", "testdata", "tools"}, entry.Name())):
			return fs.SkipDir
		case strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go"):
			l.public = append(l.public, path.Join(module, path.Dir(name)))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.Sort(l.public)
	l.public = slices.Compact(l.public)

	list := exec.Command("go", slices.Concat([]string{"list", "-export", "-f", "{{.ImportPath}} {{.Export}}"}, l.public, standard)...)
	out, err := list.Output()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		return nil, fmt.Errorf("go list: %s", failure.Stderr)
	}
	exports := map[string]string{}
	for line := range strings.Lines(string(out)) {
		importPath, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[importPath] = file
	}
	l.Importer = importer.ForCompiler(l.files, "gc", func(importPath string) (io.ReadCloser, error) {
		if exports[importPath] == "" {
			return nil, errors.New("it is neither public in this module nor in the test's list of standard packages")
		}
		return os.Open(exports[importPath])
	})
	return l, err
})
