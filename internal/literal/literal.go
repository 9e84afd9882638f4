// Package literal reads and writes the arrays that Keras puts in a config: nested lists, bare or
// wrapped as a NumPy array or a tensor.
package literal

import (
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
)

// Decode reads a number or an array of numbers as float32.
func Decode(v codec.Value) (*engine.Array, error) {
	var shape []int
	for first := bare(v); first.Kind == codec.List; first = bare(first.Items[0]) {
		if shape = append(shape, len(first.Items)); len(first.Items) == 0 {
			return nil, codec.Errorf(v.Pos, "an array must not be empty")
		}
	}
	values, err := flatten(nil, v, shape)
	if err != nil {
		return nil, err
	}
	flat, err := engine.NewArray(values)
	if err != nil {
		return nil, err
	}
	return flat.Reshape(shape...)
}

// Number returns the value of a number, bare or wrapped, and reports whether v is one.
func Number(v codec.Value) (float64, bool) { return bare(v).Float() }

// nested is a list of numbers or of such lists, for the sake of its schema.
type nested []nested

func init() {
	codec.RegisterSchema[nested](func(g *codec.Generator, _ *codec.Schema) *codec.Schema {
		return codec.Listed(codec.Either(codec.Typed("number"), Schema(g)))
	})
}

// Schema admits the lists that [Decode] reads.
func Schema(g *codec.Generator) *codec.Schema { return codec.SchemaFor[nested](g) }

func bare(v codec.Value) codec.Value {
	if slices.Contains([]string{"__numpy__", "__tensor__", "__tuple__"}, v.At("class_name").Text) {
		return v.At("config", "value")
	}
	return v
}

func flatten(values []float32, v codec.Value, shape []int) (_ []float32, err error) {
	if v = bare(v); len(shape) == 0 {
		number, ok := v.Float()
		if !ok {
			return nil, codec.Errorf(v.Pos, "needs a number or an array of numbers")
		}
		return append(values, float32(number)), nil
	}
	if v.Kind != codec.List || len(v.Items) != shape[0] {
		return nil, codec.Errorf(v.Pos, "the rows of an array must have one length, here %d", shape[0])
	}
	for _, item := range v.Items {
		if values, err = flatten(values, item, shape[1:]); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// Encode writes a float32 array as Keras writes a NumPy array.
func Encode(a *engine.Array) (codec.Value, error) {
	values, err := engine.Values[float32](a)
	if err != nil {
		return codec.Value{}, err
	}
	config := codec.MapOf(codec.F("value", nest(values, a.Shape())), codec.F("dtype", codec.Str("float32")))
	return codec.MapOf(codec.F("class_name", codec.Str("__numpy__")), codec.F("config", config)), nil
}

func nest(values []float32, shape []int) codec.Value {
	if len(shape) == 0 {
		return codec.Float(float64(values[0]))
	}
	rows := make([]codec.Value, shape[0])
	for i := range rows {
		rows[i] = nest(values[i*len(values)/len(rows):(i+1)*len(values)/len(rows)], shape[1:])
	}
	return codec.ListOf(rows...)
}
