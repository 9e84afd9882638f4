package keras

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/distribute"
	"github.com/argali-ml/argali/internal/codec"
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

var eventNames = [...]string{
	TrainBegin: "TrainBegin", EpochBegin: "EpochBegin", TrainBatchBegin: "TrainBatchBegin", TrainBatchEnd: "TrainBatchEnd",
	EpochEnd: "EpochEnd", TrainEnd: "TrainEnd", TestBegin: "TestBegin", TestBatchEnd: "TestBatchEnd", TestEnd: "TestEnd",
	TrainAbort: "TrainAbort",
}

// String returns the name of the constant, such as "EpochEnd".
func (k EventKind) String() string {
	if k < TrainBegin || int(k) >= len(eventNames) {
		return fmt.Sprintf("EventKind(%d)", uint8(k))
	}
	return eventNames[k]
}

// Event is a moment in a run.
type Event struct {
	Kind  EventKind
	Model *Model
	// Epoch counts from 0, and Batch from 0 within the epoch or the evaluation.
	Epoch, Batch int
	// Output is that of [FitOptions] or [EvaluateOptions].
	Output string
	// Resumed is set throughout a Fit that carries on from a checkpoint. One that does so in the middle
	// of an epoch does not tell of that epoch's beginning again.
	Resumed bool
	// Worker is this process's place among the workers, each of which has its own callbacks. Only the chief's
	// should write files. If they set variables, the next step starts from the chief's values.
	Worker distribute.Worker

	job      *job
	logs     Logs // set where they are final
	stop     bool
	batch    data.Batch // of the last training step
	history  *History
	progress io.Writer
	shown    *report      // nil while no bar is on the screen
	unswap   func() error // set while the averages stand in for the weights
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

// Loss returns the entry "loss" of [Event.Logs] during a run of batches. It allocates nothing, and so
// suits a callback that looks at every step.
func (e *Event) Loss() (float64, error) {
	if e.job == nil {
		return 0, errors.New("the event is not part of a run of batches, so it has no loss")
	}
	e.Model.mutex.Lock()
	defer e.Model.mutex.Unlock()
	if err := e.job.claimMetrics(); err != nil {
		return 0, err
	}
	return e.job.objective.RunningLoss()
}

// History returns the epochs that have ended, those before a resume too. In Evaluate it is nil.
func (e *Event) History() *History { return e.history }

// Printf writes a line among those of the run's progress.
func (e *Event) Printf(format string, args ...any) {
	if e.shown != nil {
		e.shown.bar.Clear()
	}
	to := e.progress
	if to == nil {
		to = os.Stderr
	}
	_, _ = fmt.Fprintln(to, fmt.Sprintf(format, args...))
}

// useAverages has the optimizer's moving averages stand in for the weights, until dropAverages.
func (e *Event) useAverages() error {
	e.Model.mutex.Lock()
	defer e.Model.mutex.Unlock()
	optimizer := e.Model.compiled.optimizer
	if !optimizer.Averages() {
		return errors.New("the optimizer keeps no moving averages; set its use_ema")
	}
	unswap, err := optimizer.SwapAverages()
	if unswap != nil {
		e.unswap = unswap
	}
	return err
}

// dropAverages undoes any useAverages.
func (e *Event) dropAverages() error {
	if e.unswap == nil {
		return nil
	}
	e.Model.mutex.Lock()
	defer e.Model.mutex.Unlock()
	defer func() { e.unswap = nil }()
	return e.unswap()
}

// Step returns the number of training steps that the model has taken, over all calls of Fit.
func (e *Event) Step() int64 {
	if e.Model == nil {
		return 0
	}
	e.Model.mutex.Lock()
	defer e.Model.mutex.Unlock()
	return e.Model.steps
}

// StopTraining ends Fit, with no error, once the current batch and its epoch's end are done. It does so on all workers.
func (e *Event) StopTraining() { e.stop = true }
