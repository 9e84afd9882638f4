package ops

import (
	"cmp"
	"fmt"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/prim"
)

// Projection says how [ProjectiveTransform] samples an image.
type Projection struct {
	// Size is the height and the width of the result. Nil means those of the images.
	Size []int
	// Interpolation is "bilinear", the default, or "nearest".
	Interpolation string
	// FillMode says what lies outside an image a b c d:
	//
	//	"constant"  k k k k | a b c d | k k k k   the default, with FillValue for k
	//	"reflect"   d c b a | a b c d | d c b a
	//	"wrap"      a b c d | a b c d | a b c d
	//	"nearest"   a a a a | a b c d | d d d d
	FillMode  string
	FillValue float64

	_ struct{}
}

// folds bring whole-numbered places to between 0 and length-1.
var folds = map[string]func(place, length Tensor) Tensor{
	"constant": clampPlace,
	"nearest":  clampPlace,
	"wrap":     Mod[Tensor, Tensor],
	"reflect": func(place, length Tensor) Tensor {
		period := Multiply(length, 2)
		place = Mod(place, period)
		return Minimum(place, Subtract(Subtract(period, 1), place))
	},
}

func clampPlace(place, length Tensor) Tensor { return Minimum(Maximum(place, 0), Subtract(length, 1)) }

// horizon is the coordinate from which float32 has no fractions.
const horizon = 1 << 23

// ProjectiveTransform warps images of shape (batch, height, width, channels), and gives float32.
//
// A transform is 8 numbers, [a0 a1 a2 b0 b1 b2 c0 c1]. The pixel of the result in column x and row y
// is the image's at ((a0 x + a1 y + a2)/k, (b0 x + b1 y + b2)/k), where k is c0 x + c1 y + 1.
// transforms has the shape (batch, 8), or (1, 8) or (8) for all images. A point at infinity, as where
// k is 0, gets the FillValue in every mode.
func ProjectiveTransform(images, transforms Tensor, how Projection) Tensor {
	how.Interpolation, how.FillMode = cmp.Or(how.Interpolation, "bilinear"), cmp.Or(how.FillMode, "constant")
	if err := cmp.Or(images.Err(), transforms.Err()); err != nil {
		return engine.Errorf("%w", err)
	}
	if how.Size == nil && images.Rank() == 4 {
		how.Size = images.Shape()[1:3]
	}
	if err := how.check(images, transforms); err != nil {
		return engine.Errorf("ProjectiveTransform: %w", err)
	}
	if transforms.Rank() == 1 {
		transforms = ExpandDims(transforms, 0)
	}
	transforms = ExpandDims(Cast(transforms, engine.Float32), 1)
	entry := func(i int) Tensor { return Slice(transforms, 2, i, i+1) }
	column, row := Cast(Arange(how.Size[1]), engine.Float32), ExpandDims(Cast(Arange(how.Size[0]), engine.Float32), 1)
	linear := func(first int, constant Tensor) Tensor {
		return Add(Multiply(entry(first), column), Add(Multiply(entry(first+1), row), constant))
	}
	k := linear(6, Scalar(1.0))
	x, y := Divide(linear(0, entry(2)), k), Divide(linear(3, entry(5)), k)
	finite := LogicalAnd(Less(Abs(x), horizon), Less(Abs(y), horizon))

	pixels := Reshape(Cast(images, engine.Float32), -1, images.Dim(3))
	height, width := Cast(Size(images, 1), engine.Int32), Cast(Size(images, 2), engine.Int32)
	firstRow := Reshape(Multiply(Arange(images.Dim(0)), height), images.Dim(0), 1, 1)
	across := how.samples(Where(finite, x, 0.0), width)
	result, covered := Scalar(0.0), Scalar(0.0)
	for _, down := range how.samples(Where(finite, y, 0.0), height) {
		for _, side := range across {
			values := apply(prim.Gather{OwnRows: true}, pixels, Add(Multiply(Add(firstRow, down.place), width), side.place))
			weight := Where(finite, Multiply(down.weight, side.weight), 0.0)
			result, covered = Add(result, Multiply(ExpandDims(weight, -1), values)), Add(covered, weight)
		}
	}
	if how.FillValue != 0 { // it gets the weight that no pixel has
		result = Add(result, ExpandDims(Multiply(Subtract(1, covered), how.FillValue), -1))
	}
	return result
}

func (how Projection) check(images, transforms Tensor) error {
	switch rows := transforms.Dim(0); {
	case how.Interpolation != "bilinear" && how.Interpolation != "nearest":
		return fmt.Errorf(`the interpolation must be "nearest" or "bilinear", not %q`, how.Interpolation)
	case folds[how.FillMode] == nil:
		return fmt.Errorf(`the fill mode must be "constant", "reflect", "wrap" or "nearest", not %q`, how.FillMode)
	case images.Rank() != 4 || images.DType() == prim.String:
		return fmt.Errorf("needs images of shape (batch, height, width, channels), but got %v", images)
	case transforms.Rank() < 1 || transforms.Rank() > 2 || transforms.Dim(-1) != 8,
		transforms.Rank() == 2 && rows != 1 && rows >= 0 && images.Dim(0) >= 0 && rows != images.Dim(0):
		return fmt.Errorf("needs 8 numbers for all of %v or for each, but got %v", images, transforms)
	}
	return checkNewSize(images, how.Size)
}

// A sample is an int32 place along one axis of an image, and how much it counts.
type sample struct{ place, weight Tensor }

// samples returns those that make up the value at a coordinate.
func (how Projection) samples(at, length Tensor) []sample {
	below := Floor(at)
	all := []sample{{below, Subtract(1, Subtract(at, below))}, {Add(below, 1), Subtract(at, below)}}
	if how.Interpolation == "nearest" { // halves round away from 0
		all = []sample{{Multiply(Sign(at), Floor(Add(Abs(at), 0.5))), Scalar(1.0)}}
	}
	length = Cast(length, engine.Float32)
	for i, s := range all {
		folded := folds[how.FillMode](s.place, length)
		if all[i].place = Cast(folded, engine.Int32); how.FillMode == "constant" {
			all[i].weight = Where(Equal(folded, s.place), s.weight, 0.0)
		}
	}
	return all
}
