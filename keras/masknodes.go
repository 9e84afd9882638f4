package keras

import (
	"slices"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/wiring"
	"github.com/argali-ml/argali/ops"
)

// storedGraph is a network as Keras has it. Where our tensors carry masks, Keras adds op nodes that
// compute them. Those lengthen paths, and so change the order of the layers, which files depend on.
// They are saved, but never run here.
type storedGraph struct {
	nodes  []*node
	layers []Layer
	// masks has the tensors that a node gets as its mask, though it was wired without.
	masks map[*node]Tensors
}

// impliedMasks returns the masks that Keras records when Python code wires these nodes.
func impliedMasks(nodes []*node) map[*node]Tensors {
	implied, known := map[*node]Tensors{}, map[outlet]Tensor{}
	for _, n := range nodes {
		if slices.ContainsFunc(n.Named, func(a wiring.Named[Tensor]) bool { return a.Name == maskArgument }) {
			continue
		}
		masks := make(Tensors, len(n.Inputs))
		for i, x := range n.Inputs {
			masks[i] = known[outletOf(x)]
		}
		if recordsMask(n) && slices.ContainsFunc(masks, isGiven) {
			implied[n] = masks
		}
		for _, y := range n.Outputs {
			if !internals.CarriesMask(y) {
				continue
			}
			if mask := maskNode(n, y, masks); mask.Err() == nil {
				known[outletOf(y)] = mask
			}
		}
	}
	return implied
}

func isGiven(t Tensor) bool { return !t.IsZero() }

// recordsMask reports whether the mask becomes an argument of the node. Keras notes it only if it has
// not copied the arguments to convert them.
func recordsMask(n *node) bool {
	if m, ok := n.Layer.(*Model); ok && !m.sequential {
		return true
	}
	return takesMask(n.Layer) && len(n.Inputs) == 1 && len(n.Named) == 0 && n.Inputs[0].DType() == Float32
}

// maskNode wires the mask of y, an output of n, from those of n's inputs. It returns the zero Tensor
// for a mask that Keras knows only when the model runs.
func maskNode(n *node, y Tensor, masks Tensors) Tensor {
	switch class := classOf(n.Layer); class {
	case functionalClass, sequentialClass:
		return Tensor{}
	case "Embedding":
		return ops.NotEqual(n.Inputs[0], 0)
	case "Masking":
		value, _ := codec.FieldOf[float64](n.Layer, "MaskValue")
		return ops.Any(ops.NotEqual(n.Inputs[0], value), -1)
	case "Concatenate":
		return concatenatedMask(n, masks)
	case "Attention", "AdditiveAttention":
		return ops.Cast(masks[0], Bool)
	case "Add", "Subtract", "Multiply", "Average", "Maximum", "Minimum":
		merged := masks[0]
		for _, mask := range masks[1:] {
			merged = ops.LogicalOr(merged, mask)
		}
		return merged
	}
	if internals.PassesMask(y) {
		return masks[0]
	}
	return Tensor{}
}

func concatenatedMask(n *node, masks Tensors) Tensor {
	spread := make(Tensors, len(masks))
	for i, x := range n.Inputs {
		switch mask := masks[i]; {
		case isGiven(mask) && mask.Rank() < x.Rank():
			spread[i] = ops.LogicalOr(ops.ExpandDims(mask, -1), ops.ZerosLike(x))
		case isGiven(mask):
			spread[i] = mask
		case !internals.CarriesMask(x):
			spread[i] = ops.OnesLike(x)
		}
	}
	axis := -1
	if given, _ := codec.FieldOf[*int](n.Layer, "Axis"); given != nil {
		axis = *given
	}
	return ops.Any(ops.Concatenate(axis, spread...), -1)
}
