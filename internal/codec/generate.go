package codec

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Generator derives a JSON Schema from the types, tags and registry that a [Decoder] goes by.
type Generator struct {
	definitions map[string]*Schema
	names       map[reflect.Type]string
	classes     map[[2]string]*Schema // by interface and name
}

// SchemaHook is given the schema that follows from a type and its tags, and returns the one to use. It
// says what a decoding hook accepts, and belongs beside that.
type SchemaHook func(g *Generator, derived *Schema) *Schema

// RegisterSchema sets the hook for the schema of T. For the struct of a class that is the schema of its
// arguments, and a nil result leaves the class out.
func RegisterSchema[T any](hook SchemaHook) {
	registry.Lock()
	defer registry.Unlock()
	registry.schemaHooks[reflect.TypeFor[T]()] = hook
}

type classSchemaHook = func(g *Generator, class Class, derived *Schema) *Schema

// RegisterClassSchemas adds a hook for the arguments of every class of the interface I. It runs before the class's own.
func RegisterClassSchemas[I any](hook classSchemaHook) {
	registry.Lock()
	defer registry.Unlock()
	f := editFamily(reflect.TypeFor[I]())
	f.schemaHooks = append(f.schemaHooks, hook)
}

// NoSchema is the hook of a class that no run file can make.
func NoSchema(*Generator, *Schema) *Schema { return nil }

func schemaHookOf(t reflect.Type) SchemaHook {
	registry.RLock()
	defer registry.RUnlock()
	return registry.schemaHooks[t]
}

// JSONSchema returns the schema of documents that decode into the struct T, with a line for each definition.
func JSONSchema[T any](title string) ([]byte, error) {
	g := &Generator{definitions: map[string]*Schema{}, names: map[reflect.Type]string{}, classes: map[[2]string]*Schema{}}
	root, err := json.Marshal(g.expand(reflect.TypeFor[T](), form{}))
	if err != nil {
		return nil, err
	}
	var lines []string
	first := map[string]string{} // the name under which a text was written
	for _, name := range slices.Sorted(maps.Keys(g.definitions)) {
		text, err := json.Marshal(g.definitions[name])
		if err != nil {
			return nil, err
		}
		if same, repeated := first[string(text)]; repeated {
			text = MapOf(F("$ref", Str(refTo(same).Ref))).JSON()
		} else {
			first[string(text)] = name
		}
		lines = append(lines, fmt.Sprintf("%s:%s", Str(name).JSON(), text))
	}
	const layout = `{"$schema":"http://json-schema.org/draft-07/schema#","title":%s,` + "\n%s,\n\"definitions\":{\n%s\n}}\n"
	return fmt.Appendf(nil, layout, Str(title).JSON(), root[1:len(root)-1], strings.Join(lines, ",\n")), nil
}

// SchemaFor returns the schema of the values, other than null, that decode into a T.
func SchemaFor[T any](g *Generator) *Schema { return g.of(reflect.TypeFor[T](), form{}) }

const refPrefix = "#/definitions/"

func refTo(name string) *Schema { return &Schema{Ref: refPrefix + name} }

// Define returns a reference to s, which is then written once however often it is used.
func (g *Generator) Define(name string, s *Schema) *Schema {
	name = g.reserve(name)
	g.definitions[name] = s
	return refTo(name)
}

// of returns nil for a type that no file can set.
func (g *Generator) of(t reflect.Type, shape form) *Schema {
	switch isFamily := t.Kind() == reflect.Interface && t.Name() != ""; {
	case t == valueType:
		return new(Schema)
	case g.names[t] != "":
	case isFamily && schemaHookOf(t) == nil && len(classesOf(t)) == 0:
		return nil
	case isFamily, schemaHookOf(t) != nil, t.Name() != "" && (t.Kind() == reflect.Struct || !isScalar(t) && t.Kind() != reflect.Func):
		// The name comes first, for a type that contains itself.
		g.names[t] = g.reserve(nounOf(t))
		g.definitions[g.names[t]] = cmp.Or(g.expand(t, form{}), &Schema{admitsNothing: true})
	default:
		return g.expand(t, shape)
	}
	return refTo(g.names[t])
}

