package session_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/initializers"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/layers/regularizers"
	"github.com/argali-ml/argali/ops"
	"github.com/argali-ml/argali/ops/host"
	"github.com/argali-ml/argali/optimizers"
	"github.com/argali-ml/argali/session"
)

type (
	tensor  = engine.Tensor
	feeds   = map[string]*engine.Array
	updates = []*session.Update
)

func onCPUs(t *testing.T, g *session.Graph, count int) *session.Session {
	t.Helper()
	return open(t, g, session.Config{CPUs: count, GPUs: new(0)})
}

func open(t *testing.T, g *session.Graph, c session.Config) *session.Session {
	t.Helper()
	s, err := session.New(g, c)
	kit.Check(t, err)
	t.Cleanup(func() { kit.Check(t, s.Close()) })
	return s
}

func floats(t *testing.T, s *session.Session, o session.RunOptions, fetches ...tensor) (all []float32) {
	t.Helper()
	values, err := s.Run(t.Context(), o, fetches...)
	kit.Check(t, err)
	for _, value := range values {
		all = append(all, kit.Floats(value)...)
	}
	return all
}

func vector(values ...float32) *engine.Array { return kit.Must(engine.NewArray(values)) }

// trainScattered trains a random graph whose nodes and variables lie on random ones of the devices. It returns the
// losses and the last weights, and the devices that kernels ran on.
func trainScattered(t *testing.T, seed uint64, c session.Config, devices ...string) (results []float32, used []string) {
	t.Helper()
	g, shape, place := session.NewGraph(), rand.New(rand.NewPCG(seed, 1)), rand.New(rand.NewPCG(seed, 2))
	somewhere := func(build func()) { g.Device(devices[place.IntN(len(devices))], build) }
	values := []tensor{g.Placeholder("x", engine.Float32, -1, 4)}
	var weights []*engine.Variable
	for i := range 3 {
		somewhere(func() {
			weights = append(weights, g.Variable(engine.Weight{Name: fmt.Sprint("w", i), Shape: []int{4, 4}}))
		})
	}
	for i := range 10 {
		a, b, w := values[len(values)-1], values[shape.IntN(len(values))], g.Read(weights[i%3])
		step := []func() tensor{
			func() tensor { return ops.Tanh(ops.Matmul(a, w)) },
			func() tensor { return ops.Add(ops.Matmul(b, w), ops.Sin(a)) },
			func() tensor { return ops.Multiply(ops.Softmax(a, -1), ops.Add(b, ops.Ones(b.Shape()...))) },
			func() tensor { return runningSum(ops.Multiply(a, 0.3), w) },
		}[shape.IntN(4)]
		somewhere(func() { values = append(values, step()) })
	}
	var loss tensor
	var train updates
	somewhere(func() { loss = ops.Mean(ops.Square(values[len(values)-1])) })
	somewhere(func() {
		train = append(train, g.Minimize(&optimizers.SGD{LearningRate: 0.01, Momentum: 0.5}, loss, weights[:2]...))
	})
	somewhere(func() { train = append(train, g.Assign(weights[2], ops.Multiply(g.Read(weights[0]), 0.5))) })

	s, seen := open(t, g, c), map[string]bool{}
	for step, rows := range []int{3, 3, 5, 3} {
		var m session.RunMetadata
		o := session.RunOptions{Feeds: feeds{"x": kit.Normal(uint64(step), rows, 4)}, Updates: train}
		if step == 3 {
			o.Metadata = &m
		}
		results = append(results, floats(t, s, o, loss)...)
		for _, node := range m.Nodes {
			seen[node.Device] = true
		}
	}
	return append(results, kit.Weights(weights)...), slices.Sorted(maps.Keys(seen))
}

func runningSum(rows, w tensor) tensor {
	_, sums, err := ops.Scan(ops.Loop{
		Carries: engine.Tensors{ops.Zeros(4)}, Sequences: engine.Tensors{rows},
		Body: func(carries, elements engine.Tensors) (next, emitted engine.Tensors) {
			next = engine.Tensors{ops.Tanh(ops.Add(ops.Matmul(carries[0], w), elements[0]))}
			return next, next
		},
	})
	if err != nil {
		return engine.Errorf("%w", err)
	}
	return sums[0]
}

