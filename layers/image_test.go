package layers_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/kerastest"
	"github.com/argali-ml/argali/layers"
)

func TestImageLayersConform(t *testing.T) {
	const first = "channels_first"
	for _, prototype := range []keras.Layer{
		&layers.Resizing{Height: 2, Width: 5},
		&layers.Resizing{Height: 2, Width: 5, CropToAspectRatio: true, Interpolation: "bicubic", DataFormat: first},
		&layers.Resizing{Height: 6, Width: 2, PadToAspectRatio: true, FillValue: 3, Antialias: true},
		&layers.CenterCrop{Height: 2, Width: 1}, &layers.CenterCrop{Height: 9, Width: 3},
		&layers.RandomCrop{Height: 2, Width: 2}, &layers.RandomCrop{Height: 2, Width: 9, DataFormat: first},
		&layers.RandomFlip{},
		&layers.RandomRotation{Factor: layers.Factor{0.3}, FillMode: "constant", FillValue: 1},
		&layers.RandomZoom{HeightFactor: layers.Factor{0.5}, Interpolation: "nearest", DataFormat: first},
		&layers.RandomZoom{HeightFactor: layers.Factor{0.1, 0.5}, WidthFactor: layers.Factor{0.2}, Seed: new(int64(1))},
		&layers.RandomTranslation{HeightFactor: layers.Factor{0}, WidthFactor: layers.Factor{-1, 0.5}, FillMode: "wrap"},
		&layers.RandomBrightness{Factor: layers.Factor{0.1}, ValueRange: []float64{-4, 4}},
		&layers.RandomContrast{Factor: layers.Factor{0.5, 0.2}, ValueRange: []float64{-4, 4}},
	} {
		t.Run(fmt.Sprintf("%T", prototype), func(t *testing.T) {
			kerastest.Layer(t, kerastest.Case{
				New:    func() keras.Layer { return codec.Clone(prototype) },
				Inputs: []keras.InputOptions{{Shape: []int{keras.None, 4, 2}}},
				Mask:   kerastest.DropsMask,
			})
		})
	}
}

