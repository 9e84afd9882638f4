package keras

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/objective"
	"github.com/argali-ml/argali/internal/optimize"
	"github.com/argali-ml/argali/ops"
)

// Step is one training step while it is traced. A CompileOptions.TrainStep describes with it what
// happens to a batch, and Fit supplies the rest: epochs, logs and callbacks. The standard step is
//
//	func(s *keras.Step) error {
//		loss := s.Loss(s.Forward())
//		return s.Minimize(nil, loss, keras.TrainableWeightsOf(s.Model))
//	}
//
// Like a layer's Call, the function builds a computation, and does not run for each batch. It may ask for the
// model's layers, inputs and outputs, and apply it. A method that reads or changes the model's state, such as Predict,
// Weights or SetLearningRate, ends Fit with an error here; those are for a [Callback].
type Step struct {
	// Model is the one that is being trained.
	Model *Model
	// Call applies layers and models, and reads and assigns variables.
	Call *Call
	// Inputs, Targets and SampleWeights hold the batch's columns for each of the model's inputs or
	// outputs. Where the data has none, there is the zero Tensor. Text has become the classes of a [Target].
	Inputs, Targets, SampleWeights Tensors

	trace   *trace
	columns Tensors
	unbound error // why some inputs or targets are missing
	err     error
	judged  bool // the compiled loss was taken
}

func newStep(m *Model, t *trace, c *Call, columns Tensors, unbound error) *Step {
	b := t.binding
	return &Step{
		Model: m, Call: c, Inputs: pick(columns, b.inputs), Targets: m.encodeTargets(b, pick(columns, b.targets)), SampleWeights: pick(columns, b.weights),
		trace: t, columns: columns, unbound: unbound,
	}
}

func standardStep(s *Step) error {
	needed := false
	for i := range s.Targets {
		needed = needed || s.Model.compiled.objective.NeedsTarget(i)
	}
	predictions := s.Forward()
	penalties := s.penalties(s.Model)
	if !needed && len(penalties) == 0 && predictions[0].Err() == nil {
		return errors.New("the model has no loss; give Compile a Loss")
	}
	loss := s.loss(predictions, penalties)
	if s.trace.mode != training || loss.Err() != nil {
		return loss.Err()
	}
	weights := WeightsOf(s.Model)
	if at := slices.IndexFunc(weights, (*Variable).Trainable); at >= 0 && !IsTrainable(s.Model) {
		return fmt.Errorf("%s is trainable, but the model as a whole is frozen, so nothing would learn; "+
			"thaw the model, and freeze its other layers", weights[at].Path())
	}
	return s.Minimize(nil, loss, TrainableWeightsOf(s.Model))
}

func (s *Step) finish(err error) error {
	if err = cmp.Or(err, s.err); err == nil && len(s.trace.classWeight) > 0 && !s.judged {
		return errors.New("class weights count only in Step.Loss, which the training step does not call")
	}
	return err
}

func (s *Step) fail(err error) Tensor {
	if s.err == nil {
		s.err = err
	}
	return engine.Errorf("%w", err)
}

// Column returns a column of the batch by its name.
func (s *Step) Column(name string) Tensor {
	var names []string
	for i, c := range s.trace.binding.columns {
		if c.name == name {
			return s.columns[i]
		}
		names = append(names, c.name)
	}
	return s.fail(&DataError{Err: fmt.Errorf("the data has no column %q%s", name, codec.Suggest(name, names))})
}

// Forward applies the model to Inputs, and returns its outputs.
func (s *Step) Forward() Tensors {
	if len(s.Inputs) != len(s.Model.inputs) || slices.ContainsFunc(s.Inputs, Tensor.IsZero) {
		err := errors.Join(fmt.Errorf("the step needs all %d of the model's inputs", len(s.Model.inputs)), s.unbound)
		return slices.Repeat(Tensors{s.fail(err)}, len(s.Model.outputs))
	}
	return s.Model.forward(s.Call, s.Inputs)
}

// Loss returns the compiled loss of predictions against Targets, plus the model's [Step.Penalty].
// It logs that as "loss", and updates the compiled metrics.
func (s *Step) Loss(predictions Tensors) Tensor { return s.loss(predictions, s.penalties(s.Model)) }

func (s *Step) loss(predictions, penalties Tensors) Tensor {
	if err := engine.Tuple(predictions...).Err(); err != nil {
		return s.fail(err)
	}
	goal, outputs := s.Model.compiled.objective, len(s.Model.outputs)
	if len(predictions) != outputs || len(s.Targets) != outputs || len(s.SampleWeights) != outputs {
		return s.fail(fmt.Errorf("the loss needs a prediction and a target for each of %d outputs", outputs))
	}
	for i, target := range s.Targets {
		if target.IsZero() && goal.NeedsTarget(i) {
			return s.fail(errors.Join(fmt.Errorf("output %q has no target", s.Model.outputs[i].name), s.unbound))
		}
	}
	batch := objective.Batch{Predictions: predictions, Targets: s.Targets, Weights: s.SampleWeights, ClassWeight: s.trace.classWeight}
	loss, err := goal.Loss(s.Call, batch)
	if err == nil {
		err = goal.Update(s.Call, batch)
	}
	if err != nil {
		return s.fail(&DataError{Err: err})
	}
	for _, penalty := range penalties {
		loss = ops.Add(loss, penalty)
	}
	s.judged = true
	s.Log("loss", loss)
	return loss
}

