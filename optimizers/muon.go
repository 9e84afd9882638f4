package optimizers

import (
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/optimize"
	"github.com/argali-ml/argali/internal/wiring"
	"github.com/argali-ml/argali/ops"
)

func init() {
	wiring.Extend(func(o weightDecayer) optimize.Decay { return o.weightDecayOf })
	class := classOf(&Muon{}, "muon")
	// Go spells None as 0 here, whereas to Keras a 0 scales every step to nothing.
	class.BeforeDecode = func(config *codec.Value) error {
		if rate := config.At("rms_rate"); rate.Equal(codec.Int(0)) {
			return codec.Errorf(rate.Pos, "rms_rate must be above 0, or null")
		}
		return nil
	}
	class.AfterEncode = func(_ any, config *codec.Value) error {
		if config.At("rms_rate").Equal(codec.Int(0)) {
			config.Set("rms_rate", codec.Value{})
		}
		return nil
	}
	codec.MustRegister[engine.Optimizer](&Muon{}, class)
}

// Muon moves a matrix along its momentum made orthogonal (Jordan et al., 2024), and leaves all other
// weights to [AdamW].
type Muon struct {
	Name         string
	LearningRate float64         `default:"0.001" min:"0"`
	Schedule     engine.Schedule `keras:"-"`

	// These four, and Epsilon, are for the weights that AdamW trains. AdamLRRatio scales their rate.
	AdamBeta1       *float64 `keras:"adam_beta_1" default:"0.9" min:"0" below:"1"`
	AdamBeta2       *float64 `keras:"adam_beta_2" default:"0.999" min:"0" below:"1"`
	AdamWeightDecay *float64 `default:"0.004" null:"0" min:"0"`
	AdamLRRatio     *float64 `keras:"adam_lr_ratio" default:"1" min:"0"`
	Epsilon         float64  `default:"1e-7" above:"0"`
	// ExcludeLayers holds regular expressions. A matrix whose path has a match goes to AdamW, and with
	// ExcludeEmbeddings so does one whose path has "embedding" in it.
	ExcludeLayers     []string
	ExcludeEmbeddings *bool `default:"true"`
	// The coefficients and the number of the Newton-Schulz steps that make a matrix orthogonal.
	MuonA    *float64 `keras:"muon_a" default:"3.4445"`
	MuonB    *float64 `keras:"muon_b" default:"-4.775"`
	MuonC    *float64 `keras:"muon_c" default:"2.0315"`
	NSSteps  *int     `keras:"ns_steps" default:"5" min:"0" max:"100"`
	Momentum *float64 `default:"0.95" min:"0" max:"1"`
	Nesterov *bool    `default:"true"`
	// RMSRate is the root mean square that a step is scaled to. 0, which is Keras's None, does not scale.
	RMSRate *float64 `keras:"rms_rate" default:"0.2" null:"0" min:"0"`

	WeightDecay               *float64 `default:"0.004" null:"0" min:"0"`
	ExcludeFromWeightDecay    []string `omit:"zero"`
	ClipNorm                  float64  `keras:"clipnorm" default:"null" min:"0"`
	ClipValue                 float64  `keras:"clipvalue" default:"null" min:"0"`
	GlobalClipNorm            float64  `keras:"global_clipnorm" default:"null" min:"0"`
	UseEMA                    bool
	EMAMomentum               *float64 `default:"0.99" min:"0" max:"1"`
	EMAOverwriteFrequency     int      `default:"null" min:"1"`
	GradientAccumulationSteps int      `default:"null" min:"2"`

	_ struct{} `fixed:"loss_scale_factor=null"`
}

// Slots implements [engine.Optimizer].
func (o *Muon) Slots(weight *engine.Variable) []engine.Slot {
	// A bad pattern is reported by Update, which can return an error.
	if forAdam, _ := codec.Filled(o).leaves(weight); forAdam {
		return []engine.Slot{{Name: momentum}, {Name: velocity}}
	}
	return []engine.Slot{{Name: momentum}}
}

// leaves reports whether a weight is left to AdamW.
func (o *Muon) leaves(weight *engine.Variable) (bool, error) {
	left := len(weight.Shape()) != 2 || *o.ExcludeEmbeddings && strings.Contains(strings.ToLower(weight.Path()), "embedding")
	for _, pattern := range o.ExcludeLayers {
		matched, err := regexp.MatchString(pattern, weight.Path())
		if err != nil {
			return false, err
		}
		left = left || matched
	}
	return left, nil
}

// weightDecayer is a Muon, or an optimizer that embeds one.
type weightDecayer interface {
	weightDecayOf(weight *engine.Variable) float64
}

// weightDecayOf returns which of WeightDecay and AdamWeightDecay applies to a weight.
func (o *Muon) weightDecayOf(weight *engine.Variable) float64 {
	o = codec.Filled(o)
	if forAdam, _ := o.leaves(weight); forAdam {
		return *o.AdamWeightDecay
	}
	return *o.WeightDecay
}

// Update implements [engine.Optimizer].
func (o *Muon) Update(u *engine.Update) engine.Tensor {
	o = codec.Filled(o)
	if _, err := o.leaves(u.Weight); err != nil {
		return engine.Errorf("exclude_layers: %w", err)
	}
	if _, forAdam := u.Slots[velocity]; forAdam {
		u.LearningRate = ops.Multiply(u.LearningRate, *o.AdamLRRatio)
		return (&Adam{Beta1: o.AdamBeta1, Beta2: o.AdamBeta2, Epsilon: o.Epsilon}).Update(u)
	}
	m := store(u, momentum, ops.Add(ops.Multiply(u.Slots[momentum], *o.Momentum), u.Gradient))
	if *o.Nesterov {
		m = ops.Add(u.Gradient, ops.Multiply(*o.Momentum, m))
	}
	rate := u.LearningRate
	if *o.RMSRate != 0 {
		rate = ops.Multiply(rate, math.Sqrt(float64(slices.Max(m.Shape())))**o.RMSRate)
	}
	return ops.Subtract(u.Value, ops.Multiply(rate, o.orthogonal(m)))
}

// orthogonal brings the singular values of a matrix near 1.
func (o *Muon) orthogonal(x engine.Tensor) engine.Tensor {
	if x.Dim(0) > x.Dim(1) {
		return ops.Transpose(o.orthogonal(ops.Transpose(x)))
	}
	x = ops.Divide(x, ops.Add(norm(x), 1e-7))
	for range *o.NSSteps {
		gram := ops.Matmul(x, ops.Transpose(x))
		polynomial := ops.Add(ops.Multiply(*o.MuonB, gram), ops.Multiply(*o.MuonC, ops.Matmul(gram, gram)))
		x = ops.Add(ops.Multiply(*o.MuonA, x), ops.Matmul(polynomial, x))
	}
	return x
}
