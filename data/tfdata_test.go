package data

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/argali-ml/argali/internal/prim"
)

// nestedText writes an array as fmt writes nested slices.
func nestedText(a *prim.Array) string {
	if len(a.Shape()) == 0 {
		return fmt.Sprint(a.Float64(0))
	}
	rows := make([]string, a.Shape()[0])
	for i := range rows {
		rows[i] = nestedText(a.Rows(i, i+1).Reshaped(a.Shape()[1:]))
	}
	return fmt.Sprint(rows)
}

func asText[T any](d Dataset[T]) Dataset[string] {
	return Map(d, func(element T) (string, error) {
		switch any(element).(type) {
		case Batch, Example:
			return nestedText(raw(get(columnsIn(element), "x"))), nil
		}
		return fmt.Sprint(element), nil
	})
}

func counting(n int) Dataset[int] { return Range(0, n, 1) }

// recordedStages builds the pipelines of tools/fixtures/tfdata.py.
func recordedStages() map[string]func(a []int) Dataset[string] {
	runOf := func(i int) (Dataset[int], error) { return Range(10*i, 10*i+(i*3+2)%4, 1), nil }
	sequences := Map(FromSlice([]int{3, 0, 7, 1, 4, 4, 9, 2, 0, 5, 3, 8}), func(n int) ([]int, error) { return upTo(n + 1)[1:], nil })
	grids := Map(counting(5), func(i int) ([][]int, error) {
		return slices.Repeat([][]int{slices.Repeat([]int{i + 1}, 3-i%2)}, i%3+1), nil
	})
	steps, labels := make([]int32, 12), make([]int32, 12)
	for i := range int32(12) {
		steps[i], labels[i] = i, 100+i
	}
	return map[string]func(a []int) Dataset[string]{
		"range": func(a []int) Dataset[string] { return asText(Range(a[0], a[1], a[2])) },
		"shard": func(a []int) Dataset[string] { return asText(counting(a[0]).Shard(a[1], a[2])) },
		"repeat": func(a []int) Dataset[string] {
			if a[1] < 0 {
				return asText(counting(a[0]).RepeatForever().Take(7))
			}
			return asText(counting(a[0]).Repeat(a[1]).Take(7))
		},
		"concatenate": func(a []int) Dataset[string] { return asText(counting(a[0]).Concatenate(counting(a[1]))) },
		"zip": func(a []int) Dataset[string] {
			return asText(Map(Zip(counting(a[0]), counting(a[1]).Skip(1)), func(p Pair[int, int]) ([]int, error) { return []int{p.First, p.Second}, nil }))
		},
		"flat_map": func(a []int) Dataset[string] { return asText(FlatMap(counting(a[0]), runOf)) },
		"interleave": func(a []int) Dataset[string] {
			return asText(Interleave(counting(a[0]), a[1], runOf, InterleaveOptions{BlockLength: a[2]}))
		},
		"window": func(a []int) Dataset[string] {
			return asText(Window(counting(a[0]), a[1], WindowOptions{Shift: a[2], Stride: a[3], DropRemainder: a[4] == 1}))
		},
		"padded": func(a []int) Dataset[string] {
			return asText(sequences.PaddedBatch(a[0], Padding{Column: "x", Shape: a[1:], Value: 7}))
		},
		"padded_grids": func(a []int) Dataset[string] {
			return asText(grids.PaddedBatch(2, Padding{Column: "x", Shape: a, Value: -1}))
		},
		"unbatch": func(a []int) Dataset[string] { return asText(Unbatch(grids.PaddedBatch(a[0]))) },
		"bucket": func(a []int) Dataset[string] {
			return asText(sequences.BucketBySequenceLength(func(s []int) (int, error) { return len(s), nil }, BucketOptions{
				Boundaries: []int{1, 4, a[2]}, BatchSizes: []int{3, 2, 3, 1}, PadToBoundary: a[0] == 1, DropRemainder: a[1] == 1,
				Padding: []Padding{{Column: "x", Shape: []int{-1}, Value: -1}},
			}))
		},
		"series": func(a []int) Dataset[string] {
			options := TimeSeriesOptions{SequenceStride: a[1], SamplingRate: a[2], StartIndex: a[3], EndIndex: a[4]}
			if a[5] == 0 {
				return asText(TimeSeries(array(steps, 12), nil, a[0], options))
			}
			return asText(Map(TimeSeries(array(steps, 12), array(labels[:a[5]], a[5]), a[0], options), func(e Example) ([]int32, error) {
				return slices.Concat(prim.Values[int32](raw(e.Get("x"))), prim.Values[int32](raw(e.Get("y")))), nil
			}))
		},
	}
}

func TestStagesGiveWhatTFDataGives(t *testing.T) {
	var cases []struct {
		Stage     string
		Arguments []int
		Want      any
	}
	recorded, err := os.ReadFile("testdata/tfdata.json")
	if err == nil {
		err = json.Unmarshal(recorded, &cases)
	}
	if err != nil || len(cases) == 0 {
		t.Fatalf("%d cases: %v", len(cases), err)
	}
	stages := recordedStages()
	for _, c := range cases {
		d := stages[c.Stage](c.Arguments)
		want, succeeds := c.Want.([]any)
		if err := firstError(t.Context(), d, Pass{}); err != nil || !succeeds {
			if (err == nil) != succeeds {
				t.Errorf("%s%v: error %v, want %v", c.Stage, c.Arguments, err, c.Want)
			}
			continue
		}
		if n, known := d.Len(); known && n != len(want) {
			t.Errorf("%s%v: Len is %d, want %d", c.Stage, c.Arguments, n, len(want))
		}
		for skip := range len(want) + 1 {
			if got := elements(t, d, Pass{Skip: skip}); fmt.Sprint(got) != fmt.Sprint(want[skip:]) {
				t.Errorf("%s%v from %d: got %v, want %v", c.Stage, c.Arguments, skip, got, want[skip:])
				break
			}
		}
	}
}
