// Package savedmodel writes TensorFlow's SavedModel: a folder with a graph, a signature and the values
// of the graph's variables. It is of the kind that a session loads, as TensorFlow Serving does, and that
// tf.saved_model.load takes too.
package savedmodel

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/argali-ml/argali/internal/format/tfproto"
	"github.com/argali-ml/argali/internal/prim"
)

// The fields of SavedModel, MetaGraphDef, MetaInfoDef, CollectionDef with its lists, SignatureDef and TensorInfo.
const (
	schemaVersion = 1
	metaGraphs    = 2

	metaInfo       = 1
	metaGraph      = 2
	metaSaver      = 3
	metaCollection = 4
	metaSignature  = 5

	infoVersion       = 1
	infoTag           = 4
	infoStrippedAttrs = 7

	collectionNodes = 1
	collectionBytes = 2
	listValue       = 1

	signatureInput  = 1
	signatureOutput = 2
	signatureMethod = 3

	tensorName  = 1
	tensorType  = 2
	tensorShape = 3
)

// Model is a SavedModel that is being built, with the tag serve and the signature serving_default.
type Model struct {
	Graph

	functions []tfproto.Function
	signature tfproto.Message
	variables []variable
	tables    []Value // their initializers
	mainOps   []mainOp
	err       error
}

type mainOp struct {
	node string
	runs []Value
}

// New returns an empty model.
func New() *Model {
	m := &Model{signature: tfproto.Message{}.Text(signatureMethod, "tensorflow/serving/predict")}
	m.Graph = Graph{model: m, names: map[string]int{}}
	return m
}

func (m *Model) fail(format string, args ...any) {
	if m.err == nil {
		m.err = fmt.Errorf(format, args...)
	}
}

// Input adds an input of the signature.
func (m *Model) Input(name string, t prim.Type) Value {
	attrs := Attrs{"dtype": tfproto.DataTypeOf(t.DType), "shape": tfproto.ShapeAttr(t.Shape)}
	v := m.add("serving_default_"+name, "Placeholder", attrs, nil, nil)[0]
	m.signature = m.signature.Entry(signatureInput, name, tensorInfo(v, t.Shape))
	return v
}

// Output adds an output of the signature.
func (m *Model) Output(name string, v Value, shape prim.Shape) {
	// The importer takes this attribute's word for a shape that it cannot work out, as after a loop.
	v = m.add("output_"+name, "Identity", Attrs{"_output_shapes": tfproto.ShapesAttr(shape)}, []Value{v}, nil)[0]
	m.signature = m.signature.Entry(signatureOutput, name, tensorInfo(v, shape))
}

func tensorInfo(v Value, shape prim.Shape) tfproto.Message {
	return tfproto.Message{}.Text(tensorName, v.tensor).Int(tensorType, int64(v.Type)).Bytes(tensorShape, tfproto.Shape(shape))
}

// Table adds a hash table of two vectors, and returns its handle. The main op must run its initializer.
func (m *Model) Table(keys, values *prim.Array) Value {
	name := m.unique(fmt.Sprintf("table_%d", len(m.tables)))
	attrs := Attrs{"shared_name": name, "key_dtype": tfproto.DataTypeOf(keys.DType()), "value_dtype": tfproto.DataTypeOf(values.DType())}
	table := m.add(name+"/handle", "HashTableV2", attrs, nil, nil)[0]
	m.tables = append(m.tables, m.add(name+"/initializer", "LookupTableImportV2", nil, []Value{table, m.Const(keys), m.Const(values)}, nil)[0])
	return table
}

// TableInitializers returns those of the tables so far.
func (m *Model) TableInitializers() []Value { return slices.Clone(m.tables) }

// MainOp adds the op that a loader runs once the variables are restored, which runs the given ones.
func (m *Model) MainOp(runs ...Value) {
	m.mainOps = append(m.mainOps, mainOp{m.add("main_op", "NoOp", nil, nil, runs)[0].node, runs})
}

// checkMainOp finds now what a loader would find, or else the first request that needs a table.
func (m *Model) checkMainOp() error {
	if len(m.mainOps) != 1 {
		return fmt.Errorf("a SavedModel needs exactly one main op, but has %d", len(m.mainOps))
	}
	for _, initializer := range m.tables {
		if !slices.Contains(m.mainOps[0].runs, initializer) {
			return fmt.Errorf("the main op does not run %s", initializer.node)
		}
	}
	return nil
}

// opening is what our MetaGraphDef starts with, and so tells it from one of TensorFlow's.
func opening() tfproto.Message {
	return tfproto.Message{}.Bytes(metaInfo, tfproto.Message{}.Text(infoVersion, "argali").Text(infoTag, "serve").Int(infoStrippedAttrs, 1))
}

// IsOurs reports whether the GraphFile that r reads was made by [Model.Build].
func IsOurs(r io.Reader) (bool, error) {
	const enough = 64 // for the schema's version, the graph's length and its opening
	head, err := io.ReadAll(io.LimitReader(r, enough))
	return bytes.Contains(head, opening()), err
}

// Build checks and encodes the model, to which nothing may be added afterwards.
func (m *Model) Build() (*Folder, error) {
	m.Scope = "save"
	saver := m.saver()
	if err := errors.Join(m.err, m.checkMainOp()); err != nil {
		return nil, err
	}
	meta := append(opening(), saver...).
		Entry(metaSignature, "serving_default", m.signature).
		Entry(metaCollection, "saved_model_main_op", tfproto.Message{}.Bytes(collectionNodes, tfproto.Message{}.Text(listValue, m.mainOps[0].node))).
		Bytes(metaGraph, tfproto.Graph(m.nodes, m.functions...))
	graph := tfproto.Message{}.Int(schemaVersion, 1).Bytes(metaGraphs, meta)
	if int64(len(graph)) >= math.MaxInt32 {
		return nil, fmt.Errorf("the graph with its constants and tables takes %d bytes, but a protocol buffer holds less than 2 GiB", len(graph))
	}
	f := &Folder{graph: graph, variables: map[string]*prim.Array{}}
	for _, v := range m.variables {
		f.variables[v.handle.node] = v.value
	}
	return f, nil
}
