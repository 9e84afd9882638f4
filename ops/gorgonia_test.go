package ops_test

import (
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/kerastest"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/ops"
	"github.com/argali-ml/argali/optimizers"
)

// StockDense is a user's layer in gorgonia's own ops.
type StockDense struct {
	keras.Base
	Name      string
	Trainable *bool
	Units     int

	kernel, bias *keras.Variable
}

func (l *StockDense) Build(b *keras.Build) error {
	l.kernel = b.AddWeight(keras.Weight{Name: "kernel", Shape: []int{b.Input().Dim(-1), l.Units}})
	l.bias = b.AddWeight(keras.Weight{Name: "bias", Shape: []int{1, l.Units}})
	return nil
}

func (l *StockDense) Call(c *keras.Call, x keras.Tensor) keras.Tensor {
	return ops.Gorgonia(func(in ...*G.Node) (*G.Node, error) {
		return G.Tanh(G.Must(G.BroadcastAdd(G.Must(G.Mul(in[0], in[1])), in[2], nil, []byte{0})))
	}, x, c.Read(l.kernel), c.Read(l.bias))
}

type stockFunction = func(in ...*G.Node) (*G.Node, error)

func TestGorgoniaLayer(t *testing.T) {
	if err := keras.Register(&StockDense{}); err != nil {
		t.Fatal(err)
	}
	for _, units := range []int{1, 3} {
		kerastest.Layer(t, kerastest.Case{
			New: func() keras.Layer { return &StockDense{Units: units} }, Inputs: []keras.InputOptions{{Shape: []int{4}}}, Shapes: [][]int{{units}},
		})
	}
}

func TestGorgoniaAvoidsTheTraps(t *testing.T) {
	square := func(in ...*G.Node) (*G.Node, error) { return G.Square(in[0]) }
	for name, test := range map[string]struct {
		shape []int
		build stockFunction
		want  func(a, b keras.Tensor) keras.Tensor
	}{
		"operands of one shape": {[]int{4}, func(in ...*G.Node) (*G.Node, error) { return G.Sub(in[0], in[1]) }, ops.Subtract[keras.Tensor, keras.Tensor]},
		"an operand as it is": {[]int{4}, func(in ...*G.Node) (*G.Node, error) { return in[1], nil },
			func(_, b keras.Tensor) keras.Tensor { return b }},
		"an unused operand": {[]int{4}, square, func(a, _ keras.Tensor) keras.Tensor { return ops.Square(a) }},
		"an operand without a gradient": {[]int{4}, func(in ...*G.Node) (*G.Node, error) { return G.HadamardProd(in[0], G.Must(G.Sign(in[1]))) },
			func(a, b keras.Tensor) keras.Tensor { return ops.Multiply(a, ops.Sign(b)) }},
		"a sum along axis 2 of 4": {[]int{2, 3, 4}, func(in ...*G.Node) (*G.Node, error) { return G.Sum(G.Must(G.HadamardProd(in[0], in[1])), 2) },
			func(a, b keras.Tensor) keras.Tensor { return ops.Sum(ops.Multiply(a, b), 2) }},
		"a scalar": {[]int{4}, func(in ...*G.Node) (*G.Node, error) { return G.Mean(G.Must(G.HadamardProd(in[0], in[1]))) },
			func(a, b keras.Tensor) keras.Tensor { return ops.Mean(ops.Multiply(a, b)) }},
		"a product of matrices": {[]int{4}, func(in ...*G.Node) (*G.Node, error) { return G.Mul(G.Must(G.Transpose(in[0])), in[1]) },
			func(a, b keras.Tensor) keras.Tensor { return ops.Matmul(ops.Transpose(a), b) }},
		"a length that is computed": {[]int{keras.None, 2}, func(in ...*G.Node) (*G.Node, error) {
			shape := in[0].Shape()
			return G.Reshape(G.Must(G.Add(in[0], in[1])), tensor.Shape{shape[0], shape[1] * shape[2]})
		}, func(a, b keras.Tensor) keras.Tensor { return ops.Reshape(ops.Add(a, b), a.Dim(0), -1) }},
		"a view that is used twice": {[]int{3, 3}, func(in ...*G.Node) (*G.Node, error) {
			turned := G.Must(G.Transpose(in[0], 0, 2, 1))
			return G.Add(G.Must(G.HadamardProd(turned, in[0])), G.Must(G.HadamardProd(turned, in[1])))
		}, func(a, b keras.Tensor) keras.Tensor { return ops.Multiply(ops.Transpose(a, 0, 2, 1), ops.Add(a, b)) }},
	} {
		t.Run(name, func(t *testing.T) {
			stock := func(c *keras.Call, _ keras.Tensor) keras.Tensor { return ops.Gorgonia(test.build, c.Inputs()...) }
			kerastest.Layer(t, kerastest.Case{
				New:    func() keras.Layer { return &layers.Lambda{Function: stock} },
				Inputs: []keras.InputOptions{{Shape: test.shape}, {Shape: test.shape}}, Unsaved: true,
			})
			shape, r := []int{5}, rand.New(rand.NewPCG(1, 1))
			for _, n := range test.shape {
				shape = append(shape, max(n, 1))
			}
			operands := []*prim.Array{einsumOperand(r, shape...), einsumOperand(r, shape...)}
			if worst := stockDistance(t, operands, func(in []keras.Tensor) (a, b keras.Tensor) {
				return ops.Gorgonia(test.build, in...), test.want(in[0], in[1])
			}); !(worst < 1e-6) {
				t.Errorf("differs from ops by %v", worst)
			}
		})
	}
}

