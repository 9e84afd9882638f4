package metrics

// The directions of the metrics, which make each an [engine.Directed].

func (*Accuracy) HigherIsBetter() bool                      { return true }
func (*BinaryAccuracy) HigherIsBetter() bool                { return true }
func (*CategoricalAccuracy) HigherIsBetter() bool           { return true }
func (*SparseCategoricalAccuracy) HigherIsBetter() bool     { return true }
func (*TopKCategoricalAccuracy) HigherIsBetter() bool       { return true }
func (*SparseTopKCategoricalAccuracy) HigherIsBetter() bool { return true }
func (*AUC) HigherIsBetter() bool                           { return true }
func (*Precision) HigherIsBetter() bool                     { return true }
func (*Recall) HigherIsBetter() bool                        { return true }
func (*TruePositives) HigherIsBetter() bool                 { return true }
func (*TrueNegatives) HigherIsBetter() bool                 { return true }
func (*SensitivityAtSpecificity) HigherIsBetter() bool      { return true }
func (*SpecificityAtSensitivity) HigherIsBetter() bool      { return true }
func (*PrecisionAtRecall) HigherIsBetter() bool             { return true }
func (*RecallAtPrecision) HigherIsBetter() bool             { return true }
func (*FBetaScore) HigherIsBetter() bool                    { return true }
func (*F1Score) HigherIsBetter() bool                       { return true }
func (*IoU) HigherIsBetter() bool                           { return true }
func (*MeanIoU) HigherIsBetter() bool                       { return true }
func (*OneHotIoU) HigherIsBetter() bool                     { return true }
func (*OneHotMeanIoU) HigherIsBetter() bool                 { return true }
func (*BinaryIoU) HigherIsBetter() bool                     { return true }
func (*R2Score) HigherIsBetter() bool                       { return true }
func (*CosineSimilarity) HigherIsBetter() bool              { return true }
func (*PearsonCorrelation) HigherIsBetter() bool            { return true }
func (*ConcordanceCorrelation) HigherIsBetter() bool        { return true }

func (*FalsePositives) HigherIsBetter() bool                { return false }
func (*FalseNegatives) HigherIsBetter() bool                { return false }
func (*MeanSquaredError) HigherIsBetter() bool              { return false }
func (*RootMeanSquaredError) HigherIsBetter() bool          { return false }
func (*MeanAbsoluteError) HigherIsBetter() bool             { return false }
func (*MeanAbsolutePercentageError) HigherIsBetter() bool   { return false }
func (*MeanSquaredLogarithmicError) HigherIsBetter() bool   { return false }
func (*LogCoshError) HigherIsBetter() bool                  { return false }
func (*Poisson) HigherIsBetter() bool                       { return false }
func (*KLDivergence) HigherIsBetter() bool                  { return false }
func (*BinaryCrossentropy) HigherIsBetter() bool            { return false }
func (*CategoricalCrossentropy) HigherIsBetter() bool       { return false }
func (*SparseCategoricalCrossentropy) HigherIsBetter() bool { return false }
func (*MeanMetricWrapper) HigherIsBetter() bool             { return false }
func (*Hinge) HigherIsBetter() bool                         { return false }
func (*SquaredHinge) HigherIsBetter() bool                  { return false }
func (*CategoricalHinge) HigherIsBetter() bool              { return false }
