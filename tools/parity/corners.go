//go:build ignore

// Corners exports models that reach what the recorded cases do not: NaN, integer division, slices,
// windows on unknown sizes, loops, tables and text. It records what Argali predicts with each, for
// corners.py to compare with ONNX Runtime. It also passes weights through safetensors, both ways.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/export"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/ops"
)

type (
	tensor  = keras.Tensor
	tensors = keras.Tensors
)

const none = keras.None

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func array[T engine.Element](values []T, shape ...int) *keras.Array {
	return must(keras.NewArray(values, shape...))
}

var random = rand.New(rand.NewPCG(1, 2))

func normal(shape ...int) *keras.Array {
	size := 1
	for _, n := range shape {
		size *= n
	}
	values := make([]float32, size)
	for i := range values {
		values[i] = float32(random.NormFloat64())
	}
	return array(values, shape...)
}

// pairs has a row for each pair of the values.
func pairs[T engine.Element](values ...T) *keras.Array {
	var all []T
	for _, a := range values {
		for _, b := range values {
			all = append(all, a, b)
		}
	}
	return array(all, len(all)/2, 2)
}

// own applies Go code as a program's own layer.
func own(f func(x tensor) tensors) func(tensor) tensors {
	return func(x tensor) tensors {
		return x.Apply(&layers.Lambda{Function: func(_ *keras.Call, x tensor) tensor { return engine.Tuple(f(x)...) }}).Unpack()
	}
}

func each(all ...keras.Layer) func(tensor) tensors {
	return func(x tensor) (outputs tensors) {
		for _, layer := range all {
			outputs = append(outputs, x.Apply(layer))
		}
		return outputs
	}
}

// record exports a model whose input has rows of the given shape, and predicts each of the batches.
func record(name string, shape []int, wire func(tensor) tensors, batches ...*keras.Array) {
	log.SetPrefix(name + ": ")
	x := keras.InputWith(keras.InputOptions{Name: "x", Shape: shape, DType: batches[0].DType()})
	model := must(keras.NewModel(tensors{x}, wire(x)))
	model.SetSeed(1)
	check(export.ONNX(model, filepath.Join(os.Args[1], name+".onnx"), export.ONNXOptions{}))
	for i, batch := range batches {
		columns := []data.Column{{Name: "x", Values: batch}}
		rows := data.FromColumns(columns...).Batch(batch.Shape()[0])
		for at, y := range must(model.Predict(context.Background(), rows, keras.PredictOptions{Progress: io.Discard})) {
			columns = append(columns, data.Column{Name: model.OutputNames()[at], Values: y})
		}
		check(data.WriteNPZ(filepath.Join(os.Args[1], fmt.Sprintf("%s.%d.npz", name, i)), columns...))
	}
}

func arithmetic(x tensor) tensors {
	a, b := ops.Index(x, 1, 0), ops.Index(x, 1, 1)
	less := ops.Less(a, b)
	return tensors{
		ops.Add(a, b), ops.Subtract(a, b), ops.Multiply(a, b), ops.FloorDivide(a, b), ops.Mod(a, b), ops.Maximum(a, b), ops.Minimum(a, b),
		ops.Negative(a), ops.Abs(a), ops.Sign(a), less, ops.LessEqual(a, b), ops.Equal(a, b), ops.Where(less, a, b),
		ops.Where(less, ops.Cast(a, keras.Bool), ops.Cast(b, keras.Bool)), ops.Max(x, 1), ops.Min(x, 1), ops.Argmax(x, 1),
		ops.Cast(a, keras.Int32), ops.Cast(a, keras.Int64), ops.Cast(a, keras.Uint8), ops.Cast(a, keras.Float32),
	}
}

func functions(x tensor) (outputs tensors) {
	for _, f := range []func(tensor) tensor{
		ops.Expm1, ops.Log1p, ops.Exp, ops.Log, ops.Sqrt, ops.Tanh, ops.Round, ops.Floor, ops.Relu,
	} {
		outputs = append(outputs, f(x))
	}
	return outputs
}

func sliced(x tensor) (outputs tensors) {
	bounds := []int{-ops.End, -9, -2, 0, 1, 9, ops.End}
	for _, step := range []int{1, 2, -1, -3} {
		var picks tensors
		for _, start := range bounds {
			for _, stop := range bounds {
				picks = append(picks, ops.StridedSlice(x, 1, start, stop, step))
			}
		}
		outputs = append(outputs, ops.Concatenate(1, picks...))
	}
	return outputs
}

