package a64

import (
	"fmt"
	"strings"
)

// Operand is what an instruction of Go's assembler takes.
type Operand interface {
	fmt.Stringer
	uses() []*register
}

func (r General) String() string    { return fmt.Sprint("R", r.number) }
func (r General) uses() []*register { return []*register{r.register} }

// Imm is a number.
type Imm int

func (n Imm) String() string  { return fmt.Sprint("$", int(n)) }
func (Imm) uses() []*register { return nil }

// Name is an operand that is written as it is.
type Name string

func (n Name) String() string  { return string(n) }
func (Name) uses() []*register { return nil }

type shifted struct {
	General
	bits int
}

func (s shifted) String() string { return fmt.Sprintf("%v<<%d", s.General, s.bits) }

// Shifted is the register's value, shifted left.
func (r General) Shifted(bits int) Operand { return shifted{r, bits} }

// Memory is an address. Op takes no Index, and the vector instructions take no Field.
type Memory struct {
	Base General
	// Field is the name that go_asm.h has for the offset of a struct's field.
	Field  string
	Offset int
	// Index stands in place of Offset. It counts bytes or, if Scaled, units of the size that is moved.
	Index  General
	Scaled bool
}

// At is the address so many bytes from base.
func At(base General, offset int) Memory { return Memory{Base: base, Offset: offset} }

func (m Memory) String() string {
	if m.Field != "" {
		return fmt.Sprintf("(%s+%d)(%v)", m.Field, m.Offset, m.Base)
	}
	return fmt.Sprintf("%d(%v)", m.Offset, m.Base)
}

func (m Memory) uses() []*register { return m.Base.uses() }

// Op writes an instruction that Go's assembler knows, with the operands in its order: the result last.
func Op(mnemonic string, operands ...Operand) {
	l := line{text: func() string {
		texts := make([]string, len(operands))
		for i, o := range operands {
			texts[i] = o.String()
		}
		return "\t" + strings.TrimSpace(mnemonic+" "+strings.Join(texts, ", "))
	}}
	for _, o := range operands {
		l.registers = append(l.registers, o.uses()...)
		if label, ok := o.(Label); ok {
			l.jumpsTo = label
		}
	}
	emit(l)
}

// Result is Op with a new register for the result.
func Result(mnemonic string, operands ...Operand) General {
	r := NewGeneral()
	Op(mnemonic, append(operands, r)...)
	return r
}

// Get copies or loads 64 bits into a new register.
func Get(from Operand) General { return Result("MOVD", from) }

// Add adds an amount to each register.
func Add(amount Operand, registers ...General) {
	for _, r := range registers {
		Op("ADD", amount, r)
	}
}
