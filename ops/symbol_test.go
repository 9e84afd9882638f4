package ops_test

import (
	"testing"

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

func TestClipWithCrossedBoundsGivesTheUpper(t *testing.T) {
	kit.WantClose(t, "the result", compute(func(x ops.Tensor) ops.Tensor { return ops.Clip(x, 25, 15) }, 10, 20, 30), []float32{15, 15, 15}, 0)
}
