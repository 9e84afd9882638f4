package objective_test

import (
	"log/slog"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/objective"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/keras/metrics"
	"github.com/argali-ml/argali/ops"
)

var (
	mse    = losses.Named("mse")
	sparse = losses.Named("sparse_categorical_crossentropy")
)

func softmax(x engine.Tensor) engine.Tensor { return ops.Softmax(x, -1) }

// failure returns the error of making an objective, or else of running a batch.
func failure(b batch, loss engine.Loss, metrics ...engine.Metric) error {
	o, err := newObjective(b, loss, metrics...)
	if err == nil {
		_, err = step(o, b)
	}
	return err
}

func TestMeanDoesNotDependOnBatchSize(t *testing.T) {
	all := batch{predictions: column(0, 0, 0), targets: column(1, 1, 4)}
	for size := 1; size <= 3; size++ {
		var batches []batch
		for start := 0; start < 3; start += size {
			batches = append(batches, all.rows(start, min(start+size, 3)))
		}
		results, _ := run(t, mse, []engine.Metric{metrics.Named("mse")}, batches...)
		wantNear(t, "the loss and the metric", slices.Concat(results[0].Values, results[1].Values), 6, 6)
	}
}

func TestClassWeights(t *testing.T) {
	binary := batch{predictions: column(0, 0), targets: vector(0, 1), activation: ops.Sigmoid, classWeight: map[int]float64{0: 1, 1: 3}}
	results, gradient := run(t, losses.Named("bce"), nil, binary)
	wantNear(t, "the loss and the bias's gradient", append(results[0].Values, float64(gradient[0]+gradient[1])), 2*math.Ln2, -0.5)

	labels := batch{predictions: filled(0, 4, 3), targets: vector(0, 1, 2, 2), activation: softmax, classWeight: map[int]float64{0: 2}}
	oneHot, steps := labels, labels
	oneHot.targets = floats(prim.Shape{4, 3}, 1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 1)
	steps.predictions, steps.targets = filled(0, 2, 2, 3), floats(prim.Shape{2, 2}, 0, 1, 2, 2)
	for _, b := range []batch{labels, oneHot, steps} {
		wantNear(t, "the loss when classes lack weights", []float64{lossOf(t, losses.Named("crossentropy"), b)}, 1.37327)
	}
	labels.weights = vector(2, 1, 1, 0)
	wantNear(t, "the loss with sample weights too", []float64{lossOf(t, sparse, labels)}, 6*math.Log(3)/4)

	labels.classWeight = map[int]float64{3: 1}
	wantError(t, failure(labels, sparse), "class 3", "0 to 2")
	labels.classWeight = map[int]float64{1: math.NaN()}
	wantError(t, failure(labels, sparse), "class 1", "NaN")
}

func TestTargetsDoNotBroadcast(t *testing.T) {
	for _, b := range []batch{
		{predictions: column(1, 2, 3), targets: vector(1, 2, 3)},
		{predictions: vector(1, 2, 3), targets: column(1, 2, 3)},
		{predictions: column(1, 2, 3), targets: prim.Wrap([]int64{1, 2, 3}, prim.Shape{3})},
		{predictions: floats(prim.Shape{1, 3, 1}, 1, 2, 3), targets: floats(prim.Shape{1, 3}, 1, 2, 3), mask: filled(1, 1, 3)},
	} {
		if got := lossOf(t, mse, b); got != 0 {
			t.Errorf("the error of %v against %v is %v, want 0", b.predictions.Type(), b.targets.Type(), got)
		}
	}
	for _, shapes := range [][2]prim.Shape{{{3, 3}, {3}}, {{3, 3}, {3, 1}}, {{3, 1}, {3, 3}}, {{2, 2, 3}, {2, 3, 2}}, {{2, 3, 2}, {2, 1, 2}}} {
		for _, vague := range []bool{false, true} {
			b := batch{predictions: filled(0, shapes[0]...), targets: filled(0, shapes[1]...), vague: vague}
			wantError(t, failure(b, mse), "shape")
			wantError(t, failure(b, nil, &metrics.AUC{}), "shape")
		}
	}
	wantError(t, failure(batch{predictions: filled(0, 2, 3), targets: filled(0, 2, 3), weights: filled(1, 2, 3)}, mse), "weights", "(None, 3)")
}

