package keras

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/adapt"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/layers"
)

// FeatureSpace turns the columns of a table into one vector a row. The zero value takes every column but the
// targets and the weights. It normalizes numbers, with the mean in the place of a missing one, NaN. It encodes text
// one-hot: a missing text, "", is a value like any other, and all that are unseen or too rare share one element.
//
//	space := &keras.FeatureSpace{}
//	err := space.Adapt(ctx, train)
//	model, err := keras.NewSequential(space.Output(), &layers.Dense{Units: 1})
//
// In a model it is a nested model of ordinary layers, named feature_space, which Keras opens too.
type FeatureSpace struct {
	// Features says what is done with some columns. The others get the default for their type.
	Features map[string]Feature
	// Exclude lists columns to leave out.
	Exclude []string
	// Crosses add features for combinations of columns, which must be categorical, hashed or discretized.
	Crosses []Cross
	// CrossingDim, HashingDim and NumDiscretizationBins are the numbers of bins where none is given.
	CrossingDim           int `default:"32" min:"1"`
	HashingDim            int `default:"32" min:"1"`
	NumDiscretizationBins int `default:"32" min:"1"`
	// MaxTokens is the most elements of a categorical feature that does not say.
	MaxTokens int `default:"256" min:"2"`

	inputs Tensors
	output Tensor
	// wired is set once the tensors may be part of a model.
	wired bool
}

// Cross is a combination of features, hashed into bins and encoded one-hot. In a run file it may be a list of names.
type Cross struct {
	FeatureNames []string `required:"true"`
	CrossingDim  int      `default:"null" min:"1"`

	_ struct{}
}

// Adapt reads batches once, and learns their columns, moments and vocabularies. These fix the model's inputs and
// shapes, so Adapt must come before Inputs and Output, and is refused after them.
func (s *FeatureSpace) Adapt(ctx context.Context, batches data.Dataset[data.Batch]) error {
	if err := s.adapt(ctx, batches); err != nil {
		return fmt.Errorf("adapting FeatureSpace: %w", err)
	}
	return nil
}

func (s *FeatureSpace) adapt(ctx context.Context, batches data.Dataset[data.Batch]) error {
	if s == nil {
		return errors.New("it is nil")
	}
	if s.wired {
		return errors.New("it is wired already, and what it learns fixes the shapes of the model; make a new FeatureSpace and a new model")
	}
	if err := codec.Validate(s); err != nil {
		return err
	}
	var features []*feature
	rows := 0
	err := adapt.Batches(ctx, batches, func(batch data.Batch) (err error) {
		if features == nil {
			if features, err = s.choose(adapt.Features(batch)); err != nil {
				return err
			}
		}
		for _, f := range features {
			if err := adapt.Locate(f.add((*prim.Array)(batch.Get(f.column))), f.column, rows); err != nil {
				return err
			}
		}
		rows += batch.Rows()
		return nil
	})
	if err != nil {
		return err
	}
	encoder, err := s.encoder(features)
	if err != nil {
		return err
	}
	inputs := make(Tensors, len(features))
	for i, f := range features {
		inputs[i] = internals.Source(&inputLayer{Name: f.name, column: f.column}, f.typ)
	}
	s.inputs, s.output = inputs, Apply(encoder, inputs)
	return withoutSite(s.output.Err())
}

// choose decides what is done with each column.
func (s *FeatureSpace) choose(columns []data.Column) ([]*feature, error) {
	names := adapt.Names(columns)
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(s.Features)), s.Exclude) {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("the data has no column %q besides its targets and weights%s", name, codec.Suggest(name, names))
		}
	}
	var features []*feature
	args, taken := codec.Filled(s), slices.Clone(names)
	for _, column := range columns {
		given, listed := s.Features[column.Name]
		if slices.Contains(s.Exclude, column.Name) {
			if listed {
				return nil, fmt.Errorf("column %q is both a feature and excluded", column.Name)
			}
			continue
		}
		f, err := newFeature(column, given, args)
		if err != nil {
			return nil, adapt.Locate(err, column.Name, 0)
		}
		// Keras takes any key for an input, but not any name for a layer.
		if f.name = layerName(f.column); f.name != f.column {
			for slices.Contains(taken, f.name) {
				f.name += "_"
			}
			taken = append(taken, f.name)
		}
		features = append(features, f)
	}
	if features == nil {
		return nil, errors.New("the data has no columns to take besides its targets and weights")
	}
	return features, s.checkCrosses(features)
}

