package keras_test

import (
	"bytes"
	"io"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/initializers"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/keras/metrics"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/optimizers"
)

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func numbers(t *testing.T, name string, values ...float32) data.Column {
	t.Helper()
	a, err := keras.NewArray(values, len(values), 1)
	noError(t, err)
	return data.Column{Name: name, Values: a}
}

// twoHeads predicts a price of 0 and two kinds as equally likely, for prices of 2 and 4 and the kinds 0 and 1.
func twoHeads(t *testing.T) (*keras.Model, data.Dataset[data.Batch]) {
	t.Helper()
	x := keras.Input("x", 1)
	m, err := keras.NewModel(keras.Tensors{x}, keras.Tensors{
		x.Apply(&layers.Dense{Name: "price", Units: 1}), x.Apply(&layers.Dense{Name: "kind", Units: 2, Activation: "softmax"}),
	})
	noError(t, err)
	return m, data.FromColumns(numbers(t, "x", 0, 0), numbers(t, "price", 2, 4), numbers(t, "kind", 0, 1)).Batch(2)
}

func compileFrom(m *keras.Model, yaml string) error {
	v, err := codec.ParseYAML("run.yaml", []byte(yaml))
	if err != nil {
		return err
	}
	options, err := codec.DecodeAs[keras.CompileOptions](nil, v)
	if err != nil {
		return err
	}
	return m.Compile(options)
}

// checkLogs evaluates a model, and again after it has been through a file.
func checkLogs(t *testing.T, m *keras.Model, batches data.Dataset[data.Batch], want keras.Logs) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "model.keras")
	noError(t, m.Save(path))
	loaded, err := keras.Load(path, keras.LoadOptions{})
	noError(t, err)
	for _, m := range []*keras.Model{m, loaded} {
		got, err := m.Evaluate(t.Context(), batches, keras.EvaluateOptions{Progress: io.Discard})
		noError(t, err)
		if !maps.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) < 1e-5 }) {
			t.Errorf("the logs are %v, want %v (loaded: %v)", got, want, m == loaded)
		}
	}
}

func TestCompileSections(t *testing.T) {
	both := keras.Logs{"loss": 5 + math.Ln2, "price_loss": 10, "kind_loss": math.Ln2, "price_mae": 3, "kind_acc": 0.5}
	for yaml, want := range map[string]keras.Logs{
		"{loss: [mse, ce], loss_weights: [0.5, 1], metrics: [[mae], [acc]], jit_compile: true}":               both,
		"{loss: {kind: ce, price: mse}, loss_weights: {price: 0.5}, metrics: {price: mae, kind: [acc]}}":      both,
		"{optimizer: adam, loss: [{MeanSquaredError: }, ce], loss_weights: [0.5, null], metrics: [mae, acc]}": both,
		"{loss: {price: {Huber: {delta: 2}}}, weighted_metrics: {kind: [acc]}}": {
			"loss": 4, "kind_acc": 0.5,
		},
		"{loss: [mae, null], metrics: [acc]}": {
			"loss": 3, "price_acc": 0, "kind_acc": 0.5,
		},
		"{loss: {kind: sparse_categorical_crossentropy}, metrics: {kind: crossentropy}, loss_weights: 2}": {
			"loss": 2 * math.Ln2, "kind_crossentropy": math.Ln2,
		},
		"{loss: {price: mae}, metrics: {price: [mae, mae]}, weighted_metrics: {price: [mae, mae, {Hinge: }]}}": {
			"loss": 3, "price_mae": 3, "price_mae_1": 3, "price_weighted_mae": 3, "price_weighted_mae_1": 3, "price_hinge": 1,
		},
	} {
		m, batches := twoHeads(t)
		noError(t, compileFrom(m, yaml))
		checkLogs(t, m, batches, want)
	}
}

func TestCompileKerasFunctions(t *testing.T) {
	m, batches := twoHeads(t)
	noError(t, compileFrom(m, `
loss: {class_name: __tuple__, config: {value: [{module: builtins, class_name: function, config: huber}, null]}}
metrics:
  price:
    - {module: builtins, class_name: function, config: huber}
    - class_name: MeanMetricWrapper
      config: {name: off, dtype: float32, fn: {module: builtins, class_name: function, config: mean_absolute_error}}
  kind: {module: builtins, class_name: function, config: sparse_top_k_categorical_accuracy}`))
	checkLogs(t, m, batches, keras.Logs{"loss": 2.5, "price_huber": 2.5, "price_off": 3, "kind_sparse_top_k_categorical_accuracy": 1})
}

func TestALossAsAMetric(t *testing.T) {
	m, batches := twoHeads(t)
	wrapping := func(fn keras.Loss) keras.CompileOptions {
		return keras.CompileOptions{Outputs: map[string]keras.OutputOptions{
			"price": {Loss: &losses.MeanAbsoluteError{}, Metrics: []keras.Metric{&metrics.MeanMetricWrapper{Name: "huber", Fn: fn}}},
		}}
	}
	noError(t, m.Compile(wrapping(&losses.Huber{})))
	checkLogs(t, m, batches, keras.Logs{"loss": 3, "price_huber": 2.5})
	loaded, err := keras.LoadFrom(bytes.NewReader(savedBytes(t, m)), keras.LoadOptions{})
	noError(t, err)
	checkLogs(t, loaded, batches, keras.Logs{"loss": 3, "price_huber": 2.5})

	wantRefusal(t, m.Compile(wrapping(nil)), "fn")
	wantRefusal(t, m.Compile(wrapping(losses.Named("huber"))), `not the name "huber"`)
	wantRefusal(t, m.Compile(wrapping(&losses.Huber{Reduction: "sum"})), `the reduction "sum"`)
	wantRefusal(t, m.Compile(wrapping(&losses.Huber{Delta: -1})), "delta")
}

