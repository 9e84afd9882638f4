package callbacks

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/keras"
)

func init() {
	codec.RegisterSchema[LearningRateScheduler](codec.NoSchema)
	register(&ReduceLROnPlateau{})
	codec.MustRegister[keras.Callback](&LearningRateScheduler{}, codec.Class{
		Module: "keras.callbacks",
		Decode: func(*codec.Decoder, codec.Value) (any, error) {
			return nil, errors.New("takes a Go function; in a run file, give the optimizer a schedule as its learning_rate")
		},
	})
}

const rateLog = "learning_rate"

// checkRate refuses an optimizer whose rate cannot be set, and announces the log of that rate.
func checkRate(o *keras.Outline) error {
	if !slices.Contains(o.Logs, rateLog) {
		o.Logs = append(o.Logs, rateLog)
	}
	if schedule, _ := codec.FieldOf[keras.Schedule](o.Optimizer, "Schedule"); schedule != nil {
		return errors.New("the optimizer's learning rate follows a schedule, so it cannot be set; keep only one of the two")
	}
	return nil
}

// logRate adds the rate of the epoch that has ended to its logs.
func logRate(e *keras.Event) (float64, error) {
	logs, err := e.Logs()
	if err == nil {
		logs[rateLog], err = e.Model.LearningRate()
	}
	return logs[rateLog], err
}

// ReduceLROnPlateau lowers the learning rate when a log has stopped improving. It logs "learning_rate".
type ReduceLROnPlateau struct {
	Monitor string `default:"val_loss"`
	// Factor multiplies the rate.
	Factor float64 `default:"0.1" above:"0" below:"1"`
	// Patience is the number of epochs without improvement after which the rate is lowered.
	Patience *int `default:"10" min:"0"`
	Verbose  int  `min:"0" max:"2"`
	// Mode says which way is better. With "auto" the metric knows.
	Mode string `default:"auto" oneof:"auto min max"`
	// MinDelta is how much better than the best a value must be to count.
	MinDelta *float64 `default:"0.0001"`
	// Cooldown is the number of epochs after a reduction before the patience runs again.
	Cooldown int     `min:"0"`
	MinLR    float64 `keras:"min_lr" min:"0"`

	state plateauState
	_     [0]func()
}

type plateauState struct {
	monitor
	Wait    int `json:"wait"`
	Cooling int `json:"cooling"`
}

// Check implements [keras.Checker].
func (c *ReduceLROnPlateau) Check(o *keras.Outline) error {
	filled := codec.Filled(c)
	if err := checkRate(o); err != nil {
		return err
	}
	return checkMonitor(o, filled.Monitor, filled.Mode)
}

// On implements [keras.Callback].
func (c *ReduceLROnPlateau) On(e *keras.Event) (err error) {
	switch e.Kind {
	case keras.TrainBegin:
		filled := codec.Filled(c)
		c.state = plateauState{}
		c.state.monitor, err = newMonitor(e.Model, filled.Monitor, filled.Mode)
	case keras.EpochEnd:
		err = c.judge(e)
	}
	return err
}

func (c *ReduceLROnPlateau) judge(e *keras.Event) error {
	s, filled := &c.state, codec.Filled(c)
	rate, err := logRate(e)
	if err != nil {
		return err
	}
	value, found, err := s.value(e)
	if !found {
		return err
	}
	if s.Cooling > 0 {
		s.Cooling, s.Wait = s.Cooling-1, 0
	}
	if s.improve(value, *filled.MinDelta) || s.Cooling > 0 {
		s.Wait = 0
		return nil
	}
	if s.Wait++; s.Wait < *filled.Patience || float32(rate) <= float32(c.MinLR) {
		return nil
	}
	rate = max(rate*filled.Factor, c.MinLR)
	s.Cooling, s.Wait = c.Cooldown, 0
	if c.Verbose > 0 {
		e.Printf("Epoch %d: reducing the learning rate to %.4g", e.Epoch+1, rate)
	}
	return e.Model.SetLearningRate(rate)
}

// SaveState implements [keras.Resumable].
func (c *ReduceLROnPlateau) SaveState() ([]byte, error) { return json.Marshal(c.state) }

// RestoreState implements [keras.Resumable].
func (c *ReduceLROnPlateau) RestoreState(saved []byte) error {
	var state plateauState
	err := json.Unmarshal(saved, &state)
	if err == nil && c.state.follows(state.monitor) {
		c.state = state
	}
	return err
}

// LearningRateScheduler sets the learning rate at the start of each epoch. It logs "learning_rate".
type LearningRateScheduler struct {
	// Schedule returns the rate for an epoch, counted from 0, given the rate so far.
	Schedule func(epoch int, rate float64) float64 `keras:"-"`
	Verbose  int                                   `min:"0" max:"2"`

	_ struct{}
}

// Check implements [keras.Checker].
func (c *LearningRateScheduler) Check(o *keras.Outline) error {
	if c.Schedule == nil {
		return errors.New("needs a Schedule")
	}
	return checkRate(o)
}

// On implements [keras.Callback].
func (c *LearningRateScheduler) On(e *keras.Event) (err error) {
	switch e.Kind {
	case keras.EpochBegin:
		err = c.set(e)
	case keras.EpochEnd:
		_, err = logRate(e)
	}
	return err
}

func (c *LearningRateScheduler) set(e *keras.Event) error {
	rate, err := e.Model.LearningRate()
	if err != nil {
		return err
	}
	rate = c.Schedule(e.Epoch, rate)
	if err := e.Model.SetLearningRate(rate); err != nil {
		return fmt.Errorf("LearningRateScheduler, for epoch %d: %w", e.Epoch+1, err)
	}
	if c.Verbose > 0 {
		e.Printf("Epoch %d: setting the learning rate to %.4g", e.Epoch+1, rate)
	}
	return nil
}
