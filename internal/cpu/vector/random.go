package vector

import "math"

// Uniform fills dst with hashes of counter, counter+1, ... under a key, as floats in the open
// interval (0, 1). Every implementation gives the same bits.
func Uniform(dst []float32, counter, key uint32) { active.uniform(dst, counter, key) }

// uniform is Chris Wellons's triple32 hash, with the key mixed in after the first round, so that
// the sequences of two keys are not shifts of each other.
func uniform(dst []float32, counter, key uint32) {
	for i := range dst {
		x := counter + uint32(i)
		x = (x ^ x>>17) * 0xed5ad4bb
		x ^= key
		x = (x ^ x>>11) * 0xac4c1b51
		x = (x ^ x>>15) * 0x31848bab
		x ^= x >> 14
		// 23 bits make a float from 1 to 2, and the exact difference is an odd multiple of 2^-24.
		dst[i] = math.Float32frombits(x>>9|0x3f800000) - (1 - 0x1p-24)
	}
}
