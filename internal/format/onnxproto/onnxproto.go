// Package onnxproto encodes an ONNX model, by the field numbers of onnx.proto.
package onnxproto

import (
	"fmt"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/argali-ml/argali/internal/format/tfproto"
	"github.com/argali-ml/argali/internal/prim"
)

// MaxBytes is the largest message that protocol buffers' readers accept.
const MaxBytes = math.MaxInt32

// MLDomain holds the operators for classical machine learning, such as lookup tables.
const MLDomain = "ai.onnx.ml"

type message = tfproto.Message

// Model is a ModelProto.
type Model struct {
	IRVersion int
	Producer  string
	Opsets    []Opset
	Graph     *Graph
}

// Opset is the version of one domain's operators. The default domain is "".
type Opset struct {
	Domain  string
	Version int
}

// Graph is a GraphProto. A loop's body may use any name of the graphs around it.
type Graph struct {
	Name            string
	Inputs, Outputs []ValueInfo
	Nodes           []*Node
	Initializers    []Initializer
}

// ValueInfo gives the type of an input or an output.
type ValueInfo struct {
	Name  string
	DType prim.DType
	Dims  []Dim
}

// Dim is a Length or, if it is not known, a Name.
type Dim struct {
	Length int
	Name   string
}

// Initializer is a named constant.
type Initializer struct {
	Name  string
	Value *prim.Array
}

// Node is a NodeProto. It is named after its first output.
type Node struct {
	Op, Domain      string
	Inputs, Outputs []string
	Attributes      []Attribute
	// Body is the attribute "body" of a loop.
	Body *Graph
}

// Attribute is an encoded AttributeProto.
type Attribute message

func attribute(name string, kind int64) message { return message{}.Text(1, name).Int(20, kind) }

// Int returns an attribute that is an integer.
func Int[T int | int64](name string, value T) Attribute {
	return Attribute(attribute(name, 2).Int(3, int64(value)))
}

// String returns an attribute that is a string.
func String(name, value string) Attribute {
	return Attribute(attribute(name, 3).Bytes(4, []byte(value)))
}

// Ints returns an attribute that is a list of integers.
func Ints[T int | int64](name string, values []T) Attribute {
	m := attribute(name, 7)
	for _, value := range values {
		m = m.Int(8, int64(value))
	}
	return Attribute(m)
}

// Strings returns an attribute that is a list of strings.
func Strings(name string, values []string) Attribute {
	m := attribute(name, 8)
	for _, value := range values {
		m = m.Bytes(9, []byte(value))
	}
	return Attribute(m)
}

// DataType returns the number of a dtype in TensorProto.DataType.
func DataType(d prim.DType) int64 {
	return [...]int64{prim.Float32: 1, prim.Uint8: 2, prim.Int32: 6, prim.Int64: 7, prim.String: 8, prim.Bool: 9}[d]
}

// Prune removes the nodes and the initializers that no output needs.
func (g *Graph) Prune() { g.prune(map[string]bool{}) }

func (g *Graph) prune(needed map[string]bool) {
	for _, out := range g.Outputs {
		needed[out.Name] = true
	}
	var kept []*Node
	for _, n := range slices.Backward(g.Nodes) {
		if !slices.ContainsFunc(n.Outputs, func(name string) bool { return needed[name] }) {
			continue
		}
		kept = append(kept, n)
		for _, name := range n.Inputs {
			needed[name] = true
		}
		if n.Body != nil {
			n.Body.prune(needed)
		}
	}
	slices.Reverse(kept)
	g.Nodes = kept
	g.Initializers = slices.DeleteFunc(g.Initializers, func(i Initializer) bool { return !needed[i.Name] })
}

// Encode returns the file's contents in pieces, among them the memory of the initializers itself.
// It fails if they come to more than limit bytes.
func (m *Model) Encode(limit int64) ([][]byte, error) {
	pieces := [][]byte{nil, m.Graph.encode()}
	size := int64(len(pieces[1]))
	for _, i := range m.Graph.Initializers {
		head, values := i.encode()
		head = append(opening(nil, 5, int64(len(head)+len(values))), head...)
		pieces, size = append(pieces, head, values), size+int64(len(head)+len(values))
	}
	head := message{}.Int(1, int64(m.IRVersion)).Text(2, m.Producer)
	for _, opset := range m.Opsets {
		head = head.Bytes(8, message{}.Text(1, opset.Domain).Int(2, int64(opset.Version)))
	}
	pieces[0] = opening(head, 7, size)
	if size += int64(len(pieces[0])); size > limit {
		return nil, fmt.Errorf("takes %d bytes, but an ONNX file holds at most %d, and weights in further files are not supported", size, limit)
	}
	return pieces, nil
}

// opening appends the start of a field whose bytes follow.
func opening(m message, field protowire.Number, length int64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.BytesType), uint64(length))
}

// encode returns a TensorProto, whose raw_data is left where it lies.
func (i Initializer) encode() (head message, values []byte) {
	for _, n := range i.Value.Shape() {
		head = head.Int(1, int64(n))
	}
	head = head.Int(2, DataType(i.Value.DType())).Text(8, i.Name)
	if i.Value.DType() != prim.String {
		return opening(head, 9, int64(len(i.Value.Bytes()))), i.Value.Bytes()
	}
	for _, text := range prim.Values[string](i.Value) {
		head = head.Bytes(6, []byte(text))
	}
	return head, nil
}

// encode leaves out the initializers.
func (g *Graph) encode() (m message) {
	for _, n := range g.Nodes {
		m = m.Bytes(1, n.encode())
	}
	m = m.Text(2, g.Name)
	for _, in := range g.Inputs {
		m = m.Bytes(11, in.encode())
	}
	for _, out := range g.Outputs {
		m = m.Bytes(12, out.encode())
	}
	return m
}

func (n *Node) encode() (m message) {
	for _, name := range n.Inputs {
		m = m.Text(1, name)
	}
	for _, name := range n.Outputs {
		m = m.Text(2, name)
	}
	m = m.Text(3, n.Outputs[0]).Text(4, n.Op)
	for _, a := range n.Attributes {
		m = m.Bytes(5, a)
	}
	if n.Body != nil {
		m = m.Bytes(5, attribute("body", 5).Bytes(6, n.Body.encode()))
	}
	if n.Domain != "" {
		m = m.Text(7, n.Domain)
	}
	return m
}

func (v ValueInfo) encode() message {
	var shape message
	for _, d := range v.Dims {
		if d.Name != "" {
			shape = shape.Bytes(1, message{}.Text(2, d.Name))
		} else {
			shape = shape.Bytes(1, message{}.Int(1, int64(d.Length)))
		}
	}
	tensor := message{}.Int(1, DataType(v.DType)).Bytes(2, shape)
	return message{}.Text(1, v.Name).Bytes(2, message{}.Bytes(1, tensor))
}
