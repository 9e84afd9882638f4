package layers

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/ops"
)

func init() {
	register(&AdaptiveAveragePooling1D{}, &AdaptiveAveragePooling2D{}, &AdaptiveAveragePooling3D{})
	register(&AdaptiveMaxPooling1D{}, &AdaptiveMaxPooling2D{}, &AdaptiveMaxPooling3D{})
}

// AdaptiveAveragePooling2D averages over as many windows as make an image of OutputSize, whatever the
// size of the input. Of n places, window i of m covers those from floor(i*n/m) up to ceil((i+1)*n/m).
type AdaptiveAveragePooling2D struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	OutputSize []int  `required:"true" min:"1"`
	DataFormat string `default:"channels_last" null:"channels_last" oneof:"channels_last channels_first"`

	_ struct{}
}

// AdaptiveAveragePooling1D is [AdaptiveAveragePooling2D], with the same fields, for sequences.
type AdaptiveAveragePooling1D AdaptiveAveragePooling2D

// AdaptiveAveragePooling3D is [AdaptiveAveragePooling2D], with the same fields, for volumes.
type AdaptiveAveragePooling3D AdaptiveAveragePooling2D

// AdaptiveMaxPooling2D is [AdaptiveAveragePooling2D], with the same fields, but keeps the greatest value.
type AdaptiveMaxPooling2D AdaptiveAveragePooling2D

// AdaptiveMaxPooling1D is [AdaptiveMaxPooling2D], with the same fields, for sequences.
type AdaptiveMaxPooling1D AdaptiveMaxPooling2D

// AdaptiveMaxPooling3D is [AdaptiveMaxPooling2D], with the same fields, for volumes.
type AdaptiveMaxPooling3D AdaptiveMaxPooling2D

// Call implements [engine.Layer].
func (l *AdaptiveAveragePooling1D) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	return spatialLayout{1, l.DataFormat}.applySized(x, "output_size", l.OutputSize, ops.AdaptiveAveragePool)
}

// Call implements [engine.Layer].
func (l *AdaptiveAveragePooling2D) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	return spatialLayout{2, l.DataFormat}.applySized(x, "output_size", l.OutputSize, ops.AdaptiveAveragePool)
}

// Call implements [engine.Layer].
func (l *AdaptiveAveragePooling3D) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	return spatialLayout{3, l.DataFormat}.applySized(x, "output_size", l.OutputSize, ops.AdaptiveAveragePool)
}

// Call implements [engine.Layer].
func (l *AdaptiveMaxPooling1D) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	return spatialLayout{1, l.DataFormat}.applySized(x, "output_size", l.OutputSize, ops.AdaptiveMaxPool)
}

// Call implements [engine.Layer].
func (l *AdaptiveMaxPooling2D) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	return spatialLayout{2, l.DataFormat}.applySized(x, "output_size", l.OutputSize, ops.AdaptiveMaxPool)
}

// Call implements [engine.Layer].
func (l *AdaptiveMaxPooling3D) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	return spatialLayout{3, l.DataFormat}.applySized(x, "output_size", l.OutputSize, ops.AdaptiveMaxPool)
}
