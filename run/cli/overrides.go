package cli

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/run"
)

// overrides completes --set: the next part of the key, or after "=" the value. The schema has the keys,
// and the run file on the line has the positions, the names and the classes that it has chosen.
func overrides(c *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	top := spotIn(runFileOn(c, args))
	if key, _, hasValue := strings.Cut(typed, "="); hasValue {
		at := top.follow(key)
		if values := at.values(); len(values) > 0 || !at.admits("string") {
			return continuing(typed, key+"=", values), cobra.ShellCompDirectiveNoFileComp
		}
		return nil, cobra.ShellCompDirectiveDefault // it may be a path
	}
	lead := typed[:strings.LastIndexByte(typed, '.')+1]
	at := top.follow(lead)
	var parts []string
	for _, key := range at.keys() {
		next := at.child(key)
		if len(next.keys()) > 0 || next.admits("object") {
			parts = append(parts, key+".")
		}
		if len(next.values()) > 0 || next.admits("string", "integer", "number", "array") {
			parts = append(parts, key+"=")
		}
	}
	return continuing(typed, lead, parts), cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}

// valuesOfKey completes a flag that takes the same words as a key of run files.
func valuesOfKey(key string) cobra.CompletionFunc {
	return func(c *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		return words(spotIn(codec.Value{}).follow(key).values()...)(c, args, typed)
	}
}

// runFileOn returns the run file that a command line names, or null if there is none that can be read.
func runFileOn(c *cobra.Command, args []string) codec.Value {
	like, _ := c.Flags().GetString("like")
	for _, path := range append(slices.Clip(args), like) {
		// A pipe would keep the shell waiting, and a large file is data.
		if info, err := os.Stat(path); isRunFile(path) && err == nil && info.Mode().IsRegular() && info.Size() < 1<<20 {
			text, _ := os.ReadFile(path)
			file, _ := codec.ParseYAML(path, text)
			return file
		}
	}
	return codec.Value{}
}

// spot is a place in a run file: what the file has there, and all forms that the schema allows.
type spot struct {
	definitions, given codec.Value
	forms              []codec.Value
}

func spotIn(file codec.Value) spot {
	text, _ := run.Schema() // without it there is nothing to offer
	schema, _ := codec.ParseJSON("", text)
	s := spot{definitions: schema.At("definitions"), given: file}
	s.add(schema)
	return s
}

// add notes a schema, and those that it refers to or chooses among.
func (s *spot) add(schema codec.Value) {
	if schema.Kind != codec.Map {
		return
	}
	s.forms = append(s.forms, schema)
	if name, refers := strings.CutPrefix(schema.At("$ref").Text, "#/definitions/"); refers {
		s.add(s.definitions.At(name))
	}
	for _, part := range slices.Concat(schema.At("anyOf").Items, schema.At("allOf").Items, []codec.Value{schema.At("then"), schema.At("else")}) {
		s.add(part)
	}
}

func (s spot) follow(path string) spot {
	for key := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '.' }) {
		s = s.child(key)
	}
	return s
}

func (s spot) child(key string) spot {
	next := spot{definitions: s.definitions, given: s.given.At(key)}
	i, err := strconv.Atoi(key)
	isItem := err == nil && i >= 0 && i < len(s.given.Items)
	if isItem {
		next.given = s.given.Items[i]
	}
	for _, form := range s.forms {
		if own, declared := form.At("properties").Get(key); isItem {
			next.add(form.At("items"))
		} else if declared {
			next.add(own)
		} else {
			next.add(form.At("additionalProperties"))
		}
	}
	return next
}

func (s spot) keys() (keys []string) {
	if s.given.Kind == codec.List {
		for i := range s.given.Items {
			keys = append(keys, strconv.Itoa(i))
		}
		return keys
	}
	for _, f := range s.given.Fields {
		keys = append(keys, f.Key)
	}
	if s.given.Kind == codec.String {
		keys = append(keys, s.given.Text)
	}
	// A class that the file has chosen admits no other beside it.
	if len(keys) == 1 && slices.ContainsFunc(s.forms, func(form codec.Value) bool {
		_, names := form.At("properties").Get(keys[0])
		return names && form.At("maxProperties").Equal(codec.Int(1))
	}) {
		return keys
	}
	keys = keys[:len(s.given.Fields)]
	for _, form := range s.forms {
		for _, f := range form.At("properties").Fields {
			if !f.Value.At("doNotSuggest").Bool {
				keys = append(keys, f.Key)
			}
		}
	}
	return keys
}

// values returns the words that may stand here.
func (s spot) values() (values []string) {
	for _, form := range s.forms {
		for _, v := range form.At("enum").Items {
			if v.Kind == codec.String || v.Kind == codec.Number {
				values = append(values, v.Text)
			}
		}
	}
	if s.admits("boolean") {
		values = append(values, "true", "false")
	}
	return values
}

// admits reports whether a value of one of JSON Schema's types may stand here.
func (s spot) admits(types ...string) bool {
	return slices.ContainsFunc(s.forms, func(form codec.Value) bool {
		return slices.ContainsFunc(append(form.At("type").Items, form.At("type")), func(v codec.Value) bool { return slices.Contains(types, v.Text) })
	})
}
