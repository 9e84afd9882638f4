package data_test

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"strings"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/engine"
)

// printAll prints the elements of a dataset, one a line.
func printAll[T any](d data.Dataset[T]) {
	for element, err := range d.All(context.Background()) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(element)
	}
}

func ExampleRandomMap() {
	flipped := data.RandomMap(data.FromSlice([]string{"ab", "cd"}), func(s string, random *rand.Rand) (string, error) {
		if random.IntN(2) == 0 {
			s = s[1:] + s[:1]
		}
		return s, nil
	}, data.Parallel(4))
	first, _ := flipped.At(context.Background(), 1)
	again, _ := flipped.At(context.Background(), 1)
	fmt.Println(first == again)
	// Output: true
}

func ExampleInterleave() {
	lines := data.FromSlice([]string{"a b c", "1 2"})
	printAll(data.Interleave(lines, 2, func(line string) (data.Dataset[string], error) {
		return data.FromSeq(strings.FieldsSeq(line)), nil
	}, data.InterleaveOptions{}))
	// Output:
	// a
	// 1
	// b
	// 2
	// c
}

func ExampleWindow() {
	printAll(data.Window(data.Range(0, 7, 1), 3, data.WindowOptions{Shift: 2, DropRemainder: true}))
	// Output:
	// [0 1 2]
	// [2 3 4]
	// [4 5 6]
}

func ExampleDataset_PaddedBatch() {
	tokens := data.FromSlice([][]int32{{7, 8, 9}, {5}})
	batch, err := tokens.PaddedBatch(2, data.Padding{Column: "x", Value: -1}).At(context.Background(), 0)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(engine.Values[int32](batch.Get("x")))
	// Output: [7 8 9 5 -1 -1] <nil>
}

func ExampleTimeSeries() {
	prices := []float32{10, 11, 12, 13, 14}
	series, _ := engine.NewArray(prices)
	next, _ := engine.NewArray(prices[3:])
	all, err := data.Collect(context.Background(), data.TimeSeries(series, next, 3, data.TimeSeriesOptions{}).Batch(32))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(engine.Values[float32](all.Get("x")))
	fmt.Println(engine.Values[float32](all.Get("y")))
	// Output:
	// [10 11 12 11 12 13] <nil>
	// [13 14] <nil>
}

func ExampleReduce() {
	even := data.Range(0, 10, 1).Filter(func(n int) (bool, error) { return n%2 == 0, nil })
	fmt.Println(data.Reduce(context.Background(), even, 0, func(sum, n int) (int, error) { return sum + n, nil }))
	// Output: 20 <nil>
}