// reserve returns a new name for a definition, which needs no escaping in a reference.
func (g *Generator) reserve(wish string) string {
	wish = regexp.MustCompile(`[^\w.]+`).ReplaceAllString(wish, "_")
	name := wish
	for n := 2; g.definitions[name] != nil; n++ {
		name = wish + strconv.Itoa(n)
	}
	g.definitions[name] = new(Schema)
	return name
}

// expand returns the schema of a type itself, not a reference to it.
func (g *Generator) expand(t reflect.Type, shape form) *Schema {
	return g.hooked(t, g.derive(t, shape))
}

func (g *Generator) hooked(t reflect.Type, derived *Schema) *Schema {
	if hook := schemaHookOf(t); hook != nil {
		return hook(g, derived)
	}
	return derived
}

// derive follows [Decoder.value].
func (g *Generator) derive(t reflect.Type, shape form) *Schema {
	if reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
		return Typed("string", "number")
	}
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.Pointer:
		return g.of(t.Elem(), shape)
	case t.Kind() == reflect.Interface && t.NumMethod() == 0 && t.Name() == "":
		return new(Schema)
	case t.Kind() == reflect.Interface:
		return g.mention(t, func(Class) bool { return true })
	case t.Kind() == reflect.Struct:
		return g.fields(t)
	case t.Kind() == reflect.Slice, t.Kind() == reflect.Array, t.Kind() == reflect.Map:
		return g.collection(t, shape)
	case t.Kind() == reflect.Bool:
		return Typed("boolean")
	case t.Kind() == reflect.String:
		return Typed("string")
	case zero.CanFloat():
		return Typed("number")
	case zero.CanInt():
		return Typed("integer")
	case zero.CanUint():
		return &Schema{Type: TypeList{"integer"}, Minimum: new(0.0)}
	}
	return nil
}

func (g *Generator) collection(t reflect.Type, shape form) *Schema {
	one := g.of(t.Elem(), shape)
	if one == nil {
		return nil
	}
	element := one
	if kind := t.Elem().Kind(); shape.unknown || kind == reflect.Struct || isNilable(kind) && (kind != reflect.Interface || t.Kind() == reflect.Map) {
		element = Nullable(one)
	}
	switch t.Kind() {
	case reflect.Map:
		return Named(element)
	case reflect.Array:
		return &Schema{Type: TypeList{"array"}, Items: element, MinItems: t.Len(), MaxItems: t.Len()}
	}
	return Either(one, Listed(element))
}

// fields follows [Decoder.fields].
func (g *Generator) fields(t reflect.Type) *Schema {
	s, declared := Keyed(map[string]*Schema{}), tagsOf(t)
	for _, f := range declared.fields {
		if property := g.field(f); property != nil {
			s.Properties[f.key] = property
		}
		if f.required {
			s.Required = append(s.Required, f.key)
		}
	}
	for _, f := range declared.fixed {
		s.Allow(f.Key, Choice(f.Value.Items...))
	}
	for _, key := range declared.ignored {
		s.Allow(key, new(Schema))
	}
	return s
}

func (g *Generator) field(f *field) *Schema {
	if f.typ == valueType {
		return new(Schema)
	}
	describe := g.of
	if len(f.oneOf)+len(f.bounds) > 0 || f.unknown {
		describe = g.expand // the tags change the type's schema, so it cannot be shared
	}
	s := describe(f.typ, f.form)
	if s == nil {
		return nil
	}
	s = f.limit(s)
	if new(Decoder).field(f, Value{}, reflect.New(f.typ).Elem(), place{}) == nil {
		s = Nullable(s)
	}
	if f.hasDefault() && json.Valid(f.fallback.JSON()) { // JSON has no infinity
		s.Default = f.fallback
	}
	return s
}

