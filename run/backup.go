package run

import (
	"path/filepath"
	"slices"

	"github.com/argali-ml/argali/internal/checkpoint"
	"github.com/argali-ml/argali/internal/format/atomicfile"
	"github.com/argali-ml/argali/internal/wiring"
	"github.com/argali-ml/argali/keras"
)

// interruptedFolder has, within the output, the checkpoint of an interrupted run that has no BackupAndRestore.
const interruptedFolder = "interrupted"

// onInterrupt lets every run be interrupted and carried on.
type onInterrupt struct{}

func (onInterrupt) On(*keras.Event) error { return nil }

func (onInterrupt) CheckpointPolicy(output string) checkpoint.Policy {
	return checkpoint.Policy{Folder: filepath.Join(output, interruptedFolder), Keep: 2, Delete: true, Unasked: true}
}

// saver saves a run's results from within Fit, which holds the lock until then, and deletes the
// checkpoints only afterwards. It comes last, when the best weights have been restored.
type saver struct {
	job    *job
	result *Result
	err    error
}

func (s *saver) On(e *keras.Event) error {
	switch e.Kind {
	case keras.TrainBegin:
		if s.job.saves {
			atomicfile.Sweep(s.job.output)
		}
	case keras.TrainEnd:
		s.result, s.err = s.job.save(e.History())
	}
	return s.err
}

// saving returns the options to train with, and what will have the result.
func (j *job) saving() (keras.FitOptions, *saver) {
	options, s := j.fit, &saver{job: j}
	options.Callbacks = slices.Clip(options.Callbacks)
	if !slices.ContainsFunc(options.Callbacks, func(c keras.Callback) bool {
		_, backsUp := wiring.As[checkpoint.Requester](c)
		return backsUp
	}) {
		options.Callbacks = append(options.Callbacks, onInterrupt{})
	}
	options.Callbacks = append(options.Callbacks, s)
	return options, s
}
