package callbacks

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/argali-ml/argali/keras"
)

func init() { register(&TerminateOnNaN{}) }

// TerminateOnNaN ends training at the first step whose loss is not finite.
type TerminateOnNaN struct {
	// RaiseError makes Fit fail at once, so that no callback saves the model and checkpoints stay. Without
	// it the epoch is ended, and Fit succeeds.
	RaiseError bool

	_ [0]func()
}

// Check implements [keras.Checker].
func (*TerminateOnNaN) Check(o *keras.Outline) error {
	if !slices.Contains(o.Logs, "loss") {
		return errors.New(`the training step logs no "loss" to watch`)
	}
	return nil
}

// On implements [keras.Callback].
func (c *TerminateOnNaN) On(e *keras.Event) error {
	if e.Kind != keras.TrainBatchEnd {
		return nil
	}
	loss, err := e.Loss()
	if err != nil || !math.IsNaN(loss) && !math.IsInf(loss, 0) {
		return err
	}
	found := fmt.Errorf("the loss is %v at step %d of epoch %d", loss, e.Batch+1, e.Epoch+1)
	if c.RaiseError {
		return found
	}
	e.Printf("Training ends: %v", found)
	e.StopTraining()
	return nil
}
