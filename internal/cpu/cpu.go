// Package cpu turns primitives into kernels for the processor.
//
// A kernel is made once, for arrays of fixed types, and then run many times. Making it does all
// the choosing and allocating; running it does neither. It asks its arrays for their memory on
// every run, since a program points them elsewhere between runs. It writes all of its result,
// which holds arbitrary values before, and which shares no memory with an operand unless the
// function that made the kernel allows that. The same operands and number of threads give the
// same bits.
package cpu

import "github.com/argali-ml/argali/internal/prim"

// Kernel computes its result. Only those of ops for which prim.CanFail holds return an error.
type Kernel func() error

// Instruction applies Func to earlier values of a Chain.
type Instruction struct {
	Func prim.Func
	Args []int
}

// Chain is elementwise work done in one pass. Its values are numbered: first the inputs, then the
// result of each instruction. All are computed as float32, with 0 and 1 for false and true.
type Chain struct {
	Code []Instruction
	// Results names the value that goes into each output. All are results of instructions.
	Results []int
}
