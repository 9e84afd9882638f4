package layers

import (
	"math"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/literal"
	"github.com/argali-ml/argali/ops"
)

func init() {
	codec.MustRegister[engine.Layer](&Masking{}, codec.Class{Module: "keras.layers", BeforeDecode: func(config *codec.Value) error {
		if value := config.At("mask_value"); value.Kind == codec.Map {
			if number, ok := literal.Number(value); ok {
				config.Set("mask_value", codec.Float(number))
			}
		}
		return nil
	}})
}

// Masking masks, and makes 0, the steps at which all features equal MaskValue.
type Masking struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	MaskValue float64

	_ struct{}
}

// Call implements [engine.Layer].
func (l *Masking) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	if math.IsNaN(l.MaskValue) {
		return engine.Errorf("mask_value is NaN, which equals nothing; pad with a number")
	}
	kept := ops.Any(ops.NotEqual(x, l.MaskValue), -1)
	return ops.Where(ops.ExpandDims(kept, -1), x, 0).WithMask(kept)
}
