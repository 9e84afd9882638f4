package ops_test

import (
	"math"
	"testing"

	"github.com/argali-ml/argali/data"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/ops"
)

// eachRow scans f over the rows of x.
func eachRow(x ops.Tensor, f func(row ops.Tensor) ops.Tensor) ops.Tensor {
	_, stacked, err := ops.Scan(ops.Loop{Sequences: keras.Tensors{x}, Body: func(_, elements keras.Tensors) (_, emitted keras.Tensors) {
		return nil, keras.Tensors{f(elements[0])}
	}})
	return kit.Must(stacked, err)[0]
}

func TestUnknownDimensions(t *testing.T) {
	tail := func(row ops.Tensor) ops.Tensor { return ops.Slice(row, 0, 1, ops.End) }
	tailMean := func(row ops.Tensor) ops.Tensor { return ops.Mean(tail(row)) }
	for name, c := range map[string]struct {
		f    func(x ops.Tensor) ops.Tensor
		want []float32
	}{
		"as a float64":            {func(x ops.Tensor) ops.Tensor { return ops.Divide(x, float64(x.Dim(1))) }, []float32{1, 2, 4}},
		"as a Scalar":             {func(x ops.Tensor) ops.Tensor { return ops.Divide(x, ops.Scalar(x.Dim(1))) }, []float32{1, 2, 4}},
		"made and used in a loop": {func(x ops.Tensor) ops.Tensor { return eachRow(x, tailMean) }, []float32{9}},
		"under a gradient":        {func(x ops.Tensor) ops.Tensor { return ops.Gradients(eachRow(x, tailMean), x)[0] }, []float32{0, 0.5, 0.5}},
		"of a value that the loop does not compute": {func(x ops.Tensor) ops.Tensor {
			return eachRow(x, func(row ops.Tensor) ops.Tensor { return ops.OnesLike(tail(row)) })
		}, []float32{1, 1}},
		"made in a loop and used after it": {func(x ops.Tensor) ops.Tensor { return ops.OnesLike(eachRow(x, tail)) }, []float32{1, 1}},
		"made in a loop and used in an inner one": {func(x ops.Tensor) ops.Tensor {
			return eachRow(x, func(row ops.Tensor) ops.Tensor {
				count := tail(row).Dim(0)
				return eachRow(row, func(element ops.Tensor) ops.Tensor { return ops.Multiply(element, count) })
			})
		}, []float32{6, 12, 24}},
	} {
		t.Run(name, func(t *testing.T) { kit.WantClose(t, "the result", compute(c.f, 3, 6, 12), c.want, 0) })
	}
}

func TestGoArithmeticOnAnUnknownDimensionIsRefused(t *testing.T) {
	for name, f := range map[string]func(x ops.Tensor, n int) ops.Tensor{
		"a multiple":      func(x ops.Tensor, n int) ops.Tensor { return ops.Multiply(x, 2*n) },
		"a half":          func(x ops.Tensor, n int) ops.Tensor { return ops.Add(x, n/2) },
		"one less":        func(x ops.Tensor, n int) ops.Tensor { return ops.Divide(x, n-1) },
		"a half less":     func(x ops.Tensor, n int) ops.Tensor { return ops.Divide(x, float64(n)-0.5) },
		"a reciprocal":    func(x ops.Tensor, n int) ops.Tensor { return ops.Multiply(x, 1/float64(n)) },
		"a share":         func(x ops.Tensor, n int) ops.Tensor { return ops.Add(x, 0.1*float64(n)) },
		"a root":          func(x ops.Tensor, n int) ops.Tensor { return ops.Divide(x, math.Sqrt(float64(n))) },
		"in a vector":     func(x ops.Tensor, n int) ops.Tensor { return ops.Add(x, ops.Vector(3*n)) },
		"a halved bound":  func(x ops.Tensor, n int) ops.Tensor { return ops.Slice(x, 1, 0, n/2) },
		"a negated bound": func(x ops.Tensor, n int) ops.Tensor { return ops.Slice(x, 1, -n, ops.End) },
		"the last index":  func(x ops.Tensor, n int) ops.Tensor { return ops.Index(x, 1, n-1) },
		"in a shape":      func(x ops.Tensor, n int) ops.Tensor { return ops.Reshape(x, -1, n/2, 2) },
	} {
		t.Run(name, func(t *testing.T) {
			m, err := keras.NewSequential(keras.Input("x", keras.None), &formula{of: func(x ops.Tensor) ops.Tensor { return f(x, x.Dim(1)) }})
			if err == nil {
				_, err = m.Predict(t.Context(), data.FromArrays(kit.Normal(1, 1, 4), nil).Batch(1), keras.PredictOptions{})
			}
			kit.WantError(t, err, "unknown", "ops.")
		})
	}
}

func TestExtremeNumbersThatAreMeantPass(t *testing.T) {
	x := ops.Ones(2)
	for i, y := range []ops.Tensor{
		ops.Add(x, -1e15), ops.Maximum(x, -1e-12), ops.Add(x, float64(float32(-1e15))), ops.Add(x, 1e15/3), ops.Add(x, math.Inf(-1)),
		ops.Add(x, math.MaxInt), ops.Add(x, math.MinInt), ops.Add(x, ops.Scalar(int64(1)<<50)), ops.Where(x, math.NaN(), x),
		ops.Slice(x, 0, math.MinInt, math.MaxInt),
	} {
		if y.Err() != nil {
			t.Errorf("case %d: %v", i+1, y.Err())
		}
	}
}

func TestClipWithCrossedBoundsGivesTheUpper(t *testing.T) {
	kit.WantClose(t, "the result", compute(func(x ops.Tensor) ops.Tensor { return ops.Clip(x, 25, 15) }, 10, 20, 30), []float32{15, 15, 15}, 0)
}
