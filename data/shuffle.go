package data

import (
	"context"
	"encoding/binary"
	"math"
	"math/rand/v2"
)

// Shuffle returns the elements in a random order, which is new for each seed and epoch.
//
// Each element is drawn from the next buffer elements not yet drawn, so a buffer of at least the
// dataset's length, such as math.MaxInt, makes all orders equally likely. A buffer below 1 is
// refused. Over a source in memory only row numbers are shuffled, and a large buffer costs nothing.
func (d Dataset[T]) Shuffle(buffer int) Dataset[T] {
	if err := d.check("Shuffle", "a buffer", buffer, 1); err != nil {
		return failed[T](err)
	}
	if err := d.checkEnds("a Shuffle of all elements"); err != nil && buffer == math.MaxInt {
		return failed[T](err)
	}
	return d.rearranged(d.stages.shuffled(d, buffer), func(p Dataset[packedRow]) Dataset[packedRow] { return p.stages.shuffled(p, buffer) })
}

func (stagesOf[T]) shuffled(d Dataset[T], buffer int) Dataset[T] {
	t := d.traits
	t.draws++
	t.reordered = true
	if d.listable() {
		return reindexed(d, t, func(o order, pass Pass) order {
			ids := o.list()
			shuffle(ids, buffer, generator(pass, t.draws))
			return listed(ids)
		})
	}
	return streaming(t, replayed(func(ctx context.Context, pass Pass, yield func(int, T) bool) error {
		return shuffleStream(ctx, d.read, pass, buffer, generator(pass, t.draws), yield)
	}))
}

// generator returns the random numbers of one stage in one pass.
func generator(pass Pass, stage int) *rand.Rand {
	var key [32]byte
	binary.LittleEndian.PutUint64(key[0:], uint64(pass.Seed))
	binary.LittleEndian.PutUint64(key[8:], uint64(pass.Epoch))
	binary.LittleEndian.PutUint64(key[16:], uint64(stage))
	binary.LittleEndian.PutUint64(key[24:], pass.path)
	return rand.New(rand.NewChaCha8(key))
}

// mix returns the nth number of the SplitMix64 generator with the given state.
func mix(state, n uint64) uint64 {
	z := state + (n+1)*0x9e3779b97f4a7c15
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

// draw moves a random one of the first buffer elements to the front.
func draw[T any](waiting []T, buffer int, random *rand.Rand) {
	chosen := random.IntN(min(buffer, len(waiting)))
	waiting[0], waiting[chosen] = waiting[chosen], waiting[0]
}

func shuffle[T any](elements []T, buffer int, random *rand.Rand) {
	for drawn := range elements {
		draw(elements[drawn:], buffer, random)
	}
}

// An item is an element that waits in a queue.
type item[T any] struct {
	id      int
	element T
}

// shuffleStream gives the order that shuffle gives, while holding only buffer elements.
func shuffleStream[T any](ctx context.Context, read reader[T], pass Pass, buffer int, random *rand.Rand, yield func(int, T) bool) error {
	var waiting []item[T]
	wanted := true
	emit := func() {
		draw(waiting, buffer, random)
		next := waiting[0]
		waiting[0] = item[T]{}
		waiting = waiting[1:]
		wanted = yield(next.id, next.element)
	}
	err := read(ctx, pass.owned(), func(id int, element T) bool {
		if waiting = append(waiting, item[T]{id, element}); len(waiting) == buffer {
			emit()
		}
		return wanted
	})
	for err == nil && wanted && len(waiting) > 0 {
		if err = ctx.Err(); err == nil {
			emit()
		}
	}
	return err
}
