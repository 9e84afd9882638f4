// Package product makes the kernels for matrix products and convolutions.
//
// Nearly all run on one micro-kernel (see block), which finds the elements of its left operand
// and the rows of its result through tables of offsets. A convolution is thus a matrix product
// whose tables walk over an image, and no matrix of patches is ever built.
package product

//go:generate go run -C ../../../tools ./asm/product -out ../internal/cpu/product/avx2_amd64.s -stubs ../internal/cpu/product/avx2_amd64.go -pkg product
//go:generate go run -C ../../../tools ./asm/product -avx512 -out ../internal/cpu/product/avx512_amd64.s -stubs ../internal/cpu/product/avx512_amd64.go -pkg product

import (
	"fmt"

	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/prim"
)

// Epilogue is what is done to a result as it is stored, in the order of the fields.
type Epilogue struct {
	// Bias is nil, or has a float to add to each column or filter. It is for MatMul and Conv.
	Bias *prim.Array
	// Relu replaces negative numbers by zero and passes a NaN on. It is for MatMul and Conv.
	Relu bool
	// Ceiling, unless it is 0, is the most that Relu gives.
	Ceiling float32
	// Gate is nil, or has the result's size. The result is zero where Gate is not above zero.
	// It is for MatMul and ConvTranspose.
	Gate *prim.Array
}

// New returns a kernel that computes op(a, b) into out. The op is a MatMul, a Conv, a ConvTranspose
// or a ConvFilter, and its Infer has accepted the arrays' shapes.
func New(w *parallel.Workspace, op prim.Op, a, b, out *prim.Array, e Epilogue) (func(), error) {
	return newProduct(job{Workspace: w, a: a, b: b, out: out, Epilogue: e}, op, nil)
}

// newProduct checks a job, and hands it to prepared or else to the op's own builder.
func newProduct(j job, op prim.Op, prepared func(job) func()) (func(), error) {
	a, b, out, e := j.a, j.b, j.out, j.Epilogue
	var (
		build            func(job) func()
		activates, gates bool
	)
	switch op := op.(type) {
	case prim.MatMul:
		build, activates, gates = func(j job) func() { return newMatMul(j, op) }, true, true
	case prim.Conv:
		build, activates = func(j job) func() { return newConv(j, op) }, true
	case prim.ConvTranspose:
		build, gates = func(j job) func() { return newConvTranspose(j, prim.Conv(op)) }, true
	case prim.ConvFilter:
		build = func(j job) func() { return newConvFilter(j, prim.Conv(op)) }
	default:
		return nil, fmt.Errorf("%s is neither a matrix product nor a convolution", op.Name())
	}
	switch {
	case !activates && (e.Bias != nil || e.Relu):
		return nil, fmt.Errorf("%s takes no bias or relu; only MatMul and Conv do", op.Name())
	case !gates && e.Gate != nil:
		return nil, fmt.Errorf("%s takes no gate; only MatMul and ConvTranspose do", op.Name())
	case !holdsFloats(e.Bias, last(out.Shape())):
		return nil, fmt.Errorf("the bias of %s needs %d floats, but is %v", op.Name(), last(out.Shape()), e.Bias.Type())
	case !holdsFloats(e.Gate, out.Size()):
		return nil, fmt.Errorf("the gate of %s needs %d floats, but is %v", op.Name(), out.Size(), e.Gate.Type())
	case out.Size() == 0:
		return func() {}, nil
	case a.Size() == 0 || b.Size() == 0:
		return newSum(j, 0), nil
	case prepared != nil:
		return prepared(j), nil
	}
	return build(j), nil
}

func holdsFloats(optional *prim.Array, size int) bool {
	return optional == nil || optional.DType() == prim.Float32 && optional.Size() == size
}

// job is what a kernel works on.
type job struct {
	*parallel.Workspace
	a, b, out *prim.Array
	Epilogue
}

// operands returns the memory that the arrays have now.
func (j *job) operands() operands {
	o := operands{a: j.a.Floats(), b: j.b.Floats(), c: j.out.Floats(), relu: j.Relu, ceiling: j.Ceiling}
	if j.Bias != nil {
		o.bias = j.Bias.Floats()
	}
	if j.Gate != nil {
		o.gate = j.Gate.Floats()
	}
	return o
}

// operands is the memory of one product, C = A B, and how C is stored.
type operands struct {
	a, b, c []float32
	// bias and gate may be nil. gate is laid out as c is.
	bias, gate []float32
	// accumulate adds to what c holds, before relu and gate apply.
	accumulate, relu bool
	ceiling          float32
}

// plain reports whether sums are stored as they are.
func (o *operands) plain() bool { return o.bias == nil && o.gate == nil && !o.relu }

// skip moves the starts of the matrices on by so many floats.
func (o *operands) skip(a, b, c int) {
	o.a, o.b, o.c, o.gate = o.a[a:], o.b[b:], o.c[c:], from(o.gate, c)
}

// from is optional[start:] for a slice that may be nil.
func from(optional []float32, start int) []float32 {
	if optional == nil {
		return nil
	}
	return optional[start:]
}

func last(s []int) int { return s[len(s)-1] }

func ceilDiv(n, divisor int) int { return (n + divisor - 1) / divisor }

func roundUp(n, unit int) int { return ceilDiv(n, unit) * unit }

// evenly returns the size of the fewest equal parts of n that are no larger than limit.
func evenly(n, limit int) int { return ceilDiv(max(n, 1), ceilDiv(max(n, 1), limit)) }
