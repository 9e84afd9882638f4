package cpu

import (
	"fmt"
	"math"

	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/cpu/vector"
	"github.com/argali-ml/argali/internal/prim"
)

const (
	// chunkRows bounds the rows that are added one after another, and so the error of a sum.
	chunkRows = 128
	// pieceColumns is how much of a wide row is one item of work.
	pieceColumns = 512
)

func newReduce(w *parallel.Workspace, op prim.Reduce, x, out *prim.Array) (Kernel, error) {
	identity, ok := map[prim.Func]float64{prim.Add: 0, prim.Max: math.Inf(-1), prim.Min: math.Inf(1)}[op.Func]
	switch {
	case !ok:
		return nil, fmt.Errorf("a reduction folds with Add, Max or Min, not %v", op.Func)
	case x.Size() == out.Size():
		return newCopy(w, x, out), nil
	case x.DType() != prim.Float32:
		return integersOf(x).reduce(op, x, out), nil
	case x.Size() == 0:
		return newBroadcast(w, prim.Scalar(float32(identity)), out), nil
	}
	var kernels []Kernel
	src, used := x.Floats, 0
	for _, p := range planFolds(reductionGrid(x, out)) {
		dst, size := out.Floats, p.outer*p.chunks()*p.inner
		if size > out.Size() {
			start := used
			dst = func() []float32 { return w.Shared()[start : start+size] }
			used += wholeLines(size)
		}
		kernels, src = append(kernels, p.kernel(w, op.Func, src, dst)), dst
	}
	w.Reserve(used, 0)
	return sequence(kernels...), nil
}

// reductionGrid walks the result in step with x. Folded loops, of stride 0, alternate with others.
func reductionGrid(x, out *prim.Array) grid { return broadcastGrid(x.Shape(), out) }

// fold is one pass of a reduction. It sees its operand as (outer, length, inner), and folds each
// chunk of the middle axis into one place.
type fold struct{ outer, length, inner, chunk int }

func (p fold) chunks() int { return ceilDiv(p.length, p.chunk) }

// planFolds takes the longest axis first, which leaves the least for later passes. The order of
// the additions depends on the shape alone.
func planFolds(g grid) []fold {
	var folds []fold
	for {
		longest, length := -1, 1
		for i, a := range g {
			if a.strides[0] == 0 && a.length > length {
				longest, length = i, a.length
			}
		}
		if longest < 0 {
			return folds
		}
		p := fold{g[:longest].size(), length, g[longest+1:].size(), chunkRows}
		if p.inner == 1 {
			p.chunk = vector.LongestRun
		}
		folds, g[longest].length = append(folds, p), p.chunks()
	}
}

func (p fold) kernel(w *parallel.Workspace, f prim.Func, src, dst func() []float32) Kernel {
	chunks := p.chunks()
	if p.inner == 1 && chunks == 1 {
		return split(w, p.outer, p.length+4*scalarCost, func(_, start, stop int) {
			vector.FoldRows(f, dst()[start:stop], src()[start*p.length:], p.length)
		})
	}
	pieces := ceilDiv(p.inner, pieceColumns)
	return split(w, p.outer*chunks*pieces, p.length*p.inner/(chunks*pieces)+8*scalarCost, func(_, start, stop int) {
		from, to := src(), dst()
		for item := start; item < stop; item++ {
			row, left := item/pieces, item%pieces*pieceColumns
			first := row % chunks * p.chunk
			count := min(p.chunk, p.length-first)
			result := to[row*p.inner+left:][:min(pieceColumns, p.inner-left)]
			if part := from[(row/chunks*p.length+first)*p.inner+left:]; p.inner == 1 {
				vector.FoldRows(f, result, part, count)
			} else {
				vector.FoldColumns(f, result, part, count, p.inner)
			}
		}
	})
}

func (integers[T]) reduce(op prim.Reduce, x, out *prim.Array) Kernel {
	lowest, highest := limits[T]()
	identity := map[prim.Func]T{prim.Max: lowest, prim.Min: highest}[op.Func]
	f, g := arithmetic[T](op.Func), reductionGrid(x, out)
	_, run := g.inner()
	return func() error {
		src, dst := prim.Values[T](x), prim.Values[T](out)
		fill(dst, identity)
		for start := 0; start < len(src); start += run.length {
			at := g.at(start)[0]
			for _, v := range src[start:][:run.length] {
				dst[at] = f(dst[at], v)
				at += run.strides[0]
			}
		}
		return nil
	}
}

func (numbers[T]) argMax(w *parallel.Workspace, x, out *prim.Array) Kernel {
	width := x.Size() / out.Size()
	return split(w, out.Size(), width*scalarCost, func(_, start, stop int) {
		src, dst := prim.Values[T](x), prim.Values[int32](out)
		for i := start; i < stop; i++ {
			dst[i] = int32(firstGreatest(src[i*width:][:width]))
		}
	})
}

func firstGreatest[T number](row []T) int {
	place, best := 0, row[0]
	for i, v := range row {
		if v <= best {
			continue
		}
		if math.IsNaN(float64(v)) {
			return i
		}
		place, best = i, v
	}
	return place
}
