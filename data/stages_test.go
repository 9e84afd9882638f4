package data

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/argali-ml/argali/internal/prim"
)

func TestAParallelMapRunsSoManyAtOnceAndKeepsTheOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var running, most atomic.Int32
		slow := Map(counting(40), func(n int) (int, error) {
			now := running.Add(1)
			defer running.Add(-1)
			for seen := most.Load(); now > seen && !most.CompareAndSwap(seen, now); seen = most.Load() {
			}
			time.Sleep(time.Duration(1+n*7%5) * time.Second)
			return n, nil
		}, Parallel(4))
		for i, c := range [][2]Dataset[int]{
			{slow, counting(40)},
			{slow.Shuffle(40).Shard(2, 1), counting(40).Shuffle(40).Shard(2, 1)},
		} {
			most.Store(0)
			if got := elements(t, c[0], Pass{}); !slices.Equal(got, elements(t, c[1], Pass{})) || most.Load() != 4 {
				t.Errorf("pipeline %d gave %v, with %d calls at once", i, got, most.Load())
			}
		}
		if _, err := slow.Prefetch(1).At(t.Context(), 3); err != nil || running.Load() != 0 {
			t.Errorf("%d calls outlived the read; error %v", running.Load(), err)
		}
	})
}

func TestRandomNumbersBelongToSeedEpochAndElement(t *testing.T) {
	toss := func(n int, random *rand.Rand) (Pair[int, uint64], error) {
		return Pair[int, uint64]{First: n, Second: random.Uint64()}, nil
	}
	plain, pass := RandomMap(counting(30), toss), Pass{Seed: 5, Epoch: 2}
	want := elements(t, plain, pass)
	for _, p := range elements(t, RandomMap(streamed(counting(30)).Shard(2, 1), toss, Parallel(3)).Shuffle(9), Pass{Seed: 5, Epoch: 2, Skip: 4}) {
		if p != want[p.First] {
			t.Errorf("got %v, want %v", p, want[p.First])
		}
	}
	twice := RandomMap(plain, func(p Pair[int, uint64], random *rand.Rand) (Pair[int, uint64], error) { return toss(p.First, random) })
	seen := map[uint64]bool{}
	for _, p := range slices.Concat(want, elements(t, plain, Pass{Seed: 2, Epoch: 5}), elements(t, plain, Pass{Seed: 5}), elements(t, twice, pass),
		elements(t, plain.Repeat(2).Repeat(2), pass)) {
		if seen[p.Second] {
			t.Fatalf("element %d got a number that another got", p.First)
		}
		seen[p.Second] = true
	}
}

func TestEachRepetitionHasItsOwnOrder(t *testing.T) {
	orders := map[string]bool{}
	for epoch := range 2 {
		for part := range slices.Chunk(elements(t, counting(20).Shuffle(20).Repeat(2).RepeatForever().Take(100), Pass{Epoch: epoch}), 20) {
			if orders[fmt.Sprint(part)] = true; !slices.Equal(sorted(part), upTo(20)) {
				t.Errorf("%v is no permutation", part)
			}
		}
	}
	if len(orders) != 10 {
		t.Errorf("%d of 10 orders differ", len(orders))
	}
}

func TestShardsAndZipsOfAShuffleAgree(t *testing.T) {
	d, pass := counting(23).Shuffle(9), Pass{Seed: 1, Epoch: 4}
	if all := slices.Concat(elements(t, d.Shard(3, 0), pass), elements(t, d.Shard(3, 1), pass), elements(t, d.Shard(3, 2), pass)); !slices.Equal(sorted(all), upTo(23)) {
		t.Errorf("the shards have %v", all)
	}
	for _, b := range elements(t, Zip(d, Map(d.Prefetch(1), same)).Batch(5), pass) {
		if x, y := nestedText(raw(b.Get("x"))), nestedText(raw(b.Get("y"))); x != y || !b.Columns[1].Target {
			t.Errorf("%s is paired with %s", x, y)
		}
	}
}

