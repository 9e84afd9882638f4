package callbacks_test

import (
	"errors"
	"io"
	"math"
	"slices"
	"testing"

	"github.com/argali-ml/argali/data"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/callbacks"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/keras/metrics"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/ops"
	"github.com/argali-ml/argali/optimizers"
)

var debugNaN, debugInf = float32(math.NaN()), float32(math.Inf(1))

type debugFunc = func(x keras.Tensor) keras.Tensor

func debugLambda(name string, f debugFunc) keras.Layer {
	return &layers.Lambda{Name: name, Function: func(_ *keras.Call, x keras.Tensor) keras.Tensor { return f(x) }}
}

// debugModel starts as the identity on three numbers, and goes on through the given layers.
func debugModel(t *testing.T, optimizer keras.Optimizer, middle ...keras.Layer) *keras.Model {
	t.Helper()
	first := &layers.Dense{Name: "first", Units: 3}
	model := kit.Must(keras.NewSequential(keras.Input("x", 3), slices.Concat([]keras.Layer{first}, middle, []keras.Layer{&layers.Dense{Name: "last", Units: 1}})...))
	model.SetSeed(1)
	kit.Check(t, keras.WeightsOf(first)[0].SetValue(kit.Must(keras.NewArray([]float32{1, 0, 0, 0, 1, 0, 0, 0, 1}, 3, 3))))
	kit.Check(t, model.Compile(keras.CompileOptions{Optimizer: optimizer, Loss: &losses.MeanSquaredError{}}))
	return model
}

// debugRows returns two batches of two rows, all ones but for the last row.
func debugRows(last ...float32) data.Dataset[data.Batch] {
	x := kit.Must(keras.NewArray(append(slices.Repeat([]float32{1}, 9), last...), 4, 3))
	return data.FromArrays(x, kit.Must(keras.NewArray([]float32{1, 2, 3, 4}, 4, 1))).Batch(2)
}

func debugFit(t *testing.T, model *keras.Model, rows data.Dataset[data.Batch], watchers ...keras.Callback) error {
	t.Helper()
	_, err := model.Fit(t.Context(), rows, keras.FitOptions{Callbacks: watchers, Progress: io.Discard})
	return err
}

// debugStill changes no weight that is 1, and moves those that are 0 by next to nothing.
func debugStill() keras.Optimizer { return &optimizers.SGD{LearningRate: 1e-30} }

// debugScan sums f over the columns, from the last if reverse is set.
func debugScan(f debugFunc, reverse bool) debugFunc {
	return func(x keras.Tensor) keras.Tensor {
		_, sums, err := ops.Scan(ops.Loop{
			Carries: keras.Tensors{ops.Multiply(ops.Sum(x, 1), 0)}, Sequences: keras.Tensors{ops.Transpose(x)}, Reverse: reverse,
			Body: func(carries, elements keras.Tensors) (_, _ keras.Tensors) {
				sum := keras.Tensors{ops.Add(carries[0], f(elements[0]))}
				return sum, sum
			},
		})
		return ops.Transpose(kit.Must(sums, err)[0])
	}
}

// debugMasked makes a NaN and an infinity in every row, and hides both.
func debugMasked(x keras.Tensor) keras.Tensor {
	hidden := ops.StopGradient(ops.Add(ops.Log(ops.Negative(ops.Abs(x))), ops.Divide(x, 0)))
	return ops.Where(ops.Less(x, 1e30), x, hidden)
}

// debugAttention hides the first column behind a constant -Inf.
func debugAttention(x keras.Tensor) keras.Tensor {
	return ops.Softmax(ops.Add(x, ops.Constant(kit.Must(keras.NewArray([]float32{-debugInf, 0, 0})))), -1)
}

