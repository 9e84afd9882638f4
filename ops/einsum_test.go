package ops_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/enginedoor"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/ops"
)

func einsumOperand(r *rand.Rand, shape ...int) *prim.Array {
	a := prim.NewArray(prim.Float32, shape)
	for i := range a.Floats() {
		a.Floats()[i] = float32(r.IntN(7) - 3)
	}
	return a
}

// einsumByLoops is the definition, for an explicit equation without an ellipsis.
func einsumByLoops(equation string, operands []*prim.Array) *prim.Array {
	left, result, _ := strings.Cut(equation, "->")
	specs := strings.Split(left, ",")
	var letters []rune
	lengths, index := map[rune]int{}, map[rune]int{}
	for i, spec := range specs {
		for axis, letter := range spec {
			if !slices.Contains(letters, letter) {
				letters = append(letters, letter)
			}
			lengths[letter] = max(lengths[letter], operands[i].Shape()[axis])
		}
	}
	var shape []int
	for _, letter := range result {
		shape = append(shape, lengths[letter])
	}
	out := prim.NewArray(prim.Float32, shape)
	element := func(a *prim.Array, spec string) *float32 {
		at := 0
		for axis, letter := range spec {
			at = at*a.Shape()[axis] + index[letter]%a.Shape()[axis]
		}
		return &a.Floats()[at]
	}
	var loop func(letters []rune)
	loop = func(letters []rune) {
		if len(letters) > 0 {
			for index[letters[0]] = range lengths[letters[0]] {
				loop(letters[1:])
			}
			return
		}
		product := float32(1)
		for i, spec := range specs {
			product *= *element(operands[i], spec)
		}
		*element(out, result) += product
	}
	loop(letters)
	return out
}

func checkEinsum(t *testing.T, equation, spelledOut string, operands []*prim.Array, unknown func() bool) {
	t.Helper()
	var inputs []function.Input
	for _, a := range operands {
		typ := prim.Type{Shape: slices.Clone(a.Shape())}
		for axis, n := range typ.Shape {
			if axis > 0 && n > 1 && unknown() {
				typ.Shape[axis] = prim.Unknown
			}
		}
		inputs = append(inputs, function.Input{Type: typ})
	}
	f, err := function.Trace(inputs, false, func(_ *engine.Call, in []engine.Tensor) ([]engine.Tensor, error) {
		return []engine.Tensor{ops.Einsum(equation, in...)}, nil
	})
	if err != nil {
		t.Fatalf("%s on %v: %v", equation, inputs, err)
	}
	got, err := f.Run(function.NewCPU(1), function.Step{}, operands)
	if err != nil {
		t.Fatalf("%s on %v: %v", equation, inputs, err)
	}
	want := einsumByLoops(spelledOut, operands)
	if !got[0].Type().Equal(want.Type()) || !slices.Equal(got[0].Floats(), want.Floats()) {
		t.Errorf("%s on %v: got %v %v, want %v %v", equation, inputs, got[0].Type(), got[0].Floats(), want.Type(), want.Floats())
	}
}

func TestEinsumOnRandomEquations(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 600 {
		lengths := []int{2, 3, 1 + r.IntN(4), 1 + r.IntN(3), 2}
		var specs []string
		var operands []*prim.Array
		for range 1 + r.IntN(3) {
			spec, shape := "", []int{}
			for _, letter := range r.Perm(5)[:r.IntN(5)] {
				if r.IntN(10) == 0 {
					letter = 0 // perhaps a diagonal
				}
				spec, shape = spec+string(rune('a'+letter)), append(shape, lengths[letter])
			}
			specs, operands = append(specs, spec), append(operands, einsumOperand(r, shape...))
		}
		left, result := strings.Join(specs, ","), ""
		for _, letter := range r.Perm(5) {
			if name := string(rune('a' + letter)); strings.Contains(left, name) && r.IntN(3) > 0 {
				result += name
			}
		}
		checkEinsum(t, left+"->"+result, left+"->"+result, operands, func() bool { return r.IntN(3) == 0 })
	}
}

func TestEinsumNotation(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for _, test := range []struct {
		equation, spelledOut string
		shapes               [][]int
	}{
		{"...b,bc->...c", "xyb,bc->xyc", [][]int{{2, 3, 4}, {4, 5}}},
		{"...b,bc->...c", "b,bc->c", [][]int{{4}, {4, 5}}},
		{"ab..., bc -> ac...", "abxy,bc->acxy", [][]int{{2, 3, 4, 2}, {3, 5}}},
		{"...ij,...jk->...ik", "xyij,yjk->xyik", [][]int{{2, 1, 3, 4}, {5, 4, 2}}},
		{"a...b->b...a", "axyb->bxya", [][]int{{2, 3, 4, 5}}},
		{"cb,ba", "cb,ba->ac", [][]int{{2, 3}, {3, 4}}},
		{"b...,a...", "bx,ax->xab", [][]int{{2, 3}, {4, 3}}},
		{"ii", "ii->", [][]int{{3, 3}}},
		{"ab,ab->a", "ab,ab->a", [][]int{{3, 1}, {1, 4}}},
	} {
		var operands []*prim.Array
		for _, shape := range test.shapes {
			operands = append(operands, einsumOperand(r, shape...))
		}
		checkEinsum(t, test.equation, test.spelledOut, operands, func() bool { return false })
	}
}

func TestEinsumCopiesLittle(t *testing.T) {
	for equation, want := range map[string]int{
		"abc,cde->abde": 0, "abcd,cde->abe": 0, "bqd,bkd->bqk": 0, "ab,cb->ca": 0, "bdq,bdk->bkq": 0, "abc,ac->ab": 0,
		"aecd,abcd->acbe": 2, "abc,bd->adc": 2,
	} {
		left, _, _ := strings.Cut(equation, "->")
		a, b, _ := strings.Cut(left, ",")
		y := ops.Einsum(equation, ops.Ones(slices.Repeat([]int{3}, len(a))...), ops.Ones(slices.Repeat([]int{3}, len(b))...))
		root, err := enginedoor.Open().Node(y)
		if err != nil {
			t.Fatal(err)
		}
		counts := map[string]int{}
		for todo := []*graph.Node{root}; len(todo) > 0; todo = append(todo[1:], todo[0].Inputs...) {
			counts[todo[0].Op.Name()]++
		}
		if counts["Transpose"] > want || counts["MatMul"] != 1 {
			t.Errorf("%s takes %v, want one MatMul and at most %d Transpose", equation, counts, want)
		}
	}
}

func TestEinsumRefuses(t *testing.T) {
	for equation, want := range map[string]string{
		"ab->a": "names 1 operands", "abc,cd->a": "does not name the axes", "ab,ac->a": "must have a length of 2",
		"ab,bc->aa": "must come once", "ab,bc->z": "must come once", "a1,bc->a": "must be letters", "......,bc->b": "must be letters",
	} {
		if err := ops.Einsum(equation, ops.Ones(2, 3), ops.Ones(3, 4)).Err(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", equation, err, want)
		}
	}
}
