package codec

import (
	"reflect"
	"sync"
)

// customForm is a type's own way to be decoded and encoded. Either function may be nil.
type customForm struct {
	decode func(*Decoder, Value, reflect.Value) error
	encode func(*Encoder, reflect.Value) (Value, error)
}

var customForms sync.Map // reflect.Type to customForm

func customFormOf(t reflect.Type) customForm {
	stored, _ := customForms.Load(t)
	custom, _ := stored.(customForm)
	return custom
}

// RegisterType gives the type T its own form. A nil function keeps the usual handling in that direction.
// A field's tags still decide what a null there means, so decode sees null only elsewhere.
func RegisterType[T any](decode func(*Decoder, Value) (T, error), encode func(*Encoder, T) (Value, error)) {
	var custom customForm
	if decode != nil {
		custom.decode = func(d *Decoder, v Value, x reflect.Value) error {
			decoded, err := decode(d, v)
			x.Set(reflect.ValueOf(&decoded).Elem())
			return err
		}
	}
	if encode != nil {
		custom.encode = func(e *Encoder, x reflect.Value) (Value, error) {
			held, _ := reflect.TypeAssert[T](x) // a nil interface gives the zero T
			return encode(e, held)
		}
	}
	customForms.Store(reflect.TypeFor[T](), custom)
}
