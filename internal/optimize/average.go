package optimize

import (
	"cmp"

	"github.com/argali-ml/argali/engine"
)

// Averages reports whether the optimizer keeps moving averages of the weights.
func (s *State) Averages() bool { return s.options.UseEMA }

// SwapAverages exchanges the weights with their moving averages, and returns the function that undoes
// it. That is nil if they are exchanged already, or if there are no averages yet.
func (s *State) SwapAverages() (undo func() error, err error) {
	if batches, err := s.batchCount(); err != nil || batches == 0 || s.swapped {
		return nil, err
	}
	swap := func() error {
		s.swapped = !s.swapped
		for v, k := range s.kept {
			if k.average == nil {
				continue
			}
			if err := exchange(v, k.average); err != nil {
				return err
			}
		}
		return nil
	}
	return swap, swap()
}

func exchange(a, b *engine.Variable) error {
	first, err := a.Value()
	if err != nil {
		return err
	}
	second, err := b.Value()
	if err != nil {
		return err
	}
	return cmp.Or(a.SetValue(second), b.SetValue(first))
}