// layerName returns a name that TensorFlow takes for a scope.
func layerName(column string) string {
	isPlain := func(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' }
	name := strings.Map(func(r rune) rune {
		if isPlain(r) || r == '-' || r == '.' {
			return r
		}
		return '_'
	}, column)
	if name == "" || !isPlain(rune(name[0])) {
		return "column" + name
	}
	return name
}

func (s *FeatureSpace) checkCrosses(features []*feature) error {
	for _, cross := range s.Crosses {
		if len(cross.FeatureNames) < 2 {
			return fmt.Errorf("the cross %q needs at least 2 features", cross.FeatureNames)
		}
		for _, name := range cross.FeatureNames {
			at := slices.IndexFunc(features, func(f *feature) bool { return f.column == name })
			if at < 0 {
				return fmt.Errorf("the cross %q names %q, which is no feature", cross.FeatureNames, name)
			}
			if f := features[at]; !f.hasBins() || f.typ.Shape[1] != 1 {
				return fmt.Errorf("the cross %q needs one category a row, but %q is %s of shape %v; make it categorical, hashed or discretized",
					cross.FeatureNames, name, f.Kind, f.typ.Shape)
			}
		}
	}
	return nil
}

// encoder wires the nested model. Its output has the normalized numbers, the other features, and the crosses.
func (s *FeatureSpace) encoder(features []*feature) (*Model, error) {
	var inputs, numbers, parts Tensors
	normalization, bins := &layers.Normalization{}, map[string]Tensor{}
	for _, f := range features {
		x := internals.Source(&inputLayer{Name: f.name + "_input"}, f.typ)
		inputs = append(inputs, x)
		means, variances, err := f.moments.Result()
		if err != nil {
			return nil, adapt.Locate(err, f.column, 0)
		}
		switch {
		case f.Kind == floatNormalized:
			// One layer for all of them keeps a wide table fast.
			numbers, normalization.Mean = append(numbers, x), append(normalization.Mean, means...)
			normalization.Variance = append(normalization.Variance, spreads(variances)...)
		case f.hasBins():
			ids, count, err := f.bins(x, means)
			if err != nil {
				return nil, adapt.Locate(err, f.column, 0)
			}
			bins[f.column], parts = ids, append(parts, f.encode(ids, count))
		default:
			parts = append(parts, f.rescale(imputed(x, means)))
		}
	}
	if numbers != nil {
		parts = slices.Insert(parts, 0, imputed(joined(numbers).Apply(normalization), []float64{0}))
	}
	for _, cross := range s.Crosses {
		parts = append(parts, crossed(cross.FeatureNames, bins, cmp.Or(cross.CrossingDim, codec.Filled(s).CrossingDim)))
	}
	encoder, err := NewModel(inputs, Tensors{joined(parts)})
	if err != nil {
		return nil, withoutSite(err)
	}
	encoder.encodesTable = true
	internals.GiveName(encoder, "feature_space")
	return encoder, nil
}

// crossed combines two features at a time, since Keras wires no more in one layer.
func crossed(names []string, bins map[string]Tensor, count int) Tensor {
	ids, last := bins[names[0]], len(names)-1
	for _, name := range names[1:last] {
		ids = Apply(&layers.HashedCrossing{NumBins: math.MaxInt32}, ids, bins[name])
	}
	return Apply(&layers.HashedCrossing{NumBins: count, OutputMode: adapt.OneHot}, ids, bins[names[last]])
}

// spreads leaves a column that was constant at its own scale. Dividing by nearly 0 would blow up any other value.
func spreads(variances []float64) []float64 {
	for i, variance := range variances {
		if float32(variance) == 0 {
			variances[i] = 1
		}
	}
	return variances
}

func joined(parts Tensors) Tensor {
	if len(parts) == 1 {
		return parts[0]
	}
	return Apply(&layers.Concatenate{}, parts)
}

// Inputs returns an input for each column that is taken, under the column's name.
func (s *FeatureSpace) Inputs() Tensors {
	if out := s.Output(); out.Err() != nil {
		return Tensors{out}
	}
	return slices.Clone(s.inputs)
}

// Output returns the vector that is made of the Inputs. [NewSequential] takes it in the place of an input.
func (s *FeatureSpace) Output() Tensor {
	if s == nil || s.output.IsZero() {
		return engine.Errorf("FeatureSpace has never been adapted; call its Adapt with the training data before wiring it")
	}
	s.wired = s.output.Err() == nil
	return s.output
}

// startOf returns the inputs of a sequential model that starts at x.
func startOf(x Tensor) Tensors {
	if n := outletOf(x).node; n != nil {
		if encoder, ok := n.Layer.(*Model); ok && encoder.encodesTable {
			return n.Inputs
		}
	}
	return Tensors{x}
}

// nameByColumns makes the inputs a dict if a column's name is not that of its input layer.
func (m *Model) nameByColumns() {
	for i, in := range m.inputs {
		if layer, ok := outletOf(in.tensor).node.Layer.(*inputLayer); ok && layer.column != "" && layer.column != layer.Name {
			m.inputs[i].name, m.inputForm = layer.column, keyedPorts
		}
	}
}
