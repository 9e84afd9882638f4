package layers

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/ops"
)

func init() { register(&BatchNormalization{}) }

// BatchNormalization gives each channel a mean of 0 and a variance of 1, then scales and shifts it.
// In training it uses the moments of the batch, masked steps aside, and keeps moving averages of them.
// Otherwise, and always while it is frozen, it uses those averages and changes nothing.
type BatchNormalization struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	Axis                      int                `default:"-1"`
	Momentum                  *float64           `default:"0.99" min:"0" max:"1"`
	Epsilon                   float64            `default:"0.001" above:"0"`
	Center, Scale             *bool              `default:"true"`
	BetaInitializer           engine.Initializer `default:"zeros"`
	GammaInitializer          engine.Initializer `default:"ones"`
	MovingMeanInitializer     engine.Initializer `default:"zeros"`
	MovingVarianceInitializer engine.Initializer `default:"ones"`

	BetaRegularizer, GammaRegularizer engine.Regularizer
	BetaConstraint, GammaConstraint   engine.Constraint

	// Renorm corrects the moments of the batch towards moving averages (Ioffe, 2017), which helps small batches.
	Renorm         bool
	RenormClipping *RenormClipping
	RenormMomentum *float64 `default:"0.99" min:"0" max:"1"`
	// Synchronized takes the moments over the rows of all devices, not over each device's own.
	// The moving averages follow all devices either way.
	Synchronized bool

	features                               featureAxes
	affine                                 affineWeights
	movingMean, movingVariance             *engine.Variable
	movingStddev, renormMean, renormStddev *engine.Variable
}

// RenormClipping limits the corrections of batch renormalization: the factor to between Rmin and Rmax,
// and the offset to ±Dmax. Nil is no limit.
type RenormClipping struct {
	Rmax, Rmin *float64 `omit:"zero"`
	Dmax       *float64 `omit:"zero" min:"0"`

	_ [0]func()
}

// Build implements [engine.Builder].
func (l *BatchNormalization) Build(b *engine.Build) (err error) {
	args := codec.Filled(l)
	if err := l.checkClipping(); err != nil {
		return err
	}
	if b.Input().Rank() < 2 {
		return fmt.Errorf("needs a batch axis and a channel axis, but got %v", b.Input())
	}
	if l.features, err = newFeatureAxes(b.Input(), args.Axis); err != nil {
		return err
	}
	l.affine = newAffineWeights(b, args, l.features.shape)
	statistic := func(name string, initializer engine.Initializer) *engine.Variable {
		return b.AddWeight(engine.Weight{Name: name, Shape: l.features.shape, Initializer: initializer, Trainable: new(false)})
	}
	l.movingMean = statistic("moving_mean", args.MovingMeanInitializer)
	l.movingVariance = statistic("moving_variance", args.MovingVarianceInitializer)
	if l.Renorm {
		l.movingStddev = statistic("moving_stddev", rootInitializer{args.MovingVarianceInitializer})
		l.renormMean = statistic("renorm_mean", args.MovingMeanInitializer)
		l.renormStddev = statistic("renorm_stddev", rootInitializer{args.MovingVarianceInitializer})
	}
	return nil
}

func (l *BatchNormalization) checkClipping() error {
	switch limits := l.RenormClipping; {
	case limits == nil:
	case !l.Renorm && cmp.Or(limits.Rmax, limits.Rmin, limits.Dmax) != nil:
		return errors.New("renorm_clipping needs renorm")
	case limits.Rmin != nil && limits.Rmax != nil && *limits.Rmin > *limits.Rmax:
		return fmt.Errorf("renorm_clipping: rmin, %v, is above rmax, %v", *limits.Rmin, *limits.Rmax)
	}
	return nil
}

// rootInitializer draws the square roots of what another draws.
type rootInitializer struct{ squares engine.Initializer }

func (i rootInitializer) Initialize(d *engine.Draw) error {
	err := i.squares.Initialize(d)
	for at, square := range d.Values {
		d.Values[at] = float32(math.Sqrt(float64(square)))
	}
	return err
}