func shaped(x tensor) tensors {
	batch, steps := x.Dim(0), x.Dim(1)
	twice := ops.Concatenate(1, x, x)
	ids := ops.Mod(ops.Arange(steps), 2)
	return tensors{
		ops.Reshape(x, batch, -1), ops.Reshape(ops.Reshape(x, -1, 2), batch, 2, steps), ops.Slice(twice, 1, 0, steps),
		ops.Add(ops.Ones(batch, twice.Dim(1)), ops.Cast(ops.Size(x), keras.Float32)), ops.Take(x, ids, 1),
		ops.MoveAxis(ops.SegmentSum(ops.MoveAxis(x, 1, 0), ids, 3), 0, 1), ops.Pad(x, [2]int{}, [2]int{1, 2}, [2]int{}),
		ops.Einsum("bsd,btd->bst", x, x), ops.LogSoftmax(x, 1), ops.Var(x, 1), x,
	}
}

// looped nests a loop in one that runs backwards. Both bodies use unknown dimensions.
func looped(x tensor) tensors {
	_, stacked, err := ops.Scan(ops.Loop{
		Carries: tensors{ops.Zeros(x.Dim(0), 2)}, Sequences: tensors{ops.MoveAxis(x, 1, 0)}, Reverse: true,
		Body: func(outer, step tensors) (tensors, tensors) {
			last, _, err := ops.Scan(ops.Loop{
				Carries: outer, Sequences: tensors{ops.MoveAxis(x, 1, 0)},
				Body: func(inner, element tensors) (tensors, tensors) {
					flat := ops.Reshape(ops.Multiply(element[0], step[0]), -1)
					return tensors{ops.Tanh(ops.Add(inner[0], ops.Reshape(flat, x.Dim(0), 2)))}, nil
				},
			})
			check(err)
			return last, tensors{ops.BroadcastTo(ops.ExpandDims(last[0], 1), x.Dim(0), x.Dim(1), 2)}
		},
	})
	check(err)
	return tensors{ops.MoveAxis(stacked[0], 0, 1)}
}

func windows() func(tensor) tensors {
	type window struct {
		size int
		ops.Window
	}
	var all []window
	for _, padding := range []string{"valid", "same", "causal"} {
		for _, w := range [][3]int{{3, 1, 1}, {2, 1, 3}, {3, 2, 1}, {1, 3, 1}, {2, 3, 1}, {2, 2, 2}} {
			all = append(all, window{w[0], ops.Window{Strides: w[1:2], Dilations: w[2:], Padding: padding}})
		}
	}
	kernels := map[int]*keras.Array{1: normal(1, 1, 2, 2), 2: normal(2, 2, 2, 2), 3: normal(3, 3, 2, 2)}
	return own(func(x tensor) (outputs tensors) {
		padded := ops.Pad(x, [2]int{}, [2]int{1, 0}, [2]int{1, 1}, [2]int{})
		for _, w := range all {
			kernel := ops.Constant(kernels[w.size])
			outputs = append(outputs, ops.Conv(x, kernel, w.Window), ops.DepthwiseConv(padded, kernel, w.Window))
			if w.Padding != "causal" {
				size := []int{w.size}
				outputs = append(outputs, ops.ConvTranspose(x, kernel, w.Window), ops.MaxPool(x, size, w.Window), ops.AveragePool(x, size, w.Window))
			}
		}
		y := outputs[0]
		return append(outputs, ops.MaxPool(padded, []int{2}, ops.Window{}), ops.Concatenate(-1, y, ops.Multiply(y, ops.Vector(2.0, 3.0))),
			ops.Subtract(y, ops.Max(y, 1, 3, ops.KeepDims)), ops.Add(ops.Slice(y, 2, 1, 3), ops.Slice(ops.Index(ops.Index(x, 0, 0), 0, 0), 0, 0, 2)))
	})
}

