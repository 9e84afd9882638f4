// Package kerastest tests a layer, yours or a built-in one, in one call:
//
//	func TestScale(t *testing.T) {
//		kerastest.Layer(t, kerastest.Case{
//			New:    func() keras.Layer { return &Scale{} },
//			Inputs: []keras.InputOptions{{Shape: []int{5, 3}}},
//			Mask:   kerastest.KeepsMask,
//		})
//	}
//
// It checks that a layer is consistent, not that it computes what you meant: compare a few values too.
package kerastest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/keras"
)

// Case describes a layer to [Layer].
type Case struct {
	// New returns a new layer with the same arguments each time.
	New func() keras.Layer
	// Inputs describe what the layer is applied to. Keep them small. A dimension that is [keras.None]
	// is tried at two lengths.
	Inputs []keras.InputOptions
	// Apply wires the layer, if it takes more than all inputs in order, such as named arguments.
	Apply func(layer keras.Layer, inputs keras.Tensors) keras.Tensor
	// Value draws an element of an input. By default floats lie between -2 and 2, integers from 0 to 2,
	// and bools are 0 or 1. A string is the number written out.
	Value func(input int, r *rand.Rand) float64

	// Shapes, if given, are those of a row of each output.
	Shapes [][]int
	// Mask says what the layer does with masks.
	Mask MaskRule
	// IgnoresMaskedSteps says that the values at masked steps change no result that is not itself masked.
	IgnoresMaskedSteps bool
	// StopsGradients says that in training the gradient is not meant to be the derivative, so that it
	// is checked only outside training.
	StopsGradients bool
	// Unsaved says that the layer cannot be saved, as when its type is not registered. Saving must then fail.
	Unsaved bool

	_ struct{}
}

// MaskRule is what a layer does with masks. To check it, each input that has steps and features, so
// at least two axes after the batch, gets a mask over its steps. The zero rule checks nothing.
type MaskRule uint8

const (
	// KeepsMask is a first output that has a mask if the inputs have.
	KeepsMask MaskRule = iota + 1
	// DropsMask is a first output that has no mask.
	DropsMask
	// MakesMask is a first output that has a mask although no input has.
	MakesMask
)

// Layer fails the test unless:
//
//   - the shapes that are inferred in wiring are the real ones, in training and outside, at several batch sizes;
//   - with a dimension left unknown, the layer either refuses the input or computes the same;
//   - the gradients of the outputs and the added losses, with respect to the float inputs and the
//     trainable weights, agree with finite differences, in training and outside;
//   - masks behave as the case says;
//   - the layer's config decodes to a layer with the same config;
//   - a model of the layer that is saved and loaded has the same weights and results.
//
// The data is seeded, so a failure repeats.
func Layer(tb testing.TB, c Case) {
	tb.Helper()
	if err := check(c, tb.TempDir()); err != nil {
		tb.Error(err)
	}
}

func check(c Case, folder string) error {
	if c.New == nil || len(c.Inputs) == 0 {
		return errors.New("the case needs New and at least one input")
	}
	s, err := newSubject(c, c.Inputs)
	if err == nil {
		err = s.scatterWeights()
	}
	if err != nil {
		return under("wiring", err)
	}
	if err := guard.Run(s.checkShapes); err != nil {
		return under("shapes", err)
	}
	return errors.Join(
		under("unknown dimensions", guard.Run(s.checkUnknownDimensions)),
		under("gradients", guard.Run(s.checkGradients)),
		under("masks", guard.Run(s.checkMasks)),
		under("config", guard.Run(s.checkConfig)),
		under("save and load", guard.Run(func() error { return s.checkFile(folder) })),
	)
}

func under(heading string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", heading, err)
}
