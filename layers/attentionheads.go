package layers

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/ops"
)

// headArguments are those of [MultiHeadAttention] that its projections do not take.
type headArguments struct {
	Dropout                    float64
	Seed                       *int64
	UseBias                    *bool
	UseGate                    bool
	SlidingWindow              int
	OutputShape, AttentionAxes []int
}

// attentionHeads is what [MultiHeadAttention] and [GroupQueryAttention] have in common.
type attentionHeads struct {
	queryHeads, keyHeads, keyDim, valueDim int

	args headArguments
	// attended and separate divide the axes of an input, but for its last.
	attended, separate              []int
	query, key, gate, value, output *EinsumDense
}

// leadingLetters name an input's axes, but for its last, in the equations of the projections.
const leadingLetters = "abcdefgh"

// build declares the projections. layer has its defaults filled in, and prefix starts their keys in a file.
func (h *attentionHeads) build(b *engine.Build, layer engine.Layer, prefix string) error {
	codec.CopyFields(&h.args, layer)
	query := b.Input()
	leading, outputShape := query.Rank()-1, h.args.OutputShape
	if len(outputShape) == 0 {
		outputShape = []int{query.Dim(-1)}
	}
	if leading < 2 || query.Dim(-1) < 0 || max(leading, len(outputShape)) > len(leadingLetters) {
		return fmt.Errorf("needs a query of shape (batch, steps..., features) with known features, and at most %d axes of steps and of output_shape, but got %v",
			len(leadingLetters)-1, query)
	}
	if err := h.divideAxes(query); err != nil {
		return err
	}
	project := func(key, name, from, to string, shape ...int) *EinsumDense {
		dense := &EinsumDense{}
		codec.CopyFields(dense, layer)
		dense.Name, dense.Trainable = name, nil
		dense.Equation = fmt.Sprintf("%[1]s%[2]s,%[2]s%[3]s->%[1]s%[3]s", leadingLetters[:leading], from, to)
		dense.OutputShape = slices.Concat(slices.Repeat([]int{prim.Unknown}, leading-1), shape)
		if *h.args.UseBias {
			dense.BiasAxes = to
		}
		b.AddLayer(key, dense)
		return dense
	}
	h.query = project(prefix+"query_dense", "query", "i", "jk", h.queryHeads, h.keyDim)
	h.key = project(prefix+"key_dense", "key", "i", "jk", h.keyHeads, h.keyDim)
	if h.args.UseGate {
		h.gate = project("_gate_dense", "gate", "i", "jk", h.queryHeads, h.valueDim)
		h.gate.Activation = "sigmoid"
	}
	h.value = project(prefix+"value_dense", "value", "i", "jk", h.keyHeads, h.valueDim)
	h.output = project(prefix+"output_dense", "attention_output", "ij", "klmnopqr"[:len(outputShape)], outputShape...)
	return nil
}

func (h *attentionHeads) divideAxes(query engine.Tensor) error {
	last := query.Rank() - 1
	for _, axis := range h.args.AttentionAxes {
		if axis < 0 {
			axis += query.Rank()
		}
		if axis < 1 || axis >= last || slices.Contains(h.attended, axis) {
			return fmt.Errorf("attention_axes must be distinct axes between the first and the last of %v, not %v", query, h.args.AttentionAxes)
		}
		h.attended = append(h.attended, axis)
	}
	for axis := range last {
		if axis > 0 && len(h.args.AttentionAxes) == 0 {
			h.attended = append(h.attended, axis)
		} else if !slices.Contains(h.attended, axis) {
			h.separate = append(h.separate, axis)
		}
	}
	return nil
}

// Call implements [engine.Layer].
func (h *attentionHeads) Call(c *engine.Call, _ engine.Tensor) engine.Tensor {
	query, value, key, err := attentionOperands(c.Inputs(), c.Named("value"), c.Named("key"))
	if err != nil {
		return engine.Errorf("%w", err)
	}
	if rank := len(h.attended) + len(h.separate) + 1; query.Rank() != rank || value.Rank() != rank {
		return engine.Errorf("needs a query and a value of rank %d, but got %v and %v", rank, query, value)
	}
	shape := slices.Concat(dimsOf(query, h.separate), []int{h.queryHeads}, dimsOf(query, h.attended), dimsOf(key, h.attended))
	visible, err := h.visibility(c, query, value, key, shape)
	if err != nil {
		return engine.Errorf("%w", err)
	}
	project := func(dense *EinsumDense, x engine.Tensor) engine.Tensor { return c.Apply(dense, x.WithoutMask()) }
	projected, scale := engine.Tensors{project(h.query, query), project(h.key, key), project(h.value, value)}, 1/math.Sqrt(float64(h.keyDim))
	queries, keys, values := h.byHead(ops.Multiply(projected[0], scale)), h.byHead(projected[1]), h.byHead(projected[2])

	scores := ops.Reshape(ops.Einsum("...qd,...kd->...qk", queries, keys), shape...)
	if !visible.IsZero() {
		scores = ops.Where(visible, scores, maskedScore)
	}
	flat := slices.Concat(shape[:len(h.separate)+1], []int{queries.Dim(-2), keys.Dim(-2)})
	weights := ops.Reshape(ops.Softmax(ops.Reshape(scores, flat...), -1), shape...)
	// A query that may see nothing weighs all keys alike in Keras's fast path, and none in its general one.
	var factors engine.Tensor // what becomes of each weight
	if general := h.args.Dropout > 0 || c.Flag("return_attention_scores") || query.Rank() != 3; general && !visible.IsZero() {
		weights, factors = ops.Where(visible, weights, 0), ops.Cast(visible, engine.Float32)
	}
	used := weights
	if c.Training() && h.args.Dropout > 0 {
		kept := dropout(c, ops.Ones(shape...), h.args.Dropout, h.args.Seed, nil)
		if used = ops.Multiply(weights, kept); !factors.IsZero() {
			kept = ops.Multiply(kept, factors)
		}
		factors = kept
	}
	found := ops.Matmul(ops.Reshape(used, flat...), values)
	found = h.byStep(ops.Reshape(found, slices.Concat(shape[:query.Rank()], []int{h.valueDim})...))
	if query.Rank() == 3 {
		found = fuse(prim.Attention{Scale: float32(scale), Hidden: maskedScore}, append(projected, visible, factors), found)[0]
	}
	if h.gate != nil {
		found = ops.Multiply(found, project(h.gate, query))
	}
	return withScores(c, project(h.output, found).WithMask(query.Mask()), weights)
}

