package keras

import (
	"errors"
	"fmt"
	"io"
	"reflect"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/internal/wiring"
)

// audience is the callbacks of one run.
type audience struct {
	callbacks []Callback
	event     Event
	crew      *crew
	stopper   Callback // the first to have called StopTraining
}

func newAudience(m *Model, callbacks []Callback, progress io.Writer, c *crew) (*audience, error) {
	a := &audience{callbacks: callbacks, crew: c, event: Event{Model: m, Worker: c.worker(), progress: progress}}
	var problems []error
	for i, callback := range callbacks {
		if wiring.IsNil(callback) {
			return nil, fmt.Errorf("callback %d is nil", i+1)
		}
		if _, registered := codec.ClassOf(callback); registered {
			if err := codec.Validate(callback); err != nil {
				problems = append(problems, a.blame(i, err))
			}
		}
	}
	return a, errors.Join(problems...)
}

func (a *audience) tell(kind EventKind, batch int, logs Logs) (err error) {
	if len(a.callbacks) == 0 {
		return a.crew.confer(kind, &a.event.stop)
	}
	defer guard.Recover(&err)
	for _, callback := range a.callbacks {
		a.event.Kind, a.event.Batch, a.event.logs = kind, batch, logs
		if err := callback.On(&a.event); err != nil {
			return err
		}
		if a.event.stop && a.stopper == nil {
			a.stopper = callback
		}
	}
	return a.crew.confer(kind, &a.event.stop)
}

// abort tells each callback, whatever the others return, and adds their errors to the one that ends the run.
func (a *audience) abort(cause error, logs Logs) error {
	for _, callback := range a.callbacks {
		a.event.Kind, a.event.logs = TrainAbort, logs
		if err := guard.Run(func() error { return callback.On(&a.event) }); err != nil && err.Error() != cause.Error() {
			cause = errors.Join(cause, err)
		}
	}
	return cause
}

// blame says which callback does not suit the Fit.
func (a *audience) blame(callback int, err error) error {
	return &wiring.CallbackError{Index: callback, Class: callbackClass(a.callbacks[callback]), Err: err}
}

func callbackClass(callback Callback) string {
	if class, ok := codec.ClassOf(callback); ok {
		return class.Name
	}
	typ := reflect.TypeOf(callback)
	if typ.Kind() == reflect.Pointer {
		typ = typ.Elem()
	}
	return typ.Name()
}
