package lagrange_test

import (
	"context"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/distribute"
	"github.com/argali-ml/argali/initializers"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/callbacks"
	"github.com/argali-ml/argali/keras/lagrange"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/ops"
	"github.com/argali-ml/argali/optimizers"
)

func classifier(unit *layers.Dense, optimizer keras.Optimizer, o lagrange.Options, constraints ...lagrange.Constraint) (*keras.Model, *lagrange.Problem) {
	model := kit.Must(keras.NewSequential(keras.Input("x", 2), unit))
	model.SetSeed(1)
	problem := kit.Must(lagrange.New(o, constraints...))
	check(model.Compile(keras.CompileOptions{Optimizer: optimizer, Loss: &losses.BinaryCrossentropy{FromLogits: unit.Activation == ""}, TrainStep: problem.TrainStep}))
	return model, problem
}

func sigmoidUnit() *layers.Dense { return &layers.Dense{Units: 1, Activation: "sigmoid"} }

func silently(epochs int, all ...keras.Callback) keras.FitOptions {
	return keras.FitOptions{Epochs: epochs, Progress: io.Discard, Callbacks: all}
}

func multipliersOf(p *lagrange.Problem) []float32 {
	return kit.Weights([]*keras.Variable{p.Multipliers()})
}

func TestRatesCountWeightedRows(t *testing.T) {
	// The logits are the sums of the rows: 1, -1, 0, 1 and -1.
	columns := []data.Column{
		{Name: "x", Values: kit.Must(keras.NewArray([]float32{1, 0, -1, 0, 0, 0, 0, 1, 0, -1}, 5, 2))},
		{Name: "y", Target: true, Values: kit.Must(keras.NewArray([]float32{1, 1, 1, 0, 0}))},
		{Name: "sample_weight", Values: kit.Must(keras.NewArray([]float32{2, 1, 1, 1, 3}))},
	}
	model, problem := classifier(&layers.Dense{Units: 1, KernelInitializer: &initializers.Ones{}}, &optimizers.SGD{},
		lagrange.Options{Optimizer: &optimizers.SGD{LearningRate: 1}},
		&lagrange.Recall{AtLeast: 0.8, Margin: 0.1, FromLogits: true}, &lagrange.FalsePositiveRate{AtMost: 0.5, FromLogits: true})
	logs := kit.Must(model.Fit(t.Context(), data.FromColumns(columns...).Batch(5), silently(1))).Metrics
	kit.WantClose(t, "violations", slices.Concat(logs["recall_violation"], logs["false_positive_rate_violation"]), []float64{0.9 - 0.5, 0.25 - 0.5}, 1e-6)
	kit.WantClose(t, "multipliers", multipliersOf(problem), []float32{0.4, 0}, 1e-6)
}

func TestAnyOptimizerMeetsAConstraintOnTheWeights(t *testing.T) {
	for _, optimizer := range []keras.Optimizer{&optimizers.SGD{LearningRate: 0.1, Momentum: 0.5}, &optimizers.Adam{LearningRate: 0.01}, &optimizers.Adagrad{LearningRate: 0.2}} {
		unit := sigmoidUnit()
		short := lagrange.Func(func(s *keras.Step, _ keras.Tensors) lagrange.Violation {
			return lagrange.Violation{Amount: ops.Subtract(ops.Sum(ops.Square(s.Call.Read(keras.WeightsOf(unit)[0]))), 0.25)}
		})
		model, problem := classifier(unit, optimizer, lagrange.Options{}, short)
		logs := kit.Must(model.Fit(t.Context(), overlapping(1, 500).Batch(500), silently(2000))).Metrics
		// Unconstrained, the kernel would be near (1, 1).
		kit.WantClose(t, "the last violation", logs["constraint_1_violation"][1999:], []float64{0}, 1e-3)
		if m := multipliersOf(problem)[0]; m < 0.01 {
			t.Errorf("%T: the multiplier is %v", optimizer, m)
		}
	}
}

func TestMaxMultiplierBoundsTheImpossible(t *testing.T) {
	model, problem := classifier(sigmoidUnit(), &optimizers.Adam{}, lagrange.Options{MaxMultiplier: 0.5},
		&lagrange.Recall{AtLeast: 0.99}, &lagrange.FalsePositiveRate{AtMost: 0.01})
	kit.Must(model.Fit(t.Context(), overlapping(1, 1000).Batch(100), silently(10)))
	kit.WantClose(t, "multipliers", multipliersOf(problem), []float32{0.5, 0.5}, 0)
}

