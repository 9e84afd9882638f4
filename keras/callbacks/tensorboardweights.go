package callbacks

import (
	"image"
	"image/color"
	"math"
	"slices"

	"github.com/argali-ml/argali/internal/format/tfevents"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/keras"
)

// weightSummaries returns the histogram of a weight that holds numbers, and if asked its picture.
func weightSummaries(weight *keras.Variable, withImage bool) ([]tfevents.Value, error) {
	value, err := weight.Value()
	if err != nil || weight.DType() == keras.String {
		return nil, err
	}
	a := (*prim.Array)(value)
	values := []tfevents.Value{tfevents.Histogram(weight.Path()+"/histogram", a)}
	if !withImage || a.Size() < 2 {
		return values, nil
	}
	picture, err := tfevents.Images(weight.Path()+"/image", weightImage(a))
	return append(values, picture), err
}

// maxImageSide keeps the picture of a large embedding small. Only its first rows are shown.
const maxImageSide = 1024

// weightImage shows the least value as black and the greatest as white. A matrix lies on its longer
// side, and a convolution's kernel is a grid of its filters. What is not finite is left transparent.
func weightImage(a *prim.Array) image.Image {
	shape := slices.DeleteFunc(slices.Clone(a.Shape()), func(n int) bool { return n == 1 })
	if len(shape) == 1 {
		shape = prim.Shape{1, shape[0]}
	}
	height, width, tiles := shape[0], shape[1], shape[2:].Size()
	down, across := width*tiles, tiles
	if tiles == 1 && height > width {
		height, width, down, across = width, height, across, down
	}
	columns := int(math.Ceil(math.Sqrt(float64(tiles))))
	rows := (tiles + columns - 1) / columns
	picture := image.NewNRGBA(image.Rect(0, 0, min(columns*(width+1)-1, maxImageSide), min(rows*(height+1)-1, maxImageSide)))
	low, high := tfevents.FiniteRange(a)
	for y := range picture.Rect.Dy() {
		for x := range picture.Rect.Dx() {
			tile, row, column := y/(height+1)*columns+x/(width+1), y%(height+1), x%(width+1)
			if tile >= tiles || row == height || column == width {
				continue
			}
			if v := a.Float64(row*down + column*across + tile); v >= low && v <= high {
				gray := uint8(math.MaxUint8 / 2)
				if high > low {
					gray = uint8(math.Round(math.MaxUint8 * (v - low) / (high - low)))
				}
				picture.SetNRGBA(x, y, color.NRGBA{R: gray, G: gray, B: gray, A: math.MaxUint8})
			}
		}
	}
	return picture
}