func stockDistance(t *testing.T, operands []*prim.Array, both func(in []keras.Tensor) (a, b keras.Tensor)) float32 {
	t.Helper()
	out, err := function.Once(false, function.Step{}, operands, func(_ *keras.Call, in []keras.Tensor) ([]keras.Tensor, error) {
		return []keras.Tensor{ops.Sum(ops.Abs(ops.Subtract(both(in))))}, nil
	})
	if err != nil {
		t.Error(err)
		return 0
	}
	return out[0].Floats()[0]
}

func TestGorgoniaFunctionsStayApart(t *testing.T) {
	power := func(exponent float32, x keras.Tensor) keras.Tensor {
		return ops.Gorgonia(func(in ...*G.Node) (*G.Node, error) { return G.Pow(in[0], G.NewConstant(exponent)) }, x)
	}
	var group sync.WaitGroup
	for rows := range 4 {
		group.Go(func() {
			x := einsumOperand(rand.New(rand.NewPCG(1, 1)), rows, 3)
			if worst := stockDistance(t, []*prim.Array{x}, func(in []keras.Tensor) (a, b keras.Tensor) {
				x := ops.Reshape(in[0], -1)
				return ops.Add(power(2, x), power(3, x)), ops.Multiply(ops.Square(x), ops.Add(x, 1))
			}); !(worst < 1e-4) {
				t.Errorf("%d rows: differs by %v", rows, worst)
			}
		})
	}
	group.Wait()
}

func TestGorgoniaRefuses(t *testing.T) {
	long := func(shape ...int) stockFunction {
		return func(in ...*G.Node) (*G.Node, error) {
			return G.Add(in[0], G.Must(G.Sum(in[0].Graph().Constant(tensor.New(tensor.Of(tensor.Float32), tensor.WithShape(shape...))))))
		}
	}
	for _, test := range []struct {
		want  string
		build stockFunction
	}{
		{"use ops.Softmax", func(in ...*G.Node) (*G.Node, error) { return G.SoftMax(in[0]) }},
		{"use layers.Dropout", func(in ...*G.Node) (*G.Node, error) { return G.Dropout(in[0], 0.5) }},
		{"Log2", func(in ...*G.Node) (*G.Node, error) { return G.Log2(in[0]) }},
		{"InverseSqrt", func(in ...*G.Node) (*G.Node, error) { return G.InverseSqrt(in[0]) }},
		{"use Mean", func(in ...*G.Node) (*G.Node, error) { return G.GlobalAveragePool2D(in[0]) }},
		{"use layers.AveragePooling2D", func(in ...*G.Node) (*G.Node, error) {
			return G.AveragePool2D(in[0], tensor.Shape{2, 2}, []int{0, 0}, []int{2, 2})
		}},
		{"the model's seed", func(in ...*G.Node) (*G.Node, error) {
			return G.Add(in[0], G.UniformRandomNode(in[0].Graph(), tensor.Float32, 0, 1, in[0].Shape()...))
		}},
		{"made a variable", func(in ...*G.Node) (*G.Node, error) {
			return G.Add(in[0], G.NewScalar(in[0].Graph(), tensor.Float32, G.WithValue(float32(1))))
		}},
		{"long constants", long(100)}, {"long constants", long(100, 2)}, {"long constants", long(2, 100)},
		{"must return", func(...*G.Node) (*G.Node, error) { return nil, nil }},
		{"my mistake", func(...*G.Node) (*G.Node, error) { return nil, errors.New("my mistake") }},
		{"index out of range", func(in ...*G.Node) (*G.Node, error) { return in[1], nil }},
		{"needs a function", nil},
	} {
		if err := ops.Gorgonia(test.build, ops.Ones(2, 2, 4, 4)).Err(); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want an error with %q", err, test.want)
		}
	}
}

func TestGorgoniaLayerTrainsAsDenseDoes(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	x, y, kernel := (*keras.Array)(einsumOperand(r, 9, 4)), (*keras.Array)(einsumOperand(r, 9, 1)), einsumOperand(r, 4, 3)
	for i := range kernel.Floats() {
		kernel.Floats()[i] /= 10
	}
	train := func(hidden keras.Layer, bias ...int) []float64 {
		model, err := keras.NewSequential(keras.Input("x", 4), &layers.Dense{Name: "first", Units: 4}, hidden, &layers.Dense{Name: "y", Units: 1})
		if err != nil {
			t.Fatal(err)
		}
		model.SetSeed(1)
		weights := keras.WeightsOf(hidden)
		err = errors.Join(weights[0].SetValue((*keras.Array)(kernel)), weights[1].SetValue((*keras.Array)(prim.NewArray(prim.Float32, bias))),
			model.Compile(keras.CompileOptions{Optimizer: &optimizers.SGD{LearningRate: 0.02}, Loss: &losses.MeanSquaredError{}}))
		if err != nil {
			t.Fatal(err)
		}
		history, err := model.Fit(t.Context(), data.FromArrays(x, y).Batch(4), keras.FitOptions{Epochs: 30, Progress: io.Discard})
		if err != nil {
			t.Fatal(err)
		}
		return history.Metrics["loss"]
	}
	got, want := train(&StockDense{Units: 3}, 1, 3), train(&layers.Dense{Units: 3, Activation: "tanh"}, 3)
	if last := len(want) - 1; math.Abs(got[last]-want[last]) > 1e-4 || want[last] > 0.8*want[0] {
		t.Errorf("the losses are %v, want %v, and falling", got, want)
	}
}
