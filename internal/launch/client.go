package launch

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/argali-ml/argali/internal/checkpoint"
	"github.com/argali-ml/argali/internal/collective"
)

const (
	// stopGrace is how long a cancelled job gets to finish its step and save, before mpirun is told to end it.
	stopGrace = time.Minute
	// killGrace is how long mpirun gets to end a job. It would wait far longer for a host that is cut off.
	killGrace = 10 * time.Second
)

// relaunched is set once this program has had workers run itself.
var relaunched atomic.Bool

func (c Cluster) run(ctx context.Context, request []byte) ([]byte, error) {
	token := protocol + rand.Text()
	arguments, err := c.arguments(token)
	if err = cmp.Or(ctx.Err(), err, c.checkClient()); err != nil {
		return nil, err
	}
	killing, kill := context.WithCancel(context.WithoutCancel(ctx))
	defer kill()
	mpirun := exec.CommandContext(killing, arguments[0], arguments[1:]...)
	mpirun.Cancel, mpirun.WaitDelay = func() error { return mpirun.Process.Signal(syscall.SIGTERM) }, killGrace
	// The later of two values holds. Bound to a core, as by default, a worker would compute on one thread.
	mpirun.Env = append([]string{"OMPI_MCA_hwloc_base_binding_policy=none"}, os.Environ()...)
	shield(mpirun)
	heard := newListener(token, c.Progress)
	mpirun.Stdout, mpirun.Stderr = &heard.stdout, &heard.stderr
	toChief, err := mpirun.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := mpirun.Start(); err != nil {
		return nil, fmt.Errorf("cannot start the workers: %w; the client needs Open MPI's mpirun (on Debian, in openmpi-bin)", err)
	}
	if len(c.Command) == 0 {
		relaunched.Store(true)
	}
	go func() { _ = gob.NewEncoder(toChief).Encode(request) }() // fails only with the job, which says why
	go func() {
		select {
		case <-killing.Done():
		case <-heard.over:
			select {
			case <-killing.Done():
			case <-time.After(killGrace):
				slay(mpirun)
			}
		}
	}()
	defer context.AfterFunc(ctx, func() {
		_ = toChief.Close()
		time.AfterFunc(stopGrace, kill)
	})()
	ended := mpirun.Wait()

	o, err := heard.outcome(ended)
	switch {
	case err == nil && o.Failure == "":
		return o.Result, nil
	case ctx.Err() != nil && o.Checkpoint != "":
		return nil, &checkpoint.InterruptedError{Path: o.Checkpoint, Cause: ctx.Err()}
	}
	return nil, cmp.Or(ctx.Err(), err, errors.New(o.Failure))
}

func (c Cluster) checkClient() error {
	switch {
	case collective.Processes() > 0:
		return errors.New("mpirun has started this process, so it cannot launch workers; start the client by itself")
	case len(c.Command) > 0:
		return nil
	case collective.Join == nil:
		return fmt.Errorf("the workers would run this program, but %w", collective.ErrNotBuilt)
	case relaunched.Load():
		return errors.New("this program has launched itself before, and new workers would repeat that work; give them a command that leads to this launch alone")
	}
	return nil
}