// Penalty returns the sum of the regularizers of a layer's or a model's trainable weights, and of
// all that layers have added to the loss since Penalty or Loss was last called.
func (s *Step) Penalty(layer Layer) Tensor {
	total := ops.Scalar(0.0)
	for _, penalty := range s.penalties(layer) {
		total = ops.Add(total, penalty)
	}
	return total
}

func (s *Step) penalties(layer Layer) Tensors {
	penalties := internals.TakeLosses(s.Call)
	for _, v := range TrainableWeightsOf(layer) {
		if regularizer := internals.Weight(v).Regularizer; regularizer != nil {
			penalties = append(penalties, ops.Sum(regularizer.Penalty(s.Call.Read(v))))
		}
	}
	return penalties
}

// Log reports the mean of a scalar over the epoch's rows, under the given name.
func (s *Step) Log(name string, value Tensor) {
	switch {
	case value.Err() != nil:
		s.fail(value.Err())
		return
	case value.IsZero() || value.Rank() != 0:
		s.fail(fmt.Errorf("the log %q needs a scalar, not %v", name, value))
		return
	}
	first := slices.IndexFunc(s.columns, func(t Tensor) bool { return !t.IsZero() })
	rows := ops.Cast(ops.Size(s.columns[first], 0), Float32)
	if err := s.Model.compiled.objective.Track(s.Call, name, value, rows); err != nil {
		s.fail(err)
	}
}

// Gradients returns the gradient of a loss with respect to each variable. They can be differentiated
// again, and [ops.Gradients] takes those with respect to tensors.
func (s *Step) Gradients(loss Tensor, variables []*Variable) Tensors {
	if slices.Contains(variables, nil) {
		return slices.Repeat(Tensors{s.fail(errors.New("a gradient was asked of a nil variable"))}, len(variables))
	}
	// A variable that was assigned in this step may have been read before and after.
	var values Tensors
	var owners []int
	for i, v := range variables {
		for _, value := range internals.Reads(s.Call, v) {
			values, owners = append(values, value), append(owners, i)
		}
	}
	sums := make(Tensors, len(variables))
	for i, gradient := range ops.Gradients(loss, values...) {
		if sum := sums[owners[i]]; !sum.IsZero() {
			gradient = ops.Add(sum, gradient)
		}
		sums[owners[i]] = gradient
	}
	return sums
}

// ApplyGradients has an optimizer update variables. What is read after it sees the new values.
//
// A nil optimizer is the compiled one. Any other keeps its state with the model for as long as the
// same pointer is used, so make it outside the step; that state is saved in checkpoints, but not by
// [Model.Save].
//
// An error fails the step, whether or not the step returns it.
func (s *Step) ApplyGradients(optimizer Optimizer, gradients Tensors, variables []*Variable) error {
	err := s.apply(optimizer, gradients, variables)
	s.err = cmp.Or(s.err, err)
	return err
}

func (s *Step) apply(optimizer Optimizer, gradients Tensors, variables []*Variable) error {
	if len(gradients) != len(variables) {
		return fmt.Errorf("got %d gradients for %d variables", len(gradients), len(variables))
	}
	if err := engine.Tuple(gradients...).Err(); err != nil {
		return err
	}
	state, err := s.Model.stateOf(optimizer)
	if err != nil || len(variables) == 0 {
		return err
	}
	s.trace.updated[state] = append(s.trace.updated[state], variables...)
	return state.Apply(s.Call, variables, gradients)
}

// Minimize is [Step.Gradients] followed by [Step.ApplyGradients].
func (s *Step) Minimize(optimizer Optimizer, loss Tensor, variables []*Variable) error {
	if loss.Err() != nil {
		return s.fail(loss.Err()).Err()
	}
	return s.ApplyGradients(optimizer, s.Gradients(loss, variables), variables)
}

func (m *Model) stateOf(optimizer Optimizer) (*optimize.State, error) {
	if compiled := m.compiled.optimizer; optimizer == nil || optimizer == compiled.Optimizer() {
		return compiled, nil
	}
	for _, state := range m.runner.optimizers {
		if state.Optimizer() == optimizer {
			return state, state.CheckIntact()
		}
	}
	state, err := optimize.New(optimizer)
	if err != nil {
		return nil, err
	}
	m.runner.optimizers = append(m.runner.optimizers, state)
	return state, nil
}
