package estimator_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/estimator"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/optimizers"
)

type parcel struct {
	Weight  float32 `keras:"weight"`
	Service string  `keras:"service"`
	Late    bool    `keras:"late,target"`
}

// parcels are late if they are heavy and not sent by express.
func parcels() data.Dataset[data.Batch] {
	var all []parcel
	for i := range 300 {
		p := parcel{Weight: float32(i % 20), Service: []string{"express", "ground", "sea"}[i%3]}
		p.Late = p.Weight >= 10 && p.Service != "express"
		all = append(all, p)
	}
	return data.FromSlice(all).Batch(50)
}

func temporary() (config estimator.RunConfig, remove func()) {
	folder, err := os.MkdirTemp("", "model")
	if err != nil {
		log.Fatal(err)
	}
	return estimator.RunConfig{ModelDir: folder, Seed: new(int64(1)), Progress: io.Discard}, func() { _ = os.RemoveAll(folder) }
}

func orExit[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func ExampleEstimator_TrainAndEvaluate() {
	ctx := context.Background()
	config, remove := temporary()
	defer remove()

	e := orExit(estimator.New(&estimator.BoostedTreesClassifier{}, config))
	result := orExit(e.TrainAndEvaluate(ctx,
		estimator.TrainSpec{Data: parcels(), MaxSteps: 20},
		estimator.EvalSpec{Data: parcels(), Exporters: []estimator.Exporter{&estimator.BestExporter{}}}))
	fmt.Println("accuracy", result.Logs["accuracy"], "in export", filepath.Base(result.Exports["best"]))

	// The export needs neither the folder nor the code that trained it.
	exported := orExit(estimator.New(estimator.FromSavedModel(result.Exports["best"]), estimator.RunConfig{Progress: io.Discard}))
	asked := data.FromSlice([]parcel{{Weight: 15, Service: "sea"}, {Weight: 15, Service: "express"}}).Batch(2)
	fmt.Println(orExit(keras.Values[int32](orExit(exported.Predict(ctx, asked, estimator.PredictOptions{})).Get("class_ids"))))
	// Output:
	// accuracy 1 in export 20
	// [1 0]
}

func ExampleFromKeras() {
	ctx := context.Background()
	config, remove := temporary()
	defer remove()

	model := orExit(keras.NewSequential(keras.Input("x", 1), &layers.Dense{Units: 1}))
	if err := model.Compile(keras.CompileOptions{Optimizer: &optimizers.SGD{LearningRate: 0.2}, Loss: &losses.MeanSquaredError{}}); err != nil {
		fmt.Println(err)
		return
	}
	line := data.FromArrays(orExit(keras.NewArray([]float32{-1, 0, 1})), orExit(keras.NewArray([]float32{-1, 1, 3}))).Batch(3)

	e := orExit(estimator.New(estimator.FromKeras(model), config))
	orExit(e.Train(ctx, estimator.TrainSpec{Data: line, MaxSteps: 50}))
	evaluation := orExit(e.Evaluate(ctx, estimator.EvalSpec{Data: line}))
	fmt.Printf("step %d, loss %.3f\n", evaluation.Step, evaluation.Logs["loss"])
	// Output: step 50, loss 0.000
}

func ExampleModelFunc() {
	config, remove := temporary()
	defer remove()

	build := func(b *estimator.Builder) (estimator.Spec, error) {
		logit := b.FeatureSpace("features", keras.FeatureSpace{}).Apply(&layers.Dense{Name: "logit", Units: 1})
		if b.Mode == estimator.ModePredict {
			model, err := keras.NewModel(b.Inputs(), keras.Tensors{logit.Apply(&layers.Activation{Name: "chance", Activation: "sigmoid"})})
			return estimator.Spec{Model: model}, err
		}
		model, err := keras.NewModel(b.Inputs(), keras.Tensors{logit})
		if err != nil {
			return estimator.Spec{}, err
		}
		err = model.Compile(keras.CompileOptions{Optimizer: &optimizers.Adam{LearningRate: 0.1}, Loss: &losses.BinaryCrossentropy{FromLogits: true}})
		return estimator.Spec{Model: model, Histograms: map[string]keras.Tensor{"logit": logit}}, err
	}
	e := orExit(estimator.New(estimator.ModelFunc(build), config))
	// The second call takes 10 steps, and the third none.
	for _, maxSteps := range []int64{20, 30, 25} {
		fmt.Println(orExit(e.Train(context.Background(), estimator.TrainSpec{Data: parcels(), MaxSteps: maxSteps})))
	}
	fmt.Println(orExit(e.KerasModel()).OutputNames())
	// Output:
	// 20
	// 30
	// 30
	// [chance]
}

func ExampleEstimator_Follow() {
	ctx := context.Background()
	config, remove := temporary()
	defer remove()
	e := orExit(estimator.New(&estimator.LinearClassifier{}, config))

	// This is usually another process.
	trained := make(chan int64)
	go func() { trained <- orExit(e.Train(ctx, estimator.TrainSpec{Data: parcels(), MaxSteps: 60})) }()

	for evaluation, err := range e.Follow(ctx, estimator.EvalSpec{Data: parcels()}, estimator.FollowOptions{MaxSteps: 60, Interval: 10 * time.Millisecond}) {
		fmt.Println(evaluation.Step, err)
	}
	<-trained
	// Output: 60 <nil>
}
