package data

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/format/text"
	"github.com/argali-ml/argali/internal/prim"
)

// ColumnType describes a column without its values.
type ColumnType struct {
	Name   string
	Target bool
	DType  engine.DType

	// classes names the numbers in a target, if the source knows them.
	classes *[]string
	// list is set where a packed row has a list in this column.
	list *listShape
}

// Schema returns the columns that a batch of d has, without reading any row. It is known for the
// sources that read text, records and images, also after Shuffle, Split, Take and Skip, and is otherwise nil.
func (d Dataset[T]) Schema() []ColumnType { return slices.Clone(d.schema) }

// A textColumn is a column that is wanted from a text file.
type textColumn struct {
	ColumnType
	// stated is set unless the type is to be inferred.
	stated bool
	// field is where the values go in a struct, and fieldType is nil for an Example.
	field     field
	fieldType reflect.Type
	// optional is set where a missing value has something to stand for it.
	optional bool
	// least and most bound integers.
	least, most int64
	strip       []byte
}

// setType gives a column of an Example its type.
func (c *textColumn) setType(dtype prim.DType) error {
	c.DType, c.optional = dtype, !c.Target && (dtype == prim.Float32 || dtype == prim.String)
	switch dtype {
	case prim.Float32, prim.String, prim.Bool:
	case prim.Uint8:
		c.least, c.most = 0, math.MaxUint8
	case prim.Int32:
		c.least, c.most = math.MinInt32, math.MaxInt32
	case prim.Int64:
		c.least, c.most = -math.MaxInt64, math.MaxInt64
	default:
		return fmt.Errorf("column %q cannot be read as %v", c.Name, dtype)
	}
	return nil
}

// setField makes c the column of a struct's field.
func (c *textColumn) setField(f field, record reflect.Type) error {
	c.Name, c.Target, c.DType, c.stated, c.field = f.column.Name, f.column.Target, f.layout.dtype, true, f
	for depth := range f.path {
		member := record.FieldByIndex(f.path[:depth+1])
		if c.fieldType = member.Type; !member.IsExported() && member.Type.Kind() == reflect.Pointer {
			return fmt.Errorf("the field for %q cannot be set: it lies behind the unexported pointer %s", c.Name, member.Name)
		}
	}
	if f.layout.ready {
		return fmt.Errorf("the field for %q is an *engine.Array, which has no type to read; use a number, a string or a slice", c.Name)
	}
	leaf := c.fieldType
	for range f.layout.shape {
		leaf = leaf.Elem()
	}
	if c.optional = leaf.Kind() == reflect.Pointer; c.optional {
		leaf = leaf.Elem()
	}
	c.optional = c.optional || c.DType == prim.String && !c.Target
	switch zero := reflect.Zero(leaf); {
	case zero.CanInt():
		c.most = math.MaxInt64 >> (64 - leaf.Bits())
		c.least = max(-c.most-1, -math.MaxInt64)
	case zero.CanUint():
		c.most = math.MaxInt64 >> max(63-leaf.Bits(), 0)
	}
	return nil
}

// A columnChoice is what the options and the element type say about the columns to read.
type columnChoice struct {
	target     string
	keep, drop []string
	types      map[string]prim.DType
	strip      map[string]string
	// fields is set if the elements are structs.
	fields []textColumn
}

// chooseFor checks a choice for elements of type T, and adds the fields of a struct to it.
func chooseFor[T any](c columnChoice) (columnChoice, error) {
	element := reflect.TypeFor[T]()
	record := structOf(element)
	switch {
	case element == reflect.TypeFor[Example]() && len(c.keep) > 0 && len(c.drop) > 0:
		return c, errors.New("the options select and drop exclude each other")
	case element == reflect.TypeFor[Example]():
		return c, nil
	case record == nil:
		return c, fmt.Errorf("rows are read into a data.Example or a struct, not into %v", element)
	case c.target != "" || len(c.keep)+len(c.drop)+len(c.types) > 0:
		return c, fmt.Errorf("the options target, select, drop and types are for data.Example; the tags and fields of %v say these things", record)
	}
	fields, err := fieldsOf(element)
	c.fields = make([]textColumn, len(fields))
	for i, f := range fields {
		err = errors.Join(err, c.fields[i].setField(f, record))
	}
	return c, err
}

func (c columnChoice) checkSkipping(skipMissingTarget bool) error {
	if skipMissingTarget && c.target == "" && !slices.ContainsFunc(c.fields, func(f textColumn) bool { return f.Target }) {
		return errors.New("the option skip_missing_target needs a target")
	}
	return nil
}

