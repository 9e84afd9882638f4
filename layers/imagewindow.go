package layers

import (
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/ops"
)

// A windowRule says which part of an image is brought to a target size.
type windowRule uint8

const (
	// aspectWindow is the largest centred window with the target's aspect ratio.
	aspectWindow windowRule = iota
	// centreWindow is the centred window of the target's size, and wholeWindow all of the image.
	// Both are aspectWindow for an image that is smaller than the target.
	centreWindow
	wholeWindow
)

// imageFit derives lengths from the size of an image, which need not be known before the model runs.
type imageFit struct {
	rule   windowRule
	target [2]int
}

// A fitMeasure is one of the lengths that an imageFit has along an axis.
type fitMeasure uint8

const (
	windowStart fitMeasure = iota
	windowStop
	// resizedLength is what the window is resized to.
	resizedLength
	// aspectMargin is what each side needs for the image to have the target's aspect ratio.
	aspectMargin
)

func (f imageFit) measure(what fitMeasure, axis int, size []int) int {
	length, resized := size[axis], f.target[axis]
	matching := int(int64(size[1-axis]) * int64(f.target[axis]) / int64(f.target[1-axis]))
	kept := max(min(length, matching), 1)
	if f.rule != aspectWindow && size[0] >= f.target[0] && size[1] >= f.target[1] {
		if f.rule == wholeWindow {
			resized = length
		}
		kept = resized
	}
	start := (length - kept) / 2
	return [...]int{windowStart: start, windowStop: start + kept, resizedLength: resized, aspectMargin: max(matching-length, 0) / 2}[what]
}

// A fitLength is an op whose result has a measure for its length. Only that is used, as a dimension.
type fitLength struct {
	fit  imageFit
	what fitMeasure
	axis int
}

func (fitLength) Name() string { return "FitLength" }

func (op fitLength) Infer(in []prim.Type) (prim.Type, error) {
	length := prim.Unknown
	if size := in[0].Shape[1:3]; size[0] >= 0 && size[1] >= 0 {
		length = op.fit.measure(op.what, op.axis, size)
	}
	return prim.Type{DType: prim.Uint8, Shape: prim.Shape{length}}, nil
}

func (fitLength) Run(_ []*prim.Array, out *prim.Array) error {
	clear(out.Bytes())
	return nil
}

// of returns a measure of images that have their channels last, as a dimension.
func (f imageFit) of(x engine.Tensor, what fitMeasure, axis int) int {
	return internals.Apply(fitLength{f, what, axis}, x).Dim(0)
}

func (f imageFit) crop(x engine.Tensor) engine.Tensor {
	rows := ops.Slice(x, 1, f.of(x, windowStart, 0), f.of(x, windowStop, 0))
	return ops.Slice(rows, 2, f.of(x, windowStart, 1), f.of(x, windowStop, 1))
}

func (f imageFit) pad(x engine.Tensor, value float64) engine.Tensor {
	padded := x
	for axis := range 2 {
		if margin := f.of(x, aspectMargin, axis); margin != 0 && padded.Err() == nil {
			fill := ops.BroadcastTo(ops.Cast(ops.Scalar(value), x.DType()), prim.Shape(padded.Shape()).With(1+axis, margin)...)
			padded = ops.Concatenate(1+axis, fill, padded, fill)
		}
	}
	return padded
}

// onImages runs f on a batch of float32 images with their channels last. Keras takes an input of
// three axes for one image, which in a model would mix the rows of a batch.
func onImages(x engine.Tensor, dataFormat string, f func(x engine.Tensor) engine.Tensor) engine.Tensor {
	if x.Rank() == 3 {
		return engine.Errorf("needs an input of shape %s, but got %v; give grey images an axis of one channel",
			spatialLayout{2, dataFormat}.describe("channels"), x)
	}
	return spatialLayout{2, dataFormat}.apply(x, func(x engine.Tensor) engine.Tensor {
		if x = ops.Cast(x, engine.Float32); x.Err() != nil {
			return x
		}
		return f(x)
	})
}
