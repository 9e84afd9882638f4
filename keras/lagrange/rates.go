package lagrange

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/argali-ml/argali/internal/objective"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/ops"
)

// Recall asks that a binary classifier find at least a share of the positive rows. The model has one output, a
// single sigmoid unit that says yes above 0.5. Rows count by their sample weights.
type Recall struct {
	// Name is "recall" by default.
	Name    string
	AtLeast float64
	// Margin aims that much above AtLeast. With none, training ends as often a little below as above.
	Margin float64
	// FromLogits says that the unit has no sigmoid, and says yes above 0.
	FromLogits bool

	_ [0]func()
}

// Violation is by how much the batch's recall falls short of AtLeast plus Margin, or 0 if it has no positive row.
func (r *Recall) Violation(s *keras.Step, predictions keras.Tensors) Violation {
	return mistakes{cmp.Or(r.Name, "recall"), true, 1 - r.AtLeast, r.Margin, r.FromLogits}.violation(s, predictions)
}

// FalsePositiveRate asks that a classifier such as [Recall] describes say yes to at most a share of the negative rows.
type FalsePositiveRate struct {
	// Name is "false_positive_rate" by default.
	Name   string
	AtMost float64
	// Margin aims that much below AtMost.
	Margin     float64
	FromLogits bool

	_ [0]func()
}

// Violation is by how much the batch's rate exceeds AtMost less Margin, or 0 if it has no negative row.
func (r *FalsePositiveRate) Violation(s *keras.Step, predictions keras.Tensors) Violation {
	return mistakes{cmp.Or(r.Name, "false_positive_rate"), false, r.AtMost, r.Margin, r.FromLogits}.violation(s, predictions)
}

// mistakes bounds the share of one class's rows that are given the other.
type mistakes struct {
	name            string
	positive        bool
	allowed, margin float64
	fromLogits      bool
}

func (m mistakes) violation(s *keras.Step, predictions keras.Tensors) Violation {
	logits, err := m.logitsOf(predictions)
	if err != nil {
		return Violation{Name: m.name, Amount: keras.Errorf("%w", err)}
	}
	o := &keras.Outcome{Predictions: logits, Given: s.Targets[0], Weights: s.SampleWeights[0]}
	rows, wrong, score := ops.CheckRange(o.Targets(), 2, "a binary label"), ops.LessEqual(logits, 0), ops.Negative(logits)
	if !m.positive {
		rows, wrong, score = ops.Subtract(1, rows), ops.LogicalNot(wrong), logits
	}
	rows = o.Weigh(rows)
	mean := func(values keras.Tensor) keras.Tensor {
		return ops.DivideNoNaN(ops.Sum(ops.Multiply(rows, values)), ops.Sum(rows))
	}
	// In bits, the cross-entropy is at least 1 for each mistake.
	return Violation{Name: m.name, Amount: mean(ops.Subtract(wrong, m.allowed-m.margin)), Proxy: mean(ops.Divide(ops.Softplus(score), math.Ln2))}
}

func (m mistakes) logitsOf(predictions keras.Tensors) (keras.Tensor, error) {
	if !(m.margin >= 0 && m.allowed > m.margin && m.allowed < 1) {
		return keras.Tensor{}, errors.New("the bound must lie strictly between 0 and 1, with its Margin too, which must not be negative")
	}
	if len(predictions) != 1 || predictions[0].Rank() != 2 || predictions[0].Dim(1) != 1 {
		return keras.Tensor{}, fmt.Errorf("needs one output of one unit, not %v", predictions)
	}
	switch logits := objective.SigmoidLogits(predictions[0]); {
	case m.fromLogits && !logits.IsZero():
		return logits, errors.New("has FromLogits, but the output comes from a sigmoid")
	case m.fromLogits:
		return predictions[0], nil
	case logits.IsZero():
		return logits, errors.New("the output does not come from a sigmoid; set FromLogits if it is a logit")
	default:
		return logits, nil
	}
}
