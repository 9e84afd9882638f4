package codec

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// envelopeKeys are the keys that Keras writes around a config.
var envelopeKeys = []string{
	"module", "class_name", "config", "registered_name", "build_config", "compile_config",
	"shared_object_id", "name", "inbound_nodes", "keras_version", "backend", OwnConfig,
}

// OwnConfig is the key, in an envelope, of arguments that Keras lacks. Keras would refuse them in
// config, and passes over them here. They are decoded with the rest.
const OwnConfig = "argali_config"

const (
	maxOwnKeys = 32
	// MaxNesting bounds how deep objects lie in one another.
	MaxNesting = 32
)

// reference is a mention of a class, in any of the forms that files use.
type reference struct {
	name       string
	registered string
	custom     bool // defined outside Keras, so no built-in class may stand in for it
	config     Value
	sharedID   string
}

// label returns the object's name for messages, each of which repeats those of all enclosing objects.
func (r reference) label() string {
	const longest = 100
	name := r.config.At("name").Text
	return name[:min(len(name), longest)]
}

func parseReference(v Value, noun string, at place) (reference, error) {
	switch {
	case v.Kind == String:
		return reference{name: v.Text}, nil
	case v.index("class_name") >= 0:
		return parseEnvelope(v, at)
	case len(v.Fields) == 1:
		return reference{name: v.Fields[0].Key, config: v.Fields[0].Value}, nil
	case len(v.Fields) > 1:
		first, second := v.Fields[0], v.Fields[1]
		return reference{}, at.at(second.Pos).reportf("one %s takes one key, its class, but %q has %q beside it; indent arguments under the class",
			noun, first.Key, second.Key)
	}
	return reference{}, at.reportf("the %s must be a name or {Name: {arguments}}, not %s", noun, v.brief())
}

func parseEnvelope(v Value, at place) (reference, error) {
	for _, f := range v.Fields {
		if !slices.Contains(envelopeKeys, f.Key) {
			return reference{}, at.at(f.Pos).reportf("unknown key %q beside class_name; arguments belong in config", f.Key)
		}
	}
	class := v.At("class_name")
	if class.Kind != String {
		return reference{}, mismatch(class, "a string", at.child("class_name"))
	}
	ref := reference{
		name: class.Text, registered: v.At("registered_name").Text,
		config: v.At("config"), sharedID: v.At("shared_object_id").Text,
	}
	own := v.At(OwnConfig).Fields
	if len(own) > maxOwnKeys {
		return reference{}, at.reportf("%s has %d keys, but at most %d are allowed", OwnConfig, len(own), maxOwnKeys)
	}
	for _, f := range own {
		ref.config.Set(f.Key, f.Value)
	}
	module := v.At("module").Text
	if ref.name == "function" && ref.config.Kind == String {
		ref.name, ref.config = ref.config.Text, Value{}
		// This is how Keras saves every function that it has no public path for, its own included.
		if module == "builtins" {
			return reference{name: ref.name}, nil
		}
	}
	inKeras := module == "keras" || strings.HasPrefix(module, "keras.")
	ref.custom = strings.Contains(ref.registered, ">") || !inKeras && (module != "" || ref.registered != "")
	return ref, nil
}

// resolve finds the class that a reference means, and the function that makes its replacement if any.
func (d *Decoder) resolve(ref reference, kind reflect.Type) (Class, func() any, error) {
	for _, name := range []string{ref.registered, ref.name} {
		if replace := d.Replacements[name]; replace != nil {
			return Class{}, replace, nil
		}
	}
	name, qualified := ref.name, strings.Contains(ref.registered, ">")
	if qualified {
		name = ref.registered
	}
	class := readFamily(kind, func(f *family) *Class { return f.byName[name] })
	if class != nil && (!ref.custom || qualified || class.Package != "") {
		return *class, nil, nil
	}
	if ref.custom {
		return Class{}, nil, fmt.Errorf("%s %q is a custom class, and no Go type is registered for it", nounOf(kind), name)
	}
	// Of two equally near words, suggest the one written in the same style.
	var names, aliases []string
	for _, c := range classesOf(kind) {
		names, aliases = append(names, c.Name), append(aliases, c.Aliases...)
	}
	known := slices.Concat(names, aliases)
	if name == strings.ToLower(name) {
		known = slices.Concat(aliases, names)
	}
	if _, ok := nearest(name, known); !ok {
		known = names
	}
	return Class{}, nil, fmt.Errorf("unknown %s %q%s", nounOf(kind), name, Suggest(name, known))
}

