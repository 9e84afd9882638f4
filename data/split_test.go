package data

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
)

func sorted(numbers []int) []int { return slices.Sorted(slices.Values(numbers)) }

func TestSplitPartsNeverShareARow(t *testing.T) {
	source := FromSlice(upTo(100))
	_, plain := Split(source, 0.2, SplitOptions[int]{Seed: 3})
	for name, c := range map[string]struct {
		d         Dataset[int]
		resampled bool
	}{
		"shuffled":         {source.Shuffle(100), false},
		"shuffled stream":  {streamed(source).Shuffle(30).Prefetch(2), false},
		"resampled":        {FromSlice(upTo(300)).Shuffle(300).Take(100), true},
		"resampled stream": {streamed(FromSlice(upTo(300))).Shuffle(300).Skip(200), true},
	} {
		train, held := Split(c.d, 0.2, SplitOptions[int]{Seed: 3})
		everTrained, everHeld, orders := map[int]bool{}, map[int]bool{}, map[string]bool{}
		for epoch := range 5 {
			rows := elements(t, train, Pass{Seed: int64(epoch / 2), Epoch: epoch})
			orders[fmt.Sprint(rows)] = true
			for _, n := range rows {
				everTrained[n] = true
			}
			for _, n := range elements(t, held, Pass{Epoch: epoch}) {
				if everHeld[n] = true; everTrained[n] {
					t.Errorf("%s: row %d is in both parts", name, n)
				}
			}
		}
		if len(everTrained) != 80 || len(everHeld) != 20 {
			t.Errorf("%s: the parts have %d and %d rows", name, len(everTrained), len(everHeld))
		}
		if !c.resampled && (len(orders) != 5 || !slices.Equal(sorted(elements(t, held, Pass{})), elements(t, plain, Pass{}))) {
			t.Errorf("%s: the shuffle must change the order (%d of 5 differ), and only the order", name, len(orders))
		}
	}
	if _, other := Split(source, 0.2, SplitOptions[int]{Seed: 4}); slices.Equal(elements(t, other, Pass{}), elements(t, plain, Pass{})) {
		t.Error("another seed holds out the same rows")
	}
}

func TestSplitStratifies(t *testing.T) {
	class := func(n int) string { return fmt.Sprint(int(math.Sqrt(float64(n)))) } // of 1, 3, 5 ... rows
	for seed := range int64(50) {
		fraction := 0.05 + float64(seed)/60
		options := SplitOptions[int]{Seed: seed, Stratify: func(n int) (string, error) { return class(n), nil }}
		_, held := Split(FromSlice(upTo(144)).Shuffle(9), fraction, options)
		rows, counts := elements(t, held, Pass{}), map[string]float64{}
		for _, n := range rows {
			counts[class(n)]++
		}
		if n, _ := held.Len(); n != len(rows) || n != int(math.Round(144*fraction)) {
			t.Errorf("fraction %v: Len is %d, and %d were read", fraction, n, len(rows))
		}
		for c := range 12 {
			if got, share := counts[fmt.Sprint(c)], float64((2*c+1)*len(rows))/144; math.Abs(got-share) >= 1 {
				t.Errorf("fraction %v: class %d has %v rows held out, want %.1f", fraction, c, got, share)
			}
		}
	}
}

func TestSplitReportsWhatOnlyReadingShows(t *testing.T) {
	train, _ := Split(table(9), 0.5, SplitOptions[Example]{Stratify: ByColumn("label")})
	wantError(t, firstError(t.Context(), train.Batch(2), Pass{}), `no column "label", only ["x" "y" "name"]`)
	train, _ = Split(streamed(table(1)), 0.2, SplitOptions[Example]{})
	wantError(t, firstError(t.Context(), train, Pass{}), "leaves a part empty")
}

func TestPartsAreReadAtOnce(t *testing.T) {
	train, held := Split(table(200).Shuffle(200), 0.5, SplitOptions[Example]{Stratify: ByColumn("name")})
	var readers sync.WaitGroup
	for _, part := range []Dataset[Example]{train, held, train, held} {
		readers.Go(func() {
			if all, err := Collect(t.Context(), part.Batch(7).Prefetch(2)); err != nil || all.Rows() != 100 {
				t.Errorf("%d rows, error %v", all.Rows(), err)
			}
		})
	}
	readers.Wait()
}

