package estimator_test

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/distribute"
	"github.com/argali-ml/argali/estimator"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/keras/metrics"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/ops"
	"github.com/argali-ml/argali/optimizers"
)

type batches = data.Dataset[data.Batch]

func column[T float32 | int32 | string | bool](name string, values []T, shape ...int) data.Column {
	return data.Column{Name: name, Values: kit.Must(keras.NewArray(values, shape...))}
}

// customers returns a table whose target is "churn" (2 classes of text), "tier" (3 numbered ones) or "spend".
func customers(seed uint64, rows int, target string) data.Dataset[data.Example] {
	random := rand.New(rand.NewPCG(seed, 0))
	var age, spend []float32
	var region, tier []int32
	var plan, churn []string
	for range rows {
		years, kind, place := 20+40*random.Float32(), random.IntN(3), 100*random.Int32N(4)
		score := (years-40)/10 + float32(kind-1)
		if place == 100 {
			score++
		}
		if random.IntN(25) == 0 {
			years = float32(math.NaN())
		}
		age, plan, region = append(age, years), append(plan, []string{"free", "", "team"}[kind]), append(region, place)
		churn = append(churn, map[bool]string{true: "left", false: "stayed"}[score > 0])
		spend, tier = append(spend, 50_000+10_000*score), append(tier, int32(min(max(math.Round(float64(score)/2+1), 0), 2)))
	}
	answers := map[string]data.Column{"churn": column("churn", churn), "tier": column("tier", tier), "spend": column("spend", spend)}[target]
	answers.Target = true
	return data.FromColumns(column("age in years", age), column("plan", plan), column("region", region), answers)
}

// points returns 50 rows of "x" and a label, in 7 batches of which the last is short.
func points(seed uint64) batches {
	x := kit.Normal(seed, 50, 4)
	var labels []int32
	for row := range slices.Chunk(kit.Floats(x), 4) {
		labels = append(labels, int32(slices.Index(row[:3], slices.Max(row[:3]))))
	}
	return data.FromColumns(data.Column{Name: "x", Values: x}, column("y", labels)).Shuffle(50).Batch(8)
}

func classify(b *estimator.Builder) (estimator.Spec, error) {
	x := keras.Input("x", 4)
	hidden := x.Apply(&layers.Dense{Name: "hidden", Units: 8, Activation: "relu"})
	logits := hidden.Apply(&layers.Dropout{Rate: 0.2}).Apply(&layers.Dense{Name: "logits", Units: 3})
	if b.Mode == estimator.ModePredict {
		model, err := keras.NewModel(keras.Tensors{x}, keras.Tensors{logits.Apply(&layers.Softmax{Name: "probabilities"}), logits})
		return estimator.Spec{Model: model}, err
	}
	model, err := keras.NewModel(keras.Tensors{x}, keras.Tensors{logits})
	if err != nil {
		return estimator.Spec{}, err
	}
	o := keras.CompileOptions{Optimizer: &optimizers.Adam{LearningRate: 0.05}, Loss: &losses.SparseCategoricalCrossentropy{FromLogits: true}}
	if b.Mode == estimator.ModeEval {
		o.Metrics = []keras.Metric{metrics.Named("accuracy")}
	}
	return estimator.Spec{
		Model: model, Scalars: map[string]keras.Tensor{"first_input": ops.Index(x, 1, 0), "peak": ops.Max(hidden)},
		Histograms: map[string]keras.Tensor{"hidden": hidden},
	}, model.Compile(o)
}

// config is silent, seeded, on one thread, and has a checkpoint every 5 steps.
func config(folder string) estimator.RunConfig {
	return estimator.RunConfig{
		ModelDir: folder, Seed: new(int64(3)), CheckpointSteps: 5, SummarySteps: 4, Progress: io.Discard, Strategy: distribute.Strategy{}.WithThreads(1),
	}
}

func open(model estimator.Model, folder string) *estimator.Estimator {
	return kit.Must(estimator.New(model, config(folder)))
}

func train(t *testing.T, e *estimator.Estimator, rows batches, steps int64) *estimator.Estimator {
	t.Helper()
	if step, err := e.Train(t.Context(), estimator.TrainSpec{Data: rows, MaxSteps: steps}); err != nil || step != steps {
		t.Fatalf("training to step %d has reached %d: %v", steps, step, err)
	}
	return e
}

func weights(e *estimator.Estimator) []float32 {
	return kit.Weights(keras.TrainableWeightsOf(kit.Must(e.KerasModel())))
}

// listing returns the names in a folder that have a prefix.
func listing(folder, prefix string) string {
	var names []string
	for _, entry := range kit.Must(os.ReadDir(folder)) {
		if strings.HasPrefix(entry.Name(), prefix) {
			names = append(names, entry.Name())
		}
	}
	return strings.Join(names, " ")
}

func want(t *testing.T, what string, got any, text string) {
	t.Helper()
	if fmt.Sprint(got) != text {
		t.Errorf("%s: got %v, want %s", what, got, text)
	}
}

func steps(history []estimator.Evaluation) (all []int64) {
	for _, e := range history {
		all = append(all, e.Step)
	}
	return all
}

func errorOf[T any](_ T, err error) error { return err }
