package keras

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/internal/adapt"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/token"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/ops"
)

// Feature says what a [FeatureSpace] does with a column. In a run file it is its kind, or {kind: {arguments}}.
// The kinds have Keras's names:
//
//	float                the number as it is
//	float_normalized     the default for numbers
//	float_rescaled       Scale, Offset
//	float_discretized    NumBins or BinBoundaries
//	integer_categorical  MaxTokens, NumOOVIndices
//	string_categorical   MaxTokens, NumOOVIndices; the default for text
//	integer_hashed       NumBins
//	string_hashed        NumBins
//
// A missing float is the column's mean, and a missing integer is -1, which is never in a vocabulary. The last five
// kinds are encoded one-hot, or multi-hot if a row has several values.
type Feature struct {
	Kind string `oneof:"float float_normalized float_rescaled float_discretized integer_categorical string_categorical integer_hashed string_hashed"`

	Scale         float64 `default:"1"`
	Offset        float64
	NumBins       int `default:"null" min:"1"`
	BinBoundaries []float64
	MaxTokens     int  `default:"null" min:"2"`
	NumOOVIndices *int `keras:"num_oov_indices" default:"1" min:"0"`

	_ struct{}
}

const (
	floatNormalized    = "float_normalized"
	floatRescaled      = "float_rescaled"
	floatDiscretized   = "float_discretized"
	integerCategorical = "integer_categorical"
	stringCategorical  = "string_categorical"

	missingInteger = -1
)

func init() {
	codec.RegisterType(func(d *codec.Decoder, v codec.Value) (Feature, error) {
		type plain Feature
		var f plain
		arguments := v
		if _, spelledOut := v.Get("kind"); v.Kind == codec.String {
			arguments = codec.MapOf(codec.F("kind", v))
		} else if len(v.Fields) == 1 && !spelledOut && (v.Fields[0].Value.Kind == codec.Map || v.Fields[0].Value.Kind == codec.Null) {
			arguments = v.Fields[0].Value
			arguments.Set("kind", codec.Str(v.Fields[0].Key))
		}
		err := d.Decode(arguments, &f)
		return Feature(f), err
	}, nil)
	codec.RegisterType(func(d *codec.Decoder, v codec.Value) (Cross, error) {
		type plain Cross
		var c plain
		if v.Kind == codec.List {
			v = codec.MapOf(codec.F("feature_names", v))
		}
		err := d.Decode(v, &c)
		return Cross(c), err
	}, nil)
}

func (f Feature) isCategorical() bool { return strings.HasSuffix(f.Kind, "_categorical") }

func (f Feature) isHashed() bool { return strings.HasSuffix(f.Kind, "_hashed") }

func (f Feature) hasBins() bool {
	return f.isCategorical() || f.isHashed() || f.Kind == floatDiscretized
}

func (f Feature) check(dtype DType) error {
	switch wantsText := strings.HasPrefix(f.Kind, "string"); {
	case wantsText && dtype != String:
		return fmt.Errorf("holds %v, but %s needs text; read it as text, or use an integer kind", dtype, f.Kind)
	case !wantsText && dtype == String:
		return fmt.Errorf("holds text, but %s needs numbers", f.Kind)
	case (f.Scale != 0 || f.Offset != 0) && f.Kind != floatRescaled:
		return fmt.Errorf("%s takes no scale or offset", f.Kind)
	case f.BinBoundaries != nil && f.Kind != floatDiscretized:
		return fmt.Errorf("%s takes no bin_boundaries", f.Kind)
	case f.NumBins != 0 && f.Kind != floatDiscretized && !f.isHashed():
		return fmt.Errorf("%s takes no num_bins", f.Kind)
	case f.NumBins != 0 && f.BinBoundaries != nil && f.NumBins != len(f.BinBoundaries)+1:
		return fmt.Errorf("%d bin_boundaries do not make %d bins", len(f.BinBoundaries), f.NumBins)
	case (f.MaxTokens != 0 || f.NumOOVIndices != nil) && !f.isCategorical():
		return fmt.Errorf("%s takes no max_tokens or num_oov_indices", f.Kind)
	}
	return nil
}

// feature is a column while a FeatureSpace learns from it.
type feature struct {
	Feature      // with the defaults filled in
	column, name string
	typ          prim.Type // of its input

	moments   adapt.Moments
	quantiles adapt.Quantiles
	texts     adapt.Counter[string]
	integers  adapt.Counter[int64]
}

