package initializers_test

import (
	"fmt"
	"log"

	"github.com/argali-ml/argali/initializers"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/layers"
)

func Example() {
	dense := &layers.Dense{Units: 3, KernelInitializer: &initializers.HeNormal{}, BiasInitializer: &initializers.Constant{Value: 0.1}}
	if _, err := keras.NewSequential(keras.Input("x", 8), dense); err != nil {
		log.Fatal(err)
	}
	bias, err := keras.WeightsOf(dense)[1].Value()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(keras.Values[float32](bias))
	// Output: [0.1 0.1 0.1] <nil>
}
