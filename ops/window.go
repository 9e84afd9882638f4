package ops

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/prim"
)

// Window says how a convolution or a pooling slides over a tensor of shape (batch, space..., channels),
// which may have any number of spatial axes, of known length or not. In each list one element stands
// for all of those axes.
type Window struct {
	// Strides are the steps between windows: by default 1 for a convolution, and the size for a pooling.
	Strides []int
	// Dilations are the steps between the elements of one window, by default 1.
	Dilations []int
	// Padding is "valid", the default, which adds nothing; "same", which pads both ends so that an axis
	// of length n gives ceil(n/stride) places; or "causal", which does so by padding the start alone.
	Padding string

	_ struct{}
}

// over works out the window for x.
func (w Window) over(x Tensor, size []int) (prim.Window, error) {
	rank := x.Rank() - 2
	if rank < 1 {
		return prim.Window{}, fmt.Errorf("needs a batch axis, spatial axes and a channel axis, but got %v", x)
	}
	var err error
	perAxis := func(what string, values []int) []int {
		switch {
		case len(values) == 0:
			values = []int{1}
		case len(values) != 1 && len(values) != rank || slices.Min(values) < 1:
			err = cmp.Or(err, fmt.Errorf("the %s must be one positive number, or one for each spatial axis of %v, not %v", what, x, values))
		}
		return slices.Repeat(values, rank/len(values))
	}
	window := prim.Window{Size: perAxis("size", size), Strides: perAxis("strides", w.Strides), Dilations: perAxis("dilations", w.Dilations)}
	if err != nil {
		return window, err
	}
	switch w.Padding {
	case "", "valid":
		window.Pads = make([][2]int, rank)
	case "same":
		window.Same = true
	case "causal":
		for axis := range rank {
			window.Pads = append(window.Pads, [2]int{window.Extent(axis) - 1, 0})
		}
	default:
		err = fmt.Errorf(`the padding must be "valid", "same" or "causal", not %q`, w.Padding)
	}
	return window, err
}

// forKernel is over for a convolution, whose kernel gives the size.
func (w Window) forKernel(x, kernel Tensor) (prim.Window, error) {
	if _, err := nodesOf([]Tensor{x, kernel}); err != nil {
		return prim.Window{}, err
	}
	if kernel.Rank() != x.Rank() || x.Rank() < 3 || slices.Min(kernel.Shape()) < 1 || x.Dim(-1) < 0 {
		return prim.Window{}, fmt.Errorf("needs an input (batch, space..., channels) with a known number of channels "+
			"and a kernel of known shape and the same rank, but got %v and %v", x, kernel)
	}
	return w.over(x, kernel.Shape()[:x.Rank()-2])
}

// forPool is over for a pooling.
func (w Window) forPool(x Tensor, size []int) (prim.Window, error) {
	if _, err := internals.Node(x); err != nil {
		return prim.Window{}, err
	}
	if len(size) == 0 {
		return prim.Window{}, errors.New("needs the size of the window")
	}
	if len(w.Strides) == 0 {
		w.Strides = size
	}
	return w.over(x, size)
}

// Conv cross-correlates x, of shape (batch, space..., channels), with a kernel of shape
// (size..., channels/groups, filters). A kernel that has fewer channels than x makes it a grouped convolution.
func Conv(x, kernel Tensor, w Window) Tensor {
	window, err := w.forKernel(x, kernel)
	if err != nil {
		return engine.Errorf("Conv: %w", err)
	}
	if x.Dim(-1)%kernel.Dim(-2) != 0 {
		return engine.Errorf("Conv: a kernel %v needs a multiple of %d channels, but got %v", kernel, kernel.Dim(-2), x)
	}
	return apply(prim.Conv{Window: window, Groups: x.Dim(-1) / kernel.Dim(-2)}, promote(engine.Float32, x, kernel)...)
}

