// Package keras builds, trains, evaluates, saves and loads models, with the names, the defaults and
// the arithmetic of Keras 3.
//
//	model, err := keras.NewSequential(keras.Input("x", 4),
//		&layers.Dense{Units: 16, Activation: "relu"},
//		&layers.Dense{Units: 3, Activation: "softmax"})
//	err = model.Compile(keras.CompileOptions{
//		Optimizer: &optimizers.Adam{},
//		Loss:      &losses.SparseCategoricalCrossentropy{},
//		Metrics:   []keras.Metric{metrics.Named("accuracy")},
//	})
//	history, err := model.Fit(ctx, data.FromArrays(x, y).Shuffle(1000).Batch(32), keras.FitOptions{Epochs: 10})
//	err = model.Save("model.keras")
//
// The other packages are beside this one, under github.com/argali-ml/argali: layers, optimizers, initializers, ops and
// data; or below it: keras/losses, keras/metrics and keras/callbacks.
//
// # Arguments
//
// Whatever can be configured is a struct whose fields are Keras's arguments and whose zero value is
// Keras's default. A field is a pointer where Go's zero is legal and differs from that default:
//
//	&layers.Dense{Units: 10, UseBias: new(false)}
//
// A field's tags give its default, its bounds, the values that it allows and whether it is required.
//
// # Wiring
//
// [NewSequential] stacks layers. For any other shape, apply layers to an [Input] with [Apply] or the tensor's own Apply,
// and hand the ends to [NewModel], which reports any mistake with its file and line. [FeatureSpace] makes the inputs
// for a table, and [Adapt] has a preprocessing layer learn from data.
//
// # Data
//
// [Model.Fit], [Model.Evaluate] and [Model.Predict] take a [data.Dataset] of batches, and bind its columns by name. An
// input reads the column of its own name, or "x" if it is the only input. An output's targets are in the column of its
// name, or in "y" or the one marked as a target if it is the only output. "sample_weight" weighs the rows.
//
// # Shipping
//
// [Model.Save] writes a .keras file that Keras opens, and [Load] opens one that Keras wrote. In a service,
// [NewPredictor] turns a model into a typed function that any number of goroutines may call.
//
// # Your own parts
//
// Package engine describes how to write a [Layer], a [Loss], a [Metric] or an [Optimizer], and [Register] lets it be
// saved. A [Callback] follows a run, and a [Step] replaces the training step.
package keras

import "github.com/argali-ml/argali/internal/enginedoor"

var internals = enginedoor.Open()
