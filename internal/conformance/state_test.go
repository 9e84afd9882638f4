package conformance

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/prim"
	kit "github.com/argali-ml/argali/internal/testkit"
)

// scan is graph.Scan with a body that cannot fail.
func scan(carries, sequences nodes, reverse bool, body func(carries, elements nodes) (next, emitted nodes)) (last, stacked nodes) {
	last, stacked, err := graph.Scan(carries, sequences, reverse, func(carries, elements nodes) (_, _ nodes, _ error) {
		next, emitted := body(carries, elements)
		return next, emitted, nil
	})
	return kit.Must(last, err), stacked
}

// addWeights adds states whose new values are ready before anything can fail.
func (r *trial) addWeights() {
	weight, steps := r.floats(4, 4), r.coarse(prim.Int64, nil)
	r.keep(weight, apply(prim.Tanh, apply(prim.MatMul{}, weight, r.floats(4, 4))))
	r.keep(steps, apply(prim.Add, steps, constant[int64](1)))
	bias := r.floats(300)
	r.keep(bias, apply(prim.Mul, bias, constant[float32](0.9)))
}

// expectFailure runs once, and wants an error with every state as it was.
func (c compiled) expectFailure() error {
	c.t.Helper()
	err := c.run()
	if err == nil {
		c.t.Fatal("the run did not fail")
	}
	for _, state := range c.states {
		if fault := differ(state.Array, c.values[state.Input], 0); fault != "" {
			c.t.Fatalf("a run that failed with %q changed the state that is input %d: %s", err, state.Input, fault)
		}
	}
	return err
}

func rangeErrors(t *testing.T, device function.Device) {
	t.Helper()
	const limit = 5
	label := func(_ *trial, x node) node { return apply(prim.CheckRange{Limit: limit, What: "label"}, x) }
	gather := func(r *trial, x node) node { return apply(prim.Gather{}, r.floats(limit, 2), x) }
	for i, c := range []struct {
		dtype prim.DType
		what  string
		use   func(r *trial, x node) node
		bad   []float64
	}{
		{prim.Float32, "label", label, []float64{1.5, -1, limit, math.NaN(), math.Inf(1)}},
		{prim.Int32, "label", label, []float64{-1, limit}},
		{prim.Int64, "label", label, []float64{1 << 32, -1 << 40}},
		{prim.Uint8, "label", label, []float64{255}},
		{prim.Int32, "index", gather, []float64{limit, -1, math.MaxInt32}},
		{prim.Int64, "index", gather, []float64{1<<32 + 1, -1 << 50}},
		{prim.Int32, "index", func(r *trial, x node) node { return apply(prim.Gather{}, r.floats(limit, 0), x) }, []float64{limit}},
		{prim.Int64, "index", func(r *trial, x node) node {
			return apply(prim.ScatterAdd{Length: limit}, r.floats(x.Type.Shape[0], 2), x)
		}, []float64{limit, -1 << 50}},
		{prim.Int32, "label", func(r *trial, x node) node { return gather(r, label(r, x)) }, []float64{1 << 30}},
		{prim.Int32, "index", func(r *trial, x node) node {
			table := r.floats(limit)
			_, stacked := scan(nil, nodes{apply(prim.Reshape{Shape: prim.Shape{3, prim.Unknown}}, x)}, false, func(_, rows nodes) (_, emitted nodes) {
				return nil, nodes{apply(prim.Gather{}, table, rows[0])}
			})
			return stacked[0]
		}, []float64{limit, -9}},
	} {
		r := newTrial(t, device, uint64(30+i))
		count := when(i == 1, 20000, 300) // one is long enough to be checked in parts
		x := r.below(limit, c.dtype, count)
		r.addWeights()
		r.trace.Scope = "checker"
		r.want(c.use(r, x))
		p, good := r.compile(), r.values[0]
		for _, bad := range c.bad {
			// The first of two bad values is the one to report.
			r.values[0] = good.Clone()
			store(r.values[0], r.IntN(count-1), bad)
			store(r.values[0], count-1, 77)
			err := p.expectFailure()
			want := &prim.RangeError{What: c.what, Value: bad, Limit: limit}
			if got, ok := errors.AsType[*prim.RangeError](err); !ok || got.Error() != want.Error() || !strings.HasPrefix(err.Error(), "checker: ") {
				t.Errorf("case %d: got the error %q, want %q from the scope checker", i, err, want)
			}
			r.values[0] = good
			p.expect(sumTolerance)
		}
		kit.Check(t, p.program.Close())
	}
}

