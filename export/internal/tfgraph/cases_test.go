package tfgraph

import (
	"math"
	"regexp"
	"slices"
	"testing"

	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/token"
)

var (
	flatTypes = []prim.DType{prim.Float32, prim.Int32, prim.Int64, prim.Uint8, prim.Bool}
	batch     = []int{0}
)

func takes(op prim.Op, operands ...*prim.Array) bool {
	var types []prim.Type
	for _, a := range operands {
		types = append(types, a.Type())
	}
	_, err := op.Infer(types)
	return err == nil
}

func elementwiseCases(r *trial) {
	for _, dtype := range flatTypes {
		for f := prim.Neg; f <= prim.Select; f++ {
			operands := []*prim.Array{r.draw(prim.Bool, prim.Shape{9, 1}), r.draw(dtype, prim.Shape{9, 23}, nan, inf, -inf, 0), r.draw(dtype, prim.Shape{23}, nan, inf, -inf, 0, -1)}
			if f != prim.Select {
				operands = operands[1 : 1+f.Arity()]
			}
			if takes(f, operands...) {
				r.op(f, batch, operands...)
			}
		}
		for _, to := range flatTypes {
			r.op(prim.Cast{To: to}, batch, r.draw(dtype, prim.Shape{200}, nan, inf, -inf, 255.5, 256, 1<<31, -1<<31, 1<<63, 3e9, -1e30))
		}
	}
	for _, f := range []prim.Func{prim.Div, prim.Mod} {
		r.op(f, nil, vector[int32](math.MinInt32, 7, -7, 7), vector[int32](-1, 0, 2, -2))
	}
	odd, even := prim.Shape{1, 2, 1, 2, 1, 2, 1, 2}, prim.Shape{3, 1, 3, 1, 2, 1, 2, 1}
	r.op(prim.Sub, batch, r.floats(odd...), r.floats(even...))
	r.op(prim.Select, batch, r.draw(prim.Bool, odd), r.floats(even...), r.floats())
	r.op(prim.Add, batch, r.floats(odd...), r.floats(2))
}

func axisCases(r *trial) {
	for _, dtype := range flatTypes {
		x := func(shape ...int) *prim.Array { return r.draw(dtype, shape, nan, inf, -inf, -inf) }
		if dtype != prim.Bool {
			for _, f := range []prim.Func{prim.Add, prim.Max, prim.Min} {
				r.op(prim.Reduce{Func: f, Axes: []int{0, 2}}, batch, x(2, 19, 3))
				r.op(prim.Reduce{Func: f, Axes: []int{1}}, batch, x(30, 17))
				r.op(prim.Reduce{Func: f, Axes: []int{0}}, batch, x(0, 2))
			}
			r.op(prim.ArgMax{}, batch, x(40, 2, 9))
		}
		r.op(prim.Broadcast{Shape: prim.Shape{2, 3, 4}}, nil, x(3, 1))
		r.op(prim.Broadcast{Shape: prim.Shape{2, 2, 2, 3, 2, 2, 2, 2}}, nil, x(2, 1, 3, 1, 2, 1, 2))
		r.op(prim.Transpose{Axes: []int{2, 0, 1}}, batch, x(2, 3, 4))
		r.op(prim.Slice{Ranges: []prim.Range{prim.Reversed, {Start: -9, Stop: -1, Step: 2}, {Start: 3, Stop: math.MinInt, Step: -2}}}, batch, x(3, 6, 5))
		r.op(prim.Pad{Margins: []prim.Margin{{Before: 1, Between: 2}, {After: 2}}}, batch, x(3, 2))
		r.op(prim.Pad{Margins: slices.Repeat([]prim.Margin{{Before: 1}}, 8)}, batch, x(1, 1, 2, 1, 1, 2, 1, 1))
		r.op(prim.Concat{Axis: 1}, batch, x(2, 3), x(2, 0), x(2, 1))
		r.op(prim.Gather{Axis: 1}, batch, x(2, 3, 2), vector[int64](2, 0, 2))
	}
	ids := prim.Wrap([]int32{3, 0, 3, 1, 1, 3}, prim.Shape{2, 3})
	r.op(prim.ScatterAdd{Length: 5}, batch, r.floats(2, 3, 4), ids)
	r.op(prim.ScatterAdd{Axis: 2, Length: 5}, batch, r.floats(4, 5, 2, 3, 2), ids)
	r.op(prim.CheckRange{Limit: 3, What: "id"}, batch, vector[float32](0, 2))
	for _, on := range []bool{false, true} {
		r.op(prim.Softmax{Log: on}, batch, r.draw(prim.Float32, prim.Shape{9, 2, 5}, -inf))
		r.op(prim.Softmax{Log: on}, batch, r.floats(5))
		r.op(prim.MatMul{TransposeA: on, TransposeB: !on}, batch, r.floats(2, 2, 3, 3), r.floats(2, 2, 3, 3))
		r.op(prim.MatMul{TransposeB: on}, batch, r.floats(2, 4, 3), r.floats(3, 3))
		r.op(prim.MatMul{TransposeA: on}, batch, r.floats(3, 3), r.floats(3, 2))
	}
	x := r.feed(r.floats(4, 6), 0, 1)
	rows, columns := x.Type.Shape[0], x.Type.Shape[1]
	r.traced("symbols", 1,
		apply(prim.Reshape{Shape: prim.Shape{columns, 2, prim.Unknown}}, x),
		apply(prim.Broadcast{Shape: prim.Shape{columns, rows, columns}}, x),
		apply(prim.Slice{Ranges: []prim.Range{prim.Whole, {Start: 1, Stop: rows, Step: 1}}}, x),
		apply(prim.Iota{Length: columns}), apply(prim.Size{Dims: x.Type.Shape}))
}

