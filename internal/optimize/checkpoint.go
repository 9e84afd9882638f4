package optimize

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/guard"
)

// Keeps reports whether the optimizer has slots for a weight. They outlast its being frozen.
func (s *State) Keeps(v *engine.Variable) bool { return s.kept[v] != nil }

// Named returns the state of an optimizer that trains the given weights, under names made from theirs.
// It makes the slots that are missing.
func (s *State) Named(weights map[string]*engine.Variable) (_ map[string]*engine.Variable, err error) {
	defer func() { err = s.describe(err) }()
	defer guard.Recover(&err)
	named := map[string]*engine.Variable{}
	add := func(prefix string, variables ...*engine.Variable) {
		for _, v := range variables {
			if v != nil {
				named[prefix+v.Name()] = v
			}
		}
	}
	add("", s.batches, s.rate)
	for name, v := range weights {
		k, err := s.keptFor(v)
		if err != nil {
			return nil, err
		}
		add(name+"/ema/", k.average)
		add(name+"/", k.accumulator)
		for _, slot := range k.slots {
			if slot.Shared {
				add("shared/", slot.variable)
			} else {
				add(name+"/", slot.variable)
			}
		}
	}
	return named, nil
}
