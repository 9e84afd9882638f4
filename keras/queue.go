package keras

import (
	"errors"

	"github.com/argali-ml/argali/internal/function"
)

// queued is the one function of a model whose steps a GPU may still be running, and their job. Such a
// step can fail after it was counted, and then neither it nor those behind it have happened.
type queued struct {
	job      *job
	function *function.Function
}

// start runs a step that has no outputs, and does not wait for a GPU.
func (j *job) start(step function.Step) error {
	j.model.runner.queued = queued{j, j.trace.function}
	return j.uncount(j.trace.function.Start(j.device, step, j.trace.feeds))
}

// takeTurn waits for the steps of any other job or trace, and returns the failure of j's own, if one is known.
func (j *job) takeTurn() error {
	if q := j.model.runner.queued; q.job != j || q.function != j.trace.function {
		j.model.runner.drain()
	}
	return j.takeLate()
}

// drain waits for the queued steps, which makes the model's counts right. A failure is kept for their job.
func (r *runner) drain() {
	if q := r.queued; q.job != nil {
		r.queued, q.job.late = queued{}, q.job.uncount(q.function.Wait())
	}
}

// settle waits for the job's steps, and returns a failure that run has not.
func (j *job) settle() error {
	j.model.mutex.Lock()
	defer j.model.mutex.Unlock()
	if j.model.runner.queued.job == j {
		j.model.runner.drain()
	}
	return j.takeLate()
}

func (f *fitting) settle() error { return inBatch(f.job.settle(), f.at.Batch) }

func (j *job) takeLate() (err error) {
	err, j.late = j.late, nil
	return err
}

// uncount takes back the steps that err has undone, and returns it.
func (j *job) uncount(err error) error {
	if j.mode == training {
		j.model.steps -= int64(lostSteps(err))
	} else {
		j.model.runner.inferences -= int64(max(0, lostSteps(err)-1)) // a batch that fails has drawn its numbers
	}
	return err
}

// lostSteps returns how many batches before the next one the failure lies.
func lostSteps(err error) int {
	if late, ok := errors.AsType[*function.LateError](err); ok {
		return late.Lost
	}
	return 0
}