func TestIndexedDatasetsMakeOnlyWhatIsRead(t *testing.T) {
	calls := 0
	d := FromFunc(1000, func(i int) (int, error) { calls++; return i, nil })
	part, _ := Split(d, 0.5, SplitOptions[int]{})
	toD := func(int) (Dataset[int], error) { return d, nil }
	for i, d := range []Dataset[int]{
		d, d.Shuffle(1000).Shard(2, 1), part, d.Concatenate(d).Shuffle(2000), Map(Zip(d, counting(900)).Shuffle(900), firstOf), d.Take(7).RepeatForever(),
		FlatMap(counting(3), toD), Interleave(counting(3), 2, toD, InterleaveOptions{BlockLength: 3}), Sample([]Dataset[int]{d, d}, SampleOptions{}),
	} {
		want := elements(t, d.Take(401), Pass{})[400]
		calls = 0
		if got, err := d.At(t.Context(), 400); got != want || err != nil || calls != 1 {
			t.Errorf("pipeline %d: got %d, %v in %d calls, want %d in one", i, got, err, calls, want)
		}
	}
	for position, want := range map[int]string{-1: "at least 0", 1000: "below the length, 1000"} {
		_, err := d.At(t.Context(), position)
		wantError(t, err, want)
	}
	_, err := streamed(d).At(t.Context(), 1000)
	wantError(t, err, "ends before position 1000")
}

