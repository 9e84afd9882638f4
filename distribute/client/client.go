// Package client starts the workers of a job on other machines, and waits for their result.
//
// It is a package apart so that a program which only trains or predicts links no code that starts processes.
package client

import (
	"context"
	"errors"
	"io"

	"github.com/argali-ml/argali/internal/launch"
)

// Cluster is machines on which a client starts workers, through mpirun. The client itself needs no other part of MPI.
type Cluster struct {
	// Hosts are names or IPv4 addresses that ssh reaches without a password, each with a worker, or with
	// several as in "node1:4". The first has the chief.
	Hosts []string
	// Command is the program that each worker runs, and its arguments. Nil means this one, at the same path.
	Command []string
	// Dir is the workers' working directory, which each host must have. Empty means that of the client.
	Dir string
	// MPIRun is the launcher, and any options for it. Nil means mpirun.
	MPIRun []string
	// Progress gets what the workers print, line by line. Nil means standard error.
	Progress io.Writer

	_ struct{}
}

// Launch has the workers of a cluster call work, in which they use distribute.MultiWorker, and returns the chief's
// result, or an error that says which worker failed. The result travels as by encoding/gob, with no shared file system.
//
// The workers run the program from its start, so what comes before Launch is done by them too, and must lead to the same
// call. There, Launch calls work and then ends the process. So a program can launch itself only once.
//
// When ctx ends, so does the chief's, which stops Fit on all workers. A job that has not ended a minute later is killed.
func Launch[Result any](ctx context.Context, cluster Cluster, work func(context.Context) (Result, error)) (Result, error) {
	if work == nil {
		return *new(Result), errors.New("the workers need a function to call, not nil")
	}
	c := launch.Cluster{Hosts: cluster.Hosts, Command: cluster.Command, Dir: cluster.Dir, MPIRun: cluster.MPIRun, Progress: cluster.Progress}
	return launch.Do(ctx, c, false, func(ctx context.Context, _ bool) (Result, error) { return work(ctx) })
}
