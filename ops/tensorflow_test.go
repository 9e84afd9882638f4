package ops_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/prim"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/ops"
	"github.com/argali-ml/argali/ops/host"
)

// tensorFlowCase is what tools/fixtures/tensorflow_ops.py records.
type tensorFlowCase struct {
	Op, DType                         string
	Gradients, Upper, Adjoint, Narrow bool
	Bits                              int
	Axes                              []int
	Operands, Results                 []textArray
}

type textArray struct {
	DType  string
	Shape  prim.Shape
	Values []string
}

func dtypeNamed(name string) engine.DType {
	dtype := engine.Float32
	for dtype.String() != name {
		dtype++
	}
	return dtype
}

func (a textArray) array() *prim.Array {
	return [...]func(textArray) *prim.Array{
		engine.Float32: scanned[float32], engine.Int32: scanned[int32], engine.Int64: scanned[int64], engine.Uint8: scanned[uint8],
		engine.Bool: scanned[bool], engine.Uint32: scanned[uint32], engine.Uint64: scanned[uint64],
		engine.String: func(a textArray) *prim.Array { return prim.Wrap(a.Values, a.Shape) },
	}[dtypeNamed(a.DType)](a)
}

func scanned[T prim.Element](a textArray) *prim.Array {
	values := make([]T, len(a.Values))
	for i, text := range a.Values {
		kit.Must(fmt.Sscan(text, &values[i]))
	}
	return prim.Wrap(values, a.Shape)
}

func (c tensorFlowCase) compute(in []ops.Tensor) []ops.Tensor {
	var y, sizes ops.Tensor
	switch c.Op {
	case "sigmoid":
		y = ops.SigmoidCrossentropyWithLogits(in[0], in[1])
	case "softmax":
		y = ops.SoftmaxCrossentropyWithLogits(in[0], in[1])
	case "sparse":
		y = ops.SparseSoftmaxCrossentropyWithLogits(in[0], in[1])
	case "l2_normalize":
		y = ops.Normalize(in[0], 1e-6, c.Axes...)
	case "difference":
		y, sizes = host.SetDifference(in[0], in[1])
	case "intersection":
		y, sizes = host.SetIntersection(in[0], in[1])
	case "union":
		y, sizes = host.SetUnion(in[0], in[1])
	case "triangular_solve":
		y = host.TriangularSolve(in[0], in[1], host.Triangle{Upper: c.Upper, Adjoint: c.Adjoint})
	case "bitcast":
		y = host.Bitcast(in[0], dtypeNamed(c.DType))
	case "cast":
		y = ops.Cast(in[0], dtypeNamed(c.DType))
	case "fill":
		y = ops.Fill(in[0], in[1])
	case "fake_quant":
		y = ops.FakeQuantize(in[0], in[1], in[2], ops.Quantization{Bits: c.Bits, NarrowRange: c.Narrow})
	}
	switch last := len(in) - 1; {
	case c.Gradients:
		floats := slices.DeleteFunc(slices.Clone(in[:last]), func(x ops.Tensor) bool { return x.DType() != engine.Float32 })
		return append([]ops.Tensor{y}, ops.Gradients(ops.Multiply(y, in[last]), floats...)...)
	case !sizes.IsZero():
		return []ops.Tensor{y, sizes}
	}
	return []ops.Tensor{y}
}

func (c tensorFlowCase) run(unknown bool) ([]*prim.Array, error) {
	var inputs []function.Input
	var arrays []*prim.Array
	for i, operand := range c.Operands {
		// A first axis of 1 keeps the operands from sharing a batch size.
		a := operand.array()
		a = a.Reshaped(slices.Concat(prim.Shape{1}, a.Shape()))
		typ := prim.Type{DType: a.DType(), Shape: slices.Clone(a.Shape())}
		for axis := range operand.Shape {
			if unknown && c.Op != "fill" {
				typ.Shape[1+axis] = prim.Unknown
			}
		}
		inputs, arrays = append(inputs, function.Input{Name: fmt.Sprint("operand ", i), Type: typ}), append(arrays, a)
	}
	f, err := function.Trace(inputs, false, func(_ *engine.Call, in []ops.Tensor) ([]ops.Tensor, error) {
		for i, x := range in {
			in[i] = ops.Squeeze(x, 0)
		}
		return c.compute(in), nil
	})
	if err != nil {
		return nil, err
	}
	return f.Run(function.NewCPU(1), function.Step{}, arrays)
}

