package prim

// Fused is a kernel's worth of plain primitives, which a trace records beside it. A device may run
// either, and exporters and second derivatives always get the plain ones.
type Fused interface {
	Op
	// Results returns the types of what the kernel gives, for operands of known shapes: first the
	// results of the plain primitives, then what it keeps for its gradient.
	Results(in []Type) ([]Type, error)
}
