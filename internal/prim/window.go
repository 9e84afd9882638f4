package prim

import (
	"errors"
	"fmt"
	"slices"
)

// Window says how a convolution or a pooling slides over the spatial axes of a (batch, space...,
// channels) array. Each slice has one element for each of those axes.
type Window struct {
	Size, Strides, Dilations []int
	// Pads counts the places added before and after each axis. A negative count crops.
	Pads [][2]int
	// Same chooses the pads, once the input's size is known, so that an axis of length n gives
	// ceil(n/stride) places. An odd one goes after.
	Same bool
}

// Extent returns the distance that the window covers along a spatial axis.
func (w Window) Extent(axis int) int { return (w.Size[axis]-1)*w.Dilations[axis] + 1 }

// Explicit returns the window with its Pads worked out for an input of a known shape.
func (w Window) Explicit(input Shape) Window {
	if !w.Same {
		return w
	}
	w.Same, w.Pads = false, make([][2]int, len(w.Size))
	for i := range w.Pads {
		w.Pads[i] = w.samePads(i, input[1+i])
	}
	return w
}

func (w Window) samePads(axis, n int) [2]int {
	stride := w.Strides[axis]
	total := max(0, ((n+stride-1)/stride-1)*stride+w.Extent(axis)-n)
	return [2]int{total / 2, total - total/2}
}

func (w Window) check(input Shape) error {
	rank := len(w.Size)
	if len(input) != rank+2 {
		return fmt.Errorf("needs a batch axis, %d spatial axes and a channel axis, but got shape %v", rank, input)
	}
	if rank == 0 || len(w.Strides) != rank || len(w.Dilations) != rank || !w.Same && len(w.Pads) != rank {
		return fmt.Errorf("needs a stride, a dilation and pads for each of %d spatial axes", rank)
	}
	if slices.Min(slices.Concat(w.Size, w.Strides, w.Dilations)) < 1 {
		return errors.New("window sizes, strides and dilations must be at least 1")
	}
	return nil
}

// slide returns the input's shape with each spatial axis replaced by its number of windows.
func (w Window) slide(input Shape) (Shape, error) {
	if err := w.check(input); err != nil {
		return nil, err
	}
	out := slices.Clone(input)
	for i, stride := range w.Strides {
		n := input[1+i]
		if n < 0 {
			keepsLength := stride == 1 && (w.Same || w.Pads[i][0]+w.Pads[i][1] == w.Extent(i)-1)
			if !keepsLength {
				out[1+i] = Unknown
			}
			continue
		}
		pads := w.samePads(i, n)
		if !w.Same {
			pads = w.Pads[i]
		}
		room := n + pads[0] + pads[1] - w.Extent(i)
		if room < 0 || n == 0 {
			return nil, fmt.Errorf("a window of %d does not fit into axis %d of shape %v", w.Extent(i), 1+i, input)
		}
		out[1+i] = room/stride + 1
	}
	return out, nil
}

// MaxPool gives the greatest element of each window, or a NaN in it. Padding never wins.
type MaxPool struct{ Window Window }

func (MaxPool) Name() string { return "MaxPool" }

func (op MaxPool) Infer(in []Type) (Type, error) {
	out, err := op.Window.slide(in[0].Shape)
	return Type{Float32, out}, errors.Join(err, needFloats(in...))
}

// MaxPoolScatter of x and y is the gradient of MaxPool: it adds each element of y at the first place,
// in row-major order, where its window of x is greatest.
type MaxPoolScatter MaxPool

func (MaxPoolScatter) Name() string { return "MaxPoolScatter" }

func (op MaxPoolScatter) Infer(in []Type) (Type, error) {
	pooled, err := MaxPool(op).Infer(in)
	if err == nil && !pooled.Shape.Fits(in[1].Shape) {
		err = fmt.Errorf("shape %v is not that of a pooling of shape %v", in[1].Shape, in[0].Shape)
	}
	return in[0], err
}

// MaxPoolGather of x and v is the transpose of MaxPoolScatter: it reads v, which has the shape of x,
// at the first place where each window of x is greatest.
type MaxPoolGather MaxPool

func (MaxPoolGather) Name() string { return "MaxPoolGather" }

func (op MaxPoolGather) Infer(in []Type) (Type, error) {
	if !in[0].Shape.Fits(in[1].Shape) {
		return Type{}, fmt.Errorf("shapes %v and %v differ", in[0].Shape, in[1].Shape)
	}
	return MaxPool(op).Infer(in)
}
