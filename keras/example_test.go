package keras_test

import (
	"context"
	"fmt"
	"io"
	"log"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/initializers"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/keras/metrics"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/ops"
	"github.com/argali-ml/argali/optimizers"
)

// A small network learns exclusive or.
func ExampleNewSequential() {
	model, err := keras.NewSequential(keras.Input("bits", 2),
		&layers.Dense{Units: 16, Activation: "tanh"},
		&layers.Dense{Units: 1, Activation: "sigmoid"})
	if err != nil {
		log.Fatal(err)
	}
	model.SetSeed(1)
	err = model.Compile(keras.CompileOptions{
		Optimizer: &optimizers.Adam{LearningRate: 0.05},
		Loss:      &losses.BinaryCrossentropy{},
		Metrics:   []keras.Metric{metrics.Named("accuracy")},
	})
	if err != nil {
		log.Fatal(err)
	}

	ctx := context.Background()
	x, _ := keras.NewArray([]float32{0, 0, 0, 1, 1, 0, 1, 1}, 4, 2)
	y, _ := keras.NewArray([]float32{0, 1, 1, 0})
	rows := data.FromArrays(x, y)
	history, err := model.Fit(ctx, rows.Shuffle(4).Batch(4), keras.FitOptions{Epochs: 100, Progress: io.Discard})
	if err != nil {
		log.Fatal(err)
	}
	outputs, err := model.Predict(ctx, rows.Batch(4), keras.PredictOptions{})
	if err != nil {
		log.Fatal(err)
	}
	predictions, _ := keras.Values[float32](outputs[0])
	fmt.Printf("accuracy %v, predictions %.0f\n", history.Metrics["accuracy"][99], predictions)
	// Output: accuracy 1, predictions [0 1 1 0]
}

// Two inputs go through one shared layer. Rows are structs, whose tags name the inputs and the target.
func ExampleNewModel() {
	a, b := keras.Input("a", 1), keras.Input("b", 1)
	tower := &layers.Dense{Units: 1, UseBias: new(false)}
	sum := keras.Apply(&layers.Add{Name: "total"}, a.Apply(tower), b.Apply(tower))
	model, err := keras.NewModel(keras.Tensors{a, b}, keras.Tensors{sum})
	if err != nil {
		log.Fatal(err)
	}
	err = model.Compile(keras.CompileOptions{Optimizer: &optimizers.SGD{LearningRate: 0.05}, Loss: &losses.MeanSquaredError{}})
	if err != nil {
		log.Fatal(err)
	}

	type Order struct {
		A     float32 `keras:"a"`
		B     float32 `keras:"b"`
		Total float32 `keras:"total,target"`
	}
	orders := data.FromSlice([]Order{{1, 0, 3}, {1, 2, 9}, {0, 2, 6}})
	if _, err := model.Fit(context.Background(), orders.Batch(3), keras.FitOptions{Epochs: 30, Progress: io.Discard}); err != nil {
		log.Fatal(err)
	}
	weights := keras.WeightsOf(model)
	kernel, _ := weights[0].Value()
	price, _ := keras.Values[float32](kernel)
	fmt.Printf("%d weight, %s: %.2f\n", len(weights), weights[0].Path(), price)
	// Output: 1 weight, dense/kernel: [3.00]
}

// Scale is a layer that multiplies each feature by a gain, which it learns.
type Scale struct {
	keras.Base
	Name      string
	Trainable *bool
	gain      *keras.Variable
}

func (s *Scale) Build(b *keras.Build) error {
	s.gain = b.AddWeight(keras.Weight{Name: "gain", Shape: []int{b.Input().Dim(-1)}, Initializer: &initializers.Ones{}})
	return nil
}

func (s *Scale) Call(c *keras.Call, x keras.Tensor) keras.Tensor {
	return ops.Multiply(x, c.Read(s.gain))
}

