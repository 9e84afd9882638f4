package tensorboard_test

import (
	"image"
	"image/png"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/format/tfevents/eventtest"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras/tensorboard"
)

func TestValuesAreInTheFileAtOnce(t *testing.T) {
	folder := t.TempDir()
	w := kit.Must(tensorboard.NewWriter(folder))
	defer func() { kit.Check(t, w.Close()) }()
	var writers sync.WaitGroup
	for step := range int64(8) {
		writers.Go(func() {
			if err := w.Scalar("half", step, float64(step)/2); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	kit.Check(t, w.Histogram("ids", 1, kit.Must(engine.NewArray([]int32{3, 33}))))
	kit.Check(t, w.Images("picture", 2, image.NewGray(image.Rect(0, 0, 5, 3))))
	kit.Check(t, w.Text("note\xff", 3, "**bold**"))

	run := eventtest.Read(t, folder)
	if halves := slices.Sorted(slices.Values(run.Scalars("half"))); !slices.Equal(halves, []float64{0, 0.5, 1, 1.5, 2, 2.5, 3, 3.5}) {
		t.Errorf("the scalars are %v", halves)
	}
	if first := run.Scalars("ids")[:3]; !slices.Equal(first, []float64{3, 4, 1}) {
		t.Errorf("the first bucket is %v", first)
	}
	parts := run.Series["picture"][0].Strings
	if size := kit.Must(png.Decode(strings.NewReader(parts[2]))).Bounds().Size(); parts[0]+"x"+parts[1] != "5x3" || size != image.Pt(5, 3) {
		t.Errorf("the picture is %v, and said to be %v", size, parts[:2])
	}
	if note := run.Series["note\ufffd"][0]; note.Step != 3 || note.Plugin != "text" || note.Strings[0] != "**bold**" {
		t.Errorf("the text is %+v", note)
	}
}

func TestMisuse(t *testing.T) {
	_, err := tensorboard.NewWriter("")
	kit.WantError(t, err, "a folder must be named")
	w := kit.Must(tensorboard.NewWriter(t.TempDir()))
	kit.WantError(t, w.Scalar("", 0, 1), "the tag is empty")
	kit.WantError(t, w.Histogram("h", 4, nil), `"h" at step 4`, "numbers")
	kit.WantError(t, w.Histogram("h", 4, kit.Must(engine.NewArray([]string{"a"}))), "numbers")
	kit.WantError(t, w.Images("i", 0), "at least one image")
	kit.WantError(t, w.Images("i", 0, image.NewGray(image.Rectangle{})), "size")
	kit.WantError(t, w.Images("i", 0, (*image.Gray)(nil)), "nil")
	kit.Check(t, w.Close())
	kit.Check(t, w.Close())
	kit.WantError(t, w.Text("t", 0, ""), "closed")
}