// Call implements [engine.Layer].
func (l *BatchNormalization) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	axes, spread, err := l.features.of(x)
	if err != nil {
		return engine.Errorf("%w", err)
	}
	args, channels := codec.Filled(l), l.features.shape
	perReplica := !l.Synchronized && axes[0] > 0 && internals.Trace(c).Shared && c.Training() && !c.Frozen()
	if perReplica {
		spread[0] = x.Dim(0) // each row has the moments of its replica
	}
	// factor and offset are small, so that the input meets only one product and one sum.
	transform := func(x, factor, offset engine.Tensor) engine.Tensor {
		factor, offset = l.affine.scale(c, factor, channels), l.affine.shift(c, l.affine.scale(c, offset, channels), channels)
		return ops.Add(ops.Multiply(x, ops.Reshape(factor, spread...)), ops.Reshape(offset, spread...))
	}
	if !c.Training() || c.Frozen() {
		factor := ops.Rsqrt(ops.Add(c.Read(l.movingVariance), args.Epsilon))
		return transform(x, factor, ops.Negative(ops.Multiply(c.Read(l.movingMean), factor)))
	}
	centered, used, all := momentsOf(x, axes[0], spread, perReplica)
	factor, offset := ops.Rsqrt(ops.Add(used.variance, args.Epsilon)), ops.Zeros(used.mean.Shape()...)
	if l.Renorm {
		var ratio engine.Tensor
		ratio, offset = args.corrections(c, used)
		factor = ops.Multiply(factor, ratio)
	}
	y := transform(centered, factor, offset)
	// Among replicas, the fused primitive is that of each alone.
	if !l.Renorm && perReplica == internals.Trace(c).Shared && x.Mask().IsZero() && axes[0] == x.Rank()-1 {
		fused := fuse(prim.BatchNorm{Epsilon: float32(args.Epsilon)}, l.affine.operands(c, x, channels), y, all.mean, all.variance)
		y, all = fused[0], batchMoments{fused[1], fused[2]}
	}
	args.track(c, all)
	return y
}

// batchMoments has an element for each channel, or for each row and channel.
type batchMoments struct{ mean, variance engine.Tensor }

// momentsOf returns x less its mean, the moments to normalize with, and those that the averages follow.
func momentsOf(x engine.Tensor, channelAxis int, spread []int, perReplica bool) (centered engine.Tensor, used, all batchMoments) {
	axes := axesExcept(x.Rank(), channelAxis)
	if perReplica {
		axes = axes[1:]
	}
	sum := func(values engine.Tensor) engine.Tensor {
		if len(axes) == 0 {
			return values
		}
		return ops.Sum(values, axes...)
	}
	total, count := sum, ops.Scalar(1.0)
	if !x.Mask().IsZero() {
		mask := maskOfElements(x)
		total = func(values engine.Tensor) engine.Tensor { return sum(ops.Where(mask, values, 0.0)) }
		count = total(ops.Ones(x.Shape()...))
	} else if len(axes) > 0 {
		count = ops.Cast(ops.Size(x, axes...), engine.Float32)
	}
	// A mask may hide all.
	average := func(sums engine.Tensor) (own, overall engine.Tensor) {
		if !perReplica {
			own = ops.Divide(sums, ops.Maximum(count, 1))
			return own, own
		}
		counts, shareCounts := ops.BroadcastTo(count, sums.Shape()...), count
		if count.Rank() > 0 {
			shareCounts = internals.Apply(graph.ShareMean{}, count)
		}
		own = ops.DivideNoNaN(internals.Apply(graph.ShareMean{}, sums), shareCounts)
		return own, ops.Divide(ops.Sum(sums, 0), ops.Maximum(ops.Sum(counts, 0), 1))
	}
	x = ops.Cast(x, engine.Float32)
	used.mean, all.mean = average(total(x))
	centered = ops.Subtract(x, ops.Reshape(used.mean, spread...))
	used.variance, all.variance = average(total(ops.Square(centered)))
	return centered, used, all
}

// corrections returns the factor and the offset of batch renormalization.
func (l *BatchNormalization) corrections(c *engine.Call, m batchMoments) (ratio, offset engine.Tensor) {
	stddev := ops.Maximum(c.Read(l.renormStddev), math.Sqrt(l.Epsilon))
	ratio = ops.Divide(ops.Sqrt(ops.Add(m.variance, l.Epsilon)), stddev)
	offset = ops.Divide(ops.Subtract(m.mean, c.Read(l.renormMean)), stddev)
	if limits := l.RenormClipping; limits != nil {
		if limits.Rmin != nil {
			ratio = ops.Maximum(ratio, *limits.Rmin)
		}
		if limits.Rmax != nil {
			ratio = ops.Minimum(ratio, *limits.Rmax)
		}
		if limits.Dmax != nil {
			offset = ops.Clip(offset, -*limits.Dmax, *limits.Dmax)
		}
	}
	return ops.StopGradient(ratio), ops.StopGradient(offset)
}

// track moves the averages towards the moments of a batch.
func (l *BatchNormalization) track(c *engine.Call, m batchMoments) {
	follow := func(average *engine.Variable, value engine.Tensor, momentum float64) {
		c.Assign(average, ops.Add(ops.Multiply(c.Read(average), momentum), ops.Multiply(ops.StopGradient(value), 1-momentum)))
	}
	follow(l.movingMean, m.mean, *l.Momentum)
	if !l.Renorm {
		follow(l.movingVariance, m.variance, *l.Momentum)
		return
	}
	stddev := ops.Sqrt(ops.Add(m.variance, l.Epsilon))
	follow(l.renormMean, m.mean, *l.RenormMomentum)
	follow(l.renormStddev, stddev, *l.RenormMomentum)
	follow(l.movingStddev, stddev, *l.Momentum)
	c.Assign(l.movingVariance, ops.Relu(ops.Subtract(ops.Square(c.Read(l.movingStddev)), l.Epsilon)))
}
