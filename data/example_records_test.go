package data_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"os"
	"path/filepath"

	"github.com/argali-ml/argali/data"
)

func ExampleImageFolder() {
	photos := data.ImageFolder("flowers", data.ImageFolderOptions{Image: data.ImageOptions{ImageSize: []int{180, 180}}})
	train, held := data.Split(photos, 0.2, data.SplitOptions[data.Example]{Seed: 7, Stratify: data.ByColumn("y")})
	fmt.Println(held.ClassNames())
	for batch, err := range train.Shuffle(math.MaxInt).Batch(32).All(context.Background()) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(batch.Get("x"), batch.Get("y"))
	}
}

func ExampleTFRecord() {
	type reading struct {
		Signal [3]float32 `keras:"signal"`
		Faulty bool       `keras:"faulty,target"`
	}
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "records")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()

	path := filepath.Join(dir, "readings.tfrecord.gz")
	fmt.Println(data.WriteTFRecord(ctx, path, data.FromSlice([]reading{{[3]float32{1, 2, 3}, false}, {[3]float32{9, 0, 9}, true}})))
	for row, err := range data.TFRecord[reading](path, data.TFRecordOptions{}).All(ctx) {
		fmt.Println(row, err)
	}
	// Output:
	// <nil>
	// {[1 2 3] false} <nil>
	// {[9 0 9] true} <nil>
}