func TestPlacementChangesNoResult(t *testing.T) {
	for seed := range uint64(12) {
		want, alone := trainScattered(t, seed, session.Config{GPUs: new(0)}, "cpu")
		got, used := trainScattered(t, seed, session.Config{CPUs: 3, GPUs: new(0)}, "cpu:0", "cpu:1", "CPU:2")
		kit.WantClose(t, fmt.Sprint("seed ", seed), got, want, 1e-5)
		if len(alone) != 1 || len(used) < 2 || want[0] == want[3] {
			t.Errorf("seed %d: ran on %v and on %v, with losses %v", seed, alone, used, want[:4])
		}
	}
}

func TestKernelsRunWhereTheyWerePlaced(t *testing.T) {
	g := session.NewGraph()
	x := g.Placeholder("x", engine.Float32, 2, 2)
	var outer, inner, beside, apart tensor
	g.Device("cpu:1", func() {
		outer = ops.Matmul(x, x)
		g.Device("cpu:2", func() { inner = ops.Softmax(outer, -1) })
		g.Colocate(inner, func() { beside = ops.Matmul(outer, inner) })
		apart = ops.Add(ops.Scalar(10.0), 32)
	})
	last := ops.Transpose(beside)
	var m session.RunMetadata
	floats(t, onCPUs(t, g, 3), session.RunOptions{Feeds: feeds{"x": kit.Normal(1, 2, 2)}, Metadata: &m}, apart, last, ops.Gradients(last, x)[0])

	want := map[string]string{
		g.NameOf(outer): "cpu:1", g.NameOf(inner): "cpu:2", g.NameOf(beside): "cpu:2", g.NameOf(apart): "cpu:1", g.NameOf(last): "cpu:0",
		"gradients/" + g.NameOf(outer): "cpu:1", "gradients/" + g.NameOf(inner): "cpu:2", "gradients/" + g.NameOf(beside): "cpu:2",
	}
	for name, device := range want {
		ran := slices.DeleteFunc(slices.Clone(m.Nodes), func(n session.NodeStats) bool { return n.Name != name })
		if len(ran) == 0 || slices.ContainsFunc(ran, func(n session.NodeStats) bool { return n.Device != device }) {
			t.Errorf("%s should run on %s: %+v", name, device, ran)
		}
	}
}

func TestUpdatesReadOldValuesAndFailTogether(t *testing.T) {
	for _, devices := range [][3]string{{"cpu:0", "cpu:0", "cpu:0"}, {"cpu:0", "cpu:1", "cpu:0"}, {"cpu:1", "cpu:1", "cpu:2"}} {
		g := session.NewGraph()
		var a, b *engine.Variable
		var checked tensor
		g.Device(devices[0], func() { a = g.Variable(engine.Weight{Name: "a", Initializer: &initializers.Ones{}}) })
		g.Device(devices[1], func() { b = g.Variable(engine.Weight{Name: "b", Initializer: &initializers.Zeros{}}) })
		swap := updates{g.Assign(a, g.Read(b)), g.Assign(b, g.Read(a))}
		g.Device(devices[2], func() { checked = ops.CheckRange(g.Placeholder("label", engine.Float32, 1), 2, "label") })
		s := onCPUs(t, g, 3)

		_, err := s.Run(t.Context(), session.RunOptions{Feeds: feeds{"label": vector(7)}, Updates: swap}, checked)
		kit.WantError(t, err, "CheckRange: label is 7")
		kit.WantClose(t, "after a failure", floats(t, s, session.RunOptions{}, g.Read(a), g.Read(b)), []float32{1, 0}, 0)
		during := floats(t, s, session.RunOptions{Feeds: feeds{"label": vector(1)}, Updates: swap}, g.Read(a), g.Read(b), checked)
		kit.WantClose(t, "during the swap", during, []float32{1, 0, 1}, 0)
		kit.WantClose(t, "after the swap", floats(t, s, session.RunOptions{}, g.Read(a), g.Read(b)), []float32{0, 1}, 0)
	}
}

func TestOnlyWhatIsNeededIsFed(t *testing.T) {
	g := session.NewGraph()
	a, b := g.Placeholder("a", engine.Float32, -1), g.Placeholder("b", engine.Float32, -1)
	s := onCPUs(t, g, 1)
	kit.WantClose(t, "a alone", floats(t, s, session.RunOptions{Feeds: feeds{"a": vector(1, 2)}}, ops.Negative(a)), []float32{-1, -2}, 0)
	both := session.RunOptions{Feeds: feeds{"a": vector(1, 2), "b": vector(3, 4, 5)}}
	kit.WantClose(t, "lengths that differ", floats(t, s, both, ops.Concatenate(0, a, ops.Ones(b.Shape()...))), []float32{1, 2, 1, 1, 1}, 0)
}

