package layout

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/argali-ml/argali/"

// floors lists the folders from the top down. A package belongs to the longest one that holds it.
var floors = [][]string{
	{"cmd", "examples", "configs", "internal/predictonly", "internal/manual", "internal/released"},
	{"run/cli"},
	{"run"},
	{"estimator"},
	{"export", "serve", "internal/loadtest"},
	{"keras/applications", "keras/callbacks", "keras/kerastest", "keras/lagrange", "keras/pretrained"},
	{"keras"},
	{"distribute", "internal/launch", "internal/openmpi", "internal/testkit", "internal/opnode", "internal/kerasdoor"},
	{"layers", "optimizers", "keras/losses", "keras/metrics", "internal/objective"},
	{"initializers", "layers/regularizers", "layers/constraints", "optimizers/schedules"},
	{"session"},
	{"internal/replica", "internal/optimize", "internal/adapt", "internal/cuda", "internal/debugger", "keras/tensorboard"},
	{"internal/distributedoor"},
	{"data", "internal/function"},
	{"internal/datadoor"},
	{"ops"},
	{"internal/operation", "internal/literal"},
	{"internal/enginedoor"},
	{"engine", "internal/checkpoint"},
	{"internal/codec", "internal/wiring"},
	{"internal/plan", "internal/stock", "internal/inference"},
	{"internal/graph", "internal/download"},
	{"internal/cpu", "internal/residence", "internal/format", "internal/token", "internal/hostop"},
	{"internal/prim", "internal/collective", "internal/guard", "internal/allocs", "internal/progress", "internal/layout", "internal/parity", "internal/conformance", "internal/catalogue"},
}

func floorOf(t *testing.T, folder string) int {
	t.Helper()
	for within := folder; within != "."; within = path.Dir(within) {
		if floor := slices.IndexFunc(floors, func(folders []string) bool { return slices.Contains(folders, within) }); floor >= 0 {
			return floor
		}
	}
	t.Fatalf("%s has no place in the layout", folder)
	return 0
}

func TestImportsPointDown(t *testing.T) {
	root, checked := os.DirFS("../.."), 0
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{"tools", "testdata", ".git"}, entry.Name()):
			return fs.SkipDir
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), "../../"+name, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			imported, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module)
			if checked++; ours && floorOf(t, imported) < floorOf(t, path.Dir(name)) {
				t.Errorf("%s imports %s, which lies above it", name, imported)
			}
		}
		return nil
	})
	if err != nil || checked == 0 {
		t.Fatalf("%d imports checked: %v", checked, err)
	}
}
