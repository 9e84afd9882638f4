package main

import (
	"math"
	"slices"

	"github.com/argali-ml/argali/tools/asm/neon/a64"
)

// value is some registers that go through the same instructions side by side, so that none waits
// for the one before it. A single register stands for as many as are needed.
type value []a64.Vector

func registers(count int) value {
	v := make(value, count)
	for i := range v {
		v[i] = a64.NewVector()
	}
	return v
}

// set has an instruction write its result to v.
func (v value) set(in a64.Instruction, operands ...value) value {
	for i, result := range v {
		vectors := value{result}
		for _, o := range operands {
			vectors = append(vectors, o[i%len(o)])
		}
		in.Emit(vectors...)
	}
	return v
}

// update has an instruction combine v with another operand, in place.
func (v value) update(in a64.Instruction, operands ...value) value {
	return v.set(in, append([]value{v}, operands...)...)
}

// apply returns the result of an instruction in new registers.
func apply(in a64.Instruction, operands ...value) value {
	longest := slices.MaxFunc(operands, func(a, b value) int { return len(a) - len(b) })
	return registers(len(longest)).set(in, operands...)
}

// replace overwrites the bits of v where the mask is set.
func (v value) replace(mask, with value) value { return v.set(a64.BIT, with, mask) }

// keep overwrites the bits of v where the mask is clear.
func (v value) keep(mask, otherwise value) value { return v.set(a64.BIF, otherwise, mask) }

func zeros(count int) value { return registers(count).set(a64.MOVIZero) }

func inEveryLane(word uint32) a64.Words { return a64.Words{word, word, word, word} }

// word returns a register that holds a constant throughout the function, and must not be written.
func word(bits uint32) value { return value{a64.Constant(inEveryLane(bits))} }

// number is word for a float.
func number(x float64) value { return word(math.Float32bits(float32(x))) }

// copies returns a number in registers that may be written. It loads each, which unlike a move
// takes no turn from the arithmetic.
func copies(x float64, count int) value {
	v := registers(count)
	for _, r := range v {
		a64.LDR(a64.VectorBytes, r, a64.InTable(inEveryLane(math.Float32bits(float32(x)))))
	}
	return v
}

// pairwise makes one register of every two. An odd last one is paired with itself.
func pairwise(in a64.Instruction, v value) (half value) {
	for pair := range slices.Chunk(v, 2) {
		half = append(half, apply(in, pair[:1], pair[len(pair)-1:])...)
	}
	return half
}
