package keras

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/wiring"
)

// answerField is a part of a predictor's answer, and the output that fills it.
type answerField struct {
	wiring.Field
	output int
	// classified is set if the field gets the names of classes.
	classified bool
}

func (p *ArrayPredictor) bindAnswers(row reflect.Type) ([]answerField, error) {
	fields, err := insideData.Fields(row)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, out := range p.outputs {
		names = append(names, out.Name)
	}
	tags := slices.Clone(names)
	for _, t := range p.targets {
		if t.Column != "" && !slices.Contains(tags, t.Column) {
			tags = append(tags, t.Column)
		}
	}
	var bound []answerField
	for _, f := range fields {
		a := answerField{Field: f, output: slices.Index(names, f.Column)}
		if a.output < 0 {
			a.output = slices.IndexFunc(p.targets, func(t Target) bool { return t.Column == f.Column })
		}
		if len(f.Path) == 0 && len(names) > 1 {
			return nil, fmt.Errorf("the model has the outputs %q, so its answer needs a struct with such tags, not %v", names, row)
		}
		if len(names) == 1 && (len(f.Path) == 0 || f.Column == onlyTarget) {
			a.output = 0
		}
		if a.output < 0 {
			err = errors.Join(err, fmt.Errorf("%v has a field tagged %q, but the model's outputs are %q%s", row, f.Column, names, codec.Suggest(f.Column, tags)))
			continue
		}
		out := p.outputs[a.output]
		a.classified = f.Type.DType == String && out.DType == Float32 && len(p.targets[a.output].Classes) > 0
		if !a.holds(typeAt(row, f.Path), out) {
			err = errors.Join(err, fmt.Errorf("output %q is %v, whose rows %v cannot hold", out.Name, prim.Type{DType: out.DType, Shape: out.Shape}, typeAt(row, f.Path)))
		}
		if guard.Run(func() error { a.in(reflect.New(row).Elem()); return nil }) != nil {
			err = errors.Join(err, fmt.Errorf("the field of %v for %q cannot be set: it lies behind an unexported pointer", row, f.Column))
		}
		bound = append(bound, a)
	}
	return bound, err
}

// holds reports whether the field, of type t, can take a row of an output without loss.
func (a *answerField) holds(t reflect.Type, out Port) bool {
	if len(out.Shape) == 0 || a.Ready {
		return len(out.Shape) > 0
	}
	if a.classified {
		out.DType, out.Shape = String, classifiedShape(out.Shape)
	}
	if _, fits := conformedShape(out.Shape, batchShapeOf(a.Field)); !fits && (len(out.Shape) != 1 || len(a.Type.Shape) != 1) {
		return false
	}
	for t.Kind() == reflect.Slice || t.Kind() == reflect.Array || t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if zero := reflect.Zero(t); prim.IsInteger(out.DType) {
		width := 8 * prim.Width(out.DType)
		return zero.CanInt() && t.Bits() >= max(width, 16) || zero.CanUint() && out.DType == Uint8
	}
	return a.Type.DType == out.DType
}

// classifiedShape drops the axis of the classes.
func classifiedShape(shape prim.Shape) prim.Shape { return shape[:max(1, len(shape)-1)] }

// prepare returns the values for the field in a chunk of so many rows.
func (a *answerField) prepare(p *ArrayPredictor, out *prim.Array, rows int) (*prim.Array, error) {
	if err := p.checkRows(a.output, out, rows); err != nil || !a.classified {
		return out, err
	}
	names, err := p.targets[a.output].Classify((*Array)(out))
	if err != nil {
		return nil, fmt.Errorf("output %q: %w", p.outputs[a.output].Name, err)
	}
	return prim.Wrap(names, classifiedShape(out.Shape())), nil
}

// in returns the field in an answer, and makes the structs on the way to it.
func (a *answerField) in(answer reflect.Value) reflect.Value {
	for _, i := range a.Path {
		answer = pointee(answer).Field(i)
	}
	return answer
}

func pointee(v reflect.Value) reflect.Value {
	if v.Kind() == reflect.Pointer && v.IsNil() {
		v.Set(reflect.New(v.Type().Elem()))
	}
	return reflect.Indirect(v)
}

// set fills the field of an answer from a row of out.
func (a *answerField) set(answer reflect.Value, out *prim.Array, row int) error {
	field, shape := a.in(answer), out.Shape()[1:]
	if a.Ready {
		own := prim.NewArray(out.DType(), shape)
		copyElements(own, 0, out, row*own.Size(), own.Size())
		field.Set(reflect.ValueOf((*Array)(own)))
		return nil
	}
	if !setValues(field, out, row*shape.Size(), shape) {
		return fmt.Errorf("the answer has rows of shape %v, which %v cannot hold", shape, field.Type())
	}
	return nil
}

// setValues fills v with the block of out that starts at the given element, and reports whether that fits.
func setValues(v reflect.Value, out *prim.Array, at int, shape prim.Shape) bool {
	length := 1
	if len(shape) > 0 {
		length, shape = shape[0], shape[1:]
	}
	switch v.Kind() {
	case reflect.Slice:
		v.Grow(length)
		v.SetLen(length)
	case reflect.Array:
	default:
		setValue(pointee(v), out, at)
		return length == 1
	}
	if v.Len() != length {
		return false
	}
	if v.Type().Elem() == reflect.TypeFor[float32]() {
		reflect.Copy(v, reflect.ValueOf(out.Floats()[at:at+length]))
		return shape.Size() == 1
	}
	for i := range length {
		if !setValues(v.Index(i), out, at+i*shape.Size(), shape) {
			return false
		}
	}
	return true
}

func setValue(v reflect.Value, out *prim.Array, at int) {
	switch dtype := out.DType(); {
	case dtype == String:
		v.SetString(prim.Values[string](out)[at])
	case dtype == Bool:
		v.SetBool(prim.Values[bool](out)[at])
	case dtype == Float32:
		v.SetFloat(out.Float64(at))
	case dtype == Int64:
		v.SetInt(prim.Values[int64](out)[at])
	case v.CanInt():
		v.SetInt(int64(out.Float64(at)))
	default:
		v.SetUint(uint64(out.Float64(at)))
	}
}