func newFeature(column data.Column, given Feature, space *FeatureSpace) (*feature, error) {
	typ := adapt.AtLeastMatrix((*prim.Array)(column.Values)).Type()
	typ.Shape = typ.Shape.With(0, None)
	if given.Kind == "" {
		if given.Kind = floatNormalized; typ.DType == String {
			given.Kind = stringCategorical
		}
	}
	if err := cmp.Or(codec.Validate(&given), given.check(typ.DType)); err != nil {
		return nil, err
	}
	if len(typ.Shape) != 2 || typ.Shape[1] == 0 {
		return nil, fmt.Errorf("has shape %v, but a feature is a value or a vector; exclude it, and give it an input of its own", typ.Shape)
	}
	switch {
	case typ.DType == String:
	case strings.HasPrefix(given.Kind, "integer") && prim.IsInteger(typ.DType):
		typ.DType = Int64
	default:
		typ.DType = Float32
	}
	f := &feature{Feature: *codec.Filled(&given), column: column.Name, typ: typ, moments: adapt.Moments{SkipNaN: true}}
	f.quantiles = adapt.Quantiles{Epsilon: codec.Filled(&layers.Discretization{}).Epsilon, SkipNaN: true}
	if f.isHashed() {
		f.NumBins = cmp.Or(f.NumBins, space.HashingDim)
	}
	f.NumBins, f.MaxTokens = cmp.Or(f.NumBins, space.NumDiscretizationBins), cmp.Or(f.MaxTokens, space.MaxTokens)
	if f.isCategorical() && f.MaxTokens <= *f.NumOOVIndices {
		return nil, fmt.Errorf("max_tokens, %d, leaves no room beside the %d ids for unknown values", f.MaxTokens, *f.NumOOVIndices)
	}
	return f, nil
}

func (f *feature) add(a *prim.Array) error {
	if a == nil {
		return errors.New("is in some batches and not in others")
	}
	if a = adapt.AtLeastMatrix(a); !a.Shape().Fits(f.typ.Shape) || (a.DType() == String) != (f.typ.DType == String) {
		return fmt.Errorf("is %v in one batch, and %v in another", f.typ, a.Type())
	}
	switch {
	case f.Kind == stringCategorical:
		f.texts.Add(prim.Values[string](a))
	case f.typ.DType == String:
	case strings.HasPrefix(f.Kind, "integer"):
		integers, err := adapt.Integers(a, true)
		if f.isCategorical() {
			f.integers.Add(integers)
		}
		return err
	case f.Kind == floatDiscretized && f.BinBoundaries == nil:
		return cmp.Or(f.moments.Add(a, []int{1}), f.quantiles.Add(a))
	default:
		return f.moments.Add(a, []int{1})
	}
	return nil
}

// imputed puts a value, or one for each element of the last axis, in the place of NaN.
func imputed(x Tensor, values []float64) Tensor {
	if len(values) == 1 {
		return ops.Where(ops.Equal(x, x), x, values[0])
	}
	return ops.Where(ops.Equal(x, x), x, ops.Vector(values...))
}

func (f *feature) rescale(x Tensor) Tensor {
	if f.Kind != floatRescaled {
		return x
	}
	return x.Apply(&layers.Rescaling{Name: f.name + "_rescaling", Scale: f.Scale, Offset: f.Offset})
}

// bins wires the layer that puts each value into a bin, and says how many bins there are.
func (f *feature) bins(x Tensor, means []float64) (ids Tensor, count int, err error) {
	if f.Kind != floatDiscretized && x.DType() == Float32 {
		x = ops.Cast(imputed(x, []float64{missingInteger}), Int64)
	}
	var layer Layer
	switch name := f.name + "_bins"; f.Kind {
	case floatDiscretized:
		boundaries := f.BinBoundaries
		if boundaries == nil {
			// A value that many rows share would make bins that nothing falls into.
			boundaries = slices.Compact(f.quantiles.Boundaries(f.NumBins))
		}
		x, layer, count = imputed(x, means), &layers.Discretization{Name: name, BinBoundaries: boundaries}, len(boundaries)+1
		if boundaries == nil {
			err = errNoValues
		}
	case stringCategorical:
		lookup := &layers.StringLookup{Name: name, NumOOVIndices: f.NumOOVIndices}
		lookup.Vocabulary, count, err = mostFrequent(f, f.texts.Ranked(*codec.Filled(lookup).OOVToken))
		layer = lookup
	case integerCategorical:
		lookup := &layers.IntegerLookup{Name: name, NumOOVIndices: f.NumOOVIndices}
		lookup.Vocabulary, count, err = mostFrequent(f, f.integers.Ranked(missingInteger))
		layer = lookup
	default:
		layer, count = &layers.Hashing{Name: name, NumBins: f.NumBins}, f.NumBins
	}
	return x.Apply(layer), count, err
}

var errNoValues = errors.New("has only missing values; exclude it")

func mostFrequent[T token.Token](f *feature, ranked []T) (vocabulary []T, ids int, err error) {
	if len(ranked) == 0 {
		return nil, 0, errNoValues
	}
	vocabulary = slices.Clone(ranked[:min(len(ranked), f.MaxTokens-*f.NumOOVIndices)])
	return vocabulary, len(vocabulary) + *f.NumOOVIndices, nil
}

func (f *feature) encode(ids Tensor, count int) Tensor {
	encoding := &layers.CategoryEncoding{Name: f.name + "_encoding", NumTokens: count, OutputMode: adapt.OneHot}
	if ids.Dim(1) > 1 {
		encoding.OutputMode = adapt.MultiHot
	}
	return ids.Apply(encoding)
}
