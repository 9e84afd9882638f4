package keras

import (
	"errors"

	"github.com/argali-ml/argali/internal/guard"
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

// ResetState clears what stateful layers, such as RNNs, carry from batch to batch. It calls
// ResetState on each layer that has such a method.
func (m *Model) ResetState() error {
	if !m.made() {
		return errNotMade
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	var problems []error
	internals.Walk(m, func(layer Layer) {
		_, isModel := layer.(*Model)
		if stateful, ok := layer.(interface{ ResetState() error }); ok && !isModel {
			problems = append(problems, guard.Run(stateful.ResetState))
		}
	})
	return errors.Join(problems...)
}
