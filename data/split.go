package data

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"reflect"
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
	// Key returns what an element belongs to, such as its patient or its document. If it is set, all
	// elements with one key go to the same part, and the fraction is one of the keys. With Stratify,
	// a key counts for the class that most of its elements have.
	Key func(T) (string, error)

	_ struct{}
}

// ByColumn returns a SplitOptions.Stratify or Key that tells apart the distinct values of a column.
func ByColumn(name string) func(Example) (string, error) { return columnName(name).valueIn }

type columnName string

func (name columnName) valueIn(e Example) (string, error) {
	values := raw(e.Get(string(name)))
	switch {
	case values == nil:
		return "", fmt.Errorf("there is no column %q, only %q", name, names(e.Columns))
	case values.DType() == prim.String:
		return fmt.Sprintf("%q", prim.Values[string](values)), nil
	}
	return string(values.Bytes()), nil
}

// needsOnly reports whether f is sure to give for an outline what it gives for the whole element.
// That is known only of ByColumn, which fails if its column is absent.
func needsOnly[T any](f func(T) (string, error), outline T) bool {
	if f == nil {
		return true
	}
	if reflect.ValueOf(f).Pointer() != reflect.ValueOf(ByColumn("")).Pointer() {
		return false
	}
	_, err := f(outline)
	return err == nil
}

// Split holds out a random fraction of d, rounded to whole elements. Neither part may be empty.
//
// Each element belongs to the same part in every pass, also if d is shuffled, and both parts keep
// the order of d. Where d may have other elements in each epoch, as after Shuffle and then Take or
// Batch, or after FlatMap, one pass of it is split and all that is random in it is fixed too: shuffle
// the parts to vary it.
//
// Elements that share rows, as after Repeat or in overlapping windows, would leak from one part into
// the other, so they are refused unless a key is given.
//
// To stratify, to split by key, or if d is not indexed, the first read of a part reads d once more.
func Split[T any](d Dataset[T], fraction float64, options SplitOptions[T]) (train, held Dataset[T]) {
	err := d.checkEnds("Split")
	switch {
	case err != nil:
	case !(fraction > 0 && fraction < 1):
		err = fmt.Errorf("data: Split needs a fraction above 0 and below 1, not %v", fraction)
	case d.sharedBy != "" && options.Key == nil:
		err = fmt.Errorf("data: after %s, elements share rows, which Split would put in both parts: split first, or set a Key", d.sharedBy)
	}
	trainLength, heldLength := unknownLength, unknownLength
	if n, known := d.Len(); known && err == nil && options.Key == nil {
		heldLength, err = heldCount(n, fraction, "elements")
		trainLength = n - heldLength
	}
	if err != nil {
		return failed[T](err), failed[T](err)
	}
	if d.resampled {
		d = d.rearranged(pinned(d, options.Seed), func(p Dataset[packedRow]) Dataset[packedRow] { return pinned(p, options.Seed) })
	}
	s := &split[T]{source: d, fraction: fraction, options: options, lock: make(chan struct{}, 1)}
	return s.part(false, trainLength), s.part(true, heldLength)
}

func heldCount(n int, fraction float64, what string) (int, error) {
	held := int(math.Round(float64(n) * fraction))
	if held == 0 || held == n {
		return 0, fmt.Errorf("data: Split would hold out %d of %d %s at fraction %v, which leaves a part empty", held, n, what, fraction)
	}
	return held, nil
}

// pinned returns a dataset that gives, in every pass, what d gives in the first with this seed.
func pinned[T any](d Dataset[T], seed int64) Dataset[T] {
	pin := func(pass Pass) Pass {
		pass.Seed, pass.Epoch, pass.path = seed, 0, 0
		return pass
	}
	t := d.traits
	t.reordered, t.resampled, t.varied = false, false, false
	pinning := func(read reader[T]) reader[T] {
		return func(ctx context.Context, pass Pass, yield func(int, T) bool) error {
			return read(ctx, pin(pass), yield)
		}
	}
	if d.index == nil {
		return streaming(t, pinning(d.read))
	}
	x := *d.index
	x.order = func(ctx context.Context, pass Pass) (order, error) { return d.index.order(ctx, pin(pass)) }
	x.fetch = func(ids order) reader[T] { return pinning(d.index.fetch(ids)) }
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
	return s.source.rearranged(s.source.stages.part(s.source, s.assignment, heldOut, length), func(p Dataset[packedRow]) Dataset[packedRow] {
		return p.stages.part(p, s.assignment, heldOut, length)
	})
}

