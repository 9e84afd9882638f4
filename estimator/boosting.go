package estimator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/estimator/internal/trees"
	"github.com/argali-ml/argali/internal/checkpoint"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/format/atomicfile"
	"github.com/argali-ml/argali/keras"
)

// boosting is one call of Train for trees.
type boosting struct {
	*team
	*boosted
	maxSteps int64
	forest   *trees.Forest
	// saved is the number of rounds in the folder's newest checkpoint.
	saved    int
	examples trees.Examples
	pool     *parallel.Pool
}

var errTreeHooks = errors.New("boosted trees take no hooks, which follow a Keras model")

func (b *boosted) prepare(ctx context.Context, t *team, spec TrainSpec) (_ training, err error) {
	if len(spec.Hooks) > 0 {
		return nil, errTreeHooks
	}
	r := &boosting{team: t, boosted: b, maxSteps: spec.MaxSteps, pool: parallel.NewPool(strategies.Threads(t.Strategy))}
	if r.forest, _, err = newestForest(t, t.ModelDir); err != nil {
		return nil, err
	}
	if r.forest != nil {
		r.saved = r.forest.Rounds()
	} else if t.WarmStart.From != "" {
		if r.forest, err = warmForest(t); err != nil {
			return nil, fmt.Errorf("the warm start: %w", err)
		}
	}
	table, err := data.Collect(ctx, spec.Data)
	if err == nil {
		err = r.read(ctx, table)
	}
	if err != nil {
		return nil, fmt.Errorf("the training data: %w", err)
	}
	return r, nil
}

func (b *boosting) current() (snapshot, error) { return newForest(b.forest, b.team), nil }

func (b *boosting) check(_ context.Context, v *evaluator) error {
	if v != nil && len(v.spec.Hooks) > 0 {
		return errTreeHooks
	}
	return atomicfile.CheckWritable(filepath.Join(b.ModelDir, trainFolder, "events"))
}

func (b *boosting) options() trees.Options {
	o := trees.Options{L1: b.L1Regularization, L2: b.L2Regularization, Complexity: b.TreeComplexity}
	if codec.CopyFields(&o, &b.BoostedTreesClassifier); b.PruningMode == "post" {
		o.Pruning = trees.PostPruning
	}
	return o
}

func (b *boosting) step() int64 { return int64(b.forest.Rounds()) }

func (b *boosting) run(ctx context.Context, v *evaluator) (_ int64, err error) {
	if err := b.check(ctx, v); err != nil {
		return b.step(), err
	}
	folder, err := checkpoint.Claim(b.ModelDir)
	if err != nil {
		return b.step(), err
	}
	defer folder.Release()
	if err := b.resume(); err != nil {
		return b.step(), err
	}
	events := eventLog{folder: filepath.Join(b.ModelDir, trainFolder)}
	if err := events.open(b.step()+1, true); err != nil {
		return b.step(), err
	}
	defer func() { err = errors.Join(err, events.close()) }()
	if b.step() < b.maxSteps {
		err = b.boost(ctx, v, &events)
	} else {
		_, err = b.save() // a warm start may have had enough trees
	}
	return b.step(), err
}

// resume makes sure, under the lock, that the folder is as it was when it was read.
func (b *boosting) resume() error {
	f, damaged, err := newestForest(nil, b.ModelDir)
	if err != nil {
		return err
	}
	for _, path := range damaged {
		if err := checkpoint.SetAside(path, checkpoint.Damaged); err != nil {
			return err
		}
	}
	if f != nil && f.Rounds() != b.saved {
		return fmt.Errorf("another run has just written %s; run this one again", b.ModelDir)
	}
	if f != nil {
		b.printf("Resuming from %s, after step %d of %d", forestPath(b.ModelDir, b.saved), b.saved, b.maxSteps)
	}
	return nil
}

func (b *boosting) boost(ctx context.Context, v *evaluator, events *eventLog) error {
	booster, err := trees.NewBooster(b.pool, b.forest, b.examples, b.options())
	if err != nil {
		return err
	}
	b.examples = trees.Examples{} // the bins take a quarter of the memory
	var clock stopwatch
	clock.lap(b.step())
	for since := clock; b.step() < b.maxSteps; {
		if ctx.Err() != nil {
			return b.interrupt(ctx)
		}
		if err := booster.Round(); err != nil {
			return fmt.Errorf("step %d: %w", b.step()+1, err)
		}
		step := b.step()
		isDue := func(every int) bool { return step%int64(every) == 0 || step == b.maxSteps }
		if isDue(cmp.Or(b.SummarySteps, 10)) {
			if err := events.write(step, scalars(keras.Logs{"loss": booster.Loss(), speedTag: clock.lap(step)})...); err != nil {
				return err
			}
		}
		if !isDue(cmp.Or(b.CheckpointSteps, 100)) {
			continue
		}
		b.printf("Step %d/%d - %d steps - %v - loss: %.4f", step, b.maxSteps, step-since.step, time.Since(since.time).Round(time.Millisecond), booster.Loss())
		if v != nil {
			if _, err := v.atCheckpoint(ctx, b); err != nil {
				return err
			}
		}
		if _, err := b.save(); err != nil {
			return err
		}
		clock.lap(step)
		since = clock
	}
	return nil
}

func (b *boosting) interrupt(ctx context.Context) error {
	if b.step() == 0 {
		return ctx.Err()
	}
	path, err := b.save()
	if err != nil {
		return fmt.Errorf("interrupted, but %w", err)
	}
	return &checkpoint.InterruptedError{Path: path, Cause: ctx.Err()}
}

func (b *boosting) save() (path string, err error) {
	if path = forestPath(b.ModelDir, b.forest.Rounds()); b.saved == b.forest.Rounds() {
		return path, nil
	}
	contents, err := b.forest.Encode()
	if err == nil {
		err = writeFile(path, contents)
	}
	if err != nil {
		return "", fmt.Errorf("cannot save a checkpoint: %w", err)
	}
	b.saved = b.forest.Rounds()
	// A file that cannot go now goes after a later save.
	paths, _ := forestFiles(b.ModelDir)
	for _, old := range paths[:max(len(paths)-cmp.Or(b.KeepCheckpoints, defaultKeep), 0)] {
		_ = os.Remove(old)
	}
	return path, nil
}
