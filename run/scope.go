package run

import (
	"cmp"
	"slices"
	"strings"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/keras"
)

// scope applies the layers of one model, and holds those that are shared within it.
type scope struct {
	*document
	declared []codec.Field
	// shared has the layers that were used so far; nil for one that could not be made.
	shared map[string]keras.Layer
}

func (d *document) newScope(shared codec.Value) *scope {
	d.isMap("shared", shared, "{tower: {Dense: {units: 32}}}")
	return &scope{document: d, declared: shared.Fields, shared: map[string]keras.Layer{}}
}

// chain applies layers one after another, the first to operands and named. The last one gets the
// name, unless it has its own.
func (s *scope) chain(entries []codec.Value, name string, operands keras.Tensors, named []keras.Argument) (keras.Tensor, []keras.Layer) {
	y := broken
	var layers []keras.Layer
	for i, entry := range entries {
		if i > 0 {
			operands, named = y.Unpack(), nil
		}
		last := i == len(entries)-1
		layer := s.layer(entry, operands)
		if y = broken; layer == nil || slices.ContainsFunc(operands, isBroken) {
			continue
		}
		if last && name != "" && !s.isShared(entry) {
			giveName(layer, entry, name)
		}
		if !s.adapt(layer, operands, entry.Pos) {
			continue
		}
		y = keras.Apply(layer, append([]keras.Argument{operands}, named...)...)
		if !s.reportWiring(entry.Pos, y.Err()) || !s.checkAdapted(layer, entry.Pos) {
			y = broken
		} else if n := len(y.Unpack()); n > 1 && !last {
			s.problemf(entry.Pos, "this layer gives %d outputs, so it must end a node of a graph, from which NODE.0 picks the first", n)
			y = broken
		}
		layers = append(layers, layer)
	}
	return y, layers
}

func (s *scope) declaration(entry codec.Value) int {
	return slices.IndexFunc(s.declared, func(f codec.Field) bool { return entry.Kind == codec.String && f.Key == entry.Text })
}

func (s *scope) isShared(entry codec.Value) bool { return s.declaration(entry) >= 0 }

// layer returns the layer that an entry names or describes, or nil. A shared one is made when it is
// first used, since a nested model may take the shape of its input from that.
func (s *scope) layer(entry codec.Value, operands keras.Tensors) keras.Layer {
	at := s.declaration(entry)
	if at < 0 {
		if entry.Kind == codec.String && len(s.declared) > 0 && s.isUnknown(entry) {
			return nil
		}
		return s.newLayer(entry, operands)
	}
	f := s.declared[at]
	if _, made := s.shared[f.Key]; !made {
		if s.shared[f.Key] = s.newLayer(f.Value, operands); s.shared[f.Key] != nil {
			giveName(s.shared[f.Key], f.Value, f.Key)
		}
	}
	return s.shared[f.Key]
}

// isUnknown reports a bare name that is no class, with the nearest among classes and shared layers.
func (s *scope) isUnknown(entry codec.Value) bool {
	var known []string
	for _, f := range s.declared {
		known = append(known, f.Key)
	}
	for _, class := range codec.Classes[keras.Layer]() {
		known = append(append(known, class.Name), class.Aliases...)
	}
	if known = append(known, featureSpace); slices.Contains(known, entry.Text) || strings.Contains(entry.Text, ">") {
		return false
	}
	s.problemf(entry.Pos, "unknown layer %q%s", entry.Text, codec.Suggest(entry.Text, known))
	return true
}

// modelKeys are those of which a model has one, and a layer none.
var modelKeys = []string{"from", "layers", "graph"}

func describesModel(entry codec.Value) bool {
	return slices.ContainsFunc(entry.Fields, func(f codec.Field) bool { return slices.Contains(modelKeys, f.Key) })
}

func (d *document) newLayer(entry codec.Value, operands keras.Tensors) keras.Layer {
	if describesModel(entry) {
		if model := d.model(entry, entry.Pos, operands); model != nil {
			return model
		}
		return nil
	}
	if isFeatureSpace(entry) {
		d.problemf(entry.Pos, "FeatureSpace reads the columns of the data, so it must come first, in a model that is not nested "+
			"and has no inputs section, and have layers after it")
		return nil
	}
	layer, err := codec.DecodeAs[keras.Layer](&d.decoder, entry)
	if d.report(err) && layer == nil {
		d.problemf(entry.Pos, "a layer is missing here")
	}
	if err == nil && layer != nil {
		if path, _ := codec.FieldOf[string](layer, "VocabularyFile"); path != "" {
			own := entry.Fields[0].Value
			given, ok := own.Get("vocabulary_file")
			if !ok {
				given = own.At("vocabulary")
			}
			given.Text, given.Pos = path, cmp.Or(given.Pos, entry.Pos)
			codec.CopyFields(layer, &struct{ VocabularyFile string }{string(notePath(given))})
		}
	}
	return layer
}

// giveName names a layer that is not yet built, unless its entry does.
func giveName(layer keras.Layer, entry codec.Value, name string) {
	own, _ := codec.FieldOf[string](layer, "Name")
	if describesModel(entry) {
		own = entry.At("name").Text
	}
	if own == "" {
		codec.CopyFields(layer, &struct{ Name string }{name})
	}
}

// refuseUnused reports the shared layers that nothing applies. In a model that is not whole, another
// problem may be the cause, so they are only decoded.
func (s *scope) refuseUnused(whole bool) {
	for _, f := range s.declared {
		if _, used := s.shared[f.Key]; used {
			continue
		}
		if s.newLayer(f.Value, keras.Tensors{broken}); whole {
			s.problemf(f.Pos, "the shared layer %q is never used", f.Key)
		}
	}
}
