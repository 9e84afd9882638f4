package ops_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/argali-ml/argali/ops"
)

func TestProjectiveTransformMatchesTensorFlow(t *testing.T) {
	var records []struct {
		ops.Projection
		Transforms, Values []float64
	}
	text, _ := os.ReadFile("testdata/projective.json")
	if err := json.Unmarshal(text, &records); err != nil || len(records) == 0 {
		t.Fatal("no records: ", err)
	}
	wave := make([]float64, 2*4*5*2)
	for i := range wave {
		wave[i] = math.Sin(0.7*float64(i*i) + 1)
	}
	for _, r := range records {
		t.Run(r.Interpolation+"-"+r.FillMode, func(t *testing.T) {
			y := ops.ProjectiveTransform(ops.Reshape(ops.Vector(wave...), 2, 4, 5, 2), ops.Reshape(ops.Vector(r.Transforms...), 2, 8), r.Projection)
			checkSpatial(t, y, []int{2, 3, 7, 2}, r.Values)
		})
	}
}

func TestOneTransformForAllImagesWithAPointAtInfinity(t *testing.T) {
	images := ops.Reshape(ops.Vector(1, 2, 3, 4, 5, 6), 2, 1, 3, 1)
	y := ops.ProjectiveTransform(images, ops.Vector(1, 0, 0, 0, 1, 0, -0.5, 0), ops.Projection{FillMode: "wrap", FillValue: 9})
	checkSpatial(t, y, images.Shape(), []float64{1, 3, 9, 4, 6, 9})
}

func TestProjectiveMistakesAreNamed(t *testing.T) {
	images, one := ops.Zeros(2, 3, 3, 1), ops.Zeros(8)
	for want, y := range map[string]ops.Tensor{
		"needs images":    ops.ProjectiveTransform(ops.Zeros(3, 3), one, ops.Projection{}),
		"needs 8 numbers": ops.ProjectiveTransform(images, ops.Zeros(3, 8), ops.Projection{}),
		"interpolation":   ops.ProjectiveTransform(images, one, ops.Projection{Interpolation: "bicubic"}),
		"fill mode":       ops.ProjectiveTransform(images, one, ops.Projection{FillMode: "mirror"}),
		"positive length": ops.ProjectiveTransform(images, one, ops.Projection{Size: []int{2}}),
	} {
		if !strings.Contains(fmt.Sprint(y.Err()), want) {
			t.Errorf("got error %v, want %q", y.Err(), want)
		}
	}
}
