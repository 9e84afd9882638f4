package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"reflect"
	"strings"
	"testing"
)

// kerasConfig returns the config.json that Keras 3.15 saved for a masked, bidirectional GRU.
func kerasConfig(tb testing.TB) []byte {
	tb.Helper()
	data, err := os.ReadFile("testdata/bidirectional.json")
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

func TestKerasConfigSurvivesBothFormats(t *testing.T) {
	data := kerasConfig(t)
	var compact bytes.Buffer
	check(t, json.Compact(&compact, data))
	v, err := ParseJSON("config.json", data)
	check(t, err)
	wantJSON(t, v, compact.String())
	wantJSON(t, parse(t, string(data)), compact.String())
	wantJSON(t, parse(t, string(v.YAML())), compact.String())
}

func TestFloatsAreWrittenAsPythonWritesThem(t *testing.T) {
	for want, f := range map[string]float64{
		"1.0": 1, "-0.0": math.Copysign(0, -1), "0.0001": 1e-4, "1e-05": 1e-5, "1e-07": 1e-7, "1e+16": 1e16,
		"1000000000000000.0": 1e15, "0.009999999776482582": float64(float32(0.01)),
		"NaN": math.NaN(), "Infinity": math.Inf(1), "-Infinity": math.Inf(-1),
	} {
		wantJSON(t, Float(f), want)
		v, err := ParseJSON("", []byte(want))
		check(t, err)
		if got, ok := v.Float(); !ok || got != f && !math.IsNaN(f) {
			t.Errorf("%s parses as %v", want, got)
		}
		wantJSON(t, parse(t, string(v.YAML())), want)
	}
}

func TestJSONErrors(t *testing.T) {
	for text, want := range map[string]string{
		"":                        "c.json:1: invalid JSON: expected a value, but the file ends",
		"[1,\n]":                  `c.json:2: invalid JSON: expected a value at "]"`,
		"[01]":                    `c.json:1: invalid JSON: expected "," or "]" at "1]"`,
		`{"a" 1}`:                 `c.json:1: invalid JSON: expected ":" at "1}"`,
		`{a: 1}`:                  `c.json:1: invalid JSON: expected a key in quotes at "a: 1}"`,
		`"abc\`:                   "c.json:1: invalid JSON: the file ends inside a string",
		"1\n\n2":                  `c.json:3: invalid JSON: expected the end of the file at "2"`,
		"{\"a\":1,\n\"a\":2}":     `c.json:2: key "a" is already given on line 1`,
		strings.Repeat("[", 9999): "c.json:1: nested more than 500 levels deep",
	} {
		_, err := ParseJSON("c.json", []byte(text))
		wantError(t, err, want)
	}
}

func TestYAMLValues(t *testing.T) {
	for text, want := range map[string]string{
		"# nothing": "null",
		"[5e-4, 1E3, .5, +1, 0x10, 10_000, -.inf, '5e-4']":             `[0.0005,1000.0,0.5,1,16,10000,-Infinity,"5e-4"]`,
		"[~, true, no, 2024-01-02, cpu:0, <a&b>]":                      `[null,true,"no","2024-01-02","cpu:0","<a&b>"]`,
		"{1: a, '2': b, true: c}":                                      `{"1":"a","2":"b","true":"c"}`,
		"a: &a {x: 1, y: 2}\nb: {<<: [*a, {x: 9, z: 3}], y: 0}\nc: *a": `{"a":{"x":1,"y":2},"b":{"y":0,"x":1,"z":3},"c":{"x":1,"y":2}}`,
	} {
		wantJSON(t, parse(t, text), want)
	}
}

func TestYAMLErrors(t *testing.T) {
	var bomb strings.Builder
	bomb.WriteString("a0: &a0 [x]\n")
	for i := range 30 {
		fmt.Fprintf(&bomb, "a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for text, want := range map[string]string{
		"a: 1\nb: 2\na: 3":   `run.yaml:3: key "a" is already given on line 1`,
		"1: a\n'1': b":       `run.yaml:2: key "1" is already given on line 1`,
		"a: 1\n---\nb: 2":    "run.yaml:2: a second YAML document",
		"a: 1\nb: c: d":      "run.yaml:2: invalid YAML: mapping values are not allowed",
		"a: 1\nb: !env HOME": "run.yaml:2: the YAML tag !env is not supported",
		"a: !!int x":         `run.yaml:1: "x" is not a valid !!int`,
		"<<: 3":              "run.yaml:1: << merges maps, not 3",
		"[1]: 2":             "run.yaml:1: a key must be a word or a number, not [1]",
		"a: &a [*a]":         "an anchor contains itself",
		bomb.String():        "aliases expand to more than 100000 values",
	} {
		_, err := ParseYAML("run.yaml", []byte(text))
		wantErrorWith(t, err, want)
	}
}

func TestEditsLeaveCopiesAlone(t *testing.T) {
	original := parse(t, "{a: 1, b: {c: 2}, d: 3}")
	edited := original
	edited.Set("a", Str("x"))
	edited.Delete("b")
	edited.Delete("absent")
	edited.Set("e", ListOf(Boolean(true), Int(4)))
	wantJSON(t, edited, `{"a":"x","d":3,"e":[true,4]}`)
	wantJSON(t, original, `{"a":1,"b":{"c":2},"d":3}`)
	wantJSON(t, ListOf(original.At("b", "c"), original.At("a", "c")), "[2,null]")

	var empty Value
	empty.Set("k", Int(1))
	marshaled, err := json.Marshal(empty)
	if err != nil || string(marshaled) != `{"k":1}` {
		t.Errorf("got %s, %v", marshaled, err)
	}
}

func TestAnyAndBack(t *testing.T) {
	want := map[string]any{"b": []any{1, 2.0, nil, "s"}, "a": map[string]any{"t": true}}
	v, err := FromAny(want)
	check(t, err)
	wantJSON(t, v, `{"a":{"t":true},"b":[1,2.0,null,"s"]}`)
	if got := v.Any(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v", got)
	}
	v, err = FromAny(map[int][]int{10: {1}, 9: {}})
	check(t, err)
	wantJSON(t, v, `{"9":[],"10":[1]}`)

	cycle := map[string]any{}
	cycle["self"] = cycle
	_, err = FromAny(cycle)
	wantErrorWith(t, err, "contains itself")
}

func TestEqual(t *testing.T) {
	for text, want := range map[string]bool{
		"[{a: 1, b: [x]}, {b: [x], a: 1.0}]": true, "[.nan, .nan]": true, "[1, '1']": false, "[1, 1.5]": false,
		"[{a: null}, {b: null}]": false, "[[1], [1, 1]]": false, "[9007199254740993, 9007199254740992]": false,
	} {
		if pair := parse(t, text).Items; pair[0].Equal(pair[1]) != want || pair[1].Equal(pair[0]) != want {
			t.Errorf("%s: equality is not %v", text, want)
		}
	}
}

func TestSuggest(t *testing.T) {
	known := []string{"learning_rate", "units", "Dense"}
	for word, want := range map[string]string{
		"learnig_rate": `; did you mean "learning_rate"?`, "LearningRate": `; did you mean "learning_rate"?`,
		"dense": `; did you mean "Dense"?`, "untis": `; did you mean "units"?`,
		"momentum": "; choose from learning_rate, units, Dense", "": "; choose from learning_rate, units, Dense",
	} {
		if got := Suggest(word, known); got != want {
			t.Errorf("%q: got %q, want %q", word, got, want)
		}
	}
	if got := Suggest("momentum", strings.Split("abcdefghijklmnop", "")); got != "" {
		t.Errorf("with many far words: got %q", got)
	}
}

func addSeeds(f *testing.F, texts ...string) {
	f.Helper()
	for _, text := range append(texts, `{"a":[1,-2.5e+3,"\u00e9\n<",null,true],"":{}}`, `[NaN,-Infinity]`, `"\ud83d`) {
		f.Add([]byte(text))
	}
}

func FuzzParseJSON(f *testing.F) {
	addSeeds(f, `{"class_name":"Dense","config":{"units":3}}`)
	f.Fuzz(func(t *testing.T, data []byte) {
		v, err := ParseJSON("f", data)
		if err != nil {
			if json.Valid(data) && !strings.Contains(err.Error(), "already given") && !strings.Contains(err.Error(), "nested") {
				t.Fatalf("valid JSON is refused: %v", err)
			}
			return
		}
		finite := strings.NewReplacer("NaN", "true", "-Infinity", "true", "Infinity", "true", "\ufeff", "")
		if !json.Valid([]byte(finite.Replace(string(data)))) {
			t.Fatal("invalid JSON is accepted")
		}
		again, err := ParseJSON("f", v.JSON())
		check(t, err)
		wantJSON(t, again, string(v.JSON()))
	})
}

func FuzzParseYAML(f *testing.F) {
	addSeeds(f, "a: &a {x: 5e-4}\nb:\n  <<: *a\n  '<<': |\n\n    text\n", "layers: [{Dense: {units: 3}}, Whiten]\noptimizer: adam")
	f.Fuzz(func(t *testing.T, data []byte) {
		v, err := ParseYAML("f", data)
		if err == nil {
			wantJSON(t, parse(t, string(v.YAML())), string(v.JSON()))
			_, err = DecodeAs[runFile](nil, v)
		}
		for _, problem := range leaves(err) {
			if placed, ok := errors.AsType[*Error](problem); !ok || placed.Pos.File != "f" {
				t.Fatalf("the error has no position: %v", problem)
			}
		}
	})
}

func BenchmarkParseJSON(b *testing.B) {
	data := kerasConfig(b)
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		if _, err := ParseJSON("config.json", data); err != nil {
			b.Fatal(err)
		}
	}
}
