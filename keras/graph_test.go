package keras_test

import (
	"slices"
	"strings"
	"testing"

	"gorgonia.org/gorgonia"

	"github.com/argali-ml/argali/data"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
)

func TestGorgoniaRunsAModelsGraph(t *testing.T) {
	m, batches := smallCNN(1), brightRows(5).Batch(5)
	batch := kit.Must(data.Collect(t.Context(), batches))
	g := kit.Must(m.Graph(batch, keras.GraphOptions{}))
	kit.Check(t, gorgonia.NewTapeMachine(g.Expr).RunAll())
	want := kit.Floats(kit.Must(m.Predict(t.Context(), batches, keras.PredictOptions{}))[0])
	kit.WantClose(t, "TapeMachine's output", g.Outputs[0].Value().Data().([]float32), want, 1e-6)

	before := kit.Weights(keras.WeightsOf(m))
	step := kit.Must(m.Graph(batch, keras.GraphOptions{Training: true}))
	kit.Check(t, gorgonia.NewTapeMachine(step.Expr).RunAll())
	if !strings.Contains(step.Expr.ToDot(), "ConvFilter") || !slices.Equal(before, kit.Weights(keras.WeightsOf(m))) {
		t.Error("the training graph must hold the gradients, and leave the model alone")
	}
}
