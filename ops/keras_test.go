package ops_test

import (
	"encoding/json"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/ops"
)

// The operands and the calls repeat those of tools/fixtures/ops.py.
var recordedOperands = []*prim.Array{
	prim.Wrap([]float32{0.5, -1.5, 2.5, -0.25, 0, 3, 1.25, 7, -2, 4, -6.5, 0.75}, prim.Shape{2, 2, 3}),
	prim.Wrap([]int32{3, -7, 0, 1, 2, -1}, prim.Shape{2, 3}),
	prim.Wrap([]int32{2, 0, 1, 1}, prim.Shape{2, 2}),
}

func recordedCalls(x, n, places ops.Tensor) map[string]ops.Tensor {
	type T = ops.Tensor
	v, positive, turned := ops.Vector(2, -0.5, 3), ops.Add(ops.Abs(x), 0.5), ops.Transpose(x, 0, 2, 1)
	calls := map[string]T{
		"sqrt": ops.Sqrt(positive), "rsqrt": ops.Rsqrt(positive), "log": ops.Log(positive), "log1p": ops.Log1p(positive),
		"power": ops.Power(positive, v), "divide_no_nan": ops.DivideNoNaN(v, x),
		"logical_and": ops.LogicalAnd(x, n), "logical_or": ops.LogicalOr(ops.Greater(x, 0), n),
		"where": ops.Where(ops.Greater(n, 0), x, -1), "clip": ops.Clip(x, -1.5, 2), "cast": ops.Cast(x, engine.Int32),
		"argmax": ops.Argmax(x, 1), "softmax": ops.Softmax(x, 0), "log_softmax": ops.LogSoftmax(x, -1), "one_hot": ops.OneHot(places, 3),
		"reshape": ops.Reshape(x, 3, -1), "broadcast_to": ops.BroadcastTo(v, x.Dim(0), 3), "expand_dims": ops.ExpandDims(x, -2),
		"transpose": ops.Transpose(x), "moveaxis": ops.MoveAxis(x, -1, 0), "concatenate": ops.Concatenate(-1, ops.Index(x, 0, 0), n),
		"stack": ops.Stack(2, x, ops.Negative(x)), "repeat": ops.Repeat(x, 2, 0), "pad": ops.Pad(n, [2]int{1, 0}, [2]int{0, 2}),
		"slice": ops.Slice(x, 2, -2, ops.End), "strided_slice": ops.StridedSlice(x, -1, ops.End, -ops.End, -2),
		"index": ops.Index(x, 1, -1), "flip": ops.Flip(x, 0), "split": ops.Split(x, 3, -1)[1], "take": ops.Take(x, places, -1),
		"segment_sum": ops.SegmentSum(x, places, 4), "matmul": ops.Matmul(x, turned), "matmul broadcast": ops.Matmul(ops.Index(x, 0, 0), turned),
		"matmul vector right": ops.Matmul(x, v), "matmul vector left": ops.Matmul(v, turned),
	}
	for name, f := range map[string]func(T) T{
		"negative": ops.Negative, "abs": ops.Abs, "sign": ops.Sign, "exp": ops.Exp, "expm1": ops.Expm1, "tanh": ops.Tanh,
		"sigmoid": ops.Sigmoid, "erf": ops.Erf, "sin": ops.Sin, "cos": ops.Cos, "floor": ops.Floor, "round": ops.Round,
		"relu": ops.Relu, "square": ops.Square, "softplus": ops.Softplus, "logical_not": ops.LogicalNot,
	} {
		calls[name] = f(x)
	}
	for name, f := range map[string]func(a, b T) T{
		"add": ops.Add[T, T], "subtract": ops.Subtract[T, T], "multiply": ops.Multiply[T, T], "divide": ops.Divide[T, T], "mod": ops.Mod[T, T],
		"floor_divide": ops.FloorDivide[T, T], "maximum": ops.Maximum[T, T], "minimum": ops.Minimum[T, T], "equal": ops.Equal[T, T],
		"not_equal": ops.NotEqual[T, T], "less": ops.Less[T, T], "less_equal": ops.LessEqual[T, T], "greater": ops.Greater[T, T],
		"greater_equal": ops.GreaterEqual[T, T],
	} {
		calls[name], calls[name+" ints"], calls[name+" mixed"] = f(x, v), f(n, ops.Scalar(int32(2))), f(n, v)
	}
	for name, f := range map[string]func(T, ...int) T{
		"sum": ops.Sum, "mean": ops.Mean, "var": ops.Var, "max": ops.Max, "min": ops.Min, "any": ops.Any, "all": ops.All,
	} {
		calls[name], calls[name+" axes"], calls[name+" keep"] = f(x), f(x, 2, 0), f(n, -1, ops.KeepDims)
	}
	return calls
}

