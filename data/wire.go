package data

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/prim"
)

// A wire turns the values of one Go type into bytes and back. encoding/gob would do, but that it turns
// a pointer to 0 into nil, which means missing, and drops unexported fields without a word.
type wire struct {
	// description is the same for types that are written alike.
	description string
	put         func(to []byte, value reflect.Value) []byte
	// get sets a value that is zero so far.
	get func(from *wireBytes, value reflect.Value)
}

var errDamaged = errors.New("the bytes are damaged")

func (w wire) decode(bytes []byte, value reflect.Value) error {
	from := wireBytes{rest: bytes}
	if w.get(&from, value); from.damaged || len(from.rest) > 0 {
		return errDamaged
	}
	return nil
}

// wireBytes is what is left to decode. Once it is damaged it gives zeros.
type wireBytes struct {
	rest    []byte
	damaged bool
}

func (b *wireBytes) fail() { b.rest, b.damaged = nil, true }

func (b *wireBytes) number() uint64 {
	n, size := binary.Uvarint(b.rest)
	if size <= 0 {
		b.fail()
		return 0
	}
	b.rest = b.rest[size:]
	return n
}

// room returns n if that many values of at least width bytes can follow, and otherwise 0.
func (b *wireBytes) room(n uint64, width int) int {
	if n > uint64(len(b.rest)/width) {
		b.fail()
		return 0
	}
	return int(n)
}

func (b *wireBytes) take(n int) []byte {
	taken := b.rest[:n]
	b.rest = b.rest[n:]
	return taken
}

func (b *wireBytes) text() string { return string(b.take(b.room(b.number(), 1))) }

func putText(to []byte, text string) []byte {
	return append(binary.AppendUvarint(to, uint64(len(text))), text...)
}

// wireOf returns the wire of t, which lies in the outer types. Each value takes a byte at least.
func wireOf(t reflect.Type, outer []reflect.Type) (wire, error) {
	if slices.Contains(outer, t) {
		return wire{}, fmt.Errorf("%v contains itself, and cannot be stored", t)
	}
	path := append(slices.Clip(outer), t)
	switch kind := t.Kind(); {
	case t == arrayType:
		return nilable(wire{"array", putArray, getArray}), nil
	case kind == reflect.Struct:
		return structWire(t, path)
	case kind == reflect.Map:
		key, keyErr := wireOf(t.Key(), path)
		item, err := wireOf(t.Elem(), path)
		return nilable(mapWire(t, key, item)), errors.Join(keyErr, err)
	case kind == reflect.Pointer:
		item, err := wireOf(t.Elem(), path)
		return nilable(wire{"*" + item.description,
			func(to []byte, v reflect.Value) []byte { return item.put(to, v.Elem()) },
			func(from *wireBytes, v reflect.Value) { v.Set(reflect.New(t.Elem())); item.get(from, v.Elem()) },
		}), err
	case kind == reflect.Slice:
		item, err := wireOf(t.Elem(), path)
		return nilable(listWire(t, item)), err
	case kind == reflect.Array:
		item, err := wireOf(t.Elem(), path)
		return listWire(t, item), err
	}
	return scalarWire(t)
}

func scalarWire(t reflect.Type) (wire, error) {
	w := wire{description: t.Kind().String()}
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.String:
		w.put = func(to []byte, v reflect.Value) []byte { return putText(to, v.String()) }
		w.get = func(from *wireBytes, v reflect.Value) { v.SetString(from.text()) }
	case t.Kind() == reflect.Bool:
		w.put = func(to []byte, v reflect.Value) []byte { return putFlag(to, v.Bool()) }
		w.get = func(from *wireBytes, v reflect.Value) { v.SetBool(from.number() != 0) }
	case zero.CanInt():
		w.put = func(to []byte, v reflect.Value) []byte { return binary.AppendUvarint(to, uint64(v.Int())) }
		w.get = func(from *wireBytes, v reflect.Value) { v.SetInt(int64(from.number())) }
	case zero.CanUint():
		w.put = func(to []byte, v reflect.Value) []byte { return binary.AppendUvarint(to, v.Uint()) }
		w.get = func(from *wireBytes, v reflect.Value) { v.SetUint(from.number()) }
	case t.Kind() == reflect.Float32:
		w.put = func(to []byte, v reflect.Value) []byte {
			return binary.AppendUvarint(to, uint64(math.Float32bits(float32(v.Float()))))
		}
		w.get = func(from *wireBytes, v reflect.Value) {
			v.SetFloat(float64(math.Float32frombits(uint32(from.number()))))
		}
	case t.Kind() == reflect.Float64:
		w.put = func(to []byte, v reflect.Value) []byte { return binary.AppendUvarint(to, math.Float64bits(v.Float())) }
		w.get = func(from *wireBytes, v reflect.Value) { v.SetFloat(math.Float64frombits(from.number())) }
	default:
		return w, fmt.Errorf("a value of type %v cannot be stored", t)
	}
	return w, nil
}

