package layers

import (
	"errors"
	"fmt"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/literal"
	"github.com/argali-ml/argali/ops"
)

func init() {
	codec.MustRegister[engine.Layer](&Rescaling{}, codec.Class{Module: "keras.layers", Decode: decodeRescaling, AfterEncode: encodeRescalingLists})
}

// Rescaling computes x * Scale + Offset as float32, such as to bring bytes between 0 and 1.
type Rescaling struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	Scale, Offset float64
	// Scales and Offsets stand in place of Scale and Offset, with an element for each channel of the
	// last axis. In a file they are a scale and an offset that are lists.
	Scales, Offsets []float64 `keras:"-"`

	_ struct{}
}

func (l *Rescaling) check() error {
	switch {
	case l.Scale == 0 && l.Scales == nil:
		return errors.New("scale is required, and cannot be 0")
	case l.Scale != 0 && l.Scales != nil || l.Offset != 0 && l.Offsets != nil:
		return errors.New("give Scale or Scales, and Offset or Offsets, not both")
	}
	return nil
}

// Call implements [engine.Layer].
func (l *Rescaling) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	if err := l.check(); err != nil {
		return engine.Errorf("%w", err)
	}
	constant := func(one float64, each []float64) engine.Tensor {
		if each == nil {
			return ops.Scalar(one)
		}
		if n := x.Dim(-1); len(each) != 1 && n >= 0 && n != len(each) {
			return engine.Errorf("has values for %d channels, but got %v", len(each), x)
		}
		return ops.Vector(each...)
	}
	y := ops.Multiply(x, constant(l.Scale, l.Scales))
	if l.Offset == 0 && l.Offsets == nil {
		return y
	}
	return ops.Add(y, constant(l.Offset, l.Offsets))
}

func (l *Rescaling) lists() map[string]*[]float64 {
	return map[string]*[]float64{"scale": &l.Scales, "offset": &l.Offsets}
}

func decodeRescaling(d *codec.Decoder, config codec.Value) (any, error) {
	l := &Rescaling{}
	for key, list := range l.lists() {
		value := config.At(key)
		if number, ok := literal.Number(value); ok {
			config.Set(key, codec.Float(number))
		} else if value.Kind == codec.List || value.Kind == codec.Map {
			var err error
			if *list, err = decodeChannelValues(value); err != nil {
				return l, fmt.Errorf("%s: %w", key, err)
			}
			config.Delete(key)
		}
	}
	if err := d.Decode(config, l); err != nil {
		return l, err
	}
	return l, l.check()
}

func decodeChannelValues(v codec.Value) (list []float64, err error) {
	array, err := literal.Decode(v)
	if err != nil {
		return nil, err
	}
	values, err := engine.Values[float32](array)
	if shape := array.Shape(); shape[len(shape)-1] != len(values) {
		return nil, fmt.Errorf("can vary along the last axis only, but has shape %v", shape)
	}
	for _, value := range values {
		list = append(list, float64(value))
	}
	return list, err
}

func encodeRescalingLists(object any, config *codec.Value) error {
	for key, list := range object.(*Rescaling).lists() {
		if *list == nil {
			continue
		}
		items := make([]codec.Value, len(*list))
		for i, value := range *list {
			items[i] = codec.Float(float64(float32(value)))
		}
		config.Set(key, codec.ListOf(items...))
	}
	return nil
}
