package layers

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/ops"
)

func init() {
	register(&GlobalAveragePooling1D{}, &GlobalAveragePooling2D{}, &GlobalAveragePooling3D{})
	register(&GlobalMaxPooling1D{}, &GlobalMaxPooling2D{}, &GlobalMaxPooling3D{})
}

// GlobalAveragePooling2D averages each channel over a whole image: (batch, height, width, channels)
// becomes (batch, channels).
type GlobalAveragePooling2D struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	DataFormat string `default:"channels_last" null:"channels_last" oneof:"channels_last channels_first"`
	// KeepDims leaves the spatial axes in place, with a length of 1.
	KeepDims bool `keras:"keepdims"`

	_ struct{}
}

// GlobalAveragePooling1D is [GlobalAveragePooling2D], with the same fields, for sequences. It leaves
// masked steps out. A sequence that is masked throughout gives 0, where Keras gives NaN.
type GlobalAveragePooling1D GlobalAveragePooling2D

// GlobalAveragePooling3D is [GlobalAveragePooling2D], with the same fields, for volumes.
type GlobalAveragePooling3D GlobalAveragePooling2D

// GlobalMaxPooling2D is [GlobalAveragePooling2D], with the same fields, but keeps the greatest value.
type GlobalMaxPooling2D GlobalAveragePooling2D

// GlobalMaxPooling1D is [GlobalMaxPooling2D] for sequences. As in Keras, masked steps count.
type GlobalMaxPooling1D GlobalAveragePooling2D

// GlobalMaxPooling3D is [GlobalMaxPooling2D] for volumes.
type GlobalMaxPooling3D GlobalAveragePooling2D

// Call implements [engine.Layer].
func (l *GlobalAveragePooling1D) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	return poolGlobally(x, spatialLayout{1, l.DataFormat}, l.KeepDims, l.meanOfUnmasked)
}

// Call implements [engine.Layer].
func (l *GlobalAveragePooling2D) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	return poolGlobally(x, spatialLayout{2, l.DataFormat}, l.KeepDims, ops.Mean)
}

// Call implements [engine.Layer].
func (l *GlobalAveragePooling3D) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	return poolGlobally(x, spatialLayout{3, l.DataFormat}, l.KeepDims, ops.Mean)
}

// Call implements [engine.Layer].
func (l *GlobalMaxPooling1D) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	return poolGlobally(x, spatialLayout{1, l.DataFormat}, l.KeepDims, ops.Max)
}

// Call implements [engine.Layer].
func (l *GlobalMaxPooling2D) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	return poolGlobally(x, spatialLayout{2, l.DataFormat}, l.KeepDims, ops.Max)
}

// Call implements [engine.Layer].
func (l *GlobalMaxPooling3D) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	return poolGlobally(x, spatialLayout{3, l.DataFormat}, l.KeepDims, ops.Max)
}

func poolGlobally(x engine.Tensor, layout spatialLayout, keep bool, reduce func(engine.Tensor, ...int) engine.Tensor) engine.Tensor {
	if err := layout.check(x); err != nil {
		return engine.Errorf("%w", err)
	}
	var axes []int
	for axis := range layout.rank {
		axes = append(axes, layout.firstAxis()+axis)
	}
	if keep {
		axes = append(axes, ops.KeepDims)
	}
	return reduce(x, axes...).WithoutMask()
}

func (l *GlobalAveragePooling1D) meanOfUnmasked(x engine.Tensor, axes ...int) engine.Tensor {
	mask := x.Mask()
	switch {
	case mask.IsZero():
		return ops.Mean(x, axes...)
	case mask.Rank() != 2:
		return engine.Errorf("needs a mask of shape (batch, steps), but got %v", mask)
	case l.DataFormat == "channels_first":
		return engine.Errorf("the mask %v runs along axis 1, which data_format channels_first takes for the channels", mask)
	}
	mask = ops.ExpandDims(mask, -1)
	return ops.Divide(ops.Sum(ops.Where(mask, x, 0), axes...), ops.Maximum(ops.Sum(mask, axes...), 1))
}
