package engine

import (
	"math/rand/v2"

	"github.com/argali-ml/argali/internal/prim"
)

// Weight describes a variable to [Build.AddWeight].
type Weight struct {
	Name  string
	Shape []int
	DType DType
	// Initializer draws the first value. Without one, trainable weights are Glorot-uniform and others zero.
	Initializer Initializer
	// Regularizer adds a penalty to the loss while the weight is trainable.
	Regularizer Regularizer
	// Constraint corrects the weight after each update.
	Constraint Constraint
	// Trainable, if false, hides the weight from optimizers, as for a moving average.
	Trainable *bool
	// Transient marks what a layer remembers from one batch to the next, such as the state of a
	// stateful RNN. It is no weight of the model: not trained, listed, counted or saved.
	Transient bool

	_ struct{}
}

// Initializer draws the first value of a weight.
type Initializer interface {
	// Initialize fills d.Values.
	Initialize(d *Draw) error
}

// Draw is what an [Initializer] works on.
type Draw struct {
	Shape  []int
	Values []float32 // zeros, in row-major order
	// Rand depends on the model's seed and on the weight's place in the model, and on nothing else.
	Rand *rand.Rand

	_ struct{}
}

// Fans returns the inputs and the outputs that one unit of a dense or convolution kernel has.
func (d *Draw) Fans() (in, out int) {
	switch rank := len(d.Shape); rank {
	case 0:
		return 1, 1
	case 1:
		return d.Shape[0], d.Shape[0]
	default:
		window := prim.Shape(d.Shape[:rank-2]).Size()
		return window * d.Shape[rank-2], window * d.Shape[rank-1]
	}
}

// Regularizer penalizes a weight or an activation.
type Regularizer interface {
	// Penalty returns a scalar to add to the loss.
	Penalty(x Tensor) Tensor
}

// Constraint keeps a weight within some set of values.
type Constraint interface {
	// Constrain returns what the weight becomes after an update has made it w.
	Constrain(w Tensor) Tensor
}
