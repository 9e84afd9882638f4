//go:build ignore

// Tfrecord reads a file of tf.train.Example into structs and writes them to another. tfrecord.py
// builds it from the root of the repository.
//
//	tfrecord FROM TO
package main

import (
	"context"
	"log"
	"os"

	"github.com/argali-ml/argali/data"
)

type row struct {
	ID     int64         `keras:"id"`
	Score  float32       `keras:"score"`
	Name   string        `keras:"name"`
	Grid   [2][2]float32 `keras:"grid"`
	Tokens []int64       `keras:"tokens"`
	Words  []string      `keras:"words"`
	Blob   []byte        `keras:"blob"`
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: tfrecord FROM TO")
	}
	if err := data.WriteTFRecord(context.Background(), os.Args[2], data.TFRecord[row](os.Args[1], data.TFRecordOptions{})); err != nil {
		log.Fatal(err)
	}
}
