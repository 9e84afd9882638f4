package layers

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/ops"
)

func init() {
	register(&MaxPooling1D{}, &MaxPooling2D{}, &MaxPooling3D{})
	register(&AveragePooling1D{}, &AveragePooling2D{}, &AveragePooling3D{})
}

// MaxPooling2D keeps the greatest value of each channel in each window of an image of shape (batch,
// height, width, channels).
type MaxPooling2D struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	PoolSize []int `default:"2" min:"1"`
	// Strides are by default the PoolSize.
	Strides []int `default:"null" min:"1"`
	// Padding "same" keeps the windows that reach beyond the edge.
	Padding    string `default:"valid" oneof:"valid same"`
	DataFormat string `default:"channels_last" null:"channels_last" oneof:"channels_last channels_first"`

	_ struct{}
}

// MaxPooling1D is [MaxPooling2D], with the same fields, for sequences.
type MaxPooling1D MaxPooling2D

// MaxPooling3D is [MaxPooling2D], with the same fields, for volumes.
type MaxPooling3D MaxPooling2D

// Call implements [engine.Layer].
func (l *MaxPooling1D) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	return poolWindows(codec.Filled(l), x, 1, ops.MaxPool)
}

// Call implements [engine.Layer].
func (l *MaxPooling2D) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	return poolWindows(codec.Filled(l), x, 2, ops.MaxPool)
}

// Call implements [engine.Layer].
func (l *MaxPooling3D) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	return poolWindows(codec.Filled(l), x, 3, ops.MaxPool)
}

// AveragePooling2D is like [MaxPooling2D], but takes the mean, in which padding does not count.
type AveragePooling2D struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	PoolSize   []int  `required:"true" min:"1"`
	Strides    []int  `default:"null" min:"1"`
	Padding    string `default:"valid" oneof:"valid same"`
	DataFormat string `default:"channels_last" null:"channels_last" oneof:"channels_last channels_first"`

	_ struct{}
}

// AveragePooling1D is [AveragePooling2D], with the same fields, for sequences.
type AveragePooling1D AveragePooling2D

// AveragePooling3D is [AveragePooling2D], with the same fields, for volumes.
type AveragePooling3D AveragePooling2D

// Call implements [engine.Layer].
func (l *AveragePooling1D) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	return poolWindows(codec.Filled(l), x, 1, ops.AveragePool)
}

// Call implements [engine.Layer].
func (l *AveragePooling2D) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	return poolWindows(codec.Filled(l), x, 2, ops.AveragePool)
}

// Call implements [engine.Layer].
func (l *AveragePooling3D) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	return poolWindows(codec.Filled(l), x, 3, ops.AveragePool)
}

// poolWindows applies a pooling layer whose defaults are filled in.
func poolWindows(layer engine.Layer, x engine.Tensor, rank int, pool func(engine.Tensor, []int, ops.Window) engine.Tensor) engine.Tensor {
	var args MaxPooling2D
	codec.CopyFields(&args, layer)
	sizes := spatialSizes{rank: rank}
	size, window := sizes.of("pool_size", args.PoolSize), ops.Window{Padding: args.Padding}
	if len(args.Strides) > 0 {
		window.Strides = sizes.of("strides", args.Strides)
	}
	if sizes.err != nil {
		return engine.Errorf("%w", sizes.err)
	}
	return spatialLayout{rank, args.DataFormat}.apply(x, func(x engine.Tensor) engine.Tensor { return pool(x, size, window) })
}
