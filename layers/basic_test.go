package layers_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/argali-ml/argali/initializers"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/kerastest"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/layers/constraints"
	"github.com/argali-ml/argali/layers/regularizers"
	"github.com/argali-ml/argali/ops"
)

// basicCase is a layer that keeps the mask, on float inputs of the given shapes, with one output.
func basicCase[L any, P interface {
	*L
	keras.Layer
}](layer L, output []int, inputs ...[]int) kerastest.Case {
	c := kerastest.Case{New: func() keras.Layer { return P(new(layer)) }, Shapes: [][]int{output}}
	for _, shape := range inputs {
		if c.Inputs = append(c.Inputs, keras.InputOptions{Shape: shape}); len(shape) > 1 {
			c.Mask, c.IgnoresMaskedSteps = kerastest.KeepsMask, true
		}
	}
	return c
}

func mixesSteps(c kerastest.Case) kerastest.Case {
	c.IgnoresMaskedSteps = false
	return c
}

func losesMask(c kerastest.Case) kerastest.Case {
	c.Mask = kerastest.DropsMask
	return mixesSteps(c)
}

func basicCheckAll(t *testing.T, cases ...kerastest.Case) {
	t.Helper()
	for _, c := range cases {
		t.Run(strings.TrimPrefix(fmt.Sprintf("%T", c.New()), "*layers."), func(t *testing.T) { kerastest.Layer(t, c) })
	}
}

var basicSteps, basicImage = []int{5, 4}, []int{3, 2, 4}

const basicActivations = `linear relu relu6 leaky_relu leaky_relu(0.1) elu selu celu gelu silu swish hard_silu hard_swish mish
	sigmoid hard_sigmoid log_sigmoid sparse_sigmoid tanh hard_tanh softsign softplus squareplus sparse_plus exponential
	soft_shrink hard_shrink tanh_shrink softmax log_softmax sparsemax`

func TestActivationLayers(t *testing.T) {
	for name := range strings.FieldsSeq(basicActivations) {
		c := basicCase(layers.Activation{Activation: layers.ActivationName(name)}, []int{6}, []int{6})
		c.Value = func(_ int, r *rand.Rand) float64 { return 3 * r.NormFloat64() }
		t.Run(name, func(t *testing.T) { kerastest.Layer(t, c) })
	}
	basicCheckAll(t,
		basicCase(layers.Activation{Activation: "glu"}, []int{5, 2}, basicSteps),
		basicCase(layers.ReLU{}, basicSteps, basicSteps),
		basicCase(layers.ReLU{MaxValue: new(1.5), NegativeSlope: 0.1, Threshold: 0.3}, basicSteps, basicSteps),
		basicCase(layers.LeakyReLU{}, basicSteps, basicSteps),
		basicCase(layers.PReLU{}, basicSteps, basicSteps),
		basicCase(layers.PReLU{SharedAxes: []int{1, 2}}, basicImage, basicImage),
		basicCase(layers.ELU{Alpha: new(0.5)}, basicSteps, basicSteps),
		basicCase(layers.Softmax{}, basicSteps, basicSteps),
		basicCase(layers.Softmax{Axis: []int{1}}, basicSteps, basicSteps),
		basicCase(layers.Softmax{Axis: []int{1, -1}}, basicImage, basicImage))
}

func TestCoreLayers(t *testing.T) {
	embedding := func(maskZero bool, dtype keras.DType, rule kerastest.MaskRule) kerastest.Case {
		c := basicCase(layers.Embedding{InputDim: 3, OutputDim: 4, MaskZero: maskZero}, []int{keras.None, 4}, []int{keras.None})
		c.Inputs[0].DType, c.Mask = dtype, rule
		return c
	}
	masking := mixesSteps(basicCase(layers.Masking{MaskValue: -1}, basicSteps, basicSteps))
	masking.Mask = kerastest.MakesMask
	square := func(_ *keras.Call, x keras.Tensor) keras.Tensor { return ops.Square(x) }
	lambda, maskedLambda := losesMask(basicCase(layers.Lambda{Function: square}, basicSteps, basicSteps)),
		basicCase(layers.Lambda{Function: square, Mask: keras.Tensor.Mask}, basicSteps, basicSteps)
	lambda.Unsaved, maskedLambda.Unsaved = true, true
	basicCheckAll(t, masking, lambda, maskedLambda,
		embedding(true, keras.Int32, kerastest.MakesMask), embedding(false, keras.Int64, kerastest.DropsMask),
		basicCase(layers.Dense{
			Units: 3, Activation: "tanh", KernelInitializer: &initializers.Orthogonal{}, KernelConstraint: &constraints.MaxNorm{},
			ActivityRegularizer: &regularizers.L2{},
		}, []int{5, 3}, basicSteps),
		losesMask(basicCase(layers.EinsumDense{Equation: "abc,cde->abde", OutputShape: []int{-1, 2, 3}, BiasAxes: "de"}, []int{5, 2, 3}, basicSteps)),
		losesMask(basicCase(layers.EinsumDense{Equation: "abcd,cde->abe", OutputShape: []int{3, 5}, BiasAxes: "b"}, []int{3, 5}, basicImage)),
		losesMask(basicCase(layers.EinsumDense{Equation: "...x,xy->...y", OutputShape: []int{6}, Activation: "gelu"}, []int{3, 2, 6}, basicImage)),
		losesMask(basicCase(layers.EinsumDense{Equation: "ab...,bc->ac...", OutputShape: []int{6}, BiasAxes: "c"}, []int{6, 2, 4}, basicImage)),
		basicCase(layers.Identity{}, basicSteps, basicSteps),
		basicCase(layers.ActivityRegularization{L1: 0.3, L2: 0.2}, basicSteps, basicSteps),
		basicCase(layers.Rescaling{Scale: 0.5, Offset: -1}, basicSteps, basicSteps),
		basicCase(layers.Rescaling{Scales: []float64{1, 2, 0.3, 4}, Offsets: []float64{1, 0, 0, 2}}, basicSteps, basicSteps))
}

