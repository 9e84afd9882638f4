package estimator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/keras"
)

// Mode is what a [ModelFunc] is asked to build a model for.
type Mode uint8

// The modes. Exports hold the model of ModePredict.
const (
	ModeTrain Mode = iota
	ModeEval
	ModePredict
)

// String returns "train", "eval" or "predict".
func (m Mode) String() string {
	if m > ModePredict {
		return fmt.Sprintf("Mode(%d)", uint8(m))
	}
	return [...]string{"train", "eval", "predict"}[m]
}

// ModelFunc builds a model for one mode, from new layers at each call. The models of the other modes get their
// weights from that of training by path, such as "logits/kernel". So they may have other outputs and fewer
// layers, as long as the layers with weights have the same names.
type ModelFunc func(b *Builder) (Spec, error)

// Spec is what a [ModelFunc] has built.
type Spec struct {
	// Model must be compiled, except in ModePredict.
	Model *keras.Model
	// Scalars and Histograms are tensors of the model's wiring, by their tags in TensorBoard. They count in
	// ModeTrain, where each summary computes them on that step's batch, with the layers as when predicting. A
	// scalar is the mean of its tensor.
	Scalars, Histograms map[string]keras.Tensor
	// Hooks follow those of the [TrainSpec] or the [EvalSpec].
	Hooks []keras.Callback

	_ struct{}
}

func (f ModelFunc) learner(RunConfig) (learner, error) {
	if f == nil {
		return nil, errNilModel
	}
	return &functional{function: f, differs: true}, nil
}

// Builder is what a [ModelFunc] builds with. What it learns from the training data it learns once, before the
// first step. From then on that comes from the checkpoint, so the classes of the model's layers must be registered.
type Builder struct {
	// Mode is what the model is for.
	Mode Mode

	ctx    context.Context
	origin *origin
	inputs keras.Tensors
	// columns has the name of each of the inputs.
	columns []string
	names   layerNames
	// notes go into the model's metadata.
	notes  map[string]string
	target *keras.Target
}

// origin is where a Builder's knowledge comes from.
type origin struct {
	// earlier returns the model that has been trained, or else that of a warm start, or nil.
	earlier func() (*keras.Model, error)
	// binding is set if that model has been trained in this folder, and so must not be departed from.
	binding bool
	// partial is set for a warm start that takes only some weights.
	partial bool
	train   batches
}

// notePrefix starts the keys that a Builder adds to a model's metadata.
const notePrefix = "argali.estimator."

// recall returns the earlier model if it has a note, and decodes that.
func recall[T any](b *Builder, name string) (earlier *keras.Model, note T, err error) {
	if b.origin == nil {
		return nil, note, errors.New("the Builder was not made by an Estimator")
	}
	if earlier, err = b.origin.earlier(); earlier == nil {
		return nil, note, err
	}
	encoded, found := earlier.Metadata[notePrefix+name]
	switch {
	case !found && b.origin.binding:
		return nil, note, fmt.Errorf("the model that has been trained had no %s; to start afresh, choose another folder", name)
	case !found:
		return nil, note, nil
	}
	if err := json.Unmarshal([]byte(encoded), &note); err != nil {
		return nil, note, fmt.Errorf("the metadata %q of the earlier model is damaged: %w", notePrefix+name, err)
	}
	return earlier, note, nil
}

func (b *Builder) note(name string, value any) error {
	encoded, err := json.Marshal(value)
	b.notes[notePrefix+name] = string(encoded)
	return err
}

// settle notes some settings, and returns the earlier model if that has the same. Training must not change them.
func settle[T any](b *Builder, name string, settings T) (*keras.Model, error) {
	earlier, was, err := recall[T](b, name)
	if err != nil {
		return nil, err
	}
	if err := b.note(name, settings); err != nil || earlier == nil {
		return nil, err
	}
	// Encoding again gives the old settings any fields that a later release has added.
	if encoded, _ := json.Marshal(was); string(encoded) == b.notes[notePrefix+name] {
		return earlier, nil
	}
	if b.origin.binding {
		return nil, fmt.Errorf("the %s differs from that of the model that has been trained; undo the change, or choose another folder", name)
	}
	return nil, nil
}

