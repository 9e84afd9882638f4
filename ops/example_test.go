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

// With two bits there are four values. The range moves down a little, so that 0 is one of them.
func ExampleFakeQuantize() {
	quantize := func(x ops.Tensor) ops.Tensor { return ops.FakeQuantize(x, -0.9, 2.1, ops.Quantization{Bits: 2}) }
	fmt.Println(compute(quantize, -5, 0.4, 0.6, 5))
	// Output: [-1 0 1 2]
}

// Both the shape and the value are computed from the row.
func ExampleFill() {
	repeatLast := func(x ops.Tensor) ops.Tensor {
		row := ops.Index(x, 0, 0)
		return ops.Fill(ops.Cast(ops.Take(row, ops.Vector(0, 1), 0), engine.Int32), ops.Index(row, 0, -1))
	}
	fmt.Println(compute(repeatLast, 1, 3, 0.5))
	// Output: [0.5 0.5 0.5]
}

func ExampleSparseSoftmaxCrossentropyWithLogits() {
	surprise := func(logits ops.Tensor) ops.Tensor {
		return ops.SparseSoftmaxCrossentropyWithLogits(ops.Vector(2), logits)
	}
	fmt.Printf("%.3f\n", compute(surprise, 0, 0, 0, 0))
	// Output: [1.386]
}
