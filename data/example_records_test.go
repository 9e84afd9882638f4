package data_test

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/png"
	"log"
	"math"
	"os"
	"path/filepath"
	"testing/fstest"

	"github.com/argali-ml/argali/data"
)

func ExampleImageFolder() {
	var photo bytes.Buffer
	if err := png.Encode(&photo, image.NewGray(image.Rect(0, 0, 40, 30))); err != nil {
		log.Fatal(err)
	}
	files := fstest.MapFS{"flowers/rose/1.png": {Data: photo.Bytes()}, "flowers/daisy/1.png": {Data: photo.Bytes()}}

	photos := data.ImageFolder("flowers", data.ImageFolderOptions{FS: files, Image: data.ImageOptions{ImageSize: []int{18, 18}}})
	fmt.Println(photos.ClassNames())
	for batch, err := range photos.Shuffle(math.MaxInt).Batch(32).All(context.Background()) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(batch.Get("x").Shape(), batch.Get("y").Shape())
	}
	// Output:
	// [daisy rose]
	// [2 18 18 3] [2]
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
