// Package estimator trains a model that lives in a folder. Each call starts from the folder's newest
// checkpoint and training ends at an absolute step, so a program that is killed and run again carries on, and
// another process can evaluate and export what it writes.
//
//	e, err := estimator.New(&estimator.BoostedTreesClassifier{}, estimator.RunConfig{ModelDir: "runs/churn"})
//	result, err := e.TrainAndEvaluate(ctx,
//		estimator.TrainSpec{Data: train.Batch(1024), MaxSteps: 200},
//		estimator.EvalSpec{Data: held.Batch(1024), Exporters: []estimator.Exporter{&estimator.BestExporter{}}})
//	predictions, err := e.Predict(ctx, rows.Batch(1024), estimator.PredictOptions{})
//
// [New] takes a canned model such as [WideAndDeepClassifier] or [BoostedTreesRegressor], a [ModelFunc],
// [FromKeras] or [FromSavedModel]. A canned model takes every column of the data, and predicts the one that is marked
// as the target. docs/estimator.md and docs/canned-models.md are the manual.
package estimator
