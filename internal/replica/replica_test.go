package replica_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/collective"
	"github.com/argali-ml/argali/internal/enginedoor"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/plan"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/replica"
	"github.com/argali-ml/argali/internal/residence"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/ops"
)

var internals = enginedoor.Open()

func cpus(count int) (devices []function.Device) {
	for range count {
		devices = append(devices, function.NewCPU(1))
	}
	return devices
}

func trace(inputs []*prim.Array, body function.Body) *function.Function {
	var described []function.Input
	for _, in := range inputs {
		described = append(described, function.Input{Name: "input", Type: in.Type()})
	}
	return kit.Must(function.Trace(described, true, body))
}

func normal(seed uint64, shape ...int) *prim.Array { return (*prim.Array)(kit.Normal(seed, shape...)) }

// randomOp treats all axes alike, so that the rows are moved, merged, cut, folded and mixed in every way.
func randomOp(r *rand.Rand, c *engine.Call, x engine.Tensor) engine.Tensor {
	if x.Rank() < 2 {
		x = ops.Reshape(x, 1, -1)
	}
	axis, other := r.IntN(x.Rank()), r.IntN(x.Rank())
	constant := func(shape ...int) engine.Tensor { return ops.Constant(kit.Normal(r.Uint64(), shape...)) }
	switch r.IntN(13) {
	case 0:
		return ops.MoveAxis(x, axis, other)
	case 1:
		return ops.Reshape(x, slices.Concat([]int{-1}, x.Shape()[axis+1:])...)
	case 2:
		return ops.Reshape(x, slices.Concat(x.Shape()[:axis], []int{-1, 1})...)
	case 3:
		return ops.Add(x, ops.ExpandDims(ops.Mean(x, axis), axis))
	case 4:
		return ops.Subtract(x, ops.ExpandDims(ops.Max(x, axis), axis))
	case 5:
		return ops.Softmax(x, axis)
	case 6:
		return ops.Concatenate(axis, x, ops.Slice(x, axis, 0, 1))
	case 7:
		return ops.Take(x, ops.Vector[int32](int32(x.Dim(axis)-1), 0, 0), axis)
	case 8:
		return ops.Tanh(ops.Matmul(x, constant(x.Dim(-1), 2+r.IntN(3))))
	case 9:
		flat := ops.Reshape(x, x.Dim(0), -1)
		return ops.Tanh(ops.Matmul(flat, ops.MoveAxis(flat, 0, 1)))
	case 10:
		return ops.Multiply(x, ops.RandomUniform(c, nil, x.Shape()...))
	case 11:
		steps, weight := ops.MoveAxis(x, axis, 0), ops.Mean(x)
		_, stacked, err := ops.Scan(ops.Loop{Carries: engine.Tensors{ops.Zeros(steps.Shape()[1:]...)}, Sequences: engine.Tensors{steps},
			Body: func(carries, elements engine.Tensors) (next, emitted engine.Tensors) {
				next = engine.Tensors{ops.Tanh(ops.Add(ops.Multiply(carries[0], weight), elements[0]))}
				return next, next
			}})
		return kit.Must(stacked, err)[0]
	}
	return ops.Multiply(x, constant(x.Shape()[axis:]...))
}

func TestAnyGraphGivesTheValuesOfOneDevice(t *testing.T) {
	for seed := range uint64(150) {
		r := rand.New(rand.NewPCG(seed, 0))
		inputs := []*prim.Array{normal(seed, 1+r.IntN(6), 2+r.IntN(3), 2)}
		f := trace(inputs, func(c *engine.Call, in []engine.Tensor) ([]engine.Tensor, error) {
			weight := ops.Constant(kit.Normal(seed, 2))
			x := ops.Multiply(in[0], weight)
			for range 1 + r.IntN(4) {
				x = randomOp(r, c, x)
			}
			return append(ops.Gradients(ops.Mean(ops.Sin(x)), in[0], weight), x, ops.Less(x, 100)), nil
		})
		var want []*prim.Array
		for _, output := range kit.Must(f.Run(function.NewCPU(1), function.Step{}, inputs)) {
			want = append(want, output.Clone())
		}
		got, err := f.Run(replica.New(cpus(2+r.IntN(3)), nil), function.Step{}, inputs)
		kit.Check(t, err)
		for i := range 3 {
			kit.WantClose(t, fmt.Sprintf("seed %d, output %d", seed, i), got[i].Floats(), want[i].Floats(), 1e-5)
		}
		if !slices.Equal(got[3].Bytes(), want[3].Bytes()) {
			t.Errorf("seed %d: the truth values differ", seed)
		}
	}
}

// width makes a square kernel fill a bucket.
const width = 1024

