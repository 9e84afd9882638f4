package callbacks_test

import (
	"context"
	"fmt"
	"io"
	"log"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/callbacks"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/ops"
)

func ExampleDebugger() {
	type sale struct {
		Price float32 `keras:"price"`
		Sold  float32 `keras:"sold,target"`
	}
	sales := data.FromSlice([]sale{{2, 9}, {5, 4}, {8, 1}, {0, 30}}).Batch(2)
	logarithm := &layers.Lambda{Name: "log_price", Function: func(_ *keras.Call, x keras.Tensor) keras.Tensor { return ops.Log(x) }}
	model, err := keras.NewSequential(keras.Input("price", 1), logarithm, &layers.Dense{Units: 1})
	if err == nil {
		err = model.Compile(keras.CompileOptions{Loss: &losses.MeanSquaredError{}})
	}
	if err != nil {
		log.Fatal(err)
	}
	_, err = model.Fit(context.Background(), sales, keras.FitOptions{Callbacks: []keras.Callback{&callbacks.Debugger{}}, Progress: io.Discard})
	fmt.Println(err)
	// Output:
	// epoch 1, batch 2: layer "log_price", forward: Log(0) gives -Inf at [1 0]; it would have spoiled dense/kernel and 4 more
}
