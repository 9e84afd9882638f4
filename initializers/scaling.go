package initializers

import (
	"errors"
	"fmt"
	"math"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
)

func init() {
	register(&VarianceScaling{}, "variance_scaling")
	register(&GlorotUniform{}, "glorot_uniform")
	register(&GlorotNormal{}, "glorot_normal")
	register(&HeUniform{}, "he_uniform")
	register(&HeNormal{}, "he_normal")
	register(&LecunUniform{}, "lecun_uniform")
	register(&LecunNormal{}, "lecun_normal")
}

// VarianceScaling draws values of mean 0 whose variance is Scale divided by the inputs of a unit,
// its outputs, or the average of the two.
type VarianceScaling struct {
	Scale float64 `default:"1.0" above:"0"`
	Mode  string  `default:"fan_in" oneof:"fan_in fan_out fan_avg"`
	// Distribution "normal" is another name for "truncated_normal".
	Distribution string `default:"truncated_normal" oneof:"truncated_normal untruncated_normal uniform normal"`
	Seed         *int64
	// InputAxes and OutputAxes say which axes of the weight count as inputs and as outputs. Give both
	// or neither. Without them the weight is taken for the kernel of a dense or a convolution layer.
	InputAxes, OutputAxes []int `list:"true"`

	_ struct{}
}

// Initialize implements [engine.Initializer].
func (i *VarianceScaling) Initialize(d *engine.Draw) error {
	if err := codec.Validate(i); err != nil {
		return err
	}
	in, out, err := i.fans(d)
	if err != nil {
		return err
	}
	args, r := codec.Filled(i), source(d, i.Seed)
	fan := map[string]float64{"fan_in": float64(in), "fan_out": float64(out), "fan_avg": float64(in+out) / 2}[args.Mode]
	deviation := math.Sqrt(args.Scale / max(1, fan))
	switch args.Distribution {
	case "uniform":
		limit := math.Sqrt(3) * deviation
		fill(d, uniform(r, -limit, limit))
	case "untruncated_normal":
		fill(d, normal(r, 0, deviation, math.Inf(1)))
	default:
		fill(d, normal(r, 0, deviation/truncatedDeviation, truncation))
	}
	return nil
}

func (i *VarianceScaling) fans(d *engine.Draw) (in, out int, err error) {
	if (i.InputAxes == nil) != (i.OutputAxes == nil) {
		return 0, 0, errors.New("input_axes and output_axes must be given together")
	}
	if i.InputAxes == nil {
		in, out = d.Fans()
		return in, out, nil
	}
	if in, err = sizeAlong(d.Shape, i.InputAxes); err == nil {
		out, err = sizeAlong(d.Shape, i.OutputAxes)
	}
	return in, out, err
}

func sizeAlong(shape, axes []int) (int, error) {
	size, rank := 1, len(shape)
	for _, axis := range axes {
		if axis < -rank || axis >= rank {
			return 0, fmt.Errorf("a weight of shape %v has no axis %d", shape, axis)
		}
		size *= shape[(axis+rank)%rank]
	}
	return size, nil
}

// preset is what is left to choose in the named kinds of VarianceScaling.
type preset struct {
	Seed                  *int64
	InputAxes, OutputAxes []int `list:"true"`

	_ struct{}
}

func (p *preset) draw(d *engine.Draw, scale float64, mode, distribution string) error {
	scaling := VarianceScaling{
		Scale: scale, Mode: mode, Distribution: distribution, Seed: p.Seed, InputAxes: p.InputAxes, OutputAxes: p.OutputAxes,
	}
	return scaling.Initialize(d)
}

// GlorotUniform is [VarianceScaling] that is uniform, with a variance of 2 / (inputs + outputs).
type GlorotUniform struct {
	Seed                  *int64
	InputAxes, OutputAxes []int `list:"true"`

	_ struct{}
}

// Initialize implements [engine.Initializer].
func (i *GlorotUniform) Initialize(d *engine.Draw) error {
	return (*preset)(i).draw(d, 1, "fan_avg", "uniform")
}

// GlorotNormal is [VarianceScaling] that is truncated normal, with a variance of 2 / (inputs + outputs).
type GlorotNormal struct {
	Seed                  *int64
	InputAxes, OutputAxes []int `list:"true"`

	_ struct{}
}

// Initialize implements [engine.Initializer].
func (i *GlorotNormal) Initialize(d *engine.Draw) error {
	return (*preset)(i).draw(d, 1, "fan_avg", "truncated_normal")
}

// HeUniform is [VarianceScaling] that is uniform, with a variance of 2 / inputs.
type HeUniform struct {
	Seed                  *int64
	InputAxes, OutputAxes []int `list:"true"`

	_ struct{}
}

// Initialize implements [engine.Initializer].
func (i *HeUniform) Initialize(d *engine.Draw) error {
	return (*preset)(i).draw(d, 2, "fan_in", "uniform")
}

// HeNormal is [VarianceScaling] that is truncated normal, with a variance of 2 / inputs.
type HeNormal struct {
	Seed                  *int64
	InputAxes, OutputAxes []int `list:"true"`

	_ struct{}
}

// Initialize implements [engine.Initializer].
func (i *HeNormal) Initialize(d *engine.Draw) error {
	return (*preset)(i).draw(d, 2, "fan_in", "truncated_normal")
}

// LecunUniform is [VarianceScaling] that is uniform, with a variance of 1 / inputs.
type LecunUniform struct {
	Seed                  *int64
	InputAxes, OutputAxes []int `list:"true"`

	_ struct{}
}

// Initialize implements [engine.Initializer].
func (i *LecunUniform) Initialize(d *engine.Draw) error {
	return (*preset)(i).draw(d, 1, "fan_in", "uniform")
}

// LecunNormal is [VarianceScaling] that is truncated normal, with a variance of 1 / inputs.
type LecunNormal struct {
	Seed                  *int64
	InputAxes, OutputAxes []int `list:"true"`

	_ struct{}
}

// Initialize implements [engine.Initializer].
func (i *LecunNormal) Initialize(d *engine.Draw) error {
	return (*preset)(i).draw(d, 1, "fan_in", "truncated_normal")
}
