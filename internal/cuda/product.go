//go:build gpu

package cuda

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/argali-ml/argali/internal/cuda/cublas"
	"github.com/argali-ml/argali/internal/cuda/cudnn"
	"github.com/argali-ml/argali/internal/cuda/kernels"
	"github.com/argali-ml/argali/internal/prim"
)

// product adds a matrix product or a convolution whose result is not empty.
func (b *builder) product(op prim.Op, first, second, out array) error {
	if first.Bytes() == 0 || second.Bytes() == 0 {
		b.clear(out.at, out.Bytes())
		return nil
	}
	var direct kernels.Launch
	var err error
	switch op := op.(type) {
	case prim.MatMul:
		return b.matMul(op, first, second, out)
	case prim.Conv:
		s := sliding(op.Window, op.Groups, first, out)
		direct, err = s.Conv(), b.convolve(cudnn.Forward, s, first, second, out)
	case prim.ConvTranspose:
		s := sliding(op.Window, op.Groups, out, first)
		direct, err = s.ConvTranspose(), b.convolve(cudnn.BackwardData, s, out, second, first)
	case prim.ConvFilter:
		s := sliding(op.Window, op.Groups, first, second)
		direct, err = s.ConvFilter(), b.convolve(cudnn.BackwardFilter, s, first, out, second)
	}
	if errors.Is(err, cudnn.ErrUnsupported) {
		b.launch(direct, first.at, second.at, out.at)
		return nil
	}
	return err
}

// floats views a float32 array for converting.
func floats(a array) view {
	v := bits(a)
	v.Type = kernels.TypeOf(prim.Float32)
	return v
}

// staging returns scratch memory for a factor, in the type that the precision asks for.
func (b *builder) staging(shape prim.Shape) view {
	v := floats(array{Type: prim.Type{Shape: shape}})
	if b.precision == MixedBFloat16 {
		v.Type, v.width = kernels.BFloat16, 2
	}
	v.at = b.scratch(shape.Size() * v.width)
	return v
}

func (b *builder) matMul(op prim.MatMul, x, y, out array) error {
	p := cublas.Product{TransposeA: op.TransposeA, TransposeB: op.TransposeB, BFloat16: b.precision == MixedBFloat16, TF32: b.precision == TF32}
	// One matrix for the whole batch makes one tall product.
	p.Batch = y.Shape[:len(y.Shape)-2].Size()
	p.Rows, p.Columns = asRows(out.Shape)
	p.Rows, p.Depth = p.Rows/p.Batch, y.Shape.Size()/p.Batch/p.Columns
	if longest := max(p.Batch, p.Rows, p.Columns, p.Depth); longest > math.MaxInt32 {
		return fmt.Errorf("has a side of %d, but cuBLAS takes at most %d", longest, math.MaxInt32)
	}
	handle, err := b.gpu.cublas()
	if err != nil {
		return err
	}
	if p.BFloat16 {
		for _, factor := range []*array{&x, &y} {
			rounded := b.staging(factor.Shape)
			b.move(factor.Shape, floats(*factor), rounded)
			factor.at = rounded.at
		}
	}
	b.step(func() error { return handle.Multiply(p, x.at.pointer(), y.at.pointer(), out.at.pointer()) })
	return nil
}