func TestOpsMatchKeras(t *testing.T) {
	text, err := os.ReadFile("testdata/keras.json")
	if err != nil {
		t.Fatal(err)
	}
	var recorded map[string]struct {
		DType  engine.DType
		Shape  prim.Shape
		Values []float64
	}
	if err := json.Unmarshal(text, &recorded); err != nil {
		t.Fatal(err)
	}
	for unknownAxes := range 3 {
		var inputs []function.Input
		for i, a := range recordedOperands {
			typ := a.Type()
			for axis := range min(unknownAxes, []int{2, 1, 2}[i]) {
				typ.Shape = typ.Shape.With(axis, prim.Unknown)
			}
			inputs = append(inputs, function.Input{Name: typ.String(), Type: typ})
		}
		var names []string
		f, err := function.Trace(inputs, false, func(_ *engine.Call, in []engine.Tensor) (outputs []engine.Tensor, _ error) {
			for name, out := range recordedCalls(in[0], in[1], in[2]) {
				names, outputs = append(names, name), append(outputs, out)
			}
			return outputs, nil
		})
		if err != nil {
			t.Fatal(err)
		}
		outputs, err := f.Run(function.NewCPU(1), function.Step{}, recordedOperands)
		if err != nil || len(outputs) != len(recorded) {
			t.Fatalf("%d results for %d recorded: %v", len(outputs), len(recorded), err)
		}
		for i, got := range outputs {
			want := recorded[names[i]]
			if !got.Type().Equal(prim.Type{DType: want.DType, Shape: want.Shape}) {
				t.Errorf("%s: %v, Keras gives %v%v", names[i], got.Type(), want.DType, want.Shape)
				continue
			}
			for at, value := range want.Values {
				if !(math.Abs(got.Float64(at)-value) <= 1e-7+1e-6*math.Abs(value)) {
					t.Errorf("%s[%d]: %g, Keras gives %g", names[i], at, got.Float64(at), value)
				}
			}
		}
	}
}

func TestMistakesStickToTheResult(t *testing.T) {
	x := ops.Ones(2, 3)
	for want, result := range map[string]ops.Tensor{
		"do not broadcast":       ops.Add(x, ops.Ones(2)),
		"no axis 2 among 2":      ops.Sum(x, 2),
		"named twice":            ops.Mean(x, 1, -1),
		"do not fill":            ops.Reshape(x, 4, -1),
		"not of length 1":        ops.Squeeze(x, 0),
		"cannot multiply":        ops.Matmul(x, x),
		"has no element 3":       ops.Index(x, 1, 3),
		"into 2 equal parts":     ops.Split(x, 2, 1)[1],
		"needs float32, not str": ops.Exp(ops.Scalar("a")),
		"the zero Tensor":        ops.Relu(ops.Tensor{}),
		"need float32":           ops.Gradients(ops.Arange(2), x)[0],
		"at least one tensor":    ops.Stack(0),
		"dimension of -1":        ops.Zeros(-1, 2),
	} {
		followed := ops.Softmax(ops.Concatenate(0, ops.Multiply(ops.MoveAxis(result, 0, 1), 2), x), -1)
		if err := followed.Err(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestRandomNumbersFollowTheSeedAndTheStep(t *testing.T) {
	const count = 20_000
	draw := func(step function.Step, seed *int64) (first, second []float32) {
		outputs, err := function.Once(true, step, nil, func(c *engine.Call, _ []engine.Tensor) ([]engine.Tensor, error) {
			return []engine.Tensor{ops.RandomNormal(c, seed, count), ops.RandomNormal(c, seed, count)}, nil
		})
		if err != nil {
			t.Fatal(err)
		}
		return outputs[0].Floats(), outputs[1].Floats()
	}
	first, second := draw(function.Step{Seed: 1}, nil)
	var mean, variance float64
	for _, v := range first {
		mean, variance = mean+float64(v)/count, variance+float64(v*v)/count
	}
	if math.Abs(mean) > 0.03 || math.Abs(variance-1) > 0.04 {
		t.Errorf("mean %g, variance %g", mean, variance)
	}
	again, _ := draw(function.Step{Seed: 1}, nil)
	nextStep, _ := draw(function.Step{Seed: 1, Number: 1}, nil)
	otherSeed, _ := draw(function.Step{Seed: 2}, nil)
	if !slices.Equal(first, again) || slices.Equal(first, second) || slices.Equal(first, nextStep) || slices.Equal(first, otherSeed) {
		t.Error("the numbers must repeat for the same seed, step and draw, and only then")
	}
	own, _ := draw(function.Step{Seed: 1}, new(int64(5)))
	if underOther, _ := draw(function.Step{Seed: 2}, new(int64(5))); !slices.Equal(own, underOther) {
		t.Error("the model's seed changed the numbers of an op that has its own")
	}
}
