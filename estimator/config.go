package estimator

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/distribute"
	"github.com/argali-ml/argali/distribute/client"
	"github.com/argali-ml/argali/internal/wiring"
	"github.com/argali-ml/argali/keras"
)

type batches = data.Dataset[data.Batch]

// RunConfig says where a model lives, and how it is run.
type RunConfig struct {
	// ModelDir holds the checkpoints, the event files and the exports. Only [FromSavedModel] does without.
	ModelDir string
	// Seed fixes all that is random in training. Without one, the first run picks it and later ones keep it.
	Seed *int64
	// CheckpointSteps is the number of steps between two checkpoints, and so between two evaluations of
	// [Estimator.TrainAndEvaluate]. It is 1000 by default, and 100 for boosted trees.
	CheckpointSteps int
	// SummarySteps is the number between two summaries for TensorBoard: 100 by default, and 10 for boosted trees.
	SummarySteps int
	// KeepCheckpoints is how many of the newest are kept, 5 by default.
	KeepCheckpoints int
	// WarmStart gives a folder with no checkpoint its first weights.
	WarmStart WarmStart
	// Strategy is where the model runs. Under [distribute.MultiWorker] all workers make the same calls, and
	// only the chief uses ModelDir.
	Strategy distribute.Strategy
	// Protocol, if set, replaces that of the Strategy, as [distribute.Strategy.WithProtocol] would.
	Protocol distribute.Protocol
	// Cluster, if set, makes this process a standalone client: Train and TrainAndEvaluate run on workers that it
	// starts there, as [client.Launch] describes, and return the chief's result. The Strategy is the workers',
	// and must be MultiWorker. All other calls run on this machine's processor, and need to see ModelDir.
	Cluster *client.Cluster
	// Metadata is added to that of the model, in checkpoints and exports.
	Metadata map[string]string
	// Progress gets a line for each checkpoint, evaluation and export. The default is standard error.
	Progress io.Writer

	_ struct{}
}

// WarmStart names the weights that training begins with. The optimizer and the count of steps start afresh.
type WarmStart struct {
	// From is a model folder, a SavedModel of Argali's or a .keras file.
	From string
	// Variables are regular expressions, each of which must match the start of some weights' paths, such as
	// "hidden_0/kernel". Only those weights are taken. By default all are.
	Variables []string

	_ struct{}
}

// TrainSpec says what to train on, and for how long.
type TrainSpec struct {
	// Data starts again where it runs out, so it needs no Repeat. A canned model first reads it to its end,
	// and boosted trees keep all of it in memory.
	Data data.Dataset[data.Batch]
	// MaxSteps is the step at which training ends, counting those of earlier calls. For boosted trees a step
	// is a round of boosting.
	MaxSteps int64
	// Hooks follow training. To them an epoch is the steps between two checkpoints, and under
	// [Estimator.TrainAndEvaluate] its logs include those of the evaluation, with the prefix "val_".
	Hooks []keras.Callback

	_ struct{}
}

// EvalSpec says what to evaluate on, and what to export afterwards.
type EvalSpec struct {
	Data data.Dataset[data.Batch]
	// Steps is the most batches to read. With 0 all are read.
	Steps int
	// Name tells evaluations on different data apart. The event files are in eval_NAME, or with no name in eval.
	Name string
	// Hooks follow each evaluation, as the callbacks of Model.Evaluate do. They are first called at the first one.
	Hooks []keras.Callback
	// Exporters run after it.
	Exporters []Exporter

	_ struct{}
}

// settled returns the config with its own copies, and with the protocol in the strategy.
func (c RunConfig) settled() (RunConfig, error) {
	c.ModelDir, c.WarmStart.From = wiring.ExpandHome(c.ModelDir), wiring.ExpandHome(c.WarmStart.From)
	c.Metadata, c.WarmStart.Variables = maps.Clone(c.Metadata), slices.Clone(c.WarmStart.Variables)
	if c.Seed != nil {
		c.Seed = new(*c.Seed)
	}
	if c.Protocol != "" {
		c.Strategy = c.Strategy.WithProtocol(c.Protocol)
	}
	if c.Progress == nil {
		c.Progress = os.Stderr
	}
	if c.Cluster != nil {
		if c.Cluster = new(*c.Cluster); c.Cluster.Progress == nil {
			c.Cluster.Progress = c.Progress
		}
	}
	switch {
	case c.Cluster != nil && !strategies.IsMultiWorker(c.Strategy):
		return c, errors.New("a Cluster needs the strategy distribute.MultiWorker")
	case min(c.CheckpointSteps, c.SummarySteps, c.KeepCheckpoints) < 0:
		return c, errors.New("the steps between checkpoints and summaries, and the checkpoints to keep, must not be negative")
	case c.WarmStart.From == "" && len(c.WarmStart.Variables) > 0:
		return c, errors.New("the warm start names variables, but not what they come from")
	}
	_, err := c.WarmStart.patterns()
	return c, err
}

const defaultKeep = 5

func (w WarmStart) patterns() (patterns []*regexp.Regexp, err error) {
	for _, text := range w.Variables {
		if _, err := regexp.Compile(text); err != nil {
			return nil, fmt.Errorf("the warm start's variables: %w", err)
		}
		pattern, err := regexp.Compile("^(?:" + text + ")")
		if err != nil {
			return nil, fmt.Errorf("the warm start's variables: %w", err)
		}
		patterns = append(patterns, pattern)
	}
	return patterns, nil
}

var errNoFolder = errors.New("the RunConfig needs a ModelDir")

func checkHooks(hooks []keras.Callback) error {
	for i, hook := range hooks {
		if wiring.IsNil(hook) {
			return fmt.Errorf("hook %d is nil", i+1)
		}
	}
	return nil
}

func (s TrainSpec) check() error {
	if s.MaxSteps < 1 {
		return fmt.Errorf("MaxSteps must be at least 1, not %d", s.MaxSteps)
	}
	if err := checkHooks(s.Hooks); err != nil {
		return err
	}
	if err := s.Data.Err(); err != nil {
		return fmt.Errorf("the training data: %w", err)
	}
	return nil
}

var folderName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.-]*$`)

func checkName(of, name string) error {
	if !folderName.MatchString(name) {
		return fmt.Errorf("the name of %s becomes that of a folder, so it must be letters, digits, _, - and ., not %q", of, name)
	}
	return nil
}
