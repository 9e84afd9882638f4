package layers

import (
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/ops"
)

func init() {
	register(&UpSampling1D{}, &UpSampling2D{}, &UpSampling3D{})
}

// UpSampling1D repeats each step of a sequence Size times.
type UpSampling1D struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	Size []int `default:"2" min:"1"`

	_ struct{}
}

// UpSampling2D makes images Size times as high and as wide.
type UpSampling2D struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	Size       []int  `default:"2" min:"1"`
	DataFormat string `default:"channels_last" null:"channels_last" oneof:"channels_last channels_first"`
	// Interpolation is as in [ops.Resize].
	Interpolation string `default:"nearest" oneof:"nearest bilinear bicubic lanczos3 lanczos5"`

	_ struct{}
}

// UpSampling3D repeats each element of a volume Size times along each spatial axis.
type UpSampling3D struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	Size       []int  `default:"2" min:"1"`
	DataFormat string `default:"channels_last" null:"channels_last" oneof:"channels_last channels_first"`

	_ struct{}
}

// Call implements [engine.Layer].
func (l *UpSampling1D) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	return spatialLayout{rank: 1}.applySized(x, "size", codec.Filled(l).Size, repeatSpace)
}

// Call implements [engine.Layer].
func (l *UpSampling2D) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	args := codec.Filled(l)
	return spatialLayout{2, l.DataFormat}.applySized(x, "size", args.Size, func(x engine.Tensor, factors []int) engine.Tensor {
		repeated := repeatSpace(x, factors)
		if args.Interpolation == "nearest" || repeated.Err() != nil {
			return repeated
		}
		// Only its shape is used, which stands for the new size even where that is not known yet.
		return ops.Resize(x, repeated.Shape()[1:3], ops.Resampling{Interpolation: args.Interpolation})
	})
}

// Call implements [engine.Layer].
func (l *UpSampling3D) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	return spatialLayout{3, l.DataFormat}.applySized(x, "size", codec.Filled(l).Size, repeatSpace)
}

// repeatSpace repeats along all spatial axes. The last goes first, while there is least to copy in short runs.
func repeatSpace(x engine.Tensor, factors []int) engine.Tensor {
	for axis, factor := range slices.Backward(factors) {
		if factor > 1 {
			x = ops.Repeat(x, factor, 1+axis)
		}
	}
	return x
}
