package data_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/engine"
)

func ExampleFromArrays() {
	x, _ := engine.NewArray(make([]float32, 5*3), 5, 3)
	y, _ := engine.NewArray([]int32{0, 1, 0, 1, 1})
	for batch, err := range data.FromArrays(x, y).Shuffle(5).Batch(2).All(context.Background()) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(batch.Get("x"), batch.Get("y"))
	}
	// Output:
	// float32(2, 3) int32(2,)
	// float32(2, 3) int32(2,)
	// float32(1, 3) int32(1,)
}

func ExampleDataset_Batch() {
	type Customer struct {
		Age     *float32 `keras:"age"`
		Churned bool     `keras:"churn,target"`
	}
	customers := data.FromSlice([]Customer{{Age: new(float32(31))}, {Churned: true}})
	all, err := data.Collect(context.Background(), customers.Batch(32))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(engine.Values[float32](all.Get("age")))
	// Output: [31 NaN] <nil>
}

func ExampleMap() {
	x, _ := engine.NewArray([]uint8{0, 51, 102, 255}, 2, 2)
	scaled := data.Map(data.FromArrays(x, nil), func(e data.Example) (data.Example, error) {
		pixels, err := engine.Values[uint8](e.Get("x"))
		if err != nil {
			return e, err
		}
		shades := make([]float32, len(pixels))
		for i, pixel := range pixels {
			shades[i] = float32(pixel) / 255
		}
		image, err := engine.NewArray(shades, e.Get("x").Shape()...)
		return e.With("x", image), err
	})
	all, err := data.Collect(context.Background(), scaled.Batch(2))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(engine.Values[float32](all.Get("x")))
	// Output: [0 0.2 0.4 1] <nil>
}

func ExampleSplit() {
	x, _ := engine.NewArray(make([]float32, 8))
	y, _ := engine.NewArray([]string{"cat", "cat", "cat", "cat", "dog", "dog", "dog", "dog"})
	options := data.SplitOptions[data.Example]{Seed: 7, Stratify: data.ByColumn("y")}
	train, held := data.Split(data.FromArrays(x, y), 0.25, options)
	fmt.Println(train.Len())

	all, err := data.Collect(context.Background(), held.Batch(8))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(engine.Values[string](all.Get("y")))
	// Output:
	// 6 true
	// [cat dog] <nil>
}

func ExampleNPZ() {
	folder, _ := os.MkdirTemp("", "arrays")
	defer func() { _ = os.RemoveAll(folder) }()
	path := filepath.Join(folder, "train.npz")
	x, _ := engine.NewArray([]float32{1, 2, 3, 4, 5, 6}, 3, 2)
	y, _ := engine.NewArray([]int32{0, 1, 0})
	fmt.Println(data.WriteNPZ(path, data.Column{Name: "x", Values: x}, data.Column{Name: "y", Values: y}))

	for batch, err := range data.NPZ(path, data.FileOptions{}).Batch(2).All(context.Background()) {
		if err != nil {
			fmt.Println(err)
			return
		}
		fmt.Println(batch.Get("x").Shape(), batch.Get("y").Shape())
	}
	// Output:
	// <nil>
	// [2 2] [2]
	// [1 2] [1]
}
