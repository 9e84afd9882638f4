package run

import (
	"slices"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/enginedoor"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/run/internal/feed"
)

const featureSpace = "FeatureSpace"

var internals = enginedoor.Open()

func isFeatureSpace(entry codec.Value) bool {
	return entry.Kind == codec.String && entry.Text == featureSpace || len(entry.Fields) == 1 && entry.Fields[0].Key == featureSpace
}

// featureSpace adapts a FeatureSpace to the columns that it may take, and returns its vector and its inputs.
func (d *document) featureSpace(entry codec.Value, takes func(column string) bool) (keras.Tensor, []feed.Port) {
	var space keras.FeatureSpace
	ok := true
	if entry.Kind == codec.Map {
		space, ok = decode[keras.FeatureSpace](d, featureSpace, entry.Fields[0].Value)
	}
	s := d.supply()
	if !ok || s.train.IsZero() {
		return broken, nil
	}
	var names []string
	features := feed.Names(d.features(s))
	for _, c := range s.all.sample.Columns {
		_, described := space.Features[c.Name]
		switch {
		case c.Target || feed.IsWeight(c.Name) || slices.Contains(space.Exclude, c.Name):
		case described || slices.Contains(features, c.Name) && takes(c.Name):
			names = append(names, c.Name)
		default:
			space.Exclude = append(space.Exclude, c.Name)
		}
	}
	if !d.reportAt(entry.Pos, "", space.Adapt(d.ctx, s.batch(s.train, surveyRows))) {
		return broken, nil
	}
	inputs := space.Inputs()
	if len(inputs) != len(names) { // it takes a column named y for the target
		names = slices.DeleteFunc(names, func(name string) bool { return name == feed.OnlyTarget })
	}
	return space.Output(), feed.Ports(names, inputs)
}

// adapt has a layer that still needs to learn from the training rows do so, as they are where it stands.
func (d *document) adapt(layer keras.Layer, operands keras.Tensors, pos codec.Pos) bool {
	adapter, ok := layer.(keras.Adapter)
	if !ok || adapter.Adapted() || len(operands) != 1 {
		return true
	}
	s := d.supply()
	if !d.suitsInputs(s) {
		return false
	}
	x := d.lifted(operands[0])
	if isBroken(x) {
		return false
	}
	before, err := keras.NewModel(sourcesOf(x), keras.Tensors{x})
	if !d.reportWiring(pos, err) {
		return false
	}
	before.SetSeed(orZero(d.seed)) // the weights on the way are drawn now
	size := surveyRows
	if x.Rank() > 0 && x.Dim(0) > 0 {
		size = x.Dim(0)
	}
	var train data.Dataset[data.Batch]
	if train, err = d.signature.Conform(s.batch(s.train, size), s.all.sample); err == nil {
		err = keras.Adapt(d.ctx, adapter, x, train)
	}
	return d.reportWiring(pos, err)
}

// checkAdapted refuses a layer with one inside it that nothing has adapted.
func (d *document) checkAdapted(layer keras.Layer, pos codec.Pos) bool {
	earlier := len(d.problems)
	internals.Walk(layer, func(inner keras.Layer) {
		if adapter, ok := inner.(keras.Adapter); ok && !adapter.Adapted() {
			d.problemf(pos, "%s is never adapted, since it is inside another layer or a saved model; make it a layer of its own, "+
				"or give what it would learn as arguments", internals.Describe(inner))
		}
	})
	return len(d.problems) == earlier
}

// nest notes what the inputs of a nested model stand for.
func (d *document) nest(inputs, operands keras.Tensors) {
	for i, input := range inputs {
		if operands == nil || isBroken(input) {
			continue
		}
		if d.outer[feed.OriginOf(input)] = broken; i < len(operands) {
			d.outer[feed.OriginOf(input)] = operands[i]
		}
	}
}

// lifted returns a tensor of a nested model as the outermost model's inputs give it.
func (d *document) lifted(x keras.Tensor) keras.Tensor {
	if isBroken(x) {
		return x
	}
	sources := sourcesOf(x)
	var operands keras.Tensors
	for _, source := range sources {
		operand, nested := d.outer[feed.OriginOf(source)]
		switch {
		case !nested:
			return x
		case feed.OriginOf(source) == feed.OriginOf(x) || isBroken(operand):
			return d.lifted(operand)
		}
		operands = append(operands, operand)
	}
	part, err := keras.NewModel(sources, keras.Tensors{x})
	if err == nil {
		x = keras.Apply(part, operands)
		err = x.Err()
	}
	if !d.reportWiring(d.pos("model"), err) {
		return broken
	}
	return d.lifted(x)
}

// sourcesOf returns the inputs that x depends on.
func sourcesOf(x keras.Tensor) (inputs keras.Tensors) {
	feed.Walk(keras.Tensors{x}, func(t keras.Tensor, n *feed.Origin) {
		if len(n.Inputs) == 0 {
			inputs = append(inputs, t)
		}
	})
	return inputs
}
