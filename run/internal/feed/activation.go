package feed

import (
	"slices"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/operation"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/layers"
)

// The activations that decide how an output is read.
const (
	linear    = "linear"
	sigmoid   = "sigmoid"
	softmaxed = "softmax"
)

// Activation returns the name of the function that gave an output, which is "linear" if there is none. It looks
// through layers that keep probabilities. Those that need not sum to 1 count as a sigmoid's.
func Activation(output keras.Tensor) string { return activations{}.of(output) }

// activations has what is known of a model's tensors, so that branches which meet again are walked once.
type activations map[place]string

type place struct {
	origin *Origin
	index  int
}

func placeOf(t keras.Tensor) place {
	origin, index := internals.Origin(t)
	return place{origin, index}
}

func (known activations) of(t keras.Tensor) string {
	at := placeOf(t)
	if known[at] == "" {
		known[at] = known.after(at.origin.Layer, at)
	}
	return known[at]
}

// after returns the activation that a layer leaves at a place. It is that place's own layer, or is wrapped in it.
func (known activations) after(layer keras.Layer, at place) string {
	operands := at.origin.Inputs
	switch layer := layer.(type) {
	case *keras.Model:
		inner := activations{}
		for i, input := range layer.Inputs()[:min(len(layer.Inputs()), len(operands))] {
			inner[placeOf(input)] = known.of(operands[i])
		}
		return inner.of(layer.Outputs()[at.index])
	case *layers.TimeDistributed:
		return known.after(layer.Layer, at)
	case *layers.SpectralNormalization:
		return known.after(layer.Layer, at)
	case *layers.Softmax:
		return softmaxed
	case *operation.Layer:
		if name := map[string]string{"Softmax": softmaxed, "Sigmoid": sigmoid}[layer.Class()]; name != "" {
			return name
		}
	case *layers.Activation:
		if layer.Activation == linear {
			return known.of(operands[0])
		}
	case *layers.Identity, *layers.Flatten, *layers.Reshape, *layers.Permute, *layers.RepeatVector, *layers.Masking, *layers.ActivityRegularization,
		*layers.Dropout, *layers.SpatialDropout1D, *layers.SpatialDropout2D, *layers.SpatialDropout3D,
		*layers.Cropping1D, *layers.Cropping2D, *layers.Cropping3D, *layers.UpSampling1D, *layers.UpSampling2D, *layers.UpSampling3D:
		return known.of(operands[0])
	case *layers.Average, *layers.AveragePooling1D, *layers.AveragePooling2D, *layers.AveragePooling3D,
		*layers.AdaptiveAveragePooling1D, *layers.AdaptiveAveragePooling2D, *layers.AdaptiveAveragePooling3D,
		*layers.GlobalAveragePooling1D, *layers.GlobalAveragePooling2D, *layers.GlobalAveragePooling3D:
		return known.merged(operands, true)
	case *layers.Concatenate:
		return known.merged(operands, at.origin.Outputs[0].Dim(-1) == operands[0].Dim(-1))
	case *layers.Maximum, *layers.Minimum, *layers.Multiply, *layers.MaxPooling1D, *layers.MaxPooling2D, *layers.MaxPooling3D,
		*layers.AdaptiveMaxPooling1D, *layers.AdaptiveMaxPooling2D, *layers.AdaptiveMaxPooling3D,
		*layers.GlobalMaxPooling1D, *layers.GlobalMaxPooling2D, *layers.GlobalMaxPooling3D:
		return known.merged(operands, false)
	}
	if name, _ := codec.FieldOf[layers.ActivationName](layer, "Activation"); name != "" {
		return string(name)
	}
	return linear
}

// merged returns the activation after a layer that stays between 0 and 1 if its operands do.
func (known activations) merged(operands keras.Tensors, keepsSums bool) string {
	switch {
	case slices.ContainsFunc(operands, func(t keras.Tensor) bool { return !givesProbabilities(known.of(t)) }):
		return linear
	case !keepsSums || slices.ContainsFunc(operands, func(t keras.Tensor) bool { return known.of(t) == sigmoid }):
		return sigmoid
	}
	return softmaxed
}

func givesProbabilities(activation string) bool {
	return activation == softmaxed || activation == sigmoid
}
