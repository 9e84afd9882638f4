package layers

import (
	"fmt"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/initializers"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/ops"
)

func init() { register(&Attention{}, &AdditiveAttention{}) }

// maskedScore is so low that softmax gives it no weight beside any real score.
const maskedScore = -1e9

// Attention averages values by how well their keys match each query, after Luong. Its inputs are
// the query (batch, queries, width), the value (batch, steps, depth) and, unless that is the value
// too, the key (batch, steps, width).
//
// Masked values get no weight, and masked queries give zeros. The flag "use_causal_mask" hides later
// steps from each query, and "return_attention_scores" adds the weights as a second output.
type Attention struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	// UseScale learns one factor for the scores.
	UseScale bool
	// ScoreMode is "dot" for query · key, or "concat" for the sum of tanh(query + key).
	ScoreMode           string  `default:"dot" oneof:"dot concat"`
	Dropout             float64 `min:"0" below:"1"`
	Seed                *int64
	ActivityRegularizer engine.Regularizer `omit:"zero"`

	scale, concatWeight *engine.Variable
}

// Build implements [engine.Builder].
func (l *Attention) Build(b *engine.Build) error {
	if l.UseScale {
		l.scale = b.AddWeight(engine.Weight{Name: "scale", Initializer: &initializers.Ones{}})
	}
	if l.ScoreMode == "concat" {
		l.concatWeight = b.AddWeight(engine.Weight{Name: "concat_score_weight", Initializer: &initializers.Ones{}})
	}
	return nil
}

// Call implements [engine.Layer].
func (l *Attention) Call(c *engine.Call, _ engine.Tensor) engine.Tensor {
	return attendByScores(c, l.Dropout, l.Seed, func(query, key engine.Tensor) engine.Tensor {
		if l.concatWeight != nil {
			sums := timesWeight(c, pairSums(query, key), l.scale)
			return timesWeight(c, ops.Sum(ops.Tanh(sums), -1), l.concatWeight)
		}
		return timesWeight(c, ops.Einsum("...qd,...kd->...qk", query, key), l.scale)
	})
}

// AdditiveAttention is [Attention] after Bahdanau: a score is the sum of scale * tanh(query + key).
type AdditiveAttention struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	// UseScale learns a factor for each feature.
	UseScale            *bool   `default:"true"`
	Dropout             float64 `min:"0" below:"1"`
	Seed                *int64
	ActivityRegularizer engine.Regularizer `omit:"zero"`

	scale *engine.Variable
}

// Build implements [engine.Builder].
func (l *AdditiveAttention) Build(b *engine.Build) error {
	if *codec.Filled(l).UseScale {
		l.scale = b.AddWeight(engine.Weight{Name: "scale", Shape: []int{b.Input().Dim(-1)}})
	}
	return nil
}

// Call implements [engine.Layer].
func (l *AdditiveAttention) Call(c *engine.Call, _ engine.Tensor) engine.Tensor {
	return attendByScores(c, l.Dropout, l.Seed, func(query, key engine.Tensor) engine.Tensor {
		return ops.Sum(timesWeight(c, ops.Tanh(pairSums(query, key)), l.scale), -1)
	})
}

// pairSums returns each query plus each key.
func pairSums(query, key engine.Tensor) engine.Tensor {
	return ops.Add(ops.ExpandDims(query, -2), ops.ExpandDims(key, -3))
}

// timesWeight multiplies by a weight, unless the layer has none.
func timesWeight(c *engine.Call, x engine.Tensor, weight *engine.Variable) engine.Tensor {
	if weight == nil {
		return x
	}
	return ops.Multiply(x, c.Read(weight))
}

func attendByScores(c *engine.Call, rate float64, seed *int64, score func(query, key engine.Tensor) engine.Tensor) engine.Tensor {
	query, value, key, err := attentionOperands(c.Inputs(), nil, nil)
	if err != nil {
		return engine.Errorf("%w", err)
	}
	if query.Rank() < 3 || !prim.Shape(query.Shape()).With(query.Rank()-2, prim.Unknown).Fits(key.Shape()) {
		return engine.Errorf("the query and the key must be (batch, steps, width) and differ only in steps, but are %v and %v", query, key)
	}
	var visible engine.Tensor
	if mask := value.Mask(); !mask.IsZero() {
		visible = ops.ExpandDims(mask, -2)
	}
	if c.Flag("use_causal_mask") {
		visible = bothMasks(visible, ops.GreaterEqual(stepsBack(query.Dim(-2), key.Dim(-2)), 0))
	}
	scores := score(query, key)
	if !visible.IsZero() {
		scores = ops.Add(scores, ops.Where(visible, 0.0, maskedScore))
	}
	weights := dropout(c, ops.Softmax(scores, -1), rate, seed, nil)
	output := ops.Matmul(weights, value)
	if mask := query.Mask(); !mask.IsZero() {
		output = whereStep(mask, output, 0)
	}
	return withScores(c, output.WithMask(query.Mask()), weights)
}

// attentionOperands sorts the inputs of an attention layer, and the values and keys that it got by name.
func attentionOperands(inputs, values, keys engine.Tensors) (query, value, key engine.Tensor, err error) {
	all := slices.Concat(inputs, values, keys)
	if len(all)-len(keys) < 2 || len(all) > 3 || len(values) > 1 || len(values) == 1 && len(inputs) > 1 {
		return query, value, key, fmt.Errorf("takes a query, a value and perhaps a key, once each, but got %v", all)
	}
	all = append(all, all[1].WithoutMask())
	query, value, key = all[0], all[1], all[2]
	if value.Rank() < 2 || !prim.Shape(value.Shape()).With(value.Rank()-1, prim.Unknown).Fits(key.Shape()) {
		err = fmt.Errorf("the value and the key must agree in all but their last axis, but are %v and %v", value, key)
	}
	return query, value, key, err
}

// stepsBack returns, for each query and key, how many steps the key lies before the query.
func stepsBack(queries, keys int) engine.Tensor {
	return ops.Subtract(ops.ExpandDims(ops.Arange(queries), 1), ops.Arange(keys))
}

// bothMasks returns where two masks hold, of which either may be absent.
func bothMasks(a, b engine.Tensor) engine.Tensor {
	switch {
	case a.IsZero():
		return b
	case b.IsZero():
		return a
	}
	return ops.LogicalAnd(a, b)
}

func withScores(c *engine.Call, output, weights engine.Tensor) engine.Tensor {
	if c.Flag("return_attention_scores") {
		return engine.Tuple(output, weights.WithoutMask())
	}
	return output
}
