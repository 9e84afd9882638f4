// Package datasets provides well-known datasets, ready to train on. In each, the column "x" holds a
// text, or an image as uint8 of shape (height, width, channels), and "y" its class as an int32.
//
//	train, test, err := datasets.FashionMNIST(ctx, datasets.Options{})
//	history, err := model.Fit(ctx, train.Shuffle(60_000).Batch(128), keras.FitOptions{Validation: test.Batch(512)})
//
// [Digits] is part of the package. The others are downloaded once, into a cache: see [Options].
package datasets

import (
	"bytes"
	_ "embed" // for the digits
	"encoding/csv"
	"strconv"
	"sync"

	"github.com/klauspost/compress/gzip"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/prim"
)

//go:embed digits.csv.gz
var digitsFile []byte

// Digits returns 1,797 handwritten digits of 8 by 8 pixels, each from 0 to 16. They are part of this
// package, so nothing is downloaded. Hold some out with [data.Split].
//
// They are the test set of "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak
// (1998), from the UCI Machine Learning Repository, under CC BY 4.0, as scikit-learn distributes it.
func Digits() data.Dataset[data.Example] { return digits() }

var digits = sync.OnceValue(func() data.Dataset[data.Example] {
	const side = 8
	var pixels []uint8
	var labels []int32
	for _, record := range must(csv.NewReader(must(gzip.NewReader(bytes.NewReader(digitsFile)))).ReadAll()) {
		for _, cell := range record[:side*side] {
			pixels = append(pixels, uint8(must(strconv.Atoi(cell))))
		}
		labels = append(labels, int32(must(strconv.Atoi(record[side*side]))))
	}
	return labelled(pixels, labels, side, 1)
})

// must is for the embedded file, which cannot change after its test has passed.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func labelled(pixels []uint8, labels []int32, side, channels int) data.Dataset[data.Example] {
	x := prim.Wrap(pixels, prim.Shape{len(labels), side, side, channels})
	y := prim.Wrap(labels, prim.Shape{len(labels)})
	return data.FromArrays((*engine.Array)(x), (*engine.Array)(y))
}
