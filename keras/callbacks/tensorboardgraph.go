package callbacks

import (
	"fmt"
	"path"
	"strings"
	"unicode"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/format/tfevents"
	"github.com/argali-ml/argali/internal/format/tfproto"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/keras"
)

// writeGraphs writes the graph of ops and, unless the model has a layer that cannot be saved, that of layers.
func writeGraphs(file *tfevents.File, model *keras.Model) error {
	nodes, err := opGraph(model)
	if err != nil {
		return fmt.Errorf("the model's graph: %w", err)
	}
	if config, err := new(codec.Encoder).Object(model); err == nil {
		if err := file.Write(0, tfevents.KerasModel(config.JSON())); err != nil {
			return err
		}
	}
	return file.WriteGraph(nodes)
}

// opGraph traces the forward pass of training, with its unknown dimensions left unknown.
func opGraph(model *keras.Model) ([]tfproto.Node, error) {
	call, batch := internals.NewCall(true), graph.NewSymbol()
	var inputs keras.Tensors
	for i, in := range model.Inputs() {
		typ := internals.Type(in)
		if len(typ.Shape) > 0 && typ.Shape[0] < 0 {
			typ.Shape = typ.Shape.With(0, batch)
		}
		inputs = append(inputs, internals.Tensor(internals.Trace(call).Placeholder(model.InputNames()[i], typ)))
	}
	outputs := call.Apply(model, inputs).Unpack()
	accesses, key, err := internals.Effects(call)
	if err != nil {
		return nil, err
	}
	d := graphDef{key: key, names: map[placedNode]string{}, counts: map[string]int{}, variables: map[*graph.Node]bool{}}
	for _, access := range accesses {
		d.variables[access.First] = true
	}
	for _, out := range outputs {
		n, err := internals.Node(out)
		if err != nil {
			return nil, err
		}
		d.add(n, "", true)
	}
	return d.nodes, nil
}

// graphDef names the nodes of a trace by their layers' paths, which is what TensorBoard groups them by.
type graphDef struct {
	nodes     []tfproto.Node
	names     map[placedNode]string
	counts    map[string]int
	variables map[*graph.Node]bool
	// key is left out, since it would tie together all layers that draw random numbers.
	key *graph.Node
}

type placedNode struct {
	node  *graph.Node
	layer string
}

// add adds n and all that it reads. A constant is repeated in each layer that reads it.
func (d *graphDef) add(n *graph.Node, reader string, hasOneResult bool) string {
	n = graph.Plain(n)
	at := placedNode{n, reader}
	if n.Scope != "" {
		_, at.layer, _ = strings.Cut(n.Scope, "/") // the model's own name comes first
	}
	if name, ok := d.names[at]; ok {
		return name
	}
	node := tfproto.Node{Op: d.opName(n), Name: n.Scope}
	if n.Op != nil {
		node.Name = path.Join(at.layer, node.Op)
	}
	if hasOneResult {
		node.Attrs = map[string]tfproto.Attr{"dtype": tfproto.TypeAttr(n.Type.DType), "_output_shapes": tfproto.ShapesAttr(n.Type.Shape)}
	}
	if constant, ok := n.Op.(prim.Constant); ok && constant.Value.Size() == 1 && n.Type.DType != prim.String {
		node.Attrs["value"] = tfproto.TextAttr(fmt.Sprintf("%.7g", constant.Value.Float64(0)))
	}
	_, isPart := n.Op.(graph.Part)
	for _, input := range n.Inputs {
		if input != d.key {
			node.Inputs = append(node.Inputs, d.add(input, at.layer, !isPart))
		}
	}
	node.Name = d.unique(node.Name)
	d.nodes, d.names[at] = append(d.nodes, node), node.Name
	return node.Name
}

// opName uses TensorFlow's names for the ops that TensorBoard draws in a way of their own.
func (d *graphDef) opName(n *graph.Node) string {
	switch _, constant := n.Op.(prim.Constant); {
	case d.variables[n]:
		return "Variable"
	case n.Op == nil:
		return "Placeholder"
	case constant:
		return "Const"
	}
	return n.Op.Name()
}

// unique returns a new name, without the marks that mean something in a list of inputs, such as ":" and "^".
func (d *graphDef) unique(name string) string {
	stem := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("/.-", r) {
			return r
		}
		return '_'
	}, name)
	for name = stem; d.counts[name] > 0; d.counts[stem]++ {
		name = fmt.Sprint(stem, "_", d.counts[stem])
	}
	d.counts[name]++
	return name
}
