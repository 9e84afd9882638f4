package data

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/prim"
)

// Padding says how one column is padded. A column without one is padded with zeros or "", along each
// axis to the longest in the batch.
type Padding struct {
	// Column is the name of the column: "x" for elements that are plain slices.
	Column string
	// Shape is that of a padded row, with -1 for the longest in the batch, which is the default for
	// all axes. A row that is longer than the shape is an error.
	Shape []int
	// Value pads numbers, and as 0 or 1 bools. Text pads strings.
	Value float64
	Text  string

	_ struct{}
}

// PaddedBatch is [Dataset.Batch] for rows of different shapes. It pads each axis at its end.
func (d Dataset[T]) PaddedBatch(n int, paddings ...Padding) Dataset[Batch] {
	if err := d.check("PaddedBatch", "a size", n, 1); err != nil {
		return failed[Batch](err)
	}
	return d.stages.padded(d, n, paddings)
}

func (stagesOf[T]) padded(d Dataset[T], n int, paddings []Padding) Dataset[Batch] {
	p, err := newPadder[T]("PaddedBatch", paddings)
	if err != nil {
		return failed[Batch](err)
	}
	t := d.byGrouping(func(length int) int { return groups(length, n) })
	return streamingBatches(t, func(ctx context.Context, pass Pass, yield func(int, Batch) bool) error {
		b := buckets[T]{padder: p, sizes: []int{n}, number: pass.Skip, bucketOf: func(int, T) (int, error) { return 0, nil }}
		return b.fill(ctx, d, pass.borrowed().from(firstRow(pass.Skip, n)), yield)
	})
}

// BucketOptions are the options of [Dataset.BucketBySequenceLength].
type BucketOptions struct {
	// Boundaries are rising lengths. Each is the first length of the next bucket.
	Boundaries []int
	// BatchSizes has the size of each bucket's batches, and so one number more than Boundaries.
	BatchSizes []int
	// Padding is as for [Dataset.PaddedBatch].
	Padding []Padding
	// PadToBoundary pads the axes that a Padding's shape gives as -1 to the greatest length of their
	// bucket, so that a model meets few shapes. An element past the last boundary is then an error.
	PadToBoundary bool
	// DropRemainder leaves out the batches that are short of their size at the end.
	DropRemainder bool

	_ [0]func()
}

// BucketBySequenceLength makes padded batches of elements of about the same length, which wastes less
// on padding. A batch comes when its bucket is full, and at the end what is left in each bucket.
// length is called as [Map] calls its function.
func (d Dataset[T]) BucketBySequenceLength(length func(T) (int, error), options BucketOptions) Dataset[Batch] {
	if err := d.checkFunc("BucketBySequenceLength", length == nil); err != nil {
		return failed[Batch](err)
	}
	return d.stages.bucketed(d, length, options)
}

func (stagesOf[T]) bucketed(d Dataset[T], length func(T) (int, error), options BucketOptions) Dataset[Batch] {
	const stage = "BucketBySequenceLength"
	p, err := newPadder[T](stage, options.Padding)
	if err := cmp.Or(err, options.check()); err != nil {
		return failed[Batch](err)
	}
	boundaries := slices.Clone(options.Boundaries)
	empty := buckets[T]{padder: p, sizes: slices.Clone(options.BatchSizes), dropRemainder: options.DropRemainder}
	if options.PadToBoundary {
		empty.boundaries = boundaries
	}
	empty.bucketOf = func(id int, element T) (int, error) {
		n, err := call(stage, length, id, element)
		bucket, found := slices.BinarySearch(boundaries, n)
		if found {
			bucket++
		}
		switch {
		case err != nil:
		case n < 0:
			err = elementError(stage, id, fmt.Errorf("its length is %d", n))
		case options.PadToBoundary && bucket == len(boundaries):
			err = elementError(stage, id, fmt.Errorf("its length is %d, but PadToBoundary needs one below the last of the boundaries %v", n, boundaries))
		}
		return bucket, err
	}
	return streamingBatches(d.byContent(), replayed(func(ctx context.Context, pass Pass, yield func(int, Batch) bool) error {
		b := empty
		return b.fill(ctx, d, pass.owned(), yield)
	}))
}

