package onnx

import (
	"fmt"
	"math"
	"path"
	"slices"

	pb "github.com/argali-ml/argali/internal/format/onnxproto"
	"github.com/argali-ml/argali/internal/inference"
	"github.com/argali-ml/argali/internal/prim"
)

// translator holds the ONNX graph while it grows. Its methods pass tensors by their names.
type translator struct {
	source *inference.Graph
	// top holds all constants, and current gets the new nodes.
	top, current *pb.Graph
	version      version
	usesML       bool
	layer        string // of the node in hand

	values   map[*inference.Node]*value
	taken    map[string]int    // the next suffix to try for each name that is in use
	small    map[string]*value // constants of a few numbers, by their contents
	dimNames map[int]string
}

func newTranslator(g *inference.Graph) *translator {
	top := &pb.Graph{Name: g.Name}
	return &translator{
		source: g, top: top, current: top, version: numericVersion,
		values: map[*inference.Node]*value{}, taken: map[string]int{}, small: map[string]*value{}, dimNames: map[int]string{},
	}
}

func (t *translator) unique(stem string) string {
	name := stem
	for t.taken[name] > 0 {
		name = fmt.Sprintf("%s_%d", stem, t.taken[stem])
		t.taken[stem]++
	}
	t.taken[name] = 1
	return name
}

// fresh returns a new name within the layer.
func (t *translator) fresh(what string) string { return t.unique(path.Join(t.layer, what)) }

// refuse notes what ONNX lacks, and returns a name to carry on with.
func (t *translator) refuse(format string, args ...any) string {
	t.source.Refuse(t.layer, fmt.Sprintf(format, args...))
	return t.fresh("refused")
}

func (t *translator) describe(name string, typ prim.Type) pb.ValueInfo {
	info := pb.ValueInfo{Name: name, DType: typ.DType}
	for _, n := range typ.Shape {
		if n < 0 && t.dimNames[n] == "" {
			t.dimNames[n] = fmt.Sprint("unknown", len(t.dimNames))
		}
		info.Dims = append(info.Dims, pb.Dim{Length: n, Name: t.dimNames[n]})
	}
	return info
}

func (t *translator) add(n *pb.Node) { t.current.Nodes = append(t.current.Nodes, n) }

// within has emit add its nodes to the body of a loop.
func (t *translator) within(body *pb.Graph, emit func()) {
	outer := t.current
	t.current = body
	emit()
	t.current = outer
}

// with emits an operator that has attributes.
func (t *translator) with(op string, inputs []string, attributes ...pb.Attribute) string {
	name := t.fresh(op)
	t.add(&pb.Node{Op: op, Inputs: inputs, Outputs: []string{name}, Attributes: attributes})
	return name
}

func (t *translator) op(op string, inputs ...string) string { return t.with(op, inputs) }

func list(names ...string) []string { return names }

func ones(count int) []int { return slices.Repeat([]int{1}, count) }

func (t *translator) initializer(name string, a *prim.Array) *value {
	v := &value{name: t.unique(name), typ: a.Type(), constant: a}
	t.top.Initializers = append(t.top.Initializers, pb.Initializer{Name: v.name, Value: a})
	return v
}

// known returns a constant. Small ones are shared.
func (t *translator) known(a *prim.Array) *value {
	const mostShared = 8
	if a.Size() > mostShared {
		return t.initializer(path.Join(t.layer, "constant"), a)
	}
	key := a.Type().String() + string(a.Bytes())
	if a.DType() == prim.String {
		key = fmt.Sprintf("%v%q", a.Type(), prim.Values[string](a))
	}
	if t.small[key] == nil {
		t.small[key] = t.initializer("constant", a)
	}
	// A copy, since one loop's body may derive tensors from it that another cannot see.
	return new(*t.small[key])
}

func (t *translator) float(x float32) string { return t.known(prim.Scalar(x)).name }

func (t *translator) text(s string) string { return t.known(prim.Scalar(s)).name }

func (t *translator) int64(n int64) string { return t.known(prim.Scalar(n)).name }

// number returns a scalar of a numeric dtype.
func (t *translator) number(n int64, dtype prim.DType) string {
	switch dtype {
	case prim.Float32:
		return t.float(float32(n))
	case prim.Int32:
		return t.known(prim.Scalar(int32(n))).name
	case prim.Uint8:
		return t.known(prim.Scalar(uint8(n))).name
	}
	return t.int64(n)
}

// ints returns an int64 vector.
func (t *translator) ints(values ...int) string {
	wide := make([]int64, len(values))
	for i, n := range values {
		wide[i] = int64(n)
	}
	return t.known(prim.Wrap(wide, prim.Shape{len(wide)})).name
}

// dims returns an int64 vector of numbers and of the values of a step's symbols.
func (t *translator) dims(s step, dims ...int) string {
	if !slices.ContainsFunc(dims, func(n int) bool { return s.node.Symbols[n] != nil }) {
		return t.ints(dims...)
	}
	pieces := make([]string, len(dims))
	for i, n := range dims {
		if symbol := s.node.Symbols[n]; symbol != nil {
			pieces[i] = t.op("Unsqueeze", t.values[symbol].name, t.ints(0))
		} else {
			pieces[i] = t.ints(n)
		}
	}
	return t.concat(0, pieces...)
}

// dim returns a number or the value of a step's symbol, as an int64 scalar.
func (t *translator) dim(s step, n int) string {
	if symbol := s.node.Symbols[n]; symbol != nil {
		return t.values[symbol].name
	}
	return t.int64(int64(n))
}

// shape returns the dimensions of x from start up to end.
func (t *translator) shape(x string, start, end int) string {
	return t.with("Shape", list(x), pb.Int("start", start), pb.Int("end", end))
}

// length returns one dimension of x, as a vector.
func (t *translator) length(x *value, axis int) string {
	if x.bornPlanar {
		x, axis = x.planar, planarAxis(axis, len(x.typ.Shape))
	}
	return t.shape(x.name, axis, axis+1)
}

func (t *translator) concat(axis int, pieces ...string) string {
	if len(pieces) == 1 {
		return pieces[0]
	}
	return t.with("Concat", pieces, pb.Int("axis", axis))
}

func (t *translator) cast(x string, to prim.DType) string {
	return t.with("Cast", list(x), pb.Int("to", pb.DataType(to)))
}

func (t *translator) transpose(x string, axes []int) string {
	return t.with("Transpose", list(x), pb.Ints("perm", axes))
}

// reshapeTo takes a 0 in the shape for a length, where ONNX would by default copy one.
func (t *translator) reshapeTo(x, shape string) string {
	return t.with("Reshape", list(x, shape), pb.Int("allowzero", 1))
}

func (t *translator) not(x string) string { return t.op("Not", x) }

// unless returns x, a number of the given dtype, and fails the run if any element of bad is true.
// ONNX has no assertion, but an index out of range is an error.
func (t *translator) unless(bad, x string, dtype prim.DType, fault string) string {
	count := t.with("ReduceSum", list(t.cast(bad, prim.Int64)), pb.Int("keepdims", 0))
	zero := t.fresh(fault)
	t.add(&pb.Node{Op: "Gather", Inputs: list(t.op("Unsqueeze", t.number(0, dtype), t.ints(0)), count), Outputs: list(zero)})
	return t.op("Sub", x, zero)
}

var (
	infinity = float32(math.Inf(1))
	nan      = float32(math.NaN())
)
