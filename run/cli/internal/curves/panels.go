package curves

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/plot/plotter"
)

// History is what there is to draw. Epochs count from 0, and are shown counted from 1.
type History struct {
	// Epochs are those that were run, and Validated those that the "val_" metrics belong to.
	Epochs, Validated []int
	Metrics           map[string][]float64
}

var errNothing = errors.New("the history is empty")

const (
	training = iota
	validation
)

// maxPanels keeps a score for each of a thousand classes from making a picture too large to open.
const maxPanels = 24

// panel is one metric.
type panel struct {
	name  string
	lines [2]plotter.XYs
}

// panels returns the loss, then the other single metrics, then the elements of those with several values.
func (h History) panels() (panels []panel, omitted int) {
	byName := map[string]panel{}
	for key, values := range h.Metrics {
		name, part, epochs := key, training, h.Epochs
		if rest, ok := strings.CutPrefix(key, "val_"); ok {
			name, part = rest, validation
			if len(values) <= len(h.Validated) {
				epochs = h.Validated
			}
		}
		// A history does not say which epochs lack a value. A log that began late is the likeliest case.
		count := min(len(epochs), len(values))
		if count == 0 {
			continue
		}
		p := byName[name]
		p.name = name
		for i, value := range values[len(values)-count:] {
			p.lines[part] = append(p.lines[part], plotter.XY{X: float64(epochs[len(epochs)-count+i] + 1), Y: value})
		}
		byName[name] = p
	}
	panels = slices.SortedFunc(maps.Values(byName), func(a, b panel) int {
		stemA, indexA, _ := strings.Cut(a.name, "[")
		stemB, indexB, _ := strings.Cut(b.name, "[")
		return cmp.Or(a.rank()-b.rank(), cmp.Compare(stemA, stemB), len(indexA)-len(indexB), cmp.Compare(a.name, b.name))
	})
	shown := min(len(panels), maxPanels)
	return panels[:shown], len(panels) - shown
}

func (panel panel) rank() int {
	switch {
	case panel.name == "loss":
		return 0
	case !strings.HasSuffix(panel.name, "]"):
		return 1
	}
	return 2
}

// drawable leaves out NaNs and infinities, and what would overflow while the axis is scaled.
func drawable(point plotter.XY) bool { return math.Abs(point.Y) < 1e300 }

// finiteStretches cuts a line where it has no value, so that a gap shows as one.
func finiteStretches(points plotter.XYs) (stretches []plotter.XYs) {
	start := 0
	for i := range len(points) + 1 {
		if i < len(points) && drawable(points[i]) {
			continue
		}
		if i > start {
			stretches = append(stretches, points[start:i])
		}
		start = i + 1
	}
	return stretches
}

func (panel panel) missing() (count int) {
	for _, point := range slices.Concat(panel.lines[:]...) {
		if !drawable(point) {
			count++
		}
	}
	return count
}

// endsLow reports whether the lines leave more room above their ends than below.
func (panel panel) endsLow(low, high float64) bool {
	above, below := math.Inf(1), math.Inf(1)
	for _, points := range panel.lines {
		for _, point := range points[len(points)*3/4:] {
			if drawable(point) {
				above, below = min(above, high-point.Y), min(below, point.Y-low)
			}
		}
	}
	return above >= below
}
