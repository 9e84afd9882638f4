package main

import (
	"fmt"

	"github.com/argali-ml/argali/initializers"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/ops"
)

// Modulate scales and shifts each feature by amounts that it learns for each class (FiLM; Perez et al., 2018). It is
// applied to features and labels. Its exported fields are its arguments, which are saved with a model.
type Modulate struct {
	keras.Base
	Name    string
	Classes int

	gain, shift *keras.Variable
}

// Build declares the weights, once the width of the input is known.
func (m *Modulate) Build(b *keras.Build) error {
	if m.Classes < 1 {
		return fmt.Errorf("classes must be at least 1, not %d", m.Classes)
	}
	shape := []int{m.Classes, b.Input().Dim(-1)}
	m.gain = b.AddWeight(keras.Weight{Name: "gain", Shape: shape, Initializer: &initializers.Ones{}})
	m.shift = b.AddWeight(keras.Weight{Name: "shift", Shape: shape})
	return nil
}

// Call describes the forward pass, from which the gradients follow.
func (m *Modulate) Call(c *keras.Call, x keras.Tensor) keras.Tensor {
	inputs := c.Inputs()
	if len(inputs) != 2 {
		return keras.Errorf("it takes features and labels, not %d inputs", len(inputs))
	}
	gain, shift := ops.Take(c.Read(m.gain), inputs[1], 0), ops.Take(c.Read(m.shift), inputs[1], 0)
	return ops.Add(ops.Multiply(x, gain), shift)
}
