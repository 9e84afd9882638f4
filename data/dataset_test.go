package data

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/allocs"
	"github.com/argali-ml/argali/internal/prim"
)

func upTo(n int) []int { return order{length: n}.list() }

func array[T engine.Element](values []T, shape ...int) *engine.Array {
	return (*engine.Array)(prim.Wrap(values, shape))
}

// table returns n rows in which y is the row's number, and x and name follow from it.
func table(n int) Dataset[Example] {
	x, y, name := make([]float32, 2*n), make([]int64, n), make([]string, n)
	for i := range n {
		x[2*i], x[2*i+1], y[i], name[i] = float32(i), float32(-i), int64(i), fmt.Sprint(i)
	}
	return FromColumns(named("x", array(x, n, 2)), named("y", array(y, n)), named("name", array(name, n)))
}

// streamed hides the index and the length of d, as a source that reads a file would lack them.
func streamed[T any](d Dataset[T]) Dataset[T] {
	return streaming(traits{length: unknownLength}, replayed(d.read))
}

func elements[T any](t *testing.T, d Dataset[T], pass Pass) []T {
	t.Helper()
	var all []T
	for element, err := range d.Read(t.Context(), pass) {
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, element)
	}
	return all
}

func firstError[T any](ctx context.Context, d Dataset[T], pass Pass) error {
	for _, err := range d.Read(ctx, pass) {
		if err != nil {
			return err
		}
	}
	return nil
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want one with %q", err, part)
	}
}

// rowNumbers checks that the columns of a batch of table still belong together.
func rowNumbers(t *testing.T, b Batch) []int {
	t.Helper()
	var numbers []int
	x, name := raw(b.Get("x")).Floats(), prim.Values[string](raw(b.Get("name")))
	for i, y := range prim.Values[int64](raw(b.Get("y"))) {
		if x[2*i] != float32(y) || x[2*i+1] != float32(-y) || name[i] != fmt.Sprint(y) {
			t.Fatalf("row %d has x %v and name %q", y, x[2*i:2*i+2], name[i])
		}
		numbers = append(numbers, int(y))
	}
	if rows, err := countRows(b.Columns); err != nil || rows != len(numbers) || !b.Columns[1].Target {
		t.Fatalf("the batch %v is malformed: %v", b, err)
	}
	return numbers
}

// batchNumbers looks at a borrowed batch only when all other goroutines have run as far ahead as they
// can, and at others only after the pass. It must run in a synctest bubble.
func batchNumbers(t *testing.T, d Dataset[Batch], pass Pass) (numbers [][]int) {
	t.Helper()
	if !pass.Borrow {
		for _, b := range elements(t, d, pass) {
			numbers = append(numbers, rowNumbers(t, b))
		}
		return numbers
	}
	for b, err := range d.Read(t.Context(), pass) {
		if err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
		numbers = append(numbers, rowNumbers(t, b))
	}
	return numbers
}

func TestTakeSkipBatchAndResume(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, c := range []struct {
			d    Dataset[Batch]
			skip int
			want string
		}{
			{table(10).Skip(2).Take(5).Batch(2), 0, "[[2 3] [4 5] [6]]"},
			{table(10).Batch(3).Skip(1).Take(2), 0, "[[3 4 5] [6 7 8]]"},
			{table(3).Batch(math.MaxInt), 0, "[[0 1 2]]"},
			{streamed(table(3)).Batch(math.MaxInt), 0, "[[0 1 2]]"},
			{table(3).Take(0).Batch(2), 0, "[]"},
			{table(10).Batch(2).Prefetch(4), 3, "[[6 7] [8 9]]"},
		} {
			if got := fmt.Sprint(batchNumbers(t, c.d, Pass{Skip: c.skip, Borrow: true})); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		}
	})
}

func TestSkippingSeeks(t *testing.T) {
	calls := 0
	d := Map(FromSlice(upTo(100)), func(n int) (int, error) { calls++; return n, nil })
	if got := elements(t, d.Shuffle(100).Batch(10), Pass{Skip: 9}); len(got) != 1 || calls != 10 {
		t.Errorf("%d batches took %d calls, want 1 and 10", len(got), calls)
	}
}