func (o BucketOptions) check() error {
	rising := slices.IsSorted(o.Boundaries) && len(slices.Compact(slices.Clone(o.Boundaries))) == len(o.Boundaries)
	switch {
	case !rising || len(o.Boundaries) > 0 && o.Boundaries[0] < 1:
		return fmt.Errorf("data: the boundaries of buckets must rise from 1 or more, not be %v", o.Boundaries)
	case len(o.BatchSizes) != len(o.Boundaries)+1 || slices.Min(o.BatchSizes) < 1:
		return fmt.Errorf("data: %d boundaries need %d batch sizes of at least 1, not %v", len(o.Boundaries), len(o.Boundaries)+1, o.BatchSizes)
	case o.PadToBoundary && !slices.ContainsFunc(o.Padding, func(p Padding) bool { return slices.Contains(p.Shape, -1) }):
		return errors.New("data: PadToBoundary needs a Padding whose shape has -1 for the axis to pad")
	}
	return nil
}

// buckets sorts the rows of one pass into batches.
type buckets[T any] struct {
	padder[T]
	bucketOf func(id int, element T) (int, error)
	sizes    []int
	// boundaries is set where batches are padded to them.
	boundaries    []int
	dropRemainder bool
	number        int
}

func (b *buckets[T]) fill(ctx context.Context, d Dataset[T], pass Pass, yield func(int, Batch) bool) error {
	waiting, bind, wanted := make([][]item[[]Column], len(b.sizes)), b.newBinder(), true
	emit := func(bucket int) error {
		longest := -1
		if bucket < len(b.boundaries) {
			longest = b.boundaries[bucket] - 1
		}
		batch, err := b.pad(waiting[bucket], longest)
		waiting[bucket] = waiting[bucket][:0]
		b.number++
		wanted = err == nil && yield(b.number-1, batch)
		return err
	}
	err := d.each(ctx, pass, func(id int, element T) (bool, error) {
		bucket, err := b.bucketOf(id, element)
		if err != nil {
			return false, err
		}
		row, err := bind(element)
		if err = cmp.Or(err, checkColumns(row)); err != nil {
			return false, elementError(b.stage, id, err)
		}
		if waiting[bucket] = append(waiting[bucket], item[[]Column]{id, cloneColumns(row)}); len(waiting[bucket]) == b.sizes[bucket] {
			err = emit(bucket)
		}
		return wanted, err
	})
	for bucket := 0; bucket < len(waiting) && err == nil && wanted && !b.dropRemainder; bucket++ {
		if len(waiting[bucket]) > 0 {
			if err = ctx.Err(); err == nil {
				err = emit(bucket)
			}
		}
	}
	return err
}

// A padder stacks rows of different shapes.
type padder[T any] struct {
	stage     string
	newBinder func() binder[T]
	paddings  map[string]Padding
}

func newPadder[T any](stage string, paddings []Padding) (p padder[T], err error) {
	p = padder[T]{stage: stage, paddings: map[string]Padding{}}
	if p.newBinder, err = binderFor[T](); err != nil {
		return p, fmt.Errorf("data: %s: %w", stage, err)
	}
	for _, padding := range paddings {
		switch _, twice := p.paddings[padding.Column]; {
		case padding.Column == "" || twice:
			return p, fmt.Errorf("data: %s needs each Padding to name a column of its own, not %q", stage, padding.Column)
		case slices.ContainsFunc(padding.Shape, func(n int) bool { return n < -1 }):
			return p, fmt.Errorf("data: %s needs lengths of 0 or more, or -1, in the shape of column %q, not %v", stage, padding.Column, padding.Shape)
		}
		padding.Shape = slices.Clone(padding.Shape)
		p.paddings[padding.Column] = padding
	}
	return p, nil
}

