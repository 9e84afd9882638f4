package csv

import (
	"bytes"
	standard "encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func linesOf(content string) *sample {
	return &sample{lines: bytes.Split([]byte(content), []byte("\n"))}
}

func records(lines Lines, dialect Dialect) (all [][]string, err error) {
	for reader := NewReader(lines, dialect); ; {
		cells, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return all, err
		}
		var record []string
		for _, cell := range cells {
			record = append(record, string(cell))
		}
		all = append(all, record)
	}
}

func TestRecords(t *testing.T) {
	comma := Dialect{Delimiter: ','}
	for _, c := range []struct {
		content string
		dialect Dialect
		want    string
	}{
		{"a, b ,\n\n , \nc,\u00a0d,é", comma, `[["a" "b" ""] ["c" "d" "é"]] <nil>`},
		{`1, "a, ""b""" , 5" disk," c "`, comma, `[["1" "a, \"b\"" "5\" disk" " c "]] <nil>`},
		{"\"a\n\nb\",c\n\"\"", comma, `[["a\n\nb" "c"] [""]] <nil>`},
		{"\"a\"\t\t b", Dialect{Delimiter: '\t'}, `[["a" "" "b"]] <nil>`},
		{`  1   "a b"  2`, Dialect{Delimiter: ' '}, `[["1" "a b" "2"]] <nil>`},
		{`"a" b;"c`, Dialect{Delimiter: ';', NoQuotes: true}, `[["\"a\" b" "\"c"]] <nil>`},
		{"a\n1,\"b\nc", comma, "line 2, column 2: a quote is never closed"},
		{`"a" b`, comma, "line 1, column 1: text follows the closing quote"},
		{strings.Repeat(",", MaxCells), comma, "line 1: it has more than the limit of 1048576 cells"},
	} {
		all, err := records(linesOf(c.content), c.dialect)
		if got := fmt.Sprintf("%q %v", all, err); !strings.Contains(got, c.want) {
			t.Errorf("%.40q: got %s, want %s", c.content, got, c.want)
		}
	}
}

func TestOpenQuoteStopsAtTheLimit(t *testing.T) {
	lines := &sample{lines: slices.Concat([][]byte{[]byte(`"`)}, slices.Repeat([][]byte{make([]byte, 1<<20)}, 1000))}
	if _, err := records(lines, Dialect{Delimiter: ','}); err == nil || !strings.Contains(err.Error(), "limit of 64 MiB") || lines.Number() > 70 {
		t.Fatalf("%v, after %d lines", err, lines.Number())
	}
}

func TestNumbers(t *testing.T) {
	for _, c := range []struct {
		cell string
		mark byte
		want Number
	}{
		{"-12", NoMark, Number{Integer, -12, -12}}, {"+7", '.', Number{Integer, 7, 7}}, {"−0.5", '.', Number{Decimal, -0.5, 0}},
		{"1,234", '.', Number{Integer, 1234, 1234}}, {"1,234", ',', Number{Decimal, 1.234, 0}},
		{"1.234.567,5", ',', Number{Decimal, 1234567.5, 0}}, {"1\u00a0234,5", ',', Number{Decimal, 1234.5, 0}},
		{",5E1", ',', Number{Decimal, 5, 0}}, {"5.", '.', Number{Decimal, 5, 0}}, {"1e999", '.', Number{Decimal, math.Inf(1), 0}},
		{"9223372036854775807", '.', Number{Integer, 1 << 63, math.MaxInt64}}, {"9223372036854775808", '.', Number{LongInteger, 1 << 63, 0}},
	} {
		if got := ParseNumber([]byte(c.cell), c.mark); got != c.want {
			t.Errorf("%q with %q: got %v, want %v", c.cell, c.mark, got, c.want)
		}
	}
	for _, cell := range []string{"", "-", ".", "-.", "1,23", "0,123", "1234,567", "1,234 567", "1.2.3", "1e", "e5", "0x10", "1_000", "inf", "NaN", "--1"} {
		if got := ParseNumber([]byte(cell), '.'); got.Form != NotNumber {
			t.Errorf("%q is read as %v", cell, got)
		}
	}
}

func TestNumbersAreRoundedAsByStrconv(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 50_000 {
		cell := strconv.FormatFloat(random.NormFloat64()*math.Pow(10, float64(random.IntN(14)-4)), "fe"[random.IntN(2)], random.IntN(18), 64)
		if want, _ := strconv.ParseFloat(cell, 64); math.Float64bits(ParseNumber([]byte(cell), '.').Value) != math.Float64bits(want) {
			t.Fatalf("%s is read as %v", cell, ParseNumber([]byte(cell), '.'))
		}
	}
}

