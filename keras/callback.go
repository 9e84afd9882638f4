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

// Resumable is a Callback with a memory, which checkpoints keep so that a resumed Fit goes on as if it
// had never stopped.
type Resumable interface {
	Callback
	// SaveState returns the memory, in any encoding. It is called between events, for each checkpoint. A
	// callback that writes a file flushes it here.
	SaveState() ([]byte, error)
	// RestoreState takes the memory back, right after the TrainBegin of a resumed Fit.
	RestoreState(state []byte) error
}

// Checker is a Callback that can tell beforehand whether it suits a Fit. [Model.Check] asks it too.
type Checker interface {
	Callback
	// Check is called before TrainBegin, and changes no file.
	Check(o *Outline) error
}

// Outline says what a Fit is going to do.
type Outline struct {
	Model *Model
	// Options are those of Fit, with their defaults filled in.
	Options FitOptions
	// Logs names what is logged at the end of an epoch. A Checker appends what it is going to add.
	Logs []string
	// MoreLogs is set once an earlier callback, being no Checker, may add logs that are not named.
	MoreLogs bool

	_ struct{}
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
	// TrainAbort takes the place of TrainEnd when Fit is interrupted or fails. It is the time to close
	// files, and may come to a callback that has not had TrainBegin, or has had TrainEnd.
	TrainAbort
)

// Event is a moment in a run.
type Event struct {
	Kind  EventKind
	Model *Model
	// Epoch counts from 0, and Batch from 0 within the epoch or the evaluation.
	Epoch, Batch int
	// Output is [FitOptions].Output.
	Output string
	// Resumed is set throughout a Fit that carries on from a checkpoint. One that does so in the middle
	// of an epoch does not tell of that epoch's beginning again.
	Resumed bool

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

// Step returns the number of training steps that the model has taken, over all calls of Fit.
func (e *Event) Step() int64 {
	e.Model.mutex.Lock()
	defer e.Model.mutex.Unlock()
	return e.Model.steps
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
