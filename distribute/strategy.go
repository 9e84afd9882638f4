// Package distribute says where a model runs.
package distribute

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/argali-ml/argali/internal/cuda"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/wiring"
)

// maxThreads is far above any machine, and keeps a slip of the finger from exhausting memory.
const maxThreads = 4096

// Strategy is a choice of devices and threads. The zero value is the processor with all its cores.
type Strategy struct {
	device    string
	threads   int
	precision Precision
}

// Precision says how a GPU computes matrix products and convolutions. Weights and all other
// arithmetic are float32 under each.
type Precision string

// The precisions. Those after the first need a GPU of compute capability 8.0 or later.
const (
	Float32 Precision = "float32"
	// TF32 lets the GPU round the factors to 10 bits of mantissa. Sums are float32.
	TF32 Precision = "tf32"
	// MixedBFloat16 rounds the factors to bfloat16, and the result of a convolution too. Sums are float32.
	MixedBFloat16 Precision = "mixed_bfloat16"
)

var precisions = map[Precision]cuda.Precision{"": cuda.Float32, Float32: cuda.Float32, TF32: cuda.TF32, MixedBFloat16: cuda.MixedBFloat16}

// OneDevice runs everything on the named device. The processor is "cpu:0", and the first GPU "gpu:0".
func OneDevice(name string) Strategy { return Strategy{device: name} }

// WithThreads caps the threads that compute. With 0 there are as many as Go may use.
func (s Strategy) WithThreads(n int) Strategy {
	s.threads = n
	return s
}

// Threads returns the cap on threads, or 0 if there is none.
func (s Strategy) Threads() int { return s.threads }

// WithPrecision trades accuracy for speed on a GPU. The default is [Float32], which is all that the processor takes.
func (s Strategy) WithPrecision(p Precision) Strategy {
	s.precision = p
	return s
}

// Err returns why the strategy cannot be used in this program on this machine, or nil.
func (s Strategy) Err() error {
	_, err := s.GPU(wiring.Key{})
	return err
}

// GPU is how Argali's other packages get the strategy's GPU, or nil for the processor. Other modules
// cannot call it, and it is no part of the API.
func (s Strategy) GPU(wiring.Key) (function.Device, error) {
	precision, known := precisions[s.precision]
	kind, index, named := parseDevice(s.device)
	switch {
	case s.threads < 0 || s.threads > maxThreads:
		return nil, fmt.Errorf("threads must be from 1 to %d, or 0 for all, not %d", maxThreads, s.threads)
	case !known:
		return nil, fmt.Errorf("the precision must be %s, %s or %s, not %q", Float32, TF32, MixedBFloat16, s.precision)
	case named && kind == "gpu":
		device, err := cuda.Open(index, precision)
		if err != nil {
			return nil, fmt.Errorf("device %q is not available: %w", s.device, err)
		}
		return device, nil
	case !named || kind != "cpu" || index != 0:
		return nil, fmt.Errorf("there is no device %q; use cpu:0, or a GPU such as gpu:0", s.device)
	case precision != cuda.Float32:
		return nil, fmt.Errorf("the precision %s needs a GPU; cpu:0 computes in float32", s.precision)
	}
	return nil, nil
}

// parseDevice reads a name such as gpu:1. Without a number it is the first of its kind.
func parseDevice(name string) (kind string, index int, ok bool) {
	if name == "" {
		return "cpu", 0, true
	}
	kind, number, numbered := strings.Cut(strings.ToLower(name), ":")
	if !numbered {
		return kind, 0, true
	}
	parsed, err := strconv.ParseUint(number, 10, 31)
	return kind, int(parsed), err == nil
}
