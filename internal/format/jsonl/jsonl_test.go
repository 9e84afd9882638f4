package jsonl

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for line, want := range map[string]string{
		`{"a": 1.50, "b": {"c": "\u00e9"}, "d": null}`: "[{a [] [{1 1.50}] <nil>} {b.c [] [{3 é}] <nil>} {d [] [{0 }] <nil>}] <nil>",
		`{"a": [[true], [false]], "b": []}`:            "[{a [2 1] [{2 true} {2 false}] <nil>} {b [0] [] <nil>}] <nil>",
		`{"a": [[1], 2]}`:                              "different lengths or depths",
		`{"a": [{"b": 1}]}`:                            "list of objects",
		`{"a": 1, "a": 2}`:                             `the key "a" comes twice`,
		`{"a": 1},`:                                    "text follows the object",
		`[{"a": 1}]`:                                   "not a JSON object",
		`{"a": [1,`:                                    "not closed",
		`{`:                                            "not closed",
		`{"a": NaN}`:                                   "near byte",
		`{"a": ` + strings.Repeat("[", 1000):           "limit of 32",
		strings.Repeat(`{"a":`, 1000):                  "limit of 32",
	} {
		members, err := Parse([]byte(line))
		if got := fmt.Sprint(members, err); !strings.Contains(got, want) {
			t.Errorf("%.40s: got %s, want %s", line, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(`{"a": [[1, 2], [3, null]], "b": {"c": "d"}, "e": [{"f": []}]}`)
	f.Fuzz(func(t *testing.T, line string) {
		members, err := Parse([]byte(line))
		if err == nil && !json.Valid([]byte(strings.TrimSpace(line))) {
			t.Fatal("it is not JSON")
		}
		for _, m := range members {
			size := 1
			for _, length := range m.Shape {
				size *= length
			}
			if m.Err == nil && size != len(m.Leaves) {
				t.Fatalf("%d leaves in shape %v", len(m.Leaves), m.Shape)
			}
		}
	})
}
