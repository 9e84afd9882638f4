package layers

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/ops"
)

func init() { codec.RegisterType(decodeActivationName, encodeActivationName) }

// ActivationName is one of Keras's activation functions. Empty is the layer's default.
//
//	linear  relu  relu6  leaky_relu  elu  selu  celu  gelu  silu (swish)  hard_silu (hard_swish)  mish  glu
//	sigmoid  hard_sigmoid  log_sigmoid  sparse_sigmoid  tanh  hard_tanh  softsign
//	softplus  squareplus  sparse_plus  exponential  soft_shrink  hard_shrink  tanh_shrink
//	softmax  log_softmax  sparsemax
//
// "leaky_relu" has a slope of 0.2. Another is written as "leaky_relu(0.1)", which Keras's files
// hold as a LeakyReLU layer in the place of a name.
type ActivationName string

// apply takes empty for "linear", so a layer with another default reads the name through codec.Filled.
func (name ActivationName) apply(x engine.Tensor) engine.Tensor {
	if name == "" || name == "linear" || x.Err() != nil {
		return x
	}
	function, err := name.function()
	if err != nil {
		return engine.Errorf("%w", err)
	}
	return function(ops.Cast(x, engine.Float32))
}

func (name ActivationName) function() (func(engine.Tensor) engine.Tensor, error) {
	if function, ok := activationFunctions[name]; ok {
		return function, nil
	}
	if slope, ok := name.leakySlope(); ok {
		return func(x engine.Tensor) engine.Tensor { return leakyRelu(x, slope) }, nil
	}
	if name == "threshold" {
		return nil, fmt.Errorf("activation %q needs arguments; use a ReLU layer with a threshold", name)
	}
	var known []string
	for _, other := range slices.Sorted(maps.Keys(activationFunctions)) {
		known = append(known, string(other))
	}
	return nil, fmt.Errorf("unknown activation %q%s", name, cmp.Or(codec.Suggest(string(name), known), "; choose from "+strings.Join(known, ", ")))
}

func (name ActivationName) leakySlope() (float64, bool) {
	text, opened := strings.CutPrefix(string(name), "leaky_relu(")
	text, closed := strings.CutSuffix(text, ")")
	slope, err := strconv.ParseFloat(text, 64)
	return slope, opened && closed && err == nil && slope >= 0 && !math.IsInf(slope, 0)
}

func encodeActivationName(_ *codec.Encoder, name ActivationName) (codec.Value, error) {
	if slope, ok := name.leakySlope(); ok {
		return new(codec.Encoder).Object(&LeakyReLU{NegativeSlope: &slope})
	}
	if name == "" {
		return codec.Value{}, nil
	}
	_, err := name.function()
	return codec.Str(string(name)), err
}

func decodeActivationName(_ *codec.Decoder, v codec.Value) (ActivationName, error) {
	name := ActivationName(v.Text)
	switch module := v.At("module").Text; {
	case v.Kind == codec.Null:
		return "linear", nil
	case v.Kind == codec.String:
	case v.Kind != codec.Map:
		return "", fmt.Errorf("an activation must be a name, such as relu, not %s", v.JSON())
	case v.At("class_name").Text == "__lambda__" || v.At("config", "class_name").Text == "__lambda__":
		return "", fmt.Errorf("the activation is a Python lambda, which is never run; %s", activationAdvice)
	case v.At("class_name").Text != "function":
		return activationOfLayer(v)
	case module == "keras.activations" || strings.HasPrefix(module, "keras.src.activations"):
		name = ActivationName(v.At("config").Text)
	default:
		return "", fmt.Errorf("the activation is the Python function %s of %q, which is never run; %s", v.At("config").JSON(), module, activationAdvice)
	}
	_, err := name.function()
	return name, err
}

const activationAdvice = "use one of Keras's names, or a layer of its own after this one"

// activationOfLayer finds the name for what a layer in the place of an activation computes.
func activationOfLayer(v codec.Value) (ActivationName, error) {
	layer, err := codec.DecodeAs[engine.Layer](nil, v)
	if err != nil {
		return "", err
	}
	leaky := func(slope float64) ActivationName { return ActivationName(fmt.Sprintf("leaky_relu(%v)", slope)) }
	switch l := layer.(type) {
	case *Activation:
		return l.Activation, nil
	case *LeakyReLU:
		return leaky(*codec.Filled(l).NegativeSlope), nil
	case *ReLU:
		switch {
		case l.Threshold != 0:
		case l.MaxValue == nil && l.NegativeSlope == 0:
			return "relu", nil
		case l.MaxValue == nil:
			return leaky(l.NegativeSlope), nil
		case *l.MaxValue == 6 && l.NegativeSlope == 0:
			return "relu6", nil
		}
	case *ELU:
		if *codec.Filled(l).Alpha == 1 {
			return "elu", nil
		}
	case *Softmax:
		if slices.Equal(codec.Filled(l).Axis, []int{-1}) {
			return "softmax", nil
		}
	}
	class, _ := codec.ClassOf(layer)
	return "", fmt.Errorf("the activation is a %s layer that no name stands for; %s", class.Name, activationAdvice)
}
