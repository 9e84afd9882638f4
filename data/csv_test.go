package data

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/prim"
)

// filesOf returns a file system from paths and contents in turn.
func filesOf(pairs ...string) fstest.MapFS {
	fsys := fstest.MapFS{}
	for pair := range slices.Chunk(pairs, 2) {
		fsys[pair[0]] = &fstest.MapFile{Data: []byte(pair[1])}
	}
	return fsys
}

func csvOf[T any](content string, options CSVOptions) Dataset[T] {
	options.FS = filesOf("t.csv", content)
	return CSV[T]("t.csv", options)
}

// spelled writes out columns, with a star after the name of a target.
func spelled(columns []Column) string {
	var parts []string
	for _, c := range columns {
		var values string
		switch a := raw(c.Values); a.DType() {
		case prim.String:
			values = fmt.Sprintf("%q", prim.Values[string](a))
		case prim.Float32:
			values = fmt.Sprint(a.Floats())
		case prim.Int64:
			values = fmt.Sprint(prim.Values[int64](a))
		case prim.Int32:
			values = fmt.Sprint(prim.Values[int32](a))
		default:
			values = fmt.Sprintf("%d", a.Bytes())
		}
		parts = append(parts, fmt.Sprint(c.Name, map[bool]string{true: "*"}[c.Target], " ", c.Values.DType(), values))
	}
	return strings.Join(parts, ", ")
}

// outcome returns all rows of d written out, or its error.
func outcome[T any](t *testing.T, d Dataset[T]) string {
	t.Helper()
	all, err := Collect(t.Context(), d.Batch(2))
	if err != nil {
		return err.Error()
	}
	return spelled(all.Columns)
}

type customer struct {
	Name  string   `keras:"name"`
	Spent *float64 `keras:"total_spent"`
	Left  bool     `keras:"left,target"`
}

func TestCSVAsPeopleSaveIt(t *testing.T) {
	const clean = "name,total_spent,left\nZoë,1234.5,true\n\"Li, A\",,false\n,-0.25,false\n"
	const want = `name string["Zoë" "Li, A" ""], total_spent float32[1234.5 NaN -0.25], left* bool[1 0 0]`
	replaced := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	utf16 := []byte{0xff, 0xfe}
	for _, r := range clean {
		utf16 = append(utf16, byte(r), byte(r>>8))
	}
	for name, content := range map[string]string{
		"clean":                clean,
		"byte-order mark":      "\ufeff" + clean,
		"UTF-16":               string(utf16),
		"Windows-1252":         replaced("ë", "\xeb"),
		"separate accents":     replaced("ë", "e\u0308", ", A", ",\u00a0A"),
		"CRLF":                 replaced("\n", "\r\n"),
		"CR":                   replaced("\n", "\r"),
		"decimal commas":       replaced(`"Li, A"`, "Li, A", ",", ";", "1234.5", "1.234,5", ".", ","),
		"semicolons":           replaced(", A", ", A", ",", ";"),
		"thousands":            replaced("1234.5", `"1,234.5"`),
		"tabs":                 replaced(", A", ", A", ",", "\t"),
		"spaces":               replaced(", A", ", A", ",", " , ", "\n", "\n "),
		"titles":               "Customers, all\nExported: today\n\n" + clean,
		"blank rows":           replaced("\n", "\n\n,,\n"),
		"sep line":             "sep=;\n" + replaced(", A", ", A", ",", ";"),
		"margins":              replaced("name", ",name", "\n", ",\n,"),
		"letter case":          replaced("name,total_spent,left", "NAME,Total Spent,Left", "true", "TRUE"),
		"column order":         "left,total_spent,name\ntrue,1234.5,Zoë\nfalse,,\"Li, A\"\nfalse,-0.25,\n",
		"words for missing":    replaced(",,", ",N/A,", "\n,", "\n?,"),
		"missing in any case":  replaced(",,", ",Null,", "\n,", "\n\" NA\","),
		"no end to the last":   strings.TrimSpace(clean),
		"numbers in exponents": replaced("1234.5", "1.2345E+03"),
	} {
		for kind, got := range map[string]string{
			"struct":  outcome(t, csvOf[customer](content, CSVOptions{})),
			"pointer": outcome(t, streamed(csvOf[*customer](content, CSVOptions{}))),
			"Example": outcome(t, csvOf[Example](content, CSVOptions{Select: []string{"name", "total_spent"}, Target: "left"})),
		} {
			if got != want {
				t.Errorf("%s, into %s: %s", name, kind, got)
			}
		}
	}
}