func TestOpsMatchTensorFlow(t *testing.T) {
	var cases []tensorFlowCase
	kit.Check(t, json.Unmarshal(kit.Must(os.ReadFile("testdata/tensorflow.json")), &cases))
	if len(cases) == 0 {
		t.Fatal("no cases")
	}
	for number, c := range cases {
		for _, unknown := range []bool{false, true} {
			name := fmt.Sprintf("case %d, %s, unknown dimensions %v", number, c.Op, unknown)
			results, err := c.run(unknown)
			if err != nil || len(results) != len(c.Results) {
				t.Errorf("%s: %d results for %d: %v", name, len(results), len(c.Results), err)
				continue
			}
			for i, got := range results {
				switch want := c.Results[i].array(); {
				case !got.Type().Equal(want.Type()):
					t.Errorf("%s: result %d is %v, TensorFlow gives %v", name, i, got.Type(), want.Type())
				case got.DType() == engine.String:
					if !slices.Equal(prim.Values[string](got), c.Results[i].Values) {
						t.Errorf("%s: %q, TensorFlow gives %q", name, prim.Values[string](got), c.Results[i].Values)
					}
				case c.Gradients && (c.Op != "fake_quant" || i > 0):
					kit.WantClose(t, fmt.Sprintf("%s: result %d", name, i), got.Floats(), want.Floats(), 2e-6)
				case !slices.Equal(got.Bytes(), want.Bytes()):
					t.Errorf("%s: result %d has the bytes % x, TensorFlow gives %v", name, i, got.Bytes(), c.Results[i].Values)
				}
			}
		}
	}
}

func evaluate(x ops.Tensor) (*prim.Array, error) {
	out, err := function.Once(false, function.Step{}, nil, func(*engine.Call, []ops.Tensor) ([]ops.Tensor, error) { return []ops.Tensor{x}, nil })
	if err != nil {
		return nil, err
	}
	return out[0], nil
}

func TestTensorFlowsOpsRefuseMistakes(t *testing.T) {
	x, bits := ops.Ones(2, 3), ops.Vector[uint32](1, 2)
	union := func(a, b ops.Tensor) ops.Tensor {
		members, _ := host.SetUnion(a, b)
		return members
	}
	square := ops.Ones(2, 2)
	slope := ops.Gradients(host.TriangularSolve(square, x, host.Triangle{}), square)[0]
	for want, result := range map[string]ops.Tensor{
		"need labels of shape (2, 3), not (2, 1)": ops.SigmoidCrossentropyWithLogits(ops.Ones(2, 1), x),
		"need labels of shape (2, 3), not (2,)":   ops.SoftmaxCrossentropyWithLogits(ops.Ones(2), x),
		"need labels of shape (2,), not (2, 3)":   ops.SparseSoftmaxCrossentropyWithLogits(x, x),
		"label is 3":                              ops.SparseSoftmaxCrossentropyWithLogits(ops.Vector(0, 3), x),
		"must be a scalar":                        ops.Fill(ops.Vector(2), x),
		"vector of int32 or int64":                ops.Fill(ops.Vector(2.0), ops.Scalar(1)),
		"dimension 1 of the shape is -1":          ops.Fill(ops.Vector(2, -1), ops.Scalar(1)),
		"dimension 0 of the shape is -2":          ops.Fill(ops.Negative(ops.Vector(2)), ops.Scalar(1)),
		"more than 2147483647 elements":           ops.Fill(ops.Abs(ops.Vector(1<<20, 1<<20)), ops.Scalar(1)),
		"from 2 to 16, not 17":                    ops.FakeQuantize(x, 0, 1, ops.Quantization{Bits: 17}),
		"or infinite is 2, but must be 0":         ops.FakeQuantize(x, 0, ops.Vector(math.Inf(1), 1, -1), ops.Quantization{}),
		"epsilon must be at least 0, not -1":      ops.Normalize(x, -1),
		"label is 0.2, but":                       ops.SparseSoftmaxCrossentropyWithLogits(ops.Vector(0, 0.2), x),
		"are empty, reversed":                     ops.FakeQuantize(x, 1, -1, ops.Quantization{}),
		"uint8 or strings, the same on both":      union(x, x),
		"agree in all but their last axes":        union(ops.Reshape(ops.Arange(4), 2, 2), ops.Arange(2)),
		"needs square matrices":                   host.TriangularSolve(x, x, host.Triangle{}),
		"do not broadcast":                        host.TriangularSolve(ops.Ones(2, 2, 2), ops.Ones(3, 2, 2), host.Triangle{}),
		"TriangularSolveGradient has no gradient": ops.Gradients(slope, square)[0],
		"takes 2 of float32 along the last axis":  host.Bitcast(x, engine.Uint64),
		"numbers on both sides, not bool":         host.Bitcast(x, engine.Bool),
		"needs numbers, not uint32":               ops.Add(bits, bits),
		"cannot convert uint32 to string":         ops.Cast(bits, engine.String),
	} {
		_, err := evaluate(result)
		kit.WantError(t, err, want)
	}
}