func TestSplitByKeyKeepsEachKeyInOnePart(t *testing.T) {
	key := func(n int) int { return int(math.Sqrt(float64(n))) } // 20 keys, of 1, 3, 5 ... rows
	options := SplitOptions[int]{
		Key: func(n int) (string, error) { return fmt.Sprint(key(n)), nil },
		// Keys 1 to 5 are of one class but for their first row.
		Stratify: func(n int) (string, error) { return fmt.Sprint(key(n) >= 1 && key(n) <= 5 && n != key(n)*key(n)), nil },
	}
	for options.Seed = range int64(20) {
		var chosen []int
		for _, d := range []Dataset[int]{counting(400), Range(399, -1, -1).Shuffle(50), streamed(counting(400)).Repeat(2)} {
			train, held := Split(d, 0.2, options)
			trained, keys := elements(t, train, Pass{Epoch: 1}), []int{}
			for _, n := range elements(t, held, Pass{Epoch: 2}) {
				keys = append(keys, key(n))
			}
			rows := len(trained) + len(keys)
			if keys = slices.Compact(sorted(keys)); chosen == nil {
				chosen = keys
			}
			rare := slices.DeleteFunc(slices.Clone(keys), func(k int) bool { return k < 1 || k > 5 })
			leaks := slices.ContainsFunc(trained, func(n int) bool { return slices.Contains(keys, key(n)) })
			if len(keys) != 4 || len(rare) != 1 || !slices.Equal(keys, chosen) || leaks || rows%400 != 0 {
				t.Fatalf("seed %d: keys %v are held out of %d rows, at first %v; leak %v", options.Seed, keys, rows, chosen, leaks)
			}
		}
	}
}

func TestSplitDoesNotLeakAfterRandomStages(t *testing.T) {
	d := counting(100)
	tossed := RandomMap(d, func(n int, random *rand.Rand) ([]int, error) { return []int{n, random.IntN(2)}, nil })
	for i, d := range []Dataset[int]{
		FlatMap(counting(4), func(n int) (Dataset[int], error) { return Range(25*n, 25*n+25, 1).Shuffle(25), nil }),
		Sample([]Dataset[int]{d.Take(50), d.Skip(50)}, SampleOptions{}),
		d.Take(50).Shuffle(50).Concatenate(d.Skip(50)),
		Map(Zip(d.Shuffle(100), d), firstOf),
		d.Shuffle(100).Shard(2, 0),
		Map(Window(d.Shuffle(100), 2, WindowOptions{}), func(w []int) (int, error) { return w[0], nil }),
		Map(tossed.Filter(func(e []int) (bool, error) { return e[1] == 0, nil }), func(e []int) (int, error) { return e[0], nil }),
	} {
		train, held := Split(d, 0.2, SplitOptions[int]{})
		first := elements(t, held, Pass{})
		for epoch := range 5 {
			if slices.ContainsFunc(elements(t, train.Repeat(2), Pass{Epoch: epoch}), func(n int) bool { return slices.Contains(first, n) }) ||
				!slices.Equal(elements(t, held, Pass{Epoch: epoch}), first) {
				t.Errorf("pipeline %d leaks in epoch %d", i, epoch)
			}
		}
	}
}

func TestSplitRefusesElementsThatShareRows(t *testing.T) {
	d := counting(20)
	for want, source := range map[string]Dataset[string]{
		"after Repeat":     asText(d.Concatenate(d.Repeat(2))),
		"after Window":     asText(Window(d, 3, WindowOptions{Shift: 4, Stride: 2})),
		"after TimeSeries": asText(TimeSeries(array(make([]int32, 9), 9), nil, 2, TimeSeriesOptions{})),
		"that ends":        asText(d.RepeatForever()),
	} {
		train, _ := Split(source, 0.5, SplitOptions[string]{})
		wantError(t, train.Err(), want)
	}
	if train, _ := Split(Window(d, 2, WindowOptions{Shift: 2, Stride: 3}), 0.5, SplitOptions[[]int]{}); train.Err() != nil {
		t.Errorf("windows that only interlock: %v", train.Err())
	}
}
