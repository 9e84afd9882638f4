package metrics

import (
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/objective"
)

func init() { register(&MeanMetricWrapper{}) }

// MeanMetricWrapper reports the mean of any loss, such as &losses.Huber{}, without training on it. Lower is better.
// Every row counts the same. In Keras that is so only if the loss has the reduction "none"; otherwise every batch does.
type MeanMetricWrapper struct {
	Name string `default:"mean_metric_wrapper"`
	// Fn is a pointer to a loss's struct, whose Reduction is the default or "none".
	Fn engine.Loss `required:"true"`

	_ [0]func()
}

// Measure implements [engine.Metric].
func (m *MeanMetricWrapper) Measure(o *engine.Outcome) engine.Tensor {
	if name, ok := m.Fn.(objective.Named); ok {
		return engine.Errorf("fn must be a loss's struct, such as &losses.Huber{}, not the name %q", string(name))
	}
	if reduction, _ := codec.FieldOf[string](m.Fn, "Reduction"); !slices.Contains([]string{"", "none", "mean", "sum_over_batch_size"}, reduction) {
		return engine.Errorf("reports a mean, so its fn cannot have the reduction %q", reduction)
	}
	return m.Fn.Loss(o)
}
