package estimator

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/argali-ml/argali/estimator/internal/trees"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/ops"
)

func init() {
	codec.MustRegister[keras.Layer](&forestLayer{}, codec.Class{Name: "BoostedTrees"})
	codec.RegisterSchema[forestLayer](codec.NoSchema)
}

// forestLayer walks all trees at once in plain ops, so that they can be saved, served and exported as any model is.
//
// Its input has the numbers, and then the categories' ids, with 0 for an unknown one. A node has a run of entries in
// the table of successors: for a number those for missing, up to the threshold and above it, and for a category
// one for each id. A leaf succeeds itself.
type forestLayer struct {
	keras.Base
	Name      string
	Trainable *bool `default:"true"`

	Units      int `required:"true" min:"1"`
	Rounds     int `required:"true" min:"1" max:"1073741824"`
	Nodes      int `required:"true" min:"1"`
	Successors int `required:"true" min:"1"`
	Depth      int `required:"true" min:"1" max:"64"`
	// Numbers is how many of the features are no categories.
	Numbers int `min:"0"`

	roots, features, thresholds, runs, successors, values, bias *keras.Variable
}

func (l *forestLayer) Build(b *keras.Build) error {
	if x := b.Input(); x.Rank() != 2 || x.Dim(1) < 1 || x.DType() != keras.Float32 {
		return fmt.Errorf("needs a vector of floats for each row, but got %v", x)
	}
	declare := func(name string, dtype keras.DType, shape ...int) *keras.Variable {
		return b.AddWeight(keras.Weight{Name: name, DType: dtype, Shape: shape, Trainable: new(false)})
	}
	l.roots, l.features = declare("roots", keras.Int32, l.Rounds, l.Units), declare("features", keras.Int32, l.Nodes)
	l.thresholds, l.runs = declare("thresholds", keras.Float32, l.Nodes), declare("runs", keras.Int32, l.Nodes)
	l.successors, l.values = declare("successors", keras.Int32, l.Successors), declare("values", keras.Float32, l.Nodes)
	l.bias = declare("bias", keras.Float32, l.Units)
	return nil
}

func (l *forestLayer) Call(c *keras.Call, x keras.Tensor) keras.Tensor {
	flat := ops.Reshape(x, -1)
	rowStarts := ops.Reshape(ops.Multiply(ops.Arange(x.Dim(0)), x.Dim(1)), x.Dim(0), 1, 1)
	nodes := c.Read(l.roots)
	for range l.Depth {
		of := func(v *keras.Variable) keras.Tensor { return ops.Take(c.Read(v), nodes, 0) }
		features := of(l.features)
		values := ops.Take(flat, ops.Add(rowStarts, features), 0)
		side := ops.Where(ops.Greater(values, of(l.thresholds)), 2.0, ops.Cast(ops.Equal(values, values), keras.Float32))
		entry := ops.Cast(ops.Where(ops.Less(features, l.Numbers), side, values), keras.Int32)
		nodes = ops.Take(c.Read(l.successors), ops.Add(of(l.runs), entry), 0)
	}
	return ops.Add(ops.Sum(ops.Take(c.Read(l.values), nodes, 0), 1), c.Read(l.bias))
}

// wireForest returns an input for each of a forest's columns, and the scores.
func wireForest(f *trees.Forest) (inputs keras.Tensors, scores keras.Tensor, err error) {
	var numbers, categories keras.Tensors
	const name = "boosted_trees"
	taken := layerNames{name, headOf(f).output()}
	for _, c := range f.Columns {
		input, feature := wireColumn(c, &taken)
		inputs = append(inputs, input)
		if c.Kind == trees.Number {
			numbers = append(numbers, feature)
		} else {
			categories = append(categories, feature)
		}
	}
	x := slices.Concat(numbers, categories)
	if len(x) > 1 {
		x[0] = keras.Apply(&layers.Concatenate{}, x)
	}
	t := newTables(f)
	layer := &forestLayer{
		Name: name, Units: len(f.Bias), Rounds: len(t.roots) / len(f.Bias),
		Nodes: len(t.runs), Successors: len(t.successors), Depth: max(t.depth, 1), Numbers: t.numbers,
	}
	if scores = x[0].Apply(layer); scores.Err() != nil {
		return nil, scores, scores.Err()
	}
	return inputs, scores, errors.Join(
		fill(layer.roots, t.roots), fill(layer.features, t.features), fill(layer.thresholds, t.thresholds), fill(layer.runs, t.runs),
		fill(layer.successors, t.successors), fill(layer.values, t.values), fill(layer.bias, f.Bias))
}

