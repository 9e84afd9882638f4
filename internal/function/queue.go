package function

import (
	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/internal/prim"
)

// Resident is a device with a memory of its own. Its programs keep the ledgers of their states
// themselves. For any other, also one that wraps a Resident, the host's copies are fetched before each run.
type Resident interface {
	Device
	KeepsVariables()
}

// Queue is a program that can run while its caller goes on.
type Queue interface {
	Program
	// Start is RunAll for a caller who needs no output. The inputs may change once it returns. It
	// may fail with the *LateError of an earlier run, and has then started nothing.
	Start() error
	// Wait returns when all runs have ended.
	Wait() error
}

// LateError is the failure of a run for which Start had returned nil.
type LateError struct {
	// Lost counts that run and those that were started after it. None of them has changed a variable.
	Lost int
	Err  error
}

func (e *LateError) Error() string { return e.Err.Error() }

func (e *LateError) Unwrap() error { return e.Err }

// Start is Run for a caller who needs no output. On a device that has a queue it returns before the
// run has ended, whose failure then comes from a later call or from Wait, as a *LateError.
func (f *Function) Start(device Device, step Step, inputs []*prim.Array) (err error) {
	defer guard.Recover(&err)
	p, err := f.ready(device, step, inputs)
	if err != nil {
		return err
	}
	queue, ok := p.Program.(Queue)
	if !ok {
		return p.note(p.RunAll())
	}
	f.running = queue
	return p.note(queue.Start())
}

// Wait returns when all that Start has begun has ended.
func (f *Function) Wait() error {
	queue := f.running
	if f.running = nil; queue == nil {
		return nil
	}
	return queue.Wait()
}
