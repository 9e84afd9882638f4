package losses_test

import (
	"math"
	"testing"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/distribute"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/layers"
)

func TestCircleMeetsTheRowsOfOtherReplicas(t *testing.T) {
	m := kit.Must(keras.NewSequential(keras.Input("x", 3), &layers.UnitNormalization{}))
	kit.Check(t, m.Compile(keras.CompileOptions{Loss: &losses.Circle{}}))
	// Each row's only partner is on the other replica.
	batches := data.FromArrays(kit.Normal(1, 4, 3), kit.Must(keras.NewArray([]int32{0, 1, 0, 1}))).Batch(4)
	alone := kit.Must(m.Evaluate(t.Context(), batches, keras.EvaluateOptions{}))["loss"]
	shared := kit.Must(m.Evaluate(t.Context(), batches, keras.EvaluateOptions{Strategy: distribute.Mirrored("cpu:0", "cpu:1")}))["loss"]
	if alone == 0 || math.Abs(shared-alone) > 1e-5*alone {
		t.Errorf("the loss is %v on one device, and %v on two", alone, shared)
	}
}
