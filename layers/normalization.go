package layers

import (
	"errors"
	"fmt"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/initializers"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/ops"
)

func init() {
	codec.MustRegister[engine.Layer](&Normalization{}, codec.Class{Module: "keras.layers", BeforeDecode: listMoments, AfterEncode: unlistMoments})
}

// Normalization computes (x - mean) / sqrt(variance) with moments that training does not change. They
// are Mean and Variance or, without those, weights that come from a file and are 0 and 1 until then.
type Normalization struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	// Axis lists the axes along which the moments vary. An empty list that is not nil means none.
	Axis []int `default:"-1" null:"[]"`
	// Mean and Variance hold one number, or one for each element of the last axis that Axis names.
	Mean     []float64 `default:"null"`
	Variance []float64 `default:"null" min:"0"`
	// Invert turns normalized values back.
	Invert bool

	mean, variance *engine.Variable
	// shape is that of the input, with 1 for each axis along which the moments do not vary.
	shape []int
	axes  []int
}

func (l *Normalization) Build(b *engine.Build) (err error) {
	x := b.Input()
	if axes := codec.Filled(l).Axis; len(axes) > 0 {
		if l.axes, err = axesFromFront(x, axes...); err != nil {
			return err
		}
	}
	slices.Sort(l.axes)
	l.shape = slices.Repeat([]int{1}, x.Rank())
	var lengths []int
	for _, axis := range l.axes {
		if x.Dim(axis) < 0 {
			return fmt.Errorf("needs to know the length of axis %d, but got %v", axis, x)
		}
		l.shape[axis], lengths = x.Dim(axis), append(lengths, x.Dim(axis))
	}
	switch n := len(l.Mean); {
	case n != len(l.Variance):
		return errors.New("mean and variance must be given together, and be of the same length")
	case n > 1 && (lengths == nil || n != lengths[len(lengths)-1]):
		return fmt.Errorf("mean and variance have %d numbers, which do not fit axes %v of %v", n, l.axes, x)
	case n == 0:
		l.mean = b.AddWeight(engine.Weight{Name: "mean", Shape: lengths, Trainable: new(false)})
		l.variance = b.AddWeight(engine.Weight{Name: "variance", Shape: lengths, Initializer: &initializers.Ones{}, Trainable: new(false)})
		// Keras's files have it, and nothing reads it.
		b.AddWeight(engine.Weight{Name: "count", DType: engine.Int64, Trainable: new(false)})
	}
	return nil
}

func (l *Normalization) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	if x.Rank() != len(l.shape) || slices.ContainsFunc(l.axes, func(axis int) bool { return x.Dim(axis) != l.shape[axis] }) {
		return engine.Errorf("has moments of shape %v, but got %v", l.shape, x)
	}
	moment := func(given []float64, weight *engine.Variable) engine.Tensor {
		switch len(given) {
		case 0:
			return ops.Reshape(c.Read(weight), l.shape...)
		case 1:
			return ops.Scalar(given[0])
		}
		return ops.Reshape(ops.Vector(given...), l.shape[slices.Max(l.axes):]...)
	}
	const leastDeviation = 1e-7
	mean, deviation := moment(l.Mean, l.mean), ops.Maximum(ops.Sqrt(moment(l.Variance, l.variance)), leastDeviation)
	if l.Invert {
		return ops.Add(ops.Multiply(x, deviation), mean)
	}
	return ops.Divide(ops.Subtract(x, mean), deviation)
}

// listMoments lets a bare number stand for a list of one.
func listMoments(config *codec.Value) error {
	for _, key := range []string{"mean", "variance"} {
		if v := config.At(key); v.Kind == codec.Number {
			config.Set(key, codec.ListOf(v))
		}
	}
	return nil
}

// unlistMoments writes a list of one as a number, which Keras takes with any axis.
func unlistMoments(_ any, config *codec.Value) error {
	for _, key := range []string{"mean", "variance"} {
		if items := config.At(key).Items; len(items) == 1 {
			config.Set(key, items[0])
		}
	}
	return nil
}
