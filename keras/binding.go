package keras

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/prim"
)

// The columns that stand for a model's only input, its only output, and the weights of the rows.
const (
	onlyInput    = "x"
	onlyTarget   = "y"
	sampleWeight = "sample_weight"
)

// DataError reports data that does not suit the model.
type DataError struct {
	// Validation is set if the fault is in FitOptions.Validation.
	Validation bool
	Err        error

	_ [0]func()
}

func (e *DataError) Error() string {
	if e.Validation {
		return "validation data: " + e.Err.Error()
	}
	return e.Err.Error()
}

// Unwrap returns Err.
func (e *DataError) Unwrap() error { return e.Err }

const absent = -1

// binding says which columns of a batch feed what. It serves all batches with columns of the same
// names and types, whatever the dimensions that the model leaves unknown.
type binding struct {
	columns []boundColumn
	// inputs, targets and weights hold a column for each input or output of the model, or absent.
	inputs, targets, weights []int
}

type boundColumn struct {
	name   string
	target bool
	typ    prim.Type
	used   bool
}

// bind matches a batch's columns to the model's inputs, and to the outputs that need a target.
// It returns all that it could match, and what it could not.
func (m *Model) bind(batch data.Batch, needsTarget func(output int) bool) (*binding, error) {
	b := &binding{}
	for _, column := range batch.Columns {
		typ := (*prim.Array)(column.Values).Type()
		typ.Shape = typ.Shape.With(0, None)
		b.columns = append(b.columns, boundColumn{name: column.Name, target: column.Target, typ: typ})
	}
	var problems []error
	// Inputs go first, so that one that is named "y" is not taken for a target.
	for _, in := range m.inputs {
		at := b.claim(in, len(m.inputs) == 1, onlyInput, false)
		b.inputs = append(b.inputs, at)
		problems = append(problems, b.checkInput(in, at, len(m.inputs) == 1))
	}
	for i, out := range m.outputs {
		target, weight := absent, absent
		if needsTarget != nil && needsTarget(i) {
			if column := m.targets[i].Column; column != "" {
				target = b.claim(port{column, out.tensor}, false, "", true)
			}
			if target == absent {
				target = b.claim(out, len(m.outputs) == 1, onlyTarget, true)
			}
			if target == absent {
				problems = append(problems, b.missing("the target of output", out, m.targets[i].Column, len(m.outputs) == 1, onlyTarget))
			}
			weight = b.weightsOf(out)
		}
		b.targets, b.weights = append(b.targets, target), append(b.weights, weight)
	}
	if needsTarget != nil {
		problems = append(problems, b.checkMisspeltWeights(m.outputs))
	}
	if err := errors.Join(problems...); err != nil {
		return b, &DataError{Err: err}
	}
	return b, nil
}

func (b *binding) find(accept func(boundColumn) bool) int { return slices.IndexFunc(b.columns, accept) }

// claim finds the column for a port: by its name, or if it is the only one, by its stand-in.
func (b *binding) claim(p port, only bool, standIn string, target bool) int {
	free := func(c boundColumn) bool { return !c.used && (target || !c.target) }
	at := b.find(func(c boundColumn) bool { return free(c) && c.name == p.name })
	if at == absent && only && target {
		at = b.find(func(c boundColumn) bool { return c.target })
		if at != absent && slices.ContainsFunc(b.columns[at+1:], func(c boundColumn) bool { return c.target }) {
			at = absent
		}
	}
	if at == absent && only {
		at = b.find(func(c boundColumn) bool { return free(c) && c.name == standIn })
	}
	if at != absent {
		b.use(at, p)
	}
	return at
}

// use marks a column as read, and forgets those of its dimensions that the port leaves unknown.
func (b *binding) use(at int, p port) {
	c := &b.columns[at]
	c.used = true
	for axis := range min(len(c.typ.Shape), p.tensor.Rank()) {
		if p.tensor.Dim(axis) < 0 {
			c.typ.Shape[axis] = None
		}
	}
}

// weightsOf finds an output's own weights, such as price_sample_weight, or else those of all outputs.
func (b *binding) weightsOf(out port) int {
	for _, name := range []string{out.name + "_" + sampleWeight, sampleWeight} {
		if at := b.find(func(c boundColumn) bool { return c.name == name }); at != absent && !slices.Contains(b.inputs, at) {
			b.use(at, out)
			return at
		}
	}
	return absent
}

