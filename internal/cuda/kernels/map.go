package kernels

import (
	"fmt"
	"slices"
	"strings"

	"github.com/argali-ml/argali/internal/cpu"
	"github.com/argali-ml/argali/internal/prim"
)

// Operand is an array that a [Map] reads or writes.
type Operand struct {
	Type Type
	// Strides counts the elements between neighbours along each axis of the map. They may be 0 or negative.
	Strides []int
}

// Broadcast returns the operand for a dense array that is repeated to fill a shape.
func Broadcast(typ Type, from, to prim.Shape) Operand {
	strides := make([]int, len(to))
	for axis, stride := range from.Strides() {
		if from[axis] != 1 {
			strides[len(to)-len(from)+axis] = stride
		}
	}
	return Operand{typ, strides}
}

// Map is elementwise work in one pass: a fused chain, a cast, or with no instructions a strided copy.
// A thread reads all its inputs before it writes, so an output may be the memory of an input.
type Map struct {
	Shape   prim.Shape
	In, Out []Operand
	// Chain's values are all of type Compute. Its results may be inputs.
	Chain   cpu.Chain
	Compute Type
	// Guarded has the map do nothing after a fault.
	Guarded bool
}

// Launch takes the addresses of the fault record, the inputs and the outputs.
func (m Map) Launch() Launch {
	count := m.Shape.Size()
	if count == 0 {
		return Launch{}
	}
	shape, strides := collapse(m.Shape, slices.Concat(m.In, m.Out))
	var steps []int
	offsets, reach := make([]string, len(strides)), count
	for i, own := range strides {
		switch {
		case slices.Equal(own, shape.Strides()):
			offsets[i] = "i"
		case !slices.ContainsFunc(own, func(stride int) bool { return stride != 0 }):
			offsets[i] = "0"
		default:
			terms, far := make([]string, len(own)), 0
			for axis, stride := range own {
				terms[axis] = fmt.Sprintf("at%d * (I)steps[%d]", axis, len(steps))
				steps, far = append(steps, stride), far+max(stride, -stride)*shape[axis]
			}
			offsets[i], reach = strings.Join(terms, " + "), max(reach, far)
		}
	}
	if steps == nil {
		shape = nil
	}
	return each(m.code(indexType(reach), len(shape), len(steps), offsets), count, slices.Concat(shape, steps)...)
}

// collapse drops the axes of length 1, and joins neighbours that every operand walks as one.
func collapse(full prim.Shape, operands []Operand) (shape prim.Shape, strides [][]int) {
	strides = make([][]int, len(operands))
	for axis, n := range full {
		if n == 1 {
			continue
		}
		last, joins := len(shape)-1, len(shape) > 0
		for i, o := range operands {
			joins = joins && strides[i][last] == o.Strides[axis]*n
		}
		if !joins {
			shape, last = append(shape, 1), last+1
		}
		shape[last] *= n
		for i, o := range operands {
			strides[i] = append(strides[i][:last], o.Strides[axis])
		}
	}
	return shape, strides
}

func (m Map) code(index Type, rank, steps int, offsets []string) Code {
	var text strings.Builder
	line := func(format string, arguments ...any) { fmt.Fprintf(&text, format+"\n", arguments...) }
	line("struct {\n  typedef %s I;\n  typedef %s T;\n  const Fault *fault;", index, m.Compute)
	for i, o := range m.In {
		line("  const %s *in%d;", o.Type, i)
	}
	for i, o := range m.Out {
		line("  %s *out%d;", o.Type, i)
	}
	line("  i64 count;")
	if rank > 0 {
		line("  i64 lengths[%d], steps[%d];", rank, steps)
	}
	line("  INLINE void run() const {\n    const I i = thread_index<I>();\n    if (i >= count) return;")
	if m.Guarded {
		line("    if (fault->site != 0) return;")
	}
	if rank > 0 {
		line("    I at0 = i;")
	}
	for axis := rank - 1; axis > 0; axis-- {
		line("    const I at%d = at0 %% (I)lengths[%[1]d];\n    at0 /= (I)lengths[%[1]d];", axis)
	}
	for i := range m.In {
		line("    const T v%d = convert<T>(in%[1]d[%s]);", i, offsets[i])
	}
	for i, instruction := range m.Chain.Code {
		arguments := make([]string, len(instruction.Args))
		for j, value := range instruction.Args {
			arguments[j] = fmt.Sprint("v", value)
		}
		line("    const T v%d = %s(%s);", len(m.In)+i, instruction.Func.Name(), strings.Join(arguments, ", "))
	}
	for i, value := range m.Chain.Results {
		line("    out%d[%s] = convert<%s>(v%d);", i, offsets[len(m.In)+i], m.Out[i].Type, value)
	}
	return Code(text.String() + "  }\n}")
}

// Move copies elements of the given shape, and converts them. It takes the addresses that a [Map] does.
func Move(shape prim.Shape, from, to Operand) Launch {
	return Map{Shape: shape, In: []Operand{from}, Out: []Operand{to}, Chain: cpu.Chain{Results: []int{0}}, Compute: from.Type}.Launch()
}
