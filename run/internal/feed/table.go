package feed

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/internal/format/csv"
	"github.com/argali-ml/argali/internal/format/text"
	"github.com/argali-ml/argali/keras"
)

// Table is a CSV or JSON Lines file and how to read it. Its methods return changed copies.
type Table struct {
	Path    string
	Options data.CSVOptions
	IsJSON  bool
}

// Rows opens the table.
func (t Table) Rows() data.Dataset[data.Example] {
	o := t.Options
	if !t.IsJSON {
		return data.CSV[data.Example](t.Path, o)
	}
	return data.JSONLines[data.Example](t.Path, data.JSONLinesOptions{
		Target: o.Target, Select: o.Select, Drop: o.Drop, Types: o.Types, SkipMissingTarget: o.SkipMissingTarget, Encoding: o.Encoding,
	})
}

// has reports whether the table has a column. The names in near help to find the header.
func (t Table) has(name string, near ...string) bool { return t.find(name, near) == nil }

func (t Table) find(name string, near []string) error {
	o := &t.Options
	o.Target, o.Select, o.Drop, o.Types, o.Strip, o.SkipMissingTarget = "", nil, nil, nil, nil, false
	for _, column := range append(slices.Clip(near), name) {
		if !slices.Contains(o.Select, column) {
			o.Select = append(o.Select, column)
		}
		if !t.IsJSON {
			t = t.typed(column, keras.String) // with all types stated, only the header is read
		}
	}
	return t.Rows().Err()
}

// Require reports a column that the table lacks.
func (t Table) Require(names ...string) error {
	if len(names) == 0 {
		return nil
	}
	return t.find(names[0], names[1:])
}

// typed states the type of a column, unless the options do.
func (t Table) typed(name string, dtype keras.DType) Table {
	types := map[string]keras.DType{name: dtype}
	maps.Copy(types, t.Options.Types)
	t.Options.Types = types
	return t
}

func sameColumn(a, b string) bool { return text.FoldName(a) == text.FoldName(b) }

// lists reports whether a column is among some names.
func lists(names []string, column string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return sameColumn(name, column) })
}

// wanted returns the columns that the inputs are read from, with their types, or none if the table has
// other names for them.
func (s *Signature) wanted(t Table) (names []string, types []keras.DType) {
	if len(s.Columns) > 0 {
		dtype := keras.Float32
		if own := s.Inputs[0].Tensor.DType(); own == keras.String || s.takesIntegers() {
			dtype = own
		}
		return s.Columns, slices.Repeat([]keras.DType{dtype}, len(s.Columns))
	}
	for _, in := range s.Inputs {
		names, types = append(names, in.Name), append(types, in.Tensor.DType())
	}
	if len(names) == 1 && types[0] != keras.String && s.Inputs[0].size() == 1 && len(s.Targets) > 0 && s.Targets[0].Column != "" {
		return names, types // it was trained on a table, where another name is another quantity
	}
	if len(names) == 1 && (!t.IsJSON && s.Inputs[0].size() > 1 || !t.has(names[0])) {
		return nil, nil
	}
	return names, types
}

// Typed reads a table's cells as the model's inputs and classes need them, and as those of its training
// rows were.
func (s *Signature) Typed(t Table) Table {
	names, types := s.wanted(t)
	for i, name := range names {
		t = t.typed(name, types[i])
	}
	o := &t.Options
	for _, target := range s.Targets {
		column := target.Column
		if len(s.Targets) == 1 && o.Target != "" {
			column = o.Target
		} else if column == "" || !t.has(column, names...) {
			continue
		}
		if len(s.Targets) == 1 {
			o.Target = column
		}
		if len(target.Classes) > 0 {
			t = t.typed(column, keras.String)
		}
	}
	if o.Missing == nil {
		o.Missing = s.Missing
	}
	strip := map[string]string{}
	for name, text := range s.Strip {
		// Targets and weights need theirs too, but a file may lack those columns.
		replaced := lists(slices.Collect(maps.Keys(o.Strip)), name)
		if !replaced && (name == o.Target || slices.Contains(names, name) || !t.IsJSON && t.has(name, names...)) {
			strip[name] = text
		}
	}
	if maps.Copy(strip, o.Strip); len(strip) > 0 {
		o.Strip = strip
	}
	return t
}

