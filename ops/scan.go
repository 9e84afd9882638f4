package ops

import (
	"errors"

	"github.com/argali-ml/argali/internal/graph"
)

// Loop describes a [Scan].
type Loop struct {
	// Carries are the values that the first turn starts with.
	Carries Tensors
	// Sequences are walked along their first axes, which are of equal length. One is needed.
	Sequences Tensors
	// Reverse starts at the end. What is emitted still lines up with the sequences.
	Reverse bool
	// Body is one turn. It is traced once, and may use tensors from outside. Whatever in it depends on
	// no carry and no element, a random number included, is the same in all turns. Values leave it
	// only as its results, so it cannot assign them to variables or add them to the loss.
	Body func(carries, elements Tensors) (next, emitted Tensors)

	_ struct{}
}

// Scan runs a loop whose length need not be known, as one node of the graph. It returns the last
// carries, and the emitted values stacked along a new first axis.
func Scan(loop Loop) (last, stacked Tensors, err error) {
	if loop.Body == nil {
		return nil, nil, errors.New("a scan needs a Body")
	}
	carries, err := nodesOf(loop.Carries)
	if err != nil {
		return nil, nil, err
	}
	sequences, err := nodesOf(loop.Sequences)
	if err != nil {
		return nil, nil, err
	}
	finals, stacks, err := graph.Scan(carries, sequences, loop.Reverse, func(carries, elements []*graph.Node) (_, _ []*graph.Node, err error) {
		next, emitted := loop.Body(tensorsOf(carries, 0, nil), tensorsOf(elements, 0, nil))
		if carries, err = nodesOf(next); err != nil {
			return nil, nil, err
		}
		elements, err = nodesOf(emitted)
		return carries, elements, err
	})
	if err != nil {
		return nil, nil, err
	}
	return tensorsOf(finals, 0, nil), tensorsOf(stacks, 0, nil), nil
}
