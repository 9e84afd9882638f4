// Package optimize drives an optimizer. It owns the optimizer's variables, and implements what all
// optimizers share: schedules, clipping, weight decay, accumulation, averaging and constraints.
package optimize

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/enginedoor"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/ops"
)

var internals = enginedoor.Open()

// State is an optimizer at work. It serves one goroutine at a time.
type State struct {
	given   engine.Optimizer
	rule    engine.Optimizer // a copy of given, with its defaults
	options *options
	// The fingerprints of the optimizer and its schedule, as New found them.
	arguments, scheduleArguments string

	batches *engine.Variable // steps taken, whether they updated the weights or only accumulated
	rate    *engine.Variable // nil under a schedule
	kept    map[*engine.Variable]*kept
	shared  map[string]*engine.Variable
	swapped bool // the weights and their averages have changed places
}

// New checks an optimizer's arguments, and returns the state of one that has taken no step.
func New(o engine.Optimizer) (*State, error) {
	if v := reflect.ValueOf(o); v.Kind() != reflect.Pointer || v.Elem().Kind() != reflect.Struct {
		return nil, fmt.Errorf("an optimizer must be a pointer to a struct, and not nil, but got %#v", o)
	}
	s := &State{given: o, kept: map[*engine.Variable]*kept{}, shared: map[string]*engine.Variable{}}
	if err := guard.Run(s.start); err != nil {
		return nil, s.describe(err)
	}
	return s, nil
}

func (s *State) start() (err error) {
	if err := codec.Validate(s.given); err != nil {
		return err
	}
	s.rule = codec.FilledObject(s.given)
	if s.options, err = readOptions(s.rule); err != nil {
		return err
	}
	s.arguments, s.scheduleArguments = codec.Fingerprint(s.given), codec.Fingerprint(s.options.Schedule)
	if s.batches, err = s.declare("", engine.Weight{Name: "iteration", DType: engine.Int32}); err != nil {
		return err
	}
	if s.options.Schedule == nil {
		if s.rate, err = s.declare("", engine.Weight{Name: "learning_rate"}); err != nil {
			return err
		}
		return s.setRate(s.options.LearningRate)
	}
	if rate, _ := codec.FieldOf[float64](s.given, "LearningRate"); rate != 0 {
		return errors.New("has both a LearningRate and a Schedule; set only one")
	}
	first, err := s.scheduledRate()
	if err != nil {
		return err
	}
	return checkRate(first)
}

func className(object any) string {
	if class, ok := codec.ClassOf(object); ok {
		return class.Name
	}
	return reflect.Indirect(reflect.ValueOf(object)).Type().Name()
}

// describe says which optimizer an error, if there is one, is about.
func (s *State) describe(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("optimizer %s: %w", className(s.given), err)
}

// Optimizer returns the struct that was given to New.
func (s *State) Optimizer() engine.Optimizer { return s.given }

// CheckIntact refuses an optimizer or a schedule that was edited after New, which would have no effect.
func (s *State) CheckIntact() error {
	field := codec.Changed(s.arguments, codec.Fingerprint(s.given))
	if inner := codec.Changed(s.scheduleArguments, codec.Fingerprint(s.options.Schedule)); inner != "" {
		field = cmp.Or(field, "Schedule."+inner)
	}
	if field == "" {
		return nil
	}
	return s.describe(fmt.Errorf("%s was edited after the model was compiled; use SetLearningRate, or compile again", field))
}

// Iterations returns how often the weights have been updated. With accumulation that is less than
// the number of steps.
func (s *State) Iterations() (int64, error) {
	batches, err := s.batchCount()
	return batches / int64(max(1, s.options.GradientAccumulationSteps)), err
}

func (s *State) batchCount() (int64, error) {
	batches, err := internals.Storage(s.batches)
	if err != nil {
		return 0, err
	}
	return int64(prim.Values[int32](batches)[0]), nil
}

// LearningRate returns the rate that the next step will use.
func (s *State) LearningRate() (float64, error) {
	if s.rate == nil {
		rate, err := s.scheduledRate()
		return rate, s.describe(err)
	}
	rate, err := internals.Storage(s.rate)
	if err != nil {
		return 0, err
	}
	return float64(rate.Floats()[0]), nil
}

func (s *State) scheduledRate() (float64, error) {
	out, err := function.Once(false, function.Step{}, nil, func(c *engine.Call, _ []engine.Tensor) ([]engine.Tensor, error) {
		rate := s.readRate(c)
		return []engine.Tensor{rate}, rate.Err()
	})
	if err != nil {
		return 0, err
	}
	return float64(out[0].Floats()[0]), nil
}

func (s *State) readRate(c *engine.Call) engine.Tensor {
	if s.rate != nil {
		return c.Read(s.rate)
	}
	rate := s.options.Schedule.Rate(c.Read(s.batches))
	_, err := internals.Node(rate)
	if err == nil && rate.Rank() != 0 {
		err = fmt.Errorf("the rate must be a scalar, not %v", rate)
	}
	if err != nil {
		return engine.Errorf("schedule %s: %w", className(s.options.Schedule), err)
	}
	return ops.Cast(rate, engine.Float32)
}

// SetLearningRate changes the rate from the next step on, with no new trace. It fails under a schedule.
func (s *State) SetLearningRate(rate float64) error { return s.describe(s.setRate(rate)) }

func (s *State) setRate(rate float64) error {
	if s.rate == nil {
		return fmt.Errorf("the learning rate follows the schedule %s, so it cannot be set", className(s.options.Schedule))
	}
	if err := checkRate(rate); err != nil {
		return err
	}
	storage, err := internals.Storage(s.rate)
	if err != nil {
		return err
	}
	storage.Floats()[0] = float32(rate)
	internals.Touch(s.rate)
	return nil
}

// Config returns Keras's envelope for the optimizer, with the current learning rate.
func (s *State) Config() (codec.Value, error) {
	envelope, err := new(codec.Encoder).Object(s.rule)
	if err != nil {
		return envelope, err
	}
	config := envelope.At("config")
	if patterns, ok := config.Get(exclusionKey); ok {
		config.Delete(exclusionKey)
		envelope.Set(codec.OwnConfig, codec.MapOf(codec.F(exclusionKey, patterns)))
	}
	if s.rate != nil {
		rate, err := s.LearningRate()
		if err != nil {
			return envelope, err
		}
		config.Set(rateKey, codec.Float(rate))
	}
	envelope.Set("config", config)
	return envelope, nil
}
