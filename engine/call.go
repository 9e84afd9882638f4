package engine

import (
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/internal/prim"
)

// Call is one application of a layer while it is traced. It holds the further arguments, the mode,
// and the way to variables.
type Call struct {
	*tracing
	*given
	layer    Layer // nil outside any layer
	path     string
	training bool
}

// given is a call's arguments, and which of them the layer has asked for.
type given struct {
	arguments
	askedInputs bool
	askedNames  []string
}

// Training reports whether the model is being trained, rather than evaluated or asked to predict.
func (c *Call) Training() bool { return c.training }

// WithTraining returns a Call under which layers are applied in the given mode.
func (c *Call) WithTraining(training bool) *Call {
	other := *c
	other.training = training
	return &other
}

// Frozen reports whether the layer that is being called is not trainable.
func (c *Call) Frozen() bool { return c.layer != nil && c.layer.base().frozen }

// Inputs returns all positional inputs. A layer that never asks takes only one.
func (c *Call) Inputs() Tensors {
	c.askedInputs = true
	return slices.Clone(c.inputs)
}

// Named returns the tensors that were passed under a name, if any. A named argument that the layer
// never asks for is an error.
func (c *Call) Named(name string) Tensors {
	c.askedNames = append(c.askedNames, name)
	if at := c.find(name); at >= 0 {
		return slices.Clone(c.named[at].Tensors)
	}
	return nil
}

// Flag reports whether the [Flag] of that name was passed, and is on.
func (c *Call) Flag(name string) bool {
	c.askedNames = append(c.askedNames, name)
	at := c.find(name)
	return at >= 0 && c.named[at].Flag
}

// Read returns the value of a variable: the one that was last assigned in this step, or else the
// one that the step started with.
func (c *Call) Read(v *Variable) Tensor {
	if v == nil {
		return Errorf("a nil variable was read; declare it in Build")
	}
	return Tensor{node: c.access(v).Latest}
}

// Assign gives a variable a new value. It is stored when the whole step has succeeded.
func (c *Call) Assign(v *Variable, value Tensor) {
	switch err := value.single(); {
	case err != nil:
		c.fail(err)
	case v == nil:
		c.fail(errors.New("a nil variable was assigned; declare it in Build"))
	case value.node == nil || value.DType() != v.DType() || !v.typ().Shape.Fits(value.Shape()):
		c.fail(fmt.Errorf("%s is %v, but was assigned %v", v.path, v.typ(), value))
	default:
		// The reshape checks unknown dimensions once they are known. Gradients end at a variable.
		value = applyPrimitive(prim.StopGradient{}, applyPrimitive(prim.Reshape{Shape: v.Shape()}, value))
		c.fail(value.err)
		if value.err == nil {
			a := c.access(v)
			a.Earlier, a.Latest = append(a.Earlier, a.Latest), value.node
		}
	}
}

// AddLoss adds the sum of a tensor to the loss that is minimized and reported.
func (c *Call) AddLoss(loss Tensor) {
	if err := loss.single(); err != nil {
		c.fail(err)
		return
	}
	axes := make([]int, loss.Rank())
	for axis := range axes {
		axes[axis] = axis
	}
	total := applyPrimitive(prim.Reduce{Func: prim.Add, Axes: axes}, applyPrimitive(prim.Cast{To: Float32}, loss))
	total = applyPrimitive(prim.Reshape{}, total)
	c.fail(total.err)
	c.losses = append(c.losses, total)
}

// Apply calls a layer from inside another, which must have declared it with [Build.AddLayer] if it
// has weights.
func (c *Call) Apply(layer Layer, args ...Argument) Tensor {
	if err := checkPresent(layer); err != nil {
		return Tensor{err: err}
	}
	a, err := gather(args)
	if err != nil {
		return Tensor{err: err}
	}
	out := c.invoke(layer, a)
	c.suspect(out.err)
	return out
}

func (c *Call) invoke(layer Layer, args arguments) Tensor {
	name := nameOf(layer)
	if name == "" {
		name = className(layer)
	}
	inner := &Call{tracing: c.tracing, given: &given{arguments: args}, layer: layer, path: path.Join(c.path, name), training: c.training}
	c.trace.Scope = inner.path
	defer func() { c.trace.Scope = c.path }()

	var out Tensor
	err := guard.Run(func() (err error) {
		out, err = inner.run()
		return err
	})
	// Code that goes on with a failed tensor tends to panic; the failure is the better message.
	if _, panicked := errors.AsType[*guard.PanicError](err); panicked && c.trace.FirstError != nil {
		err = c.trace.FirstError
	}
	if err != nil {
		return Errorf("%s: %w", describe(layer), err)
	}
	return out
}

