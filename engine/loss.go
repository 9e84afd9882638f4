package engine

import (
	"slices"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/prim"
)

func init() { codec.Describe[Loss]("loss", dropCommonScoreKeys) }

// Loss is what training minimizes: a pointer to a struct whose exported fields are its arguments. It
// holds no state, so one value can serve several outputs and models. If it has the field
//
//	Reduction string
//
// that says how its values become one number, as for the built-in losses. By default they are averaged.
type Loss interface {
	// Loss returns, computed with package ops, a value for each row or for each step of each row. Weights
	// and the mask of the predictions are applied afterwards, as is a mask that the result has. A loss of
	// the whole batch is a scalar.
	Loss(o *Outcome) Tensor
}

// Outcome is what a [Loss] or a [Metric] judges: one output of a model on one batch.
type Outcome struct {
	// Predictions is the output, as float32.
	Predictions Tensor
	// Given holds the targets in the data's own dtype and shape. [Outcome.Targets] suits most uses.
	Given Tensor
	// Weights is the product of the sample weights, the class weights and the mask of the predictions,
	// for each row or each step, or the zero Tensor. Only a [Summarizer] has to apply it.
	Weights Tensor
	// IgnoreClass is the label, if any, that the output's loss leaves out. It need not be a class.
	IgnoreClass *int

	_ struct{}
}

// Targets returns the targets as float32, in the shape of the predictions. A last axis of 1 may be
// missing or extra; any other difference is an error, so that the two never broadcast.
func (o *Outcome) Targets() Tensor {
	if err := Tuple(o.Predictions, o.Given).err; err != nil {
		return Tensor{err: err}
	}
	targets, ok := alignAxes(o.Given, o.Predictions.Shape())
	if !ok {
		return Errorf("the targets have shape %v, but the predictions have shape %v", o.Given.typ().Shape, o.Predictions.typ().Shape)
	}
	return asFloats(targets)
}

// Weigh multiplies values, whose leading axes are those of the predictions, by the Weights, if any.
func (o *Outcome) Weigh(values Tensor) Tensor {
	if o.Weights.IsZero() || values.err != nil {
		return values
	}
	if o.Weights.err != nil {
		return o.Weights
	}
	shape := values.Shape()
	for axis := range shape {
		if axis >= o.Weights.Rank() || o.Weights.Dim(axis) == 1 {
			shape[axis] = 1
		}
	}
	weights, ok := alignAxes(o.Weights, shape[:min(len(shape), o.Weights.Rank())])
	if !ok {
		return Errorf("weights or a mask of shape %v do not fit values of shape %v; give a weight for each row, or for each step",
			o.Weights.typ().Shape, values.typ().Shape)
	}
	return applyPrimitive(prim.Mul, asFloats(values), asFloats(reshaped(weights, shape)))
}

// alignAxes gives x a shape that it has but for a last axis of 1, or reports that it cannot have it.
func alignAxes(x Tensor, shape []int) (Tensor, bool) {
	have := x.Shape()
	switch {
	case len(have) == len(shape)+1 && prim.Shape(have).Fits(append(slices.Clip(shape), 1)):
		have = have[:len(shape)]
	case len(have)+1 == len(shape):
		have = append(have, 1)
	}
	if !prim.Shape(have).Fits(shape) {
		return x, false
	}
	// One reshape for each axis, so that each unknown dimension is checked once it is known.
	x = reshaped(x, have)
	for axis, n := range shape {
		x = reshaped(x, prim.Shape(have).With(axis, n))
		have[axis] = n
	}
	return x, true
}

func reshaped(x Tensor, shape []int) Tensor {
	if slices.Equal(x.Shape(), shape) {
		return x
	}
	return applyPrimitive(prim.Reshape{Shape: slices.Clone(shape)}, x)
}

func asFloats(x Tensor) Tensor {
	switch x.DType() {
	case Float32:
		return x
	case String:
		return Errorf("targets and weights must be numbers, not strings; map them to numbers first")
	}
	return applyPrimitive(prim.Cast{To: Float32}, x)
}

// dropCommonScoreKeys vets the dtype that Keras lets every loss and metric have.
func dropCommonScoreKeys(config *codec.Value) error {
	if dtype := config.At("dtype"); dtype.Kind != codec.Null && dtype.Text != "float32" {
		return codec.Errorf(dtype.Pos, "dtype %s is not supported: losses and metrics compute in float32", dtype.JSON())
	}
	config.Delete("dtype")
	return nil
}
