package data

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"slices"
	"strings"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/format/csv"
	"github.com/argali-ml/argali/internal/format/jsonl"
	"github.com/argali-ml/argali/internal/format/text"
	"github.com/argali-ml/argali/internal/prim"
)

// JSONLinesOptions are the options of [JSONLines]. They mean what those of [CSVOptions] do.
type JSONLinesOptions struct {
	FS                fs.FS
	Target            string
	Select, Drop      []string
	Types             map[string]engine.DType
	SkipMissingTarget bool
	Encoding          string

	_ [0]func()
}

// JSONLines returns the rows of a file with a JSON object on each line, or of all that match a pattern
// as in [ListFiles]. It streams them, binds keys to tagged fields and infers types as [CSV] does.
//
// A string stays text even if it holds digits. A key that is null or absent is a missing value. The
// keys of a nested object are joined by dots, as in "user.age". Lists, nested to equal lengths, become
// arrays in an [Example] and fill slices or arrays in a struct.
func JSONLines[T any](pattern string, options JSONLinesOptions) Dataset[T] {
	choice, err := chooseFor[T](columnChoice{target: options.Target, keep: options.Select, drop: options.Drop, types: options.Types})
	if err == nil {
		err = choice.checkSkipping(options.SkipMissingTarget)
	}
	if err != nil {
		return failed[T](fmt.Errorf("data: JSONLines: %w", err))
	}
	t := &jsonTable{options: options, missing: newMissingWords(nil)}
	if t.fileSet, err = matchFileSet(options.FS, pattern); err == nil {
		err = t.survey(choice)
	}
	if err != nil {
		return failed[T](err)
	}
	return streaming(traits{length: t.length, ofFiles: true}, func(ctx context.Context, pass Pass, yield func(int, T) bool) error {
		own := *t
		own.fileSet = t.of(pass.hand)
		return readJSON(ctx, &own, pass, yield)
	}).withSchema(schemaOf(t.columns))
}

// A jsonTable is the files of a JSON Lines source, with the columns that are wanted from them.
type jsonTable struct {
	fileSet
	options JSONLinesOptions
	// missing are the strings that may stand among numbers.
	missing *missingWords
	columns []textColumn
	// keys has the key of each column, and isList says whether lists were seen under it.
	keys   header
	isList []bool
}

