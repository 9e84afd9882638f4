package keras

import (
	"errors"
	"slices"

	"github.com/argali-ml/argali/distribute"
	"github.com/argali-ml/argali/internal/guard"
)

const validationPrefix = "val_"

// Checker is a Callback that can tell beforehand whether it suits a Fit. [Model.Check] asks it too.
type Checker interface {
	Callback
	// Check is called before TrainBegin, and changes no file.
	Check(o *Outline) error
}

// Outline says what a Fit is going to do.
type Outline struct {
	Model *Model
	// Optimizer is the compiled one.
	Optimizer Optimizer
	// Options are those of Fit, with their defaults filled in.
	Options FitOptions
	// Worker is [Event].Worker.
	Worker distribute.Worker
	// Logs names what is logged at the end of an epoch. A Checker appends what it is going to add.
	Logs []string
	// MoreLogs is set once an earlier callback, being no Checker, may add logs that are not named.
	MoreLogs bool

	_ struct{}
}

// CheckSaving returns why [Model.Save] would refuse the model, such as a class that is not registered.
func (o *Outline) CheckSaving() error {
	return o.Model.whileIntact(func() error {
		_, err := o.Model.fileConfig()
		return err
	})
}

// hasCheckers reports whether any callback wants to know of the Fit before it begins.
func (f *fitting) hasCheckers() bool {
	return f.backup != nil || slices.ContainsFunc(f.Callbacks, func(c Callback) bool {
		_, checks := c.(Checker)
		return checks
	})
}

// checkCallbacks asks each Checker. The training step and the validation must have been traced.
func (f *fitting) checkCallbacks() error {
	o, err := f.outline()
	if err != nil {
		return err
	}
	var problems []error
	for i, callback := range f.Callbacks {
		checker, ok := callback.(Checker)
		if !ok {
			o.MoreLogs = true
		} else if err := guard.Run(func() error { return checker.Check(o) }); err != nil {
			problems = append(problems, f.listeners.blame(i, err))
		}
	}
	return errors.Join(problems...)
}

func (f *fitting) outline() (*Outline, error) {
	if err := f.job.resetMetrics(); err != nil {
		return nil, err
	}
	results, err := f.job.results("")
	if err != nil {
		return nil, err
	}
	f.model.mutex.Lock()
	defer f.model.mutex.Unlock()
	var measured []string
	for _, result := range results {
		measured = append(measured, result.name)
	}
	losses, custom := f.job.objective.Tracked()
	measured = append(measured, losses...)
	o := &Outline{Model: f.model, Optimizer: f.model.compiled.optimizer.Optimizer(), Options: f.FitOptions, Worker: f.job.crew.worker(), Logs: slices.Concat(measured, custom)}
	if !f.Validation.IsZero() {
		for _, name := range measured {
			o.Logs = append(o.Logs, validationPrefix+name)
		}
	}
	return o, nil
}
