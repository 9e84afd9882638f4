package cpu

import (
	"fmt"

	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/cpu/vector"
	"github.com/argali-ml/argali/internal/prim"
)

// NewFused returns the kernel of a fused primitive, whose operands are not empty. A result that
// [Optional] names may be nil, and one may be the memory of the operand that [Overwritable] names.
func NewFused(w *parallel.Workspace, op prim.Fused, in, out []*prim.Array) (Kernel, error) {
	switch op := op.(type) {
	case prim.Gelu:
		return newGelu(w, in[0], nil, out[0]), nil
	case prim.GeluGradient:
		return newGelu(w, in[0], in[1], out[0]), nil
	case prim.Moments:
		return newMoments(w, in[0], out[0], out[1]), nil
	case prim.CenteredSums:
		return newCenteredSums(w, in[0], in[1], in[2], out), nil
	case prim.LayerNorm:
		return newLayerNorm(w, op, in[0], in[1], in[2], out[0]), nil
	case prim.LayerNormGradient:
		return newLayerNormGradient(w, op.LayerNorm, in[0], in[1], in[2], out), nil
	case prim.Attention:
		return newAttention(w, op, in).forward(out[0]), nil
	case prim.AttentionGradient:
		return newAttention(w, op.Attention, in).backward(out), nil
	case prim.Recurrence:
		return newRecurrence(w, op, in).forward(out), nil
	case prim.RecurrenceGradient:
		return newRecurrence(w, op.Recurrence, in).backward(out), nil
	}
	return nil, fmt.Errorf("the processor has no kernel for %s", op.Name())
}

// Optional reports whether a fused kernel can do without a result.
func Optional(op prim.Fused, result int) bool {
	switch op := op.(type) {
	case prim.Recurrence:
		return true
	case prim.RecurrenceGradient:
		return result > 1 || result == 1 && op.Cell == prim.LSTM
	}
	return false
}

// Overwritable returns the operand whose memory a result of a fused kernel may take if it is of the
// same size, or -1.
func Overwritable(op prim.Fused, result int) int {
	switch op := op.(type) {
	case prim.GeluGradient:
		return 1
	case prim.LayerNormGradient:
		if result == 0 {
			return 2
		}
	case prim.Recurrence:
		if result == 1+op.Cell.States() {
			return prim.RecurrenceInputs
		}
	case prim.RecurrenceGradient:
		if result == 0 {
			return prim.RecurrenceGates
		}
	}
	return -1
}

// newGelu computes Gelu, or its gradient if there is a seed.
func newGelu(w *parallel.Workspace, x, seed, out *prim.Array) Kernel {
	const block, work = 1024, 12
	w.Reserve(0, 2*block)
	return splitAt(w, line, x.Size(), work, func(worker, start, stop int) {
		defer vector.FlushSubnormals().Restore()
		for ; start < stop; start += block {
			n := min(block, stop-start)
			vector.Gelu(window(out, start, n), window(x, start, n), window(seed, start, n), w.Local(worker))
		}
	})
}
