package losses

import (
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/objective"
	"github.com/argali-ml/argali/ops"
)

func init() {
	register(&Dice{}, "dice")
	register(&Tversky{}, "tversky")
}

// Dice is 1 - 2 · sum(target · prediction) / (sum(target) + sum(prediction)), for segmentation.
type Dice struct {
	Name      string `default:"dice"`
	Reduction string `default:"sum_over_batch_size" null:"none"`
	// Axis lists the axes to sum over. By default it is all, the batch axis included.
	Axis []int

	_ struct{}
}

// Loss implements [engine.Loss].
func (l *Dice) Loss(o *engine.Outcome) engine.Tensor {
	y, p := objective.Pair(o)
	over := region{l.Axis, p.Rank()}
	share := ops.Divide(ops.Multiply(over.sum(ops.Multiply(y, p)), 2), ops.Add(over.sum(ops.Add(y, p)), epsilon))
	return over.settle(ops.Subtract(1, share), l.Reduction)
}

// Tversky is [Dice] with a choice of how much each kind of error counts.
type Tversky struct {
	Name      string `default:"tversky"`
	Reduction string `default:"sum_over_batch_size" null:"none"`
	// Alpha weighs the targets that the predictions miss, and Beta the predictions without a target.
	Alpha *float64 `default:"0.5" min:"0"`
	Beta  *float64 `default:"0.5" min:"0"`
	// Axis lists the axes to sum over. By default it is all, the batch axis included.
	Axis []int

	_ struct{}
}

// Loss implements [engine.Loss].
func (l *Tversky) Loss(o *engine.Outcome) engine.Tensor {
	y, p := objective.Pair(o)
	args, over := codec.Filled(l), region{l.Axis, p.Rank()}
	both := over.sum(ops.Multiply(y, p))
	missed, extra := ops.Multiply(ops.Subtract(1, p), y), ops.Multiply(ops.Subtract(1, y), p)
	wrong := over.sum(ops.Add(ops.Multiply(missed, *args.Alpha), ops.Multiply(extra, *args.Beta)))
	return over.settle(ops.Subtract(1, ops.Divide(both, ops.Add(ops.Add(both, wrong), epsilon))), l.Reduction)
}

// region is the axes, of a tensor of some rank, that an overlap is measured over.
type region struct {
	axes []int
	rank int
}

func (r region) spansBatch() bool {
	return len(r.axes) == 0 || slices.Contains(r.axes, 0) || slices.Contains(r.axes, -r.rank)
}

func (r region) sum(x engine.Tensor) engine.Tensor { return ops.Sum(x, r.axes...) }

// settle reduces values that belong to no row, such as one for each class, to the loss of the whole batch.
func (r region) settle(values engine.Tensor, reduction string) engine.Tensor {
	switch {
	case !r.spansBatch() || values.Rank() == 0:
		return values
	case reduction == "sum":
		return ops.Sum(values)
	}
	return ops.Mean(values)
}
