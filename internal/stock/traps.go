package stock

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	G "gorgonia.org/gorgonia"

	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/prim"
)

// refused holds the ops of gorgonia v0.9.18 that cannot be trusted here, by their kind.
var refused = map[string]string{
	"softmaxOp":           "SoftMax is wrong for large scores, and is confused with LogSoftMax; use ops.Softmax on the result",
	"dropoutOp":           "Dropout has a wrong gradient; use layers.Dropout",
	"avgPoolOp":           "AveragePool2D has a wrong gradient; use layers.AveragePooling2D",
	"globalAveragePoolOp": "GlobalAveragePool2D has a wrong gradient; use Mean",
	"log2":                "Log2 has a wrong gradient; divide Log by a constant",
	"invSqrt":             "InverseSqrt has a wrong gradient; use Inverse of Sqrt",
	"randomOp":            "random nodes do not follow the model's seed; pass ops.RandomUniform or ops.RandomNormal as an operand",
	"BatchNormOp":         "BatchNorm keeps state that would be lost; use layers.BatchNormalization",
}

// kind names an op. gorgonia exports neither their types nor their settings.
func kind(op G.Op) string {
	_, name, _ := strings.Cut(fmt.Sprintf("%T", op), "gorgonia.")
	if name == "elemUnaryOp" {
		return op.String()
	}
	return name
}

// vet refuses what n depends on if that could go wrong in silence.
func (e *expression) vet(n *G.Node) error {
	if e.vetted[n] || slices.Contains(e.operands, n) {
		return nil
	}
	e.vetted[n] = true
	if n.Op() == nil {
		return errors.New("the function made a variable, which would be neither trained nor saved; declare it in Build, and pass it as an operand")
	}
	if reason, ok := refused[kind(n.Op())]; ok {
		return errors.New("gorgonia's " + reason)
	}
	// gorgonia tells constants apart by how they print, which leaves out the middle of a long one.
	if kind(n.Op()) == "constantTensor" {
		if printed := fmt.Sprint(n.Value()); strings.Contains(printed, "...") || strings.Contains(printed, "⋮") || strings.Contains(printed, "\n.\n") {
			return errors.New("gorgonia confuses long constants; pass ops.Constant as an operand")
		}
	}
	for _, child := range e.children(n) {
		if err := e.vet(child); err != nil {
			return err
		}
	}
	return nil
}

var reductions = map[string]prim.Func{"sumOp": prim.Add, "maxOp": prim.Max}

// do runs the op of a node. Reductions, which gradients use too, run on our kernels: gorgonia's are
// wrong along some inner axes.
func do(n *G.Node, inputs []G.Value) (G.Value, error) {
	fold, reduces := reductions[kind(n.Op())]
	if !reduces || inputs[0].Shape().Dims() < 3 {
		return n.Op().Do(inputs...)
	}
	x, err := graph.FromValue(inputs[0], prim.Type{Shape: prim.Shape(inputs[0].Shape())})
	if err != nil {
		return nil, err
	}
	op, kept := prim.Reduce{Func: fold}, slices.Clone(x.Shape())
	_, list, _ := strings.Cut(strings.TrimSuffix(n.Op().String(), "]"), "[")
	for axis := range kept {
		if named := strings.Fields(list); len(named) == 0 || slices.Contains(named, strconv.Itoa(axis)) {
			op.Axes, kept[axis] = append(op.Axes, axis), 1
		}
	}
	y, err := graph.Evaluate(op, []*prim.Array{x}, prim.Type{Shape: kept})
	if err != nil {
		return nil, err
	}
	if shape := prim.Shape(n.Shape()); shape.Size() == y.Size() {
		return graph.ToValue(y.Reshaped(shape)), nil
	}
	return nil, fmt.Errorf("gives shape %v, where gorgonia expects %v", kept, n.Shape())
}
