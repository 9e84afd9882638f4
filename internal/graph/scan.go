package graph

import (
	"errors"
	"fmt"
	"slices"

	"github.com/argali-ml/argali/internal/prim"
)

// Body is one turn of a loop. It gets the carried values and an element of each sequence, and
// returns the values to carry on and those to emit.
type Body func(carries, elements []*Node) (next, emitted []*Node, err error)

// tracedLoop is a Scan before it is bound. Its inputs are the first carries, the sequences and the
// captured values, which are those that the body uses but that are the same in every turn.
type tracedLoop struct {
	compound
	parameters []*Node // the body's carries and elements
	results    []*Node // next carries, then emitted values
	carries    int
	reverse    bool
	// origins holds those of the symbols that first stood inside the body.
	origins map[int]*Node
}

func (*tracedLoop) Name() string { return "Scan" }

// Scan runs body along the first axis of the sequences, from the end if reverse is set. It returns
// the last carries, and the emitted values stacked in the order of the sequences' elements.
func Scan(carries, sequences []*Node, reverse bool, body Body) (last, stacked []*Node, err error) {
	if len(sequences) == 0 {
		return nil, nil, errors.New("a scan needs at least one sequence")
	}
	inputs := slices.Concat(carries, sequences)
	loop := &tracedLoop{carries: len(carries), reverse: reverse, origins: map[int]*Node{}}
	for i, in := range inputs {
		typ := in.Type
		if i >= len(carries) {
			if len(typ.Shape) == 0 || !typ.Shape[:1].Fits(sequences[0].Type.Shape[:1]) {
				return nil, nil, fmt.Errorf("sequences of shapes %v and %v differ in length", sequences[0].Type.Shape, typ.Shape)
			}
			typ.Shape = typ.Shape[1:]
		}
		loop.parameters = append(loop.parameters, &Node{Type: typ, Scope: "a value from inside a scan", trace: in.trace, serial: lastSerial.Add(1)})
	}
	next, emitted, err := body(loop.parameters[:len(carries)], loop.parameters[len(carries):])
	if err != nil {
		return nil, nil, err
	}
	loop.results = slices.Concat(next, emitted)
	if len(next) != len(carries) {
		return nil, nil, fmt.Errorf("a scan's body got %d carries and returned %d", len(carries), len(next))
	}
	types, err := loopTypes(typesOf(carries), typesOf(loop.results), sequences[0].Type.Shape[0])
	if err != nil {
		return nil, nil, err
	}
	captured, err := loop.captures()
	if err != nil {
		return nil, nil, err
	}
	parts, err := recordCompound(loop, slices.Concat(inputs, captured), types)
	if err != nil {
		return nil, nil, err
	}
	return parts[:len(carries)], parts[2*len(carries):], nil
}

func typesOf(nodes []*Node) []prim.Type {
	types := make([]prim.Type, len(nodes))
	for i, n := range nodes {
		types[i] = n.Type
	}
	return types
}

// loopTypes returns the types of a Loop's results, given those of its carries and its body's results.
func loopTypes(carries, results []prim.Type, length int) ([]prim.Type, error) {
	types := slices.Clone(carries)
	for i, result := range results {
		if i < len(carries) && (result.DType != carries[i].DType || !result.Shape.Fits(carries[i].Shape)) {
			return nil, fmt.Errorf("carry %d of a scan starts as %v and becomes %v", i, carries[i], result)
		}
		types = append(types, prim.Type{DType: result.DType, Shape: slices.Concat(prim.Shape{length}, result.Shape)})
	}
	return types, nil
}

// captures finds the values that the body takes from outside. Whatever does not depend on the
// parameters counts as outside, and so is computed once. The loop takes over the origins that lie
// inside it, so that for what follows a symbol starts at the loop's result.
func (l *tracedLoop) captures() (captured []*Node, err error) {
	var origins map[int]*Node
	for _, n := range slices.Concat(l.parameters, l.results) {
		if n.trace != nil {
			origins = n.trace.origins
		}
	}
	varies := map[*Node]bool{}
	for _, p := range l.parameters {
		varies[p] = true
	}
	taken := map[*Node]bool{}
	capture := func(nodes []*Node) {
		for _, n := range nodes {
			if !varies[n] && !taken[n] {
				taken[n] = true
				captured = append(captured, n)
			}
		}
	}
	var visit func(n *Node)
	visit = func(n *Node) {
		if _, seen := varies[n]; seen {
			return
		}
		varies[n] = false
		for _, in := range slices.Concat(n.Inputs, originsOf(n.Op, origins)) {
			visit(in)
			varies[n] = varies[n] || varies[in]
		}
		if !varies[n] {
			return
		}
		if _, ok := n.Op.(derivative); ok {
			err = errors.New("gradients cannot be taken inside a scan's body")
		}
		capture(n.Inputs)
	}
	for _, result := range l.results {
		visit(result)
	}
	capture(l.results)
	for symbol, origin := range origins {
		if varies[origin] {
			l.origins[symbol] = origin
			delete(origins, symbol)
		}
	}
	return captured, err
}

// originsOf returns the nodes that the symbols in an op's settings come from.
func originsOf(op prim.Op, origins map[int]*Node) (nodes []*Node) {
	if symbolic, ok := op.(prim.Symbolic); ok {
		symbolic.Resolve(func(symbol int) int {
			if origin := origins[symbol]; origin != nil {
				nodes = append(nodes, origin)
			}
			return symbol
		})
	}
	return nodes
}

// Loop is a bound Scan. Its operands, like its body's inputs, are the carries, the sequences and
// the captured values. The body's outputs are the next carries and the emitted values. The loop's
// results are the last carries, the history of each carry (its value before each turn), and the
// stacked emitted values.
type Loop struct {
	compound
	Body               *Graph
	Carries, Sequences int
	Length             int
	Reverse            bool
}

func (*Loop) Name() string { return "Scan" }

// Turn returns the element that the given turn of the loop works on.
func (l *Loop) Turn(i int) int {
	if l.Reverse {
		return l.Length - 1 - i
	}
	return i
}
