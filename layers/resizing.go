package layers

import (
	"math"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/ops"
)

func init() {
	register(&Resizing{}, &CenterCrop{}, &RandomCrop{})
}

// Resizing brings images of any size to one. Integer images stay integers.
type Resizing struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	Height int `required:"true" min:"1"`
	Width  int `required:"true" min:"1"`
	// Interpolation and Antialias are as in [ops.Resampling].
	Interpolation string `default:"bilinear" oneof:"nearest bilinear bicubic lanczos3 lanczos5"`
	// CropToAspectRatio cuts off two sides, and PadToAspectRatio adds FillValue at two, where the image
	// would otherwise be stretched.
	CropToAspectRatio bool
	PadToAspectRatio  bool
	FillMode          string `default:"constant" oneof:"constant"`
	FillValue         float64
	Antialias         bool
	DataFormat        string `default:"channels_last" null:"channels_last" oneof:"channels_last channels_first"`

	_ struct{} `fixed:"bounding_box_format=null"`
}

var integerRanges = map[engine.DType][2]float64{
	// The upper bounds are the greatest float32 that fit.
	engine.Uint8: {0, math.MaxUint8}, engine.Int32: {math.MinInt32, 1<<31 - 1<<7}, engine.Int64: {math.MinInt64, 1<<63 - 1<<39},
}

// Call implements [engine.Layer].
func (l *Resizing) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	if l.CropToAspectRatio && l.PadToAspectRatio {
		return engine.Errorf("crop_to_aspect_ratio and pad_to_aspect_ratio exclude each other")
	}
	fit := imageFit{aspectWindow, [2]int{l.Height, l.Width}}
	y := onImages(x, l.DataFormat, func(x engine.Tensor) engine.Tensor {
		if l.CropToAspectRatio {
			x = fit.crop(x)
		}
		if l.PadToAspectRatio {
			x = fit.pad(x, l.FillValue)
		}
		return ops.Resize(x, fit.target[:], ops.Resampling{Interpolation: codec.Filled(l).Interpolation, Antialias: l.Antialias})
	})
	if bounds, isInteger := integerRanges[x.DType()]; isInteger {
		return ops.Cast(ops.Clip(ops.Round(y), bounds[0], bounds[1]), x.DType())
	}
	return y
}

// CenterCrop cuts the middle out of images. One that is too small is cut to the aspect ratio and enlarged.
type CenterCrop struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	Height     int    `required:"true" min:"1"`
	Width      int    `required:"true" min:"1"`
	DataFormat string `default:"channels_last" null:"channels_last" oneof:"channels_last channels_first"`

	_ struct{} `fixed:"bounding_box_format=null"`
}

// Call implements [engine.Layer].
func (l *CenterCrop) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	return onImages(x, l.DataFormat, imageFit{centreWindow, [2]int{l.Height, l.Width}}.cropAndResize)
}

func (f imageFit) cropAndResize(x engine.Tensor) engine.Tensor {
	size := f.target[:]
	if f.rule == wholeWindow {
		size = []int{f.of(x, resizedLength, 0), f.of(x, resizedLength, 1)}
	}
	return ops.Resize(f.crop(x), size, ops.Resampling{})
}

// RandomCrop cuts a window out of images in training, at a random place that a batch shares.
// Outside training, and if they are too small, they are cut to the aspect ratio and resized.
type RandomCrop struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	Height     int `required:"true" min:"1"`
	Width      int `required:"true" min:"1"`
	Seed       *int64
	DataFormat string `default:"channels_last" null:"channels_last" oneof:"channels_last channels_first"`

	_ struct{} `fixed:"bounding_box_format=null"`
}

// Call implements [engine.Layer].
func (l *RandomCrop) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	target := [2]int{l.Height, l.Width}
	if !c.Training() {
		return onImages(x, l.DataFormat, imageFit{aspectWindow, target}.cropAndResize)
	}
	return onImages(x, l.DataFormat, func(x engine.Tensor) engine.Tensor {
		x = imageFit{wholeWindow, target}.cropAndResize(x)
		for axis, length := range target {
			last := ops.Cast(ops.Subtract(ops.Size(x, 1+axis), length), engine.Float32)
			start := ops.Minimum(ops.Multiply(ops.RandomUniform(c, l.Seed), ops.Add(last, 1)), last)
			x = ops.Take(x, ops.Add(ops.Cast(start, engine.Int32), ops.Arange(length)), 1+axis)
		}
		return x
	})
}
