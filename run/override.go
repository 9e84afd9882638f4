package run

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/keras"
)

// overridePrefix starts the place of what an override adds, and its key follows.
const overridePrefix = "--set "

// override applies one "a.b=value". What it adds has no line.
func override(root *codec.Value, assignment string) error {
	path, text, found := strings.Cut(assignment, "=")
	pos := codec.Pos{File: overridePrefix + path}
	keys := strings.Split(strings.NewReplacer("[", ".", "]", "").Replace(strings.TrimSpace(path)), ".")
	if !found || slices.Contains(keys, "") {
		return codec.Errorf(pos, "needs a key and a value, as in fit.epochs=1")
	}
	value, err := codec.ParseYAML("", []byte(text))
	if err != nil {
		return codec.Errorf(pos, "%w", errors.Unwrap(err))
	}
	place(&value, pos)
	changed, err := assign(*root, keys, value)
	if err != nil {
		return codec.Errorf(pos, "%w", err)
	}
	*root = changed
	return nil
}

func place(v *codec.Value, pos codec.Pos) {
	v.Pos = pos
	for i := range v.Items {
		place(&v.Items[i], pos)
	}
	for i := range v.Fields {
		v.Fields[i].Pos = pos
		place(&v.Fields[i].Value, pos)
	}
}

// assign returns tree with value at the end of keys. It makes the maps that are missing on the way.
func assign(tree codec.Value, keys []string, value codec.Value) (_ codec.Value, err error) {
	if len(keys) == 0 {
		return value, nil
	}
	key := keys[0]
	if tree.Kind == codec.List {
		i, err := strconv.Atoi(key)
		if err != nil || i < 0 || i >= len(tree.Items) {
			return tree, fmt.Errorf("%q is no position in a list of %d, which counts from 0", key, len(tree.Items))
		}
		tree.Items = slices.Clone(tree.Items)
		tree.Items[i], err = assign(tree.Items[i], keys[1:], value)
		return tree, err
	}
	if tree.Kind != codec.Map {
		if tree.Kind != codec.Null && !isShortFor(tree, key) {
			return tree, fmt.Errorf("%q cannot be put into %s, which would be lost; set the whole value in its place", key, excerpt(tree))
		}
		tree = codec.Value{Kind: codec.Map, Pos: value.Pos}
	}
	tree.Fields = slices.Clone(tree.Fields)
	at := slices.IndexFunc(tree.Fields, func(f codec.Field) bool { return f.Key == key })
	if at < 0 {
		at, tree.Fields = len(tree.Fields), append(tree.Fields, codec.Field{Key: key, Pos: value.Pos})
	}
	field := &tree.Fields[at]
	if len(keys) == 1 {
		field.Pos = value.Pos
	} else {
		field.Value = spelledOut(*field)
	}
	field.Value, err = assign(field.Value, keys[1:], value)
	return tree, err
}

// spelledOut returns a field's value in the form that can take more keys, as {path: a.csv} for csv: a.csv.
func spelledOut(f codec.Field) codec.Value {
	var key string
	if at := slices.IndexFunc(sources, func(s sourceKind) bool { return s.name == f.Key }); at >= 0 && f.Value.Kind == codec.String {
		key = sources[at].short
	} else if f.Key == "split" && f.Value.Kind == codec.Number {
		key = "fraction"
	} else {
		return f.Value
	}
	return codec.Value{Kind: codec.Map, Pos: f.Value.Pos, Fields: []codec.Field{{Key: key, Pos: f.Value.Pos, Value: f.Value}}}
}

// isShortFor reports whether v is a bare name of a class, as adam is for {Adam: {}} and mse for {MeanSquaredError: {}}.
func isShortFor(v codec.Value, class string) bool {
	plain := strings.NewReplacer("_", "")
	same := func(a, b string) bool { return strings.EqualFold(plain.Replace(a), plain.Replace(b)) }
	hasBoth := func(c codec.Class) bool {
		has := func(name string) bool {
			return same(c.Name, name) || slices.ContainsFunc(c.Aliases, func(alias string) bool { return same(alias, name) })
		}
		return has(v.Text) && has(class)
	}
	aliased := slices.Concat(codec.Classes[keras.Loss](), codec.Classes[keras.Metric](), codec.Classes[keras.Initializer]())
	return v.Kind == codec.String && (same(v.Text, class) || slices.ContainsFunc(aliased, hasBoth))
}
