package engine

import (
	"fmt"

	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/wiring"
)

// tracing is what all calls of one trace share.
type tracing struct {
	trace    *graph.Trace
	accesses []*access // in the order of first use
	accessOf map[*Variable]*access
	losses   []Tensor
	key      *graph.Node    // what random ops read; nil until one does
	draws    map[string]int // random ops so far, by the path of their layer
	err      error          // from a method that returns no tensor
}

type access = wiring.Access[*Variable]

func newCall(training bool) *Call {
	t := &tracing{trace: graph.NewTrace(), accessOf: map[*Variable]*access{}, draws: map[string]int{}}
	return &Call{tracing: t, given: &given{}, training: training}
}

func (t *tracing) access(v *Variable) *access {
	if t.accessOf[v] == nil {
		first := t.trace.Placeholder(v.path, v.typ())
		t.accessOf[v] = &access{Variable: v, First: first, Latest: first}
		t.accesses = append(t.accesses, t.accessOf[v])
	}
	return t.accessOf[v]
}

func (t *tracing) fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

func (t *tracing) takeError() error {
	err := t.err
	t.err = nil
	return err
}

// suspect notes an error as the likely cause of any panic that follows.
func (t *tracing) suspect(err error) {
	if t.trace.FirstError == nil {
		t.trace.FirstError = err
	}
}

// uniform draws values between 0 and 1. They depend on the step, on the row, on how many draws the
// layer has made, and on the layer's own seed or else on the model's and the layer's path.
func (c *Call) uniform(seed *int64, shape []int) Tensor {
	if c.key == nil {
		c.key = c.trace.Placeholder("random key", prim.Type{DType: Int64, Shape: prim.Shape{prim.RandomKeyLength}})
	}
	key, source := Tensor{node: c.key}, c.path
	if seed != nil {
		keep := []int64{prim.RandomSeed: 0, prim.RandomStep: 1, prim.RandomFirstRow: 1, prim.RandomRows: 1}
		key = applyPrimitive(prim.Mul, key, applyPrimitive(prim.Constant{Value: vector(keep)}))
		source = fmt.Sprint("seed ", *seed)
	}
	c.draws[c.path]++
	stream := hashOf(fmt.Sprint(source, "#", c.draws[c.path]))
	return applyPrimitive(prim.Random{Shape: shape, Stream: stream, PerRow: len(shape) > 0 && shape[0] < 0}, key)
}
