package data

import (
	"context"
	"fmt"
	"math"
)

// Take returns the first n elements, or all if there are fewer.
//
// After a Shuffle they are other elements in each epoch, so Take and Skip do not keep training
// rows apart from validation rows. [Split] does.
func (d Dataset[T]) Take(n int) Dataset[T] { return d.span("Take", n, 0, n) }

// Skip returns all elements but the first n.
func (d Dataset[T]) Skip(n int) Dataset[T] { return d.span("Skip", n, n, math.MaxInt) }

// span returns at most count elements from start on.
func (d Dataset[T]) span(stage string, argument, start, count int) Dataset[T] {
	if err := d.check(stage, "a count", argument, 0); err != nil {
		return failed[T](err)
	}
	return d.rearranged(d.stages.spanned(d, start, count), func(p Dataset[packedRow]) Dataset[packedRow] { return p.stages.spanned(p, start, count) })
}

func (stagesOf[T]) spanned(d Dataset[T], start, count int) Dataset[T] {
	t := d.byPosition(func(n int) int { return min(max(n-start, 0), count) })
	t.endless = t.endless && count == math.MaxInt
	if d.index != nil {
		return reindexed(d, t, func(o order, _ Pass) order { return o.span(start, count) })
	}
	return streaming(t, func(ctx context.Context, pass Pass, yield func(int, T) bool) error {
		left := count - pass.Skip
		if left <= 0 {
			return nil
		}
		skip := cappedSum(start, pass.Skip)
		return d.read(ctx, pass.from(skip), func(id int, element T) bool {
			left--
			return yield(id, element) && left > 0
		})
	})
}

// Shard returns the elements at positions index, index+count, index+2*count and so on, so that the
// count shards of a dataset have each element once. After a Shuffle, that holds for shards that are
// read with the same seed and epoch.
func (d Dataset[T]) Shard(count, index int) Dataset[T] {
	if err := d.check("Shard", "a count", count, 1); err != nil {
		return failed[T](err)
	}
	if index < 0 || index >= count {
		return failed[T](fmt.Errorf("data: Shard needs an index from 0 to %d, not %d", count-1, index))
	}
	return d.rearranged(d.stages.sharded(d, count, index), func(p Dataset[packedRow]) Dataset[packedRow] { return p.stages.sharded(p, count, index) })
}

func (stagesOf[T]) sharded(d Dataset[T], count, index int) Dataset[T] {
	share := func(n int) int { return groups(max(n-index, 0), count) }
	t := d.byPosition(share)
	if d.listable() {
		return reindexed(d, t, func(o order, _ Pass) order {
			ids := make([]int, share(o.length))
			for i := range ids {
				ids[i] = o.at(index + i*count)
			}
			return listed(ids)
		})
	}
	return streaming(t, func(ctx context.Context, pass Pass, yield func(int, T) bool) error {
		seen := 0
		return d.read(ctx, pass.sparse().from(cappedSum(index, cappedProduct(pass.Skip, count))), func(id int, element T) bool {
			seen++
			return (seen-1)%count != 0 || yield(id, element)
		})
	})
}