func putFlag(to []byte, flag bool) []byte {
	if flag {
		return append(to, 1)
	}
	return append(to, 0)
}

func nilable(w wire) wire {
	return wire{w.description,
		func(to []byte, v reflect.Value) []byte {
			if to = putFlag(to, !v.IsNil()); v.IsNil() {
				return to
			}
			return w.put(to, v)
		},
		func(from *wireBytes, v reflect.Value) {
			if from.number() != 0 {
				w.get(from, v)
			}
		},
	}
}

// listWire is for slices and arrays.
func listWire(t reflect.Type, item wire) wire {
	description, isBytes := "[]"+item.description, t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8
	if t.Kind() == reflect.Array {
		description = fmt.Sprintf("[%d]%s", t.Len(), item.description)
	}
	return wire{description,
		func(to []byte, v reflect.Value) []byte {
			if to = binary.AppendUvarint(to, uint64(v.Len())); isBytes {
				return append(to, v.Bytes()...)
			}
			for i := range v.Len() {
				to = item.put(to, v.Index(i))
			}
			return to
		},
		func(from *wireBytes, v reflect.Value) {
			if n := from.room(from.number(), 1); t.Kind() == reflect.Slice {
				v.Set(reflect.MakeSlice(t, n, n))
			}
			if isBytes {
				copy(v.Bytes(), from.take(v.Len()))
				return
			}
			for i := range v.Len() {
				item.get(from, v.Index(i))
			}
		},
	}
}

func mapWire(t reflect.Type, key, item wire) wire {
	return wire{"map[" + key.description + "]" + item.description,
		func(to []byte, v reflect.Value) []byte {
			to = binary.AppendUvarint(to, uint64(v.Len()))
			for k, value := range v.Seq2() {
				to = item.put(key.put(to, k), value)
			}
			return to
		},
		func(from *wireBytes, v reflect.Value) {
			v.Set(reflect.MakeMap(t))
			for range from.room(from.number(), 2) {
				k, value := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
				key.get(from, k)
				item.get(from, value)
				v.SetMapIndex(k, value)
			}
		},
	}
}

func structWire(t reflect.Type, path []reflect.Type) (wire, error) {
	if name := hiddenField(t); name != "" {
		return wire{}, fmt.Errorf("%v has the unexported field %s, which cannot be stored", t, name)
	}
	var at []int
	var fields []wire
	var descriptions []string
	for f := range t.Fields() {
		if f.Name == "_" {
			continue
		}
		w, err := wireOf(f.Type, path)
		if err != nil {
			return wire{}, fmt.Errorf("field %s of %v: %w", f.Name, t, err)
		}
		at, fields, descriptions = append(at, f.Index[0]), append(fields, w), append(descriptions, f.Name+" "+w.description)
	}
	return wire{"{" + strings.Join(descriptions, ";") + "}",
		func(to []byte, v reflect.Value) []byte {
			to = append(to, 0) // so that an empty struct has a byte too
			for i, w := range fields {
				to = w.put(to, v.Field(at[i]))
			}
			return to
		},
		func(from *wireBytes, v reflect.Value) {
			from.number()
			for i, w := range fields {
				w.get(from, v.Field(at[i]))
			}
		},
	}, nil
}

func putArray(to []byte, v reflect.Value) []byte {
	a := raw(v.Interface().(*engine.Array))
	to = binary.AppendUvarint(putText(to, a.DType().String()), uint64(len(a.Shape())))
	for _, n := range a.Shape() {
		to = binary.AppendUvarint(to, uint64(n))
	}
	if a.DType() != prim.String {
		return append(to, a.Bytes()...)
	}
	for _, text := range prim.Values[string](a) {
		to = putText(to, text)
	}
	return to
}

func getArray(from *wireBytes, v reflect.Value) {
	var dtype prim.DType
	if dtype.UnmarshalText([]byte(from.text())) != nil {
		from.fail()
	}
	shape, size, width := make(prim.Shape, from.room(from.number(), 1)), 1, 1
	for axis := range shape {
		shape[axis] = int(min(from.number(), math.MaxInt))
		size = cappedProduct(size, shape[axis])
	}
	if dtype != prim.String {
		width = prim.Width(dtype)
	}
	if from.room(uint64(size), width); from.damaged {
		return
	}
	a := prim.NewArray(dtype, shape)
	v.Set(reflect.ValueOf((*engine.Array)(a)))
	if dtype != prim.String {
		copy(a.Bytes(), from.take(size*width))
		return
	}
	texts := prim.Values[string](a)
	for i := range texts {
		texts[i] = from.text()
	}
}
