package data

import (
	"fmt"
	"math"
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