func tables() {
	words, numbers := []string{"a", "bé", "c"}, []int64{7, -3, 1 << 40}
	record("strings", []int{2}, each(
		&layers.StringLookup{Vocabulary: words, MaskToken: new("")}, &layers.StringLookup{Vocabulary: words, OutputMode: "count"},
		&layers.StringLookup{Vocabulary: words, MaskToken: new(""), OutputMode: "one_hot"},
	), pairs("a", "bé", "", "other"))
	record("integers", []int{2}, each(
		&layers.IntegerLookup{Vocabulary: numbers, NumOOVIndices: new(3), MaskToken: new(int64(0))},
		&layers.IntegerLookup{Vocabulary: numbers, OutputMode: "multi_hot"}, &layers.IntegerLookup{Vocabulary: numbers, Invert: true},
		&layers.StringLookup{Vocabulary: words, MaskToken: new(""), Invert: true},
	), pairs[int64](7, -3, 1<<40, 0, 1, 2, -8))
	record("closed", []int{2}, each(&layers.StringLookup{Vocabulary: words, NumOOVIndices: new(0)}), pairs("a", "c"))

	vocabulary := []string{"the", "cat", "É", "the cat", "cat the cat", "The"}
	texts := []string{"The cat, the\tCAT!", "", "  É  é\n", "...", "c-a-t the cat sat on the mat", "the"}
	record("text", []int{1}, each(
		&layers.TextVectorization{Vocabulary: vocabulary}, &layers.TextVectorization{Vocabulary: vocabulary, Ngrams: 3, OutputSequenceLength: 9},
		&layers.TextVectorization{Vocabulary: vocabulary, Standardize: "none", NgramWidths: []int{2, 1}, OutputMode: "count"},
		&layers.TextVectorization{Vocabulary: vocabulary, Standardize: "lower", Split: "none"},
	), array(texts, 6, 1), array([]string{"", "?"}, 2, 1))
	record("split", nil, own(func(x tensor) tensors {
		return tensors{ops.StringSplit(x, ", "), ops.Equal(x, ops.Scalar("the"))}
	}), array(append(texts, ", a, , b, "), 7), array([]string{""}, 1))
}

// passWeights loads the file that Python wrote, and writes the weights again.
func passWeights() {
	log.SetPrefix("safetensors: ")
	model := must(keras.NewSequential(keras.Input("x", 64), &layers.Dense{Name: "first", Units: 1024}, &layers.Dense{Name: "last", Units: 3}))
	check(export.LoadSafetensors(model, filepath.Join(os.Args[1], "theirs.safetensors")))
	check(export.Safetensors(model, filepath.Join(os.Args[1], "ours.safetensors"), export.SafetensorsOptions{}))
}

func main() {
	log.SetFlags(0)
	inf := float32(math.Inf(1))
	floats := pairs(float32(math.NaN()), inf, -inf, 0, 1e-9, -1e-4, -1, 0.5, 2.5, -7.5, 3, 300, 3e9, -3e9, 1e19)
	record("float32", []int{2}, own(arithmetic), floats)
	record("functions", []int{2}, own(functions), floats)
	record("layers", []int{2}, each(&layers.ReLU{MaxValue: new(6.0)}, &layers.Discretization{BinBoundaries: []float64{-1, 0.5, 3}}), floats)
	record("int32", []int{2}, own(arithmetic), pairs[int32](math.MinInt32, math.MaxInt32, -7, -2, -1, 0, 1, 2, 7, 300))
	record("int64", []int{2}, own(arithmetic), pairs[int64](math.MinInt64, math.MaxInt64, -7, -2, -1, 0, 1, 2, 7, 3<<30, 1<<60+1))
	record("uint8", []int{2}, own(arithmetic), pairs[uint8](0, 1, 2, 7, 200, 255))
	record("slices", []int{none}, own(sliced), normal(2, 1), normal(2, 5), normal(1, 12))
	record("slices-known", []int{5}, own(sliced), normal(2, 5))
	record("shapes", []int{none, 2}, own(shaped), normal(3, 5, 2), normal(1, 2, 2))
	record("loops", []int{none, 2}, own(looped), normal(3, 5, 2), normal(1, 1, 2))
	images := []*keras.Array{normal(2, 7, 9, 2), normal(1, 8, 6, 2), normal(1, 5, 16, 2)}
	record("windows", []int{none, none, 2}, windows(), images...)
	record("windows-known", []int{7, 9, 2}, windows(), images[0])
	record("images", []int{none, none, 2}, each(
		&layers.CenterCrop{Height: 6, Width: 5}, &layers.RandomCrop{Height: 6, Width: 5}, &layers.Resizing{Height: 4, Width: 6, CropToAspectRatio: true},
		&layers.Resizing{Height: 6, Width: 4, PadToAspectRatio: true, Interpolation: "bicubic"},
	), slices.Concat(images, []*keras.Array{normal(1, 3, 2, 2)})...)
	record("embedding", []int{2}, each(&layers.Embedding{InputDim: 3, OutputDim: 2}), pairs[int32](0, 2))
	record("take", nil, own(func(x tensor) tensors { return tensors{ops.Take(ops.Vector(1.0, 2.0), x, 0)} }), array([]int32{1, 0}, 2))
	tables()
	passWeights()
}
