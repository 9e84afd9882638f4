package data

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/engine"
)

func TestListFiles(t *testing.T) {
	options := FileOptions{FS: filesOf("d/b.txt", "", "d/a.txt", "", "d/._a.txt", "", "d/e.txt/f", "", "old [1].txt", "")}
	for pattern, want := range map[string]string{
		"d/*.txt":     `x string["d/a.txt" "d/b.txt"]`,
		"old [1].txt": `x string["old [1].txt"]`,
		"d":           "use d/*",
		"d/**":        "no **",
		"d/[":         "syntax error in pattern",
		"":            "is empty",
	} {
		if got := outcome(t, ListFiles(pattern, options)); !strings.Contains(got, want) {
			t.Errorf("%q: %s", pattern, got)
		}
	}
	for _, pattern := range []string{"d/*.csv", "gone.txt"} {
		if err := ListFiles(pattern, options).Err(); !errors.Is(err, fs.ErrNotExist) || !strings.HasPrefix(err.Error(), pattern) {
			t.Errorf("%q: %v", pattern, err)
		}
	}
}

func TestTextLines(t *testing.T) {
	folder := t.TempDir()
	for name, content := range map[string]string{"1.txt": "a\r\n\r\n b", "2.txt": "caf\xe9\n"} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	d := TextLines(filepath.Join(folder, "*.txt"), TextOptions{})
	if got := elements(t, d, Pass{Skip: 1}); !slices.Equal(got, []string{"", " b", "café"}) {
		t.Errorf("%q", got)
	}
	if err := TextLines(filepath.Join(folder, "1.txt"), TextOptions{Encoding: "utf-9"}).Err(); err == nil {
		t.Error("an unknown encoding is accepted")
	}
}

func TestTextFolder(t *testing.T) {
	fsys := filesOf("r/pos/1.txt", "good\r\nfilm\r\n", "r/neg/more/2.TXT", "bad", "r/neg/x.jpg", "", "r/README", "", "r/.git/a.txt", "", "e/c/x.jpg", "")
	for folder, want := range map[string]string{
		"r":     `x string["bad" "good\nfilm"], y* string["neg" "pos"]`,
		"e":     "e/c: the folder of this class has no .txt files",
		"r/pos": "r/pos: it has no folders",
		"gone":  "gone: file does not exist",
	} {
		if got := outcome(t, TextFolder(folder, TextOptions{FS: fsys})); !strings.HasPrefix(got, want) {
			t.Errorf("%s: %s", folder, got)
		}
	}
}

func TestTextClasses(t *testing.T) {
	fsys := filesOf("r.pos", "a \n\nb\nc\nd\n", "r.neg", "e\nf", "r.none", "\n")
	d := TextClasses(map[string]string{"pos": "r.pos", "neg": "r.neg"}, TextOptions{FS: fsys})
	if n, _ := d.Len(); n != 6 || outcome(t, d) != `x string["a" "e" "b" "c" "f" "d"], y* string["pos" "neg" "pos" "pos" "neg" "pos"]` {
		t.Error(n, outcome(t, d))
	}
	if got := outcome(t, d.Skip(1).Take(1)); got != `x string["e"], y* string["neg"]` {
		t.Error(got)
	}
	for _, content := range []string{"e", "e\nf\ng"} {
		if fsys["r.neg"].Data = []byte(content); !strings.Contains(outcome(t, d), "r.neg: it has changed") {
			t.Error(outcome(t, d))
		}
	}
	if got := outcome(t, TextClasses(map[string]string{"none": "r.none"}, TextOptions{FS: fsys})); !strings.Contains(got, "no text for the class") {
		t.Error(got)
	}
}

func TestTextSourcesStopWithTheirContext(t *testing.T) {
	fsys := filesOf("t", strings.Repeat("{\"a\": 1}\n", 9))
	for name, d := range map[string]Dataset[Batch]{
		"lines":   TextLines("t", TextOptions{FS: fsys}).Batch(1),
		"classes": TextClasses(map[string]string{"a": "t"}, TextOptions{FS: fsys}).Batch(1),
		"CSV":     CSV[Example]("t", CSVOptions{FS: fsys}).Batch(1),
		"JSON":    JSONLines[Example]("t", JSONLinesOptions{FS: fsys}).Batch(1),
	} {
		ctx, cancel := context.WithCancel(t.Context())
		var errs []error
		for _, err := range d.All(ctx) {
			errs = append(errs, err)
			cancel()
		}
		if cancel(); len(errs) != 2 || !errors.Is(errs[1], context.Canceled) {
			t.Errorf("%s: %v", name, errs)
		}
	}
}

