package host_test

import (
	"io"
	"path/filepath"
	"testing"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/export"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/ops"
	"github.com/argali-ml/argali/ops/host"
)

func modelOf(f func(x ops.Tensor) ops.Tensor) (*keras.Model, error) {
	return keras.NewSequential(keras.Input("x", 2, 2), &layers.Lambda{Function: func(_ *keras.Call, x ops.Tensor) ops.Tensor { return f(x) }})
}

func TestModelsRunHostOpsAndExportersRefuseThem(t *testing.T) {
	identity := data.FromArrays(kit.Must(keras.NewArray([]float32{1, 0, 0, 1}, 1, 2, 2)), nil).Batch(1)
	for refusal, f := range map[string]func(x ops.Tensor) ops.Tensor{
		"TriangularSolve": func(x ops.Tensor) ops.Tensor { return host.TriangularSolve(x, x, host.Triangle{}) },
		"Bitcast":         func(x ops.Tensor) ops.Tensor { return host.Bitcast(host.Bitcast(x, engine.Int32), engine.Float32) },
		"uint64":          func(x ops.Tensor) ops.Tensor { return host.Bitcast(host.Bitcast(x, engine.Uint64), engine.Float32) },
		"Fill": func(x ops.Tensor) ops.Tensor {
			return ops.Multiply(x, ops.Fill(ops.ExpandDims(ops.Size(x, 1), 0), ops.Scalar(1.0)))
		},
		"SetIntersection": func(x ops.Tensor) ops.Tensor {
			members, _ := host.SetIntersection(ops.Cast(x, engine.Int32), ops.OnesLike(ops.Cast(x, engine.Int32)))
			return ops.Multiply(x, members)
		},
	} {
		model := kit.Must(modelOf(f))
		predicted := kit.Must(model.Predict(t.Context(), identity, keras.PredictOptions{Progress: io.Discard}))
		kit.WantClose(t, refusal, kit.Floats(predicted[0]), []float32{1, 0, 0, 1}, 0)
		kit.WantError(t, export.ONNX(model, filepath.Join(t.TempDir(), "model.onnx"), export.ONNXOptions{}), refusal)
		kit.WantError(t, export.SavedModel(model, filepath.Join(t.TempDir(), "model"), export.SavedModelOptions{}), refusal)
	}
}

func TestBitPatternsStayInsideALayer(t *testing.T) {
	_, err := modelOf(func(x ops.Tensor) ops.Tensor { return host.Bitcast(x, engine.Uint32) })
	kit.WantError(t, err, "gives uint32, which cannot pass between layers")
	for _, err = range data.FromArrays(kit.Must(keras.NewArray([]uint64{1})), nil).All(t.Context()) {
		break
	}
	kit.WantError(t, err, `column "x" holds uint64`)
}