func appliedToImages(t *testing.T, layer keras.Layer, training bool, images *prim.Array) *prim.Array {
	t.Helper()
	out, err := function.Once(training, function.Step{}, []*prim.Array{images}, func(c *engine.Call, in []engine.Tensor) ([]engine.Tensor, error) {
		return []engine.Tensor{c.Apply(layer, in[0])}, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return out[0]
}

const rampHeight, rampWidth = 7, 9

// ramps returns images whose channels are each pixel's distances right of and below the centre.
// After a warp, they tell where each pixel came from.
func ramps(count int) *prim.Array {
	var values []float32
	for pixel := range rampHeight * rampWidth {
		values = append(values, float32(pixel%rampWidth-rampWidth/2), float32(pixel/rampWidth-rampHeight/2))
	}
	return prim.Wrap(slices.Repeat(values, count), prim.Shape{count, rampHeight, rampWidth, 2})
}

// A rampReader returns a channel of a pixel, given by its distances from the centre.
type rampReader func(right, below, channel int) float64

// drawnBy returns what measure finds in each of many ramps after the layer in training.
func drawnBy(t *testing.T, layer keras.Layer, measure func(at rampReader) float64) []float64 {
	t.Helper()
	drawn := make([]float64, 1000)
	out := appliedToImages(t, layer, true, ramps(len(drawn)))
	for i := range drawn {
		drawn[i] = measure(func(right, below, channel int) float64 {
			return out.Float64(((i*rampHeight+rampHeight/2+below)*rampWidth+rampWidth/2+right)*2 + channel)
		})
	}
	return drawn
}

func TestRandomImageLayersDrawEvenlyFromTheirRanges(t *testing.T) {
	type factor = layers.Factor
	wide := []float64{-50, 50}
	zoomAcross := func(at rampReader) float64 { return at(1, 0, 0) - 1 }
	zoom := &layers.RandomZoom{HeightFactor: factor{0.2, 0.4}, WidthFactor: factor{-0.5, 0.1}}
	shift := &layers.RandomTranslation{HeightFactor: factor{0.3, -0.1}, WidthFactor: factor{0.2}}
	for _, c := range []struct {
		layer     keras.Layer
		low, high float64
		measure   func(at rampReader) float64
	}{
		// Counterclockwise, what was below the centre comes to its right.
		{&layers.RandomRotation{Factor: factor{-0.1, 0.3}}, -0.1, 0.3, func(at rampReader) float64 { return math.Atan2(at(1, 0, 1), at(1, 0, 0)) / 2 / math.Pi }},
		{&layers.RandomZoom{HeightFactor: factor{0.3}}, -0.3, 0.3, zoomAcross},
		{zoom, -0.5, 0.1, zoomAcross},
		{zoom, 0.2, 0.4, func(at rampReader) float64 { return at(0, 1, 1) - 1 }},
		{shift, -0.2, 0.2, func(at rampReader) float64 { return -at(0, 0, 0) / rampWidth }},
		{shift, -0.1, 0.3, func(at rampReader) float64 { return -at(0, 0, 1) / rampHeight }},
		{&layers.RandomBrightness{Factor: factor{-0.1, 0.3}, ValueRange: wide}, -10, 30, func(at rampReader) float64 { return at(0, 0, 1) }},
		{&layers.RandomContrast{Factor: factor{0.2}, ValueRange: wide}, -0.2, 0.2, zoomAcross},
		{&layers.RandomContrast{Factor: factor{0.5, 0.1}, ValueRange: wide}, -0.5, 0.1, zoomAcross},
	} {
		drawn := drawnBy(t, codec.Clone(c.layer), c.measure)
		slices.Sort(drawn)
		for i, value := range drawn {
			// Kolmogorov and Smirnov's bound, which 1,000 even draws pass 999 times in 1,000.
			if share := (value - c.low) / (c.high - c.low); share < -1e-4 || share > 1+1e-4 || math.Abs(share-float64(i)/1000) > 0.062 {
				t.Errorf("%T: draw %d of 1,000 is %v, in the range from %v to %v", c.layer, i, value, c.low, c.high)
				break
			}
		}
		if out := appliedToImages(t, codec.Clone(c.layer), false, ramps(2)); !slices.Equal(out.Floats(), ramps(2).Floats()) {
			t.Errorf("%T changes images outside training", c.layer)
		}
	}
}

func TestRandomFlipDrawsEachDirectionOnItsOwn(t *testing.T) {
	// The measure is 3 for no flip, 1 for a horizontal one, -1 for a vertical one and -3 for both.
	for mode, want := range map[string][]float64{"horizontal": {3, 1}, "vertical": {3, -1}, "": {3, 1, -1, -3}} {
		counts := map[float64]int{}
		for _, flip := range drawnBy(t, &layers.RandomFlip{Mode: mode, Seed: new(int64(1))}, func(at rampReader) float64 { return at(1, 2, 0) + at(1, 2, 1) }) {
			counts[flip]++
		}
		if len(counts) != len(want) || slices.ContainsFunc(want, func(flip float64) bool { return math.Abs(float64(counts[flip]-1000/len(want))) > 60 }) {
			t.Errorf("mode %q gives %v", mode, counts)
		}
	}
}

func TestRandomCropReachesEveryPlace(t *testing.T) {
	for _, c := range []struct{ height, width, places int }{{6, 7, 2 * 3}, {rampHeight, 8, 2}} {
		corners := map[[2]float32]bool{}
		for seed := range int64(60) {
			out := appliedToImages(t, &layers.RandomCrop{Height: c.height, Width: c.width, Seed: &seed}, true, ramps(1)).Floats()
			if corners[[2]float32(out)] = true; [2]float32(out[len(out)-2:]) != [2]float32{out[0] + float32(c.width-1), out[1] + float32(c.height-1)} {
				t.Fatalf("%v is no window", out)
			}
		}
		if len(corners) != c.places {
			t.Errorf("a crop of %d by %d starts at %v", c.height, c.width, corners)
		}
	}
	out := appliedToImages(t, &layers.RandomCrop{Height: 1, Width: 3}, false, ramps(1))
	if want := []float32{-3, 0, 0, 0, 3, 0}; !slices.Equal(out.Floats(), want) {
		t.Errorf("outside training: got %v, want %v", out.Floats(), want)
	}
}

func TestResizingKeepsBytes(t *testing.T) {
	layer := &layers.Resizing{Height: 1, Width: 4, Interpolation: "bicubic"}
	out := appliedToImages(t, layer, false, prim.Wrap([]uint8{0, 255}, prim.Shape{1, 1, 2, 1}))
	if out.DType() != prim.Uint8 || !slices.Equal(out.Bytes(), []uint8{0, 53, 202, 255}) {
		t.Errorf("got %v %v", out.Type(), out.Bytes())
	}
}

func TestImageLayerMistakesAreNamed(t *testing.T) {
	for want, layer := range map[string]keras.Layer{
		"exclude each other": &layers.Resizing{Height: 2, Width: 2, CropToAspectRatio: true, PadToAspectRatio: true},
		"fill_mode":          &layers.Resizing{Height: 2, Width: 2, FillMode: "reflect"},
		"width":              &layers.CenterCrop{Height: 2},
		"mode":               &layers.RandomFlip{Mode: "both"},
		"list of two":        &layers.RandomRotation{Factor: layers.Factor{0, 0.1, 0.2}},
		"height_factor":      &layers.RandomZoom{HeightFactor: layers.Factor{-1}},
		"width_factor":       &layers.RandomTranslation{HeightFactor: layers.Factor{0.1}},
		"value_range":        &layers.RandomBrightness{Factor: layers.Factor{0.1}, ValueRange: []float64{1}},
		"at most 1":          &layers.RandomContrast{Factor: layers.Factor{2}},
	} {
		if _, err := keras.NewSequential(keras.Input("x", 4, 4, 1), layer); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got error %v, want %q", err, want)
		}
	}
	if _, err := keras.NewSequential(keras.Input("x", 4, 4), &layers.RandomFlip{}); !strings.Contains(fmt.Sprint(err), "one channel") {
		t.Errorf("images without channels give error %v", err)
	}
}
