package estimator

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"io"

	"github.com/argali-ml/argali/distribute/client"
	"github.com/argali-ml/argali/internal/collective"
	"github.com/argali-ml/argali/internal/guard"
)

// team is the processes that make one call together, as one of them sees it. Usually there is only this one.
type team struct {
	// RunConfig has the strategy and the progress of this call.
	RunConfig
	world collective.World // nil for one process
}

// alone returns a team of this process, which joins no job.
func (c RunConfig) alone() *team {
	c.Strategy = strategies.Alone(c.Strategy)
	return &team{RunConfig: c}
}

// join waits for the other workers, if the strategy has any.
func (c RunConfig) join() (t *team, err error) {
	t = &team{RunConfig: c}
	if t.world, err = strategies.World(c.Strategy); err != nil {
		return nil, err
	}
	if !t.isChief() {
		t.Progress = io.Discard
	}
	return t, nil
}

// launch has a team do some work: on the cluster if there is one, and else here.
func launch[T any](ctx context.Context, c RunConfig, work func(context.Context, *team) (T, error)) (T, error) {
	joined := func(ctx context.Context) (result T, err error) {
		defer guard.Recover(&err)
		t, err := c.join()
		if err != nil {
			return result, err
		}
		return work(ctx, t)
	}
	if c.Cluster == nil {
		return joined(ctx)
	}
	return client.Launch(ctx, *c.Cluster, joined)
}

func (t *team) isChief() bool { return t.world == nil || t.world.Rank() == 0 }

func (t *team) printf(format string, args ...any) {
	_, _ = fmt.Fprintf(t.Progress, format+"\n", args...)
}

// agree returns an error on all workers if any has one, so that none waits for another that has given up.
func (t *team) agree(own error) error {
	if t.world == nil {
		return own
	}
	var message []byte
	if own != nil {
		message = append([]byte(": "), own.Error()...)
	}
	all, err := t.world.AllGather(message)
	if own != nil {
		return own
	}
	for rank, message := range all {
		if len(message) > 0 {
			return fmt.Errorf("worker %d%s", rank, message)
		}
	}
	return err
}

// fromChief runs a function on the chief alone, and gives all workers its result.
func fromChief[T any](t *team, find func() (T, error)) (result T, err error) {
	if t.world == nil {
		return find()
	}
	var encoded bytes.Buffer
	if t.isChief() {
		err = guard.Run(func() (err error) {
			if result, err = find(); err != nil {
				return err
			}
			return gob.NewEncoder(&encoded).Encode(&result)
		})
	}
	if err := t.agree(err); err != nil {
		return result, err
	}
	all, err := t.world.AllGather(encoded.Bytes())
	if err != nil || t.isChief() {
		return result, err
	}
	return result, gob.NewDecoder(bytes.NewReader(all[0])).Decode(&result)
}
