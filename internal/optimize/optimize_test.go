package optimize_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/enginedoor"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/optimize"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/ops"
	"github.com/argali-ml/argali/optimizers"
	"github.com/argali-ml/argali/optimizers/schedules"
)

var internals = enginedoor.Open()

// summing is a user's optimizer, with a few of the options. It steps by the sum of all gradients so far.
type summing struct {
	LearningRate float64 `default:"1"`
	Schedule     engine.Schedule
	ClipValue    float64 `keras:"clipvalue"`
}

func (*summing) Slots(*engine.Variable) []engine.Slot { return []engine.Slot{{Name: "sum"}} }

func (*summing) Update(u *engine.Update) engine.Tensor {
	u.Slots["sum"] = ops.Add(u.Slots["sum"], u.Gradient)
	return ops.Subtract(u.Value, ops.Multiply(u.LearningRate, u.Slots["sum"]))
}

func init() {
	codec.MustRegister[engine.Optimizer](&summing{}, optimize.Class(&summing{}, codec.Class{Package: "test"}))
}

func start(t *testing.T, o engine.Optimizer) *optimize.State {
	t.Helper()
	s, err := optimize.New(o)
	kit.Check(t, err)
	return s
}

func parse(text string) (engine.Optimizer, error) {
	v, err := codec.ParseYAML("run.yaml", []byte(text))
	if err != nil {
		return nil, err
	}
	return codec.DecodeAs[engine.Optimizer](nil, v)
}

// weight returns a vector of one element.
func weight(t *testing.T, path string, value float32, constraint engine.Constraint) *engine.Variable {
	t.Helper()
	made, err := internals.Declare(nil, func(b *engine.Build) error {
		b.AddWeight(engine.Weight{Name: path[strings.LastIndex(path, "/")+1:], Shape: []int{1}, Constraint: constraint})
		return nil
	})
	kit.Check(t, err)
	internals.Address(made[0], path, 0, false)
	storage, err := internals.Storage(made[0])
	kit.Check(t, err)
	storage.Floats()[0] = value
	return made[0]
}

func apply(s *optimize.State, vars []*engine.Variable, gradients ...engine.Tensor) error {
	_, err := function.Once(true, function.Step{}, nil, func(c *engine.Call, _ []engine.Tensor) ([]engine.Tensor, error) {
		return nil, s.Apply(c, vars, gradients)
	})
	return err
}

// step traces and runs a step in which every weight has the same gradient.
func step(t *testing.T, s *optimize.State, gradient float64, vars ...*engine.Variable) {
	t.Helper()
	kit.Check(t, apply(s, vars, slices.Repeat([]engine.Tensor{ops.Vector(gradient)}, len(vars))...))
}

func holds(t *testing.T, v *engine.Variable, want float64) {
	t.Helper()
	storage, err := internals.Storage(v)
	kit.Check(t, err)
	if got := storage.Float64(0); got != want {
		t.Errorf("%s = %v, want %v", v.Path(), got, want)
	}
}

func TestUsersOptimizerGainsTheOptionsItDeclares(t *testing.T) {
	o, err := parse("summing: {clipvalue: 2, learning_rate: {PiecewiseConstantDecay: {boundaries: [0], values: [1, 0.5]}}}")
	kit.Check(t, err)
	s, w := start(t, o), weight(t, "w", 10, nil)
	step(t, s, 100, w)
	step(t, s, 1, w)
	holds(t, w, 10-2-0.5*3)
	if rate, err := s.LearningRate(); err != nil || rate != 0.5 {
		t.Errorf("rate %v, %v; want 0.5", rate, err)
	}
	kit.WantError(t, s.SetLearningRate(1), "follows the schedule PiecewiseConstantDecay")

	saved, err := s.Config()
	kit.Check(t, err)
	if config := saved.At("config"); len(config.Fields) != 2 || config.At("learning_rate", "class_name").Text != "PiecewiseConstantDecay" {
		t.Errorf("saved as %s", saved.JSON())
	}
	_, err = parse("summing: {name: x, weight_decay: null, use_ema: false, ema_momentum: 0.99, clipnorm: 0}")
	kit.Check(t, err)
	_, err = parse("summing: {use_ema: true}")
	kit.WantError(t, err, "use_ema is true, but this optimizer does not have that option")
}

