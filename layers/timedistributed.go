package layers

import (
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/wiring"
	"github.com/argali-ml/argali/ops"
)

func init() { register(&TimeDistributed{}) }

// TimeDistributed applies one layer, or a model, to every step of a (batch, time, ...) input.
//
// The steps go through it together, as one large batch. The exception is a layer that learns from
// its batch or adds a loss, as [BatchNormalization] does in training: as in Keras it gets one step at
// a time, provided that their number is known.
type TimeDistributed struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	Layer               engine.Layer       `required:"true"`
	ActivityRegularizer engine.Regularizer `omit:"zero"`

	_ struct{}
}

// Build implements [engine.Builder].
func (l *TimeDistributed) Build(b *engine.Build) error {
	b.AddLayer("layer", l.Layer)
	return nil
}

// Call implements [engine.Layer].
func (l *TimeDistributed) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	mask := x.Mask()
	if x.Rank() < 3 || mask.Rank() == 1 {
		return engine.Errorf("needs an input of shape (batch, time, ...) whose mask, if any, has the first two, but got %v", x)
	}
	// Of a mask for whole steps, the layer would see one for whole rows, which few can use.
	_, normalizes := l.Layer.(*BatchNormalization)
	apply := func(part func(engine.Tensor) engine.Tensor) engine.Tensor {
		if mask.Rank() > 2 || normalizes && !mask.IsZero() {
			return c.Apply(l.Layer, part(x).WithMask(part(mask)))
		}
		return c.Apply(l.Layer, part(x).WithoutMask())
	}
	var y engine.Tensor
	if x.Dim(1) > 0 && l.dependsOnBatch(c, x) {
		if x.Dim(1) > maxSeparateSteps {
			return engine.Errorf("its layer must see each step by itself, which allows at most %d steps, but got %v", maxSeparateSteps, x)
		}
		steps := make(engine.Tensors, x.Dim(1))
		for i := range steps {
			steps[i] = apply(func(t engine.Tensor) engine.Tensor { return ops.Index(t, 1, i) })
			if steps[i].Err() != nil {
				return steps[i]
			}
		}
		y = ops.Stack(1, steps...)
	} else {
		y = unfoldTime(apply(foldTime), x)
	}
	if mask.Rank() > 2 && (y.Rank() <= mask.Rank() || !prim.Shape(mask.Shape()).Fits(y.Shape()[:mask.Rank()])) {
		mask = stepMask(mask)
	}
	return y.WithMask(mask)
}

// maxSeparateSteps bounds the copies of a layer in one trace.
const maxSeparateSteps = 1 << 16

// dependsOnBatch tries the layer on a step, and reports whether it assigns a variable or adds a loss.
func (l *TimeDistributed) dependsOnBatch(c *engine.Call, x engine.Tensor) bool {
	trial, step := trialCall(c.Training(), prim.Type{DType: x.DType(), Shape: slices.Delete(x.Shape(), 1, 2)})
	internals.Trace(trial).Budget = internals.Trace(c).Budget
	trial.Apply(l.Layer, step)
	accesses, _, _ := internals.Effects(trial)
	assigned := func(a *wiring.Access[*engine.Variable]) bool { return a.Latest != a.First }
	return slices.ContainsFunc(accesses, assigned) || len(internals.TakeLosses(trial)) > 0
}

// foldTime merges the first two axes.
func foldTime(x engine.Tensor) engine.Tensor {
	return ops.Reshape(x, slices.Concat([]int{-1}, x.Shape()[2:])...)
}

// unfoldTime splits the first axis of y into the first two of like.
func unfoldTime(y, like engine.Tensor) engine.Tensor {
	return ops.Reshape(y, slices.Concat(like.Shape()[:2], y.Shape()[min(1, y.Rank()):])...)
}
