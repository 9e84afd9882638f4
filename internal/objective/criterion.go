package objective

import (
	"fmt"
	"log/slog"
	"math"
	"slices"
	"sync"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/ops"
)

var reductions = []string{"sum_over_batch_size", "mean", "mean_with_sample_weight", "sum", "none"}

// criterion is the loss of one output.
type criterion struct {
	name        string
	loss        engine.Loss
	reduction   string
	ignoreClass *int
	tracker     *tracker // nil if the model has only this loss
	warned      *sync.Once
}

func newCriterion(out Output) (criterion, error) {
	if out.Loss == nil {
		return criterion{}, nil
	}
	if math.IsNaN(out.LossWeight) || math.IsInf(out.LossWeight, 0) {
		return criterion{}, fmt.Errorf("the loss weight must be finite, not %v", out.LossWeight)
	}
	loss, err := resolve(out.Loss, "loss")
	if err != nil {
		return criterion{}, err
	}
	k := criterion{name: nameOf(out.Loss), loss: loss, warned: new(sync.Once)}
	k.ignoreClass, _ = codec.FieldOf[*int](loss, "IgnoreClass")
	if k.reduction, _ = codec.FieldOf[string](loss, "Reduction"); k.reduction != "" && !slices.Contains(reductions, k.reduction) {
		return k, fmt.Errorf("loss %s: unknown reduction %q%s", k.name, k.reduction, codec.Suggest(k.reduction, reductions))
	}
	if err := rehearse(loss, out.Type, loss.Loss); err != nil {
		return k, fmt.Errorf("loss %s: %w", k.name, err)
	}
	return k, nil
}

// judge returns the loss as a scalar.
func (k criterion) judge(c *engine.Call, o *engine.Outcome) (engine.Tensor, error) {
	values, err := valuesOf(o, k.loss.Loss)
	if err == nil {
		values = k.reduce(o, values)
		err = values.Err()
	}
	if err != nil {
		return values, fmt.Errorf("loss %s: %w", k.name, err)
	}
	if mistake := k.mismatch(o.Predictions); mistake != "" {
		k.warned.Do(func() { slog.Warn(mistake, "loss", k.name) })
	}
	if k.tracker != nil {
		err = k.tracker.add(c, values, ops.Size(o.Predictions, 0))
	}
	return values, err
}

// mismatch describes a last activation with which the loss computes, but not what was meant. Keras trains such
// a model, so it is no error.
func (k criterion) mismatch(predictions engine.Tensor) string {
	fromLogits, _ := codec.FieldOf[bool](k.loss, "FromLogits")
	switch softmax := !SoftmaxLogits(predictions, -1).IsZero(); {
	case softmax && predictions.Dim(-1) == 1:
		return "the output is the softmax of one unit, which is always 1; use a sigmoid"
	case fromLogits && (softmax || !SigmoidLogits(predictions).IsZero()):
		return "from_logits is set, but the output's activation has made probabilities already; drop one of the two"
	}
	return ""
}

func (k criterion) reduce(o *engine.Outcome, values engine.Tensor) engine.Tensor {
	weights, mask := product(o.Weights, values.Mask()), product(o.Predictions.Mask(), values.Mask())
	if values.Rank() == 0 {
		if weights.IsZero() {
			return values
		}
		values = ops.BroadcastTo(values, weights.Shape()...)
	}
	total := ops.Sum(weigh(values, weights))
	switch k.reduction {
	case "sum":
		return total
	case "mean_with_sample_weight":
		return divideByCount(total, values, weights)
	case "none":
		// Keras then logs the mean of the values, and follows the gradient of their sum.
		mean := divideByCount(total, values, engine.Tensor{})
		return ops.Add(ops.StopGradient(mean), ops.Subtract(total, ops.StopGradient(total)))
	}
	return divideByCount(total, values, mask)
}

// divideByCount divides a total by the number of values in the whole batch, each counted by its weight.
func divideByCount(total, values, weights engine.Tensor) engine.Tensor {
	if weights.IsZero() {
		return ops.Divide(total, ops.Maximum(ops.Size(values), 1))
	}
	return ops.DivideNoNaN(total, ops.Sum(weigh(ops.Ones(values.Shape()...), weights)))
}
