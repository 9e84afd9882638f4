// Package losses holds Keras's losses. Each is a struct whose fields are Keras's arguments and whose
// zero value is Keras's default. None holds state, so one value can serve several outputs and models.
//
//	err := model.Compile(keras.CompileOptions{Loss: &losses.SparseCategoricalCrossentropy{FromLogits: true}})
//
// For numbers start with [MeanSquaredError], for yes or no with [BinaryCrossentropy], and for one class of several with
// [SparseCategoricalCrossentropy].
//
// A loss gives a value for each row, or for each step of each row. These are multiplied by the sample
// weights and the mask, and Reduction says what follows:
//
//	"sum_over_batch_size", "mean"  their sum over their number, masked ones aside (the default)
//	"mean_with_sample_weight"      their sum over that of the weights
//	"sum"                          their sum
//	"none"                         their mean is logged, and training follows the gradient of their sum
//
// Targets never broadcast against predictions: only a last axis of 1 may be missing or extra.
// To write a loss of your own, see [engine.Loss].
package losses
