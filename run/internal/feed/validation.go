package feed

import (
	"fmt"
	"slices"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/keras"
)

// Like reads a table with the columns and the types of the training rows. Without any it changes nothing.
// It passes over those that the table leaves out, so CheckKeeps must follow.
func (s *Signature) Like(t Table, trained []data.Column) (Table, error) {
	if len(trained) == 0 {
		return t, nil
	}
	own := t
	if err := own.checkChoice(trained); err != nil {
		return t, err
	}
	t.Options.Select, t.Options.Drop = nil, nil
	for _, c := range trained {
		dtype := c.Values.DType()
		switch {
		case c.Target:
			if t.Options.Target == "" {
				t.Options.Target = c.Name
			}
			t = t.typed(t.Options.Target, dtype)
			continue
		case own.leavesOut(c.Name) != "" || IsWeight(c.Name) && !t.has(c.Name):
			continue
		case dtype == keras.Float32 && s.takesIntegers() && !IsWeight(c.Name):
			// The training ids were small enough for float32, but these need not be.
		default:
			t = t.typed(c.Name, dtype)
		}
		t.Options.Select = append(t.Options.Select, c.Name)
	}
	if len(t.Options.Select) == 0 { // which would stand for all columns
		return t, own.CheckKeeps(trained)
	}
	return t, nil
}

// Needed returns the columns that the model takes as inputs or as targets. Until its inputs are known, that is all.
func (s *Signature) Needed(columns []data.Column) []data.Column {
	if parts, err := s.Parts(columns); len(s.Inputs) == 0 || len(parts) > 0 || err != nil {
		return columns
	}
	return slices.DeleteFunc(slices.Clone(columns), func(c data.Column) bool {
		isInput := slices.ContainsFunc(s.Inputs, func(in Port) bool { return sameColumn(in.Name, c.Name) })
		return !isInput && !s.IsTarget(c) && (len(s.Inputs) > 1 || c.Name != OnlyInput)
	})
}

// CheckKeeps refuses a select or a drop that leaves out one of some columns of training, weights aside.
func (t Table) CheckKeeps(needed []data.Column) error {
	for _, c := range needed {
		if option := t.leavesOut(c.Name); option != "" && !c.Target && !IsWeight(c.Name) {
			return fmt.Errorf("%s: %s leaves out the column %q, which the training rows have", t.Path, option, c.Name)
		}
	}
	return nil
}

// Except returns the names of columns that are not among others.
func Except(names, others []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return lists(others, name) })
}

// checkChoice refuses a select or a drop that names an absent column, adds one to those of training, or loses the target.
func (t Table) checkChoice(trained []data.Column) error {
	o := t.Options
	if err := t.Require(slices.Concat(o.Select, o.Drop)...); err != nil {
		return err
	}
	known := Names(trained)
	for _, c := range trained {
		if c.Target && o.Target == "" {
			o.Target = c.Name
		}
	}
	if lists(o.Drop, o.Target) {
		return fmt.Errorf("%s: the target %q is also to be dropped", t.Path, o.Target)
	}
	for _, name := range o.Select {
		if !lists(known, name) && !sameColumn(name, o.Target) {
			return fmt.Errorf("%s: select has the column %q, which the training rows lack", t.Path, name)
		}
	}
	return nil
}

// leavesOut returns the option that keeps a column from being read, or "".
func (t Table) leavesOut(name string) string {
	switch o := t.Options; {
	case lists(o.Drop, name):
		return "drop"
	case len(o.Select) > 0 && !lists(o.Select, name):
		return "select"
	}
	return ""
}
