package keras

import (
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/objective"
)

// The JSON Schema of run files follows from fields and tags. These are the forms that decoding hooks accept.
func init() {
	// A run file has its own way to nest a model.
	codec.RegisterSchema[Model](codec.NoSchema)
	codec.RegisterSchema[CompileOptions](compileSchema)
	codec.RegisterSchema[Feature](featureSchema)
	codec.RegisterSchema[Cross](func(_ *codec.Generator, s *codec.Schema) *codec.Schema {
		return codec.Either(codec.Listed(codec.Typed("string")), s)
	})
}

func compileSchema(g *codec.Generator, _ *codec.Schema) *codec.Schema {
	perOutput := func(one *codec.Schema) *codec.Schema {
		one = codec.Nullable(one)
		return codec.Either(one, codec.Listed(one), codec.Named(one))
	}
	loss := codec.Either(codec.SchemaFor[Loss](g), codec.Words(objective.CrossentropyNames...))
	metric := codec.Either(codec.SchemaFor[Metric](g), codec.Words(objective.CrossentropyNames...), codec.Words(objective.AccuracyNames...))
	metrics := perOutput(codec.OneOrListed(metric))
	s := codec.Keyed(map[string]*codec.Schema{
		"optimizer": codec.Nullable(codec.SchemaFor[Optimizer](g)), "loss": perOutput(loss), "loss_weights": perOutput(codec.Typed("number")),
		"metrics": metrics, "weighted_metrics": metrics,
	})
	for _, key := range compileKeys {
		s.AllowUndeclared(key, new(codec.Schema))
	}
	return s
}

func featureSchema(g *codec.Generator, spelledOut *codec.Schema) *codec.Schema {
	kinds, arguments := codec.Choice(), g.Define("feature_arguments", spelledOut)
	byKind := map[string]*codec.Schema{}
	for _, kind := range spelledOut.Properties["kind"].Enum {
		if kind.Kind == codec.String {
			kinds.Enum, byKind[kind.Text] = append(kinds.Enum, kind), codec.Nullable(arguments)
		}
	}
	return codec.Either(kinds, codec.Tagged(byKind), arguments)
}