// A layer of your own is a struct with a Call, and a Build if it has weights. [keras.Register] lets it
// be saved and loaded.
func ExampleLayer() {
	model, err := keras.NewSequential(keras.Input("x", 2), &Scale{})
	if err != nil {
		log.Fatal(err)
	}
	err = model.Compile(keras.CompileOptions{Optimizer: &optimizers.SGD{LearningRate: 0.5}, Loss: &losses.MeanSquaredError{}})
	if err != nil {
		log.Fatal(err)
	}
	x, _ := keras.NewArray([]float32{1, 1}, 1, 2)
	y, _ := keras.NewArray([]float32{2, -3}, 1, 2)
	if _, err := model.Fit(context.Background(), data.FromArrays(x, y).Batch(1), keras.FitOptions{Epochs: 20, Progress: io.Discard}); err != nil {
		log.Fatal(err)
	}
	gain, _ := keras.WeightsOf(model)[0].Value()
	values, _ := keras.Values[float32](gain)
	fmt.Printf("%.2f\n", values)
	// Output: [2.00 -3.00]
}

// A frozen model serves as the base of another, and is thawed later for fine-tuning.
func ExampleSetTrainable() {
	base, err := keras.NewSequential(keras.Input("x", 8), &layers.Dense{Units: 4}, &layers.BatchNormalization{})
	if err != nil {
		log.Fatal(err)
	}
	model, err := keras.NewSequential(keras.Input("x", 8), base, &layers.Dense{Name: "head", Units: 1})
	if err != nil {
		log.Fatal(err)
	}
	keras.SetTrainable(base, false)
	for _, weight := range keras.TrainableWeightsOf(model) {
		fmt.Println(weight.Path())
	}
	keras.SetTrainable(base, true)
	fmt.Println(len(keras.TrainableWeightsOf(model)), "of", len(keras.WeightsOf(model)))
	// Output:
	// head/kernel
	// head/bias
	// 6 of 8
}

// One step trains both halves of a generative adversarial network, each with its own optimizer.
func ExampleStep() {
	generator, err := keras.NewSequential(keras.Input("noise", 1), &layers.Dense{Units: 1})
	if err != nil {
		log.Fatal(err)
	}
	critic, err := keras.NewSequential(keras.Input("sample", 1), &layers.Dense{Units: 8, Activation: "tanh"}, &layers.Dense{Units: 1})
	if err != nil {
		log.Fatal(err)
	}
	generator.SetSeed(1)
	critic.SetSeed(2)

	criticOptimizer := &optimizers.SGD{LearningRate: 0.1}
	step := func(s *keras.Step) error {
		genuine := s.Column("sample")
		fake := s.Call.Apply(generator, ops.RandomNormal(s.Call, nil, genuine.Dim(0), 1))
		doubt := func(x keras.Tensor) keras.Tensor { return ops.Negative(s.Call.Apply(critic, x)) }

		criticLoss := ops.Mean(ops.Add(ops.Softplus(doubt(genuine)), ops.Softplus(ops.Negative(doubt(fake)))))
		s.Log("critic_loss", criticLoss)
		if err := s.Minimize(criticOptimizer, criticLoss, keras.TrainableWeightsOf(critic)); err != nil {
			return err
		}
		s.Log("fake_mean", ops.Mean(fake))
		return s.Minimize(nil, ops.Mean(ops.Softplus(doubt(fake))), keras.TrainableWeightsOf(generator))
	}
	if err := generator.Compile(keras.CompileOptions{Optimizer: &optimizers.SGD{LearningRate: 0.02}, TrainStep: step}); err != nil {
		log.Fatal(err)
	}

	samples, _ := keras.NewArray([]float32{1, 1.5, 2, 2, 2.5, 3}, 6, 1)
	batches := data.FromColumns(data.Column{Name: "sample", Values: samples}).Repeat(200).Batch(6)
	history, err := generator.Fit(context.Background(), batches, keras.FitOptions{Epochs: 5, Progress: io.Discard})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("the generator's mean is about %.0f\n", history.Metrics["fake_mean"][4])
	// Output: the generator's mean is about 2
}