func TestRowWeightsApplyToAllSteps(t *testing.T) {
	b := batch{predictions: filled(0, 2, 2, 1), targets: floats(prim.Shape{2, 2, 1}, 1, 1, 2, 2), weights: vector(3, 1)}
	wantNear(t, "the mean", []float64{lossOf(t, mse, b)}, 3.5)
	wantNear(t, "the weighted mean", []float64{lossOf(t, &losses.MeanSquaredError{Reduction: "mean_with_sample_weight"}, b)}, 1.75)
}

func TestReductionNone(t *testing.T) {
	results, gradient := run(t, &losses.MeanSquaredError{Reduction: "none"}, nil, batch{predictions: column(1, 3), targets: column(0, 0)})
	wantNear(t, "the loss and the gradient", append(results[0].Values, float64(gradient[0]), float64(gradient[1])), 5, 2, 6)
}

func TestBadLabelsFailTheStep(t *testing.T) {
	for text, label := range map[string]float32{"99": 99, "-3": -3, "NaN": float32(math.NaN()), "1.5": 1.5, "10": 10} {
		b := batch{predictions: filled(0.1, 2, 10), targets: vector(0, label)}
		for _, loss := range []engine.Loss{
			sparse, &losses.SparseCategoricalCrossentropy{IgnoreClass: new(-1)}, &losses.CategoricalGeneralizedCrossEntropy{},
		} {
			wantError(t, failure(b, loss), "label", text)
		}
		for _, metric := range []engine.Metric{
			metrics.Named("accuracy"), metrics.Named("crossentropy"), &metrics.SparseTopKCategoricalAccuracy{},
			&metrics.MeanIoU{NumClasses: 10, SparseYPred: new(false)},
		} {
			wantError(t, failure(b, nil, metric), "label", text)
		}
	}
	wantError(t, failure(batch{predictions: filled(0.1, 1, 10), targets: prim.Wrap([]int64{1 << 32}, prim.Shape{1})}, sparse), "label")
}

func TestLabelsThatDoNotCountNeedNotBeClasses(t *testing.T) {
	b := batch{predictions: floats(prim.Shape{1, 2, 2}, 0.75, 0.25, 0.5, 0.5), targets: floats(prim.Shape{1, 2}, 0, -1)}
	watched := []engine.Metric{metrics.Named("accuracy"), &metrics.SparseCategoricalCrossentropy{IgnoreClass: new(-1)}}
	want := -math.Log(0.75)
	results, _ := run(t, &losses.SparseCategoricalCrossentropy{IgnoreClass: new(-1)}, watched, b)
	wantNear(t, "with ignore_class the logs", slices.Concat(results[0].Values, results[1].Values, results[2].Values), want, 0.5, want)
	b.mask = floats(prim.Shape{1, 2}, 1, 0)
	results, _ = run(t, sparse, watched, b)
	wantNear(t, "with a mask the logs", slices.Concat(results[0].Values, results[1].Values, results[2].Values), want, 1, want)
	b.mask = filled(0, 1, 2)
	results, gradient := run(t, sparse, watched, b)
	wantNear(t, "with all masked the logs and the gradient", append(results[0].Values, results[1].Values[0], float64(gradient[0])), 0, 0, 0)
}

