package estimator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"strings"
	"time"

	"github.com/argali-ml/argali/internal/guard"
)

// FollowOptions adjust [Estimator.Follow].
type FollowOptions struct {
	// MaxSteps is that of the training. With 0, only a hook's stop or the end of the context ends the following.
	MaxSteps int64
	// Interval is the time between two looks at the folder, a second by default.
	Interval time.Duration

	_ [0]func()
}

// Follow evaluates and exports the checkpoints that another process writes with [Estimator.Train], which so never
// waits for an evaluation. It takes the newest each time, and may pass over some if it is slower. The folder need
// not exist yet.
//
// It ends after the checkpoint that has reached MaxSteps, or at which a hook has stopped training. An error, which
// may be that of ctx, is the last thing yielded. It runs in this process alone, whatever the strategy.
func (e *Estimator) Follow(ctx context.Context, spec EvalSpec, o FollowOptions) iter.Seq2[Evaluation, error] {
	return func(yield func(Evaluation, error) bool) {
		f, err := e.newFollower(spec, o)
		if err != nil {
			yield(Evaluation{}, err)
			return
		}
		defer func() { _ = f.close() }() // each event has been written
		for {
			evaluation, last, err := f.next(ctx)
			if !yield(evaluation, err) || last || err != nil {
				return
			}
		}
	}
}

type follower struct {
	*evaluator
	FollowOptions
	learner learner
	// seen describes the checkpoints' files at the last look.
	seen string
}

func (e *Estimator) newFollower(spec EvalSpec, o FollowOptions) (*follower, error) {
	switch {
	case e == nil || e.learner == nil:
		return nil, errNotMade
	case e.config.ModelDir == "":
		return nil, errNoFolder
	case o.MaxSteps < 0 || o.Interval < 0:
		return nil, errors.New("the MaxSteps and the interval of Follow must not be negative")
	}
	v, err := newEvaluator(e.config.alone(), spec, true)
	return &follower{evaluator: v, FollowOptions: o, learner: e.learner}, err
}

// next waits for a checkpoint that is new, and evaluates it.
func (f *follower) next(ctx context.Context) (_ Evaluation, last bool, err error) {
	defer guard.Recover(&err)
	for {
		s, err := f.look()
		if err != nil {
			return Evaluation{}, false, err
		}
		if s != nil {
			step, stopped := s.progress()
			evaluation, err := f.judge(ctx, s)
			if err == nil {
				err = f.publish(s, evaluation)
			}
			return evaluation, stopped || f.MaxSteps > 0 && step >= f.MaxSteps, err
		}
		select {
		case <-ctx.Done():
			return Evaluation{}, false, ctx.Err()
		case <-time.After(cmp.Or(f.Interval, time.Second)):
		}
	}
}

// look returns the newest checkpoint, or nil if that is untrained or has been evaluated. It reads no file
// unless one has changed.
func (f *follower) look() (snapshot, error) {
	entries, err := os.ReadDir(f.ModelDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var files strings.Builder
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasPrefix(entry.Name(), "checkpoint-") {
			fmt.Fprintln(&files, entry.Name(), info.ModTime().UnixNano())
		}
	}
	if files.String() == f.seen {
		return nil, nil
	}
	f.seen = files.String()
	s, err := f.learner.newest(f.team)
	if s == nil || err != nil {
		return nil, err
	}
	if step, _ := s.progress(); step == 0 || f.last != nil && f.last.Step == step {
		return nil, nil
	}
	return s, nil
}
