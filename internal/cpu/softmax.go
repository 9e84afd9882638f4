package cpu

import (
	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/cpu/vector"
	"github.com/argali-ml/argali/internal/prim"
)

const (
	// softmaxBlock is how many floats of short rows go through each stage together.
	softmaxBlock = 2048
	// longRow is the width from which a call for each row costs less than spreading its scalar.
	longRow = 128
)

func newSoftmax(w *parallel.Workspace, op prim.Softmax, x, out *prim.Array) Kernel {
	width := x.Shape()[len(x.Shape())-1]
	rows := x.Size() / width
	batch := min(rows, max(1, softmaxBlock/width))
	w.Reserve(0, wholeLines(batch)+batch*width)
	sub, div := vector.MapOf(prim.Sub), vector.MapOf(prim.Div)
	exp, log := vector.MapOf(prim.Exp), vector.MapOf(prim.Log)
	return split(w, rows, 12*width+8*scalarCost, func(worker, start, stop int) {
		local := w.Local(worker)
		for ; start < stop; start += batch {
			count := min(batch, stop-start)
			folded, spare := local[:count], local[wholeLines(batch):][:count*width]
			src, dst := x.Floats()[start*width:][:count*width], out.Floats()[start*width:][:count*width]
			vector.FoldRows(prim.Max, folded, src, width)
			perRow(sub, dst, src, folded, spare)
			if op.Log {
				exp(spare, dst, nil, nil)
				vector.FoldRows(prim.Add, folded, spare, width)
				log(folded, folded, nil, nil)
				perRow(sub, dst, dst, folded, spare)
			} else {
				exp(dst, dst, nil, nil)
				vector.FoldRows(prim.Add, folded, dst, width)
				perRow(div, dst, dst, folded, spare)
			}
		}
	})
}

// perRow applies f to each row of src and its one number in values.
func perRow(f vector.Map, dst, src, values, spare []float32) {
	width := len(dst) / len(values)
	if width < longRow {
		vector.Spread(spare, values, width)
		f(dst, src, spare, nil)
		return
	}
	for i := range values {
		f(dst[i*width:][:width], src[i*width:][:width], values[i:i+1], nil)
	}
}
