package run

import (
	"slices"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/keras"
)

// Schema returns a JSON Schema (draft 7) of run files, with which editors complete and check them. It has
// every class that is registered by then, a program's own too. It covers keys, names, types and ranges.
// [Check] finds the rest, such as a layer that does not fit its input.
func Schema() ([]byte, error) { return codec.JSONSchema[sections]("Argali run file") }

// The schema follows from the sections' fields and tags. These hooks say what a field holds that is decoded
// later or by hand.
func init() {
	codec.RegisterSchema[sections](sectionsSchema)
	codec.RegisterSchema[modelSection](modelSchema)
	codec.RegisterSchema[inputSection](func(_ *codec.Generator, s *codec.Schema) *codec.Schema {
		s.Required = []string{"shape"}
		return s
	})
	codec.RegisterSchema[nodeSection](func(_ *codec.Generator, s *codec.Schema) *codec.Schema {
		s.Properties["input"] = codec.Nullable(names())
		s.Properties["layers"] = codec.Typed("array", "null")
		s.Properties["with"] = codec.Nullable(codec.Named(codec.Either(names(), codec.Typed("boolean", "null"))))
		return s
	})
	codec.RegisterSchema[dataSection](func(g *codec.Generator, s *codec.Schema) *codec.Schema {
		s.Properties["split"] = codec.Nullable(codec.SchemaFor[splitSection](g))
		return s
	})
	codec.RegisterSchema[splitSection](func(_ *codec.Generator, s *codec.Schema) *codec.Schema {
		return codec.Either(s.Properties["fraction"], s)
	})
	codec.RegisterClassSchemas[source](func(_ *codec.Generator, class codec.Class, s *codec.Schema) *codec.Schema {
		// A validation source may leave any other key to the training source.
		short := sources[slices.IndexFunc(sources, func(k sourceKind) bool { return k.name == class.Name })].short
		s.Required = slices.DeleteFunc(s.Required, func(key string) bool { return key != short })
		if word := s.Properties[short]; word.Enum != nil {
			return codec.Either(word, s)
		}
		return codec.Either(codec.Typed("string"), s)
	})
	codec.RegisterSchema[verbosity](func(*codec.Generator, *codec.Schema) *codec.Schema {
		return codec.Choice(codec.Str("auto"), codec.Int(0), codec.Int(1), codec.Int(2), codec.Boolean(false), codec.Boolean(true))
	})
	codec.RegisterSchema[limit](func(*codec.Generator, *codec.Schema) *codec.Schema {
		return codec.Matching(`\+?([0-9.]+(h|m|s|ms|us|µs|ns))+`)
	})
}

// names admits the name of a node or a layer, or a list of them.
func names() *codec.Schema { return codec.OneOrListed(codec.Typed("string")) }

func sectionsSchema(g *codec.Generator, s *codec.Schema) *codec.Schema {
	for key, section := range map[string]*codec.Schema{
		"model": codec.SchemaFor[modelSection](g), "compile": codec.SchemaFor[keras.CompileOptions](g),
		"fit": codec.SchemaFor[fitSection](g), "estimator": codec.SchemaFor[estimatorSection](g),
		"distribute": codec.SchemaFor[distributeSection](g), "output": codec.Typed("string"),
	} {
		s.Properties[key] = codec.Nullable(section)
	}
	s.Properties["data"], s.Required = codec.SchemaFor[dataSection](g), []string{"data"}
	s.Properties["format"].Maximum = new(float64(newestFormat))
	s.If, s.Else = codec.Having("estimator"), codec.Having("model")
	return s
}

func modelSchema(g *codec.Generator, s *codec.Schema) *codec.Schema {
	space := codec.Tagged(map[string]*codec.Schema{featureSpace: codec.Nullable(codec.SchemaFor[keras.FeatureSpace](g))})
	var modelSigns []*codec.Schema
	for _, key := range modelKeys {
		modelSigns = append(modelSigns, codec.Having(key))
	}
	layer := codec.SchemaFor[keras.Layer](g)
	entry := g.Define("entry", codec.WordOrMap(&codec.Schema{
		If: codec.Either(modelSigns...), Then: codec.SchemaFor[modelSection](g),
		Else: &codec.Schema{If: codec.Having(featureSpace), Then: space, Else: layer},
	}, layer, codec.Words(featureSpace)))
	s.Properties["inputs"] = codec.Nullable(codec.Named(codec.SchemaFor[inputSection](g)))
	s.Properties["layers"] = &codec.Schema{Type: codec.TypeList{"array", "null"}, MinItems: 1}
	s.Properties["shared"] = codec.Nullable(codec.Named(entry))
	s.Properties["graph"] = codec.Nullable(codec.Named(codec.SchemaFor[nodeSection](g)))
	s.Properties["outputs"] = codec.Nullable(names())

	applying := func(layer *codec.Schema) *codec.Schema {
		list := &codec.Schema{Items: layer}
		node := &codec.Schema{Properties: map[string]*codec.Schema{"layer": layer, "layers": list}}
		return &codec.Schema{Properties: map[string]*codec.Schema{"layers": list, "graph": {AdditionalProperties: node}}}
	}
	s.AllOf = []*codec.Schema{
		// Any word may be the name of a shared layer, in a model that has some.
		{If: codec.Having("shared"), Then: applying(codec.Either(entry, codec.Typed("string"))), Else: applying(entry)},
		{If: codec.Having("graph"), Then: codec.Having("outputs"), Else: &codec.Schema{If: codec.Having("from"), Else: codec.Having("layers")}},
	}
	return s
}