func TestShapesThatDependOnFeeds(t *testing.T) {
	g := session.NewGraph()
	ids, value := g.Placeholder("ids", engine.Int64, -1), g.Placeholder("value", engine.Float32)
	var members, filled tensor
	g.Device("cpu:1", func() {
		members, _ = host.SetUnion(ids, ops.Vector(2))
		filled = ops.Fill(ops.Reshape(members, 2), value)
	})
	s := onCPUs(t, g, 2)
	for _, c := range []struct {
		ids  []int
		size float32
	}{{[]int{3, 3}, 6}, {[]int{5, 2}, 10}} {
		var m session.RunMetadata
		o := session.RunOptions{Feeds: feeds{"ids": kit.Must(engine.NewArray(c.ids)), "value": kit.Must(vector(4).Reshape())}, Metadata: &m}
		got := floats(t, s, o, ops.Gradients(filled, value)[0], ops.Sum(ops.Ones(members.Shape()...)))
		kit.WantClose(t, "results", got, []float32{c.size, 2}, 0)
		if !slices.ContainsFunc(m.Nodes, func(n session.NodeStats) bool {
			return n.Name == g.NameOf(members) && n.Device == "cpu:1" && n.Outputs[0].RequestedBytes == 16
		}) {
			t.Errorf("the union is missing from %+v", m.Nodes)
		}
	}
}

func TestRecordLendsLayersAndRandomNumbers(t *testing.T) {
	draw := func(seed int64) []float32 {
		g := session.NewGraph()
		x := g.Placeholder("x", engine.Float32, -1, 2)
		var first, second, noise tensor
		norm := &layers.BatchNormalization{Momentum: new(0.0)}
		learn := g.Record(func(c *engine.Call) error {
			first, second = c.Apply(&layers.Dense{Units: 1}, x), c.Apply(&layers.Dense{Units: 1}, x)
			noise = ops.RandomUniform(c, nil, 1)
			return c.WithTraining(true).Apply(norm, x).Err()
		})
		var normalized tensor
		g.Record(func(c *engine.Call) error {
			normalized = c.Apply(norm, x)
			return nil
		})
		g.SetSeed(seed)
		s := onCPUs(t, g, 1)
		o := session.RunOptions{Feeds: feeds{"x": kit.Must(engine.NewArray([]float32{1, 2}, 1, 2))}}
		values := floats(t, s, o, first, second, noise)
		o.Updates = updates{learn}
		values = append(values, floats(t, s, o, noise)...)
		o.Updates = nil
		kit.WantClose(t, "a row less the moving mean", floats(t, s, o, normalized), []float32{0, 0}, 1e-5)
		return values
	}
	values, other := draw(1), draw(2)
	if values[0] == values[1] || values[2] == values[3] || !slices.Equal(values, draw(1)) || values[0] == other[0] || values[2] == other[2] {
		t.Errorf("layers and runs must differ, and follow the seed: %v, %v", values, other)
	}
}

func TestMinimizeAddsPenalties(t *testing.T) {
	g := session.NewGraph()
	w := g.Variable(engine.Weight{Name: "w", Initializer: &initializers.Ones{}, Regularizer: &regularizers.L2{L2: new(1.0)}})
	train := g.Minimize(&optimizers.SGD{LearningRate: 0.125}, ops.Multiply(g.Read(w), 3), w)
	floats(t, onCPUs(t, g, 1), session.RunOptions{Updates: updates{train}})
	kit.WantClose(t, "w", kit.Weights([]*engine.Variable{w}), []float32{1 - (3+2)*0.125}, 0)
}

