package a64

import "fmt"

// Instruction is a vector instruction without its registers.
type Instruction struct {
	// format has a verb for the number of each register.
	format string
	bits   uint32
}

func ofTwo(name, lanes string, bits uint32) Instruction {
	return Instruction{fmt.Sprintf("%s v%%d.%s, v%%d.%[2]s, v%%d.%[2]s", name, lanes), bits}
}

func ofOne(name, immediate string, bits uint32) Instruction {
	return Instruction{name + " v%d.4s, v%d.4s" + immediate, bits}
}

// These are named as in Arm's manual. They work on four lanes of 32 bits unless the name ends with
// another arrangement. FMLA, FMLS, BIT and BIF read their result's register too.
var (
	FADD  = ofTwo("fadd", "4s", 0x4e20d400)
	FSUB  = ofTwo("fsub", "4s", 0x4ea0d400)
	FMUL  = ofTwo("fmul", "4s", 0x6e20dc00)
	FDIV  = ofTwo("fdiv", "4s", 0x6e20fc00)
	FMAX  = ofTwo("fmax", "4s", 0x4e20f400)
	FMIN  = ofTwo("fmin", "4s", 0x4ea0f400)
	FADDP = ofTwo("faddp", "4s", 0x6e20d400)
	FMAXP = ofTwo("fmaxp", "4s", 0x6e20f400)
	FMINP = ofTwo("fminp", "4s", 0x6ea0f400)
	FMLA  = ofTwo("fmla", "4s", 0x4e20cc00)
	FMLS  = ofTwo("fmls", "4s", 0x4ea0cc00)
	FCMEQ = ofTwo("fcmeq", "4s", 0x4e20e400)
	FCMGE = ofTwo("fcmge", "4s", 0x6e20e400)
	FCMGT = ofTwo("fcmgt", "4s", 0x6ea0e400)
	FACGT = ofTwo("facgt", "4s", 0x6ea0ec00)

	FMLAByElement = Instruction{"fmla v%d.4s, v%d.4s, v%d.s[0]", 0x4f801000}

	FABS      = ofOne("fabs", "", 0x4ea0f800)
	FNEG      = ofOne("fneg", "", 0x6ea0f800)
	FSQRT     = ofOne("fsqrt", "", 0x6ea1f800)
	FRINTN    = ofOne("frintn", "", 0x4e218800)
	FRINTM    = ofOne("frintm", "", 0x4e219800)
	SCVTF     = ofOne("scvtf", "", 0x4e21d800)
	FCMEQZero = ofOne("fcmeq", ", #0.0", 0x4ea0d800)
	FCMGTZero = ofOne("fcmgt", ", #0.0", 0x4ea0c800)
	FCMLTZero = ofOne("fcmlt", ", #0.0", 0x4ea0e800)

	ADD = ofTwo("add", "4s", 0x4ea08400)
	SUB = ofTwo("sub", "4s", 0x6ea08400)
	MUL = ofTwo("mul", "4s", 0x4ea09c00)
	AND = ofTwo("and", "16b", 0x4e201c00)
	BIC = ofTwo("bic", "16b", 0x4e601c00)
	ORR = ofTwo("orr", "16b", 0x4ea01c00)
	ORN = ofTwo("orn", "16b", 0x4ee01c00)
	EOR = ofTwo("eor", "16b", 0x6e201c00)
	BIT = ofTwo("bit", "16b", 0x6ea01c00)
	BIF = ofTwo("bif", "16b", 0x6ee01c00)

	MOVIZero = Instruction{"movi v%d.2d, #0", 0x6f00e400}

	TRN1    = ofTwo("trn1", "4s", 0x4e802800)
	TRN2    = ofTwo("trn2", "4s", 0x4e806800)
	TRN1x2D = ofTwo("trn1", "2d", 0x4ec02800)
	TRN2x2D = ofTwo("trn2", "2d", 0x4ec06800)

	ZIP1x16B = ofTwo("zip1", "16b", 0x4e003800)
	ZIP2x16B = ofTwo("zip2", "16b", 0x4e007800)
	ZIP1x8H  = ofTwo("zip1", "8h", 0x4e403800)
	ZIP2x8H  = ofTwo("zip2", "8h", 0x4e407800)
	UZP1x16B = ofTwo("uzp1", "16b", 0x4e001800)
	UZP1x8H  = ofTwo("uzp1", "8h", 0x4e401800)
)

