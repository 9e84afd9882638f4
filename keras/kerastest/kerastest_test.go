package kerastest

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/ops"
)

var sequence = []keras.InputOptions{{Shape: []int{5, 4}}}

// Gain is a user's layer, with faults that can be switched on.
type Gain struct {
	keras.Base
	Name      string
	Trainable *bool

	// Leak is the share of the weight's gradient that is lost.
	Leak float64
	// forgotten is no argument, so it is not saved.
	forgotten float64 `keras:"-"`
	gain      *keras.Variable
}

func (l *Gain) Build(b *keras.Build) error {
	l.gain = b.AddWeight(keras.Weight{Name: "gain", Shape: []int{b.Input().Dim(-1)}})
	return nil
}

func (l *Gain) Call(c *keras.Call, x keras.Tensor) keras.Tensor {
	return ops.Add(ops.Multiply(x, leak(c.Read(l.gain), l.Leak)), l.forgotten)
}

func leak(x keras.Tensor, share float64) keras.Tensor {
	return ops.Add(ops.Multiply(x, 1-share), ops.StopGradient(ops.Multiply(x, share)))
}

func lambda(f func(c *keras.Call, x keras.Tensor) keras.Tensor) Case {
	return Case{New: func() keras.Layer { return &layers.Lambda{Function: f} }, Inputs: sequence, Unsaved: true}
}

func pure(f func(x keras.Tensor) keras.Tensor) Case {
	return lambda(func(_ *keras.Call, x keras.Tensor) keras.Tensor { return f(x) })
}

func with(c Case, edit func(*Case)) Case {
	edit(&c)
	return c
}

func gain(t *testing.T, share, forgotten float64) Case {
	t.Helper()
	if err := keras.Register(&Gain{}); err != nil {
		t.Fatal(err)
	}
	return Case{New: func() keras.Layer { return &Gain{Leak: share, forgotten: forgotten} }, Inputs: sequence}
}

func TestSoundLayersPass(t *testing.T) {
	onKinks := func(c *Case) { c.Value = func(_ int, r *rand.Rand) float64 { return float64(r.IntN(3)-1) / 2 } }
	nearKinks := func(c *Case) { c.Value = func(_ int, r *rand.Rand) float64 { return r.NormFloat64() / 200 } }
	for name, c := range map[string]Case{
		"weights":        with(gain(t, 0, 0), func(c *Case) { c.Mask, c.IgnoresMaskedSteps, c.Shapes = KeepsMask, true, [][]int{{5, 4}} }),
		"on a kink":      with(pure(ops.Relu), onKinks),
		"near a kink":    with(pure(ops.Abs), nearKinks),
		"ties":           with(pure(func(x keras.Tensor) keras.Tensor { return ops.Max(x, 1) }), onKinks),
		"jumps":          pure(ops.Floor),
		"steep":          pure(func(x keras.Tensor) keras.Tensor { return ops.Exp(ops.Multiply(x, 5)) }),
		"integer result": pure(func(x keras.Tensor) keras.Tensor { return ops.Argmax(x, -1) }),
	} {
		t.Run(name, func(t *testing.T) { Layer(t, c) })
	}
}

func TestFaultsAreFound(t *testing.T) {
	inTraining := func(f func(x keras.Tensor) keras.Tensor) Case {
		return lambda(func(c *keras.Call, x keras.Tensor) keras.Tensor {
			if c.Training() {
				return f(x)
			}
			return x
		})
	}
	for _, test := range []struct {
		name string
		c    Case
		want string
	}{
		{"input gradient 3% short", pure(func(x keras.Tensor) keras.Tensor { return ops.Tanh(leak(x, 0.03)) }), "of input 0: the gradient is"},
		{"weight gradient 3% short", gain(t, 0.03, 0), "of weight gain/gain: the gradient is"},
		{"wrong on one side of a kink", pure(func(x keras.Tensor) keras.Tensor {
			return ops.Add(x, ops.StopGradient(ops.Subtract(ops.Relu(x), x)))
		}), "the gradient is"},
		{"mean taken for a constant", pure(func(x keras.Tensor) keras.Tensor {
			return ops.Subtract(x, ops.StopGradient(ops.Mean(x, 0, ops.KeepDims)))
		}), "the gradient is"},
		{"gradient wrong in training", inTraining(ops.StopGradient), "gradients: in training"},
		{"gradient of a loss", lambda(func(c *keras.Call, x keras.Tensor) keras.Tensor {
			c.AddLoss(ops.Square(leak(x, 0.5)))
			return x
		}), "the gradient is"},
		{"NaN from the branch not taken", pure(func(x keras.Tensor) keras.Tensor {
			return ops.Where(ops.Greater(x, 0), ops.Sqrt(x), x)
		}), "gradient of input 0 is not finite"},
		{"NaN output", pure(ops.Log), "output 0 is not finite"},
		{"shape by mode", inTraining(func(x keras.Tensor) keras.Tensor { return ops.Sum(x, 1) }), "was inferred"},
		{"other shape", with(pure(ops.Relu), func(c *Case) { c.Shapes = [][]int{{4, 5}} }), "not [[4 5]]"},
		{"one batch size", pure(func(x keras.Tensor) keras.Tensor { return ops.Reshape(x, usualRows, 20) }), "on float32(1, 5, 4)"},
		{"computing with a dimension", pure(func(x keras.Tensor) keras.Tensor { return ops.Multiply(x, max(x.Dim(1), 1)) }), "with axis 1 unknown"},
		{"mask lost", with(pure(ops.Relu), func(c *Case) { c.Mask = KeepsMask }), "has no mask"},
		{"mask not made", with(pure(ops.Relu), func(c *Case) { c.Mask = MakesMask }), "has no mask"},
		{"mask kept", with(gain(t, 0, 0), func(c *Case) { c.Mask = DropsMask }), "has a mask"},
		{"padding counted", with(pure(func(x keras.Tensor) keras.Tensor { return ops.Mean(x, 1) }),
			func(c *Case) { c.IgnoresMaskedSteps = true }), "other values at the masked steps"},
		{"argument not saved", gain(t, 0, 1), "save and load: element 0 of result 0"},
		{"cannot be saved", with(pure(ops.Relu), func(c *Case) { c.Unsaved = false }), "config: "},
		{"can be saved", with(gain(t, 0, 0), func(c *Case) { c.Unsaved = true }), "can be saved"},
		{"empty case", Case{}, "needs New"},
	} {
		t.Run(test.name, func(t *testing.T) {
			if err := check(test.c, t.TempDir()); err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want an error with %q", err, test.want)
			}
		})
	}
}