// part returns the elements that an assignment holds out, or the others.
func (stagesOf[T]) part(d Dataset[T], assignment func(context.Context) ([]bool, error), heldOut bool, length int) Dataset[T] {
	t := d.traits
	t.length, t.ofFiles = length, false
	if d.index == nil {
		return streaming(t, replayed(func(ctx context.Context, pass Pass, yield func(int, T) bool) error {
			held, err := assignment(ctx)
			if err != nil {
				return err
			}
			return d.each(ctx, pass.sparse(), func(id int, element T) (bool, error) {
				if id >= len(held) {
					return false, fmt.Errorf("data: the dataset has grown since Split counted its %d elements", len(held))
				}
				return held[id] != heldOut || yield(id, element), nil
			})
		}))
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
	var err error
	if s.options.Key != nil {
		s.held, err = s.byKey(ctx)
	} else {
		s.held, err = s.byElement(ctx)
	}
	return s.held, err
}

type member struct{ id, class int }

func (s *split[T]) byElement(ctx context.Context) (_ []bool, err error) {
	var members []member
	if s.options.Stratify == nil && s.source.index != nil {
		var o order
		o, err = s.source.index.order(ctx, Pass{})
		for position := range o.length {
			members = append(members, member{id: o.at(position)})
		}
	} else {
		classes := map[string]int{}
		err = s.survey(ctx, func(id int, class, _ string) { members = append(members, member{id, numberIn(classes, class)}) })
	}
	if err != nil {
		return nil, err
	}
	count, err := heldCount(len(members), s.fraction, "elements")
	if err != nil {
		return nil, err
	}
	return choose(members, count, s.options.Seed), nil
}

// numberIn numbers names in the order in which they are met.
func numberIn(numbers map[string]int, name string) int {
	if _, seen := numbers[name]; !seen {
		numbers[name] = len(numbers)
	}
	return numbers[name]
}

// byKey chooses among the sorted keys, so that the order of the elements does not matter.
func (s *split[T]) byKey(ctx context.Context) ([]bool, error) {
	type keyClass struct{ key, class string }
	ids, votes, leader, last := map[string][]int{}, map[keyClass]int{}, map[string]string{}, 0
	err := s.survey(ctx, func(id int, class, key string) {
		ids[key], last = append(ids[key], id), max(last, id)
		votes[keyClass{key, class}]++
		if lead := votes[keyClass{key, class}] - votes[keyClass{key, leader[key]}]; lead > 0 || lead == 0 && class < leader[key] {
			leader[key] = class
		}
	})
	if err != nil {
		return nil, err
	}
	count, err := heldCount(len(ids), s.fraction, "keys")
	if err != nil {
		return nil, err
	}
	keys, members, classes := slices.Sorted(maps.Keys(ids)), make([]member, len(ids)), map[string]int{}
	for i, key := range keys {
		members[i] = member{i, numberIn(classes, leader[key])}
	}
	held := make([]bool, last+1)
	for i, chosen := range choose(members, count, s.options.Seed) {
		for _, id := range ids[keys[i]] {
			held[id] = chosen
		}
	}
	return held, nil
}

// surveyed returns the source, or its outline if that shows the classes and the keys.
func (s *split[T]) surveyed(ctx context.Context) Dataset[T] {
	if x := s.source.index; x != nil && x.outline != nil {
		outline := indexed(s.source.traits, index[T]{order: x.order, fetch: x.outline})
		if first, err := outline.At(ctx, 0); err == nil && needsOnly(s.options.Stratify, first) && needsOnly(s.options.Key, first) {
			return outline
		}
	}
	return s.source
}

// survey visits the elements of the source with their classes and keys, which are "" if not wanted.
func (s *split[T]) survey(ctx context.Context, visit func(id int, class, key string)) error {
	return s.surveyed(ctx).each(ctx, Pass{}, func(id int, element T) (_ bool, err error) {
		var class, key string
		if s.options.Stratify != nil {
			class, err = call("Stratify", s.options.Stratify, id, element)
		}
		if s.options.Key != nil && err == nil {
			key, err = call("Key", s.options.Key, id, element)
		}
		visit(id, class, key)
		return true, err
	})
}

// choose marks count of the members, spread evenly over the classes. The order in which the members
// and their classes were met does not matter.
func choose(members []member, count int, seed int64) []bool {
	slices.SortFunc(members, func(a, b member) int { return cmp.Compare(a.id, b.id) })
	held := make([]bool, members[len(members)-1].id+1)
	shuffle(members, len(members), generator(Pass{Seed: seed}, 0))

	var classes [][]int
	classOf := map[int]int{}
	for _, m := range members {
		if _, seen := classOf[m.class]; !seen {
			classOf[m.class] = len(classes)
			classes = append(classes, nil)
		}
		classes[classOf[m.class]] = append(classes[classOf[m.class]], m.id)
	}
	// Marks at even steps along the classes give each its share, to within one.
	due := len(members) / 2
	for _, id := range slices.Concat(classes...) {
		if due += count; due >= len(members) {
			held[id] = true
			due -= len(members)
		}
	}
	return held
}
