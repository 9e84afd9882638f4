package cpu

import (
	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/cpu/vector"
	"github.com/argali-ml/argali/internal/prim"
)

// newRandom hashes the seed, the step, the stream and the upper half of an element's index into 64
// bits, which key the cheaper hash of the lower half.
func newRandom(w *parallel.Workspace, op prim.Random, key, out *prim.Array) Kernel {
	return splitAt(w, line, out.Size(), 4, func(_, start, stop int) {
		k := prim.Values[int64](key)
		state := absorb(absorb(absorb(0, uint64(k[prim.RandomSeed])), uint64(k[prim.RandomStep])), op.Stream)
		index := uint64(start)
		if rows := k[prim.RandomRows]; op.PerRow && rows > 0 {
			index += uint64(k[prim.RandomFirstRow] * int64(out.Size()) / rows)
		}
		for dst := out.Floats()[start:stop]; len(dst) > 0; {
			count := min(uint64(len(dst)), 1<<32-index%(1<<32))
			hash := absorb(state, index>>32)
			vector.Uniform(dst[:count], uint32(index)+uint32(hash), uint32(hash>>32))
			dst, index = dst[count:], index+count
		}
	})
}

// absorb mixes a word into a state with a step of SplitMix64.
func absorb(state, word uint64) uint64 {
	x := (state ^ word) + 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
