package layers

import (
	"fmt"
	"strconv"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/token"
	"github.com/argali-ml/argali/ops"
)

func init() {
	codec.MustRegister[engine.Layer](&Hashing{}, codec.Class{Module: "keras.layers", BeforeDecode: spellMaskValue, AfterEncode: numberMaskValue})
	codec.MustRegister[engine.Layer](&HashedCrossing{}, codec.Class{Module: "keras.layers", BeforeDecode: dropIntegerDType})
}

// Hashing puts each string or whole number into one of NumBins bins, the same one as Keras does. It needs no
// vocabulary, at the price that values share bins. The output modes are those of [CategoryEncoding], and int.
type Hashing struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	NumBins int `required:"true" min:"1"`
	// MaskValue has bin 0 to itself. For numbers it is their digits, such as "0".
	MaskValue *string
	// Salt, one number or two, is the key for SipHash. Without it the hash is FarmHash.
	Salt       []int
	OutputMode string `default:"int" oneof:"int one_hot multi_hot count"`

	_ struct{} `fixed:"sparse=false"`

	numberMask *int64 // MaskValue, if the layer was built for numbers
}

// Build implements [engine.Builder].
func (l *Hashing) Build(b *engine.Build) error {
	if l.MaskValue == nil || b.Input().DType() == engine.String {
		return nil
	}
	mask, err := strconv.ParseInt(*l.MaskValue, 10, 64)
	if err != nil || token.Text(mask) != *l.MaskValue {
		return fmt.Errorf("mask_value must be a whole number, as the input is %v, not %q", b.Input(), *l.MaskValue)
	}
	l.numberMask = &mask
	return nil
}

// Call implements [engine.Layer].
func (l *Hashing) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	hasher, err := token.NewHasher(l.Salt)
	if err != nil {
		return engine.Errorf("%w", err)
	}
	bins := internals.Apply(token.Hash{Hasher: hasher, Bins: l.NumBins, Mask: l.MaskValue}, widenIntegers(x))
	return encodeIDs(bins, codec.Filled(l).OutputMode, l.NumBins)
}

func widenIntegers(x engine.Tensor) engine.Tensor {
	if prim.IsInteger(x.DType()) {
		return ops.Cast(x, engine.Int64)
	}
	return x
}

func spellMaskValue(config *codec.Value) error {
	if mask := config.At("mask_value"); mask.Kind == codec.Number {
		if whole, ok := mask.Int(); ok {
			mask.Text = strconv.Itoa(whole)
		}
		config.Set("mask_value", codec.Str(mask.Text))
	}
	return dropIntegerDType(config)
}

func numberMaskValue(object any, config *codec.Value) error {
	mask := object.(*Hashing).numberMask
	if mask == nil {
		return nil
	}
	number, err := codec.FromAny(*mask)
	config.Set("mask_value", number)
	return err
}

// dropIntegerDType accepts the dtype that Keras gives a layer whose outputs are ids.
func dropIntegerDType(config *codec.Value) error {
	policy := config.At("dtype")
	if policy.Kind == codec.Map {
		policy = policy.At("config", "name")
	}
	if policy.Text == "int64" || policy.Text == "int32" {
		config.Delete("dtype")
	}
	return nil
}

// HashedCrossing puts each combination of its inputs into one of NumBins bins, the same one as Keras does.
// It takes two or more inputs, each with one string or integer a row.
type HashedCrossing struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	NumBins    int    `required:"true" min:"1"`
	OutputMode string `default:"int" oneof:"int one_hot"`

	_ struct{} `fixed:"sparse=false"`
}

// Call implements [engine.Layer].
func (l *HashedCrossing) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	inputs := c.Inputs()
	for i, in := range inputs {
		if len(inputs) < 2 || in.Rank() != x.Rank() || in.Rank() != 1 && (in.Rank() != 2 || in.Dim(1) != 1) {
			return engine.Errorf("needs two or more inputs with one value a row, but got %v", inputs)
		}
		inputs[i] = widenIntegers(in)
	}
	return encodeIDs(internals.Apply(token.Cross{Bins: l.NumBins}, inputs...), codec.Filled(l).OutputMode, l.NumBins)
}
