package debugger

import (
	"slices"

	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/prim"
)

// traced is an array, and the cause of each of its elements that is not finite.
type traced struct {
	value *prim.Array
	// blame holds numbers of causes, counted from 1, and 0 elsewhere. They are float32 so that an op
	// that only moves elements can move them too. It is nil if all would be 0.
	blame *prim.Array
	// constant is set if the value depends on no input. Nothing is blamed on such a one.
	constant bool
}

// view returns the same part of the value and of its blame.
func (t traced) view(part func(*prim.Array) *prim.Array) traced {
	if t.value = part(t.value); t.blame != nil {
		t.blame = part(t.blame)
	}
	return t
}

// replay runs graphs one op at a time.
type replay struct {
	causes []Finding // in the order in which they arose
}

// lastReaders returns, for each node that the outputs need, the last one that reads it, and 0 for any other.
func lastReaders(g *graph.Graph) []int {
	last := make([]int, len(g.Nodes()))
	for _, out := range g.Outputs {
		last[out.ID()] = len(last)
	}
	for id, n := range slices.Backward(g.Nodes()) {
		if op := graph.OpOf(n); op != nil && last[id] > 0 {
			for _, operand := range op.Operands {
				last[operand.ID()] = max(last[operand.ID()], id)
			}
		}
	}
	return last
}

func (r *replay) graph(g *graph.Graph, inputs []traced, turn int) ([]traced, error) {
	last, results := lastReaders(g), make([][]traced, len(g.Nodes()))
	for i, in := range g.Inputs {
		results[in.ID()] = inputs[i : i+1]
	}
	for id, n := range g.Nodes() {
		op := graph.OpOf(n)
		if op == nil || last[id] == 0 {
			continue
		}
		var operands []traced
		for _, operand := range op.Operands {
			operands = append(operands, results[operand.ID()]...)
		}
		var err error
		switch p := op.Prim.(type) {
		case graph.Part:
			results[id] = operands[p.Index : p.Index+1]
		case *graph.Loop:
			results[id], err = r.loop(p, operands, op.Parts)
		default:
			results[id] = make([]traced, 1)
			results[id][0], err = r.apply(op, operands, g.Type(n), turn)
		}
		if err != nil {
			return nil, err
		}
		for _, operand := range op.Operands {
			if last[operand.ID()] == id {
				results[operand.ID()] = nil
			}
		}
	}
	outputs := make([]traced, len(g.Outputs))
	for i, out := range g.Outputs {
		outputs[i] = results[out.ID()][0]
	}
	return outputs, nil
}

func (r *replay) loop(l *graph.Loop, operands []traced, types []prim.Type) ([]traced, error) {
	stacks := make([]traced, len(types)-l.Carries)
	for i, t := range types[l.Carries:] {
		stacks[i].value = prim.NewArray(t.DType, t.Shape)
	}
	inputs := slices.Clone(operands)
	for turn := range l.Length {
		at := l.Turn(turn)
		element := func(a *prim.Array) *prim.Array { return a.Rows(at, at+1).Reshaped(a.Shape()[1:]) }
		for i := l.Carries; i < l.Carries+l.Sequences; i++ {
			inputs[i] = operands[i].view(element)
		}
		outputs, err := r.graph(l.Body, inputs, at)
		if err != nil {
			return nil, err
		}
		for i, t := range slices.Concat(inputs[:l.Carries], outputs[l.Carries:]) {
			element(stacks[i].value).CopyFrom(t.value)
			if t.blame != nil {
				stacks[i].blame = stacks[i].blameOrZeros()
				element(stacks[i].blame).CopyFrom(t.blame)
			}
		}
		copy(inputs, outputs[:l.Carries])
	}
	return slices.Concat(inputs[:l.Carries], stacks), nil
}

// conclude returns the first cause that reaches one of the results, which are the named variables' new values.
func (r *replay) conclude(results []traced, names []string) Finding {
	var first suspect
	for _, result := range results {
		for _, number := range result.numbers() {
			if number > 0 {
				first = first.or(r.suspect(number, 0))
			}
		}
	}
	for i, result := range results {
		// A constant that is stored as it is has passed through no op that could be blamed.
		if first.number == 0 && !allFinite(result.value) {
			results[i] = r.source(Variable, names[i], result.value)
			first.number = float32(len(r.causes))
		}
	}
	if first.number == 0 {
		return Finding{}
	}
	found := r.causes[int(first.number)-1]
	for i, result := range results {
		if slices.Contains(result.numbers(), first.number) {
			found.reached = append(found.reached, names[i])
		}
	}
	return found
}