// deep trains three kernels. An id out of range fails the step between the gradients of the last two.
type deep struct {
	kernels  []*engine.Variable
	function *function.Function
}

func newDeep(inputs []*prim.Array) (d deep) {
	d.kernels = kit.Must(internals.Declare(nil, func(b *engine.Build) error {
		for i := range 3 {
			b.AddWeight(engine.Weight{Name: fmt.Sprint(i), Shape: []int{width, width}})
		}
		return nil
	}))
	d.function = trace(inputs, func(c *engine.Call, in []engine.Tensor) ([]engine.Tensor, error) {
		var kernels engine.Tensors
		for _, v := range d.kernels {
			kernels = append(kernels, c.Read(v))
		}
		hidden := ops.Matmul(ops.Matmul(in[0], kernels[0]), kernels[1])
		gradients := ops.Gradients(ops.Mean(ops.Square(ops.Matmul(hidden, kernels[2]))), kernels[2], kernels[1])
		c.Assign(d.kernels[2], ops.Subtract(kernels[2], gradients[0]))
		checked := ops.Add(hidden, ops.CheckRange(in[1], 1, "id"))
		c.Assign(d.kernels[0], ops.Subtract(kernels[0], ops.Gradients(ops.Mean(ops.Square(checked)), kernels[0])[0]))
		c.Assign(d.kernels[1], ops.Subtract(kernels[1], gradients[1]))
		return nil, nil
	})
	return d
}

func deepInputs(lastID float32) []*prim.Array {
	return []*prim.Array{normal(1, 4, width), prim.Wrap([]float32{0, 0, 0, lastID}, prim.Shape{4, 1})}
}

// spy notes the kernels of its programs, and can have them break down.
type spy struct {
	function.CPU
	kernels []string
	broken  bool
}

type spiedProgram struct {
	function.Program
	*spy
}

func (s *spy) Compile(g *graph.Graph, states []plan.State) (function.Program, error) {
	p, err := s.CPU.Compile(g, states)
	s.kernels = p.(*plan.Program).Kernels()
	return spiedProgram{p, s}, err
}

func (p spiedProgram) RunAll() error {
	if p.broken {
		panic("out of order")
	}
	return p.Program.RunAll()
}

func TestBucketsLeaveEarlyAndAFailureStopsAll(t *testing.T) {
	reference := newDeep(deepInputs(0))
	kit.Must(reference.function.Run(function.NewCPU(1), function.Step{}, deepInputs(0)))
	want := kit.Weights(reference.kernels)
	var running sync.WaitGroup
	for worker, world := range collective.InMemory(2) {
		running.Go(func() {
			d, last := newDeep(deepInputs(0)), &spy{CPU: function.NewCPU(1)}
			group := replica.New([]function.Device{function.NewCPU(1), last}, world)
			for _, c := range []struct {
				id     float32
				broken bool
				want   string
			}{{id: 7, want: "id is 7"}, {broken: true, want: "out of order"}, {}} {
				last.broken = c.broken && worker == 1
				_, err := d.function.Run(group, function.Step{}, deepInputs(c.id))
				if c.want != "" && worker == 0 {
					c.want = collective.ErrElsewhere.Error()
				}
				if (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
					t.Errorf("worker %d: got %v, want %q", worker, err, c.want)
					world.Abort(errors.New("the test has failed"))
				}
			}
			kit.WantClose(t, "weights", kit.Weights(d.kernels), want, 1e-6)
			first, wait := slices.Index(last.kernels, "Send"), slices.Index(last.kernels, "Receive")
			if !slices.Contains(last.kernels[first:wait], "MatMul") {
				t.Errorf("no gradient is computed while a bucket travels: %v", last.kernels)
			}
		})
	}
	running.Wait()
}

// lostMemory is that of a device which has failed.
type lostMemory struct{ residence.Memory }

func (lostMemory) Download(*prim.Array) error { return errors.New("the device is lost") }

// abortSpy notes why the job was ended.
type abortSpy struct {
	collective.World
	cause error
}

func (w *abortSpy) Abort(cause error) { w.cause = cause }

func TestAVariableThatCannotBeFetchedEndsTheJob(t *testing.T) {
	d, world := newDeep(deepInputs(0)), &abortSpy{World: collective.InMemory(1)[0]}
	group := replica.New(cpus(1), world)
	kit.Must(d.function.Run(group, function.Step{}, deepInputs(0)))
	_, ledger, err := internals.Home(d.kernels[0])
	kit.Check(t, err)
	kit.Must(ledger.On("device", func() (residence.Memory, error) { return lostMemory{}, nil })).Wrote()

	_, err = d.function.Run(group, function.Step{}, deepInputs(0))
	kit.WantError(t, err, "the device is lost")
	kit.WantError(t, world.cause, "the device is lost")
}