func TestDebuggerNamesTheCause(t *testing.T) {
	root := func(x keras.Tensor) keras.Tensor { return ops.Sqrt(ops.Subtract(x, 0.25)) }
	one := func(f debugFunc) []keras.Layer { return []keras.Layer{debugLambda("odd", f)} }
	nested := kit.Must(keras.NewSequential(keras.Input("inner", 3), debugLambda("odd", ops.Log)))
	nested.Name = "block"
	for name, c := range map[string]struct {
		layers          []keras.Layer
		last            []float32
		stage, name, op string
		phrase          string
	}{
		"input":    {nil, []float32{1, debugNaN, 1}, "input", "x", "", `the column "x" holds NaN at [1 1]`},
		"forward":  {one(ops.Log), []float32{1, 1, -2}, "forward", "odd", "Log", `layer "odd", forward: Log(-2) gives NaN at [1 2]`},
		"overflow": {one(ops.Exp), []float32{100, 1, 1}, "forward", "odd", "Exp", "Exp(100) gives +Inf"},
		"nested":   {[]keras.Layer{nested}, []float32{-1, 1, 1}, "forward", "block/odd", "Log", "Log(-1)"},
		"loss":     {nil, []float32{1e30, 1, 1}, "forward", "", "", "the loss or a metric, forward"},
		"backward": {one(root), []float32{1, 0.25, 1}, "backward", "odd", "Div", "backward, in the gradient of Sqrt"},
		"scan":     {one(debugScan(ops.Log, true)), []float32{1, -3, -2}, "forward", "odd", "Log", "Log(-2) gives NaN at [1], for element 2 of a Scan"},
		"scan's gradient": {
			one(debugScan(root, false)), []float32{1, 0.25, 1}, "backward", "odd", "Div", "for element 1 of a Scan",
		},
		"after what is masked": {
			[]keras.Layer{debugLambda("healthy", debugMasked), debugLambda("odd", ops.Sqrt)}, []float32{1, 1, -1}, "forward", "odd", "Sqrt", "Sqrt(-1)",
		},
		"beside a constant mask": {
			[]keras.Layer{debugLambda("odd", ops.Exp), debugLambda("healthy", debugAttention)}, []float32{1, 100, 1}, "forward", "odd", "Exp", "+Inf",
		},
		"a constant that is not masked": {
			one(func(x keras.Tensor) keras.Tensor { return ops.Where(ops.Less(x, 0), math.Inf(-1), x) }), []float32{1, 1, -1}, "forward", "odd", "Select", "the constant -Inf",
		},
		"a Where that does not mask the gradient": {
			one(func(x keras.Tensor) keras.Tensor { return ops.Where(ops.Less(x, 0), 0, ops.Sqrt(x)) }), []float32{1, 1, -1}, "forward", "odd", "Sqrt", "first/kernel",
		},
	} {
		t.Run(name, func(t *testing.T) {
			model := debugModel(t, debugStill(), c.layers...)
			var before []float32
			snapshot := debugSpy(func(e *keras.Event) {
				if e.Kind == keras.TrainBatchBegin {
					before = kit.Weights(keras.WeightsOf(model))
				}
			})
			err := debugFit(t, model, debugRows(c.last...), snapshot, &callbacks.Debugger{})
			t.Log(err)
			kit.WantError(t, err, "epoch 1, batch 2: ", c.phrase)
			found, ok := errors.AsType[*callbacks.NonFiniteError](err)
			if !ok || found.Stage != c.stage || found.Name != c.name || c.op != "" && found.Op != c.op || found.Batch != 1 {
				t.Errorf("got %#v", found)
			}
			if !slices.Equal(before, kit.Weights(keras.WeightsOf(model))) {
				t.Error("the bad step changed the weights")
			}
		})
	}
}

type debugSpy func(*keras.Event)

func (s debugSpy) On(e *keras.Event) error {
	s(e)
	return nil
}

