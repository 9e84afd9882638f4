package keras

import (
	"fmt"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/wiring"
	"github.com/argali-ml/argali/ops"
)

// None is a dimension of an input that may differ from batch to batch.
const None = -1

// Input returns a float32 input of a model. shape is that of one row, without the batch axis. Data
// of another numeric type is converted.
func Input(name string, shape ...int) Tensor {
	return InputWith(InputOptions{Name: name, Shape: shape})
}

// InputOptions describe an input of a model.
type InputOptions struct {
	// Name is what columns of data are bound by. The default is "input_layer".
	Name string
	// Shape is that of one row.
	Shape []int
	// BatchSize is needed only by layers that keep a state for each row.
	BatchSize int
	DType     DType

	_ struct{}
}

// InputWith is [Input] with all options.
func InputWith(o InputOptions) Tensor {
	if err := o.check(); err != nil {
		return engine.Errorf("%w", &wiring.Error{Site: guard.Caller(), Err: fmt.Errorf("input %q: %w", o.Name, err)})
	}
	shape := slices.Concat(prim.Shape{None}, o.Shape)
	if o.BatchSize > 0 {
		shape[0] = o.BatchSize
	}
	return internals.Source(&inputLayer{Name: o.Name}, prim.Type{DType: o.DType, Shape: shape})
}

func (o InputOptions) check() error {
	switch {
	case o.BatchSize < 0:
		return fmt.Errorf("the batch size must not be negative, but is %d", o.BatchSize)
	case o.DType > String:
		return fmt.Errorf("its dtype cannot be %v", o.DType)
	case slices.ContainsFunc(o.Shape, func(n int) bool { return n < 1 && n != None }):
		return fmt.Errorf("needs dimensions that are positive or None, not the shape %v", o.Shape)
	}
	return nil
}

// inputLayer is the origin of an input.
type inputLayer struct {
	Base
	Name string
	// column is what data is bound by, where that could not be the Name.
	column string
}

func (*inputLayer) Call(_ *Call, x Tensor) Tensor { return x }

// conformedShape returns the shape that an input's data has in a model, or false if it does not
// fit. As in Keras, a last axis of length 1 may be missing or extra.
func conformedShape(have, want prim.Shape) (prim.Shape, bool) {
	switch {
	case len(have) == len(want)+1 && have[len(want)] == 1:
		have = have[:len(want)]
	case len(have) == len(want)-1 && want[len(have)] == 1:
		have = slices.Concat(have, prim.Shape{1})
	}
	return have, len(have) == len(want) && have[1:].Fits(want[1:])
}

// conform gives x the dtype and the rank of a model's input.
func conform(x Tensor, input port) Tensor {
	want := internals.Type(input.tensor)
	shape, fits := conformedShape(x.Shape(), want.Shape)
	if !fits || (x.DType() == String) != (want.DType == String) {
		return engine.Errorf("input %q needs %v, but got %v", input.name, want, x)
	}
	for axis, n := range want.Shape {
		if axis > 0 && n >= 0 {
			shape[axis] = n
		}
	}
	if x.DType() == want.DType && slices.Equal(shape, x.Shape()) {
		return x
	}
	conformed := ops.Reshape(x, shape...)
	if x.DType() == Float32 && prim.IsInteger(want.DType) {
		// Converting would turn a NaN into 0, which is a valid id.
		conformed = ops.Where(ops.Equal(conformed, conformed), conformed, -1)
	}
	return ops.Cast(conformed, want.DType).WithMask(x.Mask())
}