func TestNormalizationLayers(t *testing.T) {
	renorm := basicCase(layers.BatchNormalization{Renorm: true, RenormClipping: &layers.RenormClipping{Rmax: new(1.1), Dmax: new(0.1)}}, basicSteps, basicSteps)
	spectral := basicCase(layers.SpectralNormalization{}, []int{5, 3}, basicSteps)
	spectral.New = func() keras.Layer {
		return &layers.SpectralNormalization{Layer: &layers.Dense{Units: 3}, PowerIterations: 2}
	}
	renorm.StopsGradients, spectral.StopsGradients = true, true
	basicCheckAll(t, renorm, spectral,
		basicCase(layers.BatchNormalization{}, basicSteps, basicSteps),
		basicCase(layers.BatchNormalization{Scale: new(false), Synchronized: true}, []int{4}, []int{4}),
		basicCase(layers.BatchNormalization{Axis: 1, Center: new(false), Momentum: new(0.0)}, basicImage, basicImage),
		basicCase(layers.LayerNormalization{}, basicSteps, basicSteps),
		basicCase(layers.LayerNormalization{RMSScaling: true}, basicSteps, basicSteps),
		mixesSteps(basicCase(layers.LayerNormalization{Axis: []int{1, -1}}, basicImage, basicImage)),
		mixesSteps(basicCase(layers.GroupNormalization{Groups: 2}, basicImage, basicImage)),
		mixesSteps(basicCase(layers.GroupNormalization{Groups: -1, Axis: 1}, basicImage, basicImage)),
		losesMask(basicCase(layers.RMSNormalization{}, basicSteps, basicSteps)),
		losesMask(basicCase(layers.RMSNormalization{Axis: []int{1}}, basicSteps, basicSteps)),
		basicCase(layers.UnitNormalization{}, basicSteps, basicSteps),
		basicCase(layers.UnitNormalization{Axis: []int{2, 3}}, basicImage, basicImage))
}

func TestRandomLayers(t *testing.T) {
	volume := []int{4, 2, 3, 2}
	basicCheckAll(t,
		basicCase(layers.Dropout{Rate: 0.4}, basicSteps, basicSteps),
		basicCase(layers.Dropout{Rate: 1}, basicSteps, basicSteps),
		basicCase(layers.Dropout{Rate: 0.4, NoiseShape: []int{-1, 1, 4}, Seed: new(int64(0))}, basicSteps, basicSteps),
		basicCase(layers.SpatialDropout1D{Rate: 0.4}, basicSteps, basicSteps),
		basicCase(layers.SpatialDropout2D{Rate: 0.4}, basicImage, basicImage),
		basicCase(layers.SpatialDropout3D{Rate: 0.4, DataFormat: "channels_first"}, volume, volume),
		basicCase(layers.GaussianNoise{Stddev: 0.5}, basicSteps, basicSteps),
		basicCase(layers.GaussianDropout{Rate: 0.3}, basicSteps, basicSteps),
		basicCase(layers.AlphaDropout{Rate: 0.3}, basicSteps, basicSteps))
}

func TestMergeLayers(t *testing.T) {
	basicCheckAll(t,
		basicCase(layers.Add{}, basicSteps, basicSteps, basicSteps, []int{5, 1}),
		losesMask(basicCase(layers.Add{}, basicSteps, basicSteps, []int{4})),
		mixesSteps(basicCase(layers.Add{}, []int{3, 5, 4}, []int{3, 5, 4}, []int{5, 4})),
		basicCase(layers.Subtract{}, basicSteps, basicSteps, basicSteps),
		basicCase(layers.Multiply{}, basicSteps, basicSteps, basicSteps, basicSteps),
		losesMask(basicCase(layers.Multiply{}, basicSteps, []int{4}, basicSteps)),
		basicCase(layers.Average{}, basicSteps, basicSteps, basicSteps),
		basicCase(layers.Maximum{}, basicSteps, basicSteps, basicSteps, basicSteps),
		losesMask(basicCase(layers.Minimum{}, basicSteps, basicSteps, []int{4})),
		basicCase(layers.Concatenate{}, []int{5, 6}, basicSteps, []int{5, 2}),
		basicCase(layers.Concatenate{Axis: new(1)}, []int{8, 4}, basicSteps, []int{3, 4}),
		basicCase(layers.Concatenate{Axis: new(0)}, []int{4}, []int{4}, []int{4}),
		basicCase(layers.Dot{Axes: []int{1}, Normalize: true}, []int{1}, []int{4}, []int{4}),
		losesMask(basicCase(layers.Dot{Axes: []int{-1}}, []int{5}, basicSteps, []int{4})),
		losesMask(basicCase(layers.Dot{Axes: []int{2, 1}}, []int{3, 4, 5}, basicImage, []int{2, 5})))
}
