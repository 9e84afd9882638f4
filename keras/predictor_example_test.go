package keras_test

import (
	"context"
	"fmt"
	"log"

	"github.com/argali-ml/argali/initializers"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/layers"
)

func ExamplePredictor() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	model, err := keras.NewSequential(keras.Input("visits", 2),
		&layers.Dense{Name: "risk", Units: 1, Activation: "sigmoid", KernelInitializer: &initializers.Ones{}})
	check(err)
	check(model.SetTarget(keras.Target{Column: "churn", Classes: []string{"stays", "leaves"}}))

	type Customer struct {
		Visits []float32 `keras:"visits"`
	}
	type Score struct {
		Risk  float32 `keras:"risk"`
		Churn string  `keras:"churn"`
	}
	predictor, err := keras.NewPredictor[Customer, Score](model, keras.PredictorOptions{})
	check(err)
	score, err := predictor.Predict(context.Background(), Customer{Visits: []float32{3, -1}})
	check(err)
	fmt.Printf("%.2f %s\n", score.Risk, score.Churn)

	_, err = predictor.Predict(context.Background(), Customer{Visits: []float32{3}})
	fmt.Println(err)
	// Output:
	// 0.88 leaves
	// input "visits", row 0: needs rows of shape (2,), but got (1,)
}
