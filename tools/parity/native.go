//go:build ignore

// Native builds models that Keras has never touched, and records what they predict and how they
// train. native.py runs it from the project's root, and compares Keras with the record.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/ops"
	"github.com/argali-ml/argali/optimizers"
)

const (
	rows, batchSize = 13, 8
	steps, width    = 5, 4
)

type (
	tensor  = keras.Tensor
	tensors = keras.Tensors
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// dense gives layers of one shape, so that only their places in a file tell them apart.
func dense() *layers.Dense { return &layers.Dense{Units: width, Activation: "tanh"} }

func pool(x tensor) tensor { return x.Apply(&layers.GlobalAveragePooling1D{}) }

func join(xs ...tensor) tensor { return keras.Apply(&layers.Concatenate{}, tensors(xs)) }

func model(x tensor, outputs ...tensor) *keras.Model {
	return must(keras.NewModel(tensors{x}, outputs))
}

func vectors() tensor { return keras.Input("x", width) }

func sequences() tensor { return keras.Input("x", steps, width) }

func tokens() tensor {
	return keras.InputWith(keras.InputOptions{Name: "x", Shape: []int{steps}, DType: keras.Int32})
}

func embedding() keras.Layer { return &layers.Embedding{InputDim: 9, OutputDim: width, MaskZero: true} }

// padded passes x through a layer that has weights and keeps zeros, and then masks those.
func padded(x tensor) tensor {
	return x.Apply(&layers.Dense{Units: width, UseBias: new(false)}).Apply(&layers.Masking{})
}

// race joins y with a branch of x that is depth layers long, and which Keras meets first.
func race(x, y tensor, depth int) *keras.Model {
	other := x
	for range depth {
		other = other.Apply(&layers.Dense{Units: width, UseBias: new(false)})
	}
	return model(x, join(pool(other), y))
}

func branching() *keras.Model {
	x := vectors()
	short, long := x.Apply(dense()), x.Apply(dense()).Apply(dense()).Apply(dense())
	return model(x, keras.Apply(&layers.Subtract{}, short.Apply(dense()), keras.Apply(&layers.Add{}, long, short)).Apply(dense()))
}

var models = map[string]func() *keras.Model{
	"branching": branching,
	"unstepped": branching,
	"sequential": func() *keras.Model {
		inner := must(keras.NewSequential(sequences(), dense(), &layers.BatchNormalization{}))
		step := must(keras.NewSequential(vectors(), dense(), dense()))
		return must(keras.NewSequential(sequences(), dense(), inner, &layers.TimeDistributed{Layer: step}, &layers.Flatten{}, dense()))
	},
	"shared": func() *keras.Model {
		x, a, shared := vectors(), vectors(), dense()
		first, second := model(a, a.Apply(shared).Apply(dense())), must(keras.NewSequential(vectors(), dense(), shared, dense()))
		first.Name = "first"
		return model(x, x.Apply(shared).Apply(first).Apply(second).Apply(shared).Apply(first))
	},
	"several-ports": func() *keras.Model {
		a, b, p, q := keras.Input("a", width), keras.Input("b", width), keras.Input("p", width), keras.Input("q", width)
		pair := must(keras.NewModel(tensors{p, q}, tensors{q.Apply(dense()), join(p, q).Apply(dense())}))
		both := keras.Apply(pair, b, a.Apply(dense()))
		return must(keras.NewModel(tensors{b, a}, tensors{both.Output(1).Apply(dense()), both.Output(0).Apply(dense())}))
	},
	"frozen": func() *keras.Model {
		x, a, thawed := sequences(), sequences(), dense()
		base := model(a, a.Apply(dense()).Apply(&layers.BatchNormalization{}).Apply(thawed))
		both := &layers.Bidirectional{Layer: &layers.GRU{Units: 2, ReturnSequences: true}}
		each := &layers.TimeDistributed{Layer: dense()}
		y := x.Apply(dense()).Apply(base).Apply(both).Apply(each)
		m := model(x, pool(y).Apply(dense()))
		for _, layer := range []keras.Layer{base, both, each} {
			keras.SetTrainable(layer, false)
		}
		keras.SetTrainable(thawed, true)
		return m
	},
	"named-arguments": func() *keras.Model {
		x := sequences()
		state := func() tensor { return pool(x).Apply(dense()) }
		y := keras.Apply(&layers.LSTM{Units: width, ReturnSequences: true}, x.Apply(dense()),
			keras.Named("mask", ops.Greater(ops.Index(x.Apply(dense()), 2, 0), -0.5)), keras.Named("initial_state", state(), state()))
		y = keras.Apply(&layers.GRU{Units: width, ReturnSequences: true}, y, keras.Named("initial_state", state()))
		cells := &layers.StackedRNNCells{Cells: []layers.Cell{&layers.LSTMCell{Units: width}, &layers.LSTMCell{Units: width}}}
		y = y.Apply(&layers.RNN{Cell: cells, ReturnSequences: true})
		y = keras.Apply(&layers.MultiHeadAttention{NumHeads: 2, KeyDim: 3}, y, x, x.Apply(dense()), keras.Flag("use_causal_mask", true))
		y = keras.Apply(&layers.GroupQueryAttention{HeadDim: 2, NumQueryHeads: 2, NumKeyValueHeads: 1}, y, y)
		return model(x, pool(keras.Apply(&layers.Attention{}, y, x, keras.Flag("use_causal_mask", true))))
	},
	"masking": func() *keras.Model {
		x := sequences()
		return race(x, pool(padded(x)), 2)
	},
	"masking-merged": func() *keras.Model {
		x := sequences()
		return race(x, pool(keras.Apply(&layers.Add{}, padded(x), padded(x), padded(x))), 3)
	},
	"masking-concatenated": func() *keras.Model {
		x := sequences()
		return race(x, pool(join(padded(x), padded(x))), 5)
	},
	"masking-into-model": func() *keras.Model {
		x, a := sequences(), sequences()
		return race(x, padded(x).Apply(model(a, a.Apply(&layers.GRU{Units: width}))), 2)
	},
	"masking-out-of-model": func() *keras.Model {
		x, a := tokens(), sequences()
		embedded := x.Apply(must(keras.NewSequential(tokens(), embedding(), dense())))
		return model(x, join(embedded.Apply(model(a, pool(a))), pool(embedded), x.Apply(embedding()).Apply(&layers.LSTM{Units: width})))
	},
	"ops": everyOp,
}

// everyOp applies each op that can be a node of a model.
func everyOp() *keras.Model {
	x := sequences()
	a, b := x.Apply(dense()), x.Apply(dense())
	positive, above, below := ops.Add(ops.Abs(a), 0.5), ops.Greater(a, 0.1), ops.Less(b, 0.2)
	labels, matrix := ops.Argmax(a, -1), ops.Constant(must(keras.NewArray([]float32{1, 2, 3, 4, 5, 6, 7, 8}, width, 2)))
	parts := tensors{
		ops.Negative(a), ops.Sign(a), ops.Sqrt(positive), ops.Exp(a), ops.Expm1(a), ops.Log(positive), ops.Log1p(positive), ops.Tanh(a),
		ops.Sigmoid(a), ops.Erf(a), ops.Sin(a), ops.Cos(a), ops.Floor(a), ops.Round(a), ops.Relu(a), ops.Square(a), ops.Rsqrt(positive),
		ops.Softplus(a), ops.Subtract(1, a), ops.Multiply(a, ops.Vector(1.0, 2, 3, 4)), ops.Mod(a, 0.7), ops.Power(positive, b),
		ops.Maximum(a, b), ops.Minimum(a, 0.1), ops.Equal(labels, 1), ops.NotEqual(labels, 2), ops.LessEqual(a, b), ops.GreaterEqual(a, b),
		ops.Divide(b, positive), ops.DivideNoNaN(b, positive), ops.FloorDivide(labels, 2), ops.LogicalNot(above), ops.LogicalAnd(above, below),
		ops.LogicalOr(above, below), ops.Where(above, b, 0.5), ops.Clip(a, -0.2, 0.3), ops.Sum(a, 1), ops.Max(a, 1, 2), ops.Min(a, -1, ops.KeepDims),
		ops.Mean(a, -1), ops.Var(a, 1), ops.Any(above, 1), ops.All(above, -1), ops.Softmax(a, 1), ops.LogSoftmax(a, -1),
		ops.Reshape(a, -1, 2, steps*width/2), ops.Squeeze(ops.ExpandDims(a, 2), 2), ops.Transpose(a, 0, 2, 1), ops.MoveAxis(a, 1, -1),
		ops.Concatenate(1, a, b), ops.Stack(-1, a, b), ops.Repeat(a, 2, 1), ops.Pad(a, [2]int{}, [2]int{1, 0}, [2]int{0, 2}),
		ops.Slice(a, 1, 1, -1), ops.StridedSlice(a, 2, 0, ops.End, 2), ops.Index(a, 1, -1), ops.Flip(a, 1), ops.Split(a, 2, 2)[1],
		ops.Take(a, ops.Vector[int32](3, 0), 1), ops.Take(matrix, labels, 0), ops.Matmul(a, matrix), ops.ZerosLike(a), ops.OnesLike(a),
		ops.OneHot(labels, width), ops.StopGradient(a), ops.Add(a, ops.Ones(width)),
		ops.Add(a, ops.BroadcastTo(ops.Mean(ops.Mean(b, 0), 0), steps, width)),
	}
	for i, part := range parts {
		parts[i] = ops.Cast(part, keras.Float32).Apply(&layers.Flatten{})
	}
	return model(x, join(parts...).Apply(dense()))
}

// randomGraph wires layers of one shape at random, some of them shared, nested or masked.
func randomGraph(seed uint64) *keras.Model {
	r, x := rand.New(rand.NewPCG(seed, 0)), sequences()
	open, shared := tensors{padded(x), padded(x), padded(x.Apply(&layers.Dense{Units: width, UseBias: new(false)}))}, dense()
	for range 10 {
		a, b, in := open[r.IntN(len(open))], open[r.IntN(len(open))], sequences()
		open = append(open, []tensor{
			a.Apply(dense()), a.Apply(shared), keras.Apply(&layers.Average{}, a, b), join(a, b).Apply(dense()),
			a.Apply(&layers.SimpleRNN{Units: width, ReturnSequences: true}), ops.Multiply(a, b).Apply(dense()),
			a.Apply(model(in, in.Apply(dense()))),
		}[r.IntN(7)])
	}
	r.Shuffle(len(open), func(i, j int) { open[i], open[j] = open[j], open[i] })
	for i, y := range open {
		open[i] = pool(y)
	}
	return model(x, join(open...).Apply(dense()))
}

// column draws data for a port. Sequences of inputs are padded with zeros.
func column(r *rand.Rand, name string, port tensor, input bool) data.Column {
	shape := slices.Concat([]int{rows}, port.Shape()[1:])
	size := 1
	for _, n := range shape {
		size *= n
	}
	floats, ids := make([]float32, size), make([]int32, size)
	for i := range floats {
		row, step := i*rows/size, i*rows*steps/size%steps
		if !input || shape[1] != steps || step <= row%steps {
			floats[i], ids[i] = float32(r.NormFloat64()), 1+r.Int32N(8)
		}
	}
	if port.DType() == keras.Int32 {
		return data.Column{Name: name, Values: must(keras.NewArray(ids, shape...))}
	}
	return data.Column{Name: name, Values: must(keras.NewArray(floats, shape...))}
}

func record(m *keras.Model, folder string, stepped bool) {
	ctx, r := context.Background(), rand.New(rand.NewPCG(1, 2))
	path := func(name string) string { return filepath.Join(folder, name) }
	var columns, predictions []data.Column
	for i, name := range m.InputNames() {
		columns = append(columns, column(r, name, m.Inputs()[i], true))
	}
	for i, name := range m.OutputNames() {
		columns = append(columns, column(r, name, m.Outputs()[i], false))
	}
	batches := data.FromColumns(columns...).Batch(batchSize)
	m.SetSeed(1)
	// With the usual epsilon, Adam would blow up the rounding errors in gradients that should be 0.
	must(0, m.Compile(keras.CompileOptions{Optimizer: &optimizers.Adam{Epsilon: 1e-3}, Loss: &losses.MeanSquaredError{}}))
	if stepped {
		must(m.Fit(ctx, batches, keras.FitOptions{Progress: io.Discard}))
	}
	for i, values := range must(m.Predict(ctx, batches, keras.PredictOptions{})) {
		predictions = append(predictions, data.Column{Name: m.OutputNames()[i], Values: values})
	}
	must(0, os.MkdirAll(folder, 0o750))
	must(0, m.Save(path("model.keras")))
	must(0, m.SaveWeights(path("model.weights.h5")))
	must(0, data.WriteNPZ(path("data.npz"), columns...))
	must(0, data.WriteNPZ(path("predictions.npz"), predictions...))
	history := must(m.Fit(ctx, batches, keras.FitOptions{Epochs: 2, Progress: io.Discard}))
	must(0, os.WriteFile(path("history.json"), must(json.Marshal(history.Metrics)), 0o600))
	must(0, m.Save(path("trained.keras")))
}

func main() {
	for seed := range uint64(4) {
		models[fmt.Sprint("random-", seed)] = func() *keras.Model { return randomGraph(seed) }
	}
	for name, build := range models {
		log.SetPrefix(name + ": ")
		record(build(), filepath.Join(os.Args[1], name), name != "unstepped")
	}
}
