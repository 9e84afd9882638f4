package initializers

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
)

func init() {
	register(&RandomUniform{}, "random_uniform", "uniform")
	register(&RandomNormal{}, "random_normal", "normal")
	register(&TruncatedNormal{}, "truncated_normal")
}

// RandomUniform draws evenly between Minval and Maxval, by default -0.05 and 0.05.
type RandomUniform struct {
	Minval *float64 `default:"-0.05"`
	Maxval *float64 `default:"0.05"`
	Seed   *int64

	_ [0]func()
}

// Initialize implements [engine.Initializer].
func (i *RandomUniform) Initialize(d *engine.Draw) error {
	args := codec.Filled(i)
	if low, high := *args.Minval, *args.Maxval; low > high {
		return fmt.Errorf("RandomUniform: minval, %v, is above maxval, %v", low, high)
	}
	fill(d, uniform(source(d, i.Seed), *args.Minval, *args.Maxval))
	return nil
}

// RandomNormal draws from a normal distribution, by default with a deviation of 0.05.
type RandomNormal struct {
	Mean   float64
	Stddev *float64 `default:"0.05" min:"0"`
	Seed   *int64

	_ [0]func()
}

// Initialize implements [engine.Initializer].
func (i *RandomNormal) Initialize(d *engine.Draw) error {
	fill(d, normal(source(d, i.Seed), i.Mean, *codec.Filled(i).Stddev, math.Inf(1)))
	return nil
}

// TruncatedNormal is [RandomNormal], but draws again when a value is more than two deviations from the mean.
type TruncatedNormal struct {
	Mean   float64
	Stddev *float64 `default:"0.05" min:"0"`
	Seed   *int64

	_ [0]func()
}

// Initialize implements [engine.Initializer].
func (i *TruncatedNormal) Initialize(d *engine.Draw) error {
	fill(d, normal(source(d, i.Seed), i.Mean, *codec.Filled(i).Stddev, truncation))
	return nil
}

const (
	truncation = 2
	// truncatedDeviation is that of a standard normal distribution after the truncation.
	truncatedDeviation = 0.87962566103423978
)

func source(d *engine.Draw, seed *int64) *rand.Rand {
	if seed == nil {
		return d.Rand
	}
	return rand.New(rand.NewPCG(uint64(*seed), 0))
}

func uniform(r *rand.Rand, low, high float64) func() float64 {
	return func() float64 { return low + (high-low)*r.Float64() }
}

// normal draws values that are at most limit deviations from the mean.
func normal(r *rand.Rand, mean, deviation, limit float64) func() float64 {
	return func() float64 {
		for {
			if z := r.NormFloat64(); math.Abs(z) <= limit {
				return mean + deviation*z
			}
		}
	}
}