func TestShuffleDependsOnSeedEpochAndStage(t *testing.T) {
	d := FromSlice(upTo(50)).Shuffle(50)
	seen := map[string]bool{fmt.Sprint(upTo(50)): true}
	for _, got := range [][]int{
		elements(t, d, Pass{}), elements(t, d, Pass{Epoch: 1}), elements(t, d, Pass{Seed: 1}),
		elements(t, FromSlice(upTo(50)).Shuffle(1).Shuffle(50), Pass{}),
	} {
		if seen[fmt.Sprint(got)] || !slices.Equal(slices.Sorted(slices.Values(got)), upTo(50)) {
			t.Errorf("%v is not a new permutation", got)
		}
		seen[fmt.Sprint(got)] = true
	}
	for position, n := range elements(t, FromSlice(upTo(50)).Shuffle(4), Pass{}) {
		if n >= position+4 {
			t.Errorf("a buffer of 4 gave element %d at position %d", n, position)
		}
	}
}

func TestAFullShuffleIsUniform(t *testing.T) {
	const epochs, orders = 12000, 24
	d := FromSlice(upTo(4)).Shuffle(math.MaxInt)
	counts := map[[4]int]float64{}
	for epoch := range epochs {
		counts[[4]int(elements(t, d, Pass{Epoch: epoch}))]++
	}
	chiSquare := 0.0
	for _, count := range counts {
		excess := count - epochs/orders
		chiSquare += excess * excess / (epochs / orders)
	}
	// With 23 degrees of freedom, 49.7 is exceeded once in a thousand.
	if len(counts) != orders || chiSquare > 49.7 {
		t.Errorf("%d orders, chi-square %.1f", len(counts), chiSquare)
	}
}

func TestMistakesStick(t *testing.T) {
	good := table(4)
	split := func(fraction float64) Dataset[Example] {
		_, held := Split(good, fraction, SplitOptions[Example]{})
		return held
	}
	two, three := array([]int32{1, 2}, 2), array([]int32{1, 2, 3}, 3)
	for want, d := range map[string]Dataset[Example]{
		"zero value": {},
		"Shuffle needs a buffer of at least 1, not 0": good.Shuffle(0),
		"Take needs":                  good.Take(-1),
		"Skip needs":                  good.Skip(-1),
		"Prefetch needs":              good.Prefetch(0),
		"at most":                     good.Prefetch(math.MaxInt),
		"Map needs":                   Map[Example, Example](good, nil),
		"not NaN":                     split(math.NaN()),
		"not 1":                       split(1),
		"hold out 0 of 4":             split(0.01),
		`"x" has no values`:           FromArrays(nil, two),
		`"y" has 3 rows, but "x" has`: FromArrays(two, three),
		"is a scalar":                 FromArrays(array([]bool{true}), nil),
		"no columns":                  FromColumns(),
		"has no name":                 FromColumns(Column{Values: two}),
		"two columns":                 FromColumns(named("a", two), named("a", two)),
		"x: the tensor is nil":        FromTensors(nil, nil),
	} {
		later, _ := Split(Map(d.Shuffle(2).Take(1), func(e Example) (Example, error) { return e, nil }), 0.5, SplitOptions[Example]{})
		last := later.Batch(2).Prefetch(1)
		wantError(t, last.Err(), want)
		wantError(t, firstError(t.Context(), last, Pass{}), want)
		if _, known := last.Len(); known || last.IsZero() || d.IsZero() != (want == "zero value") {
			t.Errorf("%s: Len or IsZero is wrong", want)
		}
	}
	wantError(t, good.Batch(0).Err(), "Batch needs a size of at least 1, not 0")
	wantError(t, good.Batch(1).Batch(1).Err(), "already batched")
	wantError(t, firstError(t.Context(), good, Pass{Skip: -1}), "not -1")
}

func TestMapNamesTheElementThatFailed(t *testing.T) {
	source := FromSlice(upTo(10))
	for _, d := range []Dataset[int]{source, streamed(source)} {
		for _, fail := range []func() error{func() error { return io.ErrClosedPipe }, func() error { panic(io.ErrClosedPipe) }} {
			mapped := Map(d.Shuffle(10), func(n int) (int, error) {
				if n == 7 {
					return 0, fail()
				}
				return n, nil
			})
			err := firstError(t.Context(), mapped.Batch(2).Shuffle(2).Prefetch(2), Pass{})
			if wantError(t, err, "Map failed on element 7"); !errors.Is(err, io.ErrClosedPipe) {
				t.Errorf("%v does not wrap its cause", err)
			}
		}
	}
	exits := Map(source, func(int) (int, error) { runtime.Goexit(); return 0, nil })
	wantError(t, firstError(t.Context(), exits.Prefetch(1), Pass{}), "ended its goroutine")
}

