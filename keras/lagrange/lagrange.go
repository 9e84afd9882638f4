// Package lagrange minimizes a loss subject to inequality constraints, with any optimizer.
//
//	problem, err := lagrange.New(lagrange.Options{}, &lagrange.Recall{AtLeast: 0.9})
//	err = model.Compile(keras.CompileOptions{Loss: &losses.BinaryCrossentropy{}, TrainStep: problem.TrainStep})
//
// Each constraint has a multiplier, which weighs it in the loss. The multiplier grows while the constraint is
// violated, and shrinks towards 0 while it is met. So training settles where a constraint that binds is only
// just met, and wavers around that point.
package lagrange

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/argali-ml/argali/initializers"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/enginedoor"
	"github.com/argali-ml/argali/internal/wiring"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/ops"
	"github.com/argali-ml/argali/optimizers"
)

var internals = enginedoor.Open()

// Violation is how far one batch is from meeting a constraint.
type Violation struct {
	// Name tells the constraint from the others, in logs and errors.
	Name string
	// Amount is a scalar that must be at most 0. It moves the multiplier, and needs no gradient.
	Amount keras.Tensor
	// Proxy, if set, is a scalar whose gradient moves the weights in place of Amount's. A rate of mistakes
	// has no gradient, and needs a smooth bound on it here.
	Proxy keras.Tensor

	_ struct{}
}

// Multipliers describes the variable that holds so many multipliers. They start at 0, and each update leaves
// them between 0 and limit, which may be math.Inf(1).
func Multipliers(count int, limit float64) keras.Weight {
	return keras.Weight{Name: "multipliers", Shape: []int{count}, Initializer: &initializers.Zeros{}, Constraint: upTo(limit)}
}

type upTo float64

func (limit upTo) Constrain(w keras.Tensor) keras.Tensor {
	if !(limit > 0) {
		return keras.Errorf("the limit of the multipliers must be positive, not %v", float64(limit))
	}
	return ops.Clip(w, 0, float64(limit))
}

// Lagrangian returns the loss plus each violation times its multiplier. Its gradient for the multipliers has the
// sign turned, so an optimizer that minimizes it over both the weights and the [Multipliers] solves the problem.
func Lagrangian(loss, multipliers keras.Tensor, violations ...Violation) keras.Tensor {
	if err := keras.Tuple(loss, multipliers).Err(); err != nil {
		return keras.Errorf("%w", err)
	}
	if loss.Rank() != 0 || !slices.Equal(multipliers.Shape(), []int{len(violations)}) {
		return keras.Errorf("needs a scalar loss, and a multiplier for each of %d constraints, not %v and %v", len(violations), loss, multipliers)
	}
	for i, v := range violations {
		if v.Proxy.IsZero() {
			v.Proxy = v.Amount
		}
		for _, t := range []keras.Tensor{v.Amount, v.Proxy} {
			if t.IsZero() || t.Err() != nil || t.Rank() != 0 {
				return keras.Errorf("constraint %d, %q: %w", i+1, v.Name, cmp.Or(t.Err(), fmt.Errorf("its violation must be a scalar, not %v", t)))
			}
		}
		multiplier := ops.Index(multipliers, 0, i)
		fixed := ops.StopGradient(multiplier)
		turned := ops.Subtract(ops.Multiply(fixed, 2), multiplier)
		slope := ops.Subtract(v.Proxy, ops.StopGradient(v.Proxy))
		loss = ops.Add(loss, ops.Add(ops.Multiply(turned, ops.StopGradient(v.Amount)), ops.Multiply(fixed, slope)))
	}
	return loss
}

// Constraint is something that a trained model must satisfy.
type Constraint interface {
	// Violation judges the model's outputs for the step's batch, with package ops.
	Violation(s *keras.Step, predictions keras.Tensors) Violation
}

// Func is a function as a [Constraint].
type Func func(s *keras.Step, predictions keras.Tensors) Violation

// Violation calls f.
func (f Func) Violation(s *keras.Step, predictions keras.Tensors) Violation { return f(s, predictions) }

