package layers

import (
	"math"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/ops"
)

func init() {
	codec.RegisterType(decodeFactor, encodeFactor)
}

// Factor is the range that a random layer draws from, evenly and anew for each image. It is one of
//
//	Factor{0.2}       // from -0.2 to 0.2
//	Factor{-0.1, 0.3} // from -0.1 to 0.3
//
// A plain []float64 will do.
type Factor []float64

const factorForms = "must be a number or a list of two"

func decodeFactor(d *codec.Decoder, v codec.Value) (Factor, error) {
	if v.Kind != codec.List && v.Kind != codec.Map {
		v = codec.ListOf(v)
	}
	numbers, err := codec.DecodeAs[[]float64](d, v)
	if err == nil && (len(numbers) < 1 || len(numbers) > 2) {
		err = codec.Errorf(v.Pos, "%s, not %v", factorForms, numbers)
	}
	return numbers, err
}

func encodeFactor(_ *codec.Encoder, f Factor) (codec.Value, error) {
	if len(f) == 1 {
		return codec.Float(f[0]), nil
	}
	return codec.FromAny([]float64(f))
}

// draw returns a number for each image of x, in the shape (batch, 1).
func (f Factor) draw(c *engine.Call, key string, seed *int64, x engine.Tensor) engine.Tensor {
	if len(f) < 1 || len(f) > 2 {
		return engine.Errorf("%s %s, not %v", key, factorForms, []float64(f))
	}
	low, high := slices.Min(f), slices.Max(f)
	if len(f) == 1 {
		low, high = -math.Abs(high), math.Abs(high)
	}
	return ops.Add(ops.Multiply(ops.RandomUniform(c, seed, x.Dim(0), 1), high-low), low)
}

// augment is [onImages] in training, and outside it only converts to float32. Mistakes show in both.
func augment(c *engine.Call, x engine.Tensor, dataFormat string, f func(x engine.Tensor) engine.Tensor) engine.Tensor {
	if y := onImages(x, dataFormat, f); c.Training() || y.Err() != nil {
		return y
	}
	return ops.Cast(x, engine.Float32).WithoutMask()
}

// eachImage gives what was drawn for each image the axes to broadcast over it.
func eachImage(drawn engine.Tensor) engine.Tensor {
	return ops.ExpandDims(ops.ExpandDims(drawn, -1), -1)
}
