package keras

import (
	"maps"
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
	attending := map[*node]Tensors{}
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
		if mask := attentionMask(n, masks); isGiven(mask) {
			attending[n] = Tensors{mask}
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
	// Keras's MultiHeadAttention deletes the masks of its inputs as it runs, so that any other would see the padding.
	if len(attending) > 1 {
		maps.Copy(implied, attending)
	}
	return implied
}

func takesAttentionMask(layer Layer) bool {
	return slices.Contains(signatures[classOf(layer)].parameters, attentionMaskArgument)
}

// attentionMask wires the attention_mask that says what the masks of n's inputs do, if n takes one and has no other.
func attentionMask(n *node, masks Tensors) (visible Tensor) {
	hasTensors := func(a wiring.Named[Tensor]) bool { return a.Tensors != nil }
	if !takesAttentionMask(n.Layer) || n.Inputs[0].Rank() != 3 || slices.ContainsFunc(n.Named, hasTensors) {
		return Tensor{}
	}
	for i, mask := range masks {
		if mask.Rank() != 2 {
			continue
		}
		if mask = ops.ExpandDims(mask, []int{2, 1, 1}[i]); isGiven(visible) {
			mask = ops.LogicalAnd(visible, mask)
		}
		visible = mask
	}
	return visible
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