func TestChangingAnElementLeavesTheSourceAlone(t *testing.T) {
	for _, source := range []Dataset[Example]{table(3), FromSlice(elements(t, table(3), Pass{}))} {
		erased := Map(source, func(e Example) (Example, error) {
			clear(raw(e.Get("x")).Floats())
			return e, nil
		})
		elements(t, erased, Pass{Borrow: true})
		clear(raw(elements(t, source.Batch(3), Pass{})[0].Get("x")).Floats())
		rowNumbers(t, elements(t, source.Batch(3), Pass{})[0])
	}
}

// A bubble fails if a goroutine outlives it.
func TestReadersStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rows := table(100)
		part, _ := Split(streamed(rows), 0.5, SplitOptions[Example]{})
		ahead := rows.Batch(2).Prefetch(2)
		toAhead := func(int) (Dataset[Batch], error) { return ahead, nil }
		for i, d := range []Dataset[Batch]{
			rows.Batch(2), rows.Prefetch(3).Batch(2).Prefetch(2), rows.Batch(2).Prefetch(100), rows.Batch(2).Shuffle(100), part.Batch(2).Take(9),
			Map(rows.Batch(2), same, Parallel(3)), Map(ahead, same, Parallel(3)).RepeatForever(), ahead.Concatenate(ahead),
			Map(Zip(ahead, ahead), firstOf), Sample([]Dataset[Batch]{ahead, ahead}, SampleOptions{}), ahead.Filter(always),
			FlatMap(Range(0, 3, 1).Prefetch(1), toAhead), Interleave(Range(0, 9, 1).Prefetch(1), 3, toAhead, InterleaveOptions{}), ahead.Shard(2, 1),
			Map(rows.Batch(2), same, Parallel(2)).Cache(), ahead.CacheFile(t.TempDir() + "/cache"), Unbatch(ahead).PaddedBatch(1),
			Map(Window(ahead, 2, WindowOptions{}), func(w []Batch) (Batch, error) { return w[0], nil }),
			Map(rows, same, Parallel(2)).Concatenate(rows).Shuffle(200).Batch(2), FromSeq2(ahead.All(t.Context())),
			rows.Prefetch(2).BucketBySequenceLength(func(Example) (int, error) { return 0, nil }, BucketOptions{BatchSizes: []int{2}}),
		} {
			for _, err := range d.All(t.Context()) {
				if err != nil {
					t.Error(err)
				}
				break
			}
			ctx, cancel := context.WithCancel(t.Context())
			var errs []error
			for _, err := range d.All(ctx) {
				synctest.Wait()
				cancel()
				errs = append(errs, err)
			}
			if cancel(); len(errs) != 2 || errs[0] != nil || !errors.Is(errs[1], context.Canceled) {
				t.Errorf("pipeline %d, cancelled after one batch, gave %v", i, errs)
			}
		}
	})
}

func TestBorrowedBatchesAllocateNothing(t *testing.T) {
	rows := table(1003)
	part, _ := Split(rows.Shuffle(1003), 0.2, SplitOptions[Example]{Stratify: ByColumn("y")})
	for i, d := range []Dataset[Example]{rows, rows.Shuffle(1003), rows.Skip(5).Shuffle(50).Take(901), part} {
		batches := d.Batch(8)
		allocations := func(d Dataset[Batch]) float64 {
			return allocs.PerRun(5, func() {
				if err := firstError(t.Context(), d, Pass{Borrow: true}); err != nil {
					t.Fatal(err)
				}
			})
		}
		if first, all := allocations(batches.Take(1)), allocations(batches.Take(1000)); all != first {
			t.Errorf("pipeline %d: one batch allocates %v times, and a whole pass %v", i, first, all)
		}
	}
	for b, err := range rows.Batch(8).Read(t.Context(), Pass{Borrow: true, Skip: 125}) {
		if err != nil || &raw(b.Get("x")).Floats()[0] != &raw(rows.index.table[0].Values).Floats()[2000] {
			t.Error("an unshuffled batch is not a view")
		}
	}
}

func BenchmarkShuffledEpoch(b *testing.B) {
	const rows, features = 60000, 32
	x, y := array(make([]float32, rows*features), rows, features), array(make([]int32, rows), rows)
	d := FromArrays(x, y).Shuffle(rows).Batch(32)
	b.ReportAllocs()
	for b.Loop() {
		if err := firstError(b.Context(), d, Pass{Borrow: true}); err != nil {
			b.Fatal(err)
		}
	}
}
