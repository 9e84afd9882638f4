package graph

import (
	"slices"

	G "gorgonia.org/gorgonia"

	"github.com/argali-ml/argali/internal/cpu"
	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/prim"
)

// Interpret runs the graph on gorgonia's TapeMachine, one op at a time with nothing fused or
// shared. It is slow, and is what planned programs are tested against.
func (g *Graph) Interpret(inputs []*prim.Array) ([]*prim.Array, error) {
	machine := G.NewTapeMachine(g.Expr())
	defer func() { _ = machine.Close() }()
	for i, in := range g.Inputs {
		if err := G.UnsafeLet(in, ToValue(inputs[i])); err != nil {
			return nil, err
		}
	}
	if err := machine.RunAll(); err != nil {
		return nil, err
	}
	outputs := make([]*prim.Array, len(g.Outputs))
	for i, out := range g.Outputs {
		value, err := FromValue(out.Value(), g.Type(out))
		if err != nil {
			return nil, err
		}
		outputs[i] = value.Clone()
	}
	return outputs, nil
}

// Evaluate computes one primitive on one thread.
func Evaluate(op prim.Op, operands []*prim.Array, result prim.Type) (*prim.Array, error) {
	out := prim.NewArray(result.DType, result.Shape)
	if host, ok := op.(prim.Host); ok {
		return out, host.Run(operands, out)
	}
	if _, ok := op.(ShareMean); ok {
		meanOfRows(out, operands[0])
		return out, nil
	}
	kernel, err := cpu.New(parallel.NewWorkspace(parallel.NewPool(1)), op, operands, out)
	if err != nil {
		return nil, err
	}
	return out, kernel()
}

func (op *Op) evaluate(operands []*prim.Array) ([]*prim.Array, error) {
	switch p := op.Prim.(type) {
	case Part:
		return operands[p.Index : p.Index+1], nil
	case pack:
		return operands, nil
	case *Loop:
		return p.interpret(operands, op.Parts)
	}
	out, err := Evaluate(op.Prim, operands, op.result)
	return []*prim.Array{out}, err
}

func (l *Loop) interpret(operands []*prim.Array, types []prim.Type) ([]*prim.Array, error) {
	stacks := make([]*prim.Array, len(types)-l.Carries)
	for i, t := range types[l.Carries:] {
		stacks[i] = prim.NewArray(t.DType, t.Shape)
	}
	inputs := slices.Clone(operands)
	for turn := range l.Length {
		at := l.Turn(turn)
		for i := l.Carries; i < l.Carries+l.Sequences; i++ {
			inputs[i] = operands[i].Rows(at, at+1).Reshaped(operands[i].Shape()[1:])
		}
		outputs, err := l.Body.Interpret(inputs)
		if err != nil {
			return nil, err
		}
		for i, value := range slices.Concat(inputs[:l.Carries], outputs[l.Carries:]) {
			stacks[i].Rows(at, at+1).CopyFrom(value)
		}
		copy(inputs, outputs[:l.Carries])
	}
	return slices.Concat(inputs[:l.Carries], stacks), nil
}
