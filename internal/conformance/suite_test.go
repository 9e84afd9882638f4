package conformance

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/plan"
	"github.com/argali-ml/argali/internal/prim"
	kit "github.com/argali-ml/argali/internal/testkit"
)

var groups = []struct {
	name string
	run  func(*testing.T, function.Device)
}{
	{"elementwise", elementwise}, {"extreme integers", extremeIntegers}, {"casts", casts}, {"chains", chains}, {"sources", sources},
	{"layout", layout}, {"indexing", indexing}, {"reductions", reductions}, {"rows", rowwise}, {"large", large},
	{"products", products}, {"convolution", convolutions}, {"pooling", pooling},
	{"range errors", rangeErrors}, {"states", states}, {"scan", scans}, {"host", hostOps}, {"graphs", randomGraphs},
	{"late states", lateStates}, {"extremes", extremes},
}

// conform runs the whole suite on a device.
func conform(t *testing.T, device function.Device) {
	t.Helper()
	for _, group := range groups {
		t.Run(group.name, func(t *testing.T) { group.run(t, device) })
	}
}

func TestCPU(t *testing.T) { conform(t, function.NewCPU(3)) }

// witness is the processor, and notes the types of the ops that it is given.
type witness struct {
	function.Device
	seen map[string]bool
}

func (w *witness) Compile(g *graph.Graph, states []plan.State) (function.Program, error) {
	for _, out := range g.Outputs {
		if op := graph.OpOf(out); op != nil {
			w.seen[fmt.Sprintf("%T", op.Prim)] = true
		}
	}
	return w.Device.Compile(g, states)
}

// A primitive is a type of package prim that has a shape rule. Fused ones are tested against their plain forms, where they are made.
func TestTheSuiteHoldsEveryPrimitive(t *testing.T) {
	w := &witness{function.NewCPU(1), map[string]bool{"prim.Size": true}} // which is bound as a constant
	conform(t, w)
	var source []byte
	for _, file := range kit.Must(filepath.Glob("../prim/*.go")) {
		source = append(source, kit.Must(os.ReadFile(file))...)
	}
	rules := regexp.MustCompile(`(?m)^func \((?:\w+ )?([A-Z]\w*)\) Infer\(`).FindAllSubmatch(source, -1)
	if len(rules) == 0 {
		t.Fatal("found no shape rules")
	}
	for _, rule := range rules {
		if name := string(rule[1]); !w.seen["prim."+name] && !bytes.Contains(source, []byte(name+") Results(")) {
			t.Errorf("no case gives a result of prim.%s", name)
		}
	}
}

func TestDifferencesAreSeen(t *testing.T) {
	for _, pair := range [][2]*prim.Array{
		{prim.Scalar[float32](1.0001), prim.Scalar[float32](1)}, {prim.Scalar(nan), prim.Scalar[float32](1)}, {prim.Scalar[float32](1), prim.Scalar(nan)},
		{prim.Scalar[float32](3e38), prim.Scalar(inf)}, {prim.Scalar(-inf), prim.Scalar(inf)}, {prim.Scalar[int64](1<<60 + 1), prim.Scalar[int64](1 << 60)},
		{prim.Scalar("a"), prim.Scalar("b")}, {prim.Scalar(true), prim.Scalar(false)}, {prim.Scalar[int32](1), prim.Scalar[int64](1)},
	} {
		if differ(pair[0], pair[1], sumTolerance) == "" || differ(pair[1], pair[1], 0) != "" {
			t.Errorf("%v: % x and % x are not told apart", pair[0].Type(), pair[0].Bytes(), pair[1].Bytes())
		}
	}
}
