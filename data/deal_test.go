package data

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"
)

// hands returns how many rows each of two readers gets.
func hands(t *testing.T, d Dataset[Batch]) (rows [2]int) {
	t.Helper()
	for index := range rows {
		pass, err := internals{}.Deal(d, Pass{}, index, len(rows))
		if err != nil {
			t.Fatal(err)
		}
		for _, batch := range elements(t, d, pass) {
			rows[index] += batch.Rows()
		}
	}
	return rows
}

func TestFilesAreDealtOut(t *testing.T) {
	type row struct {
		X int64 `keras:"x"`
	}
	// The first reader has the first file and the third.
	fsys := filesOf("0.csv", "x\n1\n2\n", "1.csv", "x\n3\n", "2.csv", "x\n4\n", "0.jsonl", `{"x":1}`+"\n"+`{"x":2}`, "1.jsonl", `{"x":3}`, "2.jsonl", `{"x":4}`,
		"texts/a/0.txt", "p", "texts/a/1.txt", "q", "texts/b/2.txt", "r")
	records := t.TempDir()
	for i, rows := range [][]row{{{1}, {2}}, {{3}}, {{4}}} {
		if err := WriteTFRecord(t.Context(), filepath.Join(records, fmt.Sprint(i)), FromSlice(rows)); err != nil {
			t.Fatal(err)
		}
	}
	table := CSV[Example]("*.csv", CSVOptions{FS: fsys})
	names := ListFiles("*.csv", FileOptions{FS: fsys})
	open := func(name string) (Dataset[Example], error) { return CSV[Example](name, CSVOptions{FS: fsys}), nil }
	for name, c := range map[string]struct {
		batches Dataset[Batch]
		want    [2]int
	}{
		"CSV":         {table.Batch(2), [2]int{3, 1}},
		"stages":      {Map(table, same).Cache().Filter(always).Shuffle(9).Repeat(2).Batch(2).Prefetch(1), [2]int{6, 2}},
		"JSON Lines":  {JSONLines[Example]("*.jsonl", JSONLinesOptions{FS: fsys}).Batch(2), [2]int{3, 1}},
		"TFRecord":    {TFRecord[Example](filepath.Join(records, "*"), TFRecordOptions{}).Batch(2), [2]int{3, 1}},
		"lines":       {TextLines("*.jsonl", TextOptions{FS: fsys}).Batch(2), [2]int{3, 1}},
		"texts":       {TextFolder("texts", TextOptions{FS: fsys}).Shuffle(9).Repeat(2).Batch(2), [2]int{4, 2}},
		"images":      {ImageFiles("root", ImageFolderOptions{FS: filesOf("root/a/0.png", "", "root/a/1.png", "", "root/b/2.png", "")}).Batch(2), [2]int{2, 1}},
		"flat":        {FlatMap(names, open).Batch(2), [2]int{3, 1}},
		"interleaved": {Interleave(names.Shuffle(9), 2, open, InterleaveOptions{}).Batch(2), [2]int{3, 1}},
	} {
		if got := hands(t, c.batches); got != c.want {
			t.Errorf("%s: the readers have %v rows, want %v", name, got, c.want)
		}
	}
	train, _ := Split(table, 0.5, SplitOptions[Example]{})
	needAll := []Dataset[Example]{table.Take(2), table.Skip(1), train, table.Concatenate(table), table.CacheFile(filepath.Join(records, "cache"))}
	if at := slices.IndexFunc(needAll, func(d Dataset[Example]) bool { return d.Batch(1).ofFiles }); at >= 0 {
		t.Errorf("dataset %d is dealt out, though it needs all files", at)
	}
}
