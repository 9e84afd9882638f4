package layers

import (
	"math"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/ops"
)

func init() { register(&GaussianNoise{}, &GaussianDropout{}, &AlphaDropout{}) }

// GaussianNoise adds normal noise of mean 0 in training.
type GaussianNoise struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	Stddev float64 `required:"true" min:"0" max:"1"`
	Seed   *int64

	_ struct{}
}

// Call implements [engine.Layer].
func (l *GaussianNoise) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	if !c.Training() || l.Stddev == 0 {
		return x
	}
	return ops.Add(x, ops.Multiply(ops.RandomNormal(c, l.Seed, x.Shape()...), l.Stddev))
}

// GaussianDropout multiplies, in training, by normal noise of mean 1 and variance Rate / (1 - Rate).
type GaussianDropout struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	Rate float64 `required:"true" min:"0" below:"1"`
	Seed *int64

	_ struct{}
}

// Call implements [engine.Layer].
func (l *GaussianDropout) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	if !c.Training() || l.Rate == 0 {
		return x
	}
	return ops.Multiply(x, ops.Add(ops.Multiply(ops.RandomNormal(c, l.Seed, x.Shape()...), math.Sqrt(l.Rate/(1-l.Rate))), 1))
}

// AlphaDropout is the [Dropout] for "selu": it keeps a mean of 0 and a variance of 1 as they are.
type AlphaDropout struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	Rate       float64 `required:"true" min:"0" below:"1"`
	NoiseShape []int   `unknown:"true" min:"1"`
	Seed       *int64

	_ struct{}
}

// Call implements [engine.Layer].
func (l *AlphaDropout) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	shape, err := dropoutShape(x, l.NoiseShape)
	if err != nil {
		return engine.Errorf("%w", err)
	}
	if !c.Training() || l.Rate == 0 {
		return x
	}
	const saturation = -seluAlpha * seluScale
	gain := 1 / math.Sqrt((1-l.Rate)*(1+l.Rate*saturation*saturation))
	dropped := ops.Where(ops.Less(ops.RandomUniform(c, l.Seed, shape...), l.Rate), saturation, x)
	return ops.Add(ops.Multiply(dropped, gain), -gain*saturation*l.Rate)
}