func TestMistakesComeWithTheirMend(t *testing.T) {
	oneUnit := batch{predictions: column(1, 1)}
	for _, loss := range []engine.Loss{sparse, &losses.CategoricalCrossentropy{}, &losses.CategoricalFocalCrossentropy{}} {
		_, err := newObjective(oneUnit, loss)
		wantError(t, err, `output "y"`, "binary_crossentropy")
	}
	labels := batch{predictions: filled(0.5, 2, 2), targets: vector(0, 1)}
	oneHot := batch{predictions: filled(0.5, 2, 2), targets: filled(0, 2, 2)}
	wantError(t, failure(labels, &losses.CategoricalCrossentropy{}), "use sparse_categorical_crossentropy")
	wantError(t, failure(oneHot, sparse), "use categorical_crossentropy")
	wantError(t, failure(labels, nil, &metrics.CategoricalAccuracy{}), "use sparse_categorical_accuracy")
	wantError(t, failure(oneHot, nil, &metrics.SparseCategoricalAccuracy{}), "use categorical_accuracy")
	wantError(t, failure(labels, nil, &metrics.Precision{}), "one-hot")
	wantError(t, failure(labels, nil, &metrics.F1Score{}), "one-hot")
	wantError(t, failure(labels, nil, &metrics.MeanIoU{NumClasses: 2}), "sparse_y_pred")
	for want, metric := range map[string]engine.Metric{
		`did you mean "mse"`: metrics.Named("msee"), "is nil": (*metrics.AUC)(nil), "class_id is 2": &metrics.Recall{ClassID: new(2)},
		"top_k is 3": &metrics.Precision{TopK: 3}, "num_labels": &metrics.AUC{NumLabels: 2}, "curve": &metrics.AUC{Curve: "x"},
		"3 label weights": &metrics.AUC{LabelWeights: []float64{1, 2, 3}}, "axis 2": &metrics.CosineSimilarity{Axis: 2},
		"target class 2": &metrics.IoU{NumClasses: 2, TargetClassIDs: []int{2}},
	} {
		_, err := newObjective(labels, nil, metric)
		wantError(t, err, want)
	}
	wantError(t, failure(oneHot, &losses.Huber{Reduction: "summ"}), `did you mean "sum"`)
	wantError(t, failure(oneHot, &losses.CategoricalFocalCrossentropy{Alpha: []float64{1, 2, 3}}), "alpha has 3")
	wantError(t, failure(oneHot, losses.Named("accuracy")), "unknown loss")
}

func TestCrossentropyUsesLogits(t *testing.T) {
	// Clipped probabilities would give a loss of 16.1 and no gradient.
	logits, wrong := floats(prim.Shape{1, 2}, 50, -50), floats(prim.Shape{1, 2}, 0, 1)
	asSteps := func(x engine.Tensor) engine.Tensor { return ops.ExpandDims(softmax(x), 1) }
	alongSteps := func(x engine.Tensor) engine.Tensor { return ops.Softmax(ops.ExpandDims(x, 2), 1) }
	for i, c := range []struct {
		loss        engine.Loss
		activation  func(engine.Tensor) engine.Tensor
		targets     *prim.Array
		want, slope float64
	}{
		{sparse, softmax, vector(1), 100, 1},
		{sparse, asSteps, column(1), 100, 1},
		{&losses.SparseCategoricalCrossentropy{Axis: 1}, alongSteps, column(1), 100, 1},
		{&losses.CategoricalCrossentropy{}, softmax, wrong, 100, 1},
		{&losses.BinaryCrossentropy{}, ops.Sigmoid, wrong, 50, 0.5},
		{&losses.BinaryCrossentropy{}, func(x engine.Tensor) engine.Tensor { return ops.ExpandDims(ops.Sigmoid(x), 2) }, wrong, 50, 0.5},
	} {
		results, gradient := run(t, c.loss, nil, batch{predictions: logits, targets: c.targets, activation: c.activation})
		if got := results[0].Values[0]; !near(got, c.want) || !near(float64(gradient[0]), c.slope) {
			t.Errorf("case %d: the loss is %v with the gradient %v, want %v and %v", i, got, gradient[0], c.want, c.slope)
		}
	}
}