func (t *jsonTable) eachObject(ctx context.Context, visit func(members []jsonl.Member, at place) (more bool, err error)) error {
	more := true
	for _, path := range t.paths {
		err := readLines(t.fsys, path, t.options.Encoding, func(lines *text.Lines) error {
			for more && ctx.Err() == nil {
				line, err := lines.Next()
				if err != nil {
					return err
				}
				if len(bytes.TrimSpace(line)) == 0 {
					continue
				}
				members, err := jsonl.Parse(line)
				if err != nil {
					return fmt.Errorf("line %d: %w", lines.Number(), err)
				}
				if more, err = visit(members, place{path, lines.Number()}); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil || !more {
			return err
		}
	}
	return ctx.Err()
}

// A jsonKey is what has been seen under one key.
type jsonKey struct {
	tally
	rows   int
	isList bool
}

func (k *jsonKey) add(m jsonl.Member, missing *missingWords, at place) {
	k.rows++
	k.isList = k.isList || len(m.Shape) > 0
	here := func() place { return at }
	for _, leaf := range m.Leaves {
		switch leaf.Kind {
		case jsonl.Null:
			k.missing.add(nil, here)
		case jsonl.String:
			k.addText([]byte(leaf.Text), missing, here)
		default:
			k.tally.add([]byte(leaf.Text), missing, here)
		}
	}
}

// survey finds the columns. If all of them and their types are stated, it reads only as far as it
// takes to see each key once.
func (t *jsonTable) survey(choice columnChoice) error {
	listed, mentions := choice.listed(), choice.mentions()
	unseen := map[string]bool{}
	for _, name := range listed {
		unseen[text.FoldName(name)] = true
	}
	allStated := listed != nil && !slices.ContainsFunc(choice.listed(), func(name string) bool {
		_, stated := choice.types[name]
		return !stated && choice.fields == nil
	})
	var order []string
	var last place
	seen, rows := map[string]*jsonKey{}, 0
	err := t.eachObject(context.Background(), func(members []jsonl.Member, at place) (bool, error) {
		rows, last = rows+1, at
		for _, m := range members {
			if seen[m.Key] == nil {
				if len(order) == csv.MaxCells {
					return false, fmt.Errorf("line %d: there are more than the limit of %d different keys", at.line, csv.MaxCells)
				}
				if listed != nil && !mentions(m.Key) {
					continue
				}
				order, seen[m.Key] = append(order, m.Key), &jsonKey{}
				delete(unseen, text.FoldName(m.Key))
			}
			seen[m.Key].add(m, t.missing, at)
		}
		return !allStated || len(unseen) > 0, nil
	})
	switch {
	case err != nil:
		return err
	case rows == 0:
		return fmt.Errorf("%s: it has no rows", t.pattern)
	case !allStated && !t.options.SkipMissingTarget:
		t.length = rows
	}
	for _, name := range listed {
		if unseen[text.FoldName(name)] {
			return fmt.Errorf("%s: no row has the key %q", t.pattern, name)
		}
	}
	h := newHeader(order)
	if t.columns, err = choice.columns(h); err != nil {
		return inFile(t.pattern, err)
	}
	positions, err := h.positions(t.columns)
	if err != nil {
		return inFile(t.pattern, err)
	}
	var keys []string
	for i, at := range positions {
		k := seen[order[at]]
		keys, t.isList = append(keys, order[at]), append(t.isList, k.isList)
		if k.rows < rows {
			k.missing.add(nil, func() place { return last })
		}
		if !t.columns[i].stated {
			if err := k.settle(&t.columns[i]); err != nil {
				return err
			}
		}
	}
	t.keys = newHeader(keys)
	return nil
}

var jsonNull = jsonl.Member{Leaves: []jsonl.Leaf{{Kind: jsonl.Null}}}

func isNull(m *jsonl.Member) bool { return len(m.Shape) == 0 && m.Leaves[0].Kind == jsonl.Null }

// arrange puts the members of an object into the order of the columns, and reports whether to keep the row.
func (t *jsonTable) arrange(members []jsonl.Member, row []*jsonl.Member) bool {
	for i := range row {
		row[i] = &jsonNull
	}
	for i, m := range members {
		if at, found := t.keys.exact[m.Key]; found {
			row[at] = &members[i]
		} else if at, found := t.keys.loose[text.FoldName(m.Key)]; found && at != several && row[at] == &jsonNull {
			row[at] = &members[i]
		}
	}
	for i, m := range row {
		if t.options.SkipMissingTarget && t.columns[i].Target && m.Err == nil && (isNull(m) || len(m.Shape) == 0 && m.Leaves[0].Text == "") {
			return false
		}
	}
	return true
}

func readJSON[T any](ctx context.Context, t *jsonTable, pass Pass, yield func(int, T) bool) error {
	row := make([]*jsonl.Member, len(t.columns))
	id, more := 0, true
	err := t.eachObject(ctx, func(members []jsonl.Member, at place) (_ bool, err error) {
		if !t.arrange(members, row) {
			return true, nil
		}
		if id++; id <= pass.Skip {
			return true, nil
		}
		var element T
		example, isExample := any(&element).(*Example)
		for i, m := range row {
			switch c := &t.columns[i]; {
			case m.Err != nil:
				err = m.Err
			case isExample:
				var values *prim.Array
				values, err = t.array(i, m)
				example.Columns = append(example.Columns, Column{Name: c.Name, Target: c.Target, Values: (*engine.Array)(values)})
			default:
				err = t.assign(c, c.fieldIn(reflect.ValueOf(&element).Elem()), m.Shape, m.Leaves)
			}
			if err != nil {
				return false, cellError(at.line, t.columns[i].Name, err)
			}
		}
		more = yield(id-1, element)
		return more, nil
	})
	if err == nil && more && t.length != unknownLength && id != t.length {
		return changedError(t.pattern, t.length)
	}
	return err
}

func (t *jsonTable) number(c *textColumn, leaf jsonl.Leaf) (scalar, error) {
	cell := []byte(strings.TrimSpace(leaf.Text))
	if t.missing.hasInAnyCase(cell) {
		return c.absent()
	}
	value, err := c.parse(cell, '.')
	if err == nil && bytes.IndexByte(cell, ',') >= 0 {
		err = errors.New("may have a decimal comma or a thousands separator")
	}
	if err != nil {
		return 0, c.refusal(cell, err)
	}
	return value, nil
}

func jsonText(c *textColumn, leaf jsonl.Leaf) (_ string, err error) {
	if leaf.Kind == jsonl.Null {
		_, err = c.absent()
	}
	return composed(leaf.Text), err
}

func (t *jsonTable) array(column int, m *jsonl.Member) (_ *prim.Array, err error) {
	c := &t.columns[column]
	if t.isList[column] && len(m.Shape) == 0 {
		return nil, errors.New("there is no list, as other rows have; an empty one is written []")
	}
	array := prim.NewArray(c.DType, m.Shape)
	numbers := make([]scalar, len(m.Leaves))
	for i := 0; i < len(m.Leaves) && err == nil; i++ {
		if c.DType == prim.String {
			prim.Values[string](array)[i], err = jsonText(c, m.Leaves[i])
		} else {
			numbers[i], err = t.number(c, m.Leaves[i])
		}
	}
	if c.DType != prim.String {
		fillNumbers(array, func(i int) scalar { return numbers[i] })
	}
	return array, err
}

// assign sets a zero field, or a part of one, to the leaves of the given shape.
func (t *jsonTable) assign(c *textColumn, to reflect.Value, shape []int, leaves []jsonl.Leaf) error {
	switch kind := to.Kind(); {
	case len(shape) == 0 && kind == reflect.Slice && leaves[0].Kind == jsonl.Null && !c.Target:
		return nil
	case (len(shape) > 0) != (kind == reflect.Slice || kind == reflect.Array):
		return fmt.Errorf("the value is not nested in lists as a field of type %v needs", c.fieldType)
	case len(shape) == 0 && c.DType == prim.String:
		value, err := jsonText(c, leaves[0])
		if leaves[0].Kind != jsonl.Null {
			pointee(to).SetString(value)
		}
		return err
	case len(shape) == 0:
		value, err := t.number(c, leaves[0])
		c.setNumber(to, value)
		return err
	case kind == reflect.Slice:
		to.Set(reflect.MakeSlice(to.Type(), shape[0], shape[0]))
	case to.Len() != shape[0]:
		return fmt.Errorf("a list of %d values does not fit a field of type %v", shape[0], c.fieldType)
	}
	for i := range shape[0] {
		width := len(leaves) / shape[0]
		if err := t.assign(c, to.Index(i), shape[1:], leaves[i*width:][:width]); err != nil {
			return err
		}
	}
	return nil
}
