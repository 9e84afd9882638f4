package layers

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/ops"
)

func init() {
	codec.MustRegister[engine.Layer](&Bidirectional{}, codec.Class{Module: "keras.layers", Encode: encodeBidirectional})
}

// Bidirectional reads a sequence from both ends, with two recurrent layers, and merges their outputs.
// In a sequence of outputs, those of masked steps are zero.
//
// The states that it returns, and those that it takes as "initial_state", are the forward layer's and
// then the backward layer's. See [RNN] for how that argument bears on masks.
type Bidirectional struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	// Layer is an [RNN], a [SimpleRNN], an [LSTM], a [GRU] or a ConvLSTM layer.
	Layer engine.Layer `required:"true"`
	// MergeMode "none" returns the two outputs as they are.
	MergeMode string `default:"concat" null:"none" oneof:"concat sum mul ave none"`
	// BackwardLayer must go the other way. By default it is like Layer, with weights of its own.
	BackwardLayer       engine.Layer
	ActivityRegularizer engine.Regularizer `omit:"zero"`

	_ struct{} `fixed:"weights=null"`

	forward, backward recurrentLayer
}

type recurrentLayer interface {
	engine.Layer
	core() *recurrence
}

func encodeBidirectional(e *codec.Encoder, object any) (codec.Value, error) {
	layer := *object.(*Bidirectional)
	// Written out, the default backward layer keeps whether it is frozen.
	layer.BackwardLayer = cmp.Or[engine.Layer](layer.BackwardLayer, layer.backward)
	config, err := e.Encode(&layer)
	if layer.MergeMode == "none" {
		config.Set("merge_mode", codec.Value{})
	}
	return config, err
}

// Build implements [engine.Builder].
func (l *Bidirectional) Build(b *engine.Build) (err error) {
	if l.forward, err = buildDirection(b, "forward_layer", l.Layer); err != nil {
		return err
	}
	backward := l.BackwardLayer
	if backward == nil {
		backward = codec.Clone(l.Layer)
		name := internals.Name(l.Layer)
		if name != "" {
			name = "backward_" + strings.TrimPrefix(name, "forward_")
		}
		codec.CopyFields(backward, struct {
			Name        string
			GoBackwards bool
		}{name, true})
	}
	if l.backward, err = buildDirection(b, "backward_layer", backward); err != nil {
		return err
	}
	there, back := l.forward.core().args, l.backward.core().args
	switch {
	case there.GoBackwards == back.GoBackwards:
		return fmt.Errorf("its layers must go opposite ways, but both have go_backwards %v", there.GoBackwards)
	case there.ReturnSequences != back.ReturnSequences || there.ReturnState != back.ReturnState || there.Stateful != back.Stateful:
		return errors.New("its layers must agree in return_sequences, return_state and stateful")
	case !there.ReturnSequences && (there.ZeroOutputForMask || back.ZeroOutputForMask):
		return errors.New("its layers can have zero_output_for_mask only with return_sequences")
	}
	return nil
}

func buildDirection(b *engine.Build, key string, layer engine.Layer) (recurrentLayer, error) {
	recurrent, ok := layer.(recurrentLayer)
	if !ok || internals.IsNil(layer) {
		return nil, fmt.Errorf("needs a recurrent layer, such as LSTM or RNN, but got %T", layer)
	}
	b.AddLayer(key, layer)
	return recurrent, internals.Build(layer, b.Input())
}

// ResetState resets both layers; see [RNN.ResetState].
func (l *Bidirectional) ResetState() error {
	if l == nil {
		return errors.New("a nil *layers.Bidirectional has no state to reset")
	}
	if l.backward == nil {
		return nil
	}
	return errors.Join(resetState(l.forward), resetState(l.backward))
}

// Call implements [engine.Layer].
func (l *Bidirectional) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	initial, mask := recurrentOperands(c, x)
	if len(initial)%2 != 0 {
		return engine.Errorf("initial_state must hold the states of both directions, but got %v", initial)
	}
	forward := l.forward.core()
	var outputs, states engine.Tensors
	for i, layer := range []recurrentLayer{l.forward, l.backward} {
		pass := &directionPass{Name: []string{"forward", "backward"}[i], of: layer.core(), mask: mask}
		pass.ActivityRegularizer, _ = codec.FieldOf[engine.Regularizer](layer, "ActivityRegularizer")
		half := len(initial) / 2
		results := c.Apply(pass, x.WithoutMask(), initial[i*half:(i+1)*half]).Unpack()
		if forward.args.ReturnSequences && forward.args.GoBackwards {
			results[0] = ops.Flip(results[0], 1)
		}
		outputs, states = append(outputs, results[0]), append(states, results[1:]...)
	}
	return forward.withMasks(x, l.merge(outputs[0], outputs[1]), states)
}

func (l *Bidirectional) merge(a, b engine.Tensor) engine.Tensors {
	switch l.MergeMode {
	case "none":
		return engine.Tensors{a, b}
	case "sum":
		return engine.Tensors{ops.Add(a, b)}
	case "mul":
		return engine.Tensors{ops.Multiply(a, b)}
	case "ave":
		return engine.Tensors{ops.Multiply(ops.Add(a, b), 0.5)}
	}
	return engine.Tensors{ops.Concatenate(-1, a, b)}
}

// directionPass stands in for a layer of a [Bidirectional]. Unlike the layer's own Call it zeroes
// masked steps, and leaves outputs in the order of the input, which spares turning them round twice.
type directionPass struct {
	engine.Base
	Name                string
	ActivityRegularizer engine.Regularizer

	of   *recurrence
	mask engine.Tensor
}

func (p *directionPass) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	return p.of.run(c, x, c.Inputs()[1:], p.mask, p.of.args.ReturnSequences)
}