func TestHugeNumbersDoNotOverflow(t *testing.T) {
	all := counting(math.MaxInt)
	for want, d := range map[string]Dataset[string]{
		"[1 3]":                            asText(all.Shuffle(1).Shard(2, 1).Take(2)),
		"[[0] [1]]":                        asText(Window(counting(2), math.MaxInt, WindowOptions{Shift: 1, Stride: math.MaxInt})),
		"[0 1 0]":                          asText(counting(2).Repeat(math.MaxInt).Take(3)),
		"[]":                               asText(streamed(counting(0)).Repeat(math.MaxInt)),
		"[0 0 1]":                          asText(Interleave(Range(1, 3, 1), math.MaxInt, func(n int) (Dataset[int], error) { return counting(n), nil }, InterleaveOptions{})),
		fmt.Sprint([]int{math.MaxInt, -1}): asText(Range(math.MaxInt, math.MinInt, math.MinInt)),
	} {
		if got := fmt.Sprint(elements(t, d, Pass{})); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestSampleKeepsTheShares(t *testing.T) {
	constant := func(n int) Dataset[int] { return FromSlice([]int{n}).RepeatForever() }
	d := Sample([]Dataset[int]{constant(0), constant(1), constant(2), constant(3)}, SampleOptions{Weights: []float64{1, 0, 6, 3}})
	counts, err := Reduce(t.Context(), d.Take(10000), [4]float64{}, func(counts [4]float64, n int) ([4]float64, error) { counts[n]++; return counts, nil })
	for i, share := range []float64{0.1, 0, 0.6, 0.3} {
		if deviation := math.Sqrt(10000 * share * (1 - share)); err != nil || math.Abs(counts[i]-10000*share) > 4*deviation {
			t.Errorf("counts %v, error %v", counts, err)
		}
	}
	if _, known := d.Len(); known || !d.IsEndless() || slices.Equal(elements(t, d.Take(50), Pass{}), elements(t, d.Take(50), Pass{Epoch: 1})) {
		t.Error("the sample is not endless, or the same in each epoch")
	}
	parts := []Dataset[int]{counting(3), Range(3, 90, 1)}
	if got := elements(t, Sample(parts, SampleOptions{}), Pass{}); !slices.Equal(sorted(got), upTo(90)) {
		t.Errorf("without stopping, got %v", got)
	}
	if got := sorted(elements(t, Sample(parts, SampleOptions{StopOnEmptyDataset: true}), Pass{})); len(got) > 40 || !slices.Equal(got, upTo(len(got))) {
		t.Errorf("with stopping, got %v", got)
	}
}

func TestEveryUserFunctionMayFailOrPanic(t *testing.T) {
	for _, fail := range []func() error{func() error { return io.ErrClosedPipe }, func() error { panic(io.ErrClosedPipe) }} {
		f := func(n int) (int, error) {
			if n == 7 {
				return 0, fail()
			}
			return n, nil
		}
		expand := func(n int) (Dataset[int], error) { _, err := f(n); return counting(1), err }
		keyed, _ := Split(counting(10), 0.5, SplitOptions[int]{Key: func(n int) (string, error) { _, err := f(n); return "", err }})
		source := counting(10)
		_, reduced := Reduce(t.Context(), source, 0, func(_, n int) (int, error) { return f(n) })
		for stage, d := range map[string]Dataset[string]{
			"Map":                    asText(Zip(source, Sample([]Dataset[int]{Map(source, f, Parallel(3)).Cache()}, SampleOptions{}))),
			"RandomMap":              asText(RandomMap(source, func(n int, _ *rand.Rand) (int, error) { return f(n) })),
			"Filter":                 asText(source.Filter(func(n int) (bool, error) { _, err := f(n); return true, err })),
			"FlatMap":                asText(FlatMap(source, expand)),
			"Interleave":             asText(Interleave(source, 2, expand, InterleaveOptions{BlockLength: 2})),
			"FromFunc":               asText(Window(FromFunc(10, f).Repeat(2), 3, WindowOptions{})),
			"Key":                    asText(keyed),
			"Reduce":                 failed[string](reduced),
			"BucketBySequenceLength": asText(source.BucketBySequenceLength(f, BucketOptions{BatchSizes: []int{2}})),
			"FromSeq": asText(FromSeq2(func(yield func(int, error) bool) {
				for n := 0; yield(f(n)); n++ {
				}
			})),
		} {
			err := firstError(t.Context(), d, Pass{})
			if wantError(t, err, stage+" failed on element 7"); !errors.Is(err, io.ErrClosedPipe) {
				t.Errorf("%v does not wrap its cause", err)
			}
		}
	}
	exits := Map(counting(9), func(int) (int, error) { runtime.Goexit(); return 0, nil }, Parallel(2))
	wantError(t, firstError(t.Context(), exits, Pass{}), "ended its goroutine")
}

func TestIteratorsThatMisbehave(t *testing.T) {
	deaf := FromSeq(func(yield func(int) bool) { yield(1); yield(2) })
	if got := elements(t, deaf.Take(1), Pass{}); len(got) != 1 {
		t.Errorf("got %v", got)
	}
	queue := []int{1, 2}
	once := FromSeq(func(yield func(int) bool) { slices.Values(queue)(yield); queue = nil })
	wantError(t, firstError(t.Context(), once.Repeat(2), Pass{}), "used up")

	defer func() {
		if recover() != "the reader's" {
			t.Error("the reader's own panic did not reach it")
		}
	}()
	for _, err := range deaf.All(t.Context()) {
		if err == nil {
			panic("the reader's")
		}
	}
}

func TestAnEndlessSearchHonoursTheContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	never := counting(3).RepeatForever().Filter(func(int) (bool, error) { cancel(); return false, nil })
	if err := firstError(ctx, never, Pass{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestPaddingOfEveryType(t *testing.T) {
	type row struct {
		Words  []string  `keras:"words"`
		Flags  []bool    `keras:"flags"`
		Scores []float32 `keras:"scores"`
		Label  uint8     `keras:"label,target"`
	}
	d := FromSlice([]row{{[]string{"a", "b"}, nil, []float32{1}, 4}, {[]string{"c"}, []bool{false}, nil, 5}})
	b := elements(t, d.PaddedBatch(2, Padding{Column: "words", Text: "-"}, Padding{Column: "flags", Value: 1}, Padding{Column: "scores", Value: math.NaN()}), Pass{})[0]
	got := fmt.Sprint(prim.Values[string](raw(b.Get("words"))), prim.Values[bool](raw(b.Get("flags"))), raw(b.Get("scores")).Floats(), nestedText(raw(b.Get("label"))))
	if want := "[a b c -] [true false] [1 NaN][4 5]"; got != want || !b.Columns[3].Target {
		t.Errorf("got %s, want %s", got, want)
	}
	for want, padding := range map[string]Padding{
		`no column "word"`:           {Column: "word"},
		"padded with Text":           {Column: "words", Value: 1},
		"cannot hold":                {Column: "label", Value: -1},
		"bool cannot hold":           {Column: "flags", Value: 2},
		"does not fit":               {Column: "words", Shape: []int{3, 3}},
		"would be padded to":         {Column: "words", Shape: []int{math.MaxInt}},
		"lengths of 0 or more":       {Column: "words", Shape: []int{-2}},
		"name a column of its own, ": {},
	} {
		wantError(t, firstError(t.Context(), d.PaddedBatch(2, padding), Pass{}), want)
	}
	first := Example{}.With("x", array([]int32{1}, 1))
	for want, second := range map[string]Example{
		"element 1: it has the columns": first.With("y", first.Get("x")),
		`element 1: column "x" is`:      first.With("x", array([]int32{1})),
		`element 1: column "x" has no`:  first.With("x", nil),
	} {
		wantError(t, firstError(t.Context(), FromSlice([]Example{first, second}).PaddedBatch(2), Pass{}), want)
	}
}

func TestTimeSeriesOfRowsBatchesWhenBorrowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := TimeSeries(array([]int32{0, 1, 10, 11, 20, 21, 30, 31}, 4, 2), array([]string{"a", "b", "c"}, 3, 1), 2, TimeSeriesOptions{SamplingRate: 2})
		all, err := Collect(t.Context(), d.Prefetch(1).Batch(2))
		if err != nil || nestedText(raw(all.Get("x"))) != "[[[0 1] [20 21]] [[10 11] [30 31]]]" || fmt.Sprint(prim.Values[string](raw(all.Get("y")))) != "[a b]" {
			t.Errorf("got %v, %v", all, err)
		}
	})
}

func TestMistakesInStagesAreNamed(t *testing.T) {
	d, series := counting(9), array(make([]float32, 5), 5)
	endless, two := d.RepeatForever(), []Dataset[int]{d, d}
	bucketed := func(o BucketOptions) error { return d.BucketBySequenceLength(same, o).Err() }
	_, reduced := Reduce(t.Context(), endless, 0, func(a, b int) (int, error) { return a + b, nil })
	_, collected := Collect(t.Context(), endless.Batch(2))
	for want, err := range map[string]error{
		"Parallel needs":             Map(d, same, Parallel(-1)).Err(),
		"more than once":             Map(d, same, Parallel(2), Parallel(3)).Err(),
		"Filter needs a function":    d.Filter(nil).Err(),
		"FlatMap needs a function":   FlatMap[int, int](d, nil).Err(),
		"the zero Dataset":           firstError(t.Context(), FlatMap(d, func(int) (Dataset[int], error) { return Dataset[int]{}, nil }), Pass{}),
		"not 0 and 1":                Interleave(d, 0, func(int) (Dataset[int], error) { return d, nil }, InterleaveOptions{}).Err(),
		"Repeat needs":               d.Repeat(-1).Err(),
		"index from 0 to 1, not 2":   d.Shard(2, 2).Err(),
		"Window needs a stride":      Window(d, 2, WindowOptions{Stride: -1}).Err(),
		"Range would have":           Range(math.MinInt, math.MaxInt, 1).Err(),
		"FromFunc needs a length":    FromFunc(-1, same[int]).Err(),
		"needs an iterator":          FromSeq[int](nil).Err(),
		"zero value":                 Zip(d, d.Concatenate(Dataset[int]{})).Err(),
		"at least one dataset":       Sample[int](nil, SampleOptions{}).Err(),
		"2 datasets, but 1 weights":  Sample(two, SampleOptions{Weights: []float64{1}}).Err(),
		"not [1 NaN]":                Sample(two, SampleOptions{Weights: []float64{1, math.NaN()}}).Err(),
		"must rise":                  bucketed(BucketOptions{Boundaries: []int{2, 2}, BatchSizes: []int{1, 1, 1}}),
		"need 2 batch sizes":         bucketed(BucketOptions{Boundaries: []int{2}}),
		"PadToBoundary needs":        bucketed(BucketOptions{BatchSizes: []int{1}, PadToBoundary: true}),
		"stretches over 6 rows":      TimeSeries(series, nil, 6, TimeSeriesOptions{}).Err(),
		"not at 0 and 6":             TimeSeries(series, nil, 1, TimeSeriesOptions{EndIndex: 6}).Err(),
		"Reduce needs a dataset":     reduced,
		"Collect needs a dataset":    collected,
		"Cache needs a dataset that": endless.Cache().Err(),
		"Shuffle of all elements":    endless.Shuffle(math.MaxInt).Err(),
	} {
		wantError(t, err, want)
	}
}
