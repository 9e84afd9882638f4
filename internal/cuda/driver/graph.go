//go:build gpu

package driver

// #include <cuda.h>
import "C"

import (
	"errors"

	"github.com/argali-ml/argali/internal/guard"
)

// Graph is recorded work that one call queues again, with the same addresses and arguments.
type Graph struct{ raw C.CUgraphExec }

// Capture records what queue puts on the stream, and runs none of it. Meanwhile this thread must not
// allocate, free or wait on the GPU. Other threads, which serve other GPUs, may.
func (s Stream) Capture(queue func() error) (*Graph, error) {
	stream := C.CUstream(s.Handle())
	if err := check("cuStreamBeginCapture", C.cuStreamBeginCapture(stream, C.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)); err != nil {
		return nil, err
	}
	queued := guard.Run(queue)
	// The capture is ended even after a failure, or the stream would stay unusable.
	var recorded C.CUgraph
	if err := check("cuStreamEndCapture", C.cuStreamEndCapture(stream, &recorded)); err != nil {
		return nil, errors.Join(queued, err)
	}
	var executable C.CUgraphExec
	if queued == nil {
		queued = check("cuGraphInstantiate", C.cuGraphInstantiateWithFlags(&executable, recorded, 0))
	}
	if err := errors.Join(queued, check("cuGraphDestroy", C.cuGraphDestroy(recorded))); err != nil {
		return nil, err
	}
	return &Graph{executable}, nil
}

// Replay queues a graph.
func (s Stream) Replay(g *Graph) error {
	return check("cuGraphLaunch", C.cuGraphLaunch(g.raw, C.CUstream(s.Handle())))
}

// Free destroys the graph.
func (g *Graph) Free() error { return check("cuGraphExecDestroy", C.cuGraphExecDestroy(g.raw)) }
