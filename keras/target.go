package keras

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/internal/adapt"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/token"
	"github.com/argali-ml/argali/ops"
)

// Target says what an output of a model predicts. It is saved with the model, where Keras passes over it.
type Target struct {
	// Output is the name of the output. It may be empty for a model that has only one.
	Output string
	// Column is the name of the data's column that holds the right answers.
	Column string
	// Classes names the class of each unit or, for one unit, the classes of 0 and 1. It is nil for numbers.
	Classes []string

	// logits is set if one unit changes its class at 0, and not at a half.
	logits bool
}

// FindTarget returns the target of batches: the named column or, with no name, the only one that is marked as a
// target or else is named "y". If that holds text, FindTarget reads all rows and lists the classes in sorted order.
func FindTarget(ctx context.Context, batches data.Dataset[data.Batch], column string) (Target, error) {
	var counter adapt.Counter[string]
	errNumbers := errors.New("the target holds numbers")
	err := adapt.Batches(ctx, batches, func(batch data.Batch) error {
		if targets := adapt.Targets(batch); column == "" && len(targets) == 1 {
			column = targets[0].Name
		} else if column == "" {
			return fmt.Errorf("the data has %d target columns, so mark or name one of %q", len(targets), adapt.Names(batch.Columns))
		}
		values := batch.Get(column)
		if values == nil {
			return fmt.Errorf("the data has no column %q, only %q", column, adapt.Names(batch.Columns))
		}
		names, err := Values[string](values)
		if err != nil {
			return errNumbers
		}
		counter.Add(names)
		return nil
	})
	if errors.Is(err, errNumbers) {
		return Target{Column: column}, nil
	}
	t := Target{Column: column, Classes: slices.Sorted(slices.Values(counter.Ranked()))}
	if err = cmp.Or(err, t.checkClasses()); err != nil {
		return Target{}, fmt.Errorf("finding the target: %w", err)
	}
	return t, nil
}

func (t Target) checkClasses() error {
	if len(t.Classes) == 1 {
		return fmt.Errorf("the target %q needs at least 2 classes, but has only %q", t.Column, t.Classes[0])
	}
	seen := map[string]bool{}
	for _, name := range t.Classes {
		switch {
		case name == "":
			return fmt.Errorf("the target %q has an empty class name; leave out the rows that have no target", t.Column)
		case !utf8.ValidString(name):
			return fmt.Errorf("the class %q of the target %q is not UTF-8", name, t.Column)
		case seen[name]:
			return fmt.Errorf("the target %q lists the class %q twice", t.Column, name)
		}
		seen[name] = true
	}
	return nil
}

// checkUnits refuses predictions that do not have a unit for each class.
func (t Target) checkUnits(shape []int) error {
	units := unitsOf(shape)
	switch n := len(t.Classes); {
	case n == 0 || units == n || units == 1 && n == 2:
		return nil
	case n == 2:
		return fmt.Errorf("output %q has shape %v, but the 2 classes of %q need 2 units, or 1 with a sigmoid", t.Output, prim.Shape(shape), t.Column)
	default:
		return fmt.Errorf("output %q has shape %v, but the %d classes of %q need %[3]d units", t.Output, prim.Shape(shape), n, t.Column)
	}
}

func unitsOf(shape []int) int {
	if len(shape) < 2 {
		return 1
	}
	return shape[len(shape)-1]
}

// Classify returns the name of the likeliest class for each row of predictions, or for each step of each row.
// One unit stands for the second class if it is above a half. That bound is 0 for a Target from
// [Model.Targets] whose loss takes logits or is a hinge.
func (t Target) Classify(predictions *Array) ([]string, error) {
	scores, err := Values[float32](predictions)
	switch {
	case err != nil:
		return nil, err
	case len(t.Classes) == 0:
		return nil, fmt.Errorf("the target %q has no classes", t.Column)
	}
	if err := t.checkUnits(predictions.Shape()); err != nil {
		return nil, err
	}
	bound := float32(0.5)
	if t.logits {
		bound = 0
	}
	var names []string
	for row := range slices.Chunk(scores, unitsOf(predictions.Shape())) {
		best := slices.Max(row)
		class := slices.Index(row, best)
		if math.IsNaN(float64(best)) {
			return nil, fmt.Errorf("prediction %d is NaN, so it has no class", len(names)+1)
		}
		if len(row) == 1 && best > bound {
			class = 1
		}
		names = append(names, t.Classes[class])
	}
	return names, nil
}

// SetTarget says what an output predicts. Fit and Evaluate then find its targets in the column of that name, and
// turn text into the classes that the loss needs. It refuses classes that do not match the output's units.
func (m *Model) SetTarget(t Target) error {
	if !m.made() {
		return errNotMade
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if t.Output == "" && len(m.outputs) == 1 {
		t.Output = m.outputs[0].name
	}
	at := slices.Index(m.OutputNames(), t.Output)
	if at < 0 {
		return unknownOutput(t.Output, m.OutputNames())
	}
	if err := cmp.Or(t.checkClasses(), t.checkUnits(m.outputs[at].tensor.Shape())); err != nil {
		return err
	}
	if slices.Contains(m.InputNames(), t.Column) {
		return fmt.Errorf("the target %q is also an input of the model", t.Column)
	}
	if m.targets == nil {
		m.targets = map[int]Target{}
	}
	t.Classes = slices.Clone(t.Classes)
	m.targets[at], m.runner.traces = t, nil
	return nil
}

// Targets returns a Target for each output. Where none was set, it has only the output's name.
func (m *Model) Targets() []Target {
	if !m.made() {
		return nil
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	targets := make([]Target, len(m.outputs))
	for i := range targets {
		targets[i] = m.target(i)
	}
	return targets
}

// target needs m.mutex.
func (m *Model) target(output int) Target {
	t := m.targets[output]
	t.Output, t.Classes = m.outputs[output].name, slices.Clone(t.Classes)
	if m.compiled != nil {
		t.logits = m.compiled.objective.Takes(output).Logits
	}
	return t
}

// encodeTargets turns targets that are text into labels or one-hot rows, whichever the loss takes.
func (m *Model) encodeTargets(b *binding, targets Tensors) Tensors {
	for i, names := range targets {
		classes := m.targets[i].Classes
		if names.IsZero() || names.DType() != String || len(classes) == 0 {
			continue
		}
		table := token.NewTable(token.Table[string]{Tokens: classes})
		labels := internals.Apply(token.Classes{Lookup: token.Lookup[string]{Table: table}, Column: b.columns[b.targets[i]].name}, names)
		if out := m.outputs[i].tensor; unitsOf(out.Shape()) > 1 && !m.compiled.objective.Takes(i).Labels {
			if labels.Rank() == out.Rank() && labels.Dim(-1) == 1 {
				labels = ops.Squeeze(labels, -1)
			}
			labels = ops.OneHot(labels, len(classes))
		}
		targets[i] = labels
	}
	return targets
}