func TestCSVWithMarkQuotedBreakAndMissingCells(t *testing.T) {
	const content = "\ufeffnote,size\n\"two\nlines\", NA\n?,2\nplain,?\n"
	if got := outcome(t, csvOf[Example](content, CSVOptions{})); got != `note string["two\nlines" "" "plain"], size float32[NaN 2 NaN]` {
		t.Error(got)
	}
	const want = `t.csv: line 7, column "size": "abc" is not a number`
	for _, types := range []map[string]engine.DType{nil, {"note": engine.String, "size": engine.Float32}} {
		got := outcome(t, csvOf[Example](content+"\"a\nb\",abc\n", CSVOptions{Types: types}))
		if !strings.HasPrefix(got, want) || !strings.HasSuffix(got, `types: {"size": string}`) {
			t.Error(got)
		}
	}
}

func TestCSVExamples(t *testing.T) {
	type types = map[string]engine.DType
	for _, c := range []struct {
		content string
		options CSVOptions
		want    string
	}{
		{"a,b\n16777216,16777217\n1,2", CSVOptions{}, "a float32[1.6777216e+07 1], b int64[16777217 2]"},
		{"a,b\n01234,99999999999999999999\n12345,1", CSVOptions{}, `a string["01234" "12345"], b string["99999999999999999999" "1"]`},
		{"a,b,c\nTrue,true,yes\nfalse,,no", CSVOptions{}, `a bool[1 0], b float32[1 NaN], c string["yes" "no"]`},
		{"a,b\n9th,\n11th,\n12,", CSVOptions{}, `a string["9th" "11th" "12"], b float32[NaN NaN NaN]`},
		{",a,,b\n0,x,,1", CSVOptions{}, `column_1 float32[0], a string["x"], b float32[1]`},
		{"a\n1\n\"\"\n3", CSVOptions{}, "a float32[1 NaN 3]"},
		{"a,b,c\n1,007,12.0", CSVOptions{Types: types{"a": engine.String, "b": engine.Float32, "c": engine.Int32}}, `a string["1"], b float32[7], c int32[12]`},
		{"a,b,c\n1,x,3", CSVOptions{Target: "a", Drop: []string{"b"}}, "a* float32[1], c float32[3]"},
		{"a,b\nNA,-999\nDE,1", CSVOptions{Missing: []string{"-999"}}, `a string["NA" "DE"], b float32[NaN 1]`},
		{"a,b\n$5,1\n$6,?", CSVOptions{Target: "b", SkipMissingTarget: true, Strip: map[string]string{"a": "$"}}, "a float32[5], b* float32[1]"},
		{"|junk\n25, <=50K.\n38, >50K.\n\n", CSVOptions{SkipRows: 1, Names: []string{"age", "pay"}, Strip: map[string]string{"pay": "."}},
			`age float32[25 38], pay string["<=50K" ">50K"]`},
		{"a;b\n1,234;1\n1.000;0,5", CSVOptions{}, "a float32[1.234 1000], b float32[1 0.5]"},
		{"a;b\n1,234;1", CSVOptions{DecimalMark: "."}, "a float32[1234], b float32[1]"},
		{"a\tb\n1.234\t\"x", CSVOptions{NoQuotes: true}, `a float32[1.234], b string["\"x"]`},
		{"a:b\n1:\xe4", CSVOptions{Delimiter: ":", Encoding: "windows-1251"}, `a float32[1], b string["д"]`},

		{"a;b\n1,234;1", CSVOptions{}, `t.csv: line 2, column "a": "1,234" may have a decimal mark or a thousands separator`},
		{"a,b\n\"1,234\",1", CSVOptions{}, "set the option decimal_mark"},
		{"a,b\n\"1,5\",1", CSVOptions{}, "commas also divide the cells"},
		{"a;b\n1,5;2.5", CSVOptions{}, `line 2, column "b": "2.5" is not a number with this file's decimal mark ','`},
		{"a,b\n16777217,1\n,1", CSVOptions{}, `float32 would round "16777217", and int64 cannot show the missing value on line 3`},
		{"a\n5 kg\n6 kg", CSVOptions{}, "the option strip"},
		{"a\n(5)\n6", CSVOptions{}, "needs a minus sign"},
		{"a\ntrue\nmaybe\nfalse", CSVOptions{}, `line 3, column "a": "maybe" is not true or false`},
		{"a\n1e39", CSVOptions{}, "too large for float32"},
		{"a\n256", CSVOptions{Types: types{"a": engine.Uint8}}, "not a whole number from 0 to 255"},
		{"a\ncat\nCat.", CSVOptions{Target: "a"}, `line 3, column "a": the class "Cat." is spelled "cat"`},
		{"a,b\nx,1\n,2", CSVOptions{Target: "a"}, `line 3, column "a": the target is missing`},
		{"a,b\nx,1\nTotal,1", CSVOptions{}, "row of totals"},
		{"a,b\n1,2\n1,2,3\n1,2", CSVOptions{}, "line 3: the table has 2 columns divided by ',', but this row has 3"},
		{"a,a\n1,2", CSVOptions{}, `more than one column is named "a"`},
		{"a,b\n1,2", CSVOptions{Target: "c"}, `t.csv: there is no column "c", only ["a" "b"]`},
		{"a,b\n1,2", CSVOptions{Select: []string{"a", "A"}}, "asked for twice"},
		{"a,b\n1,2", CSVOptions{Select: []string{"a"}, Drop: []string{"b"}}, "exclude each other"},
		{"a,b\n1,2", CSVOptions{Drop: []string{"a", "b"}}, "no column is left"},
		{"a,b\n1,2", CSVOptions{SkipMissingTarget: true}, "needs a target"},
		{"a,b\n1,2", CSVOptions{Delimiter: `\t`}, "one ASCII sign"},
		{"a,b\n", CSVOptions{}, "no rows below its header"},
	} {
		if got := outcome(t, csvOf[Example](c.content, c.options)); !strings.Contains(got, c.want) {
			t.Errorf("%q: got %s, want %s", c.content, got, c.want)
		}
	}
}

