// Package applications builds well-known image networks with the layers, the names and the order that
// they have in Keras, so that weights which Keras saved fit them.
//
// Nothing is downloaded. To get the ImageNet weights, save them once from Python, with the same options:
//
//	keras.applications.MobileNetV2(include_top=False).save_weights("mobilenet_v2.weights.h5")
//
// A network takes images of shape (height, width, channels) that have been through its preprocessing
// function. Like any model it is a layer, which takes the place of Keras's input_tensor argument.
package applications

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/layers"
)

const (
	defaultSide = 224
	// leastSide is what five halvings leave one pixel of.
	leastSide = 32
)

// Options are Keras's arguments. The zero value gives a classifier of 224 by 224 images into 1,000
// classes, with random weights.
type Options struct {
	// Name is by default the one that Keras gives the network.
	Name string
	// Weights is the path of a .keras or .weights.h5 file that holds this network alone.
	Weights string
	// InputShape is (height, width, channels). A side is at least 32, or [keras.None]. The default is
	// (224, 224, 3) with the top, and (None, None, 3) without.
	InputShape []int `unknown:"true"`
	// IncludeTop, if false, leaves the classifier out, so that the network gives features.
	IncludeTop *bool `default:"true"`
	// Pooling, for a network without the top, is "avg" or "max" to reduce each feature map to a number.
	Pooling string `oneof:"avg max"`
	// Classes is the number of outputs of the top.
	Classes int `default:"1000" min:"1"`
	// ClassifierActivation is that of the top; "linear" gives logits.
	ClassifierActivation layers.ActivationName `default:"softmax"`
	// Alpha scales the number of filters of [MobileNetV2].
	Alpha float64 `default:"1" above:"0"`

	_ struct{}
}

// filled checks the options, and returns them with their defaults.
func (o Options) filled() (*Options, error) {
	if err := codec.Validate(&o); err != nil {
		return nil, err
	}
	f := codec.Filled(&o)
	if f.InputShape == nil {
		f.InputShape = []int{keras.None, keras.None, 3}
		if *f.IncludeTop {
			f.InputShape = []int{defaultSide, defaultSide, 3}
		}
	}
	tooShort := func(side int) bool { return side != keras.None && side < leastSide }
	switch shape := f.InputShape; {
	case len(shape) != 3 || slices.ContainsFunc(shape[:2], tooShort) || shape[2] < 1:
		return nil, fmt.Errorf("input_shape must be a height and a width of at least %d or None, and a number of channels, not %v", leastSide, shape)
	case *f.IncludeTop && o.Pooling != "":
		return nil, errors.New("pooling is for a network without the top; set include_top to false")
	case !*f.IncludeTop && (o.Classes != 0 || o.ClassifierActivation != ""):
		return nil, errors.New("classes and classifier_activation describe the top, but include_top is false")
	case o.Weights == "imagenet":
		return nil, errors.New(`weights must be the path of a file, not "imagenet": nothing is downloaded; ` +
			"build the network in Keras and call its save_weights")
	}
	return f, nil
}

// architecture is what tells one network from another.
type architecture struct {
	name     func(o *Options) string
	features func(o *Options, images keras.Tensor) keras.Tensor
	// The names of the pooling layers, which are empty where Keras leaves them to the default.
	averageName, maxName string
}

func (a architecture) build(options Options) (*keras.Model, error) {
	o, err := options.filled()
	if err != nil {
		return nil, err
	}
	images := keras.Input("", o.InputShape...)
	x := a.features(o, images)
	switch {
	case *o.IncludeTop || o.Pooling == "avg":
		x = x.Apply(&layers.GlobalAveragePooling2D{Name: a.averageName})
	case o.Pooling == "max":
		x = x.Apply(&layers.GlobalMaxPooling2D{Name: a.maxName})
	}
	if *o.IncludeTop {
		x = x.Apply(&layers.Dense{Name: "predictions", Units: o.Classes, Activation: o.ClassifierActivation})
	}
	model, err := keras.NewModel(keras.Tensors{images}, keras.Tensors{x})
	if err != nil {
		return nil, err
	}
	model.Name = cmp.Or(o.Name, a.name(o))
	if o.Weights != "" {
		if err := model.LoadWeights(o.Weights); err != nil {
			return nil, err
		}
	}
	return model, nil
}
