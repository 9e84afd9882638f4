package layers

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/adapt"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/token"
	"github.com/argali-ml/argali/ops"
)

func init() {
	codec.MustRegister[engine.Layer](&Discretization{}, codec.Class{Module: "keras.layers", BeforeDecode: dropIntegerDType, AfterEncode: writeBoundaries})
}

// Discretization gives each number the index of its bin. A bin includes its lower boundary, and NaN goes into the
// last. The output modes are those of [CategoryEncoding], and int.
type Discretization struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	// BinBoundaries lie between the bins, in rising order.
	BinBoundaries []float64
	// NumBins is the number of bins, of about equal counts, that Adapt finds.
	NumBins int `default:"null" min:"1"`
	// Epsilon is the share of the values by which Adapt may miss a quantile.
	Epsilon    float64 `default:"0.01" above:"0" max:"1"`
	OutputMode string  `default:"int" oneof:"int one_hot multi_hot count"`

	_ struct{} `fixed:"sparse=false"`

	learned []float64
	width   int // the number of bins, once built
}

// Adapt finds the boundaries of NumBins bins, over all elements of the only feature of batches.
func (l *Discretization) Adapt(ctx context.Context, batches data.Dataset[data.Batch]) error {
	return adaptLayer(l, func() error {
		args := codec.Filled(l)
		switch {
		case l.NumBins == 0:
			return errors.New("needs num_bins to learn its boundaries")
		case l.width > 0 && l.width != l.NumBins && args.OutputMode != adapt.Int:
			return fmt.Errorf("is wired with %d bins, which fixes the shape of its output, but num_bins is %d", l.width, l.NumBins)
		}
		quantiles := adapt.Quantiles{Epsilon: args.Epsilon}
		if err := adapt.OnlyFeature(ctx, batches, quantiles.Add); err != nil {
			return err
		}
		l.learned = quantiles.Boundaries(l.NumBins)
		return nil
	})
}

// Adapted reports whether the boundaries are given or have been learned.
func (l *Discretization) Adapted() bool { return l.Boundaries() != nil }

// Boundaries returns those that the layer has learned, or else BinBoundaries.
func (l *Discretization) Boundaries() []float64 {
	if l == nil {
		return nil
	}
	if l.learned != nil {
		return slices.Clone(l.learned)
	}
	return slices.Clone(l.BinBoundaries)
}

// Build implements [engine.Builder].
func (l *Discretization) Build(*engine.Build) error {
	switch boundaries := l.Boundaries(); {
	case boundaries == nil && l.NumBins == 0:
		return errors.New("needs bin_boundaries, or num_bins and Adapt")
	case boundaries == nil:
		l.width = l.NumBins
	case !slices.IsSorted(boundaries) || slices.ContainsFunc(boundaries, math.IsNaN):
		return fmt.Errorf("bin_boundaries must be in rising order, not %v", boundaries)
	default:
		l.width = len(boundaries) + 1
	}
	return nil
}

// Call implements [engine.Layer].
func (l *Discretization) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	var op token.Bucketize
	if l.Adapted() {
		op.Boundaries = toFloat32(l.Boundaries())
	}
	return encodeIDs(internals.Apply(op, ops.Cast(x, engine.Float32)), codec.Filled(l).OutputMode, l.width)
}

func toFloat32(values []float64) []float32 {
	narrow := make([]float32, len(values))
	for i, x := range values {
		narrow[i] = float32(x)
	}
	return narrow
}

func writeBoundaries(object any, config *codec.Value) error {
	learned := object.(*Discretization).learned
	if learned == nil {
		return nil
	}
	boundaries, err := codec.FromAny(learned)
	config.Set("bin_boundaries", boundaries)
	return err
}
