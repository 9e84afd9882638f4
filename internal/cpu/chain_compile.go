package cpu

import (
	"errors"
	"fmt"
	"slices"

	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/cpu/vector"
	"github.com/argali-ml/argali/internal/prim"
)

const (
	// cacheFloats is how much of the first-level cache the slots of a block may fill together.
	cacheFloats = 6144
	// shortestBlock keeps the cost of a call small beside that of its loop.
	shortestBlock = 256
	// farFloats is the size of all inputs from which they are unlikely to be in a core's own caches.
	farFloats = 1 << 17
)

// Only the compiler makes these instructions.
const (
	mulAdd = prim.Select + 1 + iota // a*b + c
	adam                            // an adamStep, or without operands a moment that one computes
)

// funcWork holds what a function costs beyond a cheap instruction.
var funcWork = [adam + 1]int{
	prim.Sqrt: 3, prim.Div: 2, prim.Exp: 6, prim.Log: 8, prim.Tanh: 10, prim.Sigmoid: 8, prim.Erf: 12,
	prim.Expm1: 8, prim.Log1p: 12, prim.Sin: 100, prim.Cos: 100, prim.Mod: 200, prim.Pow: 200, adam: 10,
}

func checkChain(chain Chain, in, out []*prim.Array) error {
	if len(out) == 0 || len(out) != len(chain.Results) {
		return fmt.Errorf("a chain has %d results for %d outputs", len(chain.Results), len(out))
	}
	shape := out[0].Shape()
	for i, a := range out {
		if a.DType() != prim.Float32 && a.DType() != prim.Bool || !slices.Equal(a.Shape(), shape) {
			return fmt.Errorf("the outputs of a chain must be float32 or bool of shape %v, not %v", shape, a.Type())
		}
		if value := chain.Results[i]; value < len(in) || value >= len(in)+len(chain.Code) {
			return fmt.Errorf("value %d of a chain is not the result of an instruction", value)
		}
	}
	for _, a := range in {
		if a.DType() == prim.String {
			return errors.New("a chain cannot read strings")
		}
		if _, err := (prim.Broadcast{Shape: shape}).Infer([]prim.Type{a.Type()}); err != nil {
			return fmt.Errorf("an input of a chain: %w", err)
		}
	}
	for i, c := range chain.Code {
		if c.Func > prim.Select || len(c.Args) != c.Func.Arity() || slices.Min(c.Args) < 0 || slices.Max(c.Args) >= len(in)+i {
			return fmt.Errorf("instruction %d of a chain cannot take the values %v", i, c.Args)
		}
	}
	return nil
}

// value is what the compiler knows of an input or of an instruction's result.
type value struct {
	Instruction
	// scalar says that it is the same for all elements, and computed once.
	scalar bool
	// uses counts the instructions and outputs that need it; lastUse is the last such instruction.
	uses, lastUse int
	slot          int
	adam          *adamStep
}

type compiler struct {
	*machine
	in     []*prim.Array
	values []value
	slots  int
	// free holds the registers whose values are dead.
	free []int
}

func compileChain(w *parallel.Workspace, chain Chain, in, out []*prim.Array) *machine {
	c := compiler{machine: &machine{w: w}, in: in}
	c.declare(chain, out)
	c.countUses()
	c.fuseMultiplies()
	c.fuseAdam()
	c.slots = len(c.values)
	c.bindInputs(out[0].Shape())
	for v := len(in); v < len(c.values); v++ {
		c.emit(v)
	}
	for i := range c.outputs {
		c.outputs[i].slot = c.values[c.outputs[i].slot].slot
	}
	c.layOut(out[0].Size())
	return c.machine
}

// declare lists the values and the outputs, whose slots hold their values until the code is emitted.
// Instructions read through copies.
func (c *compiler) declare(chain Chain, out []*prim.Array) {
	for _, a := range c.in {
		c.values = append(c.values, value{scalar: a.Size() == 1})
	}
	for _, instruction := range chain.Code {
		v := value{Instruction: Instruction{instruction.Func, slices.Clone(instruction.Args)}, scalar: true}
		for i, arg := range v.Args {
			if arg >= len(c.in) && c.values[arg].Func == prim.Copy {
				v.Args[i] = c.values[arg].Args[0]
			}
			v.scalar = v.scalar && c.values[arg].scalar
		}
		c.values = append(c.values, v)
	}
	for i, result := range chain.Results {
		if c.values[result].scalar && out[i].Size() > 1 {
			c.values = append(c.values, value{Instruction: Instruction{prim.Copy, []int{result}}})
			result = len(c.values) - 1
		}
		c.outputs = append(c.outputs, output{binding: binding{out[i], result}})
	}
}

// countUses leaves dead values with no uses. Outputs are used after the last instruction.
func (c *compiler) countUses() {
	for v := range c.values {
		c.values[v].uses, c.values[v].lastUse, c.values[v].slot = 0, 0, v
	}
	use := func(v, by int) {
		c.values[v].uses++
		c.values[v].lastUse = max(c.values[v].lastUse, by)
	}
	for _, o := range c.outputs {
		use(o.slot, len(c.values))
	}
	for v, result := range slices.Backward(c.values) {
		if result.uses > 0 {
			for _, arg := range result.Args {
				use(arg, v)
			}
		}
	}
}

