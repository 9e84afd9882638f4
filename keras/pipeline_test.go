package keras_test

import (
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/argali-ml/argali/data"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
)

func TestShuffleDropoutAndAParallelMapGiveTheSameWeightsAgain(t *testing.T) {
	train := func(workers int, strength float32) []float32 {
		noisy := data.RandomMap(brightRows(40).Shuffle(40), func(e data.Example, random *rand.Rand) (data.Example, error) {
			pixels := kit.Floats(e.Get("x"))
			for i := range pixels {
				pixels[i] += strength * random.Float32()
			}
			return e, nil
		}, data.Parallel(workers))
		m := smallCNN(1)
		kit.Must(m.Fit(t.Context(), noisy.Batch(16).Prefetch(2), keras.FitOptions{Epochs: 3, Progress: io.Discard}))
		return kit.Weights(keras.WeightsOf(m))
	}
	want := train(4, 1)
	for _, workers := range []int{4, 1, 7} {
		if !slices.Equal(train(workers, 1), want) {
			t.Errorf("%d workers gave other weights", workers)
		}
	}
	if slices.Equal(train(4, 0), want) {
		t.Error("the map does not reach the model")
	}
}