// Narrowed is Typed, but reads no more than the inputs and, if asked, the targets and the weights.
func (s *Signature) Narrowed(t Table, targets bool) (Table, error) {
	names, _ := s.wanted(t)
	t = s.Typed(t)
	o := &t.Options
	var judged []string
	for _, target := range s.Targets {
		candidates := []string{target.Column, target.Output}
		if len(s.Targets) == 1 {
			candidates = append(candidates, OnlyTarget)
		}
		at := slices.IndexFunc(candidates, func(name string) bool { return name != "" && !slices.Contains(names, name) && t.has(name, names...) })
		if at >= 0 && len(s.Targets) > 1 {
			judged = append(judged, candidates[at])
		} else if at >= 0 && o.Target == "" {
			o.Target = candidates[at]
		}
	}
	for _, dropped := range o.Drop {
		if lists(names, dropped) || targets && lists(judged, dropped) {
			return t, fmt.Errorf("%s: the column %q cannot be dropped, since the model needs it", t.Path, dropped)
		}
	}
	hasTarget := o.Target != "" || len(judged) > 0
	judged = append(judged, s.weightsIn(t, names)...)
	if len(names) > 0 {
		o.Select, o.Drop = slices.Clone(names), nil
	}
	switch {
	case targets && !hasTarget && t.Rows().Err() == nil:
		return t, fmt.Errorf("%s: it has no column %q for the target; name the column with --target", t.Path, cmp.Or(s.Targets[0].Column, s.Targets[0].Output))
	case targets && len(o.Select) > 0:
		o.Select = append(slices.Clip(o.Select), judged...)
	case !targets:
		if o.Target != "" {
			judged = append(judged, o.Target)
		}
		// The target may well be empty in rows that are to be predicted.
		if o.Target, o.SkipMissingTarget = "", false; len(o.Select) == 0 {
			o.Drop = append(slices.Clip(o.Drop), judged...)
		}
		if len(names) > 0 {
			o.Strip, o.Types = only(o.Strip, names), only(o.Types, names)
		}
	}
	return t, nil
}

// weightsIn returns the columns of a table that weigh its rows, unless they are inputs or are left out.
func (s *Signature) weightsIn(t Table, inputs []string) (weights []string) {
	candidates := []string{SampleWeight}
	for _, target := range s.Targets {
		candidates = append(candidates, target.Output+"_"+SampleWeight)
		if target.Column != "" {
			// This weighs nothing if the output has another name, and the model then says so.
			candidates = append(candidates, target.Column+"_"+SampleWeight)
		}
	}
	for _, name := range candidates {
		if !lists(slices.Concat(weights, inputs), name) && t.leavesOut(name) == "" && t.has(name, inputs...) {
			weights = append(weights, name)
		}
	}
	return weights
}

// only returns the entries for some columns.
func only[V any](byColumn map[string]V, names []string) map[string]V {
	kept := maps.Clone(byColumn)
	maps.DeleteFunc(kept, func(key string, _ V) bool { return !lists(names, key) })
	return kept
}

// Numbered names the columns of a file with no header column_1, column_2 and so on. The file must begin
// with a row of numbers, and unless assumed is set the target must have such a name.
func (t Table) Numbered(ctx context.Context, assumed bool) (Table, error) {
	o := t.Options
	if t.IsJSON || len(o.Names) > 0 || !assumed && !strings.HasPrefix(o.Target, "column_") {
		return t, nil
	}
	cells := t.firstRow(ctx)
	names, counting := make([]string, len(cells)), len(cells) > 1
	for i, cell := range cells {
		if csv.ParseEither([]byte(cell)).Form == csv.NotNumber || cell == o.Target {
			return t, nil
		}
		names[i], counting = "column_"+strconv.Itoa(i+1), counting && cell == strconv.Itoa(i)
	}
	if counting && o.SkipRows == 0 {
		return t, fmt.Errorf("%s: its first row counts from 0, so it may be a header or data; pass over it with the option skip_rows, "+
			"or name the columns in the option names", t.Path)
	}
	t.Options.Names = names
	return t, nil
}

// firstRow returns the cells of the first row, or none if the file cannot be read, which Rows then reports.
func (t Table) firstRow(ctx context.Context) []string {
	const sampled = 200
	o := t.Options
	top := data.TextLines(t.Path, data.TextOptions{Encoding: o.Encoding}).Skip(o.SkipRows).Take(sampled)
	texts, err := data.Reduce(ctx, top, nil, func(all []string, line string) ([]string, error) { return append(all, line), nil })
	if err != nil {
		return nil
	}
	hints := csv.Hints{Known: func(string) bool { return true }}
	if hints.NoQuotes = o.NoQuotes; o.Delimiter != "" {
		hints.Delimiter = o.Delimiter[0]
	}
	layout, _ := csv.ReadLayout(&lines{texts: texts}, hints)
	return layout.Names
}

type lines struct {
	texts []string
	read  int
}

func (l *lines) Number() int { return l.read }

func (l *lines) Next() ([]byte, error) {
	if l.read == len(l.texts) {
		return nil, io.EOF
	}
	l.read++
	return []byte(l.texts[l.read-1]), nil
}
