package keras_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/data"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/layers"
)

// arrowsOf returns the edges of a drawing, by the first lines of their nodes.
func arrowsOf(drawing string) (arrows []string) {
	titles := map[string]string{}
	for _, node := range regexp.MustCompile(`(?m)^\t+(n\d+) \[label="((?:[^"\\]|\\["\\])*)`).FindAllStringSubmatch(drawing, -1) {
		titles[node[1]] = node[2]
	}
	for _, edge := range regexp.MustCompile(`(?m)^\t(n\d+) -> (n\d+)`).FindAllStringSubmatch(drawing, -1) {
		arrows = append(arrows, titles[edge[1]]+" > "+titles[edge[2]])
	}
	return slices.Sorted(slices.Values(arrows))
}

func TestDotShowsNamesAsText(t *testing.T) {
	const name, escaped = "\"];\\N<b>&lt;\n", `\"];\\N<b>&amp;lt;` + "\ufffd"
	tower := kit.Must(keras.NewSequential(keras.Input("inner", 2), &layers.Dense{Name: name, Units: 3, UseBias: new(false)}))
	a, b := keras.Input("a", 2), keras.Input("b", 2)
	model := kit.Must(keras.NewModel(keras.Tensors{a, b}, keras.Tensors{keras.Apply(&layers.Add{}, a.Apply(tower), b.Apply(tower))}))

	var drawing strings.Builder
	kit.Check(t, model.WriteDot(&drawing))
	dense := escaped + " (Dense)"
	if want := []string{dense + " > add (Add)", dense + " > add (Add)", "a > " + dense, "b > " + dense}; !slices.Equal(arrowsOf(drawing.String()), want) {
		t.Errorf("the layers are drawn as\n%s", &drawing)
	}

	drawing.Reset()
	batch := data.Batch{}.With("a", kit.Normal(1, 4, 2)).With("b", kit.Normal(2, 4, 2))
	kit.Check(t, kit.Must(model.Graph(batch, keras.GraphOptions{})).WriteDot(&drawing))
	want := []string{"MatMul > Add", "MatMul > Add", `column \"a\" > MatMul`, `column \"b\" > MatMul`, "kernel > MatMul", "kernel > MatMul"}
	if !slices.Equal(arrowsOf(drawing.String()), want) || strings.Count(drawing.String(), `label="`+escaped+`";`) != 1 {
		t.Errorf("the ops are drawn as\n%s", &drawing)
	}

	kit.WantError(t, model.WriteDot(nil), "nil")
	kit.WantError(t, new(keras.Model).WriteDot(&drawing), "not made")
	kit.WantError(t, new(keras.Graph).WriteDot(&drawing), "not made")
}