func TestFillKnowsAConstantShape(t *testing.T) {
	if got := ops.Fill(ops.Vector(2, 3), ops.Scalar("a")).String(); got != "string(2, 3)" {
		t.Errorf("got %s", got)
	}
}

func TestBitPatternsMoveCompareAndSaturate(t *testing.T) {
	bits := ops.Vector[uint64](math.MaxUint64, math.MaxUint64-1, 7)
	moved := ops.Concatenate(0, ops.Take(bits, ops.Vector(1), 0), ops.Pad(ops.Where(ops.Equal(bits, ops.Scalar[uint64](math.MaxUint64)), ops.Flip(bits, 0), bits), [2]int{0, 1}))
	if got := prim.Values[uint64](kit.Must(evaluate(moved))); !slices.Equal(got, []uint64{math.MaxUint64 - 1, 7, math.MaxUint64 - 1, 7, 0}) {
		t.Errorf("moved: %v", got)
	}
	cast := ops.Cast(ops.Vector(-1, math.NaN(), 5e9), engine.Uint32)
	if got := prim.Values[uint32](kit.Must(evaluate(cast))); !slices.Equal(got, []uint32{0, 0, math.MaxUint32}) {
		t.Errorf("cast: %v", got)
	}
}

func TestAnIntTakesTheDTypeOfABitPattern(t *testing.T) {
	for _, bits := range []ops.Tensor{ops.Vector[uint32](1<<31, 7), ops.Vector[uint64](1<<63, 7)} {
		got := kit.Must(evaluate(ops.Where(ops.Equal(bits, 7), bits, 3)))
		if got.DType() != bits.DType() || got.Float64(0) != 3 || got.Float64(1) != 7 {
			t.Errorf("%v: % x", got.Type(), got.Bytes())
		}
	}
}

// An op on floats must convert before it negates or squares, which wraps around in an integer.
func TestOpsOnFloatsConvertIntegersFirst(t *testing.T) {
	small := ops.Vector[uint8](0, 2, 200)
	for name, f := range map[string]func(x ops.Tensor) ops.Tensor{
		"Softplus": ops.Softplus, "Rsqrt": func(x ops.Tensor) ops.Tensor { return ops.Rsqrt(ops.Maximum(x, 1)) },
		"Mean":         func(x ops.Tensor) ops.Tensor { return ops.Mean(ops.Stack(0, x, x)) },
		"Var":          func(x ops.Tensor) ops.Tensor { return ops.Var(x) },
		"Normalize":    func(x ops.Tensor) ops.Tensor { return ops.Normalize(x, 1e-6) },
		"FakeQuantize": func(x ops.Tensor) ops.Tensor { return ops.FakeQuantize(x, -1, 3, ops.Quantization{}) },
		"sigmoid":      func(x ops.Tensor) ops.Tensor { return ops.SigmoidCrossentropyWithLogits(ops.Vector(0, 1, 0.5), x) },
		"softmax":      func(x ops.Tensor) ops.Tensor { return ops.SoftmaxCrossentropyWithLogits(ops.Vector(0, 1, 0), x) },
	} {
		kit.WantClose(t, name, kit.Must(evaluate(f(small))).Floats(), kit.Must(evaluate(f(ops.Cast(small, engine.Float32)))).Floats(), 0)
	}
}

func TestAnUnsetRangeQuantizesAllToZero(t *testing.T) {
	got := kit.Must(evaluate(ops.FakeQuantize(ops.Vector(math.Inf(1), math.NaN(), 3), 0, 0, ops.Quantization{}))).Floats()
	if !slices.Equal(got, []float32{0, 0, 0}) {
		t.Errorf("got %v", got)
	}
}
