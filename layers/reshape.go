package layers

import (
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/ops"
)

func init() { register(&Flatten{}, &Reshape{}, &Permute{}, &RepeatVector{}) }

// Flatten makes each row of a batch a vector.
type Flatten struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	// DataFormat "channels_first" first moves axis 1 to the end, so that the layers that follow have the
	// same weights in either format.
	DataFormat string `default:"channels_last" null:"channels_last" oneof:"channels_last channels_first"`

	_ struct{}
}

// Call implements [engine.Layer].
func (l *Flatten) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	if l.DataFormat == "channels_first" && x.Rank() > 1 {
		x = ops.MoveAxis(x, 1, -1)
	}
	return reshapeRows(x, []int{-1})
}

// Reshape gives each row of a batch another shape.
type Reshape struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	// TargetShape leaves out the batch axis. One dimension may be -1, and takes the rest.
	TargetShape []int `required:"true" min:"-1" list:"true"`

	_ struct{}
}

// Call implements [engine.Layer].
func (l *Reshape) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	return reshapeRows(x, l.TargetShape)
}

func reshapeRows(x engine.Tensor, target []int) engine.Tensor {
	if x.Rank() == 0 {
		return engine.Errorf("needs a batch axis, but got %v", x)
	}
	shape := slices.Concat(x.Shape()[:1], target)
	row, free := shape[1:], slices.Index(target, -1)
	if free >= 0 && slices.Contains(target[free+1:], -1) {
		return engine.Errorf("only one dimension of target_shape may be -1, not several as in %v", target)
	}
	// The rest is worked out from one row where it can be, since a batch may be empty.
	if size := spatialProduct(x.Shape()[1:]); size >= 0 {
		if free >= 0 {
			row[free] = 1
			row[free] = size / max(spatialProduct(row), 1)
		}
		if spatialProduct(row) != size {
			return engine.Errorf("a row of %v has %d elements, which do not fill target_shape %v", x, size, target)
		}
	}
	return ops.Reshape(x, shape...).WithoutMask()
}

// Permute puts the axes of each row in another order.
type Permute struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	// Dims lists the axes of the input, counted from 1, in their new order: {2, 1} transposes matrices.
	Dims []int `required:"true" min:"1" list:"true"`

	_ struct{}
}

// Call implements [engine.Layer].
func (l *Permute) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	named := slices.Compact(slices.Sorted(slices.Values(l.Dims)))
	if n := x.Rank() - 1; len(l.Dims) != n || len(named) != n || n > 0 && named[n-1] != n {
		return engine.Errorf("dims must name each axis of %v from 1 to %d once, but is %v", x, n, l.Dims)
	}
	return ops.Transpose(x, append([]int{0}, l.Dims...)...).WithoutMask()
}

// RepeatVector makes a sequence of N equal steps: (batch, features) becomes (batch, N, features).
type RepeatVector struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	N int `required:"true" min:"1"`

	_ struct{}
}

// Call implements [engine.Layer].
func (l *RepeatVector) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	if x.Rank() != 2 {
		return engine.Errorf("needs an input of shape (batch, features), but got %v", x)
	}
	return ops.BroadcastTo(ops.ExpandDims(x, 1), x.Dim(0), l.N, x.Dim(1)).WithoutMask()
}
