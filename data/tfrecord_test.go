package data

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/argali-ml/argali/engine"
)

// tools/parity/tfrecord.py has TensorFlow write these.
const tensorFlowFile = "testdata/tensorflow.tfrecord"

// recordRow has its fields in the order in which TensorFlow wrote the features.
type recordRow struct {
	Blob   []byte        `keras:"blob"`
	Grid   [2][2]float64 `keras:"grid"`
	ID     int64         `keras:"id,target"`
	Name   string        `keras:"name"`
	Score  float32       `keras:"score"`
	Tokens []int16       `keras:"tokens"`
	Words  []string      `keras:"words"`
}

var tensorFlowRows = []recordRow{
	{[]byte{0, 255}, [2][2]float64{{1, 2}, {3, 4}}, math.MinInt64, "cafe\u0301", 0.5, []int16{1, 300, -1}, []string{"a", ""}},
	{[]byte{128, 1}, [2][2]float64{{5, 6}, {7, 8}}, math.MaxInt64, "", -1.25, nil, []string{"b", "c"}},
}

func written[T any](t *testing.T, name string, rows ...T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := WriteTFRecord(t.Context(), path, FromSlice(rows)); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTensorFlowsRecordsAreReadAndWritten(t *testing.T) {
	// The pattern matches a plain, a gzip and a zlib file.
	all := TFRecord[recordRow](tensorFlowFile+"*", TFRecordOptions{})
	if got := elements(t, all, Pass{Skip: 1}); !reflect.DeepEqual(got, slices.Repeat(tensorFlowRows, 3)[1:]) {
		t.Errorf("got %v", got)
	}
	want, _ := os.ReadFile(tensorFlowFile)
	records := elements(t, TFRecord[[]byte](written(t, "rows.gz", tensorFlowRows...), TFRecordOptions{}), Pass{})
	if got, _ := os.ReadFile(written(t, "raw", records...)); !bytes.Equal(got, want) {
		t.Errorf("wrote %q, want %q", got, want)
	}
}

func TestRecordsAsExamples(t *testing.T) {
	d := TFRecord[Example](tensorFlowFile, TFRecordOptions{
		Target: "id", Drop: []string{"tokens"}, Types: map[string]engine.DType{"blob": engine.Uint8}, Shapes: map[string][]int{"grid": {-1, 2}}})
	batch, err := Collect(t.Context(), d.Batch(2))
	if length, _ := d.Len(); err != nil || length != 2 || !batch.Columns[2].Target {
		t.Fatalf("got %v, length %d, error %v", batch, length, err)
	}
	got := ""
	for _, c := range batch.Columns {
		got += fmt.Sprintln(c.Name, c.Values, valuesOf(raw(c.Values)))
	}
	const want = "blob uint8(2, 2) [0 255 128 1]\ngrid float32(2, 2, 2) [1 2 3 4 5 6 7 8]\nid int64(2,) [-9223372036854775808 9223372036854775807]\n" +
		"name string(2,) [cafe\u0301 ]\nscore float32(2,) [0.5 -1.25]\nwords string(2, 2) [a  b c]\n"
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}

	tokens := TFRecord[Example](tensorFlowFile, TFRecordOptions{Select: []string{"tokens"}, Types: map[string]engine.DType{"tokens": engine.Float32}})
	wantError(t, firstError(t.Context(), tokens.Batch(2), Pass{}), `element 1: column "tokens" is float32(0,), but in earlier rows it is float32(3,)`)
	if got := flattened(t, Unbatch(tokens.PaddedBatch(2))); got != "[1 300 -1] [0 0 0]" {
		t.Errorf("padded: %s", got)
	}
	if got := flattened(t, Unbatch(tokens.Batch(1))); got != "[1 300 -1] []" {
		t.Errorf("one by one: %s", got)
	}
}