func windowCases(r *trial) {
	for rank := 1; rank <= 3; rank++ {
		ones := slices.Repeat([]int{1}, rank)
		gaps, x := prim.Window{Size: ones, Strides: slices.Repeat([]int{3}, rank), Dilations: ones, Same: true}, spatial(2, slices.Repeat([]int{6}, rank))
		r.op(prim.Conv{Window: gaps, Groups: 1}, batch, r.floats(x...), r.floats(slices.Concat(ones, []int{2, 2})...))
		r.op(prim.MaxPool{Window: gaps}, batch, r.floats(x...))
	}
	for turn := range 90 {
		rank, groups := []int{1, 2, 2, 3, 2, 4}[turn%6], 1+r.IntN(3)
		w, space := prim.Window{Same: r.IntN(2) == 0}, prim.Shape{}
		mostDilation, mostStride := 1+r.IntN(2), 1+r.IntN(4)
		for range rank {
			w.Size, w.Strides = append(w.Size, 1+r.IntN(3-rank/3)), append(w.Strides, 1+r.IntN(mostStride))
			w.Dilations, w.Pads = append(w.Dilations, 1+r.IntN(mostDilation)), append(w.Pads, [2]int{r.IntN(3) - 1, r.IntN(3) - 1})
			space = append(space, 2+r.IntN(7-rank))
		}
		unknown, channels, filters := count(1+rank*r.IntN(2)), 1+r.IntN(2), groups*(1+r.IntN(2))
		image := func(last int) prim.Shape { return slices.Concat(prim.Shape{2}, space, prim.Shape{last}) }
		kernel, transposed := r.floats(slices.Concat(w.Size, []int{channels, filters})...), w
		transposed.Same = false
		try := func(op prim.Op, operands ...*prim.Array) {
			if takes(op, operands...) {
				r.op(op, unknown, operands...)
			}
		}
		try(prim.Conv{Window: w, Groups: groups}, r.floats(image(groups*channels)...), kernel)
		try(prim.ConvTranspose{Window: transposed, Groups: groups}, r.floats(image(filters)...), kernel)
		try(prim.MaxPool{Window: w}, r.draw(prim.Float32, image(channels), nan, inf, -inf, -inf, -inf))
	}
}

func loopCases(r *trial) {
	scan := func(carry, sequence node, reverse bool, body func(carry, element node) node) (last, stacked node) {
		carries, emitted, err := graph.Scan([]node{carry}, []node{sequence}, reverse, func(carries, elements []node) (_, _ []node, _ error) {
			next := body(carries[0], elements[0])
			return []node{next}, []node{apply(prim.Neg, next)}, nil
		})
		if err != nil {
			panic(err)
		}
		return carries[0], emitted[0]
	}
	for _, turns := range []int{0, 1, 4} {
		for _, reverse := range []bool{false, true} {
			x, factor := r.feed(r.floats(turns, 3, 2), 0, 2), r.feed(r.floats())
			start := apply(prim.Broadcast{Shape: x.Type.Shape[2:]}, factor)
			last, stacked := scan(start, x, reverse, func(carry, rows node) node {
				inner, _ := scan(carry, rows, !reverse, func(carry, row node) node {
					shaped := apply(prim.Reshape{Shape: x.Type.Shape[2:]}, row)
					return apply(prim.Sub, apply(prim.Mul, shaped, factor), carry)
				})
				return inner
			})
			r.traced("Scan", 2, last, stacked)
		}
	}
	ids, table := r.feed(vector[int64](5, 9, 7), 0), token.NewTable(token.Table[int64]{Tokens: []int64{5, 7, 9}})
	last, stacked := scan(apply(prim.Constant{Value: prim.Scalar[int64](0)}), ids, false, func(carry, id node) node {
		return apply(prim.Add, carry, apply(token.Lookup[int64]{Table: table}, id))
	})
	r.traced("Scan", 1, last, stacked)
}

