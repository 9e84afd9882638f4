package keras_test

import (
	"context"
	"fmt"
	"log"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/metrics"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/ops"
	"github.com/argali-ml/argali/optimizers"
)

// Pinball is a loss that is least at a quantile of the targets.
type Pinball struct{ Quantile float64 }

func (l *Pinball) Loss(o *keras.Outcome) keras.Tensor {
	miss := ops.Subtract(o.Targets(), o.Predictions)
	return ops.Mean(ops.Maximum(ops.Multiply(miss, l.Quantile), ops.Multiply(miss, l.Quantile-1)), -1)
}

// Within is a metric: how often a prediction is near its target.
type Within struct{ Distance float64 }

func (m *Within) Measure(o *keras.Outcome) keras.Tensor {
	return ops.LessEqual(ops.Abs(ops.Subtract(o.Targets(), o.Predictions)), m.Distance)
}

// Bias is a metric that is not a mean: by what share the predictions' sum exceeds that of the targets.
type Bias struct{}

func (*Bias) Measure(o *keras.Outcome) keras.Tensor {
	return engine.Tuple(ops.Sum(o.Weigh(o.Predictions)), ops.Sum(o.Weigh(o.Targets())))
}

func (*Bias) Summarize(t *engine.Totals) []float64 { return []float64{t.Sums[0][0]/t.Sums[1][0] - 1} }

// Losses and metrics of your own stand beside the built-in ones.
func ExampleModel_Compile() {
	model, err := keras.NewSequential(keras.Input("x", 1), &layers.Rescaling{Scale: 2})
	if err != nil {
		log.Fatal(err)
	}
	err = model.Compile(keras.CompileOptions{
		Optimizer: &optimizers.Adam{},
		Loss:      &Pinball{Quantile: 0.75},
		Metrics:   []keras.Metric{metrics.Named("mae"), &Within{Distance: 1}, &Bias{}},
	})
	if err != nil {
		log.Fatal(err)
	}
	x, _ := keras.NewArray([]float32{1, 2}, 2, 1)
	y, _ := keras.NewArray([]float32{2, 6}, 2)
	logs, err := model.Evaluate(context.Background(), data.FromArrays(x, y).Batch(1), keras.EvaluateOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(logs["loss"], logs["mae"], logs["within"], logs["bias"])
	// Output: 0.75 1 0.5 -0.25
}
