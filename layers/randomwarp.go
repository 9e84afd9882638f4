package layers

import (
	"math"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/ops"
)

func init() {
	register(&RandomFlip{}, &RandomRotation{}, &RandomZoom{}, &RandomTranslation{})
}

// RandomFlip mirrors half of the images. With both directions, each is drawn on its own.
// It does so only in training.
type RandomFlip struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	// Mode "horizontal" swaps left and right, and "vertical" top and bottom.
	Mode       string `default:"horizontal_and_vertical" oneof:"horizontal vertical horizontal_and_vertical"`
	Seed       *int64
	DataFormat string `default:"channels_last" null:"channels_last" oneof:"channels_last channels_first"`

	_ struct{} `fixed:"bounding_box_format=null"`
}

var flippedAxes = map[string][]int{"horizontal": {2}, "vertical": {1}, "horizontal_and_vertical": {2, 1}}

// Call implements [engine.Layer].
func (l *RandomFlip) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	return augment(c, x, l.DataFormat, func(x engine.Tensor) engine.Tensor {
		images := x.Dim(0)
		for _, axis := range flippedAxes[codec.Filled(l).Mode] {
			x = ops.Where(ops.Less(ops.RandomUniform(c, l.Seed, images, 1, 1, 1), 0.5), ops.Flip(x, axis), x)
		}
		return x
	})
}

// RandomRotation turns each image about its centre.
// It does so only in training.
type RandomRotation struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	// Factor is in full turns, counterclockwise.
	Factor Factor `required:"true" min:"-1" max:"1"`
	// FillMode, Interpolation and FillValue are as in [ops.Projection].
	FillMode      string `default:"reflect" oneof:"constant reflect wrap nearest"`
	Interpolation string `default:"bilinear" oneof:"nearest bilinear"`
	Seed          *int64
	FillValue     float64
	DataFormat    string `default:"channels_last" null:"channels_last" oneof:"channels_last channels_first"`

	_ struct{} `fixed:"bounding_box_format=null"`
}

// Call implements [engine.Layer].
func (l *RandomRotation) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	l = codec.Filled(l)
	return augment(c, x, l.DataFormat, func(x engine.Tensor) engine.Tensor {
		angle := ops.Multiply(l.Factor.draw(c, "factor", l.Seed, x), 2*math.Pi)
		cos, sin, zero := ops.Cos(angle), ops.Sin(angle), ops.ZerosLike(angle)
		return warpAboutCentre(x, [2][3]engine.Tensor{{cos, ops.Negative(sin), zero}, {sin, cos, zero}},
			ops.Projection{Interpolation: l.Interpolation, FillMode: l.FillMode, FillValue: l.FillValue})
	})
}

// RandomZoom zooms each image in or out about its centre.
// It does so only in training.
type RandomZoom struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	// HeightFactor is how much more of the height is seen: 0.2 zooms out by 20%, and -0.2 zooms in.
	HeightFactor Factor `required:"true" above:"-1" max:"1"`
	// WidthFactor is drawn on its own. Without it, the aspect ratio is kept.
	WidthFactor Factor `default:"null" above:"-1" max:"1"`
	// FillMode, Interpolation and FillValue are as in [ops.Projection].
	FillMode      string `default:"reflect" oneof:"constant reflect wrap nearest"`
	Interpolation string `default:"bilinear" oneof:"nearest bilinear"`
	Seed          *int64
	FillValue     float64
	DataFormat    string `default:"channels_last" null:"channels_last" oneof:"channels_last channels_first"`

	_ struct{} `fixed:"bounding_box_format=null"`
}

// Call implements [engine.Layer].
func (l *RandomZoom) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	l = codec.Filled(l)
	return augment(c, x, l.DataFormat, func(x engine.Tensor) engine.Tensor {
		down := ops.Add(l.HeightFactor.draw(c, "height_factor", l.Seed, x), 1)
		across, zero := down, ops.ZerosLike(down)
		if l.WidthFactor != nil {
			across = ops.Add(l.WidthFactor.draw(c, "width_factor", l.Seed, x), 1)
		}
		return warpAboutCentre(x, [2][3]engine.Tensor{{across, zero, zero}, {zero, down, zero}},
			ops.Projection{Interpolation: l.Interpolation, FillMode: l.FillMode, FillValue: l.FillValue})
	})
}

// RandomTranslation shifts each image.
// It does so only in training.
type RandomTranslation struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	// HeightFactor is the share of the height to shift down by, and WidthFactor that of the width to
	// shift right by. Factor{0} shifts nothing.
	HeightFactor Factor `required:"true" min:"-1" max:"1"`
	WidthFactor  Factor `required:"true" min:"-1" max:"1"`
	// FillMode, Interpolation and FillValue are as in [ops.Projection].
	FillMode      string `default:"reflect" oneof:"constant reflect wrap nearest"`
	Interpolation string `default:"bilinear" oneof:"nearest bilinear"`
	Seed          *int64
	FillValue     float64
	DataFormat    string `default:"channels_last" null:"channels_last" oneof:"channels_last channels_first"`

	_ struct{} `fixed:"bounding_box_format=null"`
}

// Call implements [engine.Layer].
func (l *RandomTranslation) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	l = codec.Filled(l)
	return augment(c, x, l.DataFormat, func(x engine.Tensor) engine.Tensor {
		down := ops.Multiply(l.HeightFactor.draw(c, "height_factor", l.Seed, x), ops.Size(x, 1))
		right := ops.Multiply(l.WidthFactor.draw(c, "width_factor", l.Seed, x), ops.Size(x, 2))
		one, zero := ops.OnesLike(down), ops.ZerosLike(down)
		return warpAboutCentre(x, [2][3]engine.Tensor{{one, zero, ops.Negative(right)}, {zero, one, ops.Negative(down)}},
			ops.Projection{Interpolation: l.Interpolation, FillMode: l.FillMode, FillValue: l.FillValue})
	})
}

// warpAboutCentre takes the rows of an affine map, from the result to the image, whose origin is the
// centre of both. Each entry has the shape (batch, 1).
func warpAboutCentre(x engine.Tensor, rows [2][3]engine.Tensor, how ops.Projection) engine.Tensor {
	centre := [2]engine.Tensor{ops.Divide(ops.Subtract(ops.Size(x, 2), 1), 2), ops.Divide(ops.Subtract(ops.Size(x, 1), 1), 2)}
	for i, row := range rows {
		moved := ops.Add(ops.Multiply(row[0], centre[0]), ops.Multiply(row[1], centre[1]))
		rows[i][2] = ops.Add(row[2], ops.Subtract(centre[i], moved))
	}
	affine := ops.Concatenate(1, slices.Concat(rows[0][:], rows[1][:])...)
	return ops.ProjectiveTransform(x, ops.Pad(affine, [2]int{}, [2]int{0, 2}), how)
}
