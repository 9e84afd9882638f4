package cpu

import (
	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/cpu/vector"
	"github.com/argali-ml/argali/internal/prim"
)

const (
	// normalBlock is how many floats of short rows go through each stage together.
	normalBlock = 1024
	// partBlocks bounds the blocks that are added one after another, and so the error of a sum.
	partBlocks = 256
	// centerRows is how many rows give the first guess at a mean.
	centerRows = 16
)

// rowBlocks sees an array as rows along its last axis, and cuts those into parts of whole blocks.
type rowBlocks struct {
	w                        *parallel.Workspace
	rows, width, batch, size int
	parts                    int
}

// newRowBlocks reserves so many blocks for each worker. work is that of one element.
func newRowBlocks(w *parallel.Workspace, x *prim.Array, blocks, work int) *rowBlocks {
	b := &rowBlocks{w: w, width: x.Shape()[len(x.Shape())-1]}
	b.rows = x.Size() / b.width
	b.batch = min(b.rows, max(1, normalBlock/b.width))
	b.size = b.batch * b.width
	count := ceilDiv(b.rows, b.batch)
	b.parts = min(count, max(taskCount(w, x.Size()*work), ceilDiv(count, partBlocks)))
	w.Reserve((2*b.parts+1)*wholeLines(b.width), blocks*wholeLines(b.size))
	return b
}

// span returns where a part starts and stops, in floats.
func (b *rowBlocks) span(part int) (start, stop int) {
	count := ceilDiv(b.rows, b.batch)
	return count * part / b.parts * b.size, min(count*(part+1)/b.parts*b.size, b.rows*b.width)
}

// tiled takes a block of memory, and fills it with repeats of a row.
func (b *rowBlocks) tiled(memory *carver, row []float32) []float32 {
	block := memory.take(b.size)
	tile(block, row)
	return block
}

// summing returns a kernel that adds up two values for each channel. do adds a part's into two
// blocks of zeros, and gets the rest of its worker's memory.
func (b *rowBlocks) summing(out []*prim.Array, do func(memory carver, start, stop int, first, second []float32)) Kernel {
	pitch := wholeLines(b.width)
	task := func(worker, part int) {
		memory := carver(b.w.Local(worker))
		sums := [2][]float32{memory.take(b.size), memory.take(b.size)}
		clear(sums[0])
		clear(sums[1])
		start, stop := b.span(part)
		do(memory, start, stop, sums[0], sums[1])
		for i, sum := range sums {
			vector.FoldColumns(prim.Add, b.w.Shared()[(1+i*b.parts+part)*pitch:][:b.width], sum, b.batch, b.width)
		}
	}
	return func() error {
		b.w.Run(b.parts, task)
		for i, total := range out {
			vector.FoldColumns(prim.Add, total.Floats(), b.w.Shared()[(1+i*b.parts)*pitch:], b.parts, pitch)
		}
		return nil
	}
}

// centeredSums adds up weights, and their products with x less a center. Without weights, x less
// the center serves as those too.
func (b *rowBlocks) centeredSums(x, weights *prim.Array, center func() []float32, out []*prim.Array) Kernel {
	return b.summing(out, func(memory carver, start, stop int, sums, products []float32) {
		centers, centered := b.tiled(&memory, center()), memory.take(b.size)
		for ; start < stop; start += b.size {
			n := min(b.size, stop-start)
			minus(centered[:n], window(x, start, n), centers)
			w := centered
			if weights != nil {
				w = window(weights, start, n)
			}
			plus(sums[:n], sums, w)
			timesPlus(products[:n], w, centered, products)
		}
	})
}

func newCenteredSums(w *parallel.Workspace, x, center, weights *prim.Array, out []*prim.Array) Kernel {
	return newRowBlocks(w, x, 4, 4).centeredSums(x, weights, center.Floats, out)
}

