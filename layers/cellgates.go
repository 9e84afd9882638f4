package layers

import (
	"fmt"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/ops"
)

// gateArguments are the arguments that the built-in cells share, with their defaults filled in.
type gateArguments struct {
	Activation, RecurrentActivation                          ActivationName
	UseBias, UnitForgetBias                                  *bool
	KernelInitializer, RecurrentInitializer, BiasInitializer engine.Initializer
	KernelRegularizer, RecurrentRegularizer, BiasRegularizer engine.Regularizer
	KernelConstraint, RecurrentConstraint, BiasConstraint    engine.Constraint
	Dropout, RecurrentDropout                                float64
	Seed                                                     *int64
}

// cellGates holds the weights of a built-in cell, in which its gates lie side by side.
//
// The weights are cut into gates once, outside the loop. All that a step computes then has the
// shape of the state, so it fuses into one pass and nothing is sliced, forward or backward.
type cellGates struct {
	args                          gateArguments
	count, units                  int
	kernel, recurrentKernel, bias *engine.Variable
}

// declare adds the weights. window is empty unless the cell convolves, and biasRows unless it has several biases.
func (g *cellGates) declare(b *engine.Build, window, biasRows []int) error {
	x, width := b.Input(), g.count*g.units
	if x.Rank() != len(window)+2 || x.Dim(-1) < 0 {
		return fmt.Errorf("needs steps of rank %d with a last axis of known length, but got steps of %v", len(window)+2, x)
	}
	g.kernel = b.AddWeight(engine.Weight{
		Name: "kernel", Shape: slices.Concat(window, []int{x.Dim(-1), width}),
		Initializer: g.args.KernelInitializer, Regularizer: g.args.KernelRegularizer, Constraint: g.args.KernelConstraint,
	})
	g.recurrentKernel = b.AddWeight(engine.Weight{
		Name: "recurrent_kernel", Shape: slices.Concat(window, []int{g.units, width}),
		Initializer: g.args.RecurrentInitializer, Regularizer: g.args.RecurrentRegularizer, Constraint: g.args.RecurrentConstraint,
	})
	if !*g.args.UseBias {
		return nil
	}
	initializer := g.args.BiasInitializer
	if g.args.UnitForgetBias != nil && *g.args.UnitForgetBias {
		initializer = unitForgetBias{initializer}
	}
	g.bias = b.AddWeight(engine.Weight{
		Name: "bias", Shape: slices.Concat(biasRows, []int{width}),
		Initializer: initializer, Regularizer: g.args.BiasRegularizer, Constraint: g.args.BiasConstraint,
	})
	return nil
}

func newCellGates[C any](cell *C, count, units int) cellGates {
	g := cellGates{count: count, units: units}
	codec.CopyFields(&g.args, codec.Filled(cell))
	return g
}

// unitForgetBias starts an LSTM's second gate, which forgets, at 1.
type unitForgetBias struct{ others engine.Initializer }

func (u unitForgetBias) Initialize(d *engine.Draw) error {
	units := len(d.Values) / lstmGates
	for _, part := range [][]float32{d.Values[:units], d.Values[2*units:]} {
		if err := u.others.Initialize(&engine.Draw{Shape: []int{len(part)}, Values: part, Rand: d.Rand}); err != nil {
			return err
		}
	}
	for i := range units {
		d.Values[units+i] = 1
	}
	return nil
}

// gateProjection computes what the input, or the state, adds to each gate.
type gateProjection struct {
	product func(x, kernel engine.Tensor) engine.Tensor
	// Each has an element a gate, or none. A single dropout mask serves all gates.
	kernels, biases, masks engine.Tensors
}

func (p gateProjection) gate(i int, x engine.Tensor) engine.Tensor {
	if len(p.masks) > 0 {
		x = ops.Multiply(x, p.masks[i%len(p.masks)])
	}
	y := p.product(x, p.kernels[i])
	if len(p.biases) > 0 {
		y = ops.Add(y, p.biases[i])
	}
	return y
}

func (p gateProjection) all(x engine.Tensor) engine.Tensors {
	gates := make(engine.Tensors, len(p.kernels))
	for i := range gates {
		gates[i] = p.gate(i, x)
	}
	return gates
}

// projections returns those of the sequence x and of a state of the given shape. As in Keras, the
// gates of a dense cell share their dropout mask unless there is recurrent dropout too.
func (g *cellGates) projections(c *engine.Call, x engine.Tensor, state ...int) (input, recurrent gateProjection) {
	inputMasks := g.count
	if g.args.RecurrentDropout == 0 && len(state) == 2 {
		inputMasks = 1
	}
	project := func(kernel *engine.Variable, rate float64, masks int, shape []int) gateProjection {
		p := gateProjection{product: ops.Matmul, kernels: ops.Split(c.Read(kernel), g.count, -1)}
		for c.Training() && rate > 0 && len(p.masks) < masks {
			p.masks = append(p.masks, dropout(c, ops.Ones(shape...), rate, g.args.Seed, nil))
		}
		return p
	}
	input = project(g.kernel, g.args.Dropout, inputMasks, x.Shape()[1:])
	recurrent = project(g.recurrentKernel, g.args.RecurrentDropout, g.count, state)
	if g.bias != nil {
		biases := ops.Split(ops.Reshape(c.Read(g.bias), -1), len(g.bias.Shape())*g.count, 0)
		input.biases, recurrent.biases = biases[:g.count], biases[g.count:]
	}
	return input, recurrent
}

// fusedCell holds the operands of a [prim.Recurrence] that come from the cell.
type fusedCell struct {
	kind                 prim.Cell
	inputs, kernel, bias engine.Tensor
}

// fused returns the cell with its gates side by side, or nil if its arguments are not the usual ones.
func (g *cellGates) fused(c *engine.Call, kind prim.Cell, x engine.Tensor, input, recurrent gateProjection) *fusedCell {
	if g.args.Activation != "tanh" || g.args.RecurrentActivation != "sigmoid" || len(recurrent.masks) > 0 {
		return nil
	}
	cell := &fusedCell{kind: kind, kernel: c.Read(g.recurrentKernel)}
	input.kernels = engine.Tensors{c.Read(g.kernel)}
	if g.bias != nil {
		biases := ops.Split(ops.Reshape(c.Read(g.bias), -1), len(g.bias.Shape()), 0)
		if input.biases = biases[:1]; len(biases) > 1 {
			cell.bias = biases[1]
		}
	}
	cell.inputs = input.gate(0, x)
	return cell
}
