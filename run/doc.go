// Package run trains models that run files describe. A run file is YAML, or JSON:
//
//	model:
//	  inputs: {image: {shape: [8, 8, 1]}}
//	  layers:
//	    - Flatten
//	    - Dense: {units: 10, activation: softmax}
//	compile: {optimizer: adam, loss: sparse_categorical_crossentropy, metrics: [accuracy]}
//	data: {train: {dataset: digits}, split: 0.2}
//	fit: {epochs: 10}
//	output: runs/digits
//
// [File] trains it as "argali train" does, and [Check] only looks for mistakes:
//
//	result, err := run.File(ctx, "digits.yaml", run.Options{Set: []string{"fit.epochs=3"}})
//
// The inputs and the compile section may be left to the data, and layers that adapt do so on the
// training rows. docs/run-files.md lists all keys. A program's own layers, losses, metrics and optimizers can be
// named in a run file once they are registered.
//
// A file is checked in full before training starts. The error then has one line for each problem,
// which begins with the file and the line.
package run
