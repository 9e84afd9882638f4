package codec

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// ownPackage is the module and the default package of the classes that Keras lacks.
const ownPackage = "argali"

// Class describes how a struct type is named and saved.
type Class struct {
	// Name is Keras's class_name. The default is the Go type's name.
	Name string
	// Aliases are further names to decode from, such as "adam" or "mse".
	Aliases []string
	// Module is where Keras has the class, such as "keras.layers". It is empty if Keras lacks it.
	Module string
	// Package marks a user's class, saved as "Package>Name". Only such a class is found for a custom
	// class in a file from Python. With neither Module nor Package, a class is saved as "argali>Name".
	Package string

	// Decode and Encode, if set, replace the reflective handling of the config map. They may fall back
	// on it: Decoder.Decode and Encoder.Encode apply no hooks to a struct that is passed to them.
	Decode func(d *Decoder, config Value) (any, error)
	Encode func(e *Encoder, object any) (Value, error)
	// BeforeDecode and AfterEncode, if set, adjust a copy of the config map.
	BeforeDecode func(config *Value) error
	AfterEncode  func(object any, config *Value) error

	typ  reflect.Type // a pointer to a struct
	kind reflect.Type // the interface
}

// family is what is known about one interface type.
type family struct {
	noun    string
	common  func(config *Value) error
	classes []*Class
	byName  map[string]*Class

	schemaHooks []classSchemaHook
}

var registry = struct {
	sync.RWMutex
	families    map[reflect.Type]*family
	byType      map[reflect.Type][]*Class
	schemaHooks map[reflect.Type]SchemaHook
}{families: map[reflect.Type]*family{}, byType: map[reflect.Type][]*Class{}, schemaHooks: map[reflect.Type]SchemaHook{}}

// editFamily needs the registry's write lock.
func editFamily(kind reflect.Type) *family {
	if registry.families[kind] == nil {
		registry.families[kind] = &family{byName: map[string]*Class{}}
	}
	return registry.families[kind]
}

// readFamily returns a part of what is known about an interface type.
func readFamily[T any](kind reflect.Type, read func(*family) T) T {
	registry.RLock()
	defer registry.RUnlock()
	return read(cmp.Or(registry.families[kind], &family{}))
}

func nounOf(kind reflect.Type) string {
	noun := readFamily(kind, func(f *family) string { return f.noun })
	return cmp.Or(noun, strings.ReplaceAll(snakeCase(kind.Name()), "_", " "), "object")
}

// Register makes the type of prototype, a pointer to a struct, known as a class of the interface I.
// A name that another type of I has is an error. A type that is registered under several names is saved
// under the first.
func Register[I any](prototype I, class Class) error { return register(prototype, class, true) }

func register[I any](prototype I, class Class, checkTags bool) error {
	class.kind, class.typ = reflect.TypeFor[I](), reflect.TypeOf(prototype)
	if class.kind.Kind() != reflect.Interface {
		return fmt.Errorf("cannot register %v: classes belong to an interface type, and %v is not one", class.typ, class.kind)
	}
	if !isStructPointer(class.typ) {
		return fmt.Errorf("cannot register %v: it must be a pointer to a struct", class.typ)
	}
	class.Name = cmp.Or(class.Name, class.typ.Elem().Name())
	class.Aliases = slices.Clone(class.Aliases)
	if class.Name == "" {
		return fmt.Errorf("cannot register %v: it needs a name", class.typ)
	}
	if checkTags {
		if err := tagsOf(class.typ.Elem()).err; err != nil {
			return fmt.Errorf("cannot register %v: %w", class.typ, err)
		}
	}

	registry.Lock()
	defer registry.Unlock()
	f := editFamily(class.kind)
	names := append([]string{class.Name, cmp.Or(class.registeredName(), class.Name)}, class.Aliases...)
	for _, name := range names {
		if other := f.byName[name]; other != nil && other.typ != class.typ {
			return fmt.Errorf("cannot register %v: the name %q belongs to %v", class.typ, name, other.typ)
		}
	}
	if f.byName[class.Name] == nil {
		f.classes = append(f.classes, &class)
		registry.byType[class.typ] = append(registry.byType[class.typ], &class)
	}
	for _, name := range names {
		f.byName[name] = cmp.Or(f.byName[name], &class)
	}
	return nil
}

// MustRegister is Register for built-in classes. It panics on an error. Their tags are read on first
// use, since reading all would add half to the time that a program takes to start.
func MustRegister[I any](prototype I, class Class) {
	if err := register(prototype, class, false); err != nil {
		panic(err)
	}
}

// Describe gives the interface I a noun for messages, such as "layer", and a hook for the keys that all
// its classes accept. The hook, which may be nil, runs after a class's BeforeDecode. It gets a copy of
// the config without the keys that the struct declares as fields, fixed or ignored, and deletes those
// that it accepts. What it leaves is decoded with the rest. After an error it runs again on each key alone.
func Describe[I any](noun string, common func(config *Value) error) {
	registry.Lock()
	defer registry.Unlock()
	f := editFamily(reflect.TypeFor[I]())
	f.noun, f.common = noun, common
}

// ClassOf returns the class under which the type of x was first registered.
func ClassOf(x any) (Class, bool) { return classFor(nil, reflect.TypeOf(x)) }

// classFor finds the class of a type, preferring one of the given interface.
func classFor(kind, typ reflect.Type) (Class, bool) {
	registry.RLock()
	defer registry.RUnlock()
	classes := registry.byType[typ]
	if len(classes) == 0 {
		return Class{}, false
	}
	return *classes[max(0, slices.IndexFunc(classes, func(c *Class) bool { return c.kind == kind }))], true
}

// Classes returns the classes of the interface I, sorted by name.
func Classes[I any]() []Class { return classesOf(reflect.TypeFor[I]()) }

func classesOf(kind reflect.Type) []Class {
	var classes []Class
	for _, c := range readFamily(kind, func(f *family) []*Class { return f.classes }) {
		classes = append(classes, *c)
	}
	slices.SortFunc(classes, func(a, b Class) int { return cmp.Compare(a.Name, b.Name) })
	return classes
}

// registeredName returns what Keras saves as registered_name, or "" for null.
func (c Class) registeredName() string {
	switch {
	case c.Package != "" || c.Module == "":
		return cmp.Or(c.Package, ownPackage) + ">" + c.Name
	case strings.HasPrefix(c.Module, "keras.src."):
		return c.Name
	}
	return ""
}

// enter returns the place within an object of the class.
func (c Class) enter(at place, object any) place {
	name, _ := FieldOf[string](object, "Name")
	return at.inside(nounOf(c.kind), name, c.Name)
}

// New returns a pointer to a zero struct of a class that came from the registry.
func (c Class) New() any { return reflect.New(c.typ.Elem()).Interface() }
