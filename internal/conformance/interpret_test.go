package conformance

import (
	"fmt"
	"slices"
	"strconv"

	G "gorgonia.org/gorgonia"

	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/prim"
	kit "github.com/argali-ml/argali/internal/testkit"
)

type arrays = []*prim.Array

// interpret is the reference. It computes each node by its definition, in float64 or int64, and rounds once.
func interpret(g *graph.Graph, inputs arrays) arrays {
	known := map[*G.Node]arrays{}
	for i, in := range g.Inputs {
		known[in] = arrays{inputs[i]}
	}
	var evaluate func(of G.Nodes) arrays
	evaluate = func(of G.Nodes) (values arrays) {
		for _, n := range of {
			if known[n] == nil {
				op := graph.OpOf(n)
				switch p := op.Prim.(type) {
				case graph.Part:
					known[n] = evaluate(op.Operands)[p.Index:][:1]
				case *graph.Loop:
					known[n] = loop(p, evaluate(op.Operands), op.Parts)
				default:
					out := prim.NewArray(g.Type(n).DType, g.Type(n).Shape)
					define(p, evaluate(op.Operands), out)
					known[n] = arrays{out}
				}
			}
			values = append(values, known[n]...)
		}
		return values
	}
	return evaluate(g.Outputs)
}

func loop(l *graph.Loop, operands arrays, types []prim.Type) arrays {
	carries, sequences, captured := operands[:l.Carries], operands[l.Carries:][:l.Sequences], operands[l.Carries+l.Sequences:]
	var stacks arrays
	for _, t := range types[l.Carries:] {
		stacks = append(stacks, prim.NewArray(t.DType, t.Shape))
	}
	for turn := range l.Length {
		if l.Reverse {
			turn = l.Length - 1 - turn
		}
		var elements arrays
		for _, sequence := range sequences {
			elements = append(elements, sequence.Rows(turn, turn+1).Reshaped(sequence.Shape()[1:]))
		}
		results := interpret(l.Body, slices.Concat(carries, elements, captured))
		for i, stack := range stacks {
			stack.Rows(turn, turn+1).CopyFrom(when(i < l.Carries, carries, results)[i])
		}
		carries = results[:l.Carries]
	}
	return slices.Concat(carries, stacks)
}

// define fills out, which holds zeros.
func define(op prim.Op, in arrays, out *prim.Array) {
	switch op := op.(type) {
	case prim.Constant:
		out.CopyFrom(op.Value)
	case prim.Reshape, prim.StopGradient, prim.CheckRange:
		out.CopyFrom(in[0])
	case prim.Iota:
		for i := range out.Size() {
			store(out, i, float64(i))
		}
	case prim.Random:
		defineRandom(op, prim.Values[int64](in[0]), out)
	case prim.Func:
		defineFunc(op, in, out)
	case prim.Cast:
		defineCast(in[0], out)
	case prim.Broadcast, prim.Transpose, prim.Slice, prim.Gather:
		each(out.Shape(), func(i int, index []int) { move(out, i, in[0], offset(in[0].Shape(), source(op, in, index))) })
	case prim.Pad, prim.Concat:
		definePlacement(op, in, out)
	case prim.ScatterAdd:
		sum(out, func(add func(int, float64)) {
			each(in[0].Shape(), func(i int, index []int) { add(offset(out.Shape(), indexed(op.Axis, in[1], index)), in[0].Float64(i)) })
		})
	case prim.Reduce:
		defineReduce(op.Func, in[0], out)
	case prim.ArgMax:
		defineArgMax(in[0], out)
	case prim.Softmax:
		defineSoftmax(op.Log, in[0], out)
	case prim.MatMul:
		defineMatMul(op, in[0], in[1], out)
	case prim.Conv, prim.ConvTranspose, prim.ConvFilter:
		defineConvolution(op, in[0], in[1], out)
	case prim.MaxPool, prim.MaxPoolScatter, prim.MaxPoolGather:
		definePooling(op, in, out)
	case prim.Host:
		kit.Must(out, op.Run(in, out))
	default:
		panic(fmt.Sprintf("the reference lacks the primitive %T", op))
	}
}

// each visits the places of a shape in order. The index is reused.
func each(shape prim.Shape, visit func(i int, index []int)) {
	index := make([]int, len(shape))
	for i := range shape.Size() {
		visit(i, index)
		for axis := len(shape) - 1; axis >= 0; axis-- {
			if index[axis]++; index[axis] < shape[axis] {
				break
			}
			index[axis] = 0
		}
	}
}

// offset returns the element at an index, which may be one of a shape that this one broadcasts to.
func offset(shape prim.Shape, index []int) (at int) {
	index = index[len(index)-len(shape):]
	for axis, n := range shape {
		if n != 1 {
			at = at*n + index[axis]
		}
	}
	return at
}

// sum fills out with sums of terms.
func sum(out *prim.Array, terms func(add func(i int, term float64))) {
	sums := make([]float64, out.Size())
	terms(func(i int, term float64) { sums[i] += term })
	for i, v := range sums {
		store(out, i, v)
	}
}

func move(to *prim.Array, i int, from *prim.Array, j int) {
	if width := prim.Width(to.DType()); width > 0 {
		copy(to.Bytes()[i*width:][:width], from.Bytes()[j*width:])
	} else {
		prim.Values[string](to)[i] = prim.Values[string](from)[j]
	}
}

func integer(a *prim.Array, i int) int64 {
	if a.DType() == prim.Int64 {
		return prim.Values[int64](a)[i]
	}
	return int64(a.Float64(i))
}

// storeInteger wraps what does not fit. A bool is true for a number above 0.
func storeInteger(a *prim.Array, i int, v int64) {
	switch a.DType() {
	case prim.Float32:
		a.Floats()[i] = float32(v)
	case prim.Int32:
		prim.Values[int32](a)[i] = int32(v)
	case prim.Int64:
		prim.Values[int64](a)[i] = v
	case prim.Uint8:
		a.Bytes()[i] = byte(v)
	case prim.Bool:
		prim.Values[bool](a)[i] = v > 0
	case prim.String:
		prim.Values[string](a)[i] = strconv.FormatInt(v, 10)
	}
}

func store(a *prim.Array, i int, v float64) {
	if a.DType() == prim.Float32 {
		a.Floats()[i] = float32(v)
	} else {
		storeInteger(a, i, int64(v))
	}
}

func when[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}