func (c *Call) run() (Tensor, error) {
	if err := c.overrideMasks(); err != nil {
		return Tensor{}, err
	}
	if err := ensureBuilt(c.layer, c.arguments); err != nil {
		return Tensor{}, err
	}
	if err := c.spend(); err != nil {
		return Tensor{}, err
	}
	outputs := c.layer.Call(c, c.inputs[0]).Unpack()
	for i, y := range outputs {
		if err := y.single(); err != nil {
			return Tensor{}, err
		}
		if y.wire != nil {
			return Tensor{}, errors.New("returned a tensor of the model's wiring; pass it in as an input")
		}
		var err error
		if outputs[i], err = inheritMask(y, c.inputs[0]); err != nil {
			return Tensor{}, err
		}
		c.penalizeActivity(y)
	}
	if err := c.takeError(); err != nil {
		return Tensor{}, err
	}
	return Tuple(outputs...), c.checkAllAsked()
}

// spend pays for the call, and once for the layer's variables, if the trace has a budget.
func (c *Call) spend() error {
	budget, state := c.trace.Budget, c.layer.base()
	if budget == nil {
		return nil
	}
	if !state.paidFor {
		state.paidFor = true
		for _, v := range state.variables {
			if err := budget.Declare(v.weight.Name, v.weight.Shape, v.weight.Transient); err != nil {
				return err
			}
		}
	}
	// Each call fingerprints the layer's arguments, which may hold a vocabulary.
	const operationsPerCall, bytesPerOperation = 10, 1024
	return budget.Work(operationsPerCall + len(c.inputs) + (len(state.arguments)+len(c.path))/bytesPerOperation)
}

func (c *Call) overrideMasks() error {
	masks := c.Named(maskArgument)
	if len(masks) > len(c.inputs) {
		return fmt.Errorf("got %d masks for %d inputs", len(masks), len(c.inputs))
	}
	c.inputs = slices.Clone(c.inputs)
	for i, mask := range masks {
		if mask.IsZero() {
			continue
		}
		x := c.inputs[i]
		if mask.Rank() > x.Rank() || !mask.typ().Shape.Fits(x.Shape()[:mask.Rank()]) {
			return fmt.Errorf("a mask of shape %v does not fit an input of shape %v", mask.typ().Shape, x.typ().Shape)
		}
		if c.inputs[i] = x.WithMask(applyPrimitive(prim.Cast{To: Bool}, mask)); c.inputs[i].err != nil {
			return c.inputs[i].err
		}
	}
	return nil
}

// inheritMask gives y the mask of x unless the layer chose. A mask is never lost in silence.
func inheritMask(y, x Tensor) (Tensor, error) {
	if y.maskChosen {
		return y, nil
	}
	y.mask, y.maskChosen = x.mask, x.maskChosen
	if x.mask == nil {
		return y, nil
	}
	steps, shape := x.mask.Shape(), y.Shape()
	same := func(a, b int) bool { return a == b || a < 0 && b < 0 }
	if len(shape) < len(steps) || len(shape) == len(steps) && len(shape) != x.Rank() || !slices.EqualFunc(steps, shape[:len(steps)], same) {
		return y, fmt.Errorf("the input's mask of shape %v does not fit the output of shape %v; "+
			"use x.Mask(), and return the output WithMask or WithoutMask", x.mask.typ().Shape, y.typ().Shape)
	}
	return y, nil
}

// penalizeActivity adds the layer's activity penalty, as a mean over the batch.
func (c *Call) penalizeActivity(y Tensor) {
	regularizer, _ := codec.FieldOf[Regularizer](c.layer, "ActivityRegularizer")
	if regularizer == nil || y.DType() != Float32 {
		return
	}
	rows := applyPrimitive(prim.Cast{To: Float32}, applyPrimitive(prim.Size{Dims: y.Shape()[:min(1, y.Rank())]}))
	c.AddLoss(applyPrimitive(prim.Div, regularizer.Penalty(y), rows))
}

func (c *Call) checkAllAsked() error {
	if len(c.inputs) > 1 && !c.askedInputs {
		return fmt.Errorf("takes one input, but got %d", len(c.inputs))
	}
	for _, n := range c.named {
		if !slices.Contains(c.askedNames, n.Name) {
			return fmt.Errorf("takes no argument %q%s", n.Name, codec.Suggest(n.Name, slices.Compact(slices.Sorted(slices.Values(c.askedNames)))))
		}
	}
	return nil
}

// applyPrimitive is the one place where tensors meet the trace.
func applyPrimitive(op prim.Op, operands ...Tensor) Tensor {
	nodes := make([]*graph.Node, len(operands))
	for i, t := range operands {
		if err := t.single(); err != nil {
			return Tensor{err: err}
		}
		if t.wire != nil {
			return Errorf("%s cannot be applied while a model is wired; use it inside a layer, such as layers.Lambda", op.Name())
		}
		nodes[i] = t.node
	}
	node, err := graph.Apply(op, nodes...)
	return Tensor{node: node, err: err}
}