func TestSlotsOutliveFreezing(t *testing.T) {
	s, a, b := start(t, &summing{}), weight(t, "a", 0, nil), weight(t, "b", 0, nil)
	step(t, s, 1, a)
	step(t, s, 1, b, a)
	kit.Check(t, apply(s, []*engine.Variable{a, b}, engine.Tensor{}, ops.Vector(1.0)))
	holds(t, a, -1-2)
	holds(t, b, -1-2)
	for want, vars := range map[string][]*engine.Variable{
		"summing/iteration summing/learning_rate":                             nil,
		"summing/iteration summing/learning_rate summing/b/sum summing/a/sum": {b, a},
	} {
		state, err := s.Variables(vars)
		kit.Check(t, err)
		var paths []string
		for _, v := range state {
			paths = append(paths, v.Path())
		}
		if got := strings.Join(paths, " "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAverageOfAThawedWeightStartsAtItsValue(t *testing.T) {
	s := start(t, &optimizers.SGD{LearningRate: 1, UseEMA: true, EMAMomentum: new(0.5)})
	early, late, frozen := weight(t, "early", 0, nil), weight(t, "late", 8, nil), weight(t, "frozen", 3, nil)
	step(t, s, 2, early)
	step(t, s, 2, early, late)
	kit.Check(t, s.Finalize([]*engine.Variable{early, late, frozen}))
	holds(t, early, -3)
	holds(t, late, 7)
	holds(t, frozen, 3)
}

type nonNegative struct{}

func (nonNegative) Constrain(w engine.Tensor) engine.Tensor { return ops.Relu(w) }

func TestDecayAndConstraints(t *testing.T) {
	saved, err := start(t, &optimizers.SGD{LearningRate: 1, WeightDecay: 0.5, ExcludeFromWeightDecay: []string{"^bias$", "^norm/"}}).Config()
	kit.Check(t, err)
	if _, found := saved.At("config").Get("exclude_from_weight_decay"); found {
		t.Errorf("Keras would refuse %s", saved.JSON())
	}
	loaded, err := codec.DecodeAs[engine.Optimizer](nil, saved)
	kit.Check(t, err)
	s := start(t, loaded)
	kernel, bias, gain := weight(t, "dense/kernel", 8, nil), weight(t, "dense/bias", 8, nil), weight(t, "norm/gamma", 8, nil)
	bounded := weight(t, "bounded", 1, nonNegative{})
	step(t, s, 1, kernel, bias, gain, bounded)
	holds(t, kernel, 3)
	holds(t, bias, 7)
	holds(t, gain, 7)
	holds(t, bounded, 0)
}

func TestRateOfZeroSurvivesSaving(t *testing.T) {
	for _, o := range []engine.Optimizer{&optimizers.Adam{}, &summing{}} {
		s := start(t, o)
		kit.Check(t, s.SetLearningRate(0))
		saved, err := s.Config()
		kit.Check(t, err)
		loaded, err := codec.DecodeAs[engine.Optimizer](nil, saved)
		kit.Check(t, err)
		if again, err := new(codec.Encoder).Object(loaded); err != nil || !again.Equal(saved) {
			t.Errorf("saved as %s, then as %s, %v", saved.JSON(), again.JSON(), err)
		}
		s, w := start(t, loaded), weight(t, "w", 0, nil)
		step(t, s, 1, w)
		holds(t, w, 0)
		kit.Check(t, s.SetLearningRate(1))
	}
}

func TestEditsAreNoticed(t *testing.T) {
	schedule := &schedules.CosineDecay{InitialLearningRate: 1, DecaySteps: 5}
	o := &optimizers.Adam{Schedule: schedule, Beta1: new(0.5)}
	s := start(t, o)
	kit.Check(t, s.CheckIntact())
	if o.Beta2 != nil || o.LearningRate != 0 || s.Optimizer() != o {
		t.Errorf("the struct was changed to %+v", o)
	}
	schedule.DecaySteps++
	kit.WantError(t, s.CheckIntact(), "Schedule.DecaySteps was edited")
	*o.Beta1 = 0.6
	kit.WantError(t, s.CheckIntact(), "Beta1 was edited after the model was compiled; use SetLearningRate")
}

// faulty is an optimizer whose methods a test supplies.
type faulty struct {
	LearningRate float64 `default:"1"`
	slots        []engine.Slot
	update       func(u *engine.Update) engine.Tensor
}

func (o *faulty) Slots(*engine.Variable) []engine.Slot  { return o.slots }
func (o *faulty) Update(u *engine.Update) engine.Tensor { return o.update(u) }

type (
	rateless struct{ engine.Optimizer }
	mistyped struct {
		summing
		ClipNorm float32
	}
	wideSchedule struct{}
)

func (*wideSchedule) Rate(engine.Tensor) engine.Tensor { return ops.Ones(2) }

func TestBadArguments(t *testing.T) {
	for want, o := range map[string]engine.Optimizer{
		"not nil":                            (*optimizers.Adam)(nil),
		"pointer to a struct":                nil,
		"optimizer Adam: beta_1":             &optimizers.Adam{Beta1: new(1.0)},
		"learning_rate must be at least 0":   &optimizers.SGD{LearningRate: -1},
		"must be finite":                     &optimizers.SGD{LearningRate: math.Inf(1)},
		"only one of clipnorm":               &optimizers.SGD{ClipNorm: 1, ClipValue: 1},
		"gradient_accumulation_steps":        &optimizers.SGD{GradientAccumulationSteps: 1},
		"exclude_from_weight_decay":          &optimizers.AdamW{ExcludeFromWeightDecay: []string{"("}},
		"both a LearningRate and a Schedule": &optimizers.SGD{LearningRate: 1, Schedule: &schedules.CosineDecay{InitialLearningRate: 1, DecaySteps: 1}},
		"decay_steps":                        &optimizers.SGD{Schedule: &schedules.CosineDecay{}},
		"wideSchedule: the rate must be a":   &optimizers.SGD{Schedule: &wideSchedule{}},
		"schedule is a nil":                  &optimizers.SGD{Schedule: (*schedules.CosineDecay)(nil)},
		"clipvalue must be at least 0":       &summing{ClipValue: -1},
		"needs the field LearningRate":       &rateless{},
		"ClipNorm is a float32":              &mistyped{},
	} {
		_, err := optimize.New(o)
		kit.WantError(t, err, want)
	}
	kit.WantError(t, start(t, &summing{}).SetLearningRate(math.NaN()), "not NaN")
	for text, want := range map[string]string{
		"Adam:\n  learnig_rate: 1":                    `run.yaml:2`,
		"Adam: {learnig_rate: 1}":                     `did you mean "learning_rate"`,
		"Adam: {loss_scale_factor: 128}":              "loss_scale_factor",
		"Adam: {learning_rate: {CosinDecay: {}}}":     `did you mean "CosineDecay"`,
		"Adam: {learning_rate: {CosineDecay: {}}}":    "decay_steps",
		"Adam: {schedule: {CosineDecay: {alpha: 1}}}": "schedule",
		"Muon: {rms_rate: 0}":                         "rms_rate must be above 0, or null",
		"Adam: 0.1":                                   "map",
		"LossScaleOptimizer":                          `unknown optimizer "LossScaleOptimizer"`,
	} {
		_, err := parse(text)
		kit.WantError(t, err, want)
	}
}

func TestBadSteps(t *testing.T) {
	w, one := weight(t, "w", 5, nil), ops.Vector(1.0)
	s, vars := start(t, &summing{}), []*engine.Variable{w}
	kit.WantError(t, apply(s, vars), "0 gradients for 1 weights")
	kit.WantError(t, apply(s, vars, ops.Scalar(1.0)), "the gradient of w: got float32()")
	kit.WantError(t, apply(s, vars, engine.Tensor{}), "none of the weights has a gradient")
	kit.WantError(t, apply(s, []*engine.Variable{w, w}, one, one), "w is listed twice")
	kit.WantError(t, apply(s, []*engine.Variable{nil}, one), "nil weight")
	kit.WantError(t, apply(start(t, &optimizers.Muon{ExcludeLayers: []string{"("}}), vars, one), "exclude_layers")

	setting := func(slot string, value engine.Tensor) func(*engine.Update) engine.Tensor {
		return func(u *engine.Update) engine.Tensor {
			u.Slots[slot] = value
			return u.Gradient
		}
	}
	m := engine.Slot{Name: "m"}
	for want, o := range map[string]*faulty{
		"updating w: got float32(2":      {update: func(*engine.Update) engine.Tensor { return ops.Ones(2) }},
		"panic at optimize_test.go":      {},
		`"m" of a slot of w is empty or`: {slots: []engine.Slot{m, m}},
		`"n" was set, but Slots`:         {slots: []engine.Slot{m}, update: setting("n", one)},
		`the slot "m": got the zero`:     {slots: []engine.Slot{m}, update: setting("m", engine.Tensor{})},
	} {
		kit.WantError(t, apply(start(t, o), vars, one), want)
	}
	holds(t, w, 5)
}
