package keras

import (
	"fmt"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/guard"
)

func init() { codec.Describe[Callback]("callback", nil) }

// Callback follows the progress of Fit or Evaluate. It may use the model, to save it for instance.
type Callback interface {
	// On is called for every event. An error ends the run with that error. The Event is valid only
	// during the call.
	On(e *Event) error
}

// EventKind says what has happened. More kinds may be added, so a callback passes over those that it
// does not know.
type EventKind uint8

// The kinds of event. Those that start with Test come from Evaluate, and from validation in Fit.
const (
	TrainBegin EventKind = iota + 1
	EpochBegin
	TrainBatchBegin
	TrainBatchEnd
	EpochEnd
	TrainEnd
	TestBegin
	TestBatchEnd
	TestEnd
)

// Event is a moment in a run.
type Event struct {
	Kind  EventKind
	Model *Model
	// Epoch counts from 0, and Batch from 0 within the epoch or the evaluation.
	Epoch, Batch int

	job  *job
	logs Logs // set where they are final
	stop bool
}

// Logs returns the loss and the metrics over the epoch's batches so far. At EpochEnd and TrainEnd
// they include those of validation, and what a callback adds at EpochEnd goes into the History.
func (e *Event) Logs() (Logs, error) {
	if e.logs != nil || e.job == nil {
		return e.logs, nil
	}
	entries, err := e.job.results("")
	return entries.logs(), err
}

// StopTraining ends Fit, with no error, once the current batch and its epoch's end are done.
func (e *Event) StopTraining() { e.stop = true }

// audience is the callbacks of one run.
type audience struct {
	callbacks []Callback
	event     Event
}

func newAudience(m *Model, callbacks []Callback) (*audience, error) {
	for i, callback := range callbacks {
		if callback == nil {
			return nil, fmt.Errorf("callback %d is nil", i+1)
		}
	}
	return &audience{callbacks: callbacks, event: Event{Model: m}}, nil
}

func (a *audience) tell(kind EventKind, batch int, logs Logs) (err error) {
	if len(a.callbacks) == 0 {
		return nil
	}
	defer guard.Recover(&err)
	for _, callback := range a.callbacks {
		a.event.Kind, a.event.Batch, a.event.logs = kind, batch, logs
		if err := callback.On(&a.event); err != nil {
			return err
		}
	}
	return nil
}
