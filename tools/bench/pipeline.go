//go:build ignore

// Pipeline reads a file in batches once and prints, as JSON, the rows, the seconds and the peak
// memory. pipeline.py builds it from the root of the repository, against the code there.
//
//	pipeline CASE PATH BATCH SHUFFLE
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/engine"
)

// person has the columns of the table that pipeline.py writes.
type person struct {
	Age          float32  `keras:"age"`
	Work         string   `keras:"work"`
	Weight       float32  `keras:"weight"`
	Education    string   `keras:"education"`
	Years        float32  `keras:"years"`
	Status       string   `keras:"status"`
	Occupation   string   `keras:"occupation"`
	Relationship string   `keras:"relationship"`
	Score        *float32 `keras:"score"`
	Gain         float32  `keras:"gain"`
	Hours        float32  `keras:"hours"`
	Country      string   `keras:"country"`
	Label        int32    `keras:"label,target"`
}

var cases = map[string]func(path string, batch, shuffle int) data.Dataset[data.Batch]{
	"csv": func(path string, batch, shuffle int) data.Dataset[data.Batch] {
		return batched(data.CSV[person](path, data.CSVOptions{}), batch, shuffle)
	},
	"csv-inferred": func(path string, batch, shuffle int) data.Dataset[data.Batch] {
		options := data.CSVOptions{Target: "label", Types: map[string]engine.DType{"label": engine.Int32}}
		return batched(data.CSV[data.Example](path, options), batch, shuffle)
	},
	"tfrecord": func(path string, batch, shuffle int) data.Dataset[data.Batch] {
		return batched(data.TFRecord[person](path, data.TFRecordOptions{}), batch, shuffle)
	},
	"tfrecord-lists": func(path string, batch, shuffle int) data.Dataset[data.Batch] {
		return batched(data.TFRecord[data.Example](path, data.TFRecordOptions{Target: "label"}), batch, shuffle)
	},
	"jpeg": func(path string, batch, shuffle int) data.Dataset[data.Batch] {
		return batched(data.ImageFolder(path, data.ImageFolderOptions{Image: data.ImageOptions{ImageSize: []int{224}}}), batch, shuffle)
	},
}

func batched[T any](rows data.Dataset[T], batch, shuffle int) data.Dataset[data.Batch] {
	if shuffle > 0 {
		rows = rows.Shuffle(shuffle)
	}
	return rows.Batch(batch)
}

func main() {
	if len(os.Args) != 5 || cases[os.Args[1]] == nil {
		log.Fatal("usage: pipeline CASE PATH BATCH SHUFFLE")
	}
	began := time.Now()
	batches := cases[os.Args[1]](os.Args[2], number(os.Args[3]), number(os.Args[4]))
	opened := time.Now()
	rows := 0
	// Fit borrows its batches too.
	for batch, err := range batches.Read(context.Background(), data.Pass{Borrow: true}) {
		if err != nil {
			log.Fatal(err)
		}
		rows += batch.Rows()
	}
	result := map[string]float64{
		"rows": float64(rows), "seconds": time.Since(opened).Seconds(), "open_seconds": opened.Sub(began).Seconds(), "peak_mb": peakMegabytes()}
	if err := json.NewEncoder(os.Stdout).Encode(result); err != nil {
		log.Fatal(err)
	}
}

func number(word string) int {
	n, err := strconv.Atoi(word)
	if err != nil {
		log.Fatal(err)
	}
	return n
}

// peakMegabytes asks Linux. getrusage would count the memory of the parent process as well.
func peakMegabytes() float64 {
	status, err := os.ReadFile("/proc/self/status")
	var kibibytes float64
	if err == nil {
		_, rest, _ := strings.Cut(string(status), "VmHWM:")
		_, err = fmt.Sscan(rest, &kibibytes)
	}
	if err != nil {
		log.Fatal("cannot read the peak memory: ", err)
	}
	return kibibytes * 1024 / 1e6
}