func jsonOf[T any](content string, options JSONLinesOptions) Dataset[T] {
	options.FS = filesOf("t.jsonl", content)
	return JSONLines[T]("t.jsonl", options)
}

func TestJSONLinesExamples(t *testing.T) {
	for _, c := range []struct {
		content string
		options JSONLinesOptions
		want    string
	}{
		{`{"a": 1, "b": "007", "c": {"d": true}}` + "\n\n" + `{"c": {"d": false}, "b": "?", "e": 2.5}`, JSONLinesOptions{Target: "c.d"},
			`a float32[1 NaN], b string["007" "?"], c.d* bool[1 0], e float32[NaN 2.5]`},
		{`{"v": [[1, 2], [3, null]], "id": 9007199254740993}`, JSONLinesOptions{}, "v float32[1 2 3 NaN], id int64[9007199254740993]"},
		{`{"A": "12", "b": [{}]}` + "\n" + `{"a": 3}`, JSONLinesOptions{Select: []string{"a"}, Types: map[string]engine.DType{"a": engine.Int32}}, "a int32[12 3]"},
		{`{"a": 1, "y": "p"}` + "\n" + `{"a": 2}`, JSONLinesOptions{Target: "y", SkipMissingTarget: true}, `a float32[1], y* string["p"]`},
		{`{"a": 1}` + "\n" + `{"a": "abc"}`, JSONLinesOptions{}, `t.jsonl: line 2, column "a": "abc" is not a number`},
		{`{"a": [1]}` + "\n{}", JSONLinesOptions{}, `line 2, column "a": there is no list`},
		{`{"a": [{}]}`, JSONLinesOptions{}, "list of objects"},
		{`{"a": 1}` + "\n{", JSONLinesOptions{}, "t.jsonl: line 2: the object is not closed"},
		{`{"a": 1}`, JSONLinesOptions{Select: []string{"b"}}, `no row has the key "b"`},
		{"\n", JSONLinesOptions{}, "it has no rows"},
	} {
		if got := outcome(t, jsonOf[Example](c.content, c.options)); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", c.content, got, c.want)
		}
	}
}

type review struct {
	Words []string   `keras:"words"`
	Point [2]float32 `keras:"point"`
	Price *float64   `keras:"price"`
	Stars uint8      `keras:"stars,target"`
}

func TestJSONLinesStructs(t *testing.T) {
	const line = `{"words": ["ok", "?"], "point": [1, 2], "Stars": 5, "price": null, "other": [{}]}`
	for _, c := range []struct{ old, replacement, want string }{
		{"", "", `words string["ok" "?"], point float32[1 2], price float32[NaN], stars* uint8[5]`},
		{"[1, 2]", "[1, 2, 3]", "a list of 3 values does not fit"},
		{"[1, 2]", "[1, null]", `line 1, column "point": the value is missing`},
		{"[1, 2]", "1", "not nested in lists"},
		{"5", "4.5", "not a whole number"},
		{"price", "cost", `no row has the key "price"`},
	} {
		if got := outcome(t, jsonOf[review](strings.Replace(line, c.old, c.replacement, 1), JSONLinesOptions{})); !strings.Contains(got, c.want) {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func FuzzJSONLines(f *testing.F) {
	f.Add(`{"words": ["a"], "point": [1, 2], "stars": 5, "price": 1}` + "\n" + `{"words": [], "point": [[]], "a": {"b": null}}`)
	f.Fuzz(func(t *testing.T, content string) {
		_ = firstError(t.Context(), jsonOf[review](content, JSONLinesOptions{}), Pass{})
		d := jsonOf[Example](content, JSONLinesOptions{})
		all, err := Collect(t.Context(), d.Batch(3))
		if n, _ := d.Len(); err == nil && all.Rows() != n {
			t.Fatalf("%d rows of %d", all.Rows(), n)
		}
	})
}
