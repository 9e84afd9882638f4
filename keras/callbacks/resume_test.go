package callbacks_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"github.com/argali-ml/argali/data"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/callbacks"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/ops"
	"github.com/argali-ml/argali/optimizers"
	"github.com/argali-ml/argali/optimizers/schedules"
)

// program is what a process builds from nothing each time that it starts.
type program struct {
	model   *keras.Model
	others  []*keras.Model // that its step trains too
	train   batches
	options keras.FitOptions
}

// stepCounter is a user's callback with a memory, which it shows in the logs.
type stepCounter struct{ steps int }

func (c *stepCounter) On(e *keras.Event) error {
	switch e.Kind {
	case keras.TrainBegin:
		c.steps = 0
	case keras.TrainBatchEnd:
		c.steps++
	case keras.EpochEnd:
		kit.Must(e.Logs())["steps"] = float64(c.steps)
	}
	return nil
}

func (c *stepCounter) SaveState() ([]byte, error) { return []byte(strconv.Itoa(c.steps)), nil }

func (c *stepCounter) RestoreState(state []byte) (err error) {
	c.steps, err = strconv.Atoi(string(state))
	return err
}

// jitter draws random numbers outside training too. It is not registered, so its model cannot be saved.
type jitter struct{ keras.Base }

func (*jitter) Call(c *keras.Call, x keras.Tensor) keras.Tensor {
	return ops.Add(x, ops.RandomUniform(c, nil, x.Shape()...))
}

func scheduledOptimizer() keras.Optimizer {
	return &optimizers.Adam{Schedule: &schedules.ExponentialDecay{InitialLearningRate: 0.05, DecaySteps: 3, DecayRate: 0.5}}
}

func scheduledAdam() *keras.Model {
	return regressor(scheduledOptimizer(), &layers.Dense{Name: "hidden", Units: 4}, &layers.BatchNormalization{}, &layers.Dropout{Rate: 0.3})
}

var programs = map[string]func() program{
	"Adam with a schedule, dropout and shuffling": func() program {
		return program{model: scheduledAdam(), train: noise(10).Shuffle(10).Batch(4), options: keras.FitOptions{
			Epochs: 9, Validation: noise(6).Batch(3), Callbacks: []keras.Callback{
				&stepCounter{}, &callbacks.EarlyStopping{Patience: 2, MinDelta: 100, RestoreBestWeights: true}, &callbacks.CSVLogger{Append: true},
			}}}
	},
	"epochs that read on across passes of unknown length": func() program {
		kept := noise(12).Shuffle(4).Filter(func(e data.Example) (bool, error) { return kit.Floats(e.Columns[1].Values)[0] < 0.5, nil })
		return program{model: regressor(&optimizers.Nadam{GradientAccumulationSteps: 3}, &jitter{}), train: kept.Batch(3).Prefetch(2), options: keras.FitOptions{
			Epochs: 5, StepsPerEpoch: 2, Validation: noise(2).Batch(1), ValidationFreq: 2, Callbacks: []keras.Callback{&callbacks.CSVLogger{}},
		}}
	},
	"moving averages, rates that callbacks set, and a layer that is thawed": func() program {
		hidden := &layers.Dense{Units: 2, Trainable: new(false)}
		meddle := callbacks.Func(func(e *keras.Event) error {
			if e.Kind == keras.EpochEnd && e.Epoch != 1 {
				keras.SetTrainable(hidden, e.Epoch == 0)
			}
			if e.Kind == keras.TrainBegin {
				return e.Model.SetLearningRate(0.2)
			}
			return nil
		})
		return program{model: regressor(&optimizers.Adam{UseEMA: true, EMAMomentum: new(0.5)}, hidden), train: noise(4).Batch(2), options: keras.FitOptions{
			Epochs: 4, Validation: noise(2).Batch(1), Callbacks: []keras.Callback{
				meddle, &callbacks.SwapEMAWeights{SwapOnEpoch: true}, &callbacks.ReduceLROnPlateau{Patience: new(2), MinDelta: new(100.0)},
				&callbacks.LearningRateScheduler{Schedule: func(_ int, rate float64) float64 { return rate * 0.9 }},
			}}}
	},
	"a stateful RNN": func() program {
		m := kit.Must(keras.NewSequential(keras.InputWith(keras.InputOptions{Shape: []int{3}, BatchSize: 2}),
			&layers.Reshape{TargetShape: []int{3, 1}}, &layers.SimpleRNN{Units: 1, Stateful: true}))
		m.SetSeed(1)
		kit.Must(0, m.Compile(keras.CompileOptions{Loss: &losses.MeanSquaredError{}}))
		return program{model: m, train: noise(6).Batch(2), options: keras.FitOptions{Epochs: 2, Validation: noise(4).Batch(2)}}
	},
	"a custom step with a second model and optimizer": func() program {
		m, critic := plainModel(), kit.Must(keras.NewSequential(keras.Input("y", 1), &layers.Dense{Units: 2}, &layers.Dense{Units: 1}))
		critic.SetSeed(2)
		second := &optimizers.Adam{LearningRate: 0.1}
		kit.Must(0, m.Compile(keras.CompileOptions{TrainStep: func(s *keras.Step) error {
			score := ops.Mean(s.Call.Apply(critic, s.Forward()[0]))
			s.Log("score", score)
			return errors.Join(s.Minimize(second, ops.Square(score), keras.TrainableWeightsOf(critic)), s.Minimize(nil, score, keras.TrainableWeightsOf(m)))
		}}))
		return program{model: m, others: []*keras.Model{critic}, train: noise(6).Batch(2), options: keras.FitOptions{Epochs: 2}}
	},
}