func TestCSVStructs(t *testing.T) {
	type Inner struct {
		Exact float64 `keras:"exact"`
	}
	type row struct {
		*Inner
		Small int8    `keras:"small"`
		Count *uint16 `keras:"count"`
		Note  *string `keras:"note"`
	}
	const header = "exact,small,count,note,unused\n"
	rows := elements(t, csvOf[row](header+"0.1,-128,65535,a,x\n2,1,,,x", CSVOptions{}), Pass{})
	if a, b := rows[0], rows[1]; a.Exact != 0.1 || a.Small != -128 || *a.Count != 65535 || *a.Note != "a" || b.Exact != 2 || b.Count != nil || b.Note != nil {
		t.Errorf("%+v", rows)
	}
	for want, got := range map[string]string{
		"from -128 to 127":                   outcome(t, csvOf[row](header+"1,128,1,a,x", CSVOptions{})),
		"float64 cannot show; use a pointer": outcome(t, csvOf[row](header+",1,1,a,x", CSVOptions{})),
		"make its field a string":            outcome(t, csvOf[row](header+"abc,1,1,a,x", CSVOptions{})),
		"the *uint16 is nil":                 outcome(t, csvOf[row](header+"1,1,,a,x", CSVOptions{})),
		`there is no column "small"`:         outcome(t, csvOf[row]("exact\n1", CSVOptions{})),
		"are for data.Example":               outcome(t, csvOf[row](header, CSVOptions{Target: "small"})),
		"not into int":                       outcome(t, csvOf[int](header, CSVOptions{})),
		"a cell holds one value":             outcome(t, csvOf[review](header, CSVOptions{})),
	} {
		if !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestCSVOfSeveralFiles(t *testing.T) {
	fsys := filesOf("1.csv", "a,b\n1.5,x", "2.csv", "B;A\ny;2,5", "3.tsv", "a\tb\tc\n1\tx\t3")
	d := CSV[Example]("*.csv", CSVOptions{FS: fsys, Target: "b"})
	if n, _ := d.Len(); n != 2 || outcome(t, d) != `a float32[1.5 2.5], b* string["x" "y"]` {
		t.Error(n, outcome(t, d))
	}
	if got := outcome(t, CSV[Example]("*", CSVOptions{FS: fsys})); !strings.Contains(got, "3.tsv: it has 3 columns, but 1.csv has 2") {
		t.Error(got)
	}
	fsys["1.csv"].Data = []byte("a,b\n")
	if got := outcome(t, d); !strings.Contains(got, "has changed") {
		t.Error(got)
	}
	clear(fsys)
	if got, want := d.Shuffle(2).Schema(), []ColumnType{{Name: "a"}, {Name: "b", Target: true, DType: engine.String}}; !slices.Equal(got, want) {
		t.Error(got)
	}
}

func censusLike(rows int) string {
	random := rand.New(rand.NewPCG(1, 1))
	words := []string{"Private", "Never-married", "Machine-op-inspct", "United-States", "?", `"Self, inc"`}
	var b strings.Builder
	b.WriteString("id,a,b,c,d,e,f,g,h,i,j,k\n")
	for id := range rows {
		fmt.Fprint(&b, id)
		for range 3 {
			fmt.Fprintf(&b, ",%d,%.3f,%s", random.IntN(1000), random.NormFloat64(), words[random.IntN(5)])
		}
		fmt.Fprintf(&b, ",%t,%s\n", id%3 == 0, words[random.IntN(6)])
	}
	return b.String()
}

func TestPackedBatchesAreThoseOfTheElements(t *testing.T) {
	pipelines := func(d Dataset[Example]) []Dataset[Example] {
		train, held := Split(d, 0.3, SplitOptions[Example]{Seed: 1, Stratify: ByColumn("j")})
		pinned, _ := Split(d.Shuffle(9).Take(50), 0.5, SplitOptions[Example]{})
		return []Dataset[Example]{d, d.Shuffle(20).Skip(3).Take(60), train.Shuffle(500), held, pinned}
	}
	batches := func(d Dataset[Example], pass Pass) (all []string) {
		for batch, err := range d.Batch(7).Prefetch(2).Read(t.Context(), pass) {
			if err != nil {
				t.Fatal(err)
			}
			all = append(all, spelled(batch.Columns))
		}
		return all
	}
	source := csvOf[Example](censusLike(200), CSVOptions{Target: "j"})
	plain := pipelines(streamed(source))
	for i, d := range pipelines(source) {
		for _, pass := range []Pass{{}, {Seed: 3, Epoch: 2, Skip: 2, Borrow: true}} {
			if got := batches(d, pass); d.packed == nil || len(got) == 0 || !slices.Equal(got, batches(plain[i], pass)) {
				t.Errorf("pipeline %d differs in pass %+v", i, pass)
			}
		}
	}
}

func TestCSVBatchesAllocateLittle(t *testing.T) {
	const rows = 5000
	d := csvOf[Example](censusLike(rows), CSVOptions{}).Shuffle(100).Batch(128)
	allocations := testing.AllocsPerRun(1, func() {
		if err := firstError(t.Context(), d, Pass{Borrow: true}); err != nil {
			t.Fatal(err)
		}
	})
	if allocations > rows/10 {
		t.Errorf("%v allocations for %d rows", allocations, rows)
	}
}

// FuzzCSV requires of any table that is accepted that it has the rows that were counted.
func FuzzCSV(f *testing.F) {
	for _, seed := range []string{censusLike(3), "T\n\na;;b;\n1,5;;\"x\ny\"\nNA;;e\u0301"} {
		f.Add(seed, "a")
	}
	f.Fuzz(func(t *testing.T, content, target string) {
		d := csvOf[Example](content, CSVOptions{Target: target})
		all, err := Collect(t.Context(), d.Batch(3))
		if n, _ := d.Len(); err == nil && (all.Rows() != n || len(all.Columns) != len(d.Schema())) {
			t.Fatalf("%d rows of %d", all.Rows(), n)
		}
	})
}

func BenchmarkCSV(b *testing.B) {
	const rows = 100_000
	content := censusLike(rows)
	d := csvOf[Example](content, CSVOptions{})
	for name, read := range map[string]func() error{
		"Infer":        func() error { return csvOf[Example](content, CSVOptions{}).Err() },
		"Batch":        func() error { return firstError(b.Context(), d.Batch(256), Pass{Borrow: true}) },
		"ShuffleBatch": func() error { return firstError(b.Context(), d.Shuffle(10_000).Batch(256), Pass{Borrow: true}) },
		"Examples":     func() error { return firstError(b.Context(), d, Pass{}) },
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(content)))
			b.ReportAllocs()
			for b.Loop() {
				if err := read(); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.N*rows)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
