package savedmodel

import (
	"github.com/argali-ml/argali/internal/format/tfproto"
	"github.com/argali-ml/argali/internal/prim"
)

// The fields of VariableDef and SaverDef.
const (
	variableName         = 1
	variableInitializer  = 2
	variableSnapshot     = 3
	variableIsResource   = 5
	variableInitialValue = 6
	variableTrainable    = 7

	saverFilename = 1
	saverSave     = 2
	saverRestore  = 3
	saverVersion  = 7

	bundleFormat = 2 // the saver's version
)

type variable struct {
	handle, read Value
	value        *prim.Array
	definition   tfproto.Message
	trainable    bool
}

// Variable adds a resource variable of a flat type, and returns what is read from it. The value goes into
// the folder's bundle, under the name, if TensorFlow takes that for a node.
func (m *Model) Variable(name string, value *prim.Array, trainable bool) Value {
	if value.DType() == prim.String {
		m.fail("the variable %s holds strings", name)
	}
	defer func(scope string) { m.Scope = scope }(m.Scope)
	dtype := tfproto.DataTypeOf(value.DType())
	handle := m.add(name, "VarHandleOp", Attrs{"dtype": dtype, "shape": tfproto.ShapeAttr(value.Shape())}, nil, nil)[0]
	m.nodes[len(m.nodes)-1].Attrs["shared_name"] = tfproto.TextAttr(handle.node)
	m.Scope = handle.node

	// Loaders restore a variable and never initialize it, but they look for the ops that would.
	dims := prim.NewArray(prim.Int64, prim.Shape{len(value.Shape())})
	for axis, n := range value.Shape() {
		prim.Values[int64](dims)[axis] = int64(n)
	}
	zeros := m.Op("Fill", m.Const(dims), m.Const(prim.NewArray(value.DType(), nil)))
	initializer := m.Op("AssignVariableOp", handle, zeros)
	read := m.With("ReadVariableOp", Attrs{"dtype": dtype}, handle)

	definition := tfproto.Message{}.Text(variableName, handle.tensor).Text(variableInitializer, initializer.node).
		Text(variableSnapshot, read.tensor).Int(variableIsResource, 1).Text(variableInitialValue, zeros.tensor)
	if trainable {
		definition = definition.Int(variableTrainable, 1)
	}
	m.variables = append(m.variables, variable{handle, read, value, definition, trainable})
	return read
}

// saver adds the ops that save and restore the variables, and returns the fields of the MetaGraphDef that
// tell of both.
func (m *Model) saver() (meta tfproto.Message) {
	if len(m.variables) == 0 {
		return nil
	}
	var names []string
	var reads []Value
	var all, trainable tfproto.Message
	for _, v := range m.variables {
		names, reads, all = append(names, v.handle.node), append(reads, v.read), all.Bytes(listValue, v.definition)
		if v.trainable {
			trainable = trainable.Bytes(listValue, v.definition)
		}
	}
	path := m.With("PlaceholderWithDefault", Attrs{"shape": tfproto.ShapeAttr(nil)}, m.Const(prim.Scalar("model")))
	// No name is followed by a slice: each tensor is whole.
	what := []Value{path, m.Const(prim.Wrap(names, prim.Shape{len(names)})), m.Const(prim.NewArray(prim.String, prim.Shape{len(names)}))}
	saved := m.After(m.Op("SaveV2", append(what, reads...)...), path)
	var assignments []Value
	for i, restored := range m.Results("RestoreV2", Attrs{"dtypes": typesOf(reads)}, what...) {
		assignments = append(assignments, m.Op("AssignVariableOp", m.variables[i].handle, m.Op("Identity", restored)))
	}
	restore := m.add(m.scoped("restore_all"), "NoOp", nil, nil, assignments)[0]
	saver := tfproto.Message{}.Text(saverFilename, path.tensor).Text(saverSave, saved.tensor).Text(saverRestore, restore.node).Int(saverVersion, bundleFormat)
	return meta.Bytes(metaSaver, saver).
		Entry(metaCollection, "variables", tfproto.Message{}.Bytes(collectionBytes, all)).
		Entry(metaCollection, "trainable_variables", tfproto.Message{}.Bytes(collectionBytes, trainable))
}
