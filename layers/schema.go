package layers

import (
	"maps"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/literal"
)

// The JSON Schema of run files follows from fields and tags. These are the further forms that decoding hooks accept.
func init() {
	codec.RegisterSchema[ActivationName](activationSchema)
	codec.RegisterSchema[Cell](cellSchema)
	codec.RegisterSchema[Factor](func(_ *codec.Generator, s *codec.Schema) *codec.Schema {
		s.MinItems, s.MaxItems = 1, 2
		return s
	})
	codec.RegisterSchema[Margins](func(_ *codec.Generator, s *codec.Schema) *codec.Schema {
		s.Items = codec.OneOrListed(s.Items)
		return s
	})

	codec.RegisterSchema[Lambda](codec.NoSchema)
	codec.RegisterSchema[LeakyReLU](func(_ *codec.Generator, s *codec.Schema) *codec.Schema {
		return s.Allow("alpha", s.Properties["negative_slope"])
	})
	codec.RegisterSchema[Rescaling](func(g *codec.Generator, s *codec.Schema) *codec.Schema {
		return s.Allow("scale", literal.Schema(g)).Allow("offset", literal.Schema(g))
	})

	codec.RegisterSchema[CategoryEncoding](allowOldOutputModes)
	codec.RegisterSchema[StringLookup](lookupSchema)
	codec.RegisterSchema[IntegerLookup](func(g *codec.Generator, s *codec.Schema) *codec.Schema {
		return lookupSchema(g, s).Allow("vocabulary", codec.Typed("string"))
	})
	codec.RegisterSchema[TextVectorization](func(g *codec.Generator, s *codec.Schema) *codec.Schema {
		return lookupSchema(g, s).Allow("ngrams", codec.Listed(codec.Typed("integer")))
	})

	codec.RegisterSchema[Discretization](allowIntegerDType)
	codec.RegisterSchema[HashedCrossing](allowIntegerDType)
	codec.RegisterSchema[Hashing](func(g *codec.Generator, s *codec.Schema) *codec.Schema {
		return allowIntegerDType(g, s).Allow("mask_value", codec.Typed("number"))
	})
}

func activationSchema(g *codec.Generator, _ *codec.Schema) *codec.Schema {
	asLayer := codec.SchemaOfClasses(g, func(layer engine.Layer) bool {
		switch layer.(type) {
		case *Activation, *LeakyReLU, *ReLU, *ELU, *Softmax:
			return true
		}
		return false
	})
	return codec.WordOrMap(asLayer, codec.Words(slices.Sorted(maps.Keys(activationFunctions))...), codec.Matching(`leaky_relu\(.+\)`))
}

func cellSchema(g *codec.Generator, _ *codec.Schema) *codec.Schema {
	one := codec.SchemaOfClasses(g, func(layer engine.Layer) bool {
		_, isCell := layer.(Cell)
		return isCell
	})
	return codec.Either(one, codec.Listed(codec.SchemaFor[Cell](g)))
}

func lookupSchema(g *codec.Generator, s *codec.Schema) *codec.Schema {
	return allowOldOutputModes(g, s).Allow("vocabulary_size", new(codec.Schema))
}

func allowOldOutputModes(_ *codec.Generator, s *codec.Schema) *codec.Schema {
	for _, old := range slices.Sorted(maps.Keys(oldOutputModes)) {
		if slices.ContainsFunc(s.Properties["output_mode"].Enum, codec.Str(oldOutputModes[old]).Equal) {
			s.Allow("output_mode", codec.Words(old))
		}
	}
	return s
}

func allowIntegerDType(_ *codec.Generator, s *codec.Schema) *codec.Schema {
	return s.Allow("dtype", codec.Words("int32", "int64"))
}