// headOrder lists the axes of a projection, (steps..., heads, width), in the order of the scores.
func (h *attentionHeads) headOrder() []int {
	heads := len(h.separate) + len(h.attended)
	return slices.Concat(h.separate, []int{heads}, h.attended, []int{heads + 1})
}

// byHead turns a projection into one (steps, width) matrix for each query head.
func (h *attentionHeads) byHead(x engine.Tensor) engine.Tensor {
	if x = ops.Transpose(x, h.headOrder()...); x.Err() != nil {
		return x
	}
	heads := len(h.separate)
	if len(h.attended) > 1 {
		x = ops.Reshape(x, slices.Concat(x.Shape()[:heads+1], []int{-1, x.Dim(-1)})...)
	}
	if sharers := h.queryHeads / x.Dim(heads); sharers > 1 {
		x = ops.Repeat(x, sharers, heads)
	}
	return x
}

// byStep returns axes that are in headOrder to that of a projection.
func (h *attentionHeads) byStep(x engine.Tensor) engine.Tensor {
	order := h.headOrder()
	back := make([]int, len(order))
	for to, from := range order {
		back[from] = to
	}
	return ops.Transpose(x, back...)
}

// visibility returns which keys each query may see, to broadcast over scores of the given shape, or
// the zero Tensor for all.
func (h *attentionHeads) visibility(c *engine.Call, query, value, key engine.Tensor, shape prim.Shape) (visible engine.Tensor, err error) {
	n := len(h.attended)
	for i, x := range []engine.Tensor{query, value, key} {
		name := []string{"query_mask", "value_mask", "key_mask"}[i]
		mask := x.Mask()
		if given := c.Named(name); len(given) > 0 {
			mask = ops.Cast(engine.Tuple(given...), engine.Bool)
		}
		if mask.IsZero() {
			continue
		}
		if mask.Err() != nil || mask.Rank() >= x.Rank() || !prim.Shape(mask.Shape()).Fits(x.Shape()[:mask.Rank()]) {
			return visible, fmt.Errorf("%s must have the leading axes of %v, but is %v", name, x, mask)
		}
		mask = ops.Reshape(mask, slices.Concat(mask.Shape(), unitDims(x.Rank()+1-mask.Rank()))...)
		mask = ops.Squeeze(ops.Transpose(mask, h.headOrder()...), -1)
		others := len(h.separate) + 1 // where the axes of the other side go
		if i == 0 {
			others += n
		}
		visible = bothMasks(visible, ops.Reshape(mask, slices.Insert(mask.Shape(), others, unitDims(n)...)...))
	}

	causal, window := c.Flag("use_causal_mask"), h.args.SlidingWindow
	if (causal || window > 0) && n > 1 {
		return visible, errors.New("use_causal_mask and sliding_window need a single attention axis")
	}
	back := stepsBack(shape[len(shape)-2], shape[len(shape)-1])
	if causal {
		visible = bothMasks(visible, ops.GreaterEqual(back, 0))
	}
	if window > 0 {
		visible = bothMasks(visible, ops.Less(ops.Abs(back), window))
	}

	if given := c.Named("attention_mask"); len(given) > 0 {
		mask := ops.Cast(engine.Tuple(given...), engine.Bool)
		for mask.Rank() >= 2*n && mask.Rank() < len(shape) {
			mask = ops.ExpandDims(mask, -2*n-1)
		}
		if both, err := prim.BroadcastShapes(mask.Shape(), shape); err != nil || mask.Rank() != len(shape) || !both.Fits(shape) {
			return visible, fmt.Errorf("attention_mask must broadcast to the scores' shape %v, with or without the heads, but is %v", shape, given[0])
		}
		visible = bothMasks(visible, mask)
	}
	return visible, visible.Err()
}

func dimsOf(x engine.Tensor, axes []int) []int {
	dims := make([]int, len(axes))
	for i, axis := range axes {
		dims[i] = x.Dim(axis)
	}
	return dims
}

func unitDims(n int) []int { return slices.Repeat([]int{1}, n) }
