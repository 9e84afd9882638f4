// Package layers holds Keras's layers. Each is a struct whose fields are Keras's arguments and
// whose zero value is Keras's default; it is used by pointer, and the same pointer is the same layer.
//
//	model, err := keras.NewSequential(keras.Input("image", 28, 28, 1),
//		&layers.Conv2D{Filters: 32, KernelSize: []int{3}, Activation: "relu"},
//		&layers.MaxPooling2D{},
//		&layers.Flatten{},
//		&layers.Dense{Units: 10, Activation: "softmax"})
//
// A size is a []int in which one element stands for all axes. Every layer has a Name, which is made
// from its type if it is empty, and Trainable, which freezes it if false. A field's tags give its default and the
// values that it allows. Once a layer has been applied, editing or copying it is an error.
//
// The model calls a layer's Build and Call; a program applies the layer with keras.Apply or [engine.Tensor.Apply]. To
// write a layer of your own, see [engine.Layer].
//
// # Families
//
//   - Core: [Dense], [EinsumDense], [Embedding], [Masking], [Lambda], [Identity]
//   - Activations: [Activation], [ReLU], [LeakyReLU], [PReLU], [ELU], [Softmax]
//   - Convolution: [Conv2D], [Conv2DTranspose], [DepthwiseConv2D], [SeparableConv2D], with their kin for other ranks
//   - Pooling: [MaxPooling2D], [AveragePooling2D], [GlobalAveragePooling2D], [AdaptiveAveragePooling2D], likewise
//   - Sequences: [LSTM], [GRU], [SimpleRNN], [ConvLSTM2D], [RNN], [Bidirectional], [TimeDistributed]
//   - Attention: [MultiHeadAttention], [GroupQueryAttention], [Attention], [AdditiveAttention]
//   - Normalization: [BatchNormalization], [LayerNormalization], [GroupNormalization], [RMSNormalization]
//   - Regularization: [Dropout], [SpatialDropout2D], [GaussianNoise], [ActivityRegularization]
//   - Merging: [Concatenate], [Add], [Multiply], [Dot]
//   - Reshaping: [Flatten], [Reshape], [Permute], [ZeroPadding2D], [Cropping2D], [UpSampling2D]
//   - Numbers and text: [Normalization], [Discretization], [TextVectorization], [StringLookup], [Hashing]
//   - Images: [Rescaling], [Resizing], [CenterCrop], [RandomFlip], [RandomRotation], [RandomZoom]
package layers

import (
	"github.com/argali-ml/argali/engine"
	_ "github.com/argali-ml/argali/initializers" // defaults and files name them
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/enginedoor"
	_ "github.com/argali-ml/argali/layers/constraints"  // likewise
	_ "github.com/argali-ml/argali/layers/regularizers" // likewise
)

var internals = enginedoor.Open()

// register makes layers that Keras has too known to run files and model files.
func register(prototypes ...engine.Layer) {
	for _, prototype := range prototypes {
		codec.MustRegister(prototype, codec.Class{Module: "keras.layers"})
	}
}