// listed returns the names of all columns to read, or nil if those depend on the file.
func (c columnChoice) listed() []string {
	list := slices.Clone(c.keep)
	for _, f := range c.fields {
		list = append(list, f.Name)
	}
	if len(list) > 0 && c.target != "" && !slices.Contains(list, c.target) {
		list = append(list, c.target)
	}
	return list
}

// mentions returns a test of whether the choice names a column.
func (c columnChoice) mentions() func(name string) bool {
	set := map[string]bool{}
	for _, name := range slices.Concat(c.listed(), c.drop, []string{c.target}, slices.Collect(maps.Keys(c.types)), slices.Collect(maps.Keys(c.strip))) {
		set[text.FoldName(name)] = true
	}
	return func(name string) bool { return name != "" && set[text.FoldName(name)] }
}

// columns returns the columns to read from a file with this header. Each is named as the options or
// tags spell it, and otherwise as the file does.
func (c columnChoice) columns(h header) ([]textColumn, error) {
	byPosition := make([]textColumn, len(h.names))
	var failure error
	find := func(name string) (*textColumn, int) {
		at, err := h.find(name)
		if err != nil {
			if failure == nil {
				failure = err
			}
			return new(textColumn), 0
		}
		byPosition[at].Name = name
		return &byPosition[at], at
	}
	if c.target != "" {
		target, _ := find(c.target)
		target.Target = true
	}
	for _, name := range slices.Sorted(maps.Keys(c.types)) {
		column, _ := find(name)
		column.stated, column.DType = true, c.types[name]
	}
	for _, name := range slices.Sorted(maps.Keys(c.strip)) {
		column, _ := find(name)
		column.strip = []byte(c.strip[name])
	}
	taken := map[int]bool{}
	for _, name := range c.drop {
		column, at := find(name)
		if taken[at] = true; column.Target {
			return nil, fmt.Errorf("the target %q is also to be dropped", c.target)
		}
	}
	var columns []textColumn
	for i, name := range c.listed() {
		column, at := find(name)
		switch {
		case failure != nil:
			return nil, failure
		case taken[at] && i < max(len(c.keep), len(c.fields)):
			return nil, fmt.Errorf("the column %q is asked for twice", h.names[at])
		case c.fields != nil:
			columns = append(columns, c.fields[i])
			columns[i].strip = column.strip
		case !taken[at]:
			columns = append(columns, *column)
		}
		taken[at] = true
	}
	if len(columns) == 0 {
		for at, column := range byPosition {
			if column.Name == "" {
				column.Name = h.names[at]
			}
			if !taken[at] {
				columns = append(columns, column)
			}
		}
	}
	for i, column := range columns {
		if column.stated && column.fieldType == nil && failure == nil {
			failure = columns[i].setType(column.DType)
		}
	}
	if len(columns) == 0 && failure == nil {
		failure = errors.New("no column is left to read")
	}
	return columns, failure
}

func schemaOf(columns []textColumn) []ColumnType {
	schema := make([]ColumnType, len(columns))
	for i, c := range columns {
		schema[i] = c.ColumnType
	}
	return schema
}

// A header finds the columns of a file by name.
type header struct {
	names []string
	// exact and loose give positions, or several for a name that more than one column has.
	exact, loose map[string]int
}

const several = -1

func newHeader(names []string) header {
	h := header{names: names, exact: map[string]int{}, loose: map[string]int{}}
	note := func(positions map[string]int, name string, at int) {
		if _, seen := positions[name]; seen {
			at = several
		}
		positions[name] = at
	}
	for at, name := range names {
		note(h.exact, name, at)
		note(h.loose, text.FoldName(name), at)
	}
	return h
}

func (h header) find(name string) (int, error) {
	const shown = 40
	at, found := h.exact[name]
	if !found {
		at, found = h.loose[text.FoldName(name)]
	}
	switch {
	case !found && len(h.names) > shown:
		return 0, fmt.Errorf("there is no column %q among its %d%s", name, len(h.names), codec.Suggest(name, h.names))
	case !found:
		return 0, fmt.Errorf("there is no column %q, only %.60q", name, h.names)
	case at == several:
		return 0, fmt.Errorf("more than one column is named %q", name)
	}
	return at, nil
}

// positions returns where each of the columns is.
func (h header) positions(columns []textColumn) (at []int, err error) {
	at = make([]int, len(columns))
	for i := 0; i < len(columns) && err == nil; i++ {
		at[i], err = h.find(columns[i].Name)
	}
	return at, err
}
