package keras

import (
	"errors"
	"fmt"
	"slices"

	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/internal/prim"
)

// LearningRate returns the rate of the compiled optimizer's next step.
func (m *Model) LearningRate() (float64, error) {
	if !m.made() {
		return 0, errNotMade
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.compiled == nil {
		return 0, errNotCompiled
	}
	return m.compiled.optimizer.LearningRate()
}

// SetLearningRate changes the rate of the compiled optimizer, unless that follows a schedule.
func (m *Model) SetLearningRate(rate float64) error {
	if !m.made() {
		return errNotMade
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.compiled == nil {
		return errNotCompiled
	}
	return m.compiled.optimizer.SetLearningRate(rate)
}

// Weights returns copies of the values of [WeightsOf] the model, all from between the same two steps.
func (m *Model) Weights() (values []*Array, err error) {
	err = m.whileIntact(func() error {
		for _, v := range WeightsOf(m) {
			value, err := v.Value()
			if err != nil {
				return err
			}
			values = append(values, value)
		}
		return nil
	})
	return values, err
}

// SetWeights sets what [Model.Weights] returns. Unless all values fit, nothing changes.
func (m *Model) SetWeights(values []*Array) error {
	return m.whileIntact(func() error {
		variables := WeightsOf(m)
		if len(values) != len(variables) {
			return fmt.Errorf("the model has %d weights, but got %d values", len(variables), len(values))
		}
		for i, v := range variables {
			if value := values[i]; (*prim.Array)(value).Missing() || value.DType() != v.DType() || !slices.Equal(value.Shape(), v.Shape()) {
				return fmt.Errorf("%s is %v%v, but value %d is %v", v.Path(), v.DType(), prim.Shape(v.Shape()), i+1, value)
			}
		}
		for i, v := range variables {
			if err := v.SetValue(values[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

// ResetState clears what stateful layers, such as RNNs, carry from batch to batch. It calls
// the method ResetState() error of each layer that has one.
func (m *Model) ResetState() error {
	if !m.made() {
		return errNotMade
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.mutex.expectUserCode()
	var problems []error
	internals.Walk(m, func(layer Layer) {
		_, isModel := layer.(*Model)
		if stateful, ok := layer.(interface{ ResetState() error }); ok && !isModel {
			problems = append(problems, guard.Run(stateful.ResetState))
		}
	})
	return errors.Join(problems...)
}
