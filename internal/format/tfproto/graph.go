package tfproto

import (
	"maps"
	"slices"

	"github.com/argali-ml/argali/internal/prim"
)

// The fields of GraphDef, VersionDef, NodeDef, a map's entry, and AttrValue with its ListValue.
const (
	graphNode       = 1
	graphLibrary    = 2
	graphVersions   = 4
	versionProducer = 1

	nodeName  = 1
	nodeOp    = 2
	nodeInput = 3
	nodeAttr  = 5

	entryKey   = 1
	entryValue = 2

	attrList     = 1
	attrText     = 2
	attrInt      = 3
	attrFloat    = 4
	attrBool     = 5
	attrType     = 6
	attrShape    = 7
	attrTensor   = 8
	attrFunction = 10
)

// producer is the version of GraphDef that TensorFlow 2.19 writes.
const producer = 2129

// Node is a NodeDef.
type Node struct {
	Name, Op string
	Inputs   []string
	Attrs    map[string]Attr
}

// Attr is an AttrValue.
type Attr Message

// TextAttr returns a string.
func TextAttr(text string) Attr { return Attr(Message{}.Text(attrText, text)) }

// TypeAttr returns a DataType.
func TypeAttr(dtype prim.DType) Attr { return DataTypeOf(dtype).Attr() }

// ShapesAttr returns a list of shapes.
func ShapesAttr(shapes ...prim.Shape) Attr {
	return listAttr(shapes, func(m Message, shape prim.Shape) Message { return m.Bytes(attrShape, Shape(shape)) })
}

// Graph returns a GraphDef.
func Graph(nodes []Node, functions ...Function) (m Message) {
	for _, n := range nodes {
		m = m.Bytes(graphNode, n.message())
	}
	if len(functions) > 0 {
		m = m.Bytes(graphLibrary, library(functions))
	}
	return m.Bytes(graphVersions, Message{}.Int(versionProducer, producer))
}

func (n Node) message() Message {
	m := Message{}.Text(nodeName, n.Name).Text(nodeOp, n.Op)
	for _, input := range n.Inputs {
		m = m.Text(nodeInput, input)
	}
	for _, key := range slices.Sorted(maps.Keys(n.Attrs)) {
		m = m.Entry(nodeAttr, key, n.Attrs[key])
	}
	return m
}