func TestDebuggerBlamesAWeightAndTheOptimizer(t *testing.T) {
	model := debugModel(t, debugStill())
	kit.Check(t, keras.WeightsOf(model)[1].SetValue(kit.Must(keras.NewArray([]float32{0, 0, debugInf}))))
	kit.WantError(t, debugFit(t, model, debugRows(1, 1, 1), &callbacks.Debugger{}), `batch 1: the variable "first/bias" holds +Inf at [2]`)

	model = debugModel(t, &optimizers.SGD{LearningRate: 3e38})
	err := debugFit(t, model, debugRows(1, 1, 1), &callbacks.Debugger{})
	kit.WantError(t, err, "epoch 1, batch 1: the optimizer: Mul(", "Inf")
	t.Log(err)
}

func TestDebuggerWatchesEvaluation(t *testing.T) {
	model, debugger := debugModel(t, debugStill()), &callbacks.Debugger{}
	options := keras.FitOptions{Epochs: 2, ValidationFreq: 2, Validation: debugRows(debugNaN, 1, 1), Callbacks: []keras.Callback{debugger}, Progress: io.Discard}
	_, err := model.Fit(t.Context(), debugRows(1, 1, 1), options)
	kit.WantError(t, err, `epoch 2, validation batch 2: the column "x" holds NaN`, "loss")
	_, err = model.Evaluate(t.Context(), options.Validation, keras.EvaluateOptions{Callbacks: []keras.Callback{&callbacks.Debugger{}}})
	if found, ok := errors.AsType[*callbacks.NonFiniteError](err); !ok || !found.Evaluating || found.Error()[:9] != "batch 2: " {
		t.Errorf("got %v", err)
	}
}

func TestDebuggerLeavesAHealthyModelAlone(t *testing.T) {
	var weights [2][]float32
	for i, watchers := range [][]keras.Callback{nil, {&callbacks.Debugger{Watch: []string{"*"}, DumpDir: t.TempDir()}}} {
		model := debugModel(t, &optimizers.Adam{LearningRate: 0.1}, debugLambda("masked", debugMasked), debugLambda("attention", debugAttention),
			&layers.Dropout{Rate: 0.3}, &layers.Reshape{TargetShape: []int{3, 1}}, &layers.SimpleRNN{Units: 2})
		kit.Check(t, debugFit(t, model, debugRows(2, 0, -1), watchers...))
		weights[i] = kit.Weights(keras.WeightsOf(model))
	}
	kit.WantClose(t, "the weights", weights[1], weights[0], 1e-6)
}

func TestDebuggerKnowsMissingValuesAndBadLabels(t *testing.T) {
	type fruit struct {
		Grams  *float32 `keras:"grams"`
		Length *float32 `keras:"length"`
		Kind   int32    `keras:"kind,target"`
	}
	table := func(rows ...fruit) data.Dataset[data.Batch] { return data.FromSlice(rows).Batch(8) }
	small, large := new(float32(1.5)), new(float32(3.5))
	train, space := table(fruit{small, small, 0}, fruit{nil, large, 1}, fruit{large, nil, 2}), &keras.FeatureSpace{}
	kit.Check(t, space.Adapt(t.Context(), train))
	model := kit.Must(keras.NewSequential(space.Output(), &layers.Dense{Units: 3, Activation: "softmax"}))
	kit.Check(t, model.Compile(keras.CompileOptions{
		Loss: &losses.SparseCategoricalCrossentropy{}, Metrics: []keras.Metric{&metrics.SparseTopKCategoricalAccuracy{K: 2}},
	}))
	kit.Check(t, debugFit(t, model, train, &callbacks.Debugger{}))
	kit.WantError(t, debugFit(t, model, table(fruit{nil, nil, 0}, fruit{small, &debugInf, 1}), &callbacks.Debugger{}), `the column "length" holds +Inf at [1`)
	kit.WantError(t, debugFit(t, model, table(fruit{small, small, 7}), &callbacks.Debugger{}), "is 7, but must be a whole number from 0 to 2")
}
