package onnx

import (
	"slices"

	pb "github.com/argali-ml/argali/internal/format/onnxproto"
	"github.com/argali-ml/argali/internal/prim"
)

// The functions of this file return their result with its channels in second place.

func (t *translator) conv(op prim.Conv, s step) string {
	x, w := s.in[0], settled(op.Window, s.in[0].typ.Shape)
	if pad, ok := s.node.Inputs[0].Op.(prim.Pad); ok && !w.Same && spatialOnly(pad) && !crops(w) {
		x, w.Pads = t.values[s.node.Inputs[0].Inputs[0]], slices.Clone(w.Pads)
		for i := range w.Pads {
			w.Pads[i][0] += pad.Margins[1+i].Before
			w.Pads[i][1] += pad.Margins[1+i].After
		}
	}
	padded, padding := t.padFor(w, x, 0, !crops(w))
	return t.with("Conv", list(padded, t.kernel(s.in[1])), append(sliding(w), padding, pb.Int("group", op.Groups))...)
}

func (t *translator) maxPool(op prim.MaxPool, s step) string {
	w := settled(op.Window, s.in[0].typ.Shape)
	// ONNX Runtime refuses pads that are as long as the kernel.
	ownPads := !crops(w)
	for i, pads := range w.Pads {
		ownPads = ownPads && max(pads[0], pads[1]) < w.Size[i]
	}
	padded, padding := t.padFor(w, s.in[0], -infinity, ownPads)
	return t.with("MaxPool", list(padded), append(sliding(w), padding)...)
}

func (t *translator) convTranspose(op prim.ConvTranspose, s step) string {
	w := op.Window
	cropped, added := make([][2]int, len(w.Size)), make([][2]int, len(w.Size))
	for i, pads := range w.Pads {
		for side, n := range pads {
			cropped[i][side], added[i][side] = max(n, 0), max(-n, 0)
		}
	}
	x := t.toPlanar(s.in[0], len(s.typ.Shape))
	y := t.with("ConvTranspose", list(x.name, t.kernel(s.in[1])), append(sliding(w), pb.Ints("pads", sides(cropped)), pb.Int("group", op.Groups))...)
	if !crops(w) {
		return y
	}
	return t.padSpace(y, t.ints(sides(added)...), len(w.Size), 0)
}

// kernel turns (size..., channels, filters) into (filters, channels, size...).
func (t *translator) kernel(k *value) string {
	space := len(k.typ.Shape) - 2
	return t.permuted(k, append([]int{space + 1, space}, axesOf(space)...)).name
}

func sliding(w prim.Window) []pb.Attribute {
	return []pb.Attribute{pb.Ints("kernel_shape", w.Size), pb.Ints("strides", w.Strides), pb.Ints("dilations", w.Dilations)}
}

// sides lists pads as ONNX does: all that come before, then all that come after.
func sides(pads [][2]int) []int {
	flat := make([]int, 2*len(pads))
	for i, p := range pads {
		flat[i], flat[len(pads)+i] = p[0], p[1]
	}
	return flat
}

func crops(w prim.Window) bool { return !w.Same && slices.Min(sides(w.Pads)) < 0 }

func spatialOnly(pad prim.Pad) bool {
	return pad.Margins[0] == prim.Margin{} && pad.Margins[len(pad.Margins)-1] == prim.Margin{} && !interleaves(pad)
}

// settled works out a window's pads, unless they depend on a size that is not known.
func settled(w prim.Window, input prim.Shape) prim.Window {
	input = slices.Clone(input)
	for i, stride := range w.Strides {
		if input[1+i] < 0 && stride > 1 {
			return w
		} else if input[1+i] < 0 {
			input[1+i] = 1 // at a stride of 1 all sizes have the same pads
		}
	}
	return w.Explicit(input)
}

// padFor returns x in the planar layout and the attribute that pads it. If the operator cannot be
// left to do that, x comes padded with fill.
func (t *translator) padFor(w prim.Window, x *value, fill float32, ownPads bool) (string, pb.Attribute) {
	space := len(w.Size)
	planar, none := t.toPlanar(x, space+2).name, pb.Ints("pads", make([]int, 2*space))
	switch {
	case !w.Same && ownPads:
		return planar, pb.Ints("pads", sides(w.Pads))
	case !w.Same:
		return t.padSpace(planar, t.ints(sides(w.Pads)...), space, fill), none
	}
	// Runtimes disagree on auto_pad with dilations, and where a stride longer than the window makes it negative.
	plain, extents := true, make([]int, space)
	for i := range space {
		plain, extents[i] = plain && w.Dilations[i] == 1 && w.Size[i] >= w.Strides[i], w.Extent(i)
	}
	if plain {
		return planar, pb.String("auto_pad", "SAME_UPPER")
	}
	// The last window starts (size-1) % stride places before the last element.
	one := t.ints(1)
	covered := t.op("Add", t.op("Mod", t.op("Sub", t.shape(planar, 2, 2+space), one), t.ints(w.Strides...)), one)
	total := t.op("Max", t.op("Sub", t.ints(extents...), covered), t.ints(0))
	before := t.op("Div", total, t.ints(2))
	return t.padSpace(planar, t.concat(0, before, t.op("Sub", total, before)), space, fill), none
}

func (t *translator) padSpace(planar, pads string, space int, fill float32) string {
	return t.op("Pad", planar, pads, t.float(fill), t.ints(axesOf(space + 2)[2:]...))
}