// limit returns a copy of s with a field's oneof and bounds on each scalar, as [field.checkRange] applies them.
func (f *field) limit(s *Schema) *Schema {
	if s == nil || s.admitsNothing {
		return s
	}
	if s.isAlternatives() {
		forms := make([]*Schema, len(s.AnyOf))
		for i, form := range s.AnyOf {
			forms[i] = f.limit(form)
		}
		return Either(forms...)
	}
	s = new(*s)
	s.Items, s.AdditionalProperties = f.limit(s.Items), f.limit(s.AdditionalProperties)
	for _, b := range f.bounds {
		keyword := map[string]**float64{"min": &s.Minimum, "above": &s.ExclusiveMinimum, "max": &s.Maximum, "below": &s.ExclusiveMaximum}[b.tag]
		if s.has("number") && *keyword == nil {
			*keyword = new(b.limit)
		}
	}
	switch {
	case len(f.oneOf) > 0 && (s.has("string") || s.has("number")):
		return f.choice(s)
	case f.unknown && len(f.bounds) > 0 && s.has("number"):
		return Either(s, Choice(Int(-1)))
	}
	return s
}

// choice puts the field's oneof in the place of the scalars that s admits.
func (f *field) choice(s *Schema) *Schema {
	allowed := Words(f.oneOf...)
	if s.has("number") {
		for i, text := range f.oneOf {
			allowed.Enum[i] = number(text)
		}
	}
	if s.has("array") {
		return Either(allowed, Listed(s.Items))
	}
	return allowed
}

// SchemaOfClasses is [SchemaFor] an interface, with only the classes whose zero value keep accepts.
func SchemaOfClasses[I any](g *Generator, keep func(I) bool) *Schema {
	return g.mention(reflect.TypeFor[I](), func(c Class) bool { return keep(c.New().(I)) })
}

// mention follows [parseReference]: a name, a map from a name to arguments, or Keras's envelope, whose
// inside is left to the decoder.
func (g *Generator) mention(kind reflect.Type, keep func(Class) bool) *Schema {
	var words, qualified []string
	arguments := map[string]*Schema{}
	for _, class := range classesOf(kind) {
		if !keep(class) {
			continue
		}
		schema := g.class(class)
		if schema == nil {
			continue
		}
		names := append([]string{class.Name}, class.Aliases...)
		for _, name := range names {
			arguments[name] = schema
		}
		if !class.needsArguments() {
			words = append(words, names...)
		}
		if name := class.registeredName(); strings.Contains(name, ">") {
			arguments[name] = &Schema{Ref: schema.Ref, Hidden: true}
			if !class.needsArguments() {
				qualified = append(qualified, regexp.QuoteMeta(name))
			}
		}
	}
	var forms []*Schema
	if words != nil {
		forms = append(forms, Words(words...))
	}
	if qualified != nil { // as a pattern, which editors do not offer
		forms = append(forms, Matching(strings.Join(qualified, "|")))
	}
	return WordOrMap(&Schema{If: Having("class_name"), Else: Tagged(arguments)}, forms...)
}

// class returns a reference to the schema of a class's arguments, or nil if it is left out.
func (g *Generator) class(class Class) *Schema {
	key := [2]string{class.kind.String(), class.Name}
	if known, ok := g.classes[key]; ok {
		return known
	}
	name := g.reserve(nounOf(class.kind) + "." + class.Name)
	g.classes[key] = refTo(name)
	s := g.fields(class.typ.Elem())
	for _, hook := range readFamily(class.kind, func(f *family) []classSchemaHook { return f.schemaHooks }) {
		s = hook(g, class, s)
	}
	if s = g.hooked(class.typ.Elem(), s); s == nil {
		delete(g.definitions, name)
		g.classes[key] = nil
		return nil
	}
	if !class.needsArguments() {
		s = Nullable(s)
	}
	g.definitions[name] = s
	return g.classes[key]
}

func (c Class) needsArguments() bool {
	return slices.ContainsFunc(tagsOf(c.typ.Elem()).fields, func(f *field) bool { return f.required })
}
