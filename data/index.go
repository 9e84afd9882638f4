package data

import "context"

// An index gives random access to a source. Stages that reorder or select elements rearrange
// their ids, and no element is fetched before it is wanted.
type index[T any] struct {
	order func(ctx context.Context, pass Pass) (order, error)
	// fetch returns a reader of the elements with the given ids. Its passes skip nothing.
	fetch func(ids order) reader[T]
	// table is set where the elements are the rows of arrays, which Batch then gathers directly.
	table []Column
	// outline, if set, is fetch for examples without the columns that are costly to make.
	outline func(ids order) reader[T]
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

// pick returns the ids at the given positions.
func (o order) pick(positions order) order {
	if positions.ids == nil {
		return o.span(positions.first, positions.length)
	}
	ids := make([]int, positions.length)
	for i, position := range positions.ids {
		ids[i] = o.at(position)
	}
	return listed(ids)
}

// indexedSource returns the dataset of the elements with ids from 0 up to length. open returns the
// function that makes the elements of one pass.
func indexedSource[T any](length int, table []Column, open func(Pass) func(int) (T, error)) Dataset[T] {
	d := numbered(traits{length: length}, func(ids order) reader[T] {
		return func(ctx context.Context, pass Pass, yield func(int, T) bool) error {
			create := open(pass)
			for position := range ids.length {
				if err := ctx.Err(); err != nil {
					return err
				}
				id := ids.at(position)
				element, err := create(id)
				if err != nil || !yield(id, element) {
					return err
				}
			}
			return nil
		}
	})
	d.index.table = table
	return d
}

// numbered returns an indexed dataset whose ids are the positions of its elements.
func numbered[T any](t traits, fetch func(order) reader[T]) Dataset[T] {
	all := func(context.Context, Pass) (order, error) { return order{length: t.length}, nil }
	return indexed(t, index[T]{order: all, fetch: fetch})
}

func indexed[T any](t traits, x index[T]) Dataset[T] {
	return Dataset[T]{traits: t, index: &x, read: x.read, stages: stagesOf[T]{}}
}

func (x *index[T]) read(ctx context.Context, pass Pass, yield func(int, T) bool) error {
	o, err := x.order(ctx, pass)
	if err != nil {
		return err
	}
	return x.fetch(o.span(pass.Skip, o.length))(ctx, pass.from(0), yield)
}

// maxListed bounds the ids that a stage lists for elements that take up no memory themselves.
const maxListed = 1 << 27

// listable reports whether d has an index whose ids fit in memory. Stages stream the others.
func (d Dataset[T]) listable() bool {
	return d.index != nil && (d.index.table != nil || d.length <= maxListed)
}

// addressable reports whether the positions of d can be mapped to those of a dataset made from it.
func (d Dataset[T]) addressable() bool { return d.index != nil && d.length != unknownLength }

// picked returns the elements at the given positions of d, which has an index.
func picked[T any](d Dataset[T], positions order) Dataset[T] {
	return reindexed(d, traits{length: positions.length}, func(o order, _ Pass) order { return o.pick(positions) })
}

// reindexed returns the elements of d, which has an index, under a changed order.
func reindexed[T any](d Dataset[T], t traits, change func(order, Pass) order) Dataset[T] {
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