func TestCheckpointsHoldTheMultipliers(t *testing.T) {
	folder := t.TempDir()
	fit := func(stopAfter int) ([]float32, error) {
		// The same optimizer in both places must keep two states.
		adam := &optimizers.Adam{LearningRate: 0.02}
		model, problem := classifier(sigmoidUnit(), adam, lagrange.Options{Optimizer: adam}, &lagrange.Recall{AtLeast: 0.9})
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		steps := 0
		stop := callbacks.Func(func(e *keras.Event) error {
			if e.Kind == keras.TrainBatchEnd {
				if steps++; steps == stopAfter {
					cancel()
				}
			}
			return nil
		})
		_, err := model.Fit(ctx, overlapping(1, 500).Shuffle(500).Batch(50), silently(3, &callbacks.BackupAndRestore{BackupDir: folder}, stop))
		return slices.Concat([]float32{float32(steps)}, multipliersOf(problem), kit.Weights(keras.WeightsOf(model))), err
	}
	want := kit.Must(fit(0))
	if _, err := fit(14); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	if got := kit.Must(fit(0)); got[0] != 30-14 || want[1] == 0 || !slices.Equal(got[1:], want[1:]) {
		t.Errorf("the steps, multiplier and weights of the resumed run are %v, and of a whole one %v", got, want)
	}
}

func TestReplicasJudgeTheWholeBatch(t *testing.T) {
	fit := func(strategy distribute.Strategy) []float32 {
		model, problem := classifier(sigmoidUnit(), &optimizers.SGD{LearningRate: 0.1}, lagrange.Options{}, &lagrange.Recall{AtLeast: 0.9})
		o := silently(2)
		o.Strategy = strategy
		// Some replicas get no positive row.
		kit.Must(model.Fit(t.Context(), overlapping(1, 100).Batch(9), o))
		return slices.Concat(multipliersOf(problem), kit.Weights(keras.WeightsOf(model)))
	}
	kit.WantClose(t, "the multiplier and the weights", fit(distribute.Mirrored("cpu:0", "cpu:1", "cpu:2")), fit(distribute.Strategy{}), 1e-5)
}

func TestMistakes(t *testing.T) {
	recall := &lagrange.Recall{AtLeast: 0.9}
	rows := lagrange.Func(func(_ *keras.Step, p keras.Tensors) lagrange.Violation {
		return lagrange.Violation{Name: "rows", Amount: p[0]}
	})
	for want, c := range map[string]struct {
		unit        *layers.Dense
		constraints []lagrange.Constraint
	}{
		"strictly between 0 and 1":               {sigmoidUnit(), []lagrange.Constraint{&lagrange.Recall{}}},
		"with its Margin too":                    {sigmoidUnit(), []lagrange.Constraint{&lagrange.Recall{AtLeast: 0.9, Margin: 0.2}}},
		"does not come from a sigmoid":           {&layers.Dense{Units: 1}, []lagrange.Constraint{recall}},
		"has FromLogits":                         {sigmoidUnit(), []lagrange.Constraint{&lagrange.Recall{AtLeast: 0.9, FromLogits: true}}},
		`two constraints are named "recall"`:     {sigmoidUnit(), []lagrange.Constraint{recall, recall}},
		`"rows": its violation must be a scalar`: {sigmoidUnit(), []lagrange.Constraint{recall, rows}},
		"no trainable weights":                   {&layers.Dense{Units: 1, Trainable: new(false)}, []lagrange.Constraint{recall}},
	} {
		model, _ := classifier(c.unit, &optimizers.SGD{}, lagrange.Options{}, c.constraints...)
		_, err := model.Fit(t.Context(), overlapping(1, 10).Batch(10), silently(1))
		kit.WantError(t, err, want)
	}
	_, err := lagrange.New(lagrange.Options{})
	kit.WantError(t, err, "at least one constraint")
	for _, missing := range []lagrange.Constraint{nil, (*lagrange.Recall)(nil), lagrange.Func(nil)} {
		_, err = lagrange.New(lagrange.Options{}, recall, missing)
		kit.WantError(t, err, "constraint 2 is nil")
	}
	_, err = lagrange.New(lagrange.Options{Optimizer: (*optimizers.SGD)(nil)}, recall)
	kit.WantError(t, err, "the Optimizer is a nil *optimizers.SGD")
	_, err = lagrange.New(lagrange.Options{MaxMultiplier: -1}, recall)
	kit.WantError(t, err, "must be positive")
	kit.WantError(t, lagrange.Lagrangian(ops.Ones(), ops.Ones(2), lagrange.Violation{Amount: ops.Ones()}).Err(), "each of 1 constraints")
}