// convolve adds a pass of cuDNN, or adds nothing and fails with [cudnn.ErrUnsupported].
func (b *builder) convolve(pass cudnn.Pass, s kernels.Sliding, x, w, y array) error {
	padded, pads, shifts := evenPadding(s)
	if len(pads) > 3 || max(padded.Size(), w.Shape.Size(), y.Shape.Size(), slices.Max(s.Window.Strides), slices.Max(s.Window.Dilations)) > math.MaxInt32 {
		return cudnn.ErrUnsupported
	}
	depth, filters := asRows(w.Shape)
	g := cudnn.Geometry{
		X: padded, Y: y.Shape, W: slices.Concat(prim.Shape{filters}, w.Shape[:len(w.Shape)-1]), Groups: s.Groups,
		Pads: pads, Strides: s.Window.Strides, Dilations: s.Window.Dilations, BFloat16: b.precision == MixedBFloat16, TF32: b.precision == TF32,
	}
	handle, err := b.gpu.cudnn()
	if err != nil {
		return err
	}
	convolution, err := handle.Plan(pass, atLeastTwoAxes(g))
	if err != nil {
		return err
	}
	b.hold(convolution.Free)

	// cuDNN wants the filters first.
	kernel := floats(w)
	kernel.Strides = []int{1, filters}
	sides := []stage{b.stage(x, padded, shifts), b.restage(kernel, prim.Shape{filters, depth}), b.stage(y, y.Shape, nil)}
	result := map[cudnn.Pass]int{cudnn.BackwardData: 0, cudnn.BackwardFilter: 1, cudnn.Forward: 2}[pass]
	for i, side := range sides {
		if i != result {
			b.transfer(side.shared, side.own, side.staged)
		}
	}
	workspace := b.scratch(convolution.WorkspaceBytes())
	b.step(func() error {
		return convolution.Run(sides[0].staged.start.pointer(), sides[1].staged.start.pointer(), sides[2].staged.start.pointer(), workspace.pointer())
	})
	b.transfer(sides[result].shared, sides[result].staged, sides[result].own)
	return nil
}

// evenPadding returns the shape of x, and the pads, as cuDNN takes them: the same on both sides, and less than
// the window. An axis for which no such pads give the same windows is padded or cropped beforehand, which
// moves its elements on by its shift.
func evenPadding(s kernels.Sliding) (x prim.Shape, pads, shifts []int) {
	w := s.Window
	x, pads, shifts = slices.Clone(s.X), make([]int, len(w.Size)), make([]int, len(s.X))
	for i := range pads {
		before, windows := w.Pads[i][0], s.Y[1+i]
		if room := x[1+i] + 2*before - w.Extent(i); before >= 0 && before < w.Extent(i) && room >= 0 && room/w.Strides[i]+1 == windows {
			pads[i] = before
		} else {
			x[1+i], shifts[1+i] = (windows-1)*w.Strides[i]+w.Extent(i), before
		}
	}
	return x, pads, shifts
}

// atLeastTwoAxes makes a convolution over a line one over an image of one row.
func atLeastTwoAxes(g cudnn.Geometry) cudnn.Geometry {
	if len(g.Pads) == 1 {
		for _, shape := range []*prim.Shape{&g.X, &g.Y, &g.W} {
			*shape = slices.Insert(slices.Clone(*shape), 1, 1)
		}
		g.Pads, g.Strides, g.Dilations = []int{0, g.Pads[0]}, []int{1, g.Strides[0]}, []int{1, g.Dilations[0]}
	}
	return g
}

// stage pairs an array with the form in which cuDNN sees it, which may be the array itself.
type stage struct {
	own, staged block
	shared      prim.Shape // the part that both hold
}

// block is an array, with a view of its shared part.
type block struct {
	view
	start address
	size  int
}

func (b *builder) stage(a array, shape prim.Shape, shifts []int) stage {
	shifted := slices.ContainsFunc(shifts, func(shift int) bool { return shift != 0 })
	if b.precision != MixedBFloat16 && !shifted && slices.Equal(a.Shape, shape) && !a.at.region.unaligned {
		same := block{floats(a), a.at, shape.Size()}
		return stage{same, same, shape}
	}
	s := b.restage(floats(a), shape)
	s.own.size = a.Shape.Size()
	for axis, shift := range shifts {
		first := max(0, -shift)
		s.shared[axis] = max(0, min(a.Shape[axis], shape[axis]-shift)-first)
		s.own.skip(axis, first, 1)
		s.staged.skip(axis, first+shift, 1)
	}
	return s
}

func (b *builder) restage(own view, shape prim.Shape) stage {
	staged := b.staging(shape)
	return stage{block{own, own.at, shape.Size()}, block{staged, staged.at, shape.Size()}, slices.Clone(shape)}
}

// transfer fills one side of a stage from the other, with zeros where that has nothing.
func (b *builder) transfer(shared prim.Shape, from, to block) {
	if from.start == to.start {
		return
	}
	if shared.Size() < to.size {
		b.clear(to.start, to.size*to.width)
	}
	b.move(shared, from.view, to.view)
}
