package tfgraph

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/argali-ml/argali/internal/format/tfproto"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/inference"
	"github.com/argali-ml/argali/internal/prim"
	kit "github.com/argali-ml/argali/internal/testkit"
)

var keep = flag.String("keep", "", "a folder for the models and their values, which tools/parity/saved_model_ops.py gives to TensorFlow")

type node = *graph.Node

var nan, inf = float32(math.NaN()), float32(math.Inf(1))

// trial is one model with many cases, each of which has its own inputs and outputs.
type trial struct {
	*rand.Rand
	inference.Source
	values map[string]*prim.Array // by the name of an input or an output
}

// TestEveryOpLowers builds each model, which checks its nodes against TensorFlow's signatures. What
// they compute is compared in TensorFlow: see -keep.
func TestEveryOpLowers(t *testing.T) {
	for name, fill := range map[string]func(*trial){
		"elementwise": elementwiseCases, "axes": axisCases, "windows": windowCases, "loops": loopCases, "tokens": tokenCases, "failures": failingCases,
	} {
		t.Run(name, func(t *testing.T) {
			r := &trial{rand.New(rand.NewPCG(1, 2)), inference.Source{Trace: graph.NewTrace()}, map[string]*prim.Array{}}
			fill(r)
			g := inference.New(name, r.Source)
			folder, err := Lower(g).Build()
			if err != nil || len(g.Problems) > 0 {
				t.Fatal(err, g.Problems)
			}
			if *keep == "" {
				return
			}
			path := filepath.Join(*keep, name)
			if err := folder.Write(path); err != nil {
				t.Fatal(err)
			}
			for port, a := range r.values {
				if err := os.WriteFile(filepath.Join(path, port+".tensor"), tfproto.Tensor(a), 0o600); err != nil {
					t.Fatal(err)
				}
			}
		})
	}
}

func apply(op prim.Op, in ...node) node { return kit.Must(graph.Apply(op, in...)) }

// feed makes an input, whose given axes are unknown.
func (r *trial) feed(a *prim.Array, unknown ...int) node {
	t, name := prim.Type{DType: a.DType(), Shape: slices.Clone(a.Shape())}, fmt.Sprint("x", len(r.Inputs))
	for _, axis := range unknown {
		t.Shape[axis] = prim.Unknown
	}
	n := r.Trace.Placeholder(name, t)
	r.Inputs, r.InputNames, r.values[name] = append(r.Inputs, n), append(r.InputNames, name), a
	return n
}

// output adds one. A nil value says that computing it must fail.
func (r *trial) output(n node, value *prim.Array, about string) {
	name := fmt.Sprintf("y%d_%s", len(r.Outputs), about)
	r.Outputs, r.OutputNames = append(r.Outputs, n), append(r.OutputNames, name)
	if value != nil {
		r.values[name] = value
	}
}

// op adds a case of one op, whose first operand has the given axes unknown.
func (r *trial) op(op prim.Op, unknown []int, operands ...*prim.Array) {
	var in []node
	var types []prim.Type
	for _, a := range operands {
		in, types, unknown = append(in, r.feed(a, unknown...)), append(types, a.Type()), nil
	}
	var value *prim.Array
	var err error
	if dynamic, ok := op.(prim.Dynamic); ok {
		value, err = dynamic.Compute(operands)
	} else {
		value, err = graph.Evaluate(op, operands, kit.Must(op.Infer(types)))
	}
	if err != nil {
		value = nil
	}
	r.output(apply(op, in...), value, op.Name())
}

// traced adds the outputs of a small graph, which are computed from the last inputs.
func (r *trial) traced(about string, inputs int, outputs ...node) {
	var shapes []prim.Shape
	var arrays []*prim.Array
	for _, name := range r.InputNames[len(r.Inputs)-inputs:] {
		shapes, arrays = append(shapes, r.values[name].Shape()), append(arrays, r.values[name])
	}
	bound := kit.Must(r.Trace.Bind(r.Inputs[len(r.Inputs)-inputs:], shapes, outputs))
	for i, value := range kit.Must(bound.Interpret(arrays)) {
		r.output(outputs[i], value, about)
	}
}

// draw returns small numbers that often tie and, now and then, one of the odd ones.
func (r *trial) draw(dtype prim.DType, shape prim.Shape, odd ...float32) *prim.Array {
	a := prim.NewArray(prim.Float32, shape)
	for i := range a.Floats() {
		if a.Floats()[i] = float32(r.IntN(25)-12) / 2; len(odd) > 0 && r.IntN(6) == 0 {
			a.Floats()[i] = odd[r.IntN(len(odd))]
		}
	}
	return kit.Must(graph.Evaluate(prim.Cast{To: dtype}, []*prim.Array{a}, prim.Type{DType: dtype, Shape: shape}))
}

func (r *trial) floats(shape ...int) *prim.Array { return r.draw(prim.Float32, shape) }

func vector[T prim.Element](values ...T) *prim.Array {
	return prim.Wrap(values, prim.Shape{len(values)})
}