// object decodes a registered class into the interface x.
func (d *Decoder) object(v Value, x reflect.Value, at place) error {
	kind := x.Type()
	noun := nounOf(kind)
	ref, err := parseReference(v, noun, at)
	if err != nil {
		return err
	}
	object, shared := d.shared[ref.sharedID]
	if !shared {
		if object, err = d.create(ref, kind, at); err != nil {
			return err
		}
	}
	if object == nil || !reflect.TypeOf(object).Implements(kind) {
		return at.reportf("%q gives a %T, which is no %s", ref.name, object, noun)
	}
	x.Set(reflect.ValueOf(object))
	if shared {
		return nil
	}
	if ref.sharedID != "" {
		if d.shared == nil {
			d.shared = map[string]any{}
		}
		d.shared[ref.sharedID] = object
	}
	if d.After == nil {
		return nil
	}
	return during(&d.at, at.inside(noun, ref.label(), ref.name), func() error { return d.After(object, v) })
}

func (d *Decoder) create(ref reference, kind reflect.Type, at place) (object any, err error) {
	if d.nested == MaxNesting {
		return nil, at.reportf("classes nest more than %d deep", MaxNesting)
	}
	d.nested++
	defer func() { d.nested-- }()
	class, replace, err := d.resolve(ref, kind)
	if err != nil {
		return nil, at.locate(err)
	}
	if replace == nil {
		object = class.New()
	} else {
		object = replace()
		if _, ok := structOf(object); !ok || !isStructPointer(reflect.TypeOf(object)) {
			return nil, at.reportf("the replacement for %q must be a pointer to a struct, not %T", ref.name, object)
		}
		class, _ = classFor(kind, reflect.TypeOf(object))
	}
	target := reflect.ValueOf(object).Elem()
	at = at.inside(nounOf(kind), ref.label(), cmp.Or(class.Name, ref.name))

	config := ref.config
	if config.Kind == Null {
		config = Value{Kind: Map, Pos: at.pos}
	}
	if d.Before != nil {
		d.Before(object, &config)
	}
	if class.BeforeDecode != nil {
		config = config.clone()
		if err := class.BeforeDecode(&config); err != nil {
			return nil, at.locate(err)
		}
	}
	commonErr := at.locate(applyCommon(&config, kind, tagsOf(target.Type())))
	switch {
	case class.Decode != nil:
		err = during(&d.at, at, func() (err error) {
			object, err = class.Decode(d, config)
			return err
		})
		if err == nil {
			err = validate(object, at)
		}
	case config.Kind != Map:
		err = at.reportf("the arguments must be a map of keys and values, not %s", config.brief())
	default:
		err = d.fields(config, target, at)
	}
	return object, errors.Join(commonErr, err)
}

// applyCommon runs the hook from Describe on the keys that the struct does not declare.
func applyCommon(config *Value, kind reflect.Type, s *tags) error {
	common := readFamily(kind, func(f *family) func(*Value) error { return f.common })
	if common == nil || config.Kind != Map {
		return nil
	}
	var own, rest []Field
	for _, f := range config.Fields {
		if s.declares(f.Key) {
			own = append(own, f)
		} else {
			rest = append(rest, f)
		}
	}
	run := func(fields ...Field) ([]Field, error) {
		v := Value{Kind: Map, Pos: config.Pos, Fields: fields}.clone()
		err := common(&v)
		return v.Fields, err
	}
	left, err := run(rest...)
	if err != nil {
		// Go key by key, so that a refused key is not called unknown as well, and an unknown one still is.
		left = nil
		problems := []error{err}
		for _, f := range rest {
			kept, keyErr := run(f)
			if keyErr == nil {
				left = append(left, kept...)
			}
			problems = append(problems, keyErr)
		}
		err = errors.Join(problems...)
	}
	config.Fields = slices.Concat(own, left)
	return err
}
