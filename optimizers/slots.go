package optimizers

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/ops"
)

// The names of the slots that several optimizers have.
const (
	momentum    = "momentum"
	velocity    = "velocity"
	accumulator = "accumulator"
)

// store gives a slot its new value, and returns that.
func store(u *engine.Update, slot string, value engine.Tensor) engine.Tensor {
	u.Slots[slot] = value
	return value
}

// approach moves a slot by a share of its distance to x. It differs from decay only in rounding,
// and each optimizer rounds as it does in Keras.
func approach(u *engine.Update, slot string, x engine.Tensor, share float64) engine.Tensor {
	return store(u, slot, ops.Add(u.Slots[slot], ops.Multiply(ops.Subtract(x, u.Slots[slot]), share)))
}

// decay keeps the share rho of a slot, and takes the rest from x.
func decay(u *engine.Update, slot string, x engine.Tensor, rho float64) engine.Tensor {
	return store(u, slot, ops.Add(ops.Multiply(rho, u.Slots[slot]), ops.Multiply(1-rho, x)))
}

// warmth returns how much of a moving average that started at zero comes from data by now.
func warmth(u *engine.Update, beta float64) engine.Tensor {
	return ops.Subtract(1, ops.Power(beta, u.Step))
}

// rounded is for the optimizers in which Keras rounds a beta to float32 before it takes 1 - beta.
// That changes the fifth digit of 1 - 0.999.
func rounded(beta float64) float64 { return float64(float32(beta)) }

func norm(x engine.Tensor) engine.Tensor { return ops.Sqrt(ops.Sum(ops.Square(x))) }

// constant is the initializer of a slot that does not start at zero.
type constant float64

func (c constant) Initialize(d *engine.Draw) error {
	for i := range d.Values {
		d.Values[i] = float32(c)
	}
	return nil
}
