package metrics

import (
	"math"
	"slices"
	"strings"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
)

func init() {
	codec.MustRegister[engine.Metric](&AUC{}, codec.Class{Module: "keras.metrics", Aliases: []string{"auc"}, BeforeDecode: plainLabelWeights})
}

// AUC is the area under the ROC or a precision-recall curve, as drawn through a set of thresholds.
type AUC struct {
	Name            string `default:"auc"`
	NumThresholds   int    `default:"200" min:"2"`
	Curve           string `default:"ROC" oneof:"ROC PR PRGAIN roc pr prgain"`
	SummationMethod string `default:"interpolation" oneof:"interpolation minoring majoring Interpolation Minoring Majoring"`
	// Thresholds, if set, take the place of NumThresholds evenly spaced ones.
	Thresholds []float64 `omit:"zero" list:"true" min:"0" max:"1"`
	// MultiLabel averages the areas of the units, rather than drawing one curve for them all.
	MultiLabel bool
	// NumLabels, if set, is the number of units that MultiLabel expects.
	NumLabels int `default:"null" min:"1"`
	// LabelWeights has a weight for each unit.
	LabelWeights []float64 `list:"true" min:"0"`
	// FromLogits puts the predictions through a sigmoid.
	FromLogits bool

	_ struct{}
}

// Measure implements [engine.Metric].
func (m *AUC) Measure(o *engine.Outcome) engine.Tensor {
	if _, p := perUnit(o); m.NumLabels != 0 && p.Err() == nil && (!m.MultiLabel || m.NumLabels != p.Dim(-1)) {
		return engine.Errorf("num_labels is %d, which needs multi_label and as many units; the predictions are %v", m.NumLabels, p)
	}
	return m.sweep().measure(o)
}

// Summarize implements [engine.Summarizer].
func (m *AUC) Summarize(t *engine.Totals) []float64 {
	args := codec.Filled(m)
	curve, method := strings.ToUpper(args.Curve), strings.ToLower(args.SummationMethod)
	var areas []float64
	for _, points := range m.sweep().confusions(t) {
		area := 0.0
		for i := range len(points) - 1 {
			area += strip(curve, method, points[i], points[i+1])
		}
		areas = append(areas, area)
	}
	if !m.MultiLabel {
		return areas
	}
	return []float64{average(areas, m.LabelWeights)}
}

func (m *AUC) sweep() sweep {
	s := sweep{fromLogits: m.FromLogits, separate: m.MultiLabel, unitWeights: m.LabelWeights}
	if len(m.Thresholds) == 0 {
		s.thresholds, s.even, s.open = evenThresholds(codec.Filled(m).NumThresholds), true, true
	} else {
		s.thresholds = slices.Concat([]float64{-epsilon}, slices.Sorted(slices.Values(m.Thresholds)), []float64{1 + epsilon})
	}
	return s
}

// strip returns the area under a curve between a threshold and the next higher one.
func strip(curve, method string, low, high confusion) float64 {
	if curve == "PR" && method == "interpolation" {
		return precisionRecallStrip(low, high)
	}
	right, y0 := low.point(curve)
	left, y1 := high.point(curve)
	switch method {
	case "minoring":
		return (right - left) * min(y0, y1)
	case "majoring":
		return (right - left) * max(y0, y1)
	}
	return (right - left) * (y0 + y1) / 2
}

func (c confusion) point(curve string) (x, y float64) {
	switch {
	case curve == "ROC":
		return ratio(c.falsePositives, c.falsePositives+c.trueNegatives), c.recall()
	case curve == "PR":
		return c.recall(), c.precision()
	case c.truePositives == 0:
		return 0, 1
	}
	// The gains of Flach and Kull (2015) over always answering yes.
	odds := ratio(c.truePositives+c.falseNegatives, c.trueNegatives+c.falsePositives)
	return max(1-odds*c.falseNegatives/c.truePositives, 0), 1 - odds*c.falsePositives/c.truePositives
}

// precisionRecallStrip follows Davis and Goadrich (2006): between two thresholds it is the true positives,
// not the precision, that vary linearly with the predicted positives.
func precisionRecallStrip(low, high confusion) float64 {
	more, fewer := low.truePositives+low.falsePositives, high.truePositives+high.falsePositives
	gained := low.truePositives - high.truePositives
	slope := ratio(gained, max(more-fewer, 0))
	if more > 0 && fewer > 0 {
		gained += (high.truePositives - slope*fewer) * math.Log(more/fewer)
	}
	return ratio(slope*gained, high.truePositives+high.falseNegatives)
}

// plainLabelWeights takes the label weights out of the tensor that Keras saves them as.
func plainLabelWeights(config *codec.Value) error {
	if weights := config.At("label_weights").At("config", "value"); weights.Kind == codec.List {
		config.Set("label_weights", weights)
	}
	return nil
}