func TestMetadataTellsThePlan(t *testing.T) {
	g := session.NewGraph()
	x, w := g.Placeholder("x", engine.Float32, -1, 5), g.Variable(engine.Weight{Name: "w", Shape: []int{3, 5}})
	first := ops.Softmax(x, -1)
	doubled := ops.Multiply(first, 2)
	inPlace := ops.Exp(doubled)
	second := ops.LogSoftmax(inPlace, -1)
	third := ops.Softmax(second, -1)
	step := g.Assign(w, ops.Add(g.Read(w), third))
	s := onCPUs(t, g, 1)

	for range 2 {
		var m session.RunMetadata
		start := time.Now()
		floats(t, s, session.RunOptions{Feeds: feeds{"x": kit.Normal(1, 3, 5)}, Updates: updates{step}, Metadata: &m}, ops.Reshape(third, -1))
		took, end := time.Since(start), time.Duration(0)
		var got []string
		for _, n := range m.Nodes {
			out := n.Outputs[0]
			got = append(got, fmt.Sprintln(n.Name, n.Op, n.Fused, out.Allocator, out.ID-m.Nodes[0].Outputs[0].ID, out.Offset, out.RequestedBytes, out.AllocatedBytes, out.HasSingleReference))
			if end += n.Time; n.Time < 0 || n.Start < 0 || end > took {
				t.Errorf("%s took %v from %v on, in a run of %v", n.Name, n.Time, n.Start, took)
			}
		}
		want := []string{
			"Softmax Softmax [] cpu:0/arena 0 0 60 64 false\n",
			"Exp Elementwise [Mul Exp] cpu:0/arena 0 0 60 64 false\n",
			"LogSoftmax LogSoftmax [] cpu:0/arena 1 64 60 64 true\n",
			"Softmax_1 Softmax [] cpu:0/arena 2 0 60 64 false\n", // a new block in the place of the first, and reshaped
			"Add Elementwise [] cpu:0/state 3 0 60 60 false\n",
		}
		if !slices.Equal(got, want) {
			t.Errorf("got\n%swant\n%s", got, want)
		}
	}
}

func TestManyGoroutinesAndManyFetches(t *testing.T) {
	g := session.NewGraph()
	count := g.Variable(engine.Weight{Name: "count", Initializer: &initializers.Zeros{}})
	step, s := g.Assign(count, ops.Add(g.Read(count), 1)), onCPUs(t, g, 1)
	var all sync.WaitGroup
	for i := range 40 {
		all.Go(func() {
			out, err := s.Run(t.Context(), session.RunOptions{Updates: updates{step}}, ops.Scalar(float64(i)))
			if err != nil || kit.Floats(out[0])[0] != float32(i) {
				t.Errorf("run %d: %v, %v", i, out, err)
			}
		})
	}
	all.Wait()
	kit.WantClose(t, "count", floats(t, s, session.RunOptions{}, g.Read(count)), []float32{40}, 0)
}

func TestNewSaysWhatIsWrong(t *testing.T) {
	for want, c := range map[string]session.Config{
		"Threads must be from 1 to 4096":           {Threads: -1},
		"CPUs must be from 1":                      {CPUs: -2},
		"3 CPUs need a thread each":                {CPUs: 3, Threads: 2},
		"GPUs must not be negative":                {GPUs: new(-1)},
		"GPUs is 99, but":                          {GPUs: new(99)},
		"GPUMemoryLimit must be":                   {GPUMemoryLimit: -1},
		"GPUMemoryLimit, but the config's GPUs is": {GPUMemoryLimit: 1, GPUs: new(0)},
	} {
		_, err := session.New(session.NewGraph(), c)
		kit.WantError(t, err, want)
	}
	nothing := func() {}
	for want, build := range map[string]func(*session.Graph){
		"asks for cpu:1, but the session has only cpu:0;": func(g *session.Graph) { g.Device("cpu:1", nothing) },
		"only cpu:0 (the config's GPUs is 0)":             func(g *session.Graph) { g.Device("gpu", nothing) },
		`"tpu:0" is no name of a device`:                  func(g *session.Graph) { g.Device("tpu:0", nothing) },
		`"cpu:-1" is no name`:                             func(g *session.Graph) { g.Device("cpu:-1", nothing) },
		"a scope needs a function":                        func(g *session.Graph) { g.Device("cpu", nil) },
		"panic at session_test.go":                        func(g *session.Graph) { g.Device("cpu", func() { panic("oh") }) },
		"the zero Tensor":                                 func(g *session.Graph) { g.Colocate(tensor{}, nothing) },
		"belongs to another graph":                        func(g *session.Graph) { g.Colocate(session.NewGraph().Placeholder("x", engine.Float32), nothing) },
		"must be known":                                   func(g *session.Graph) { g.Variable(engine.Weight{Name: "w", Shape: []int{-1}}) },
		"cannot be uint32":                                func(g *session.Graph) { g.Variable(engine.Weight{Name: "w", DType: engine.Uint32}) },
		`"w" is empty or taken`: func(g *session.Graph) {
			g.Placeholder("w", engine.Float32)
			g.Variable(engine.Weight{Name: "w"})
		},
		"w is float32(), but was assigned float32(2,)": func(g *session.Graph) { g.Assign(g.Variable(engine.Weight{Name: "w"}), ops.Ones(2)) },
		"no variables":          func(g *session.Graph) { g.Minimize(&optimizers.SGD{}, ops.Ones()) },
		"nil or not trainable":  func(g *session.Graph) { g.Minimize(&optimizers.SGD{}, ops.Ones(), nil) },
		"an optimizer must be":  func(g *session.Graph) { g.Minimize(nil, ops.Ones()) },
		"records no other":      func(g *session.Graph) { g.Record(func(*engine.Call) error { g.Assign(nil, tensor{}); return nil }) },
		"only a model can mini": func(g *session.Graph) { g.Record(func(c *engine.Call) error { c.AddLoss(ops.Ones()); return nil }) },
	} {
		g := session.NewGraph()
		build(g)
		_, err := session.New(g, session.Config{GPUs: new(0)})
		kit.WantError(t, err, want)
	}
	_, err := session.New(&session.Graph{}, session.Config{})
	kit.WantError(t, err, "session.NewGraph")
}

