package data_test

import (
	"path/filepath"
	"testing"

	"github.com/argali-ml/argali/data"
	kit "github.com/argali-ml/argali/internal/testkit"
)

func TestRecordsOfManyChunksKeepTheirOrderUpToAFault(t *testing.T) {
	type written struct {
		ID    int64   `keras:"id"`
		Small []int64 `keras:"small"`
	}
	type read struct {
		ID    int64   `keras:"id"`
		Small []uint8 `keras:"small"`
	}
	const bad = 41_234
	rows := make([]written, 50_000)
	for i := range rows {
		rows[i] = written{int64(i), []int64{1, int64(i % 256)}}
	}
	rows[bad].Small[1] = 256
	path := filepath.Join(t.TempDir(), "rows.tfrecord")
	kit.Check(t, data.WriteTFRecord(t.Context(), path, data.FromSlice(rows)))
	records := data.TFRecord[read](path, data.TFRecordOptions{})
	for _, skip := range []int{0, 17_001} {
		next := skip
		var last error
		for row, err := range records.Read(t.Context(), data.Pass{Skip: skip}) {
			if last = err; err != nil {
				break
			}
			if row.ID != int64(next) || row.Small[1] != uint8(next) {
				t.Fatalf("row %d is %v", next, row)
			}
			next++
		}
		if next != bad {
			t.Errorf("the rows ended at %d", next)
		}
		kit.WantError(t, last, "rows.tfrecord", "record 41235", "256 is not from 0 to 255")
	}
	// A reader that leaves before the fault never hears of it.
	kit.Must(data.Collect(t.Context(), records.Take(bad).Batch(1000)))
}