func (b *binding) checkInput(in port, at int, only bool) error {
	if at == absent {
		return b.missing("input", in, "", only, onlyInput)
	}
	have, want := b.columns[at].typ, internals.Type(in.tensor)
	if _, fits := conformedShape(have.Shape, want.Shape); !fits {
		return fmt.Errorf("input %q needs shape %v, but column %q has shape %v", in.name, want.Shape.With(0, None), b.columns[at].name, have.Shape)
	}
	if (have.DType == String) != (want.DType == String) {
		return fmt.Errorf("input %q needs %v, but column %q holds %v", in.name, want.DType, b.columns[at].name, have.DType)
	}
	return nil
}

func (b *binding) missing(role string, p port, column string, only bool, standIn string) error {
	names := make([]string, len(b.columns))
	for i, c := range b.columns {
		names[i] = fmt.Sprintf("%q", c.name)
	}
	column = cmp.Or(column, p.name)
	wanted := fmt.Sprintf("%q", column)
	if only && column != standIn {
		wanted += fmt.Sprintf(" or %q", standIn)
	}
	return fmt.Errorf("%s %q needs a column named %s, but the data has %s", role, p.name, wanted, strings.Join(names, ", "))
}

// checkMisspeltWeights keeps weights from being passed over like any other spare column.
func (b *binding) checkMisspeltWeights(outputs []port) error {
	known := []string{sampleWeight}
	for _, out := range outputs {
		known = append(known, out.name+"_"+sampleWeight)
	}
	for _, c := range b.columns {
		near := levenshtein.ComputeDistance(strings.ToLower(c.name), sampleWeight) <= 2 || strings.HasSuffix(c.name, "_"+sampleWeight)
		if !c.used && near && c.name != sampleWeight {
			others := slices.DeleteFunc(known, func(name string) bool { return name == c.name })
			return fmt.Errorf("column %q weighs no output%s", c.name, codec.Suggest(c.name, others))
		}
	}
	return nil
}

// serves reports whether a batch has the columns that b was made for.
func (b *binding) serves(batch data.Batch) bool {
	return slices.EqualFunc(b.columns, batch.Columns, func(c boundColumn, column data.Column) bool {
		values := (*prim.Array)(column.Values)
		return c.name == column.Name && c.target == column.Target &&
			(!c.used || values.DType() == c.typ.DType && c.typ.Shape.Fits(values.Shape()))
	})
}

// parameters describes the columns that are read, in their order.
func (b *binding) parameters() []function.Input {
	var inputs []function.Input
	for _, c := range b.columns {
		if c.used {
			inputs = append(inputs, function.Input{Name: fmt.Sprintf("column %q", c.name), Type: c.typ})
		}
	}
	return inputs
}

// spread lines the tensors of the columns that are read up with all columns.
func (b *binding) spread(read Tensors) Tensors {
	all := make(Tensors, len(b.columns))
	for i, c := range b.columns {
		if c.used {
			all[i], read = read[0], read[1:]
		}
	}
	return all
}

func pick(columns Tensors, places []int) Tensors {
	picked := make(Tensors, len(places))
	for i, at := range places {
		if at != absent {
			picked[i] = columns[at]
		}
	}
	return picked
}

// checkBatch refuses a batch that a user's code has left malformed.
func checkBatch(batch data.Batch) error {
	if len(batch.Columns) == 0 {
		return &DataError{Err: errors.New("a batch has no columns")}
	}
	for _, column := range batch.Columns {
		values := (*prim.Array)(column.Values)
		if values == nil || len(values.Shape()) == 0 {
			return &DataError{Err: fmt.Errorf("column %q of a batch has no rows", column.Name)}
		}
		first := batch.Columns[0]
		if rows, want := values.Shape()[0], (*prim.Array)(first.Values).Shape()[0]; rows != want {
			return &DataError{Err: fmt.Errorf("a batch has %d rows of %q, but %d of %q", want, first.Name, rows, column.Name)}
		}
	}
	return nil
}
