package tfproto

import (
	"maps"
	"slices"

	"github.com/argali-ml/argali/internal/prim"
)

// The fields of GraphDef, VersionDef, NodeDef, a map's entry, and AttrValue with its ListValue.
const (
	graphNode       = 1
	graphVersions   = 4
	versionProducer = 1

	nodeName  = 1
	nodeOp    = 2
	nodeInput = 3
	nodeAttr  = 5

	entryKey   = 1
	entryValue = 2

	attrList  = 1
	attrText  = 2
	attrType  = 6
	attrShape = 7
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
func TypeAttr(dtype prim.DType) Attr { return Attr(Message{}.Int(attrType, dataTypes[dtype])) }

// ShapesAttr returns a list of shapes.
func ShapesAttr(shapes ...prim.Shape) Attr {
	var list Message
	for _, shape := range shapes {
		list = list.Bytes(attrShape, Shape(shape))
	}
	return Attr(Message{}.Bytes(attrList, list))
}

// Graph returns a GraphDef.
func Graph(nodes []Node) (m Message) {
	for _, n := range nodes {
		m = m.Bytes(graphNode, n.message())
	}
	return m.Bytes(graphVersions, Message{}.Int(versionProducer, producer))
}

func (n Node) message() Message {
	m := Message{}.Text(nodeName, n.Name).Text(nodeOp, n.Op)
	for _, input := range n.Inputs {
		m = m.Text(nodeInput, input)
	}
	for _, key := range slices.Sorted(maps.Keys(n.Attrs)) {
		m = m.Bytes(nodeAttr, Message{}.Text(entryKey, key).Bytes(entryValue, n.Attrs[key]))
	}
	return m
}
