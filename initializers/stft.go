package initializers

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
)

func init() {
	codec.MustRegister[engine.Initializer](&STFT{}, codec.Class{
		Module: module, Aliases: []string{"stft", "STFTInitializer"},
		AfterEncode: func(_ any, config *codec.Value) error {
			for _, key := range []string{"window", "scaling"} {
				if config.At(key).Text == "none" {
					config.Set(key, codec.Value{})
				}
			}
			return nil
		},
	})
}

// STFT makes the kernel, of shape (frame, 1, frequencies), with which a 1D convolution computes the
// real or the imaginary part of a short-time Fourier transform.
type STFT struct {
	Side string `default:"real" oneof:"real imag"`
	// Window "none" also leaves the kernel unscaled.
	Window   string `default:"hann" null:"none" oneof:"hann hamming blackman bartlett boxcar none"`
	Scaling  string `default:"density" null:"none" oneof:"density spectrum none"`
	Periodic bool

	_ [0]func()
}

// Initialize implements [engine.Initializer].
func (i *STFT) Initialize(d *engine.Draw) error {
	if err := codec.Validate(i); err != nil {
		return err
	}
	if len(d.Shape) != 3 || d.Shape[1] != 1 || d.Shape[2] < 2 {
		return fmt.Errorf("STFT: needs a weight of shape (frame, 1, 2 or more frequencies), not %v", d.Shape)
	}
	args, bins := codec.Filled(i), d.Shape[2]
	wave := math.Cos
	if args.Side == "imag" {
		wave = math.Sin
	}
	for t, weight := range args.window(d.Shape[0]) {
		for bin := range bins {
			d.Values[t*bins+bin] = float32(weight * wave(-math.Pi*float64(t*bin)/float64(bins-1)))
		}
	}
	return nil
}

// window returns the scaled weights of a frame.
func (i *STFT) window(length int) []float64 {
	period := float64(length - 1)
	if i.Periodic {
		period++
	}
	weights := make([]float64, length)
	for t := range weights {
		weights[t] = 1
		if length > 1 {
			weights[t] = windowAt(i.Window, float64(t)/period)
		}
	}
	if norm, scaled := map[string]float64{"density": 2, "spectrum": 1}[i.Scaling]; scaled && i.Window != "none" {
		floats.Scale(1/floats.Norm(weights, norm), weights)
	}
	return weights
}

// windowAt returns the height of a window at a place from 0 to 1.
func windowAt(name string, place float64) float64 {
	turn := 2 * math.Pi * place
	switch name {
	case "hann":
		return 0.5 - 0.5*math.Cos(turn)
	case "hamming":
		return 0.54 - 0.46*math.Cos(turn)
	case "blackman":
		return 0.42 - 0.5*math.Cos(turn) + 0.08*math.Cos(2*turn)
	case "bartlett":
		return 1 - math.Abs(2*place-1)
	}
	return 1
}
