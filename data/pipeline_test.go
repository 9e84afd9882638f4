package data

import (
	"crypto/rand"
	"fmt"
	"math"
	mathrand "math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/argali-ml/argali/internal/prim"
)

func same[T any](element T) (T, error) { return element, nil }

func always[T any](T) (bool, error) { return true, nil }

func firstOf[A, B any](p Pair[A, B]) (A, error) { return same(p.First) }

func columnsIn[T any](element T) []Column {
	if e, ok := any(element).(Example); ok {
		return e.Columns
	}
	return any(element).(Batch).Columns
}

// leadingRow returns the number of the first row in an Example or a Batch of table.
func leadingRow[T any](element T) int {
	return int(prim.Values[int64](raw(get(columnsIn(element), "y")))[0])
}

// spoil returns a copy of its argument and then ruins that, as a user's function may.
func spoil[T any](element T) (T, error) {
	kept := copierFor[T]()(element)
	clear(raw(get(columnsIn(element), "x")).Floats())
	return same(kept)
}

// A pipelineMaker chooses stages. Equal seeds choose equal stages.
type pipelineMaker struct {
	t      *testing.T
	random *mathrand.Rand
	folder string
	// counted stays set while each stage can tell its length from that of its input.
	counted bool
}

// randomStages applies some stages that keep the element type, which is Example or Batch.
func randomStages[T any](m *pipelineMaker, d Dataset[T]) Dataset[T] {
	for range m.random.IntN(5) {
		n := 1 + m.random.IntN(30)
		if m.random.IntN(4) > 0 {
			d = countedStage(m, d, n)
		} else {
			d, m.counted = uncountedStage(m, d, n), false
		}
	}
	return d
}

func countedStage[T any](m *pipelineMaker, d Dataset[T], n int) Dataset[T] {
	switch m.random.IntN(16) {
	case 0, 1:
		return d.Shuffle(n)
	case 2:
		return d.Take(n)
	case 3:
		return d.Skip(n / 6)
	case 4:
		return d.Prefetch(1 + n%3)
	case 5:
		return Map(d, spoil, Parallel(1+n%3))
	case 6:
		if d.sharedBy == "" && len(elements(m.t, pinned(d, int64(n)), Pass{})) > 3 {
			d, _ = Split(d, 0.25, SplitOptions[T]{Seed: int64(n)})
		}
		return d
	case 7:
		return d.Shard(1+n%3, n/3%(1+n%3))
	case 8:
		return d.Repeat(1 + n%2)
	case 9:
		return d.RepeatForever().Skip(n).Take(n)
	case 10:
		return d.Concatenate(d.Take(n/4), d.Shuffle(3).Take(n))
	case 11:
		return Map(Zip(d, d.Shuffle(n).Skip(n%2)), func(p Pair[T, T]) (T, error) { return []T{p.First, p.Second}[leadingRow(p.First)%2], nil })
	case 12:
		return d.Cache()
	case 13:
		return d.CacheFile(filepath.Join(m.folder, rand.Text()))
	case 14:
		return Sample([]Dataset[T]{d, d.Take(n)}, SampleOptions{Weights: []float64{3, float64(n % 4)}})
	}
	windows := Window(d, 1+n%3, WindowOptions{Shift: n % 4, Stride: 1 + n%2, DropRemainder: n > 15})
	return Map(windows, func(w []T) (T, error) {
		last, err := spoil(w[len(w)-1])
		clear(raw(get(columnsIn(w[0]), "x")).Floats())
		return last, err
	})
}

func uncountedStage[T any](m *pipelineMaker, d Dataset[T], n int) Dataset[T] {
	expand := func(element T) (Dataset[T], error) {
		part := FromSlice([]T{element, element}).Take(leadingRow(element) % 3).Concatenate(d.Take(n % 3))
		return []Dataset[T]{part, part.Shuffle(2), streamed(part).Prefetch(1)}[n%3], nil
	}
	switch m.random.IntN(7) {
	case 0:
		return d.Filter(func(element T) (bool, error) { return leadingRow(element)%(2+n%3) > 0, nil })
	case 1:
		tossed := RandomMap(d, func(element T, random *mathrand.Rand) (Pair[T, bool], error) {
			return Pair[T, bool]{First: element, Second: random.IntN(4) > 0}, nil
		}, Parallel(1+n%2))
		return Map(tossed.Filter(func(p Pair[T, bool]) (bool, error) { return p.Second, nil }), firstOf)
	case 2:
		return FlatMap(d.Take(8), expand)
	case 3:
		return Interleave(d.Take(8), 1+n%4, expand, InterleaveOptions{BlockLength: 1 + n%2})
	case 4:
		return FromSeq2(d.Read(m.t.Context(), Pass{Borrow: true}))
	case 5:
		return Sample([]Dataset[T]{d, d.RepeatForever()}, SampleOptions{StopOnEmptyDataset: true})
	}
	keys := map[int]bool{}
	for _, element := range elements(m.t, pinned(d, 0), Pass{}) {
		keys[leadingRow(element)/2] = true
	}
	if len(keys) > 3 {
		d, _ = Split(d, 0.25, SplitOptions[T]{Key: func(element T) (string, error) { return fmt.Sprint(leadingRow(element) / 2), nil }})
	}
	return d
}

func (m *pipelineMaker) batched(d Dataset[Example]) Dataset[Batch] {
	switch size := 1 + m.random.IntN(7); m.random.IntN(6) {
	case 0:
		return d.PaddedBatch(size)
	case 1:
		m.counted = false
		length := func(e Example) (int, error) { return leadingRow(e) % 5, nil }
		return d.BucketBySequenceLength(length, BucketOptions{Boundaries: []int{1, 3}, BatchSizes: []int{2, size, 3}, DropRemainder: size > 5})
	case 2:
		m.counted = false
		return randomStages(m, Unbatch(d.Batch(3))).Batch(size)
	default:
		return d.Batch(size)
	}
}

func TestEveryWayOfReadingAPipelineAgrees(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		folder, filled := t.TempDir(), 0
		const seeds = 200
		for seed := range uint64(seeds) {
			rows := table(int(seed % 41))
			build := func(source Dataset[Example]) (Dataset[Batch], bool) {
				m := &pipelineMaker{t, mathrand.New(mathrand.NewPCG(seed, 1)), folder, true}
				d := randomStages(m, m.batched(randomStages(m, source)))
				return d, m.counted
			}
			indexed, counted := build(rows)
			stream, _ := build(streamed(rows))
			pass := Pass{Seed: int64(seed), Epoch: 3}
			want := batchNumbers(t, indexed, pass)
			length := len(want)
			filled += min(length, 1)
			for i, d := range []Dataset[Batch]{indexed, stream} {
				if n, known := d.Len(); known && n != length || !known && counted && i == 0 {
					t.Fatalf("seed %d: Len is %d, %v; read %d", seed, n, known, length)
				}
			}
			// The stream's caches are first met by a pass that skips and borrows.
			for _, pass.Skip = range []int{length / 2, 0, 1, length, math.MaxInt} {
				for _, pass.Borrow = range []bool{true, false} {
					for _, d := range []Dataset[Batch]{indexed, stream} {
						if got, want := batchNumbers(t, d, pass), want[min(pass.Skip, length):]; !slices.EqualFunc(got, want, slices.Equal) {
							t.Fatalf("seed %d, %+v: got %v, want %v", seed, pass, got, want)
						}
					}
				}
			}
		}
		if filled < seeds/2 {
			t.Errorf("only %d pipelines had a batch", filled)
		}
	})
}