// outcome is all that a run leaves.
type outcome struct {
	weights []float32
	history *keras.History
	table   string
}

func (p program) run(ctx context.Context, output string, more ...keras.Callback) (outcome, error) {
	o := p.options
	o.Output, o.Progress, o.Callbacks = output, silently(0, "").Progress, slices.Concat(o.Callbacks, more)
	history, err := p.model.Fit(ctx, p.train, o)
	table, _ := os.ReadFile(filepath.Join(output, "training.csv"))
	result := outcome{weightsOf(p.model), history, string(table)}
	for _, other := range p.others {
		result.weights = append(result.weights, weightsOf(other)...)
	}
	return result, err
}

// atEvent calls do at the nth event that a Fit tells of, from 1.
func atEvent(n int, do func() error) keras.Callback {
	return callbacks.Func(func(*keras.Event) error {
		if n--; n == 0 {
			return do()
		}
		return nil
	})
}

func TestARunThatIsBrokenOffAgainAndAgainEndsAsIfItNeverWas(t *testing.T) {
	for name, build := range programs {
		want := kit.Must(build().run(t.Context(), t.TempDir()))
		for seed, frequency := range []callbacks.Frequency{callbacks.EachEpoch, 100, 1, 2} {
			rng, output, breaks := rand.New(rand.NewPCG(uint64(seed), 0)), t.TempDir(), 0
			for {
				ctx, cancel := context.WithCancel(t.Context())
				stop, events := func() error { return errCrash }, 6+rng.IntN(8)+breaks
				// Interrupts come so early that there is one after nearly each step, and in each validation.
				if frequency == 100 {
					stop, events = func() error { cancel(); return nil }, 3+rng.IntN(3)
				}
				got, err := build().run(ctx, output, &callbacks.BackupAndRestore{SaveFreq: frequency}, atEvent(events, stop))
				cancel()
				if errors.Is(err, errCrash) || errors.Is(err, context.Canceled) {
					breaks++
					continue
				}
				if err != nil || breaks == 0 || !reflect.DeepEqual(got, want) || filesIn(output, "backup") != nil {
					t.Errorf("%s, seed %d, %d breaks: %v\ngot  %v %v %q\nwant %v %v %q", name, seed, breaks, err,
						got.weights, got.history, got.table, want.weights, want.history, want.table)
				}
				break
			}
		}
	}
}

func TestFiveStepsACrashAndFiveMoreGiveTheBitsOfTen(t *testing.T) {
	train, want := noise(40).Shuffle(40).Batch(4), scheduledAdam()
	kit.Must(want.Fit(t.Context(), train, silently(1, "")))
	o := silently(1, t.TempDir(), &callbacks.BackupAndRestore{SaveFreq: 5})
	wantCrash(t, scheduledAdam(), train, o, 5)
	got, counter := scheduledAdam(), &stepCounter{}
	o.Callbacks = append(o.Callbacks, counter)
	kit.Must(got.Fit(t.Context(), train, o))
	if counter.steps != 5 || !slices.Equal(weightsOf(got), weightsOf(want)) {
		t.Errorf("after %d more steps: %v, want %v", counter.steps, weightsOf(got), weightsOf(want))
	}
}

