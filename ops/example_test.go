package ops_test

import (
	"context"
	"fmt"
	"log"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/ops"
)

// formula is a layer that applies a function.
type formula struct {
	keras.Base
	of func(x ops.Tensor) ops.Tensor
}

func (l *formula) Call(_ *keras.Call, x ops.Tensor) ops.Tensor { return l.of(x) }

// compute runs f on a batch of one row. Tensors are symbolic, so it takes a model to get values.
func compute(f func(x ops.Tensor) ops.Tensor, row ...float32) []float32 {
	model, err := keras.NewSequential(keras.Input("x", keras.None), &formula{of: f})
	if err != nil {
		log.Fatal(err)
	}
	x, _ := keras.NewArray(row, 1, -1)
	outputs, err := model.Predict(context.Background(), data.FromArrays(x, nil).Batch(1), keras.PredictOptions{})
	if err != nil {
		log.Fatal(err)
	}
	values, _ := keras.Values[float32](outputs[0])
	return values
}

// Operands broadcast, and may be Go numbers.
func Example() {
	standardize := func(x ops.Tensor) ops.Tensor {
		centred := ops.Subtract(x, ops.Mean(x, -1, ops.KeepDims))
		return ops.Divide(centred, ops.Sqrt(ops.Add(ops.Var(x, -1, ops.KeepDims), 1e-6)))
	}
	fmt.Printf("%.2f\n", compute(standardize, 1, 2, 6))
	// Output: [-0.93 -0.46 1.39]
}

// A gradient can be differentiated again.
func ExampleGradients() {
	curvature := func(x ops.Tensor) ops.Tensor {
		slope := ops.Gradients(ops.Multiply(x, ops.Square(x)), x)[0]
		return ops.Gradients(slope, x)[0]
	}
	fmt.Println(compute(curvature, 1, 2, 3))
	// Output: [6 12 18]
}

// A running sum along rows of any length.
func ExampleScan() {
	runningSum := func(x ops.Tensor) ops.Tensor {
		_, sums, err := ops.Scan(ops.Loop{
			Carries:   keras.Tensors{ops.Zeros(x.Dim(0))},
			Sequences: keras.Tensors{ops.Transpose(x)},
			Body: func(carries, elements keras.Tensors) (next, emitted keras.Tensors) {
				sum := keras.Tensors{ops.Add(carries[0], elements[0])}
				return sum, sum
			},
		})
		if err != nil {
			return engine.Errorf("%w", err)
		}
		return ops.Transpose(sums[0])
	}
	fmt.Println(compute(runningSum, 1, 2, 3, 4))
	// Output: [1 3 6 10]
}
