package kernels

import (
	"slices"

	"github.com/argali-ml/argali/internal/prim"
)

// Sliding is a window, with explicit pads, that slides over X and gives Y. Both are (batch, space...,
// channels). Each of its launches takes the addresses of the primitive's two operands and of its result.
type Sliding struct {
	Window prim.Window
	X, Y   prim.Shape
	Groups int
}

// MaxPool takes the address of x twice.
func (s Sliding) MaxPool() Launch { return s.launch("MaxPool", s.Y.Size(), false) }

// MaxPoolGather is the primitive of that name.
func (s Sliding) MaxPoolGather() Launch { return s.launch("MaxPool", s.Y.Size(), true) }

// MaxPoolScatter is the primitive of that name.
func (s Sliding) MaxPoolScatter() Launch { return s.launch("MaxPoolScatter", s.X.Size()) }

// Conv is the primitive of that name, computed directly.
func (s Sliding) Conv() Launch { return s.launch("Conv", s.Y.Size()) }

// ConvTranspose is the primitive of that name, computed directly.
func (s Sliding) ConvTranspose() Launch { return s.launch("ConvTranspose", s.X.Size()) }

// ConvFilter is the primitive of that name, computed directly.
func (s Sliding) ConvFilter() Launch {
	l := s.launch("ConvFilter", s.weights())
	return teams(l.Code, s.weights(), teamFor(s.Y[:len(s.Y)-1].Size(), Threads), l.Sizes[1:]...)
}

func (s Sliding) weights() int {
	last := len(s.X) - 1
	return prim.Shape(s.Window.Size).Size() * s.X[last] / max(1, s.Groups) * s.Y[last]
}

func (s Sliding) launch(template string, results int, further ...any) Launch {
	w, last := s.Window, len(s.X)-1
	var before []int
	reach := []int{s.X.Size(), s.Y.Size(), s.weights()}
	for axis, pads := range w.Pads {
		before = append(before, pads[0])
		reach = append(reach, pads[0], -pads[0], w.Extent(axis), w.Strides[axis]*s.Y[1+axis])
	}
	code := instance(template, append([]any{len(w.Size), indexType(reach...)}, further...)...)
	sizes := []int{s.X[0], s.X[last], s.Y[last], s.Groups}
	return each(code, results, slices.Concat(sizes, s.X[1:last], s.Y[1:last], w.Size, w.Strides, w.Dilations, before)...)
}
