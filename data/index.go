package data

import "context"

// An index gives random access to a source. Stages that reorder or select elements rearrange
// their ids, and no element is fetched before it is wanted.
type index[T any] struct {
	order func(ctx context.Context, pass Pass) (order, error)
	// open returns the function that fetches the elements of one pass by id.
	open func(pass Pass) func(id int) (T, error)
	// table is set where the elements are the rows of arrays, which Batch then gathers directly.
	table []Column
}

// An order lists the ids that one pass visits. It belongs to that pass, which may rearrange it.
type order struct {
	// ids is nil for a run of consecutive ids, which begins at first.
	ids    []int
	first  int
	length int
}

func listed(ids []int) order { return order{ids: ids, length: len(ids)} }

func (o order) at(position int) int {
	if o.ids == nil {
		return o.first + position
	}
	return o.ids[position]
}

// span returns at most count ids from start on.
func (o order) span(start, count int) order {
	start = min(start, o.length)
	count = min(count, o.length-start)
	if o.ids == nil {
		return order{first: o.first + start, length: count}
	}
	return listed(o.ids[start : start+count])
}

func (o order) list() []int {
	if o.ids != nil {
		return o.ids
	}
	ids := make([]int, o.length)
	for position := range ids {
		ids[position] = o.first + position
	}
	return ids
}

// indexedSource returns the dataset of the elements with ids from 0 up to length.
func indexedSource[T any](length int, table []Column, open func(Pass) func(int) (T, error)) Dataset[T] {
	all := func(context.Context, Pass) (order, error) { return order{length: length}, nil }
	return indexed(traits{length: length}, index[T]{order: all, open: open, table: table})
}

func indexed[T any](t traits, x index[T]) Dataset[T] {
	return Dataset[T]{traits: t, index: &x, read: x.read}
}

func (x *index[T]) read(ctx context.Context, pass Pass, yield func(int, T) bool) error {
	o, err := x.order(ctx, pass)
	if err != nil {
		return err
	}
	fetch := x.open(pass)
	for position := pass.Skip; position < o.length; position++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		id := o.at(position)
		element, err := fetch(id)
		if err != nil || !yield(id, element) {
			return err
		}
	}
	return nil
}

// reindexed returns the elements of d, which has an index, under a changed order.
func (d Dataset[T]) reindexed(t traits, change func(order, Pass) order) Dataset[T] {
	x := *d.index
	x.order = func(ctx context.Context, pass Pass) (order, error) {
		o, err := d.index.order(ctx, pass)
		if err != nil {
			return order{}, err
		}
		return change(o, pass), nil
	}
	return indexed(t, x)
}
