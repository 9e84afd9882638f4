package launch

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"

	"github.com/argali-ml/argali/internal/checkpoint"
	"github.com/argali-ml/argali/internal/collective"
	"github.com/argali-ml/argali/internal/guard"
)

const (
	// tokenVariable tells a process that a client has launched it, and what to mark the outcome with.
	tokenVariable = "ARGALI_CLIENT"
	// protocol starts each token, with the version of what the client and the chief exchange.
	protocol = "argali1:"
)

// serving is set while a worker works.
var serving atomic.Bool

// IsWorker reports whether a client has launched this process.
func IsWorker() bool { return serving.Load() || os.Getenv(tokenVariable) != "" }

type work func(ctx context.Context, request []byte) (result []byte, err error)

// serve does not return.
func serve(ctx context.Context, do work) {
	serving.Store(true)
	if err := answer(ctx, os.Getenv(tokenVariable), do); err != nil {
		fmt.Fprintf(os.Stderr, "%s%v\n", abortPrefix, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// answer fails only if the client cannot be told the outcome.
func answer(ctx context.Context, token string, do work) error {
	if !strings.HasPrefix(token, protocol) {
		return errors.New("the client and the workers are of different versions of Argali")
	}
	if collective.Join == nil {
		return fmt.Errorf("the workers run %s, and %w", os.Args[0], collective.ErrNotBuilt)
	}
	world, err := collective.Join(collective.Settings{})
	if err = cmp.Or(err, os.Unsetenv(tokenVariable)); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var request []byte
	if world.Rank() == 0 {
		if err := gob.NewDecoder(os.Stdin).Decode(&request); err != nil {
			return fmt.Errorf("the client's request has not come: %w", err)
		}
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin) // until the client cancels, or is gone
			cancel()
		}()
	}
	requests, err := world.AllGather(request)
	if err != nil {
		return err
	}
	var o outcome
	err = collective.Leave(guard.Run(func() (err error) {
		o.Result, err = do(ctx, requests[0])
		return err
	}))
	if world.Rank() != 0 {
		return err
	}
	if err != nil {
		o = outcome{Failure: cmp.Or(err.Error(), "the work has failed")}
	}
	if saved, ok := errors.AsType[*checkpoint.InterruptedError](err); ok {
		o.Checkpoint = saved.Path
	}
	return writeOutcome(os.Stdout, token, o)
}