func TestRunSaysWhatIsWrong(t *testing.T) {
	g, other := session.NewGraph(), session.NewGraph()
	x, w := g.Placeholder("image", engine.Float32, -1, 2), g.Variable(engine.Weight{Name: "w"})
	set := g.Assign(w, ops.Ones())
	var split tensor
	g.Device("cpu:0", func() { split = ops.Exp(x) })
	g.Colocate(split, func() { g.Device("cpu:1", func() { split = ops.Sin(split) }) })
	s, good := onCPUs(t, g, 2), feeds{"image": kit.Normal(1, 3, 2)}
	for want, c := range map[string]struct {
		session.RunOptions
		fetch tensor
	}{
		`"image" must be fed a value of float32(None, 2)`: {fetch: x},
		`no placeholder "imgae"; did you mean "image"?`:   {session.RunOptions{Feeds: feeds{"imgae": vector()}}, x},
		"needs float32(None, 2), but was fed float32(2,)": {session.RunOptions{Feeds: feeds{"image": vector(1, 2)}}, x},
		"was fed nil":                      {session.RunOptions{Feeds: feeds{"image": nil}}, x},
		"fetch 1: Add: shapes":             {fetch: ops.Add(x, ops.Ones(3))},
		"Add: shapes (3, 2) and (4, 2) do": {session.RunOptions{Feeds: good}, ops.Add(x, ops.Ones(4, 2))},
		"belongs to another graph, or":     {fetch: other.Placeholder("image", engine.Float32)},
		"tensors of two graphs":            {fetch: ops.Add(x, other.Placeholder("x", engine.Float32))},
		"its Reshape() makes one":          {session.RunOptions{Feeds: feeds{"rate": vector(1)}}, g.Placeholder("rate", engine.Float32)},
		"update 1 is nil":                  {session.RunOptions{Updates: updates{nil}}, ops.Ones()},
		"two of the updates assign w":      {session.RunOptions{Updates: updates{set, set}}, ops.Ones()},
		"dimensions from -1 up":            {fetch: g.Placeholder("y", engine.Float32, -2)},
		"ask for cpu:0 and cpu:1":          {session.RunOptions{Feeds: good}, split},
	} {
		_, err := s.Run(t.Context(), c.RunOptions, c.fetch)
		kit.WantError(t, err, want)
	}
	floats(t, open(t, g, session.Config{CPUs: 2, GPUs: new(0), AllowSoftPlacement: true}), session.RunOptions{Feeds: good}, split)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := s.Run(ctx, session.RunOptions{}, ops.Ones()); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	kit.Check(t, s.Close())
	_, err := s.Run(t.Context(), session.RunOptions{}, ops.Ones())
	kit.WantError(t, err, "closed")
}

func TestAScanIsOneGroup(t *testing.T) {
	g := session.NewGraph()
	var last engine.Tensors
	g.Device("cpu:0", func() {
		last, _, _ = ops.Scan(ops.Loop{
			Carries: engine.Tensors{ops.Zeros()}, Sequences: engine.Tensors{ops.Ones(3)},
			Body: func(carries, elements engine.Tensors) (next, _ engine.Tensors) {
				g.Device("cpu:1", func() { next = engine.Tensors{ops.Add(carries[0], elements[0])} })
				return next, nil
			},
		})
	})
	_, err := onCPUs(t, g, 2).Run(t.Context(), session.RunOptions{}, last...)
	kit.WantError(t, err, "ask for cpu:1 and cpu:0", "Add: cpu", "Scan: cpu")
}

