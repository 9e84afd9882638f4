package layers

import (
	"fmt"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/ops"
)

// cellLoop walks cells over a sequence whose first axis is time.
type cellLoop struct {
	*engine.Call
	mask    engine.Tensor // (time, batch), or none
	reverse bool
}

// cellResults are what a walk gives. A masked step keeps the states and repeats the output before it.
type cellResults struct {
	outputs engine.Tensor // lined up with the input, whichever way the walk went
	last    engine.Tensor // the output of the step that was taken last
	states  engine.Tensors
}

func (l cellLoop) run(cell Cell, x engine.Tensor, states engine.Tensors) (cellResults, error) {
	if stack, ok := cell.(*StackedRNNCells); ok {
		return l.runStack(stack, x, states)
	}
	step := prepareCell(l.Call, cell, x)
	sequences := step.inputs
	if !l.mask.IsZero() {
		sequences = append(slices.Clip(sequences), l.mask)
	}
	outputState := -1 // which of the states the output is, if any
	earlierLosses := internals.TakeLosses(l.Call)
	last, stacked, err := ops.Scan(ops.Loop{
		Carries: states, Sequences: sequences, Reverse: l.reverse,
		Body: func(states, elements engine.Tensors) (_, _ engine.Tensors) {
			result := step.advance(elements[:len(step.inputs)], states)
			output, next := result.Unpack()[0], result.Unpack()[1:]
			if err := checkStates("after its output, what the cell returns", next, states); err != nil && result.Err() == nil {
				result = engine.Errorf("%w", err)
			}
			if result.Err() != nil {
				return engine.Tensors{result}, nil
			}
			outputState = slices.IndexFunc(next, func(state engine.Tensor) bool { return sameValue(state, output) })
			if !l.mask.IsZero() {
				for i := range next {
					next[i] = whereStep(elements[len(step.inputs)], next[i], states[i])
				}
			}
			if outputState >= 0 {
				output = next[outputState]
			}
			return next, append(engine.Tensors{output}, internals.TakeLosses(l.Call)...)
		},
	})
	if err != nil {
		return cellResults{}, err
	}
	for _, loss := range slices.Concat(earlierLosses, stacked[1:]) {
		l.AddLoss(loss)
	}
	if cell := step.fused; cell != nil {
		operands := slices.Concat(engine.Tensors{cell.inputs, cell.kernel, l.mask, cell.bias}, states)
		results := fuse(prim.Recurrence{Cell: cell.kind, Reverse: l.reverse}, operands, slices.Concat(stacked[:1], last)...)
		stacked, last = results[:1], results[1:]
	}
	if outputState >= 0 {
		return cellResults{stacked[0], last[outputState], last}, nil
	}
	return l.holdOutputs(stacked[0], last)
}

// holdOutputs completes the results of a cell whose output is none of its states.
func (l cellLoop) holdOutputs(outputs engine.Tensor, states engine.Tensors) (cellResults, error) {
	if outputs.Rank() < 3 {
		return cellResults{}, fmt.Errorf("the cell's output needs a batch axis and at least one more, but has shape %v", outputs.Shape()[1:])
	}
	if l.mask.IsZero() {
		return cellResults{outputs, ops.Index(outputs, 0, l.lastStep()), states}, nil
	}
	last, held, err := ops.Scan(ops.Loop{
		Carries: engine.Tensors{ops.Zeros(outputs.Shape()[1:]...)}, Sequences: engine.Tensors{outputs, l.mask}, Reverse: l.reverse,
		Body: func(before, step engine.Tensors) (_, _ engine.Tensors) {
			output := engine.Tensors{whereStep(step[1], step[0], before[0])}
			return output, output
		},
	})
	if err != nil {
		return cellResults{}, err
	}
	return cellResults{held[0], last[0], states}, nil
}

func (l cellLoop) lastStep() int {
	if l.reverse {
		return 0
	}
	return -1
}

// runStack walks each cell over all outputs of the one before. That gives what stepping through
// them together would, and lets each multiply its whole input at once.
func (l cellLoop) runStack(stack *StackedRNNCells, x engine.Tensor, states engine.Tensors) (results cellResults, err error) {
	groups := stack.split(states)
	for i, cell := range stack.Cells {
		if results, err = l.run(cell, x, groups[i]); err != nil {
			return results, err
		}
		x, groups[i] = results.outputs, results.states
	}
	results.states = stack.join(groups)
	return results, nil
}

// whereStep picks a or b by a mask of their leading axes.
func whereStep[B ops.Operand](mask, a engine.Tensor, b B) engine.Tensor {
	for range a.Rank() - mask.Rank() {
		mask = ops.ExpandDims(mask, -1)
	}
	return ops.Where(mask, a, b)
}

func sameValue(a, b engine.Tensor) bool {
	first, _ := internals.Node(a)
	second, _ := internals.Node(b)
	return first == second
}