func fill[T int32 | float32](v *keras.Variable, values []T) error {
	return v.SetValue((*keras.Array)(prim.Wrap(values, v.Shape())))
}

func wireColumn(c trees.Column, taken *layerNames) (input, feature keras.Tensor) {
	const exactFloats = 1 << 24
	typ := prim.Type{DType: keras.Float32, Shape: prim.Shape{keras.None, c.Width}}
	if c.Kind == trees.Text {
		typ.DType = keras.String
	} else if slices.ContainsFunc(c.Integers, func(n int64) bool { return n > exactFloats || n < -exactFloats }) {
		typ.DType = keras.Int64
	}
	input = taken.input(c.Name, typ)
	switch x := input; c.Kind {
	case trees.Text:
		return input, ops.Cast(x.Apply(&layers.StringLookup{Vocabulary: c.Texts}), keras.Float32)
	case trees.Integer:
		if typ.DType == keras.Float32 {
			x = ops.Cast(ops.Where(ops.Equal(x, x), x, float64(trees.MissingInteger)), keras.Int64)
		}
		return input, ops.Cast(x.Apply(&layers.IntegerLookup{Vocabulary: c.Integers}), keras.Float32)
	}
	return input, input
}

// tables are the weights of a forestLayer.
type tables struct {
	roots, features, runs, successors []int32
	thresholds, values                []float32
	depth, numbers                    int
}

// place is where a forest's feature is in the layer's input, and how many ids it has if it is a category.
type place struct{ index, ids int }

func newTables(f *trees.Forest) *tables {
	t := &tables{}
	var places []place
	for _, c := range f.Columns {
		for range c.Width {
			if c.Kind == trees.Number {
				places, t.numbers = append(places, place{index: t.numbers}), t.numbers+1
			} else {
				places = append(places, place{ids: 1 + len(c.Texts) + len(c.Integers)})
			}
		}
	}
	// A leaf looks at the first feature too, and needs an entry for whatever that has.
	next, leafEntries := t.numbers, 3
	for i := range places {
		if places[i].ids > 0 {
			places[i].index, next = next, next+1
		}
		if places[i].index == 0 {
			leafEntries = cmp.Or(places[i].ids, leafEntries)
		}
	}
	all := f.Trees
	if len(all) == 0 {
		all = slices.Repeat([]trees.Tree{{{}}}, len(f.Bias))
	}
	for _, tree := range all {
		root := int32(len(t.runs))
		t.roots, t.depth = append(t.roots, root), max(t.depth, tree.Depth())
		for i, n := range tree {
			t.runs, t.thresholds, t.values = append(t.runs, int32(len(t.successors))), append(t.thresholds, n.Threshold), append(t.values, n.Value)
			if n.Left == 0 {
				t.features, t.successors = append(t.features, 0), append(t.successors, slices.Repeat([]int32{root + int32(i)}, leafEntries)...)
			} else {
				t.addSplit(n, root+n.Left, places[n.Feature])
			}
		}
	}
	return t
}

func (t *tables) addSplit(n trees.Node, left int32, at place) {
	child := map[bool]int32{true: left, false: left + 1}
	t.features, t.successors = append(t.features, int32(at.index)), append(t.successors, child[n.MissingLeft])
	if n.Categories == nil {
		t.successors = append(t.successors, left, left+1)
		return
	}
	for bin := range at.ids - 1 {
		t.successors = append(t.successors, child[n.Categories.Has(uint8(bin))])
	}
}
