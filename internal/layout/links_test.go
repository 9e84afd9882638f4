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

func TestPredictingLinksNoNetworkCode(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", module+"keras").Output()
	if err != nil {
		t.Fatal(err)
	}
	for name := range strings.FieldsSeq(string(out)) {
		if name == "net/http" || name == "crypto/tls" {
			t.Errorf("keras links %s", name)
		}
	}
}
