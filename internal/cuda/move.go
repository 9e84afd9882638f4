//go:build gpu

package cuda

import (
	"slices"

	"github.com/argali-ml/argali/internal/cpu"
	"github.com/argali-ml/argali/internal/cuda/kernels"
	"github.com/argali-ml/argali/internal/plan"
	"github.com/argali-ml/argali/internal/prim"
)

// elementwise returns a call as a chain, and the dtype that it computes in. The planner fuses only
// floats and truth values, so an op on integers is a chain by itself.
func elementwise(c *plan.Call) (_ cpu.Chain, compute prim.DType, ok bool) {
	if c.Chain != nil {
		return *c.Chain, prim.Float32, true
	}
	switch op := c.Op.(type) {
	case prim.Cast, prim.Broadcast:
		return cpu.Chain{Results: []int{0}}, c.In[0].DType, true
	case prim.Func:
		only := cpu.Instruction{Func: op, Args: []int{0, 1, 2}[:len(c.In)]}
		return cpu.Chain{Code: []cpu.Instruction{only}, Results: []int{len(c.In)}}, c.In[len(c.In)-1].DType, true
	}
	return cpu.Chain{}, 0, false
}

func (b *builder) chain(chain cpu.Chain, compute prim.DType, in, out []array, guarded bool) {
	m := kernels.Map{Shape: out[0].Shape, Chain: chain, Compute: kernels.TypeOf(compute), Guarded: guarded}
	addresses := []address{b.faultRecord()}
	var operands []kernels.Operand
	for _, a := range slices.Concat(in, out) {
		addresses, operands = append(addresses, a.at), append(operands, kernels.Broadcast(kernels.TypeOf(a.DType), a.Shape, m.Shape))
	}
	m.In, m.Out = operands[:len(in)], operands[len(in):]
	b.launch(m.Launch(), addresses...)
}

// view picks elements of an array.
type view struct {
	kernels.Operand
	at    address
	width int // of an element, in bytes
}

// bits views an array for moving.
func bits(a array) view {
	return view{kernels.Operand{Type: kernels.Bits(a.DType), Strides: a.Shape.Strides()}, a.at, prim.Width(a.DType)}
}

// skip starts an axis at an element, and walks it in steps.
func (v *view) skip(axis, first, step int) {
	v.at = v.at.plus(first * v.Strides[axis] * v.width)
	v.Strides[axis] *= step
}

func (b *builder) move(shape prim.Shape, from, to view) {
	b.launch(kernels.Move(shape, from.Operand, to.Operand), b.faultRecord(), from.at, to.at)
}

func (b *builder) clear(at address, bytes int) {
	compute := b.gpu.compute
	b.step(func() error { return compute.Clear(at.pointer(), bytes) })
}

func (b *builder) transpose(op prim.Transpose, x, out array) {
	from := bits(x)
	for i, axis := range op.Axes {
		from.Strides[i] = x.Shape.Strides()[axis]
	}
	b.move(out.Shape, from, bits(out))
}

func (b *builder) slice(op prim.Slice, x, out array) {
	from := bits(x)
	for axis, r := range op.Ranges {
		first, _ := r.Clamp(x.Shape[axis])
		from.skip(axis, first, r.Step)
	}
	b.move(out.Shape, from, bits(out))
}

func (b *builder) pad(op prim.Pad, x, out array) {
	to := bits(out)
	for axis, margin := range op.Margins {
		to.skip(axis, margin.Before, margin.Between+1)
	}
	b.clear(out.at, out.Bytes())
	b.move(x.Shape, bits(x), to)
}

// piece is one of the copies that a launch makes.
type piece struct {
	kernels.Piece
	to, from address
}

func whole(to address, from array) piece {
	bytes := from.Bytes()
	return piece{kernels.Piece{Bytes: bytes, Row: bytes, Pitch: bytes}, to, from.at}
}

// copies makes copies of which none reads what another writes.
func (b *builder) copies(pieces []piece, guarded bool) {
	pieces = slices.DeleteFunc(pieces, func(p piece) bool { return p.Bytes == 0 })
	for some := range slices.Chunk(pieces, kernels.MaxPieces) {
		var sizes []kernels.Piece
		addresses := []address{b.faultRecord()}
		for _, p := range some {
			sizes, addresses = append(sizes, p.Piece), append(addresses, p.to, p.from)
		}
		b.launch(kernels.Copies(sizes, guarded), addresses...)
	}
}

func (b *builder) concat(op prim.Concat, in []array, out array) {
	var pieces []piece
	rows, to := out.Shape[:op.Axis].Size(), out.at
	for _, x := range in {
		p := whole(to, x)
		p.Row, p.Pitch = p.Bytes/rows, out.Bytes()/rows
		pieces, to = append(pieces, p), to.plus(p.Row)
	}
	b.copies(pieces, false)
}
