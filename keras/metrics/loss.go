package metrics

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/keras/losses"
)

func init() {
	registerAs(&MeanSquaredError{}, "mse", "MSE")
	registerAs(&MeanAbsoluteError{}, "mae", "MAE")
	registerAs(&MeanAbsolutePercentageError{}, "mape", "MAPE")
	registerAs(&MeanSquaredLogarithmicError{}, "msle", "MSLE")
	registerAs(&BinaryCrossentropy{}, "bce", "BCE")
	register(&LogCoshError{}, &Poisson{}, &KLDivergence{}, &CategoricalCrossentropy{}, &SparseCategoricalCrossentropy{},
		&Hinge{}, &SquaredHinge{}, &CategoricalHinge{})
}

// MeanSquaredError is the mean of [losses.MeanSquaredError].
type MeanSquaredError struct {
	Name string `default:"mean_squared_error"`

	_ [0]func()
}

// Measure implements [engine.Metric].
func (*MeanSquaredError) Measure(o *engine.Outcome) engine.Tensor {
	return (&losses.MeanSquaredError{}).Loss(o)
}

// MeanAbsoluteError is the mean of [losses.MeanAbsoluteError].
type MeanAbsoluteError struct {
	Name string `default:"mean_absolute_error"`

	_ [0]func()
}

// Measure implements [engine.Metric].
func (*MeanAbsoluteError) Measure(o *engine.Outcome) engine.Tensor {
	return (&losses.MeanAbsoluteError{}).Loss(o)
}

// MeanAbsolutePercentageError is the mean of [losses.MeanAbsolutePercentageError].
type MeanAbsolutePercentageError struct {
	Name string `default:"mean_absolute_percentage_error"`

	_ [0]func()
}

// Measure implements [engine.Metric].
func (*MeanAbsolutePercentageError) Measure(o *engine.Outcome) engine.Tensor {
	return (&losses.MeanAbsolutePercentageError{}).Loss(o)
}

// MeanSquaredLogarithmicError is the mean of [losses.MeanSquaredLogarithmicError].
type MeanSquaredLogarithmicError struct {
	Name string `default:"mean_squared_logarithmic_error"`

	_ [0]func()
}

// Measure implements [engine.Metric].
func (*MeanSquaredLogarithmicError) Measure(o *engine.Outcome) engine.Tensor {
	return (&losses.MeanSquaredLogarithmicError{}).Loss(o)
}

// LogCoshError is the mean of [losses.LogCosh].
type LogCoshError struct {
	Name string `default:"logcosh"`

	_ [0]func()
}

// Measure implements [engine.Metric].
func (*LogCoshError) Measure(o *engine.Outcome) engine.Tensor {
	return (&losses.LogCosh{}).Loss(o)
}

// Poisson is the mean of [losses.Poisson].
type Poisson struct {
	Name string `default:"poisson"`

	_ [0]func()
}

// Measure implements [engine.Metric].
func (*Poisson) Measure(o *engine.Outcome) engine.Tensor {
	return (&losses.Poisson{}).Loss(o)
}

// KLDivergence is the mean of [losses.KLDivergence].
type KLDivergence struct {
	Name string `default:"kl_divergence"`

	_ [0]func()
}

// Measure implements [engine.Metric].
func (*KLDivergence) Measure(o *engine.Outcome) engine.Tensor {
	return (&losses.KLDivergence{}).Loss(o)
}

// BinaryCrossentropy is the mean of [losses.BinaryCrossentropy].
type BinaryCrossentropy struct {
	Name           string `default:"binary_crossentropy"`
	FromLogits     bool
	LabelSmoothing float64 `min:"0" max:"1"`

	_ [0]func()
}

// Measure implements [engine.Metric].
func (m *BinaryCrossentropy) Measure(o *engine.Outcome) engine.Tensor {
	return (&losses.BinaryCrossentropy{FromLogits: m.FromLogits, LabelSmoothing: m.LabelSmoothing}).Loss(o)
}

// CategoricalCrossentropy is the mean of [losses.CategoricalCrossentropy].
type CategoricalCrossentropy struct {
	Name           string `default:"categorical_crossentropy"`
	FromLogits     bool
	LabelSmoothing float64 `min:"0" max:"1"`
	Axis           int     `default:"-1"`

	_ [0]func()
}

// Measure implements [engine.Metric].
func (m *CategoricalCrossentropy) Measure(o *engine.Outcome) engine.Tensor {
	return (&losses.CategoricalCrossentropy{FromLogits: m.FromLogits, LabelSmoothing: m.LabelSmoothing, Axis: m.Axis}).Loss(o)
}

// SparseCategoricalCrossentropy is the mean of [losses.SparseCategoricalCrossentropy].
type SparseCategoricalCrossentropy struct {
	Name        string `default:"sparse_categorical_crossentropy"`
	FromLogits  bool
	IgnoreClass *int `omit:"zero"`
	Axis        int  `default:"-1"`

	_ [0]func()
}

// Measure implements [engine.Metric].
func (m *SparseCategoricalCrossentropy) Measure(o *engine.Outcome) engine.Tensor {
	return (&losses.SparseCategoricalCrossentropy{FromLogits: m.FromLogits, IgnoreClass: m.IgnoreClass, Axis: m.Axis}).Loss(o)
}

// Hinge is the mean of [losses.Hinge].
type Hinge struct {
	Name string `default:"hinge"`

	_ [0]func()
}

// Measure implements [engine.Metric].
func (*Hinge) Measure(o *engine.Outcome) engine.Tensor {
	return (&losses.Hinge{}).Loss(o)
}

// SquaredHinge is the mean of [losses.SquaredHinge].
type SquaredHinge struct {
	Name string `default:"squared_hinge"`

	_ [0]func()
}

// Measure implements [engine.Metric].
func (*SquaredHinge) Measure(o *engine.Outcome) engine.Tensor {
	return (&losses.SquaredHinge{}).Loss(o)
}

// CategoricalHinge is the mean of [losses.CategoricalHinge].
type CategoricalHinge struct {
	Name string `default:"categorical_hinge"`

	_ [0]func()
}

// Measure implements [engine.Metric].
func (*CategoricalHinge) Measure(o *engine.Outcome) engine.Tensor {
	return (&losses.CategoricalHinge{}).Loss(o)
}