func TestLayouts(t *testing.T) {
	known := Hints{Known: func(name string) bool { return name == "a" }}
	for _, c := range []struct {
		content string
		hints   Hints
		want    string
	}{
		{"a\n1\n2", Hints{}, `',' ["a"] 1`},
		{"a\nx\ny;z\nx", Hints{}, `',' ["a"] 1`},
		{"a;b\n1,5;2,5", Hints{}, `';' ["a" "b"] 1`},
		{"a, kg;b\n1,5;2", Hints{}, `';' ["a, kg" "b"] 1`},
		{"a,b\nx;y,2\nx;z,3", Hints{}, `',' ["a" "b"] 1`},
		{"sep=|\na|b,c\n1|2,3", Hints{}, `'|' ["a" "b,c"] 2`},
		{",a,b\n0,x,y", Hints{}, `',' ["" "a" "b"] 1`},
		{"a,,c\nx,y,z\nx,y,z", Hints{}, `',' ["a" "" "c"] 1`},
		{"Sales, 2024\n\na\tb\n1\t2", Hints{}, `'\t' ["a" "b"] 3`},
		{"Title,,\na,b,c\n1,2,3", Hints{}, `',' ["a" "b" "c"] 2`},
		{"Title\na,b\n1,2", known, `',' ["a" "b"] 2`},
		{"By,Ann\n\na,b\n1,2", known, `',' ["a" "b"] 3`},
		{"b,c\nx,y\na,z", known, `',' ["b" "c"] 1`},
		{"a,2023,2024\nx,1,2", known, `',' ["a" "2023" "2024"] 1`},
		{"junk\n1,5;2", Hints{SkipRows: 1, Names: []string{"a", "b"}}, `';' ["a" "b"] 1`},
		{"A,B\n1,2", Hints{Names: []string{"a", "b"}}, `',' ["a" "b"] 1`},
		{"text\nwell, then\nno, never", Hints{}, "line 1 has 1 of the 2 cells"},
		{"price\n1,5\n2,5", Hints{}, "line 1 has 1 of the 2 cells"},
		{"5.1,setosa\n4.9,setosa", Hints{}, "line 1 holds numbers"},
		{"\"a\"b,c\nx,y\nx,y", Hints{}, "line 1, column 1: text follows"},
		{"\n \n", Hints{}, "the file is empty"},
	} {
		layout, err := ReadLayout(linesOf(c.content), c.hints)
		if got := fmt.Sprintf("%q %q %d %v", layout.Delimiter, layout.Names, layout.Skip, err); !strings.Contains(got, c.want) {
			t.Errorf("%q: got %s, want %s", c.content, got, c.want)
		}
	}
}

func TestWriter(t *testing.T) {
	var out strings.Builder
	w := NewWriter(&out)
	for _, text := range []string{"=1+1", " @SUM(A1)", "-2+3", "+x", "\tx", "＝1", "-1", "-0.5", "<=50K", `a,"b"`, "a;=1"} {
		w.Text(text)
	}
	w.Float(-0.1)
	w.Int(-3)
	w.Bool(true)
	err := w.EndRow()
	w.Text("")
	const want = "'=1+1,' @SUM(A1),'-2+3,'+x,\"'\tx\",'＝1,-1,-0.5,<=50K,\"a,\"\"b\"\"\",\"a;=1\",-0.1,-3,true\n\"\"\n"
	if err = errors.Join(err, w.EndRow(), w.Flush()); err != nil || out.String() != want {
		t.Errorf("got %q, %v", out.String(), err)
	}
}

func TestWriterReportsFailure(t *testing.T) {
	r, pipe := io.Pipe()
	_ = r.Close()
	w := NewWriter(pipe)
	if err := errors.Join(w.EndRow(), w.Flush()); !errors.Is(err, io.ErrClosedPipe) {
		t.Error(err)
	}
}

// FuzzReader holds the reader against encoding/csv, on the files that both read alike by design.
func FuzzReader(f *testing.F) {
	for _, seed := range []string{"a,b\n\"c\n\"\"d\",e", "sep=;\nT\n\na;b\n1,5;2", `a, "b" c`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		if layout, err := ReadLayout(linesOf(content), Hints{}); err == nil && len(layout.Names) == 0 {
			t.Fatal("a header with no cells")
		}
		got, err := records(linesOf(content), Dialect{Delimiter: ','})
		reader := standard.NewReader(strings.NewReader(content))
		reader.FieldsPerRecord = -1
		want, strictErr := reader.ReadAll()
		unusual := func(cell string) bool { return cell == "" || strings.TrimSpace(cell) != cell }
		if strictErr != nil || strings.Contains(content, "\r") || slices.ContainsFunc(slices.Concat(want...), unusual) {
			return
		}
		if err != nil || !slices.EqualFunc(got, want, slices.Equal) {
			t.Fatalf("got %q, %v, want %q", got, err, want)
		}
	})
}

func FuzzNumber(f *testing.F) {
	for _, seed := range []string{"-1.5", "1,234.5", "1e-400", "(5 kg)"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, cell string) {
		IsDecorated([]byte(cell))
		got := ParseNumber([]byte(cell), '.')
		want, err := strconv.ParseFloat(cell, 64)
		if err == nil && strings.Trim(cell, "0123456789.eE+-") == "" && !strings.Contains(cell, "_") && !strings.ContainsAny(cell, "xX") &&
			(got.Form == NotNumber || got.Value != want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}