// states are updated in place only where nothing still needs the old value.
func states(t *testing.T, device function.Device) {
	t.Helper()
	for _, canFail := range []bool{false, true} {
		r := newTrial(t, device, 40)
		r.addWeights()
		for _, dtype := range allTypes {
			a, b, c := r.coarse(dtype, prim.Shape{300}), r.coarse(dtype, prim.Shape{300}), r.coarse(dtype, prim.Shape{300})
			r.keep(a, b)
			r.keep(b, a)
			r.keep(c, apply(prim.Slice{Ranges: []prim.Range{prim.Reversed}}, c))
			r.want(c)
		}
		square, row, frozen, same, twin, fed := r.floats(20, 20), r.floats(20), r.floats(20), r.floats(20), r.floats(20), r.floats(20)
		r.keep(square, apply(prim.Mul, apply(prim.Transpose{Axes: []int{1, 0}}, square), row))
		next := apply(prim.Sin, apply(prim.Add, row, frozen))
		r.keep(row, next)
		r.keep(twin, next)
		r.keep(frozen, nil)
		r.keep(same, same)
		r.keep(fed, r.floats(20))
		r.keep(r.floats(), constant[float32](3))
		r.keep(r.floats(0, 2), r.floats(0, 2))
		r.want(next, apply(prim.Reduce{Func: prim.Add, Axes: []int{0}}, apply(prim.Mul, next, row)), apply(prim.Sub, twin, fed))
		if canFail {
			r.want(apply(prim.Gather{}, next, r.below(20, prim.Int32, 3)))
		}
		r.checkRuns(4, sumTolerance)
	}
}

func scans(t *testing.T, device function.Device) {
	t.Helper()
	r := newTrial(t, device, 41)
	for i, length := range []int{0, 1, 2, 5, 5} {
		// Three floats a row put the elements of a sequence at odd addresses.
		sequence, first, kernel := r.floats(length, 3, 3), r.floats(3, 3), r.floats(3, 3)
		mask, filter := r.coarse(prim.Bool, prim.Shape{length, 3, 1}), r.floats(2, 3, 3)
		conv := prim.Conv{Window: prim.Window{Size: []int{2}, Strides: []int{1}, Dilations: []int{1}, Same: true}, Groups: 1}
		last, stacked := scan(nodes{first, r.floats(3, 3), r.coarse(prim.Int32, nil)}, nodes{sequence, mask}, i%2 == 0, func(carries, elements nodes) (next, emitted nodes) {
			image := apply(conv, apply(prim.Reshape{Shape: prim.Shape{1, 3, 3}}, elements[0]), filter)
			state := apply(prim.Tanh, apply(prim.Add, apply(prim.MatMul{}, carries[1], kernel), apply(prim.Reshape{Shape: prim.Shape{3, 3}}, image)))
			state = apply(prim.Select, elements[1], state, carries[0])
			return nodes{state, carries[0], apply(prim.Add, carries[2], constant[int32](1))}, nodes{state, carries[2], elements[0], kernel}
		})
		r.want(slices.Concat(last, stacked)...)
		loss := apply(prim.Add, total(apply(prim.Sin, stacked[0])), total(last[1]))
		r.want(kit.Must(graph.Gradients(loss, nodes{sequence, first, kernel, filter}))...)
	}
	// A loop in a loop, whose carries swap.
	cube, gain := r.floats(3, 4, 2), r.floats(2)
	last, stacked := scan(nodes{r.floats(2), r.floats(2)}, nodes{cube}, false, func(outer, planes nodes) (_, _ nodes) {
		inner, rows := scan(outer[:1], planes, true, func(carries, elements nodes) (_, _ nodes) {
			next := nodes{apply(prim.Sin, apply(prim.Add, apply(prim.Mul, carries[0], gain), elements[0]))}
			return next, next
		})
		return nodes{outer[1], inner[0]}, rows
	})
	r.want(last[0], last[1], stacked[0])
	r.want(kit.Must(graph.Gradients(apply(prim.Mul, stacked[0], last[0]), nodes{cube, gain}))...)
	r.check(graphTolerance)
}

