package graph_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/prim"
	kit "github.com/argali-ml/argali/internal/testkit"
)

func TestOneTraceBindsToManyShapes(t *testing.T) {
	trace := graph.NewTrace()
	x := trace.Placeholder("x", prim.Type{Shape: prim.Shape{prim.Unknown, prim.Unknown, 2}})
	halved := apply(prim.Slice{Ranges: []prim.Range{prim.Whole, {Stop: prim.End, Step: 2}, prim.Whole}}, x)
	rows, steps := x.Type.Shape[0], halved.Type.Shape[1]
	if merged := apply(prim.Reshape{Shape: prim.Shape{rows, prim.Unknown, 2}}, halved); merged.Type.Shape[1] != steps {
		t.Errorf("a reshape lost the symbol: %v", []int(merged.Type.Shape))
	}
	// Neither output reads the node that its symbol comes from.
	outputs := nodes{apply(prim.Size{Dims: prim.Shape{rows, steps}}), apply(prim.Iota{Length: steps})}
	for _, c := range []struct{ rows, steps, kept int }{{3, 5, 3}, {1, 8, 4}, {0, 1, 1}} {
		shape := prim.Shape{c.rows, c.steps, 2}
		got := kit.Must(kit.Must(trace.Bind(nodes{x}, []prim.Shape{shape}, outputs)).Interpret([]*prim.Array{prim.NewArray(prim.Float32, shape)}))
		if int(got[0].Float64(0)) != c.rows*c.kept || got[1].Size() != c.kept {
			t.Errorf("%v: size %v and a range of %d", shape, got[0].Float64(0), got[1].Size())
		}
	}
}

func TestBindRefuses(t *testing.T) {
	trace := graph.NewTrace()
	batch := graph.NewSymbol()
	a := trace.Placeholder("a", prim.Type{Shape: prim.Shape{batch, prim.Unknown}})
	b := trace.Placeholder("b", prim.Type{Shape: prim.Shape{batch, 3}})
	trace.Scope = "merge"
	sum := apply(prim.Add, a, b)
	var leaked *graph.Node
	if _, _, err := graph.Scan(nil, nodes{b}, false, func(_, elements nodes) (_, _ nodes, _ error) {
		leaked = elements[0]
		return nil, elements, nil
	}); err != nil {
		t.Fatal(err)
	}
	for want, c := range map[string]struct {
		shapes []prim.Shape
		output *graph.Node
	}{
		"b: axis 0 of shape (5, 3) should be 4":             {[]prim.Shape{{4, 3}, {5, 3}}, sum},
		"b: needs shape (None, 3), but got (4, 2)":          {[]prim.Shape{{4, 3}, {4, 2}}, sum},
		"merge: Add: shapes (4, 2) and (4, 3) do not broad": {[]prim.Shape{{4, 2}, {4, 3}}, sum},
		"a value from inside a scan":                        {[]prim.Shape{{4, 3}, {4, 3}}, leaked},
		"was not taken from a tensor":                       {[]prim.Shape{{4, 3}, {4, 3}}, apply(prim.Iota{Length: graph.NewSymbol()})},
	} {
		if _, err := trace.Bind(nodes{a, b}, c.shapes, nodes{c.output}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := graph.Apply(prim.Add, a, graph.NewTrace().Placeholder("other", a.Type)); err == nil {
		t.Error("values of two traces were mixed")
	}
}

// gorgonia merges nodes whose 32-bit hashes agree, which among this many is all but certain.
func TestLargeGraphsKeepEveryNode(t *testing.T) {
	const additions = 200_000
	trace := graph.NewTrace()
	x := trace.Placeholder("x", prim.Type{})
	outputs := nodes{x}
	for range additions {
		outputs = append(outputs, apply(prim.Add, outputs[len(outputs)-1], x))
	}
	g := kit.Must(trace.Bind(nodes{x}, []prim.Shape{nil}, outputs))
	var hashes []uint32
	for _, n := range g.Nodes() {
		hashes = append(hashes, n.Hashcode())
	}
	slices.Sort(hashes)
	if distinct := len(slices.Compact(hashes)); distinct != additions+1 {
		t.Errorf("%d distinct nodes, want %d", distinct, additions+1)
	}
}
