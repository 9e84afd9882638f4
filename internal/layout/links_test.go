package layout

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestOnlyTheCommandLinksPlottingCode(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", "{{.ImportPath}} {{.Deps}}", module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	var plotting []string
	for line := range strings.Lines(string(out)) {
		if name, deps, _ := strings.Cut(strings.TrimPrefix(line, module), " "); strings.Contains(deps, "gonum.org/v1/plot") {
			plotting = append(plotting, name)
		}
	}
	if slices.Sort(plotting); !slices.Equal(plotting, []string{"cmd/argali", "run/cli", "run/cli/internal/curves"}) {
		t.Errorf("gonum's plot is linked by %v", plotting)
	}
}

func TestAProgramThatOnlyPredictsLinksLittle(t *testing.T) {
	unwanted := map[string][]string{
		"plotting":     {"gonum.org/v1/plot"},
		"command-line": {"flag", "github.com/spf13", module + "run"},
		"MPI":          {"os/exec", "github.com/ebitengine/purego", module + "internal/openmpi", module + "internal/launch"},
		"network":      {"net/http", "crypto/tls", "google.golang.org/grpc"},
		"C":            {"runtime/cgo"},
	}
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-tags", "mpi", module+"internal/predictonly").Output()
	if err != nil {
		t.Fatal(err)
	}
	linked := strings.Fields(string(out))
	if !slices.Contains(linked, module+"keras") {
		t.Fatalf("keras is not among %v", linked)
	}
	for kind, roots := range unwanted {
		for _, name := range linked {
			if slices.ContainsFunc(roots, func(root string) bool { return strings.HasPrefix(name+"/", root+"/") }) {
				t.Errorf("it links %s, which is %s code", name, kind)
			}
		}
	}
}
