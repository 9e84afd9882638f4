package layers_test

import (
	"fmt"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/ops"
)

// The encoder's last states start the decoder.
func ExampleLSTM() {
	source, target := keras.Input("source", keras.None, 8), keras.Input("target", keras.None, 8)
	states := source.Apply(&layers.LSTM{Units: 16, ReturnState: true}).Unpack()[1:]
	decoded := target.Apply(&layers.LSTM{Units: 16, ReturnSequences: true}, keras.Named("initial_state", states...))
	fmt.Println(decoded)
	// Output: float32(None, None, 16)
}

func ExampleBidirectional() {
	words := keras.Input("words", keras.None).Apply(&layers.Embedding{InputDim: 1000, OutputDim: 8, MaskZero: true})
	fmt.Println(words.Apply(&layers.Bidirectional{Layer: &layers.GRU{Units: 16}}))
	// Output: float32(None, 32)
}

func ExampleMultiHeadAttention() {
	x := keras.Input("x", 10, 32)
	attention := &layers.MultiHeadAttention{NumHeads: 4, KeyDim: 8}
	fmt.Println(keras.Apply(attention, x, x, keras.Flag("use_causal_mask", true), keras.Flag("return_attention_scores", true)))
	// Output: [float32(None, 10, 32) float32(None, 4, 10, 10)]
}

// movingAverage is a cell whose state follows its input.
type movingAverage struct {
	keras.Base
	Rate float64

	width int
}

func (l *movingAverage) Build(b *keras.Build) error {
	l.width = b.Input().Dim(-1)
	return nil
}

func (l *movingAverage) InitialState(_ *keras.Call, batch int) keras.Tensors {
	return keras.Tensors{ops.Zeros(batch, l.width)}
}

func (l *movingAverage) Call(c *keras.Call, x keras.Tensor) keras.Tensor {
	mean := c.Named("states")[0]
	mean = ops.Add(mean, ops.Multiply(ops.Subtract(x, mean), l.Rate))
	return engine.Tuple(mean, mean)
}

func ExampleCell() {
	prices := keras.Input("prices", keras.None, 3)
	fmt.Println(prices.Apply(&layers.RNN{Cell: &movingAverage{Rate: 0.1}, ReturnSequences: true}))
	// Output: float32(None, None, 3)
}