// fuseMultiplies moves each product that only a sum needs into that sum.
func (c *compiler) fuseMultiplies() {
	for v := range c.values {
		sum := &c.values[v]
		if sum.Func != prim.Add {
			continue
		}
		for i, arg := range sum.Args {
			if term := c.values[arg]; term.Func == prim.Mul && term.uses == 1 && !term.scalar {
				sum.Instruction = Instruction{mulAdd, []int{term.Args[0], term.Args[1], sum.Args[1-i]}}
				break
			}
		}
	}
	c.countUses()
}

func (c *compiler) bindInputs(shape prim.Shape) {
	for v, a := range c.in {
		switch in := &c.values[v]; {
		case in.uses == 0:
		case in.scalar:
			c.scalarInputs = append(c.scalarInputs, binding{a, v})
		case a.Size() < shape.Size():
			c.repeated = append(c.repeated, repeatedInput{binding: binding{a, v}, grid: broadcastGrid(shape, a)})
		case a.DType() == prim.Float32:
			c.inPlace = append(c.inPlace, binding{a, v})
		default:
			in.slot = c.newRegister()
			c.converted = append(c.converted, binding{a, in.slot})
		}
	}
}

func (c *compiler) newRegister() int {
	c.registers = append(c.registers, c.slots)
	c.slots++
	return c.slots - 1
}

func (c *compiler) emit(v int) {
	result := &c.values[v]
	if result.adam != nil {
		c.emitAdam(v)
	}
	if result.uses == 0 || result.Func == adam {
		return
	}
	var args [3]int
	for i := range args {
		args[i] = c.values[result.Args[min(i, len(result.Args)-1)]].slot
	}
	s := step{f: result.Func, dst: v, a: args[0], b: args[1], c: args[2]}
	if result.scalar {
		c.scalarSteps = append(c.scalarSteps, s)
		return
	}
	c.release(v)
	result.slot = c.destination(v, v)
	s.dst, s.run = result.slot, vector.MulAdd()
	if s.f != mulAdd {
		s.run = vector.MapOf(s.f)
	}
	c.steps = append(c.steps, s)
	c.work += 1 + funcWork[s.f]
}

// release frees the registers that an instruction is the last to read.
func (c *compiler) release(v int) {
	for _, arg := range c.values[v].Args {
		if old := c.values[arg]; old.lastUse == v && old.slot >= len(c.values) && !slices.Contains(c.free, old.slot) {
			c.free = append(c.free, old.slot)
		}
	}
}

// destination returns the slot for a value that the given instruction computes: that of a float32
// output if it has one, or a register.
func (c *compiler) destination(v, instruction int) int {
	for i := range c.outputs {
		o := &c.outputs[i]
		if o.slot != v || o.array.DType() != prim.Float32 {
			continue
		}
		o.direct = true
		for _, in := range c.inPlace {
			if c.values[in.slot].lastUse > instruction {
				o.hazards = append(o.hazards, in.array)
			}
		}
		if len(o.hazards) > 0 {
			o.spare = c.newRegister()
		}
		return v
	}
	if last := len(c.free) - 1; last >= 0 {
		slot := c.free[last]
		c.free = c.free[:last]
		return slot
	}
	return c.newRegister()
}

// layOut chooses the length of a block and reserves the memory.
func (c *compiler) layOut(size int) {
	c.scalars = make([]float32, len(c.values))
	if size == 1 {
		return
	}
	live := len(c.inPlace) + len(c.repeated) + len(c.registers) + len(c.outputs)
	c.work += len(c.converted) + len(c.repeated) + len(c.outputs)
	c.block = min(max(shortestBlock, cacheFloats/live/64*64), wholeLines(size))
	c.planPrefetches(size)
	shared, local := 0, len(c.registers)*c.block
	for i := range c.repeated {
		in := &c.repeated[i]
		if _, columns := in.grid.inner(); columns.strides[0] != 0 && columns.length == in.array.Size() && columns.length <= c.block {
			in.period = columns.length
		}
		in.local, in.shared = local, shared
		local += wholeLines(c.block + in.period)
		if in.array.DType() != prim.Float32 {
			shared += wholeLines(in.array.Size())
		}
	}
	c.w.Reserve(shared, local)
	c.views = make([][][]float32, 1)
	if taskCount(c.w, size*c.work) > 1 {
		c.views = make([][][]float32, c.w.Threads())
	}
	for worker := range c.views {
		// The spare capacity keeps the tables of two workers off one cache line.
		views := make([][]float32, c.slots, c.slots+3)
		for v := range c.values {
			if c.values[v].scalar {
				views[v] = c.scalars[v : v+1]
			}
		}
		c.views[worker] = views
	}
}

// planPrefetches spreads the fetching of the next block over the steps of this one. Otherwise the first
// step to read an input would wait for memory, and memory would be idle during the rest.
func (c *compiler) planPrefetches(size int) {
	inputs := len(c.inPlace)
	if size*inputs < farFloats || len(c.steps) < 2*inputs {
		return
	}
	pieces := len(c.steps) / inputs
	for _, in := range c.inPlace {
		for i := range pieces {
			c.prefetches = append(c.prefetches, piece{in.array, c.block * i / pieces, c.block * (i + 1) / pieces})
		}
	}
}
