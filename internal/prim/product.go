package prim

import (
	"fmt"
	"slices"
)

// MatMul multiplies the matrices in the last two axes of its operands. They have the same leading
// axes, or b is one matrix for all of a, which is then not transposed.
type MatMul struct{ TransposeA, TransposeB bool }

func (MatMul) Name() string { return "MatMul" }

func (op MatMul) Infer(in []Type) (Type, error) {
	a, b := in[0].Shape, in[1].Shape
	if len(a) < 2 || len(b) < 2 {
		return Type{}, fmt.Errorf("needs matrices, not shapes %v and %v", a, b)
	}
	rows, depth := sides(a, op.TransposeA)
	depthOfB, columns := sides(b, op.TransposeB)
	batch := a[:len(a)-2]
	shared := len(b) == 2 && !op.TransposeA
	if !fits(depth, depthOfB) || !shared && !batch.Fits(b[:len(b)-2]) {
		return Type{}, fmt.Errorf("cannot multiply shapes %v and %v", a, b)
	}
	return Type{Float32, slices.Concat(batch, Shape{rows, columns})}, needFloats(in...)
}

func sides(s Shape, transposed bool) (rows, columns int) {
	rows, columns = s[len(s)-2], s[len(s)-1]
	if transposed {
		return columns, rows
	}
	return rows, columns
}

// Conv of x and kernel is a cross-correlation over any number of spatial axes. x is (batch, space...,
// channels), the kernel is (Size..., channels/Groups, filters), and the result (batch, space..., filters).
type Conv struct {
	Window Window
	Groups int
}

func (Conv) Name() string { return "Conv" }

func (op Conv) Infer(in []Type) (Type, error) {
	channels, filters, err := op.kernelSides(in[1].Shape)
	if err != nil {
		return Type{}, err
	}
	out, err := op.Window.slide(in[0].Shape)
	if err != nil {
		return Type{}, err
	}
	last := len(out) - 1
	if !fits(out[last], channels) {
		return Type{}, fmt.Errorf("needs %d channels, but got shape %v", channels, in[0].Shape)
	}
	return Type{Float32, out.With(last, filters)}, needFloats(in...)
}

func (op Conv) kernelSides(kernel Shape) (channels, filters int, err error) {
	rank := len(op.Window.Size)
	if len(kernel) != rank+2 || kernel.Size() <= 0 || !slices.Equal(kernel[:rank], Shape(op.Window.Size)) ||
		op.Groups < 1 || kernel[rank+1]%op.Groups != 0 {
		return 0, 0, fmt.Errorf("a kernel of shape %v does not suit a window of %v in %d groups", kernel, op.Window.Size, op.Groups)
	}
	return kernel[rank] * op.Groups, kernel[rank+1], nil
}

// ConvTranspose of y and kernel is the gradient of the same Conv with respect to x. Its window is never
// Same. An axis of length n becomes (n-1)*stride + extent - before - after, so a negative pad adds
// places that no window reaches.
type ConvTranspose Conv

func (ConvTranspose) Name() string { return "ConvTranspose" }

func (op ConvTranspose) Infer(in []Type) (Type, error) {
	channels, filters, err := Conv(op).kernelSides(in[1].Shape)
	if err != nil {
		return Type{}, err
	}
	w, out := op.Window, slices.Clone(in[0].Shape)
	if err := w.check(out); err != nil {
		return Type{}, err
	}
	last := len(out) - 1
	if !fits(out[last], filters) {
		return Type{}, fmt.Errorf("needs %d channels, but got shape %v", filters, in[0].Shape)
	}
	for i := range w.Size {
		if n := out[1+i]; n < 0 {
			out[1+i] = Unknown
		} else if out[1+i] = (n-1)*w.Strides[i] + w.Extent(i) - w.Pads[i][0] - w.Pads[i][1]; out[1+i] < 1 {
			return Type{}, fmt.Errorf("the padding leaves nothing of shape %v", in[0].Shape)
		}
	}
	return Type{Float32, out.With(last, channels)}, needFloats(in...)
}

// ConvFilter of x and y is the gradient of the same Conv with respect to its kernel, where y is the
// gradient of its result.
type ConvFilter Conv

func (ConvFilter) Name() string { return "ConvFilter" }

func (op ConvFilter) Infer(in []Type) (Type, error) {
	x, y := in[0].Shape, in[1].Shape
	want, err := op.Window.slide(x)
	if err != nil {
		return Type{}, err
	}
	last := len(x) - 1
	if !y.Fits(want.With(last, Unknown)) {
		return Type{}, fmt.Errorf("shape %v is not that of a convolution of shape %v", y, x)
	}
	if op.Groups < 1 || min(x[last], y[last]) < 1 || x[last]%op.Groups != 0 || y[last]%op.Groups != 0 {
		return Type{}, fmt.Errorf("the channels of shapes %v and %v do not divide into %d groups", x, y, op.Groups)
	}
	return Type{Float32, slices.Concat(op.Window.Size, Shape{x[last] / op.Groups, y[last]})}, needFloats(in...)
}
