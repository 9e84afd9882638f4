package layers

import (
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/ops"
)

func init() {
	register(&RandomBrightness{})
	codec.MustRegister[engine.Layer](&RandomContrast{}, codec.Class{Module: "keras.layers", AfterEncode: func(_ any, config *codec.Value) error {
		if factor := config.At("factor"); factor.Kind != codec.List { // Keras would take one number for (0, factor)
			config.Set("factor", codec.ListOf(factor, factor))
		}
		return nil
	}})
}

// RandomBrightness adds one random number to all values of an image.
// It does so only in training.
type RandomBrightness struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	// Factor is a share of the ValueRange: -1 makes all black, and 1 white.
	Factor Factor `required:"true" min:"-1" max:"1"`
	// ValueRange is the values of black and of white, to which the results are clipped.
	ValueRange []float64 `default:"[0, 255]"`
	Seed       *int64
	DataFormat string `default:"channels_last" null:"channels_last" oneof:"channels_last channels_first"`

	_ struct{} `fixed:"bounding_box_format=null"`
}

// Call implements [engine.Layer].
func (l *RandomBrightness) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	return recolor(c, x, l.DataFormat, codec.Filled(l).ValueRange, func(x engine.Tensor, width float64) engine.Tensor {
		return ops.Add(x, eachImage(ops.Multiply(l.Factor.draw(c, "factor", l.Seed, x), width)))
	})
}

// RandomContrast scales how far the values of an image lie from the mean of their channel.
// It does so only in training.
type RandomContrast struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	// Factor{lower, upper} draws the scale from 1-lower to 1+upper. One number stands for both.
	Factor Factor `required:"true" min:"0"`
	// ValueRange is the values of black and of white, to which the results are clipped.
	ValueRange []float64 `default:"[0, 255]"`
	Seed       *int64
	DataFormat string `default:"channels_last" null:"channels_last" oneof:"channels_last channels_first"`

	_ struct{} `fixed:"bounding_box_format=null"`
}

// Call implements [engine.Layer].
func (l *RandomContrast) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	change := slices.Clone(l.Factor)
	if len(change) > 0 && change[0] > 1 {
		return engine.Errorf("the lower factor must be at most 1, not %v", change[0])
	}
	if len(change) == 2 {
		change[0] = -change[0]
	}
	return recolor(c, x, l.DataFormat, codec.Filled(l).ValueRange, func(x engine.Tensor, _ float64) engine.Tensor {
		drawn := change.draw(c, "factor", l.Seed, x)
		shift := ops.ExpandDims(ops.ExpandDims(ops.Multiply(ops.Mean(x, 1, 2), drawn), 1), 1)
		return ops.Subtract(ops.Multiply(x, eachImage(ops.Add(drawn, 1))), shift)
	})
}

// recolor clips what f gives to the value range, whose width f gets.
func recolor(c *engine.Call, x engine.Tensor, dataFormat string, valueRange []float64, f func(engine.Tensor, float64) engine.Tensor) engine.Tensor {
	if len(valueRange) != 2 || valueRange[0] == valueRange[1] {
		return engine.Errorf("value_range must be two different numbers, not %v", valueRange)
	}
	low, high := slices.Min(valueRange), slices.Max(valueRange)
	return augment(c, x, dataFormat, func(x engine.Tensor) engine.Tensor { return ops.Clip(f(x, high-low), low, high) })
}