// SHL shifts left.
func SHL(bits int) Instruction { return shift("shl", bits, 0x4f005400, 32+bits) }

// SSHR shifts right, and keeps the sign.
func SSHR(bits int) Instruction { return shift("sshr", bits, 0x4f000400, 64-bits) }

// USHR shifts right, and fills with zeros.
func USHR(bits int) Instruction { return shift("ushr", bits, 0x6f000400, 64-bits) }

func shift(name string, count int, bits uint32, field int) Instruction {
	return ofOne(name, fmt.Sprint(", #", count), bits|uint32(field)<<16)
}

// Emit writes the instruction, with the operands in Arm's order: the result first.
func (in Instruction) Emit(operands ...Vector) {
	registers := make([]*register, len(operands))
	for i, v := range operands {
		registers[i] = v.register
	}
	in.encode(usualFields, registers...)
}

// usualFields are the bits at which most instructions have their registers.
var usualFields = []int{0, 5, 16}

func (in Instruction) encode(fields []int, registers ...*register) {
	emit(line{registers: registers, text: func() string {
		word, numbers := in.bits, make([]any, len(registers))
		for i, r := range registers {
			word |= uint32(r.number) << fields[i]
			numbers[i] = r.number
		}
		return fmt.Sprintf("\tWORD $0x%08x // %s", word, fmt.Sprintf(in.format, numbers...))
	}})
}

// DUP fills v with the low 32 bits of r.
func DUP(v Vector, r General) {
	Instruction{"dup v%d.4s, w%d", 0x4e040c00}.encode(usualFields, v.register, r.register)
}

// LD1R fills v with the float at pointer.
func LD1R(v Vector, pointer General) {
	Instruction{"ld1r {v%d.4s}, [x%d]", 0x4d40c800}.encode(usualFields, v.register, pointer.register)
}

const loadBit = 1 << 22

// LDR loads 1, 4, 8 or 16 bytes, and clears the rest of v.
func LDR(size int, v Vector, m Memory) { transfer("ldr", loadBit, size, v, m) }

// STR stores the first 1, 4, 8 or 16 bytes of v.
func STR(size int, v Vector, m Memory) { transfer("str", 0, size, v, m) }

var transfers = map[int]struct {
	letter string
	log    int
	bits   uint32
}{1: {"b", 0, 0x3c000000}, 4: {"s", 2, 0xbc000000}, 8: {"d", 3, 0xfc000000}, 16: {"q", 4, 0x3c800000}}

func transfer(name string, direction uint32, size int, v Vector, m Memory) {
	t := transfers[size]
	format, bits := name+" "+t.letter+"%d, [x%d, ", t.bits|direction
	switch {
	case m.Index == General{}:
		bits |= 1<<24 | steps(m.Offset, size, 1<<12)<<10
		Instruction{fmt.Sprint(format, "#", m.Offset, "]"), bits}.encode(usualFields, v.register, m.Base.register)
		return
	case m.Offset != 0:
		panic("an address has both an index and an offset")
	case m.Scaled:
		format, bits = fmt.Sprint(format, "x%d, lsl #", t.log, "]"), bits|0x207800
	default:
		format, bits = format+"x%d]", bits|0x206800
	}
	Instruction{format, bits}.encode(usualFields, v.register, m.Base.register, m.Index.register)
}

// LDP loads two vectors that lie side by side.
func LDP(first, second Vector, base General, offset int) {
	transferPair("ldp", loadBit, first, second, base, offset)
}

// STP stores two vectors side by side.
func STP(first, second Vector, base General, offset int) {
	transferPair("stp", 0, first, second, base, offset)
}

func transferPair(name string, direction uint32, first, second Vector, base General, offset int) {
	bits := 0xad000000 | direction | steps(offset, VectorBytes, 1<<6)<<15
	Instruction{fmt.Sprint(name, " q%d, q%d, [x%d, #", offset, "]"), bits}.encode([]int{0, 10, 5}, first.register, second.register, base.register)
}

// steps returns an offset in the units of an instruction that can hold fewer than limit of them.
func steps(offset, unit, limit int) uint32 {
	if offset < 0 || offset%unit != 0 || offset/unit >= limit {
		panic(fmt.Sprintf("an offset of %d bytes cannot be encoded in units of %d", offset, unit))
	}
	return uint32(offset / unit)
}
