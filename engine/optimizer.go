package engine

import (
	"fmt"

	"github.com/argali-ml/argali/internal/codec"
)

func init() {
	codec.Describe[Optimizer]("optimizer", dropCommonOptimizerKeys)
	codec.Describe[Schedule]("schedule", nil)
}

// Optimizer is a rule for moving a weight along its gradient: a pointer to a struct whose exported
// fields are its arguments. It holds no state, so models may share one. It needs the field
//
//	LearningRate float64
//
// and gains any option of package optimizers, such as Schedule, WeightDecay or ClipNorm, by
// declaring a field of that name and type. Update need not know of them.
type Optimizer interface {
	// Slots describes what the optimizer remembers about a weight from step to step.
	Slots(weight *Variable) []Slot
	// Update returns the new value of one weight, computed with package ops, and puts the new values
	// of its slots into u.Slots. It runs when a model is traced, not on every step.
	Update(u *Update) Tensor
}

// Slot describes a variable that an [Optimizer] keeps.
type Slot struct {
	Name string
	// Shape is that of the weight if nil. An empty one, []int{}, makes a scalar.
	Shape []int
	DType DType
	// Initializer draws the first value, which is otherwise zero.
	Initializer Initializer
	// Shared makes one variable serve all weights that have a shared slot of this name. Each of their
	// updates sees the value that the step began with, and the last of them sets the next.
	Shared bool
	// Group orders slots in a file: by group, then by weight, then as they were described.
	Group int

	_ struct{}
}

// Update is what an [Optimizer] works on to move one weight.
type Update struct {
	// Weight is there for its name and shape. Its value for this update is Value, after any decay.
	Weight *Variable
	Value  Tensor
	// Gradient has been accumulated and clipped, if the optimizer's options say so.
	Gradient Tensor
	// LearningRate is a float32 scalar, and so is Step, which counts updates from 1.
	LearningRate, Step Tensor
	// Slots holds the weight's slots by name. What it holds after the update is stored.
	Slots map[string]Tensor

	_ struct{}
}

// Schedule makes the learning rate depend on how far training has come. Like an [Optimizer], it is
// a pointer to a struct of arguments.
type Schedule interface {
	// Rate computes a float32 scalar, with package ops, from the number of batches that have been
	// trained on so far, an int32 scalar.
	Rate(step Tensor) Tensor
}

// dropCommonOptimizerKeys vets what Keras saves for every optimizer, where the struct has no field
// for it: an option must then be off.
func dropCommonOptimizerKeys(config *codec.Value) error {
	for _, key := range commonOptimizerOptions {
		value := config.At(key)
		if number, ok := value.Float(); value.Kind != codec.Null && !value.Equal(codec.Boolean(false)) && (!ok || number != 0) {
			return fmt.Errorf("%s is %s, but this optimizer does not have that option", key, value.JSON())
		}
		config.Delete(key)
	}
	config.Delete("name")
	config.Delete("ema_momentum")
	return nil
}

var commonOptimizerOptions = []string{
	"weight_decay", "clipnorm", "clipvalue", "global_clipnorm", "use_ema", "ema_overwrite_frequency",
	"gradient_accumulation_steps", "loss_scale_factor",
}
