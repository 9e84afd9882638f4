package metrics

// The directions of the metrics, which make each an [engine.Directed].

// HigherIsBetter is true.
func (*Accuracy) HigherIsBetter() bool { return true }

// HigherIsBetter is true.
func (*BinaryAccuracy) HigherIsBetter() bool { return true }

// HigherIsBetter is true.
func (*CategoricalAccuracy) HigherIsBetter() bool { return true }

// HigherIsBetter is true.
func (*SparseCategoricalAccuracy) HigherIsBetter() bool { return true }

// HigherIsBetter is true.
func (*TopKCategoricalAccuracy) HigherIsBetter() bool { return true }

// HigherIsBetter is true.
func (*SparseTopKCategoricalAccuracy) HigherIsBetter() bool { return true }

// HigherIsBetter is true.
func (*AUC) HigherIsBetter() bool { return true }

// HigherIsBetter is true.
func (*Precision) HigherIsBetter() bool { return true }

// HigherIsBetter is true.
func (*Recall) HigherIsBetter() bool { return true }

// HigherIsBetter is true.
func (*TruePositives) HigherIsBetter() bool { return true }

// HigherIsBetter is true.
func (*TrueNegatives) HigherIsBetter() bool { return true }

// HigherIsBetter is true.
func (*SensitivityAtSpecificity) HigherIsBetter() bool { return true }

// HigherIsBetter is true.
func (*SpecificityAtSensitivity) HigherIsBetter() bool { return true }

// HigherIsBetter is true.
func (*PrecisionAtRecall) HigherIsBetter() bool { return true }

// HigherIsBetter is true.
func (*RecallAtPrecision) HigherIsBetter() bool { return true }

// HigherIsBetter is true.
func (*FBetaScore) HigherIsBetter() bool { return true }

// HigherIsBetter is true.
func (*F1Score) HigherIsBetter() bool { return true }

// HigherIsBetter is true.
func (*IoU) HigherIsBetter() bool { return true }

// HigherIsBetter is true.
func (*MeanIoU) HigherIsBetter() bool { return true }

// HigherIsBetter is true.
func (*OneHotIoU) HigherIsBetter() bool { return true }

// HigherIsBetter is true.
func (*OneHotMeanIoU) HigherIsBetter() bool { return true }

// HigherIsBetter is true.
func (*BinaryIoU) HigherIsBetter() bool { return true }

// HigherIsBetter is true.
func (*R2Score) HigherIsBetter() bool { return true }

// HigherIsBetter is true.
func (*CosineSimilarity) HigherIsBetter() bool { return true }

// HigherIsBetter is true.
func (*PearsonCorrelation) HigherIsBetter() bool { return true }

// HigherIsBetter is true.
func (*ConcordanceCorrelation) HigherIsBetter() bool { return true }

// HigherIsBetter is false.
func (*FalsePositives) HigherIsBetter() bool { return false }

// HigherIsBetter is false.
func (*FalseNegatives) HigherIsBetter() bool { return false }

// HigherIsBetter is false.
func (*MeanSquaredError) HigherIsBetter() bool { return false }

// HigherIsBetter is false.
func (*RootMeanSquaredError) HigherIsBetter() bool { return false }

// HigherIsBetter is false.
func (*MeanAbsoluteError) HigherIsBetter() bool { return false }

// HigherIsBetter is false.
func (*MeanAbsolutePercentageError) HigherIsBetter() bool { return false }

// HigherIsBetter is false.
func (*MeanSquaredLogarithmicError) HigherIsBetter() bool { return false }

// HigherIsBetter is false.
func (*LogCoshError) HigherIsBetter() bool { return false }

// HigherIsBetter is false.
func (*Poisson) HigherIsBetter() bool { return false }

// HigherIsBetter is false.
func (*KLDivergence) HigherIsBetter() bool { return false }

// HigherIsBetter is false.
func (*BinaryCrossentropy) HigherIsBetter() bool { return false }

// HigherIsBetter is false.
func (*CategoricalCrossentropy) HigherIsBetter() bool { return false }

// HigherIsBetter is false.
func (*SparseCategoricalCrossentropy) HigherIsBetter() bool { return false }

// HigherIsBetter is false.
func (*MeanMetricWrapper) HigherIsBetter() bool { return false }

// HigherIsBetter is false.
func (*Hinge) HigherIsBetter() bool { return false }

// HigherIsBetter is false.
func (*SquaredHinge) HigherIsBetter() bool { return false }

// HigherIsBetter is false.
func (*CategoricalHinge) HigherIsBetter() bool { return false }