// newMoments reads x once. It measures from a guess at the mean, so that the variance does not cancel.
func newMoments(w *parallel.Workspace, x, mean, variance *prim.Array) Kernel {
	b := newRowBlocks(w, x, 4, 4)
	guess := func() []float32 { return w.Shared()[:b.width] }
	sums := b.centeredSums(x, nil, guess, []*prim.Array{mean, variance})
	sampled := min(b.rows, centerRows)
	// An odd distance keeps the sample from the same corner of every image.
	apart := (b.rows/sampled - 1) | 1
	perSample, share := []float32{1 / float32(sampled)}, []float32{1 / float32(b.rows)}
	relu := vector.MapOf(prim.Relu)
	return func() error {
		center, m, v := guess(), mean.Floats(), variance.Floats()
		vector.FoldColumns(prim.Add, center, x.Floats(), sampled, apart*b.width)
		times(center, center, perSample)
		err := sums()
		times(m, m, share)
		times(v, v, share)
		square := w.Local(0)[:b.width]
		times(square, m, m)
		minus(v, v, square)
		relu(v, v, nil, nil)
		plus(m, m, center)
		return err
	}
}

// standardizer gives rows a mean of 0 and a variance of 1.
type standardizer struct{ share, epsilon []float32 }

func newStandardizer(op prim.LayerNorm, width int) standardizer {
	return standardizer{[]float32{1 / float32(width)}, []float32{op.Epsilon}}
}

// means fills dst with the mean of each row of x.
func (s standardizer) means(dst, x []float32) {
	vector.FoldRows(prim.Add, dst, x, len(x)/len(dst))
	times(dst, dst, s.share)
}

// apply also leaves the inverse of each row's deviation in factors.
func (s standardizer) apply(dst, x, factors, spare []float32) {
	s.means(factors, x)
	perRow(subMap, dst, x, factors, spare)
	times(spare, dst, dst)
	s.means(factors, spare)
	plus(factors, factors, s.epsilon)
	sqrtMap(factors, factors, nil, nil)
	divMap(factors, one, factors, nil)
	perRow(mulMap, dst, dst, factors, spare)
}

func newLayerNorm(w *parallel.Workspace, op prim.LayerNorm, x, gamma, beta, out *prim.Array) Kernel {
	b := newRowBlocks(w, x, 4, 8)
	s := newStandardizer(op, b.width)
	task := func(worker, part int) {
		memory := carver(w.Local(worker))
		scales, shifts := b.tiled(&memory, gamma.Floats()), b.tiled(&memory, beta.Floats())
		factors, spare := memory.take(b.batch), memory.take(b.size)
		for start, stop := b.span(part); start < stop; start += b.size {
			n := min(b.size, stop-start)
			y := window(out, start, n)
			s.apply(y, window(x, start, n), factors[:n/b.width], spare[:n])
			timesPlus(y, y, scales, shifts)
		}
	}
	return func() error {
		w.Run(b.parts, task)
		return nil
	}
}

func newLayerNormGradient(w *parallel.Workspace, op prim.LayerNorm, x, gamma, seed *prim.Array, out []*prim.Array) Kernel {
	b := newRowBlocks(w, x, 7, 16)
	s := newStandardizer(op, b.width)
	return b.summing(out[1:], func(memory carver, start, stop int, dGamma, dBeta []float32) {
		scales := b.tiled(&memory, gamma.Floats())
		for ; start < stop; start += b.size {
			n, rest := min(b.size, stop-start), memory
			standard, spare, factors, means := rest.take(n), rest.take(n), rest.take(n/b.width), rest.take(n/b.width)
			d, dx := window(seed, start, n), window(out[0], start, n)
			s.apply(standard, window(x, start, n), factors, spare)
			timesPlus(dGamma[:n], d, standard, dGamma)
			plus(dBeta[:n], dBeta, d)

			// What would only move a row's mean or its deviation is taken out.
			times(dx, d, scales)
			times(spare, dx, standard)
			s.means(means, spare)
			perRow(mulMap, standard, standard, means, spare)
			s.means(means, dx)
			perRow(subMap, dx, dx, means, spare)
			minus(dx, dx, standard)
			perRow(mulMap, dx, dx, factors, spare)
		}
	})
}
