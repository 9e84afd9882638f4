package prim

import (
	"errors"
	"slices"
)

// Fused is a kernel's worth of plain primitives, which a trace records beside it. A device may run
// either, and exporters and second derivatives always get the plain ones.
type Fused interface {
	Op
	// Results returns the types of what the kernel gives, for operands of known shapes: first the
	// results of the plain primitives, then what it keeps for its gradient. It returns nil if the
	// kernel does not take such operands.
	Results(in []Type) []Type
}

// several is embedded by the fused primitives, whose types come from Results.
type several struct{}

func (several) Infer([]Type) (Type, error) { return Type{}, errors.New("has several results") }

// Absent reports whether an optional operand of a fused primitive is left out, which a scalar stands for.
func Absent(s Shape) bool { return len(s) == 0 }

func floatsOf(dims ...int) Type { return Type{Float32, dims} }

// Gelu of x is x times the standard normal distribution function of x.
type Gelu struct{ several }

func (Gelu) Name() string { return "Gelu" }

func (Gelu) Results(in []Type) []Type { return in[:1] }

// GeluGradient of x and the gradient of Gelu's result is that of x.
type GeluGradient struct{ Gelu }

func (GeluGradient) Name() string { return "GeluGradient" }

// channelsOf returns the type of a vector with an element for each place on the last axis of x.
func channelsOf(x Type) Type { return floatsOf(x.Shape[len(x.Shape)-1]) }

// BatchNorm of x, gamma and beta gives each channel, on the last axis, a mean of beta and a deviation
// of gamma. Its further results are the channels' means and variances, through which no gradient flows.
type BatchNorm struct {
	several
	Epsilon float32
}

func (BatchNorm) Name() string { return "BatchNorm" }

func (BatchNorm) Results(in []Type) []Type {
	return []Type{in[0], channelsOf(in[0]), channelsOf(in[0])}
}

// Moments of x are the mean and the variance of each channel.
type Moments struct{ several }

func (Moments) Name() string { return "Moments" }

func (Moments) Results(in []Type) []Type { return []Type{channelsOf(in[0]), channelsOf(in[0])} }

// CenteredSums of x, center and w are, for each channel, the sums of w and of w * (x - center).
type CenteredSums struct{ Moments }

func (CenteredSums) Name() string { return "CenteredSums" }

// LayerNorm of x, gamma and beta standardizes x along its last axis, then scales and shifts it.
type LayerNorm struct {
	several
	Epsilon float32
}

func (LayerNorm) Name() string { return "LayerNorm" }

func (LayerNorm) Results(in []Type) []Type { return in[:1] }

// LayerNormGradient of x, gamma and the gradient of LayerNorm's result gives those of x, gamma and beta.
type LayerNormGradient struct{ LayerNorm }

func (LayerNormGradient) Name() string { return "LayerNormGradient" }

func (LayerNormGradient) Results(in []Type) []Type { return []Type{in[0], in[1], in[1]} }

// The operands of Attention, and the further one of its gradient. Queries, keys and values are (batch,
// steps, heads, width), and neighbouring heads of the queries share one of the others. The last two are
// optional, and broadcast to the scores, (batch, heads, queries, keys).
const (
	AttentionQueries = iota
	AttentionKeys
	AttentionValues
	AttentionVisible // bool; elsewhere the score is Hidden
	AttentionFactors // multiply the weights, as dropout does
	AttentionSeed    // the gradient of the result
)

// Attention gives each query the mean of the values, weighed by the softmax of its scores: its
// products with the keys, times Scale.
type Attention struct {
	several
	Scale, Hidden float32
}

func (Attention) Name() string { return "Attention" }

func (Attention) Results(in []Type) []Type {
	q, k, v := in[AttentionQueries].Shape, in[AttentionKeys].Shape, in[AttentionValues].Shape
	if k[0] != q[0] || k[3] != q[3] || q[2]%k[2] != 0 || !slices.Equal(k[:3], v[:3]) {
		return nil
	}
	scores := Shape{q[0], q[2], q[1], k[1]}
	for _, optional := range in[AttentionVisible:AttentionSeed] {
		if both, err := BroadcastShapes(scores, optional.Shape); err != nil || !slices.Equal(both, scores) {
			return nil
		}
	}
	return []Type{{Float32, q.With(3, v[3])}}
}

// AttentionGradient gives the gradients of the queries, the keys and the values.
type AttentionGradient struct{ Attention }

func (AttentionGradient) Name() string { return "AttentionGradient" }

func (AttentionGradient) Results(in []Type) []Type { return in[:AttentionVisible] }