// total is the sum of all elements.
func total(x node) node {
	return apply(prim.Reduce{Func: prim.Add, Axes: []int{0}}, apply(prim.Reshape{Shape: prim.Shape{prim.Unknown}}, x))
}

// spell is a host op that writes numbers as strings, and refuses a NaN.
type spell struct{}

var errUnspeakable = errors.New("a NaN has no spelling")

func (spell) Name() string { return "Spell" }

func (spell) Infer(in []prim.Type) (prim.Type, error) {
	return prim.Type{DType: prim.String, Shape: in[0].Shape}, nil
}

func (spell) Run(in []*prim.Array, out *prim.Array) error {
	for i := range out.Size() {
		if math.IsNaN(in[0].Float64(i)) {
			return errUnspeakable
		}
		prim.Values[string](out)[i] = fmt.Sprint(in[0].Float64(i))
	}
	return nil
}

// measure is a host op that gives the lengths of strings.
type measure struct{}

func (measure) Name() string { return "Measure" }

func (measure) Infer(in []prim.Type) (prim.Type, error) {
	return prim.Type{DType: prim.Int32, Shape: in[0].Shape}, nil
}

func (measure) Run(in []*prim.Array, out *prim.Array) error {
	for i, text := range prim.Values[string](in[0]) {
		store(out, i, float64(len(text)))
	}
	return nil
}

// hostOps run on the processor before, between and after a device's kernels, and inside a loop.
func hostOps(t *testing.T, device function.Device) {
	t.Helper()
	r := newTrial(t, device, 42)
	x, words := r.coarse(prim.Float32, prim.Shape{4, 3}), r.coarse(prim.String, prim.Shape{4, 3})
	r.addWeights()
	table, count := r.floats(8, 2), r.coarse(prim.Int32, prim.Shape{3})
	spelled := apply(spell{}, apply(prim.Abs, x))
	chosen := apply(prim.Select, apply(prim.Less, x, constant[float32](0)), spelled, words)
	rows := apply(prim.Gather{}, table, apply(measure{}, chosen))
	r.want(apply(prim.Gather{}, table, apply(measure{}, words)), chosen, rows, apply(spell{}, apply(prim.ArgMax{}, rows)), apply(spell{}, count))
	r.keep(table, apply(prim.Neg, table))
	last, stacked := scan(nodes{count}, nodes{words}, false, func(carries, elements nodes) (next, emitted nodes) {
		text := apply(spell{}, carries[0])
		return nodes{apply(prim.Add, apply(prim.Mul, carries[0], apply(measure{}, text)), apply(measure{}, elements[0]))}, nodes{text}
	})
	r.keep(count, apply(prim.Mod, last[0], constant[int32](11)))
	r.want(stacked...)

	p := r.compile()
	for range 3 {
		p.expect(sumTolerance)
		good := r.values[0]
		r.values[0] = good.Clone()
		store(r.values[0], 5, math.NaN())
		if err := p.expectFailure(); !errors.Is(err, errUnspeakable) {
			t.Errorf("got the error %q, want the host op's", err)
		}
		r.values[0], r.values[1] = rotated(good), rotated(r.values[1])
	}
	kit.Check(t, p.program.Close())
}
