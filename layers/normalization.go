package layers

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/initializers"
	"github.com/argali-ml/argali/internal/adapt"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/ops"
)

func init() {
	codec.MustRegister[engine.Layer](&Normalization{}, codec.Class{Module: "keras.layers", BeforeDecode: listMoments, AfterEncode: unlistMoments})
}

// Normalization computes (x - mean) / sqrt(variance) with moments that training does not change. They
// are Mean and Variance or, without those, weights that come from Adapt or from a file.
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
	// early holds the mean and the variance that were learned before the layer was built.
	early []*prim.Array
}

// Adapt learns the moments from the only feature of batches, before or after the layer is wired.
func (l *Normalization) Adapt(ctx context.Context, batches data.Dataset[data.Batch]) error {
	return adaptLayer(l, func() error {
		if l.Mean != nil || l.Variance != nil {
			return errors.New("was given its mean and variance, so it has nothing to learn")
		}
		var moments adapt.Moments
		err := adapt.OnlyFeature(ctx, batches, func(a *prim.Array) error {
			var axes []int
			for _, axis := range codec.Filled(l).Axis {
				rank := len(a.Shape())
				if axis == 0 || axis <= -rank || axis >= rank {
					return fmt.Errorf("has shape %v, with no axis %d after the batch axis", a.Shape().With(0, prim.Unknown), axis)
				}
				axes = append(axes, (axis+rank)%rank)
			}
			slices.Sort(axes)
			return moments.Add(a, axes)
		})
		if err != nil {
			return err
		}
		means, variances, err := moments.Result()
		if err != nil {
			return err
		}
		return l.setMoments([]*prim.Array{prim.Wrap(toFloat32(means), moments.Shape), prim.Wrap(toFloat32(variances), moments.Shape)})
	})
}

func (l *Normalization) setMoments(moments []*prim.Array) error {
	if l.mean == nil {
		l.early = moments
		return nil
	}
	if have, want := moments[0].Shape(), prim.Shape(l.mean.Shape()); !slices.Equal(have, want) {
		return fmt.Errorf("the data has moments of shape %v, but the layer's input needs %v", have, want)
	}
	return errors.Join(l.mean.SetValue((*engine.Array)(moments[0])), l.variance.SetValue((*engine.Array)(moments[1])))
}

// Adapted reports whether the moments are given, or have been learned, loaded or set.
func (l *Normalization) Adapted() bool {
	return l != nil && (len(l.Mean) > 0 || l.early != nil || l.mean != nil && internals.Version(l.mean) > 0)
}

// Build implements [engine.Builder].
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
		if l.early != nil {
			return l.setMoments(l.early)
		}
	}
	return nil
}

// Call implements [engine.Layer].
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
