package keras

import (
	"errors"
	"fmt"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/guard"
)

const (
	functionalClass  = "Functional"
	functionalModule = "keras.src.models.functional"
	sequentialClass  = "Sequential"
	inputClass       = "InputLayer"
)

// A model is a class of layer, so that it can be an argument of another, as of TimeDistributed.
func init() {
	encode := func(e *codec.Encoder, object any) (codec.Value, error) {
		m := object.(*Model)
		if w, ok := e.Document.(*configWriter); ok {
			return w.model(m)
		}
		envelope, err := encodeLayer(m)
		return envelope.At("config"), err
	}
	decode := func(d *codec.Decoder, config codec.Value) (any, error) {
		if r, ok := d.Document.(*configReader); ok {
			return r.model(config)
		}
		return newConfigReader(d.Replacements).document(modelEnvelope(config))
	}
	codec.MustRegister[Layer](&Model{}, codec.Class{Name: functionalClass, Module: functionalModule, Encode: encode, Decode: decode})
	codec.MustRegister[Layer](&Model{}, codec.Class{Name: sequentialClass, Module: "keras", Encode: encode, Decode: decode})
}

// Config returns the model's layers and their wiring, without weights, as Keras's get_config does.
// It holds only maps, slices, strings, numbers, bools and nil.
func (m *Model) Config() (map[string]any, error) { return ConfigOf(m) }

// ConfigOf returns the arguments of a layer under Keras's names, with the defaults filled in.
func ConfigOf(layer Layer) (_ map[string]any, err error) {
	defer guard.Recover(&err)
	if internals.IsNil(layer) {
		return nil, errors.New("a nil layer has no config")
	}
	envelope, err := encodeLayer(layer)
	if err != nil {
		return nil, err
	}
	config, _ := envelope.At("config").Any().(map[string]any)
	return config, nil
}

// FromConfig returns a model with new weights from what [Model.Config] or Keras's get_config
// returned, or from the parsed result of Keras's to_json.
func FromConfig(config map[string]any) (_ *Model, err error) {
	defer guard.Recover(&err)
	tree, err := codec.FromAny(config)
	if err != nil {
		return nil, fmt.Errorf("the config: %w", err)
	}
	if _, wrapped := tree.Get("class_name"); !wrapped {
		tree = modelEnvelope(tree)
	}
	return newConfigReader(nil).document(tree)
}

// modelEnvelope wraps the config of a model. Its keys tell which kind that is.
func modelEnvelope(config codec.Value) codec.Value {
	class := sequentialClass
	if isFunctional(config) {
		class = functionalClass
	}
	return codec.MapOf(codec.F("class_name", codec.Str(class)), codec.F("config", config))
}

func isFunctional(config codec.Value) bool {
	_, wired := config.Get("input_layers")
	return wired
}

// editMaps returns a copy of v in which edit has seen each map, those inside another first.
func editMaps(v codec.Value, edit func(*codec.Value)) codec.Value {
	items, fields := make([]codec.Value, len(v.Items)), make([]codec.Field, len(v.Fields))
	for i, item := range v.Items {
		items[i] = editMaps(item, edit)
	}
	for i, field := range v.Fields {
		fields[i] = codec.Field{Key: field.Key, Pos: field.Pos, Value: editMaps(field.Value, edit)}
	}
	if v.Items, v.Fields = items, fields; v.Kind == codec.Map {
		edit(&v)
	}
	return v
}

// eachMap visits the maps in v in the order of editMaps. visit must not edit them.
func eachMap(v *codec.Value, visit func(*codec.Value)) {
	for i := range v.Items {
		eachMap(&v.Items[i], visit)
	}
	for i := range v.Fields {
		eachMap(&v.Fields[i].Value, visit)
	}
	if v.Kind == codec.Map {
		visit(v)
	}
}

// sharedKey marks the mentions of one object in several places of a config.
const sharedKey = "shared_object_id"

func countShared(v codec.Value) map[string]int {
	counts := map[string]int{}
	eachMap(&v, func(m *codec.Value) { counts[m.At(sharedKey).Text]++ })
	return counts
}
