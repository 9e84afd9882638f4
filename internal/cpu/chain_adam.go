package cpu

import (
	"slices"

	"github.com/argali-ml/argali/internal/cpu/vector"
	"github.com/argali-ml/argali/internal/prim"
)

// adamStep is the ten instructions of Adam's update as one. It holds values while a chain is compiled,
// and slots when it runs.
type adamStep struct {
	to, from [len(vector.AdamState{})]int
	gradient int
	factors  [len(vector.AdamFactors{})]int
}

// adamRoom is where a worker lines up the operands of an adamStep.
type adamRoom struct {
	to, from vector.AdamState
	factors  vector.AdamFactors
	_        [64]byte // keeps the next worker's off this cache line
}

func (s *adamStep) run(views [][]float32, room *adamRoom) {
	for i := range s.to {
		room.to[i], room.from[i] = views[s.to[i]], views[s.from[i]]
	}
	for i, slot := range s.factors {
		room.factors[i] = views[slot][0]
	}
	vector.Adam(&room.to, &room.from, views[s.gradient], &room.factors)
}

// fuseAdam replaces each update that the chain has by one instruction, at the place of its last.
func (c *compiler) fuseAdam() {
	for v := range c.values {
		s := c.matchAdam(v)
		if s == nil || !vector.HasAdam() {
			continue
		}
		c.values[v].Instruction = Instruction{adam, slices.Concat(s.from[:], []int{s.gradient}, s.factors[:])}
		c.values[v].adam = s
		for _, moment := range s.to[1:] {
			c.values[moment].Instruction = Instruction{Func: adam}
		}
		c.countUses()
	}
}

// matchAdam returns the step whose new weight is v, or nil.
func (c *compiler) matchAdam(v int) *adamStep {
	matches := c.values[v].uses > 0
	// operands returns those of an instruction that has to be f, and to have so many uses unless that is 0.
	operands := func(v int, f prim.Func, uses int) (args [3]int) {
		if x := c.values[v]; x.Func != f || len(x.Args) == 0 || x.scalar || uses != 0 && x.uses != uses {
			matches = false
		} else {
			copy(args[:], x.Args)
		}
		return args
	}
	weight := operands(v, prim.Sub, 0)
	quotient := operands(weight[1], prim.Div, 1)
	scaled, padded := operands(quotient[0], prim.Mul, 1), operands(quotient[1], prim.Add, 1)
	root := operands(padded[0], prim.Sqrt, 1)
	// The new moments go into the weight, and into an output each.
	momentum, velocity := operands(scaled[0], mulAdd, 2), operands(root[0], mulAdd, 2)
	toGradient, toSquare := operands(momentum[0], prim.Sub, 1), operands(velocity[0], prim.Sub, 1)
	square := operands(toSquare[0], prim.Mul, 1)

	s := &adamStep{
		to: [3]int{v, scaled[0], root[0]}, from: [3]int{weight[0], momentum[2], velocity[2]}, gradient: toGradient[0],
		factors: [4]int{momentum[1], velocity[1], scaled[1], padded[1]},
	}
	scalar := func(v int) bool { return c.values[v].scalar }
	stored := func(v int) bool { return c.values[v].lastUse == len(c.values) }
	if !matches || toGradient[1] != s.from[1] || toSquare[1] != s.from[2] || square[0] != s.gradient || square[1] != s.gradient ||
		!stored(s.to[1]) || !stored(s.to[2]) || scalar(s.gradient) || slices.ContainsFunc(s.from[:], scalar) ||
		slices.ContainsFunc(s.factors[:], func(v int) bool { return !scalar(v) }) {
		return nil
	}
	return s
}

// emitAdam gives the step's operands and its three results their slots.
func (c *compiler) emitAdam(v int) {
	s := c.values[v].adam
	for _, operands := range [][]int{s.from[:], s.factors[:]} {
		for i, operand := range operands {
			operands[i] = c.values[operand].slot
		}
	}
	s.gradient = c.values[s.gradient].slot
	c.release(v)
	for i, result := range s.to {
		c.values[result].slot = c.destination(result, v)
		s.to[i] = c.values[result].slot
	}
	c.steps = append(c.steps, step{adam: s})
	c.adamRooms = make([]adamRoom, c.w.Threads())
	c.work += funcWork[adam]
}