// FeatureSpace returns the vector that a FeatureSpace makes of the data's columns. Only its arguments count: the
// Builder adapts it. name becomes that of its nested model. A mistake comes out of [keras.NewModel].
func (b *Builder) FeatureSpace(name string, space keras.FeatureSpace) keras.Tensor {
	vector, err := b.features(name, space)
	if err != nil {
		return keras.Errorf("%w", err)
	}
	return vector
}

func (b *Builder) features(name string, space keras.FeatureSpace) (keras.Tensor, error) {
	encoder, columns, inputs, err := b.encoder(name, space)
	if err != nil {
		return keras.Tensor{}, err
	}
	b.names = append(b.names, name)
	// Several spaces share the inputs of their columns.
	for i, column := range columns {
		at := slices.Index(b.columns, column)
		if at < 0 {
			at = len(b.inputs)
			b.columns, b.inputs = append(b.columns, column), append(b.inputs, b.names.input(column, internals.Type(inputs[i])))
		}
		inputs[i] = b.inputs[at]
	}
	return keras.Apply(encoder, inputs), nil
}

// layerNames are those that an input must not have, whatever its column is called.
type layerNames []string

func (taken *layerNames) input(column string, typ prim.Type) keras.Tensor {
	input := backstage.ColumnInput(column, typ, *taken)
	*taken = append(*taken, keras.NameOf(originOf(input).Layer))
	return input
}

// encoder returns a space's nested model, and the column and the earlier tensor for each of its inputs.
func (b *Builder) encoder(name string, given keras.FeatureSpace) (encoder *keras.Model, columns []string, inputs keras.Tensors, err error) {
	var space keras.FeatureSpace
	codec.CopyFields(&space, &given)
	label := fmt.Sprintf("FeatureSpace %q", name)
	if _, taken := b.notes[notePrefix+label]; taken || !folderName.MatchString(name) {
		return nil, nil, nil, fmt.Errorf("%s needs a name of its own, of letters, digits, _, - and . alone", label)
	}
	earlier, err := settle(b, label, codec.Filled(&space))
	if err != nil {
		return nil, nil, nil, err
	}
	var vector keras.Tensor
	if earlier != nil {
		vector = earlier.OutputOf(name)
	} else {
		if err := space.Adapt(b.ctx, b.origin.train); err != nil {
			return nil, nil, nil, err
		}
		vector = space.Output()
		if earlier, err = keras.NewModel(space.Inputs(), keras.Tensors{vector}); err != nil {
			return nil, nil, nil, err
		}
		internals.GiveName(originOf(vector).Layer, name)
	}
	applied := originOf(vector)
	if applied != nil {
		encoder, _ = applied.Layer.(*keras.Model)
	}
	if encoder == nil {
		return nil, nil, nil, fmt.Errorf("%s was no part of the model that has been trained", label)
	}
	all, names := earlier.Inputs(), earlier.InputNames()
	for _, input := range applied.Inputs {
		at := slices.IndexFunc(all, func(t keras.Tensor) bool { return originOf(t) == originOf(input) })
		if at < 0 {
			return nil, nil, nil, fmt.Errorf("%s of the earlier model does not read columns", label)
		}
		columns = append(columns, names[at])
	}
	return encoder, columns, slices.Clone(applied.Inputs), nil
}

// Inputs returns the inputs of the columns that [Builder.FeatureSpace] has taken so far.
func (b *Builder) Inputs() keras.Tensors { return slices.Clone(b.inputs) }

// Target returns what [keras.FindTarget] finds in the training data, for the number of classes and for
// [keras.Model.SetTarget].
func (b *Builder) Target() (keras.Target, error) {
	if b.target != nil {
		return *b.target, nil
	}
	earlier, target, err := recall[keras.Target](b, "target")
	if err == nil && (earlier == nil || b.origin.partial) {
		target, err = keras.FindTarget(b.ctx, b.origin.train, "")
	}
	if err != nil {
		return target, err
	}
	b.target = &target
	return target, b.note("target", target)
}
