package data_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/engine"
)

func ExampleFromFunc() {
	squares := data.FromFunc(1000, func(i int) (int, error) { return i * i, nil })
	printAll(squares.Skip(998))
	// Output:
	// 996004
	// 998001
}

func ExampleFromSeq() {
	printAll(data.FromSeq(strings.FieldsSeq("read once more")).Take(2))
	// Output:
	// read
	// once
}

func ExampleJSONLines() {
	type event struct {
		Age    float32 `keras:"user.age"`
		Clicks []int32 `keras:"clicks"`
	}
	files := fstest.MapFS{"events.jsonl": {Data: []byte(`{"user": {"age": 31}, "clicks": [4, 2]}`)}}
	printAll(data.JSONLines[event]("events.jsonl", data.JSONLinesOptions{FS: files}))
	// Output: {31 [4 2]}
}

func ExampleTextLines() {
	files := fstest.MapFS{"part-1.txt": {Data: []byte("one\ntwo\n")}, "part-2.txt": {Data: []byte("three\n")}}
	printAll(data.TextLines("part-*.txt", data.TextOptions{FS: files}))
	// Output:
	// one
	// two
	// three
}

func ExampleTextFolder() {
	files := fstest.MapFS{"reviews/bad/1.txt": {Data: []byte("tedious")}, "reviews/good/1.txt": {Data: []byte("a delight")}}
	all, err := data.Collect(context.Background(), data.TextFolder("reviews", data.TextOptions{FS: files}).Batch(32))
	if err != nil {
		log.Fatal(err)
	}
	texts, _ := engine.Values[string](all.Get("x"))
	classes, _ := engine.Values[string](all.Get("y"))
	fmt.Printf("%q %q\n", texts, classes)
	// Output: ["tedious" "a delight"] ["bad" "good"]
}

func ExampleZip() {
	pairs := data.Zip(data.FromSlice([]string{"tedious", "a delight"}), data.Range(0, 2, 1))
	for pair, err := range pairs.All(context.Background()) {
		fmt.Println(pair.First, pair.Second, err)
	}
	// Output:
	// tedious 0 <nil>
	// a delight 1 <nil>
}

// Each epoch has an order of its own, and any can be read again from the middle.
func ExampleDataset_Read() {
	shuffled := data.Range(0, 100, 1).Shuffle(math.MaxInt)
	read := func(pass data.Pass) (order []int) {
		for n, err := range shuffled.Read(context.Background(), pass) {
			if err != nil {
				log.Fatal(err)
			}
			order = append(order, n)
		}
		return order
	}
	third := read(data.Pass{Seed: 7, Epoch: 3})
	fmt.Println(slices.Equal(third, read(data.Pass{Seed: 7, Epoch: 4})))
	fmt.Println(slices.Equal(third[60:], read(data.Pass{Seed: 7, Epoch: 3, Skip: 60})))
	// Output:
	// false
	// true
}
