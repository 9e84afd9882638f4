package optimize

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/guard"
)

// kept is what the optimizer remembers about one weight.
type kept struct {
	slots                []slot
	average, accumulator *engine.Variable // nil where the option is off
}

type slot struct {
	engine.Slot
	variable *engine.Variable
}

// CopyOf returns an initializer that takes the value which v has when it runs.
func CopyOf(v *engine.Variable) engine.Initializer { return copyOf{v} }

type copyOf struct{ source *engine.Variable }

func (i copyOf) Initialize(d *engine.Draw) error {
	storage, err := internals.Storage(i.source)
	if err == nil {
		copy(d.Values, storage.Floats())
	}
	return err
}

// declare makes a variable of the optimizer, about the weight at the given path if there is one.
func (s *State) declare(about string, w engine.Weight) (*engine.Variable, error) {
	w.Trainable = new(false)
	made, err := internals.Declare(nil, func(b *engine.Build) error {
		b.AddWeight(w)
		return nil
	})
	if err != nil {
		return nil, err
	}
	internals.Address(made[0], path.Join(cmp.Or(s.options.Name, strings.ToLower(className(s.given))), about, w.Name), 0, false)
	return made[0], nil
}

// keptFor returns what is remembered about a weight, and makes it on first use.
func (s *State) keptFor(v *engine.Variable) (k *kept, err error) {
	switch {
	case s.kept[v] != nil:
		return s.kept[v], nil
	case v == nil:
		return nil, errors.New("got a nil weight")
	case v.DType() != engine.Float32:
		return nil, fmt.Errorf("%s is %v, but only float32 weights can be trained", v.Path(), v.DType())
	}
	k = &kept{}
	if s.options.UseEMA {
		// The first step overwrites the average. The copy is for a weight that is thawed later.
		if k.average, err = s.declare(v.Path(), engine.Weight{Name: "average", Shape: v.Shape(), Initializer: CopyOf(v)}); err != nil {
			return nil, err
		}
	}
	if s.options.GradientAccumulationSteps > 0 {
		if k.accumulator, err = s.declare(v.Path(), engine.Weight{Name: "gradient_accumulator", Shape: v.Shape()}); err != nil {
			return nil, err
		}
	}
	for _, described := range s.rule.Slots(v) {
		if described.Name == "" || k.hasSlot(described.Name) {
			return nil, fmt.Errorf("the name %q of a slot of %s is empty or taken", described.Name, v.Path())
		}
		variable, err := s.slotVariable(v, described)
		if err != nil {
			return nil, err
		}
		k.slots = append(k.slots, slot{described, variable})
	}
	s.kept[v] = k
	return k, nil
}

func (k *kept) hasSlot(name string) bool {
	return slices.ContainsFunc(k.slots, func(s slot) bool { return s.Name == name })
}

func (s *State) slotVariable(v *engine.Variable, described engine.Slot) (*engine.Variable, error) {
	w := engine.Weight{Name: described.Name, Shape: described.Shape, DType: described.DType, Initializer: described.Initializer}
	if w.Shape == nil {
		w.Shape = v.Shape()
	}
	if !described.Shared {
		return s.declare(v.Path(), w)
	}
	if s.shared[w.Name] == nil {
		made, err := s.declare("", w)
		if err != nil {
			return nil, err
		}
		s.shared[w.Name] = made
	}
	if first := s.shared[w.Name].Shape(); !slices.Equal(first, w.Shape) {
		return nil, fmt.Errorf("the shared slot %q has shape %v, but %v for %s", w.Name, first, w.Shape, v.Path())
	}
	return s.shared[w.Name], nil
}

// Variables lists the state of an optimizer that trains vars, in the order in which Keras saves it.
// It makes the slots that are missing.
func (s *State) Variables(vars []*engine.Variable) (_ []*engine.Variable, err error) {
	defer func() { err = s.describe(err) }()
	defer guard.Recover(&err)
	var averages, accumulators []*engine.Variable
	var slots []slot
	for _, v := range vars {
		k, err := s.keptFor(v)
		if err != nil {
			return nil, err
		}
		averages, accumulators, slots = append(averages, k.average), append(accumulators, k.accumulator), append(slots, k.slots...)
	}
	all := slices.Concat([]*engine.Variable{s.batches, s.rate}, averages, accumulators)
	slices.SortStableFunc(slots, func(a, b slot) int { return cmp.Compare(a.Group, b.Group) })
	for _, slot := range slots {
		if !slot.Shared || !slices.Contains(all, slot.variable) {
			all = append(all, slot.variable)
		}
	}
	return slices.DeleteFunc(all, func(v *engine.Variable) bool { return v == nil }), nil
}

// Finalize ends a training: it replaces the weights by their moving averages, if those are kept.
func (s *State) Finalize(vars []*engine.Variable) error {
	// Before the first step, the averages in a file from Keras are zeros.
	if batches, err := s.batchCount(); err != nil || batches == 0 {
		return err
	}
	for _, v := range vars {
		k := s.kept[v]
		if k == nil || k.average == nil {
			continue
		}
		average, err := k.average.Value()
		if err != nil {
			return err
		}
		if err := v.SetValue(average); err != nil {
			return err
		}
	}
	return nil
}