// DepthwiseConv convolves each channel of x on its own. The kernel has the shape (size..., channels,
// multiplier), and the result multiplier channels in a row for each of x's.
func DepthwiseConv(x, kernel Tensor, w Window) Tensor {
	window, err := w.forKernel(x, kernel)
	if err != nil {
		return engine.Errorf("DepthwiseConv: %w", err)
	}
	channels := kernel.Dim(-2)
	if x.Dim(-1) != channels {
		return engine.Errorf("DepthwiseConv: a kernel %v needs %d channels, but got %v", kernel, channels, x)
	}
	kernel = Reshape(kernel, slices.Concat(window.Size, []int{1, channels * kernel.Dim(-1)})...)
	return apply(prim.Conv{Window: window, Groups: channels}, promote(engine.Float32, x, kernel)...)
}

// ConvTranspose is the transpose of [Conv], with a kernel of shape (size..., filters, channels). It
// takes no "causal" padding. With a stride s and a kernel that spans k places, an axis of length n becomes
//
//	         without outputPadding    with outputPadding p, which is less than s
//	valid    (n-1)*s + max(k, s)      (n-1)*s + k + p
//	same     n*s                      (n-1)*s + k%2 + p
func ConvTranspose(x, kernel Tensor, w Window, outputPadding ...int) Tensor {
	window, err := w.forKernel(x, kernel)
	rank := len(window.Size)
	switch {
	case err != nil:
		return engine.Errorf("ConvTranspose: %w", err)
	case w.Padding == "causal":
		return engine.Errorf(`ConvTranspose: the padding must be "valid" or "same", not "causal"`)
	case len(outputPadding) > 1 && len(outputPadding) != rank:
		return engine.Errorf("ConvTranspose: the output padding must be one number, or one for each spatial axis of %v, not %v", x, outputPadding)
	}
	window.Pads = make([][2]int, rank)
	for axis, stride := range window.Strides {
		span := window.Extent(axis)
		// The places that a lone element of x gives.
		length := max(span, stride)
		if window.Same {
			length = stride
		}
		if len(outputPadding) > 0 {
			extra := outputPadding[axis%len(outputPadding)]
			if extra < 0 || extra >= stride {
				return engine.Errorf("ConvTranspose: the output padding %v must be at least 0 and less than the strides %v", outputPadding, window.Strides)
			}
			if length = span + extra; window.Same {
				length = span%2 + extra
			}
		}
		before := max(0, span-length) / 2
		window.Pads[axis] = [2]int{before, span - length - before}
	}
	window.Same = false
	return apply(prim.ConvTranspose{Window: window, Groups: 1}, promote(engine.Float32, x, kernel)...)
}

// MaxPool returns the greatest element of each window of the given size, as float32. Padding never
// wins, and of equal elements the first gets the gradient.
func MaxPool(x Tensor, size []int, w Window) Tensor {
	window, err := w.forPool(x, size)
	if err != nil {
		return engine.Errorf("MaxPool: %w", err)
	}
	return apply(prim.MaxPool{Window: window}, Cast(x, engine.Float32))
}

// AveragePool returns the mean of each window of the given size. Padding does not count.
func AveragePool(x Tensor, size []int, w Window) Tensor {
	window, err := w.forPool(x, size)
	if err == nil {
		_, err = prim.MaxPool{Window: window}.Infer([]prim.Type{{DType: prim.Float32, Shape: x.Shape()}})
	}
	if err != nil {
		return engine.Errorf("AveragePool: %w", err)
	}
	space := x.Shape()[1 : x.Rank()-1]
	if x.Dim(-1) < 0 {
		// A kernel needs a known number of channels, so each becomes a row.
		planes := AveragePool(Reshape(MoveAxis(x, -1, 1), slices.Concat([]int{-1}, space, []int{1})...), size, w)
		if planes.Err() != nil {
			return planes
		}
		return MoveAxis(Reshape(planes, slices.Concat([]int{x.Dim(0), x.Dim(-1)}, planes.Shape()[1:x.Rank()-1])...), 1, -1)
	}
	sum := func(x Tensor, weight float64) Tensor {
		kernel := BroadcastTo(Scalar(weight), slices.Concat(window.Size, []int{1, x.Dim(-1)})...)
		return apply(prim.Conv{Window: window, Groups: x.Dim(-1)}, Cast(x, engine.Float32), kernel)
	}
	if cmp.Or(w.Padding, "valid") == "valid" {
		return sum(x, 1/float64(prim.Shape(window.Size).Size()))
	}
	return Divide(sum(x, 1), sum(Ones(slices.Concat([]int{1}, space, []int{1})...), 1))
}
