package opnode

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/ops"
)

// maxRank is NumPy's limit.
const maxRank = 32

// operand is a constant, or else one of the node's inputs.
type operand struct {
	constant engine.Tensor
	input    int
	// fitsByte marks a Python int that leaves a uint8 tensor uint8.
	fitsByte bool
}

func resolve(operands []operand, inputs []engine.Tensor) []engine.Tensor {
	tensors := make([]engine.Tensor, len(operands))
	for i, o := range operands {
		switch {
		case o.constant.IsZero():
			tensors[i] = inputs[o.input]
		case o.fitsByte && inputs[0].DType() == engine.Uint8:
			tensors[i] = ops.Cast(o.constant, engine.Uint8)
		default:
			tensors[i] = o.constant
		}
	}
	return tensors
}

// ParseDType returns the dtype that holds the values of one of Keras's.
func ParseDType(name string) (engine.DType, error) {
	switch name {
	case "float16", "bfloat16", "float64":
		return engine.Float32, nil
	case "int8", "int16", "uint16":
		return engine.Int32, nil
	case "uint32":
		return engine.Int64, nil
	}
	var dtype engine.DType
	if dtype.UnmarshalText([]byte(name)) != nil {
		return dtype, fmt.Errorf("the dtype %q is not supported", name)
	}
	return dtype, nil
}

func parseOperand(v codec.Value) (operand, error) {
	if IsTensor(v) {
		input, _ := v.At("config").Int()
		return operand{input: input}, nil
	}
	declared := ""
	if class := v.At("class_name").Text; class == "__numpy__" || class == "__tensor__" {
		declared, v = v.At("config", "dtype").Text, v.At("config", "value")
	}
	shape, elements, err := flatten(v)
	if err != nil {
		return operand{}, err
	}
	dtype := inferDType(elements)
	if declared != "" {
		if dtype, err = ParseDType(declared); err != nil {
			return operand{}, err
		}
	}
	constant := ops.Reshape(vectorOf(elements, dtype), shape...)
	n, whole := v.Int()
	return operand{constant: constant, fitsByte: declared == "" && dtype == engine.Int32 && whole && n >= 0 && n <= math.MaxUint8}, constant.Err()
}

// flatten returns the shape and the elements of nested lists.
func flatten(v codec.Value) (shape []int, elements []codec.Value, err error) {
	elements = []codec.Value{Untuple(v)}
	for len(elements) > 0 && elements[0].Kind == codec.List && len(shape) < maxRank {
		length := len(elements[0].Items)
		var inner []codec.Value
		for _, row := range elements {
			if row.Kind != codec.List || len(row.Items) != length {
				return nil, nil, errors.New("the rows of a constant differ in length")
			}
			inner = append(inner, row.Items...)
		}
		shape, elements = append(shape, length), inner
	}
	if slices.ContainsFunc(elements, func(e codec.Value) bool { return e.Kind == codec.Null || e.Kind == codec.List || e.Kind == codec.Map }) {
		return nil, nil, errors.New("must be a tensor, a number or an array of numbers")
	}
	return shape, elements, nil
}

func inferDType(elements []codec.Value) engine.DType {
	dtype := engine.Bool
	for _, e := range elements {
		n, whole := e.Int()
		switch {
		case e.Kind == codec.String:
			return engine.String
		case e.Kind == codec.Bool:
		case !whole || strings.ContainsAny(e.Text, ".eE"):
			return engine.Float32
		case n < math.MinInt32 || n > math.MaxInt32:
			dtype = engine.Int64
		case dtype == engine.Bool:
			dtype = engine.Int32
		}
	}
	return dtype
}

func vectorOf(elements []codec.Value, dtype engine.DType) engine.Tensor {
	texts, floats, ints := make([]string, len(elements)), make([]float64, len(elements)), make([]int, len(elements))
	for i, e := range elements {
		if e.Kind == codec.Bool && e.Bool {
			e = codec.Int(1)
		} else if e.Kind == codec.Bool {
			e = codec.Int(0)
		}
		var isFloat, isInt bool
		texts[i] = e.Text
		floats[i], isFloat = e.Float()
		ints[i], isInt = e.Int()
		if (dtype == engine.String) != (e.Kind == codec.String) || dtype != engine.String && !isInt && (dtype != engine.Float32 || !isFloat) {
			return engine.Errorf("%q is no value of %v", e.Text, dtype)
		}
	}
	switch dtype {
	case engine.String:
		return ops.Vector(texts...)
	case engine.Float32:
		return ops.Vector(floats...)
	}
	return ops.Cast(ops.Vector(ints...), dtype)
}

// encodeConstant returns a scalar as a Python number, which takes the dtype of the tensor beside it.
func encodeConstant(t engine.Tensor) (codec.Value, error) {
	arrays, err := function.Once(false, function.Step{}, nil, func(*engine.Call, []engine.Tensor) ([]engine.Tensor, error) {
		return []engine.Tensor{t}, nil
	})
	if err != nil {
		return codec.Value{}, err
	}
	a := arrays[0]
	value := nest(a, a.Shape(), 0)
	if len(a.Shape()) == 0 {
		return value, nil
	}
	config := codec.MapOf(codec.F("value", value), codec.F("dtype", codec.Str(a.DType().String())))
	return codec.MapOf(codec.F("class_name", codec.Str("__tensor__")), codec.F("config", config)), nil
}

// nest returns the elements of a from an offset on, as lists of the given shape.
func nest(a *prim.Array, shape prim.Shape, offset int) codec.Value {
	if len(shape) > 0 {
		rows := make([]codec.Value, shape[0])
		for i := range rows {
			rows[i] = nest(a, shape[1:], offset+i*shape[1:].Size())
		}
		return codec.ListOf(rows...)
	}
	switch a.DType() {
	case engine.String:
		return codec.Str(prim.Values[string](a)[offset])
	case engine.Bool:
		return codec.Boolean(prim.Values[bool](a)[offset])
	case engine.Int64:
		return codec.Value{Kind: codec.Number, Text: strconv.FormatInt(prim.Values[int64](a)[offset], 10)}
	case engine.Float32:
		return codec.Float(a.Float64(offset))
	}
	return codec.Int(int(a.Float64(offset)))
}