func tokenCases(r *trial) {
	texts := prim.Wrap([]string{"The  cat,\tsat\v on\nthe MAT!", "", " ", "a,b,,", "ΟΔΟΣ İ É\u00a0x", "cat", "", "", `a\b ]^-`, "the"}, prim.Shape{5, 2})
	numbers, floats := vector[int64](0, -7, 5, 12, math.MinInt64, 3), vector[float32](0, 0.5, -7.9, 5, 5.5, 1e15)
	salted := token.Hasher{Salted: true, Salt: [2]uint64{3, math.MaxUint64}}
	for _, x := range []*prim.Array{texts, numbers, floats} {
		for _, mask := range []*string{nil, new(""), new("5"), new("05"), new("0")} {
			r.op(token.Hash{Bins: 97, Mask: mask}, batch, x)
		}
		r.op(token.Hash{Hasher: salted, Bins: 97}, batch, x)
	}
	r.op(token.Cross{Bins: 1000}, batch, numbers, vector("a", "", "c", "d", "e", "f"), numbers)
	r.op(token.Bucketize{Boundaries: []float32{0, 1, 1, 5}}, batch, vector(nan, -inf, inf, 0, 1, 3))
	r.op(token.Bucketize{Boundaries: []float32{}}, batch, floats)
	for buckets := 1; buckets <= 3; buckets += 2 {
		words := token.NewTable(token.Table[string]{Tokens: []string{"the", "cat", "a"}, FirstBucket: 1, Buckets: buckets, Hash: &salted, Mask: new("")})
		ints := token.NewTable(token.Table[int64]{Tokens: []int64{12, 5}, Buckets: buckets, Mask: new(int64(0)), MaskID: token.Dropped})
		r.op(token.Lookup[string]{Table: words}, batch, texts)
		r.op(token.Lookup[string]{Table: token.NewTable(token.Table[string]{Buckets: buckets, Hash: &token.Hasher{}})}, batch, texts)
		r.op(token.Lookup[int64]{Table: ints}, batch, numbers)
		r.op(token.ReverseLookup[string]{Table: words, Unknown: "?"}, batch, numbers)
		r.op(token.ReverseLookup[int64]{Table: ints, Unknown: -1}, batch, numbers)
		r.op(token.Count{Depth: 6, Binary: buckets == 1}, batch, prim.Wrap([]int64{5, 5, -1, 0, 6, 2}, prim.Shape{2, 3}))
		for split := token.Whole; split <= token.AtSeparator; split++ {
			tokenizer := token.Tokenizer{Split: split, Separator: ","}
			if buckets > 1 {
				tokenizer.Ngrams = []int{3, 1, 2}
			}
			for _, x := range []*prim.Array{texts, texts.Rows(0, 0), texts.Rows(3, 4), texts.Reshaped(prim.Shape{10}), texts.Reshaped(prim.Shape{5, 2, 1})} {
				r.op(token.FirstTokens{Tokenizer: tokenizer, Length: 4}, batch, x)
				r.op(token.AllTokens{Tokenizer: tokenizer}, batch, x)
				r.op(token.BagOfTokens{Tokenizer: tokenizer, Table: words, Count: token.Count{Depth: 7}}, batch, x)
			}
		}
	}
	for _, op := range []prim.Op{
		token.Lower{}, token.Lower{Unicode: true}, token.Strip{Characters: token.Punctuation},
		token.RegexReplace{Pattern: regexp.MustCompile(`(?P<first>\w)(\w+)`), Rewrite: `${2}\$first$$ ${1}0 $7`},
		token.RegexReplace{Pattern: regexp.MustCompile(`a*`), Rewrite: `-`},
		prim.Transpose{Axes: []int{1, 0}}, prim.Pad{Margins: []prim.Margin{{After: 1}, {Between: 1}}},
		prim.Broadcast{Shape: prim.Shape{2, 1, 1, 2, 5, 2}}, prim.Slice{Ranges: []prim.Range{prim.Reversed, prim.Whole}},
	} {
		r.op(op, nil, texts)
	}
	r.op(prim.Equal, batch, texts, prim.Scalar("cat"))
}

func failingCases(r *trial) {
	for _, bad := range []float32{-1, 3, 0.5, nan} {
		r.op(prim.CheckRange{Limit: 3, What: "id"}, batch, vector(1, bad))
	}
	for _, bad := range []int32{-1, 3} {
		r.op(prim.Gather{}, batch, r.floats(3, 2), vector(0, bad))
		r.op(prim.ScatterAdd{Length: 3}, batch, r.floats(2), vector(0, bad))
	}
	r.op(token.Hash{Bins: 3}, batch, vector(nan))
	r.op(token.Lookup[string]{Table: token.NewTable(token.Table[string]{Tokens: []string{"a"}})}, batch, vector("a", "b"))
}

func TestRewritesAreSpeltForRE2(t *testing.T) {
	pattern := regexp.MustCompile(`(?P<a>.)(.)(.)(.)(.)(.)(.)(.)(.)(.)`)
	for template, want := range map[string]string{"$0-$9": `\0-\9`, "${a}0": `\10`, `$$\$absent`: `$\\`, "$10": ""} {
		if got, ok := rewriteForRE2(pattern, template); ok != (want != "") || ok && got != want {
			t.Errorf("%q became %q, %v; want %q", template, got, ok, want)
		}
	}
}
