// Package metrics holds Keras's metrics. Each is a struct whose fields are Keras's arguments and whose
// zero value is Keras's default; Name is its name in the logs. None holds state, so one value can serve
// several outputs and models.
//
//	err := model.Compile(keras.CompileOptions{
//		Loss:    &losses.BinaryCrossentropy{},
//		Metrics: []keras.Metric{metrics.Named("accuracy"), &metrics.AUC{}},
//	})
//
// Every metric leaves out masked steps. Sample and class weights count for those that are compiled as
// WeightedMetrics. To write a metric of your own, see [engine.Metric].
package metrics
