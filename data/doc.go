// Package data reads, transforms and batches the rows that models are trained on.
//
// A [Dataset] begins at a source, such as [FromArrays], [FromSlice] or [NPZ], and each
// transformation returns a new one:
//
//	rows := data.NPZ("train.npz", data.FileOptions{})
//	train, held := data.Split(rows, 0.2, data.SplitOptions[data.Example]{Seed: 7})
//	batches := train.Shuffle(10_000).Batch(128)
//
// A row is an [Example] of named arrays, or a struct whose tags bind its fields to a model's inputs
// and targets:
//
//	type Customer struct {
//		Age     *float32 `keras:"age"` // nil: missing
//		Plan    string   `keras:"plan"`
//		Churned bool     `keras:"churn,target"`
//	}
//	batches := data.CSV[Customer]("churn.csv", data.CSVOptions{}).Batch(32)
//
// Fit, Evaluate and Predict take the Dataset[Batch] that [Dataset.Batch] returns. Other files are read by
// [JSONLines], [TFRecord], [ImageFolder], [TextFolder] and [TextLines], and anything else through [FromFunc]
// or [FromSeq]. A stage that keeps the type of the elements is a method; one that changes it, such as [Map]
// or [Window], is a function.
//
// A dataset holds no position and no random state. What it yields depends only on the [Pass] that
// it is read with, so any epoch can be read again, from any element on and from any goroutine.
//
// A mistake in building a pipeline, such as a missing file or a batch size of 0, sticks to the
// dataset and to all that are made from it. It comes out of [Dataset.Err] and of every read.
package data
