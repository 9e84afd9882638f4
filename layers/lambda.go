package layers

import (
	"errors"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
)

func init() {
	codec.MustRegister[engine.Layer](&Lambda{}, codec.Class{
		Module: "keras.layers",
		Encode: func(*codec.Encoder, any) (codec.Value, error) {
			return codec.Value{}, errors.New("a Go function cannot be saved; write it as the Call of a layer type and register that, or save only the weights")
		},
		Decode: func(*codec.Decoder, codec.Value) (any, error) {
			return nil, errors.New("holds Python code, which is never run; write it as a layer in Go, and load with that as the replacement for Lambda")
		},
	})
}

// Lambda applies a Go function that is written in package ops. It has no weights, and a model that
// holds one cannot be saved whole: a layer type of your own, once registered, can.
type Lambda struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	// Function is like a layer's Call: further inputs and the mode come from c.
	Function func(c *engine.Call, x engine.Tensor) engine.Tensor `keras:"-"`
	// Mask gives the mask of the result from the first input. Without it the result has only the mask
	// that Function gave it. [engine.Tensor.Mask] hands on the input's.
	Mask func(x engine.Tensor) engine.Tensor `keras:"-"`

	_ struct{}
}

// Call implements [engine.Layer].
func (l *Lambda) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	if l.Function == nil {
		return engine.Errorf("Function is required")
	}
	outputs := l.Function(c, x).Unpack()
	for i, y := range outputs {
		mask := y.Mask()
		if l.Mask != nil {
			mask = l.Mask(x)
		}
		outputs[i] = y.WithMask(mask)
	}
	return engine.Tuple(outputs...)
}