func TestMissingFeatures(t *testing.T) {
	path := written(t, "rows",
		Example{}.With("n", array([]int64{3})).With("f", array([]float32{float32(math.NaN())})).With("s", array([]string{"a"})),
		Example{}.With("f", array([]float32{2})))
	type row struct {
		N *int    `keras:"n"`
		F float32 `keras:"f"`
		S *string `keras:"s"`
	}
	got := elements(t, TFRecord[row](path, TFRecordOptions{}), Pass{})
	if *got[0].N != 3 || !math.IsNaN(float64(got[0].F)) || *got[0].S != "a" || got[1] != (row{F: 2}) {
		t.Errorf("got %v", got)
	}
	if got := flattened(t, TFRecord[Example](path, TFRecordOptions{Types: map[string]engine.DType{"n": engine.Float32}})); got != "[NaN][3][a] [2][NaN][]" {
		t.Errorf("got %s", got)
	}
	wantError(t, firstError(t.Context(), TFRecord[Example](path, TFRecordOptions{}), Pass{}), `rows: record 2: feature "n": the value is missing`)
	wantError(t, firstError(t.Context(), TFRecord[Example](path, TFRecordOptions{Target: "s", Drop: []string{"n"}}), Pass{}), "the target is missing")
}

func TestRecordMistakesAreNamed(t *testing.T) {
	type types = map[string]engine.DType
	for want, options := range map[string]TFRecordOptions{
		`there is no column "label"`:                            {Target: "label"},
		`feature "score": its float_list cannot be read as int`: {Types: types{"score": engine.Int32}},
		`record 1: feature "tokens": 300 is not from 0 to 255`:  {Types: types{"tokens": engine.Uint8}},
		`only a single one can be read as uint8`:                {Types: types{"words": engine.Uint8}},
		`it has 4 values, which do not fill the shape [3]`:      {Shapes: map[string][]int{"grid": {3}}},
		`it has 4 values, but is read as a single one`:          {Shapes: map[string][]int{"grid": {}}},
		`only one may be -1`:                                    {Shapes: map[string][]int{"grid": {-1, -1}}},
		`has a shape, but is not read`:                          {Select: []string{"id"}, Shapes: map[string][]int{"grid": {4}}},
	} {
		wantError(t, firstError(t.Context(), TFRecord[Example](tensorFlowFile, options), Pass{}), want)
	}
	wantError(t, TFRecord[[]byte](tensorFlowFile, TFRecordOptions{Target: "id"}).Err(), "are for data.Example")
	wantError(t, TFRecord[[]byte]("testdata/images.json", TFRecordOptions{}).Err(), "not a TFRecord file")
	wantError(t, TFRecord[Example](written[[]byte](t, "none"), TFRecordOptions{}).Err(), "it has no records")
	mixed := written(t, "mixed", Example{}.With("a", array([]float32{1})), Example{}.With("a", array([]string{"1"})))
	wantError(t, TFRecord[Example](mixed, TFRecordOptions{}).Err(), `record 2: feature "a": it is of the kind bytes_list`)

	plain, _ := os.ReadFile(tensorFlowFile)
	zipped, _ := os.ReadFile(tensorFlowFile + ".gz")
	plain[len(plain)-9]++
	options := TFRecordOptions{FS: filesOf("changed", string(plain), "cut", string(zipped[:len(zipped)-5]))}
	wantError(t, firstError(t.Context(), TFRecord[recordRow]("changed", options), Pass{}), "changed: record 2: its content has a bad checksum")
	wantError(t, firstError(t.Context(), TFRecord[recordRow]("cut", options), Pass{}), "cut short")
}

func TestAFailedWriteKeepsTheEarlierRecords(t *testing.T) {
	path, failure := written(t, "rows.gz", []byte("old")), errors.New("no more")
	rows := FromFunc(3, func(i int) ([]byte, error) { return []byte("new"), []error{nil, nil, failure}[i] })
	if err := WriteTFRecord(t.Context(), path, rows); !errors.Is(err, failure) {
		t.Errorf("got error %v", err)
	}
	if got := elements(t, TFRecord[[]byte](path, TFRecordOptions{}), Pass{}); fmt.Sprintf("%s", got) != "[old]" {
		t.Errorf("the file has %s", got)
	}
	wantError(t, WriteTFRecord(t.Context(), filepath.Join(path, "under a file"), rows), "under a file")
}

func TestBatchesOfRecordsAllocateLittle(t *testing.T) {
	const rows = 4000
	batches := TFRecord[recordRow](written(t, "rows", slices.Repeat(tensorFlowRows[:1], rows)...), TFRecordOptions{}).Batch(100)
	allocations := testing.AllocsPerRun(1, func() {
		for _, err := range batches.Read(t.Context(), Pass{Borrow: true}) {
			if err != nil {
				t.Fatal(err)
			}
		}
	})
	if allocations > rows/20 {
		t.Errorf("%v allocations for %d rows", allocations, rows)
	}
}
