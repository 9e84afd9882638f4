package feed

import (
	"context"
	"fmt"
	"slices"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/keras"
)

// IsTarget reports whether a column is marked as a target or is named after an output.
func (s *Signature) IsTarget(c data.Column) bool {
	return c.Target || slices.ContainsFunc(s.Outputs, func(out Port) bool { return out.Name == c.Name })
}

// isChosen reports whether the user has made a column the target. Some sources mark y by its name alone.
func (s *Signature) isChosen(c data.Column) bool {
	return c.Target && (c.Name != OnlyTarget || s.Chosen == OnlyTarget)
}

// withoutRivals leaves out the columns that the model would take, by their names, in place of a chosen target.
func (s *Signature) withoutRivals(batches data.Dataset[data.Batch], sample data.Batch) data.Dataset[data.Batch] {
	if len(s.Targets) != 1 || !slices.ContainsFunc(sample.Columns, s.isChosen) {
		return batches
	}
	target, inputs := s.Targets[0], s.Inputs
	isRival := func(c data.Column) bool {
		isInput := slices.ContainsFunc(inputs, func(in Port) bool { return in.Name == c.Name })
		return !c.Target && !isInput && (c.Name == target.Column || c.Name == target.Output)
	}
	if !slices.ContainsFunc(sample.Columns, isRival) {
		return batches
	}
	return data.Map(batches, func(b data.Batch) (data.Batch, error) {
		return data.Batch{Columns: slices.DeleteFunc(slices.Clone(b.Columns), isRival)}, nil
	})
}

// TargetOf returns the column with the targets of an output.
func (s *Signature) TargetOf(output string, columns []data.Column) (data.Column, bool) {
	at := slices.Index(Names(columns), output)
	marked := slices.IndexFunc(columns, func(c data.Column) bool { return c.Target })
	if marked >= 0 && len(s.Outputs) == 1 && (at < 0 || s.isChosen(columns[marked])) {
		at = marked
	}
	if at < 0 {
		return data.Column{}, false
	}
	return columns[at], true
}

// Features returns the columns that are neither targets nor weights.
func (s *Signature) Features(columns []data.Column) []data.Column {
	return slices.DeleteFunc(slices.Clone(columns), func(c data.Column) bool { return s.IsTarget(c) || IsWeight(c.Name) })
}

// Parts returns the columns that must be joined, or renamed, to give the model's only input. There are
// none where the model finds its inputs by itself.
func (s *Signature) Parts(columns []data.Column) ([]data.Column, error) {
	if len(s.Inputs) != 1 {
		return nil, nil
	}
	in, parts := s.Inputs[0], s.Features(columns)
	whole := func(c data.Column) bool {
		isPart := len(parts) > 1 && len(c.Values.Shape()) == 1 && in.size() > 1
		return (c.Name == in.Name || c.Name == OnlyInput) && !c.Target && !isPart
	}
	if slices.ContainsFunc(columns, whole) || len(parts) == 0 {
		return nil, nil
	}
	if len(s.Columns) > 0 {
		parts = nil
		for _, name := range s.Columns {
			own, err := Find(columns, name)
			if err != nil {
				return nil, err
			}
			parts = append(parts, columns[slices.Index(Names(columns), own)])
		}
	}
	switch {
	case slices.ContainsFunc(parts, func(c data.Column) bool { return len(c.Values.Shape()) > 1 }):
		return nil, nil
	case len(parts) != in.size() && (in.size() > 0 || in.Tensor.Rank() > 2):
		return nil, fmt.Errorf("the input %q has the shape %v, but there are %d columns for it: %s; choose them with the options target, select and drop",
			in.Name, prim.Shape(in.Tensor.Shape()[1:]), len(parts), Listed(Names(parts)))
	}
	return parts, nil
}

// Listed quotes the first few names.
func Listed(names []string) string {
	const shown = 8
	quoted := fmt.Sprintf("%.40q", names[:min(len(names), shown)])
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", quoted, len(names)-shown)
	}
	return quoted
}

// CheckParts reads all rows if columns are to be joined, and refuses those that cannot be.
func (s *Signature) CheckParts(ctx context.Context, batches data.Dataset[data.Batch]) error {
	before := 0
	for batch, err := range batches.Read(ctx, data.Pass{Borrow: true}) {
		if err != nil {
			return err
		}
		parts, err := s.Parts(batch.Columns)
		if err != nil || len(parts) == 0 {
			return err
		}
		if _, err := s.joined(parts); err != nil {
			return err
		}
		if err := CheckComplete(parts, before); err != nil {
			return fmt.Errorf("%w; fill it in, or train a model that begins with FeatureSpace, which does", err)
		}
		if err := s.CheckWhole(parts, before); err != nil {
			return err
		}
		before += batch.Rows()
	}
	return nil
}

// joined returns the value of the only input.
func (s *Signature) joined(parts []data.Column) (*keras.Array, error) {
	in := s.Inputs[0]
	if len(parts) == 1 && in.Tensor.Rank() <= 2 {
		return parts[0].Values, nil
	}
	stacked, err := s.Stack(parts)
	if err != nil || in.size() == 0 {
		return stacked, err
	}
	return stacked.Reshape(append([]int{stacked.Shape()[0]}, in.Tensor.Shape()[1:]...)...)
}

// Conform returns batches with the columns that make up the only input joined, if there are such, and with no
// rival to a chosen target. sample is any batch with the same columns.
func (s *Signature) Conform(batches data.Dataset[data.Batch], sample data.Batch) (data.Dataset[data.Batch], error) {
	parts, err := s.Parts(sample.Columns)
	if err != nil || len(parts) == 0 {
		return s.withoutRivals(batches, sample), err
	}
	own, places := *s, map[string]int{}
	for at, part := range parts {
		places[part.Name] = at
	}
	joined := data.Map(batches, func(b data.Batch) (data.Batch, error) {
		var others []data.Column
		parts := make([]data.Column, len(places))
		for _, c := range b.Columns {
			if at, isPart := places[c.Name]; isPart {
				parts[at] = c
			} else {
				others = append(others, c)
			}
		}
		input, err := own.joined(parts)
		return data.Batch{Columns: append(others, data.Column{Name: own.Inputs[0].Name, Values: input})}, err
	})
	return s.withoutRivals(joined, sample), nil
}
