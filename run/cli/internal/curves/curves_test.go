package curves

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/plot/plotter"

	kit "github.com/argali-ml/argali/internal/testkit"
)

var nan, inf = math.NaN(), math.Inf(1)

func epochs(count int) (all []int) {
	for epoch := range count {
		all = append(all, epoch)
	}
	return all
}

func drawn(t *testing.T, h History) image.Image {
	t.Helper()
	var file bytes.Buffer
	kit.Check(t, Write(&file, h))
	return kit.Must(png.Decode(&file))
}

func shows(picture image.Image, ink color.Color) bool {
	size := picture.Bounds().Size()
	for i := range size.X * size.Y {
		if color.RGBAModel.Convert(picture.At(i%size.X, i/size.X)) == ink {
			return true
		}
	}
	return false
}

func TestOddHistoriesAreDrawn(t *testing.T) {
	for name, values := range map[string][]float64{
		"one epoch":                          {0.5},
		"zeros":                              {0, 0},
		"gaps":                               {nan, 1, inf, -inf, 2, 3, math.MaxFloat64},
		"nothing":                            {nan, nan},
		"$\\frac{a\n<b>&\x00\xff \U0001f600": {1e-3, 1e30},
		strings.Repeat("long", 1000):         {1, 1 + 1e-15},
		"":                                   {-1e299, 1e299},
	} {
		picture := drawn(t, History{Epochs: epochs(len(values)), Metrics: map[string][]float64{name: values}})
		if shows(picture, colors[training]) == (name == "nothing") || shows(picture, colors[validation]) {
			t.Errorf("%.20q: the wrong lines are shown", name)
		}
	}
	kit.WantError(t, Write(new(bytes.Buffer), History{}), "empty")
}

func TestPanels(t *testing.T) {
	h := History{Epochs: []int{4, 5, 6, 7}, Validated: []int{5, 7}, Metrics: map[string][]float64{
		"accuracy": {1, 2, 3, 4}, "loss": {4, 3, 2, 1}, "val_loss": {9, 8}, "val_own": {7},
	}}
	for class := range 100 {
		h.Metrics[fmt.Sprintf("f1[%d]", class)] = []float64{0, 0, 0, 0}
	}
	panels, omitted := h.panels()
	var names []string
	for _, p := range panels[:6] {
		names = append(names, p.name)
	}
	if !slices.Equal(names, []string{"loss", "accuracy", "own", "f1[0]", "f1[1]", "f1[2]"}) || len(panels)+omitted != 103 || len(panels) != maxPanels {
		t.Errorf("%d panels, which start with %v, and %d omitted", len(panels), names, omitted)
	}
	if got := panels[0].lines[validation]; !slices.Equal(got, plotter.XYs{{X: 6, Y: 9}, {X: 8, Y: 8}}) {
		t.Errorf("the validation loss is at %v", got)
	}
}

func TestAxesHoldTheValuesAndHaveFewDistinctLabels(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		base := rng.NormFloat64() * math.Pow10(rng.IntN(60)-30)
		other := base * (1 + rng.NormFloat64()*math.Pow10(rng.IntN(30)-15))
		last := float64(1 + rng.IntN(1<<rng.IntN(20)))
		p := kit.Must(panel{lines: [2]plotter.XYs{{{X: 1, Y: base}, {X: last, Y: other}}}}.plot(1, last))
		var labels []string
		for _, tick := range p.Y.Tick.Marker.Ticks(p.Y.Min, p.Y.Max) {
			labels = append(labels, tick.Label)
		}
		epochTicks := len(p.X.Tick.Marker.Ticks(p.X.Min, p.X.Max))
		if count := len(labels); p.Y.Min >= min(base, other) || p.Y.Max <= max(base, other) || count < 2 || count > 9 ||
			len(slices.Compact(labels)) != count || epochTicks < 1 || epochTicks > 9 {
			t.Fatalf("%v and %v over %v epochs: the axis from %v to %v has %q; %d epochs are marked", base, other, last, p.Y.Min, p.Y.Max, labels, epochTicks)
		}
	}
}

func TestTitles(t *testing.T) {
	for name, want := range map[string]string{"größe_loss": "größe_loss", "a\n日": `a\n\u65e5`} {
		if got := title(name, sans(12)); got != want {
			t.Errorf("the title of %q is %q, want %q", name, got, want)
		}
	}
	if got := title("a"+strings.Repeat("W", 500)+"z", sans(12)); !strings.HasPrefix(got, "aW") || !strings.HasSuffix(got, "Wz") || len(got) > 32 {
		t.Errorf("a long name is cut to %q", got)
	}
}