// Options say how the multipliers move.
type Options struct {
	// Optimizer updates the multipliers, as the compiled one does the weights. The default is SGD with a rate
	// of 0.05, which suits losses and violations of about 1 or less.
	Optimizer keras.Optimizer
	// MaxMultiplier, if set, bounds each, so that a constraint which cannot be met does not drown the loss.
	MaxMultiplier float64

	_ [0]func()
}

// Problem is a model's training under constraints.
type Problem struct {
	constraints []Constraint
	optimizer   keras.Optimizer
	multipliers *keras.Variable
}

// New returns the problem of minimizing a model's compiled loss subject to constraints. Give the model's Compile
// its [Problem.TrainStep]. It holds the multipliers, so each model needs its own.
func New(o Options, constraints ...Constraint) (*Problem, error) {
	switch missing := slices.IndexFunc(constraints, wiring.IsNil); {
	case len(constraints) == 0:
		return nil, errors.New("constrained training needs at least one constraint")
	case missing >= 0:
		return nil, fmt.Errorf("constraint %d is nil", missing+1)
	case o.Optimizer != nil && wiring.IsNil(o.Optimizer):
		return nil, fmt.Errorf("the Optimizer is a nil %T", o.Optimizer)
	case !(o.MaxMultiplier >= 0):
		return nil, fmt.Errorf("the MaxMultiplier must be positive, or 0 for none, not %v", o.MaxMultiplier)
	}
	p := &Problem{constraints: slices.Clone(constraints), optimizer: &optimizers.SGD{LearningRate: 0.05}}
	if o.Optimizer != nil {
		// A copy has a state of its own, even if the model is compiled with the original.
		p.optimizer = codec.Clone(o.Optimizer)
	}
	_, err := internals.Declare(nil, func(b *keras.Build) error {
		p.multipliers = b.AddWeight(Multipliers(len(constraints), cmp.Or(o.MaxMultiplier, math.Inf(1))))
		return nil
	})
	return p, err
}

// Multipliers returns the variable that holds one for each constraint. Checkpoints hold it and its optimizer's
// state, but a saved model does not.
func (p *Problem) Multipliers() *keras.Variable {
	if p == nil {
		return nil
	}
	return p.multipliers
}

// TrainStep is for [keras.CompileOptions]. Beside the usual logs, whose "loss" is the compiled one alone, it has
// NAME_violation and NAME_multiplier for each constraint.
func (p *Problem) TrainStep(s *keras.Step) error {
	if p == nil || p.multipliers == nil {
		return errors.New("the problem was not made by lagrange.New")
	}
	weights := keras.TrainableWeightsOf(s.Model)
	if len(weights) == 0 {
		return errors.New("the model has no trainable weights, so nothing could meet its constraints")
	}
	predictions, multipliers := s.Forward(), s.Call.Read(p.multipliers)
	loss, violations := s.Loss(predictions), make([]Violation, len(p.constraints))
	if err := loss.Err(); err != nil {
		return err
	}
	for i, c := range p.constraints {
		v := c.Violation(s, predictions)
		if v.Name = cmp.Or(v.Name, fmt.Sprint("constraint_", i+1)); slices.ContainsFunc(violations, func(w Violation) bool { return w.Name == v.Name }) {
			return fmt.Errorf("two constraints are named %q", v.Name)
		}
		violations[i] = v
	}
	lagrangian := Lagrangian(loss, multipliers, violations...)
	if err := lagrangian.Err(); err != nil {
		return err
	}
	for i, v := range violations {
		s.Log(v.Name+"_violation", v.Amount)
		s.Log(v.Name+"_multiplier", ops.Index(multipliers, 0, i))
	}
	own := []*keras.Variable{p.multipliers}
	gradients := s.Gradients(lagrangian, slices.Concat(own, weights))
	return errors.Join(s.ApplyGradients(nil, gradients[1:], weights), s.ApplyGradients(p.optimizer, gradients[:1], own))
}