func TestTotalsOutgrowFloat32(t *testing.T) {
	o, err := objective.New(nil)
	must(t, err)
	f, err := function.Trace([]function.Input{{}, {}}, false, func(c *engine.Call, in []engine.Tensor) ([]engine.Tensor, error) {
		return nil, o.Track(c, "loss", in[0], in[1])
	})
	must(t, err)
	track := func(value, rows float32) float64 {
		_, err := f.Run(device, function.Step{}, []*prim.Array{prim.Scalar(value), prim.Scalar(rows)})
		must(t, err)
		results, err := o.Results()
		must(t, err)
		return results[0].Values[0]
	}
	got := track(1, 1<<26)
	for range 1001 {
		got = track(3, 1)
	}
	if want := float64(1<<26+3003) / (1<<26 + 1001); got != want {
		t.Errorf("the mean is %v, want %v", got, want)
	}
	if track(float32(math.Inf(1)), 1); !math.IsInf(track(1, 1), 1) {
		t.Error("an infinite total did not stay so")
	}
	if must(t, o.Reset()); track(2, 1) != 2 {
		t.Error("Reset left something behind")
	}
}

func TestTracesShareTheirTotals(t *testing.T) {
	plain := batch{predictions: column(0, 0), targets: prim.Wrap([]uint8{1, 1}, prim.Shape{2})}
	weighted := batch{predictions: column(0), targets: vector(4), weights: prim.Wrap([]int32{2}, prim.Shape{1})}
	results, _ := run(t, nil, []engine.Metric{metrics.Named("mae")}, plain, weighted)
	wantNear(t, "the mean", results[1].Values, 2.5)
}

type faulty struct {
	result func(*engine.Outcome) engine.Tensor
}

func (f *faulty) Loss(o *engine.Outcome) engine.Tensor { return f.result(o) }

func (f *faulty) Measure(o *engine.Outcome) engine.Tensor { return f.result(o) }

type faultySummarizer struct{ faulty }

func (*faultySummarizer) Summarize(t *engine.Totals) []float64 { return t.Sums[9] }

func TestUsersMistakesAreErrors(t *testing.T) {
	b := batch{predictions: column(0), targets: column(0)}
	for want, result := range map[string]func(*engine.Outcome) engine.Tensor{
		"zero Tensor": func(*engine.Outcome) engine.Tensor { return engine.Tensor{} },
		"oops":        func(*engine.Outcome) engine.Tensor { panic("oops") },
	} {
		wantError(t, failure(b, &faulty{result}), "loss faulty", want)
		wantError(t, failure(b, nil, &faulty{result}), "metric faulty", want)
		wantError(t, failure(b, nil, &faultySummarizer{faulty{result}}), "metric faulty_summarizer", want)
	}
	wantError(t, failure(b, nil, &faultySummarizer{faulty{(*engine.Outcome).Targets}}), "known shape")
	o, err := newObjective(b, nil, &faultySummarizer{faulty{func(o *engine.Outcome) engine.Tensor { return ops.Sum(o.Given) }}})
	must(t, err)
	_, err = step(o, b)
	must(t, err)
	_, err = o.Results()
	wantError(t, err, "faulty_summarizer", "out of range")
}

func TestAnActivationThatDefeatsTheLossGetsAWarning(t *testing.T) {
	var log strings.Builder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	want := func(b batch, loss engine.Loss, warning string) {
		t.Helper()
		log.Reset()
		must(t, failure(b, loss))
		if got := log.String(); !strings.Contains(got, warning) || warning == "" && got != "" {
			t.Errorf("the log is %q, want %q", got, warning)
		}
	}
	unit := batch{predictions: column(0, 0), targets: vector(0, 1), activation: softmax}
	want(unit, mse, "softmax of one unit")
	unit.activation = ops.Sigmoid
	want(unit, &losses.BinaryCrossentropy{}, "")
	want(unit, &losses.BinaryCrossentropy{FromLogits: true}, "from_logits")
	classes := batch{predictions: filled(0, 2, 3), targets: vector(0, 1), activation: softmax}
	want(classes, &losses.SparseCategoricalCrossentropy{FromLogits: true}, "from_logits")
}