func TestTheBestFileAndThePatienceOutlastARestart(t *testing.T) {
	output, train := t.TempDir(), noise(1).Batch(1)
	options := func() keras.FitOptions {
		o := silently(9, output, scripted("val_loss", 0.5, 0.3, 0.4, 0.4, 0.1), &callbacks.BackupAndRestore{},
			&callbacks.ModelCheckpoint{SaveBestOnly: true}, &callbacks.EarlyStopping{Patience: 2})
		o.Validation = train
		return o
	}
	wantCrash(t, plainModel(), train, options(), 2)
	wantCrash(t, plainModel(), train, options(), 3)
	history := kit.Must(plainModel().Fit(t.Context(), train, options()))
	if best := kit.Must(keras.Load(filepath.Join(output, "best.keras"), keras.LoadOptions{})); epochOf(best) != 1 || len(history.Epochs) != 4 {
		t.Errorf("the best file is of epoch %d, after %d epochs", epochOf(best)+1, len(history.Epochs))
	}
}

func TestTheBestWeightsComeBackAtTheEndButNotAtAnInterrupt(t *testing.T) {
	stopping := &callbacks.EarlyStopping{Monitor: "loss", Patience: 10, RestoreBestWeights: true}
	m, train := plainModel(), noise(1).Batch(1)
	kit.Must(m.Fit(t.Context(), train, silently(3, "", scripted("loss", 3, 1, 2), stopping)))
	if epochOf(m) != 1 {
		t.Errorf("the weights are those of epoch %d", epochOf(m)+1)
	}

	// Nor do the moving averages replace them.
	m = regressor(&optimizers.SGD{UseEMA: true})
	ctx, interrupt := interruptAfter(t, 3)
	_, err := m.Fit(ctx, train, silently(4, t.TempDir(), scripted("loss", 3, 1, 2), stopping, interrupt, &callbacks.BackupAndRestore{}))
	if bias := weightsOf(m)[3]; !errors.Is(err, context.Canceled) || bias != 2 {
		t.Errorf("got %v, and the bias %v", err, bias)
	}
}

func TestPrefetchedBatchesAreNotLost(t *testing.T) {
	train := data.Map(data.Range(0, 10, 1), func(i int) (float32, error) { return float32(i), nil }).Batch(2).Prefetch(4)
	build := func() *keras.Model {
		m := kit.Must(keras.NewSequential(keras.Input("x"), &layers.Identity{}))
		kit.Check(t, m.Compile(keras.CompileOptions{TrainStep: func(s *keras.Step) error {
			s.Log("record", ops.Mean(s.Inputs[0]))
			return nil
		}}))
		return m
	}
	ctx, interrupt := interruptAfter(t, 3)
	o := silently(1, t.TempDir(), &callbacks.BackupAndRestore{}, interrupt)
	_, err := build().Fit(ctx, train, o)
	kit.WantError(t, err, "context canceled", "checkpoint-000000003.keras")
	var sums []string
	o.Callbacks[1] = callbacks.Func(func(e *keras.Event) error {
		if e.Kind == keras.TrainBatchEnd {
			sums = append(sums, fmt.Sprint(kit.Must(e.Logs())["record"]*float64(2*e.Batch+2)))
		}
		return nil
	})
	kit.Must(build().Fit(t.Context(), train, o))
	// Records 0 to 5 add up to 15, to which [6,7] and [8,9] are added.
	if !slices.Equal(sums, []string{"28", "45"}) {
		t.Errorf("the running sums are %v", sums)
	}
}

func TestTheSameModelCarriesOnWithinAProcess(t *testing.T) {
	for name, build := range programs {
		want, p, output := kit.Must(build().run(t.Context(), t.TempDir())), build(), t.TempDir()
		ctx, interrupt := interruptAfter(t, 3)
		_, err := p.run(ctx, output, &callbacks.BackupAndRestore{}, interrupt)
		if got := kit.Must(p.run(t.Context(), output, &callbacks.BackupAndRestore{})); !errors.Is(err, context.Canceled) || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: after %v, got %v, want %v", name, err, got, want)
		}
	}
}

func TestAFinishedRunIsRepeatedOrExtendedFromItsCheckpoints(t *testing.T) {
	for name, build := range programs {
		want, output := kit.Must(build().run(t.Context(), t.TempDir())), t.TempDir()
		keep := &callbacks.BackupAndRestore{SaveFreq: 4, DeleteCheckpoint: new(false)}
		shorter := build()
		shorter.options.Epochs = 1
		kit.Must(shorter.run(t.Context(), output, keep))
		extended := kit.Must(build().run(t.Context(), output, keep))
		noStep := callbacks.Func(func(e *keras.Event) error {
			if e.Kind == keras.TrainBatchBegin {
				return errCrash
			}
			return nil
		})
		if repeated := kit.Must(build().run(t.Context(), output, keep, noStep)); !reflect.DeepEqual(extended, want) || !reflect.DeepEqual(repeated, want) {
			t.Errorf("%s: extended %v, repeated %v, want %v", name, extended, repeated, want)
		}
	}
}