// Fused kernels have several results, and keep some for their gradients.
func TestFusedLayersOnSeveralDevices(t *testing.T) {
	train := func(devices ...string) (losses []float32, kernels []string) {
		g := session.NewGraph()
		y := g.Placeholder("x", engine.Float32, -1, 3, 4)
		var weights []*engine.Variable
		for i, layer := range []engine.Layer{&layers.LayerNormalization{}, &layers.LSTM{Units: 2}, &layers.Dense{Units: 1}} {
			g.Device(devices[i], func() {
				g.Record(func(c *engine.Call) error {
					y = c.Apply(layer, y)
					return y.Err()
				})
			})
			weights = append(weights, keras.TrainableWeightsOf(layer)...)
		}
		loss, m := ops.Sum(ops.Square(y)), &session.RunMetadata{}
		o := session.RunOptions{Feeds: feeds{"x": kit.Normal(1, 2, 3, 4)}, Updates: updates{g.Minimize(&optimizers.Adam{}, loss, weights...)}, Metadata: m}
		s := onCPUs(t, g, 3)
		for range 3 {
			losses = append(losses, floats(t, s, o, loss)...)
		}
		for _, n := range m.Nodes {
			kernels = append(kernels, n.Op+" on "+n.Device)
		}
		return losses, kernels
	}
	want, _ := train("cpu:0", "cpu:0", "cpu:0")
	got, kernels := train("cpu:1", "cpu:2", "cpu:1")
	kit.WantClose(t, "losses", got, want, 1e-6)
	if got[2] >= got[0] || !slices.Contains(kernels, "LayerNormGradient on cpu:1") || !slices.Contains(kernels, "LSTMGradient on cpu:2") {
		t.Errorf("losses %v from %v", got, kernels)
	}
}

func TestAShapeServesAsAVectorAndForAnotherPlaceholder(t *testing.T) {
	g := session.NewGraph()
	x := g.Placeholder("x", engine.Float32, -1, 2)
	y := g.Placeholder("y", engine.Float32, x.Shape()...)
	o := session.RunOptions{Feeds: feeds{"x": kit.Normal(1, 3, 2), "y": kit.Normal(1, 5, 2)}}
	got := floats(t, onCPUs(t, g, 1), o,
		ops.Cast(ops.Vector(y.Shape()...), engine.Float32), ops.Vector(float64(x.Dim(0)), 0.5), ops.Sum(ops.Fill(ops.Vector(x.Shape()...), ops.Scalar(7.0))))
	kit.WantClose(t, "results", got, []float32{5, 2, 3, 0.5, 42}, 0)
}

func TestAVariableOfAnotherGraphKeepsItsNameAndItsSeed(t *testing.T) {
	declare := func() *engine.Variable {
		g := session.NewGraph()
		g.SetSeed(7)
		return g.Variable(engine.Weight{Name: "w"})
	}
	g, w := session.NewGraph(), declare()
	g.Assign(w, ops.Ones())
	kit.WantClose(t, "the first value", floats(t, onCPUs(t, g, 1), session.RunOptions{}, g.Read(w)), kit.Weights([]*engine.Variable{declare()}), 0)
	if w.Path() != "w" {
		t.Errorf("its path became %s", w.Path())
	}
}

func TestACallMustNotAssignAfterItsRecord(t *testing.T) {
	for _, recordsAgain := range []bool{false, true} {
		g := session.NewGraph()
		w, s := g.Variable(engine.Weight{Name: "w"}), onCPUs(t, g, 1)
		var kept *engine.Call
		keep := func(c *engine.Call) error {
			kept = c
			return nil
		}
		g.Record(keep)
		if kept.Assign(w, ops.Ones()); recordsAgain {
			g.Record(keep)
		}
		_, err := s.Run(t.Context(), session.RunOptions{}, g.Read(w))
		kit.WantError(t, err, "w was assigned through a Call whose Record had returned")
	}
}

func TestAContextEndsTheWaitForAnotherRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// The first run stays in its turn for as long as nothing reads its log.
		reader, writer := io.Pipe()
		s := open(t, session.NewGraph(), session.Config{Threads: 1, GPUs: new(0), LogPlacement: writer})
		go func() { _, _ = s.Run(t.Context(), session.RunOptions{}, ops.Ones()) }()
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := s.Run(ctx, session.RunOptions{}, ops.Ones()); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		kit.Check(t, reader.Close())
	})
}
