package session

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/prim"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/ops"
)

// lopsided returns a session whose GPU, a stand-in, lacks Cos and whose processor lacks Sin. No real op lacks a
// kernel for the processor.
func lopsided(g *Graph, c Config) *Session {
	without := func(name string, missing prim.Op) *device {
		d := newCPU(0, 1)
		d.name, d.kind, d.takes = name, name[:3], func(op prim.Op, _ []prim.DType) bool { return op != missing }
		return d
	}
	return &Session{graph: g, config: c, devices: []*device{without("gpu:0", prim.Cos), without("cpu:0", prim.Sin)}}
}

func TestTheErrorShowsWhichOpsCollide(t *testing.T) {
	g := NewGraph()
	a := ops.Exp(ops.Ones(2))
	var b, c engine.Tensor
	g.Colocate(a, func() { b = ops.Sin(ops.Sin(a)) })
	g.Colocate(b, func() { c = ops.Cos(a) })
	for _, soft := range []bool{false, true} {
		_, err := lopsided(g, Config{AllowSoftPlacement: soft}).Run(t.Context(), RunOptions{}, b, c)
		const want = `cannot place a colocation group: no device runs all of it. Its op types run on these devices:
  Exp: gpu, cpu (nodes: Exp)
  Sin: gpu (nodes: Sin, Sin_1)
  Cos: cpu (nodes: Cos)`
		if e, ok := errors.AsType[*PlacementError](err); !ok || e.Error() != want || len(e.Ops) != 3 {
			t.Errorf("got %v", err)
		}
	}
}

func TestSoftPlacementMovesTheWholeGroup(t *testing.T) {
	g := NewGraph()
	x := g.Placeholder("x", engine.Float32)
	var a, b engine.Tensor
	g.Device("gpu:0", func() { a = ops.Exp(x) })
	g.Colocate(a, func() { b = ops.Cos(a) })
	free := ops.Tanh(b)
	o := RunOptions{Feeds: map[string]*engine.Array{"x": kit.Normal(1)}}

	_, err := lopsided(g, Config{}).Run(t.Context(), o, free)
	kit.WantError(t, err, "it asks for gpu:0, which cannot run all of it", "Exp: gpu, cpu", "Cos: cpu (")
	var log strings.Builder
	kit.Must(lopsided(g, Config{AllowSoftPlacement: true, LogPlacement: &log}).Run(t.Context(), o, free))
	if want := "x (Placeholder): gpu:0\nExp (Exp): cpu:0\nCos (Cos): cpu:0\nTanh (Tanh): gpu:0\n"; log.String() != want {
		t.Errorf("got\n%s", log.String())
	}
}

// An op type is one that has a shape rule.
func TestEveryOpTypeIsAskedAbout(t *testing.T) {
	// A session's nodes need no kernel for these: two are constants, and the other comes from the planner.
	asked := []string{"prim.Size", "prim.Constant", "prim.Moments"}
	for _, op := range surveyed().ops {
		name, _, _ := strings.Cut(fmt.Sprintf("%T", op), "[")
		asked = append(asked, name)
	}
	rule, found := regexp.MustCompile(`(?m)^func \((?:\w+ )?(\w+)(?:\[T\])?\) (?:Infer|Results)\(`), 0
	for _, pkg := range []string{"prim", "token", "hostop"} {
		for _, file := range kit.Must(filepath.Glob("../internal/" + pkg + "/*.go")) {
			for _, match := range rule.FindAllStringSubmatch(string(kit.Must(os.ReadFile(file))), -1) {
				if found++; match[1] != "several" && !slices.Contains(asked, pkg+"."+match[1]) {
					t.Errorf("%s.%s has no kernel, or no sample in samples.go", pkg, match[1])
				}
			}
		}
	}
	if found == 0 {
		t.Error("found no shape rules")
	}
}

// unimplemented has a shape rule and no kernel.
type unimplemented struct{ prim.Softmax }

func (unimplemented) Name() string { return "Unimplemented" }

func TestKernelsAreWhatTheBackEndHas(t *testing.T) {
	s := &survey{devices: []*device{newCPU(0, 1)}}
	if s.try(sample{unimplemented{}, []prim.Type{{DType: each, Shape: prim.Shape{2}}}}, prim.Float32); len(s.kernels) > 0 {
		t.Errorf("got %v for an op that has no kernel", s.kernels)
	}
	for op, want := range map[string]string{
		"MatMul": "[float32]", "Not": "[bool]", "Lookup": "[int64 string]", "LSTMGradient": "[float32]", "Iota": "[int32]",
		"Concat": "[float32 int32 int64 uint8 bool string uint32 uint64]", "SetUnion": "[int32 int64 uint8 string]",
	} {
		if k := kit.Must(KernelsFor(op))[0]; k.Device != cpu || fmt.Sprintf("%v", k.DTypes) != want {
			t.Errorf("got %v, want %s", k, want)
		}
	}
	_, err := KernelsFor("Matmul")
	kit.WantError(t, err, `did you mean "MatMul"`)
}
