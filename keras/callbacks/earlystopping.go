package callbacks

import (
	"bytes"
	"encoding/json"
	"strconv"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/format/npy"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/keras"
)

func init() { register(&EarlyStopping{}) }

// EarlyStopping ends training when a log has stopped improving.
type EarlyStopping struct {
	Monitor string `default:"val_loss"`
	// MinDelta is how much better than the best a value must be to count.
	MinDelta float64
	// Patience is the number of epochs without improvement after which training ends.
	Patience int `min:"0"`
	Verbose  int `min:"0" max:"2"`
	// Mode says which way is better. With "auto" the metric knows.
	Mode string `default:"auto" oneof:"auto min max"`
	// Baseline, if set, is what an improvement must beat to renew the patience.
	Baseline *float64
	// RestoreBestWeights gives the model the weights of its best epoch when training ends, early or not.
	RestoreBestWeights bool
	// StartFromEpoch is the number of first epochs that do not count.
	StartFromEpoch int `min:"0"`

	state       stoppingState
	bestWeights []*keras.Array
}

type stoppingState struct {
	monitor
	Wait      int `json:"wait"`
	BestEpoch int `json:"best_epoch"`
	// StoppedEpoch is 0 until it has stopped training, which it never does in the first epoch.
	StoppedEpoch int `json:"stopped_epoch"`
}

// Check implements [keras.Checker].
func (c *EarlyStopping) Check(o *keras.Outline) error {
	filled := codec.Filled(c)
	return checkMonitor(o, filled.Monitor, filled.Mode)
}

// On implements [keras.Callback].
func (c *EarlyStopping) On(e *keras.Event) (err error) {
	switch e.Kind {
	case keras.TrainBegin:
		filled := codec.Filled(c)
		c.state, c.bestWeights = stoppingState{}, nil
		c.state.monitor, err = newMonitor(e.Model, filled.Monitor, filled.Mode)
	case keras.EpochEnd:
		err = c.judge(e)
	case keras.TrainEnd:
		err = c.finish(e)
	}
	return err
}

func (c *EarlyStopping) judge(e *keras.Event) error {
	s := &c.state
	s.StoppedEpoch = 0 // a resumed run with more patience goes on
	value, found, err := s.value(e)
	if !found || e.Epoch < c.StartFromEpoch {
		return err
	}
	s.Wait++
	improved := s.improve(value, c.MinDelta)
	if c.RestoreBestWeights && (improved || s.Best == nil && c.bestWeights == nil) {
		c.bestWeights, err = e.Model.Weights()
		s.BestEpoch = e.Epoch
	}
	switch {
	case improved && (c.Baseline == nil || s.beats(value, *c.Baseline, c.MinDelta)):
		s.Wait = 0
	case !improved && s.Wait >= c.Patience && e.Epoch > 0:
		s.StoppedEpoch = e.Epoch
		e.StopTraining()
	}
	if improved {
		s.BestEpoch = e.Epoch
	}
	return err
}

func (c *EarlyStopping) finish(e *keras.Event) error {
	if c.Verbose > 0 && c.state.StoppedEpoch > 0 {
		e.Printf("Epoch %d: early stopping", c.state.StoppedEpoch+1)
	}
	switch {
	case !c.RestoreBestWeights:
		return nil
	case c.bestWeights == nil && c.state.Best != nil:
		e.Printf("warning: the weights of the best epoch, %d, cannot be restored: restore_best_weights was not set then", c.state.BestEpoch+1)
		return nil
	case c.bestWeights == nil:
		return nil
	case c.Verbose > 0:
		e.Printf("Restoring the weights of the best epoch, %d", c.state.BestEpoch+1)
	}
	return e.Model.SetWeights(c.bestWeights)
}

// SaveState implements [keras.Resumable]. It is a line of JSON, and then any best weights as an .npz file.
func (c *EarlyStopping) SaveState() ([]byte, error) {
	var saved bytes.Buffer
	if err := json.NewEncoder(&saved).Encode(c.state); err != nil || c.bestWeights == nil || !c.RestoreBestWeights {
		return saved.Bytes(), err
	}
	entries := make([]npy.Entry, len(c.bestWeights))
	for i, value := range c.bestWeights {
		entries[i] = npy.Entry{Name: strconv.Itoa(i), Array: (*prim.Array)(value)}
	}
	err := npy.WriteArchive(&saved, entries)
	return saved.Bytes(), err
}

// RestoreState implements [keras.Resumable].
func (c *EarlyStopping) RestoreState(saved []byte) error {
	line, weights, _ := bytes.Cut(saved, []byte("\n"))
	var state stoppingState
	if err := json.Unmarshal(line, &state); err != nil || !c.state.follows(state.monitor) {
		return err
	}
	if c.state = state; len(weights) == 0 {
		return nil
	}
	entries, err := npy.ReadArchive(bytes.NewReader(weights), int64(len(weights)))
	for _, entry := range entries {
		c.bestWeights = append(c.bestWeights, (*keras.Array)(entry.Array))
	}
	return err
}