// pad stacks rows. Axes that a Padding gives as -1 get the length longest, unless that is -1 too.
func (p padder[T]) pad(rows []item[[]Column], longest int) (Batch, error) {
	first := rows[0].element
	for name := range p.paddings {
		if find(first, name) < 0 {
			return Batch{}, elementError(p.stage, rows[0].id, fmt.Errorf("there is no column %q to pad, only %q", name, names(first)))
		}
	}
	for _, row := range rows {
		if len(row.element) != len(first) || slices.ContainsFunc(first, func(c Column) bool { return find(row.element, c.Name) < 0 }) {
			return Batch{}, elementError(p.stage, row.id, fmt.Errorf("it has the columns %q, but earlier rows have %q", names(row.element), names(first)))
		}
	}
	columns := slices.Clone(first)
	for i, c := range first {
		shape, err := p.shapeOf(rows, c, longest)
		if err != nil {
			return Batch{}, err
		}
		values := prim.NewArray(c.Values.DType(), append(prim.Shape{len(rows)}, shape...))
		if err := p.paddings[c.Name].fill(values); err != nil {
			return Batch{}, fmt.Errorf("data: %s: column %q: %w", p.stage, c.Name, err)
		}
		for r, row := range rows {
			from := counterpart(row.element, i, c.Name)
			copyCorner(values, r*shape.Size(), shape, from, 0, from.Shape())
		}
		columns[i].Values = (*engine.Array)(values)
	}
	return Batch{Columns: columns}, nil
}

// shapeOf returns the shape to which the rows are padded in the column c of the first.
func (p padder[T]) shapeOf(rows []item[[]Column], c Column, longest int) (prim.Shape, error) {
	stated := slices.Clone(p.paddings[c.Name].Shape)
	for axis, n := range stated {
		if n == -1 {
			stated[axis] = longest
		}
	}
	shape := slices.Clone(raw(c.Values).Shape())
	for _, row := range rows {
		values := raw(get(row.element, c.Name))
		if values.DType() != c.Values.DType() || len(values.Shape()) != len(shape) {
			return nil, elementError(p.stage, row.id, fmt.Errorf("column %q is %v, but in an earlier row it is %v", c.Name, values.Type(), raw(c.Values).Type()))
		}
		if stated != nil && !slices.EqualFunc(stated, values.Shape(), func(most, n int) bool { return most == -1 || n <= most }) {
			return nil, elementError(p.stage, row.id, fmt.Errorf("column %q is %v, which does not fit the padded shape %v", c.Name, values.Type(), stated))
		}
		for axis, n := range values.Shape() {
			shape[axis] = max(shape[axis], n)
		}
	}
	size := len(rows)
	for axis := range shape {
		if stated != nil {
			shape[axis] = max(shape[axis], stated[axis])
		}
		if size = cappedProduct(size, max(shape[axis], 1)); int64(size) > maxPadded {
			return nil, fmt.Errorf("data: %s: column %q would be padded to more than %d values a batch", p.stage, c.Name, maxPadded)
		}
	}
	return shape, nil
}

const maxPadded int64 = 1<<31 - 2

// fill sets all of a new array to the padding's value.
func (p Padding) fill(array *prim.Array) error {
	if p.Value == 0 && p.Text == "" {
		return nil
	}
	var value any = int64(p.Value)
	switch array.DType() {
	case prim.String:
		value = p.Text
	case prim.Float32:
		value = p.Value
	case prim.Bool:
		value = true
	case prim.Uint8:
		value = uint8(p.Value)
	}
	one := prim.NewArray(array.DType(), nil)
	err := store(one, 0, reflect.ValueOf(value))
	switch isText := array.DType() == prim.String; {
	case isText && p.Value != 0 || !isText && p.Text != "":
		return fmt.Errorf("it is %v, and strings are padded with Text, all else with Value", array.DType())
	case err != nil || !isText && array.DType() != prim.Float32 && one.Float64(0) != p.Value:
		return fmt.Errorf("%v cannot hold the padding value %v", array.DType(), p.Value)
	}
	copyPart(array, 0, one, 0, min(1, array.Size()))
	for done := 1; done < array.Size(); done *= 2 {
		copyPart(array, done, array, 0, done)
	}
	return nil
}

// copyCorner copies the block of the shape inner at start in from to the first corner of the block of
// the shape outer at at in to.
func copyCorner(to *prim.Array, at int, outer prim.Shape, from *prim.Array, start int, inner prim.Shape) {
	if len(inner) == 0 || slices.Equal(inner[1:], outer[1:]) {
		copyPart(to, at, from, start, inner.Size())
		return
	}
	for i := range inner[0] {
		copyCorner(to, at+i*outer[1:].Size(), outer[1:], from, start+i*inner[1:].Size(), inner[1:])
	}
}
