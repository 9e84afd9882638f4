package data

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/argali-ml/argali/internal/prim"
)

// SplitOptions are the options of [Split].
type SplitOptions[T any] struct {
	// Seed decides which elements are held out. The seed and the epoch of a Pass do not.
	Seed int64
	// Stratify returns an element's class. If it is set, each class has the same share held out,
	// to within one element. [ByColumn] makes one for an Example.
	Stratify func(T) (string, error)

	_ struct{}
}

// ByColumn returns a SplitOptions.Stratify whose classes are the distinct values of a column.
func ByColumn(name string) func(Example) (string, error) {
	return func(e Example) (string, error) {
		values := raw(e.Get(name))
		switch {
		case values == nil:
			return "", fmt.Errorf("there is no column %q, only %q", name, names(e.Columns))
		case values.DType() == prim.String:
			return fmt.Sprintf("%q", prim.Values[string](values)), nil
		}
		return string(values.Bytes()), nil
	}
}

// Split holds out a random fraction of d, rounded to whole elements. Neither part may be empty.
//
// Each element belongs to the same part in every pass, also if d is shuffled, and both parts keep
// the order of d. Where d has other elements in each epoch, as after Shuffle and then Take or Batch,
// one pass of it is split and its order is fixed too: shuffle the parts to vary it.
//
// To stratify, or if d is not a source in memory, the first read of a part reads d once more.
func Split[T any](d Dataset[T], fraction float64, options SplitOptions[T]) (train, held Dataset[T]) {
	err := d.Err()
	if err == nil && !(fraction > 0 && fraction < 1) {
		err = fmt.Errorf("data: Split needs a fraction above 0 and below 1, not %v", fraction)
	}
	trainLength, heldLength := unknownLength, unknownLength
	if n, known := d.Len(); known && err == nil {
		heldLength, err = heldCount(n, fraction)
		trainLength = n - heldLength
	}
	if err != nil {
		return failed[T](err), failed[T](err)
	}
	if d.resampled {
		d = d.rearranged(d.pinned(options.Seed), func(p Dataset[packedRow]) Dataset[packedRow] { return p.pinned(options.Seed) })
	}
	s := &split[T]{source: d, fraction: fraction, options: options, lock: make(chan struct{}, 1)}
	return s.part(false, trainLength), s.part(true, heldLength)
}

func heldCount(n int, fraction float64) (int, error) {
	held := int(math.Round(float64(n) * fraction))
	if held == 0 || held == n {
		return 0, fmt.Errorf("data: Split would hold out %d of %d elements at fraction %v, which leaves a part empty", held, n, fraction)
	}
	return held, nil
}

// pinned returns a dataset that gives, in every pass, what d gives in the first with this seed.
func (d Dataset[T]) pinned(seed int64) Dataset[T] {
	pin := func(pass Pass) Pass {
		pass.Seed, pass.Epoch = seed, 0
		return pass
	}
	t := d.traits
	t.reordered, t.resampled = false, false
	if d.index == nil {
		return Dataset[T]{traits: t, read: func(ctx context.Context, pass Pass, yield func(int, T) bool) error {
			return d.read(ctx, pin(pass), yield)
		}}
	}
	x := *d.index
	x.order = func(ctx context.Context, pass Pass) (order, error) { return d.index.order(ctx, pin(pass)) }
	return indexed(t, x)
}

// A split is what the two parts share.
type split[T any] struct {
	source   Dataset[T]
	fraction float64
	options  SplitOptions[T]

	// lock guards held. It is a channel so that waiting for it can be cancelled.
	lock chan struct{}
	held []bool // by id; nil until the first read
}

func (s *split[T]) part(heldOut bool, length int) Dataset[T] {
	return s.source.rearranged(s.source.part(s.assignment, heldOut, length), func(p Dataset[packedRow]) Dataset[packedRow] {
		return p.part(s.assignment, heldOut, length)
	})
}

// part returns the elements that an assignment holds out, or the others.
func (d Dataset[T]) part(assignment func(context.Context) ([]bool, error), heldOut bool, length int) Dataset[T] {
	t := d.traits
	t.length = length
	if d.index == nil {
		return Dataset[T]{traits: t, read: replayed(func(ctx context.Context, pass Pass, yield func(int, T) bool) error {
			held, err := assignment(ctx)
			if err != nil {
				return err
			}
			if pass.ahead > 0 {
				// Elements of the other part would take turns at the buffers that are still in use.
				pass = pass.owned()
			}
			return d.each(ctx, pass, func(id int, element T) (bool, error) {
				if id >= len(held) {
					return false, fmt.Errorf("data: the dataset has grown since Split counted its %d elements", len(held))
				}
				return held[id] != heldOut || yield(id, element), nil
			})
		})}
	}
	x := *d.index
	x.order = func(ctx context.Context, pass Pass) (order, error) {
		held, err := assignment(ctx)
		if err != nil {
			return order{}, err
		}
		o, err := d.index.order(ctx, pass)
		return listed(slices.DeleteFunc(o.list(), func(id int) bool { return held[id] != heldOut })), err
	}
	return indexed(t, x)
}

// assignment returns, by id, which elements are held out.
func (s *split[T]) assignment(ctx context.Context) ([]bool, error) {
	select {
	case s.lock <- struct{}{}:
		defer func() { <-s.lock }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if s.held != nil {
		return s.held, nil
	}
	members, err := s.survey(ctx)
	if err != nil {
		return nil, err
	}
	count, err := heldCount(len(members), s.fraction)
	if err != nil {
		return nil, err
	}
	s.held = choose(members, count, s.options.Seed)
	return s.held, nil
}

type member struct{ id, class int }

// survey lists the elements of the source with their classes.
func (s *split[T]) survey(ctx context.Context) ([]member, error) {
	var members []member
	if s.options.Stratify == nil && s.source.index != nil {
		o, err := s.source.index.order(ctx, Pass{})
		for position := range o.length {
			members = append(members, member{id: o.at(position)})
		}
		return members, err
	}
	classes := map[string]int{}
	err := s.source.each(ctx, Pass{}, func(id int, element T) (_ bool, err error) {
		var key string
		if s.options.Stratify != nil {
			key, err = call("Stratify", s.options.Stratify, id, element)
		}
		if _, seen := classes[key]; !seen {
			classes[key] = len(classes)
		}
		members = append(members, member{id, classes[key]})
		return true, err
	})
	return members, err
}

// choose marks count of the members, spread evenly over the classes. The order in which the members
// and their classes were met does not matter.
func choose(members []member, count int, seed int64) []bool {
	slices.SortFunc(members, func(a, b member) int { return cmp.Compare(a.id, b.id) })
	held := make([]bool, members[len(members)-1].id+1)
	shuffle(members, len(members), generator(Pass{Seed: seed}, 0))

	var groups [][]int
	groupOf := map[int]int{}
	for _, m := range members {
		if _, seen := groupOf[m.class]; !seen {
			groupOf[m.class] = len(groups)
			groups = append(groups, nil)
		}
		groups[groupOf[m.class]] = append(groups[groupOf[m.class]], m.id)
	}
	// Marks at even steps along the groups give each its share, to within one.
	due := len(members) / 2
	for _, id := range slices.Concat(groups...) {
		if due += count; due >= len(members) {
			held[id] = true
			due -= len(members)
		}
	}
	return held
}
