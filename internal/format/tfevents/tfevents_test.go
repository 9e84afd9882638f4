package tfevents_test

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/argali-ml/argali/internal/format/tfevents"
	"github.com/argali-ml/argali/internal/format/tfevents/eventtest"
	"github.com/argali-ml/argali/internal/prim"
	kit "github.com/argali-ml/argali/internal/testkit"
)

// write logs each step as its own value, and returns the end of the file.
func write(t *testing.T, folder string, from tfevents.Mark, steps ...int64) tfevents.Mark {
	t.Helper()
	file := kit.Must(tfevents.Open(folder, from))
	for _, step := range steps {
		kit.Check(t, file.Write(step, tfevents.Scalar("x", float64(step))))
	}
	kit.Check(t, file.Close())
	return file.Mark()
}

func TestRewind(t *testing.T) {
	for name, c := range map[string]struct {
		damage func(path string, mark tfevents.Mark) error
		want   []int64
		files  int
	}{
		"later events":  {func(string, tfevents.Mark) error { return nil }, []int64{0, 1, 2}, 1},
		"a torn record": {func(path string, m tfevents.Mark) error { return os.Truncate(path, m.Size+5) }, []int64{0, 1, 2}, 1},
		"a lost file":   {func(path string, _ tfevents.Mark) error { return os.Remove(path) }, []int64{2}, 1},
		"an empty file": {func(path string, _ tfevents.Mark) error { return os.Truncate(path, 0) }, []int64{2}, 2},
	} {
		folder := t.TempDir()
		mark := write(t, folder, tfevents.NewMark(), 0, 1)
		write(t, folder, mark, 2, 3, 4)
		kit.Check(t, c.damage(filepath.Join(folder, mark.Name), mark))
		write(t, folder, kit.Must(tfevents.Rewind(folder, mark)), 2)
		if run := eventtest.Read(t, folder); !slices.Equal(run.Steps("x"), c.want) || run.Files != c.files {
			t.Errorf("%s: steps %v in %d files, want %v in %d", name, run.Steps("x"), run.Files, c.want, c.files)
		}
	}
}

func TestRewindCutsOnlyEventFiles(t *testing.T) {
	for _, mark := range []tfevents.Mark{{Name: "model.keras"}, {Name: "events.out.tfevents.1/../../x"}, {Name: "events.out.tfevents.1", Size: -1}} {
		_, err := tfevents.Rewind(t.TempDir(), mark)
		kit.WantError(t, err, "no place in an event file")
	}
}

func TestHistograms(t *testing.T) {
	nan, inf := float32(math.NaN()), float32(math.Inf(1))
	for name, c := range map[string]struct {
		values    []float32
		low, high float64
		counts    map[int]float64
	}{
		"spread":     {[]float32{0, 0.5, 1, 15, 29.5, 30}, 0, 30, map[int]float64{0: 2, 1: 1, 15: 1, 29: 2}},
		"equal":      {[]float32{7, 7}, 7, 7, map[int]float64{29: 2}},
		"not finite": {[]float32{nan, 1, inf, 2, -inf}, 1, 2, map[int]float64{0: 1, 29: 1}},
		"only NaN":   {[]float32{nan}, 0, 0, nil},
		"empty":      {nil, 0, 0, nil},
		"widest":     {[]float32{-math.MaxFloat32, math.MaxFloat32}, -math.MaxFloat32, math.MaxFloat32, map[int]float64{0: 1, 29: 1}},
	} {
		folder := t.TempDir()
		file := kit.Must(tfevents.Open(folder, tfevents.NewMark()))
		kit.Check(t, file.Write(0, tfevents.Histogram("h", prim.Wrap(c.values, prim.Shape{len(c.values)}))))
		kit.Check(t, file.Close())
		rows := eventtest.Read(t, folder).Scalars("h")
		if len(rows) != 90 || rows[0] != c.low || rows[88] != c.high {
			t.Fatalf("%s: got %v", name, rows)
		}
		for i := range 30 {
			if rows[3*i+2] != c.counts[i] {
				t.Errorf("%s: bucket %d holds %v, want %v", name, i, rows[3*i+2], c.counts[i])
			}
		}
	}
}