func TestCompileRefusals(t *testing.T) {
	for yaml, want := range map[string]string{
		"loss: mse\nmetric: [mae]":                    `run.yaml:2: compile: unknown key "metric"; did you mean "metrics"?`,
		"loss: {prize: mse}":                          `run.yaml:1: loss: the model has no output "prize"; did you mean "price"?`,
		"loss: [mse]":                                 "needs an entry for each of the outputs",
		"{loss: mse, metrics: [[mae], [mae], [mae]]}": "metrics is a list of 3",
		"loss: {Hubr: {delta: 2}}":                    `did you mean "Huber"`,
		"loss: {Huber: {delte: 2}}":                   `did you mean "delta"`,
		"{loss: mse, metrics: [accuraxy]}":            `did you mean "accuracy"`,
		"{loss: mse, loss_weights: [1, .nan]}":        "NaN",
		"loss: categorical_crossentropy":              `output "price": loss categorical_crossentropy: needs a unit for each of at least 2`,
		"[mse]":                                       "must be a map",
	} {
		m, batches := twoHeads(t)
		noError(t, compileFrom(m, "loss: {price: mae}"))
		if err := compileFrom(m, yaml); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives the error %v, want %q", yaml, err, want)
		}
		checkLogs(t, m, batches, keras.Logs{"loss": 3})
	}
	m, _ := twoHeads(t)
	for want, outputs := range map[string]map[string]keras.OutputOptions{
		`did you mean "kind"`: {"kinds": {}}, "but no loss": {"kind": {LossWeight: new(2.0)}},
	} {
		if err := m.Compile(keras.CompileOptions{Outputs: outputs}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, want %q", err, want)
		}
	}
}

func TestOwnLossAndMetricsAreSaved(t *testing.T) {
	noError(t, keras.Register(&Pinball{}, &Within{}, &Bias{}))
	m, batches := twoHeads(t)
	noError(t, m.Compile(keras.CompileOptions{
		Loss: losses.Named("crossentropy"), Metrics: []keras.Metric{metrics.Named("accuracy")},
		Outputs: map[string]keras.OutputOptions{"price": {
			Loss: &Pinball{Quantile: 0.9}, LossWeight: new(0.0), Metrics: []keras.Metric{&Within{Distance: 3}, metrics.Named("Bias")},
		}},
	}))
	checkLogs(t, m, batches, keras.Logs{
		"loss": math.Ln2, "price_loss": 2.7, "kind_loss": math.Ln2,
		"price_accuracy": 0, "kind_accuracy": 0.5, "price_within": 0.5, "price_Bias": -1,
	})
}

func TestClassWeightsInFit(t *testing.T) {
	x, y := numbers(t, "x", 0, 0), numbers(t, "y", 0, 1)
	path := filepath.Join(t.TempDir(), "rows.npz")
	noError(t, data.WriteNPZ(path, x, y))
	type row struct {
		X float32 `keras:"x"`
		Y bool    `keras:"y,target"`
	}
	for name, batches := range map[string]data.Dataset[data.Batch]{
		"arrays":  data.FromArrays(x.Values, y.Values).Batch(2),
		"a file":  data.NPZ(path, data.FileOptions{}).Shuffle(2).Batch(2),
		"structs": data.FromSlice([]row{{0, false}, {0, true}}).Batch(2),
	} {
		unit := &layers.Dense{Units: 1, Activation: "sigmoid", KernelInitializer: &initializers.Zeros{}}
		m, err := keras.NewSequential(keras.Input("x", 1), unit)
		noError(t, err)
		noError(t, m.Compile(keras.CompileOptions{Optimizer: &optimizers.SGD{LearningRate: 1}, Loss: &losses.BinaryCrossentropy{}}))
		history, err := m.Fit(t.Context(), batches, keras.FitOptions{ClassWeight: map[int]float64{0: 1, 1: 3}, Progress: io.Discard})
		noError(t, err)
		value, err := keras.WeightsOf(unit)[1].Value()
		noError(t, err)
		bias, err := keras.Values[float32](value)
		noError(t, err)
		if loss := history.Metrics["loss"][0]; math.Abs(loss-1.3863) > 1e-4 || math.Abs(float64(bias[0])-0.5) > 1e-6 {
			t.Errorf("from %s the loss is %v and the bias %v, want 1.3863 and 0.5", name, loss, bias)
		}
	}
}

func TestCompileKeepsTheStateOfTheSameOptimizer(t *testing.T) {
	m, _ := twoHeads(t)
	same := &optimizers.SGD{LearningRate: 0.5}
	var rates []float64
	compile := func(optimizer keras.Optimizer) {
		noError(t, m.Compile(keras.CompileOptions{Optimizer: optimizer, Loss: &losses.MeanSquaredError{}}))
		rate, err := m.LearningRate()
		noError(t, err)
		rates = append(rates, rate)
		noError(t, m.SetLearningRate(0.25))
	}
	compile(same)
	compile(same)
	same.LearningRate = 2
	compile(same)
	compile(&optimizers.SGD{LearningRate: 2})
	if want := []float64{0.5, 0.25, 2, 2}; !slices.Equal(rates, want) {
		t.Errorf("the rates are %v, want %v", rates, want)
	}
}
