package data

import (
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/argali-ml/argali/internal/prim"
)

// A listShape is the shape of a column that has a list in each packed row. The list lies where a text
// would: numbers as in an array, and strings each behind 4 bytes of length.
type listShape struct {
	shape prim.Shape
	// open is the axis whose length follows from that of the list, or -1.
	open int
	// size is the product of the other lengths.
	size int
}

func newListShape(shape prim.Shape) (*listShape, error) {
	l := &listShape{shape: slices.Clone(shape), open: slices.Index(shape, -1), size: 1}
	for axis, length := range shape {
		switch {
		case axis == l.open:
		case length < 1 || cappedProduct(l.size, length) >= math.MaxInt32:
			return nil, fmt.Errorf("a flat list cannot have the shape %v: lengths must be positive, and only one may be -1 or that of a slice", []int(shape))
		default:
			l.size *= length
		}
	}
	return l, nil
}

func (l *listShape) check(count int) error {
	if count != l.size && (l.open < 0 || count%l.size != 0) {
		return fmt.Errorf("it has %d values, which do not fill the shape %v", count, []int(l.shape))
	}
	return nil
}

// of returns the shape of a list of count values.
func (l *listShape) of(count int) prim.Shape {
	if l.open < 0 {
		return l.shape
	}
	return l.shape.With(l.open, count/l.size)
}

func cutString(list string) (first, rest string) {
	end := 4 + (int(list[0]) | int(list[1])<<8 | int(list[2])<<16 | int(list[3])<<24)
	return list[4:end], list[end:]
}

// count returns how many values the row has in a column.
func (r packedRow) count(column int, c *ColumnType) (count int) {
	switch {
	case c.list == nil:
		return 1
	case c.DType != prim.String:
		return len(r.text(column)) / prim.Width(c.DType)
	}
	for list := r.text(column); list != ""; count++ {
		_, list = cutString(list)
	}
	return count
}

// shape returns the shape of the row's value in a column.
func (r packedRow) shape(column int, c *ColumnType) prim.Shape {
	if c.list == nil {
		return nil
	}
	return c.list.of(r.count(column, c))
}

// checkBeside checks that the row's lists are as long as those of another.
func (r packedRow) checkBeside(first packedRow, schema []ColumnType) error {
	for i := range schema {
		if c := &schema[i]; c.list != nil && c.list.open >= 0 && r.count(i, c) != first.count(i, c) {
			return fmt.Errorf("column %q is %v, but in earlier rows it is %v; PaddedBatch takes rows of different lengths",
				c.Name, prim.Type{DType: c.DType, Shape: r.shape(i, c)}, prim.Type{DType: c.DType, Shape: first.shape(i, c)})
		}
	}
	return nil
}

// fillLists fills an array with the lists that rows have in a column.
func fillLists(array *prim.Array, rows []packedRow, column int) {
	filled := 0
	for _, row := range rows {
		if array.DType() != prim.String {
			filled += copy(array.Bytes()[filled:], row.text(column))
			continue
		}
		for list, texts := row.text(column), prim.Values[string](array); list != ""; filled++ {
			texts[filled], list = cutString(list)
		}
	}
}

// setList sets a zero field of arrays and slices to the row's list in a column.
func (r packedRow) setList(to reflect.Value, column int, c *ColumnType) {
	array := prim.NewArray(c.DType, r.shape(column, c))
	fillLists(array, []packedRow{r}, column)
	setNested(to, array.Shape(), valuesOf(array))
}

func valuesOf(array *prim.Array) reflect.Value {
	switch array.DType() {
	case prim.Float32:
		return reflect.ValueOf(array.Floats())
	case prim.Int32:
		return reflect.ValueOf(prim.Values[int32](array))
	case prim.Int64:
		return reflect.ValueOf(prim.Values[int64](array))
	case prim.Bool:
		return reflect.ValueOf(prim.Values[bool](array))
	case prim.String:
		return reflect.ValueOf(prim.Values[string](array))
	}
	return reflect.ValueOf(array.Bytes())
}

// setNested deals out a slice of values, which it may keep.
func setNested(to reflect.Value, shape prim.Shape, values reflect.Value) {
	switch {
	case shape[0] == 0:
		return
	case to.Type() == values.Type():
		to.Set(values)
		return
	case to.Kind() == reflect.Slice:
		to.Set(reflect.MakeSlice(to.Type(), shape[0], shape[0]))
	}
	if to.Type().Elem() == values.Type().Elem() {
		reflect.Copy(to, values)
		return
	}
	width := values.Len() / shape[0]
	for i := range shape[0] {
		if len(shape) > 1 {
			setNested(to.Index(i), shape[1:], values.Slice3(i*width, (i+1)*width, (i+1)*width))
			continue
		}
		leaf := pointee(to.Index(i))
		leaf.Set(values.Index(i).Convert(leaf.Type()))
	}
}
