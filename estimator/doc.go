// Package estimator trains a model that lives in a folder. Each call starts from the folder's newest
// checkpoint and training ends at an absolute step, so a program that is killed and run again carries on, and
// another process can evaluate and export what it writes.
//
// [New] takes a canned model such as [WideAndDeepClassifier] or [BoostedTreesRegressor], a [ModelFunc],
// [FromKeras] or [FromSavedModel]. docs/estimator.md is the manual.
package estimator
