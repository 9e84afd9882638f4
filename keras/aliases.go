package keras

import "github.com/argali-ml/argali/engine"

// The values that models work on. Package engine describes their methods.
type (
	// Tensor is a symbolic value.
	Tensor = engine.Tensor
	// Tensors is a list of tensors.
	Tensors = engine.Tensors
	// Array is a block of numbers, bools or strings.
	Array = engine.Array
	// DType is the type of the elements of an Array or a Tensor.
	DType = engine.DType
	// Variable is a weight, or the state of an optimizer or a metric.
	Variable = engine.Variable
)

// The element types.
const (
	Float32 = engine.Float32
	Int32   = engine.Int32
	Int64   = engine.Int64
	Uint8   = engine.Uint8
	Bool    = engine.Bool
	String  = engine.String
)

// What a program's own layers are made of. Package engine describes each.
type (
	// Layer is a step of a model.
	Layer = engine.Layer
	// Base is embedded in every layer.
	Base = engine.Base
	// Build is what a layer declares its weights to.
	Build = engine.Build
	// Weight describes a variable to Build.AddWeight.
	Weight = engine.Weight
	// Call is one application of a layer.
	Call = engine.Call
	// Argument is something that a layer is applied to.
	Argument = engine.Argument
	// Initializer draws the first value of a weight.
	Initializer = engine.Initializer
	// Regularizer penalizes a weight or an activation.
	Regularizer = engine.Regularizer
	// Constraint keeps a weight within some set of values.
	Constraint = engine.Constraint
)

// NewArray returns an array of the given shape; see [engine.NewArray].
func NewArray[T engine.Element | float64 | int](values []T, shape ...int) (*Array, error) {
	return engine.NewArray(values, shape...)
}

// Values returns the elements of a, not a copy of them. T must be their type.
func Values[T engine.Element](a *Array) ([]T, error) { return engine.Values[T](a) }

// Named passes tensors to a layer by name, such as an RNN's "initial_state"; see [engine.Named].
func Named(name string, tensors ...Tensor) Argument { return engine.Named(name, tensors...) }

// Flag passes a switch to a layer by name, such as an attention layer's "use_causal_mask".
func Flag(name string, on bool) Argument { return engine.Flag(name, on) }

// Errorf returns a tensor that carries an error. A layer's Call returns one to refuse its input.
func Errorf(format string, args ...any) Tensor { return engine.Errorf(format, args...) }

// Tuple joins the results of a layer that has several.
func Tuple(parts ...Tensor) Tensor { return engine.Tuple(parts...) }
