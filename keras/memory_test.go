package keras_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/internal/guard"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/ops"
)

// outerProducts multiplies a row by itself so many times, and keeps the largest share.
func outerProducts(t *testing.T, times int) *keras.Model {
	t.Helper()
	return stack(t, keras.Input("x", keras.None), plain(func(x keras.Tensor) keras.Tensor {
		for range times {
			x = ops.Reshape(ops.Matmul(ops.ExpandDims(x, 2), ops.ExpandDims(x, 1)), x.Dim(0), -1)
		}
		return ops.Max(ops.Softmax(x, -1), 1)
	}))
}

func TestWorkBeyondTheMemoryIsAnError(t *testing.T) {
	ones := func(shape ...int) *keras.Array {
		return kit.Must(keras.NewArray(slices.Repeat([]float32{1}, shape[0]*shape[1]), shape...))
	}
	predict := func(m *keras.Model, bytes int64, x *keras.Array) error {
		return second(kit.Must(keras.NewArrayPredictor(m, keras.PredictorOptions{MemoryBytes: bytes})).Predict(t.Context(), x))
	}
	swelling := kit.Must(loadBytes(fileOf(chainJSON("1", classJSON("Reshape", `"target_shape":[1,1,1]`), classJSON("UpSampling2D", `"size":[60000,60000]`))), keras.LoadOptions{}))
	text := stack(t, keras.InputWith(keras.InputOptions{DType: keras.String}), &layers.TextVectorization{Vocabulary: []string{"a"}})
	documents := append(make([]string, 9000), strings.Repeat("a ", 9000))
	whole := func(m *keras.Model, x *keras.Array) error {
		return second(m.Predict(t.Context(), data.FromArrays(x, nil).Batch(1), keras.PredictOptions{}))
	}
	for name, attempt := range map[string]func() error{
		"a small file":     func() error { return predict(swelling, 0, ones(1, 1)) },
		"a long row":       func() error { return predict(outerProducts(t, 1), 0, ones(1, 20_000)) },
		"a size past 2^64": func() error { return predict(outerProducts(t, 2), 0, ones(1, 1<<16)) },
		"many answers": func() error {
			return predict(stack(t, keras.Input("x", 1), &layers.RepeatVector{N: 1000}), 1<<20, ones(1000, 1))
		},
		"padded text":   func() error { return predict(text, 0, kit.Must(keras.NewArray(documents))) },
		"Model.Predict": func() error { return whole(outerProducts(t, 2), ones(1, 1000)) },
	} {
		var err error
		if used := megabytesAllocatedBy(func() { err = attempt() }); used > 32 {
			t.Errorf("%s took %d MiB", name, used)
		}
		if _, panicked := errors.AsType[*guard.PanicError](err); panicked || err == nil || !strings.Contains(err.Error(), "MiB of memory") {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestChunksShrinkToFitTheMemory(t *testing.T) {
	m := stack(t, keras.Input("x", 3), &layers.RepeatVector{N: 20_000}, &layers.Softmax{}, &layers.GlobalMaxPooling1D{})
	_, rows := randomRows(70)
	p := kit.Must(keras.NewArrayPredictor(m, keras.PredictorOptions{MemoryBytes: 2 << 20}))
	var got []*keras.Array
	if used := megabytesAllocatedBy(func() { got = kit.Must(p.Predict(t.Context(), rows)) }); used > 8 {
		t.Errorf("it took %d MiB", used)
	}
	kit.WantClose(t, "the answers", kit.Floats(got[0]), predictAll(t, m, rows), 1e-6)
}
