package a64

import (
	"fmt"
	"slices"
)

// VectorBytes is the size of a vector register.
const VectorBytes = 16

// register stands for one of the processor's, from the first line that names it to the last.
type register struct {
	vector              bool
	number, first, last int
}

// General is a register for an integer or a pointer.
type General struct{ *register }

// Vector is a NEON register.
type Vector struct{ *register }

// NewGeneral returns a register that holds nothing yet.
func NewGeneral() General { return General{&register{}} }

// NewVector returns a register that holds nothing yet.
func NewVector() Vector { return Vector{&register{vector: true}} }

// usable leaves out R18, which belongs to the system on Darwin, Windows and Android, and R27 to
// R31, which belong to the assembler, the runtime and the stack.
func (r *register) usable(number int) bool { return r.vector || number != 18 && number < 27 }

// allocate numbers the registers so that no two with one number are alive together. It never spills.
func allocate(lines []line) error {
	var alive []*register
	for _, r := range lifetimes(lines) {
		alive = slices.DeleteFunc(alive, func(other *register) bool { return other.last < r.first })
		taken := func(other *register) bool { return other.vector == r.vector && other.number == r.number }
		for r.number < 32 && (!r.usable(r.number) || slices.ContainsFunc(alive, taken)) {
			r.number++
		}
		if r.number == 32 {
			return fmt.Errorf("no register is free at line %d", r.first)
		}
		alive = append(alive, r)
	}
	return nil
}

// lifetimes returns the registers in the order of their first use. One that enters a loop lives to
// the loop's end, so whatever a turn hands to the next must be set before the loop.
func lifetimes(lines []line) (registers []*register) {
	seen, placed := map[*register]bool{}, map[Label]int{}
	for i, l := range lines {
		for _, r := range l.registers {
			if !seen[r] {
				seen[r], r.first, registers = true, i, append(registers, r)
			}
			r.last = i
		}
		if l.places != "" {
			placed[l.places] = i
		}
		if start, backwards := placed[l.jumpsTo]; backwards {
			for _, r := range registers {
				if r.first < start && r.last > start {
					r.last = i
				}
			}
		}
	}
	return registers
}
