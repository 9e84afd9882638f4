package keras

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/token"
)

var errNoPredictor = errors.New("the predictor was not made by NewPredictor or NewArrayPredictor")

// AnyRow is the Row of an [InputError] that is not the fault of one row.
const AnyRow = -1

// InputError reports an input that a predictor cannot take. It never holds a value of the input, so it is
// fit for logs and for clients.
type InputError struct {
	// Field is the name of the model's input. If the fault may lie with any of several, it lists them with commas.
	Field string
	// Row counts from 0, or is [AnyRow].
	Row    int
	Reason string

	_ [0]func()
}

func (e *InputError) Error() string {
	switch {
	case e.Field == "":
		return e.Reason
	case e.Row == AnyRow:
		return fmt.Sprintf("input %q: %s", e.Field, e.Reason)
	}
	return fmt.Sprintf("input %q, row %d: %s", e.Field, e.Row, e.Reason)
}

func (p *Port) refuse(row int, format string, args ...any) error {
	return &InputError{Field: p.Name, Row: row, Reason: fmt.Sprintf(format, args...)}
}

// explain turns the failure of a chunk into an error that names the input, and that holds none of its values.
func (p *ArrayPredictor) explain(err error, feeds []*prim.Array, start int) error {
	var names, shapes []string
	failure, ofValues := errors.AsType[*function.ValueError](err)
	if !ofValues {
		for i, in := range p.inputs {
			if !p.independent || slices.Contains(in.Shape[1:], None) {
				shape := feeds[i].Shape()
				if p.independent {
					shape = shape.With(0, None)
				}
				names, shapes = append(names, in.Name), append(shapes, shape.String())
			}
		}
		if len(names) == 0 {
			return fmt.Errorf("the model cannot be computed: %w", err)
		}
		return &InputError{Field: strings.Join(names, ", "), Row: AnyRow, Reason: fmt.Sprintf("the model cannot take shape %s: %v", strings.Join(shapes, ", "), err)}
	}
	row, failure := p.findRow(feeds, failure)
	if row != AnyRow {
		row += start
	}
	for i, in := range p.inputs {
		if len(failure.Inputs) == 0 || slices.Contains(failure.Inputs, i) {
			names = append(names, in.Name)
		}
	}
	reason := redacted(failure.Err)
	if failure.Scope != "" {
		reason = failure.Scope + ": " + reason
	}
	return &InputError{Field: strings.Join(names, ", "), Row: row, Reason: reason}
}

// findRow halves a chunk that has failed until one row is left, and returns that with its own failure.
func (p *ArrayPredictor) findRow(feeds []*prim.Array, failure *function.ValueError) (int, *function.ValueError) {
	row, count := 0, feeds[0].Shape()[0]
	if !p.independent && count > 1 {
		return AnyRow, failure
	}
	fails := func() bool {
		part := make([]*prim.Array, len(feeds))
		for i, feed := range feeds {
			part[i] = feed.Rows(row, row+count)
		}
		own, failed := errors.AsType[*function.ValueError](p.frozen.Run(part, func([]*prim.Array) error { return nil }))
		if failed {
			failure = own
		}
		return failed
	}
	for count > 1 {
		if count /= 2; !fails() {
			if row += count; count == 1 && !fails() {
				return AnyRow, failure
			}
		}
	}
	return row, failure
}

// redacted says what a kernel's error does, less the value. Any message that is not known might hold one.
func redacted(err error) string {
	if outside, ok := errors.AsType[*prim.RangeError](err); ok {
		return outside.What + " must be " + outside.Allowed()
	}
	if _, ok := errors.AsType[*token.UnknownError](err); ok {
		return "a value is not in the vocabulary, and num_oov_indices is 0"
	}
	return "a value was refused; Model.Predict gives the reason, which may quote it"
}
