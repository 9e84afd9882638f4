package prim

// Host is an op that brings its own Go code in place of a kernel. It runs on the processor,
// whatever the device, and may allocate and fail.
type Host interface {
	Op
	// Run overwrites out, whose type is the one that Infer gave.
	Run(in []*Array, out *Array) error
}

// Differentiable is a Host op that has a gradient.
type Differentiable interface {
	Host
	// Gradient returns the op that takes the operands, followed by the gradient of the result,
	// and gives the gradient of one operand.
	Gradient(operand int) Op
}

// Dynamic is an op whose result has a shape that depends on the operands' values, such as the words
// of a text. Infer gives Unknown for those dimensions. It runs on the processor between two programs,
// the second of which is planned for the shape that came out. No gradient flows through it.
type Dynamic interface {
	Op
	Compute(in []*Array) (*Array, error)
}
