package cpu

import (
	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/cpu/product"
	"github.com/argali-ml/argali/internal/cpu/vector"
	"github.com/argali-ml/argali/internal/prim"
)

// attentionRows is how many queries are scored at a time. Their scores stay in the cache, and the
// gradient computes them again, so memory does not grow with the square of the length.
const attentionRows = 48

// attention is what the kernels of prim.Attention and of its gradient share.
type attention struct {
	w  *parallel.Workspace
	in []*prim.Array
	// group heads of the queries share each of the keyHeads.
	batch, keyHeads, group, queries, keys, keyWidth, valueWidth int
	// A block has so many rows of scores, which lie pitch apart.
	rows, pitch int
	scale       float32
	hidden      []float32
	// visible and factors are the strides of those operands over the scores, or nil.
	visible, factors []int
	score            *product.Serial
}

func newAttention(w *parallel.Workspace, op prim.Attention, in []*prim.Array) *attention {
	q, v := in[prim.AttentionQueries].Shape(), in[prim.AttentionValues].Shape()
	a := &attention{
		w: w, in: in, batch: q[0], keyHeads: v[2], group: q[2] / v[2], queries: q[1], keys: v[1], keyWidth: q[3], valueWidth: v[3],
		rows: min(attentionRows, q[1]), scale: op.Scale, hidden: []float32{op.Hidden / op.Scale},
	}
	// An odd number of lines spreads a column over the sets of the cache.
	a.pitch = (ceilDiv(a.keys, line) | 1) * line
	strides := func(operand int) []int {
		if shape := in[operand].Shape(); !prim.Absent(shape) {
			return broadcastStrides(shape, prim.Shape{q[0], q[2], q[1], v[1]})
		}
		return nil
	}
	a.visible, a.factors = strides(prim.AttentionVisible), strides(prim.AttentionFactors)
	a.score = product.NewSerial(a.across(a.keyWidth), a.heads()*a.keyWidth, 1, a.pitch)
	return a
}

func (a *attention) heads() int { return a.keyHeads * a.group }

// across is the size of the transposed keys or values of one head, and along their size as they are.
func (a *attention) across(width int) product.Panels {
	return product.Panels{Depth: width, Columns: a.keys}
}

func (a *attention) along(width int) product.Panels {
	return product.Panels{Depth: a.keys, Columns: width}
}

// queryBlock is some queries of one head.
type queryBlock struct{ entry, head, first, rows int }

// ofQueries returns an array that is laid out as the queries are, from a block's start on.
func (a *attention) ofQueries(x *prim.Array, b queryBlock) []float32 {
	return x.Floats()[((b.entry*a.queries+b.first)*a.heads()+b.head)*x.Shape()[3]:]
}

// ofKeys does the same for the keys of a unit, which is one key head of one entry of the batch.
func (a *attention) ofKeys(x *prim.Array, unit int) []float32 {
	return x.Floats()[(unit/a.keyHeads*a.keys*a.keyHeads+unit%a.keyHeads)*x.Shape()[3]:]
}

func (a *attention) pack(memory *carver, operand, unit int, transposed bool) []float32 {
	x := a.in[operand]
	width := x.Shape()[3]
	size, rowStride, columnStride := a.along(width), a.keyHeads*width, 1
	if transposed {
		size, rowStride, columnStride = a.across(width), 1, rowStride
	}
	panels := memory.take(size.Floats())
	size.Pack(panels, a.ofKeys(x, unit), rowStride, columnStride)
	return panels
}

// blocks returns the number of blocks that a unit has.
func (a *attention) blocks() int { return a.group * ceilDiv(a.queries, a.rows) }

func (a *attention) block(unit, index int) queryBlock {
	perHead := a.blocks() / a.group
	first := index % perHead * a.rows
	return queryBlock{unit / a.keyHeads, unit%a.keyHeads*a.group + index/perHead, first, min(a.rows, a.queries-first)}
}

// rowOf returns where an operand with the given strides has a row of a block, and its length there.
func (a *attention) rowOf(strides []int, b queryBlock, row int) (start, length int) {
	return b.entry*strides[0] + b.head*strides[1] + (b.first+row)*strides[2], 1 + (a.keys-1)*strides[3]
}

// hide replaces what a block's queries may not see.
func (a *attention) hide(scores []float32, b queryBlock, by, spare []float32) {
	for row := 0; row < b.rows && a.visible != nil; row++ {
		start, length := a.rowOf(a.visible, b, row)
		vector.FromBytes(spare[:length], a.in[prim.AttentionVisible].Bytes()[start:])
		line := scores[row*a.pitch:][:a.keys]
		choose(line, spare[:length], line, by)
	}
}

// dropped returns src times the factors, in dst, or src itself if there are none.
func (a *attention) dropped(dst, src []float32, b queryBlock) []float32 {
	if a.factors == nil {
		return src
	}
	for row := range b.rows {
		start, length := a.rowOf(a.factors, b, row)
		times(dst[row*a.pitch:][:a.keys], src[row*a.pitch:][:a.keys], window(a.in[prim.AttentionFactors], start, length))
	}
	return dst
}

