// Package distribute says where a model runs. Fit, Evaluate and Predict take a [Strategy], and nothing else in a
// program changes:
//
//	strategy := distribute.Mirrored("gpu:0", "gpu:1")
//	history, err := model.Fit(ctx, train.Batch(512), keras.FitOptions{Epochs: 10, Strategy: strategy})
//
// [OneDevice] is the processor or a GPU, [Mirrored] several devices of this process, and [MultiWorker] those of
// several processes, which mpirun or package client starts. The batch size is global: each device computes its rows of a
// batch, and the gradients are summed.
//
// "cpu:0", "cpu:1" and so on divide the processor's cores, so a mirrored run can be tried on any machine. GPUs need
// a build with the tag gpu. docs/distributed.md and docs/gpu.md are the manual.
package distribute
