package initializers

import (
	"errors"
	"fmt"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/literal"
)

func init() {
	codec.RegisterSchema[Constant](func(g *codec.Generator, s *codec.Schema) *codec.Schema { return s.Allow("value", literal.Schema(g)) })
	register(&Zeros{}, "zeros", "zero")
	register(&Ones{}, "ones", "one")
	register(&Identity{}, "identity", "IdentityInitializer")
	codec.MustRegister[engine.Initializer](&Constant{}, codec.Class{
		Module: module, Aliases: []string{"constant"}, Decode: decodeConstant, AfterEncode: encodeConstantArray,
	})
}

// Zeros makes every element 0.
type Zeros struct{ _ [0]func() }

// Initialize implements [engine.Initializer].
func (*Zeros) Initialize(d *engine.Draw) error {
	clear(d.Values)
	return nil
}

// Ones makes every element 1.
type Ones struct{ _ [0]func() }

// Initialize implements [engine.Initializer].
func (*Ones) Initialize(d *engine.Draw) error {
	fill(d, func() float64 { return 1 })
	return nil
}

// Constant gives a weight known values.
type Constant struct {
	Value float64
	// Array stands in place of Value, as for pretrained embeddings. It is float32, and is broadcast to
	// the weight's shape. In a file it is a value that is a list.
	Array *engine.Array `keras:"-"`

	_ [0]func()
}

// Initialize implements [engine.Initializer].
func (i *Constant) Initialize(d *engine.Draw) error {
	if i.Array == nil {
		fill(d, func() float64 { return i.Value })
		return nil
	}
	if i.Value != 0 {
		return errors.New("Constant: give Value or Array, not both")
	}
	values, err := engine.Values[float32](i.Array)
	if err != nil {
		return fmt.Errorf("Constant: %w", err)
	}
	shape := i.Array.Shape()
	shape = append(slices.Repeat([]int{1}, max(0, len(d.Shape)-len(shape))), shape...)
	if !slices.EqualFunc(shape, d.Shape, func(have, want int) bool { return have == want || have == 1 }) {
		return fmt.Errorf("Constant: an array of shape %v does not fit a weight of shape %v", i.Array.Shape(), d.Shape)
	}
	for at := range d.Values {
		from, stride, rest := 0, 1, at
		for axis, n := range slices.Backward(d.Shape) {
			from += rest % n % shape[axis] * stride
			stride, rest = stride*shape[axis], rest/n
		}
		d.Values[at] = values[from]
	}
	return nil
}

func decodeConstant(d *codec.Decoder, config codec.Value) (_ any, err error) {
	constant := &Constant{}
	value := config.At("value")
	if number, ok := literal.Number(value); ok {
		config.Set("value", codec.Float(number))
	} else if value.Kind == codec.List || value.Kind == codec.Map {
		constant.Array, err = literal.Decode(value)
		config.Delete("value")
	}
	return constant, errors.Join(err, d.Decode(config, constant))
}

func encodeConstantArray(object any, config *codec.Value) error {
	array := object.(*Constant).Array
	if array == nil {
		return nil
	}
	value, err := literal.Encode(array)
	config.Set("value", value)
	return err
}

// Identity makes a matrix that is Gain on its diagonal and 0 elsewhere.
type Identity struct {
	Gain *float64 `default:"1.0"`

	_ [0]func()
}

// Initialize implements [engine.Initializer].
func (i *Identity) Initialize(d *engine.Draw) error {
	if len(d.Shape) != 2 {
		return fmt.Errorf("Identity: needs a matrix, but the weight has shape %v", d.Shape)
	}
	gain := float32(*codec.Filled(i).Gain)
	for row := range min(d.Shape[0], d.Shape[1]) {
		d.Values[row*d.Shape[1]+row] = gain
	}
	return nil
}