// weigh computes the softmax of a block's scores.
func (a *attention) weigh(weights, keys []float32, b queryBlock, spare []float32) {
	a.score.Multiply(weights, a.ofQueries(a.in[prim.AttentionQueries], b), keys, b.rows, a.across(a.keyWidth), false)
	a.hide(weights, b, a.hidden, spare)
	vector.Softmax(weights, vector.Rows{Count: b.rows, Width: a.keys, Pitch: a.pitch}, a.scale, spare)
}

// work returns that of one block.
func (a *attention) work() int { return a.rows * a.keys * (12 + (a.keyWidth+a.valueWidth)/2) }

func (a *attention) forward(out *prim.Array) Kernel {
	mix := product.NewSerial(a.along(a.valueWidth), a.pitch, 1, a.heads()*a.valueWidth)
	a.w.Reserve(0, carved(a.rows*a.pitch, a.pitch, a.across(a.keyWidth).Floats(), a.along(a.valueWidth).Floats()))
	return split(a.w, a.batch*a.keyHeads*a.blocks(), a.work(), func(worker, start, stop int) {
		defer vector.FlushSubnormals().Restore()
		for start < stop {
			unit, memory := start/a.blocks(), carver(a.w.Local(worker))
			weights, spare := memory.take(a.rows*a.pitch), memory.take(a.pitch)
			keys, values := a.pack(&memory, prim.AttentionKeys, unit, true), a.pack(&memory, prim.AttentionValues, unit, false)
			for ; start < min(stop, (unit+1)*a.blocks()); start++ {
				b := a.block(unit, start%a.blocks())
				a.weigh(weights, keys, b, spare)
				mix.Multiply(a.ofQueries(out, b), a.dropped(weights, weights, b), values, b.rows, a.along(a.valueWidth), false)
			}
		}
	})
}

// keyGradient adds up, block by block, the gradient of a unit's keys or values: some transposed scores
// times an array that is laid out as the queries are.
type keyGradient struct {
	*attention
	width   int
	factor  *prim.Array
	product *product.Serial
}

func (a *attention) newKeyGradient(factor *prim.Array) keyGradient {
	width := factor.Shape()[3]
	return keyGradient{a, width, factor, product.NewSerial(product.Panels{Depth: a.rows, Columns: width}, 1, a.pitch, width)}
}

func (g keyGradient) add(sums, scores, panels []float32, b queryBlock, first bool) {
	size := product.Panels{Depth: b.rows, Columns: g.width}
	size.Pack(panels, g.ofQueries(g.factor, b), g.heads()*g.width, 1)
	g.product.Multiply(sums, scores, panels, g.keys, size, !first)
}

func (g keyGradient) store(out *prim.Array, unit int, sums []float32) {
	dst := g.ofKeys(out, unit)
	for key := range g.keys {
		copy(dst[key*g.keyHeads*g.width:], sums[key*g.width:][:g.width])
	}
}

func (a *attention) backward(out []*prim.Array) Kernel {
	seed, block := a.in[prim.AttentionSeed], a.rows*a.pitch
	unmix := product.NewSerial(a.across(a.valueWidth), a.heads()*a.valueWidth, 1, a.pitch)
	unscore := product.NewSerial(a.along(a.keyWidth), a.pitch, 1, a.heads()*a.keyWidth)
	ofKeys, ofValues := a.newKeyGradient(a.in[prim.AttentionQueries]), a.newKeyGradient(seed)
	factor := product.Panels{Depth: a.rows, Columns: max(a.keyWidth, a.valueWidth)}.Floats()
	a.w.Reserve(0, carved(block, block, a.pitch, factor, a.keys*a.keyWidth, a.keys*a.valueWidth,
		a.across(a.keyWidth).Floats(), a.along(a.keyWidth).Floats(), a.across(a.valueWidth).Floats()))
	return split(a.w, a.batch*a.keyHeads, 2*a.blocks()*a.work(), func(worker, start, stop int) {
		defer vector.FlushSubnormals().Restore()
		for unit := start; unit < stop; unit++ {
			memory := carver(a.w.Local(worker))
			weights, d, spare, panels := memory.take(block), memory.take(block), memory.take(a.pitch), memory.take(factor)
			dKeys, dValues := memory.take(a.keys*a.keyWidth), memory.take(a.keys*a.valueWidth)
			keysAcross, keysAlong := a.pack(&memory, prim.AttentionKeys, unit, true), a.pack(&memory, prim.AttentionKeys, unit, false)
			values := a.pack(&memory, prim.AttentionValues, unit, true)
			for index := range a.blocks() {
				b := a.block(unit, index)
				a.weigh(weights, keysAcross, b, spare)
				ofValues.add(dValues, a.dropped(d, weights, b), panels, b, index == 0)
				unmix.Multiply(d, a.ofQueries(seed, b), values, b.rows, a.across(a.valueWidth), false)
				vector.SoftmaxGradient(a.dropped(d, d, b), weights, vector.Rows{Count: b.rows, Width: a.keys, Pitch: a.pitch}, a.scale, spare)
				a.hide(d, b, zero, spare)
				unscore.Multiply(a.ofQueries(out[prim.AttentionQueries], b), d, keysAlong, b.rows, a.along(a.keyWidth), false)
				ofKeys.add(dKeys, d, panels, b, index == 0)
			}
			ofKeys.store(out[prim.AttentionKeys], unit, dKeys)
			ofValues.store(out[prim.AttentionValues], unit, dValues)
		}
	})
}
