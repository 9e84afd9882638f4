package released_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/internal/testkit"
)

// namesFile lists what apidiff cannot see, a fact on each line: commands and their flags, and the keys of run files
// with their choices and defaults. The defaults are those of the Go structs too.
const namesFile = "names.txt"

func TestNamesAndDefaultsRemain(t *testing.T) {
	now, kept := currentNames(t), 0
	for _, path := range testkit.Must(filepath.Glob(filepath.Join(everyRelease, namesFile))) {
		for line := range strings.Lines(string(testkit.Must(os.ReadFile(path)))) {
			if kept++; !now[strings.TrimSpace(line)] {
				t.Errorf("%s has what is no longer so: %s", path, strings.TrimSpace(line))
			}
		}
	}
	if kept == 0 {
		t.Fatal("no names are kept")
	}
}

type facts map[string]bool

func (f facts) add(format string, args ...any) { f[fmt.Sprintf(format, args...)] = true }

func (f facts) String() string { return strings.Join(slices.Sorted(maps.Keys(f)), "\n") + "\n" }

func currentNames(t *testing.T) facts {
	t.Helper()
	names := facts{}
	for _, command := range completions(t, "") {
		names.add("argali %s", command)
		for _, flag := range completions(t, command, "-") {
			names.add("argali %s %s", command, flag)
		}
	}
	text, _ := argali(t, "schema")
	var root schema
	testkit.Check(t, json.Unmarshal([]byte(text), &root))
	(&schemaWalk{root.Definitions, map[[3]string]bool{}, names}).visit(&root, "", "run")
	return names
}

func completions(t *testing.T, words ...string) []string {
	t.Helper()
	lines, _ := argali(t, append([]string{"__completeNoDesc"}, words...)...)
	return regexp.MustCompile(`(?m)^[-\w]+$`).FindAllString(lines, -1)
}

type schema struct {
	Ref                              string `json:"$ref"`
	Definitions, Properties          map[string]*schema
	AnyOf, AllOf, OneOf              []*schema
	Then, Else, Items, PropertyNames *schema
	AdditionalProperties             *schema
	Enum                             []json.RawMessage
	Default                          json.RawMessage
}

// UnmarshalJSON takes the schemas true and false for empty ones.
func (s *schema) UnmarshalJSON(text []byte) error {
	type plain schema
	if text[0] != '{' {
		return nil
	}
	return json.Unmarshal(text, (*plain)(s))
}

// schemaWalk names a place by its last two keys, since the schema's own definitions are no promise.
type schemaWalk struct {
	definitions map[string]*schema
	seen        map[[3]string]bool
	facts
}

func (w *schemaWalk) visit(s *schema, owner, key string) {
	if s == nil {
		return
	}
	if visit := [3]string{s.Ref, owner, key}; s.Ref != "" && !w.seen[visit] {
		w.seen[visit] = true
		w.visit(w.definitions[strings.TrimPrefix(s.Ref, "#/definitions/")], owner, key)
	}
	if s.Default != nil {
		w.add("%s.%s defaults to %s", owner, key, s.Default)
	}
	for _, choice := range s.Enum {
		w.add("%s may be %s", key, choice)
	}
	for name, value := range s.Properties {
		w.add("%s.%s", key, name)
		w.visit(value, key, name)
	}
	for _, part := range slices.Concat(s.AnyOf, s.AllOf, s.OneOf, []*schema{s.Then, s.Else, s.Items, s.PropertyNames, s.AdditionalProperties}) {
		w.visit(part, owner, key)
	}
}
