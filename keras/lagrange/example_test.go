package lagrange_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"math"
	"math/rand/v2"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/lagrange"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/keras/metrics"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/ops"
	"github.com/argali-ml/argali/optimizers"
	"github.com/argali-ml/argali/session"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// overlapping returns two clouds of points, of which the positive one has a fifth of the rows.
func overlapping(seed uint64, rows int) data.Dataset[data.Example] {
	rng, x, y := rand.New(rand.NewPCG(seed, 0)), make([]float64, 2*rows), make([]float64, rows)
	for i := range rows {
		if i%5 == 0 {
			y[i] = 1
		}
		x[2*i], x[2*i+1] = rng.NormFloat64()+y[i], rng.NormFloat64()+y[i]
	}
	return data.FromArrays(must(keras.NewArray(x, rows, 2)), must(keras.NewArray(y)))
}

// The same classifier, on rows that it has not seen, without and with a constraint.
func Example() {
	ctx, train, test := context.Background(), overlapping(1, 8000), overlapping(2, 8000)
	for _, constrained := range []bool{false, true} {
		model := must(keras.NewSequential(keras.Input("x", 2), &layers.Dense{Units: 1, Activation: "sigmoid"}))
		model.SetSeed(1)
		options := keras.CompileOptions{
			Optimizer: &optimizers.Adam{LearningRate: 0.01},
			Loss:      &losses.BinaryCrossentropy{},
			Metrics:   []keras.Metric{&metrics.Recall{}},
		}
		if constrained {
			problem := must(lagrange.New(lagrange.Options{}, &lagrange.Recall{AtLeast: 0.9, Margin: 0.03}))
			options.TrainStep = problem.TrainStep
		}
		check(model.Compile(options))
		must(model.Fit(ctx, train.Shuffle(8000).Batch(200), keras.FitOptions{Epochs: 40, Progress: io.Discard}))

		recall := must(model.Evaluate(ctx, test.Batch(1000), keras.EvaluateOptions{Progress: io.Discard}))["recall"]
		fmt.Printf("constrained: %v, recall: %.1f, at least 0.9: %v\n", constrained, recall, recall >= 0.9)
	}
	// Output:
	// constrained: false, recall: 0.4, at least 0.9: false
	// constrained: true, recall: 0.9, at least 0.9: true
}

// The point nearest to (2, 2) for which x + y ≤ 1 and x ≤ 3. Only the first constraint binds.
func ExampleLagrangian() {
	g := session.NewGraph()
	point, multipliers := g.Variable(keras.Weight{Name: "point", Shape: []int{2}}), g.Variable(lagrange.Multipliers(2, math.Inf(1)))
	p := g.Read(point)
	lagrangian := lagrange.Lagrangian(ops.Sum(ops.Square(ops.Subtract(p, 2))), g.Read(multipliers),
		lagrange.Violation{Amount: ops.Subtract(ops.Sum(p), 1)},
		lagrange.Violation{Amount: ops.Subtract(ops.Index(p, 0, 0), 3)})
	step := g.Minimize(&optimizers.SGD{LearningRate: 0.1}, lagrangian, point, multipliers)

	s := must(session.New(g, session.Config{}))
	for range 200 {
		must(s.Run(context.Background(), session.RunOptions{Updates: []*session.Update{step}}))
	}
	for _, value := range must(s.Run(context.Background(), session.RunOptions{}, p, g.Read(multipliers), lagrangian)) {
		fmt.Printf("%.3f\n", must(keras.Values[float32](value)))
	}
	// Output:
	// [0.500 0.500]
	// [3.000 0.000]
	// [4.500]
}
