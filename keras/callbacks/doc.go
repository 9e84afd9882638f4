// Package callbacks has the built-in callbacks of [keras.Model.Fit], with Keras's arguments.
//
//	history, err := model.Fit(ctx, train, keras.FitOptions{Epochs: 50, Validation: held, Callbacks: []keras.Callback{
//		&callbacks.EarlyStopping{Patience: 3, RestoreBestWeights: true},
//		&callbacks.CSVLogger{Filename: "training.csv"},
//	}})
//
// They hear of each event in the order given. [Func] makes a callback of a function.
//
// # Paths
//
// A relative path starts at the working directory, as in Keras. In any path, "{output}" stands for
// [keras.FitOptions].Output, which is a run file's output folder. A file or folder that is given no
// path goes there too.
//
// # Resuming
//
// With [BackupAndRestore] among the callbacks, each of the others carries on after a restart as if
// there had been none. A callback of your own does so by being a [keras.Resumable].
package callbacks
