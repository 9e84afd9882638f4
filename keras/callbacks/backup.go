package callbacks

import (
	"path/filepath"

	"github.com/argali-ml/argali/internal/checkpoint"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/wiring"
	"github.com/argali-ml/argali/keras"
)

func init() {
	register(&BackupAndRestore{})
	wiring.Extend(func(c policyMaker) checkpoint.Requester { return requester{c} })
}

// BackupAndRestore has Fit save checkpoints, and resume from the newest if there is one. However often a
// run is killed, it ends with the weights and the history of one that never was. The end of Fit's context
// saves a checkpoint too. The callback's place among the others does not matter.
//
// Each call of Fit in a program needs a folder of its own.
type BackupAndRestore struct {
	// BackupDir is "{output}/backup" by default.
	BackupDir string
	SaveFreq  Frequency `min:"0"`
	// DoubleCheckpoint keeps at least two checkpoints, whatever MaxToKeep is.
	DoubleCheckpoint bool
	// DeleteCheckpoint removes the checkpoints once training has succeeded.
	DeleteCheckpoint *bool `default:"true"`
	// MaxToKeep, if set, is the number of newest checkpoints that are kept.
	MaxToKeep int `default:"null" min:"1"`
	// AllowChanges resumes although the layers' arguments, the optimizer's, the loss, the seed or the data
	// have changed. The variables must still match. With other data, the epoch in hand starts again.
	AllowChanges bool

	_ [0]func()
}

// policyMaker is a BackupAndRestore, or a callback that embeds one.
type policyMaker interface {
	policy(output string) checkpoint.Policy
}

// requester is how Fit reads the arguments.
type requester struct{ policyMaker }

func (r requester) CheckpointPolicy(output string) checkpoint.Policy { return r.policy(output) }

func (c *BackupAndRestore) policy(output string) checkpoint.Policy {
	keep := c.MaxToKeep
	if keep == 1 && c.DoubleCheckpoint {
		keep = 2
	}
	return checkpoint.Policy{
		Folder: locate(output, c.BackupDir, "backup"), Steps: int(c.SaveFreq), Keep: keep,
		Delete: *codec.Filled(c).DeleteCheckpoint, AllowChanges: c.AllowChanges,
	}
}

// Check implements [keras.Checker].
func (c *BackupAndRestore) Check(o *keras.Outline) error {
	return checkWritable(o, filepath.Join(c.policy(o.Options.Output).Folder, "checkpoints"))
}

// On implements [keras.Callback]. Fit itself does the work, since it alone knows when all callbacks have had their turn.
func (*BackupAndRestore) On(*keras.Event) error { return nil }
