package keras

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/internal/objective"
	"github.com/argali-ml/argali/internal/optimize"
	_ "github.com/argali-ml/argali/keras/losses"  // files and Named find losses in the registry
	_ "github.com/argali-ml/argali/keras/metrics" // and metrics likewise
	"github.com/argali-ml/argali/optimizers"
)

// What a model is compiled with. Package engine describes each.
type (
	// Loss is what training minimizes. Package losses has the built-in ones.
	Loss = engine.Loss
	// Metric is a number that is reported on a model. Package metrics has the built-in ones.
	Metric = engine.Metric
	// Outcome is what a Loss or a Metric judges: one output of a model on one batch.
	Outcome = engine.Outcome
	// Optimizer updates weights from their gradients. Package optimizers has the built-in ones.
	Optimizer = engine.Optimizer
	// Schedule gives the learning rate of each step. Package schedules has the built-in ones.
	Schedule = engine.Schedule
)

// CompileOptions says how a model is trained and judged.
type CompileOptions struct {
	// Optimizer is RMSprop by default.
	Optimizer Optimizer
	// Loss is that of every output that has none of its own in Outputs. Their losses are added up.
	Loss Loss
	// Metrics and WeightedMetrics are reported for every output. Sample and class weights count only for
	// the latter. With several outputs, a name in the logs starts with that of the output.
	Metrics, WeightedMetrics []Metric
	// Outputs has what holds for single outputs, by their names.
	Outputs map[string]OutputOptions
	// TrainStep, if set, replaces the usual training step. The model then needs no loss.
	TrainStep func(*Step) error `keras:"-"`

	// written keeps a file's entries whose meaning depends on the model's outputs.
	written *writtenOptions
}

// OutputOptions says how one output of a model is judged.
type OutputOptions struct {
	// Loss takes the place of [CompileOptions].Loss.
	Loss Loss
	// LossWeight multiplies the loss in the total. It is 1 by default.
	LossWeight *float64
	// Metrics and WeightedMetrics are reported besides those of all outputs.
	Metrics, WeightedMetrics []Metric

	_ struct{}
}

// compiled is what Compile made of its options.
type compiled struct {
	options   CompileOptions
	optimizer *optimize.State
	objective *objective.Objective
}

// Compile readies the model for Fit and Evaluate. It refuses a loss or a metric that cannot fit its output,
// and then leaves the model as it was. The weights stay as they are, and so does the optimizer's state if
// the model was last compiled with the same, unedited optimizer.
func (m *Model) Compile(o CompileOptions) error {
	if !m.made() {
		return errNotMade
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.mutex.expectUserCode()
	if err := guard.Run(func() error { return m.compile(o) }); err != nil {
		return fmt.Errorf("compile: %w", err)
	}
	return nil
}

func (m *Model) compile(o CompileOptions) error {
	outputs, err := m.judgedOutputs(o)
	if err != nil {
		return err
	}
	next := &compiled{options: o}
	if next.objective, err = objective.New(outputs); err != nil {
		return err
	}
	if o.Optimizer == nil {
		next.options.Optimizer = &optimizers.RMSprop{}
	}
	if last := m.compiled; last != nil && last.optimizer.Optimizer() == o.Optimizer && last.optimizer.CheckIntact() == nil {
		next.optimizer = last.optimizer
	} else if next.optimizer, err = optimize.New(next.options.Optimizer); err != nil {
		return err
	}
	m.compiled = next
	return nil
}

// judgedOutputs gathers what the options say about each output.
func (m *Model) judgedOutputs(o CompileOptions) ([]objective.Output, error) {
	names := m.OutputNames()
	for _, name := range slices.Sorted(maps.Keys(o.Outputs)) {
		if !slices.Contains(names, name) {
			return nil, unknownOutput(name, names)
		}
	}
	written, err := o.written.byOutput(names)
	if err != nil {
		return nil, err
	}
	outputs := make([]objective.Output, len(names))
	for i, name := range names {
		own := o.Outputs[name]
		outputs[i] = objective.Output{
			Name: name, Type: internals.Type(m.outputs[i].tensor),
			LossWeight:      *cmp.Or(own.LossWeight, written[i].LossWeight, new(1.0)),
			Metrics:         slices.Concat(written[i].Metrics, o.Metrics, own.Metrics),
			WeightedMetrics: slices.Concat(written[i].WeightedMetrics, o.WeightedMetrics, own.WeightedMetrics),
		}
		for _, loss := range []Loss{written[i].Loss, o.Loss, own.Loss} {
			if loss != nil {
				outputs[i].Loss = loss
			}
		}
		if outputs[i].Loss == nil && own.LossWeight != nil {
			return nil, fmt.Errorf("output %q has a loss weight, but no loss", name)
		}
	}
	return outputs, nil
}

func unknownOutput(name string, names []string) error {
	return fmt.Errorf("the model has no output %q%s", name, codec.Suggest(name, names))
}
