package layers

import (
	"fmt"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/ops"
)

func init() {
	register(&Dropout{})
	for _, prototype := range []engine.Layer{&SpatialDropout1D{}, &SpatialDropout2D{}, &SpatialDropout3D{}} {
		codec.MustRegister(prototype, codec.Class{Module: "keras.layers", AfterEncode: func(_ any, config *codec.Value) error {
			config.Delete("trainable") // Keras refuses the key for these layers
			return nil
		}})
	}
}

// Dropout makes a share of the elements 0 in training, and scales the rest so that the mean stays.
type Dropout struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	Rate float64 `required:"true" min:"0" max:"1"`
	// NoiseShape is the shape of the draws, batch axis included, which are broadcast to the input: an
	// axis of 1 is dropped as a whole, and -1 stands for the input's length.
	NoiseShape []int `unknown:"true" min:"1"`
	Seed       *int64

	_ struct{}
}

// Call implements [engine.Layer].
func (l *Dropout) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	return dropout(c, x, l.Rate, l.Seed, l.NoiseShape)
}

// dropout is what the Dropout layer does; outside training it returns x. A nil noiseShape is that of x.
func dropout(c *engine.Call, x engine.Tensor, rate float64, seed *int64, noiseShape []int) engine.Tensor {
	if x.Err() != nil {
		return x
	}
	shape, err := dropoutShape(x, noiseShape)
	switch {
	case err != nil:
		return engine.Errorf("%w", err)
	case !c.Training() || rate == 0:
		return x
	case rate == 1:
		return ops.Zeros(x.Shape()...)
	}
	return ops.Where(ops.Less(ops.RandomUniform(c, seed, shape...), rate), 0.0, ops.Multiply(x, 1/(1-rate)))
}

// dropoutShape fills in the lengths that a noise shape leaves to x.
func dropoutShape(x engine.Tensor, noiseShape []int) ([]int, error) {
	if noiseShape == nil {
		return x.Shape(), nil
	}
	shape := slices.Clone(noiseShape)
	for i, n := range shape {
		length := x.Dim(i - len(shape))
		if len(shape) > x.Rank() || n >= 0 && n != 1 && length >= 0 && n != length {
			return nil, fmt.Errorf("noise_shape %v does not broadcast to the input, %v", noiseShape, x)
		}
		if n < 0 {
			shape[i] = length
		}
	}
	return shape, nil
}

// SpatialDropout1D is [Dropout] of whole channels of (batch, steps, channels).
type SpatialDropout1D struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	Rate float64 `required:"true" min:"0" max:"1"`
	Seed *int64

	_ struct{} `fixed:"noise_shape=null"`
}

// Call implements [engine.Layer].
func (l *SpatialDropout1D) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	return dropChannels(c, x, 1, "", l.Rate, l.Seed)
}

// SpatialDropout2D is [Dropout] of whole channels of images.
type SpatialDropout2D struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	Rate       float64 `required:"true" min:"0" max:"1"`
	DataFormat string  `default:"channels_last" null:"channels_last" oneof:"channels_last channels_first"`
	Seed       *int64

	_ struct{} `fixed:"noise_shape=null"`
}

// Call implements [engine.Layer].
func (l *SpatialDropout2D) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	return dropChannels(c, x, 2, l.DataFormat, l.Rate, l.Seed)
}

// SpatialDropout3D is [SpatialDropout2D] for volumes, and has its fields.
type SpatialDropout3D SpatialDropout2D

// Call implements [engine.Layer].
func (l *SpatialDropout3D) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	return dropChannels(c, x, 3, l.DataFormat, l.Rate, l.Seed)
}

func dropChannels(c *engine.Call, x engine.Tensor, spatialAxes int, dataFormat string, rate float64, seed *int64) engine.Tensor {
	if x.Rank() != spatialAxes+2 {
		return engine.Errorf("needs an input of %d axes, the batch and the channels included, but got %v", spatialAxes+2, x)
	}
	noiseShape, channels := slices.Repeat([]int{1}, x.Rank()), x.Rank()-1
	if dataFormat == "channels_first" {
		channels = 1
	}
	noiseShape[0], noiseShape[channels] = -1, -1
	return dropout(c, x, rate, seed, noiseShape)
}
