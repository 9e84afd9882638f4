package text

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"
)

func readAll(r io.Reader, encoding string) (all []string, err error) {
	lines, err := NewLines(r, encoding)
	for err == nil {
		var line []byte
		if line, err = lines.Next(); err == nil {
			all = append(all, string(line))
		}
	}
	if errors.Is(err, io.EOF) {
		return all, nil
	}
	return all, err
}

func gzipped(content string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(content))
	_ = w.Close()
	return b.String()
}

func TestEncodings(t *testing.T) {
	const utf16le = "a\x00\r\x00\n\x00\xe9\x00 \x00\xac\x20"
	for name, c := range map[string]struct{ content, encoding string }{
		"UTF-8":            {"a\né €\n", ""},
		"its mark":         {"\xef\xbb\xbfa\ré €", ""},
		"a mark wins":      {"\xef\xbb\xbfa\né €", "windows-1252"},
		"UTF-16LE":         {"\xff\xfe" + utf16le, ""},
		"UTF-16BE":         {"\xfe\xff\x00a\x00\n\x00\xe9\x00 \x20\xac", ""},
		"UTF-16 by name":   {utf16le, "utf-16le"},
		"Windows-1252":     {"a\r\n\xe9 \x80\r\n", ""},
		"ISO 8859-15":      {"a\n\xe9 \xa4", "iso-8859-15"},
		"gzip":             {gzipped("\xff\xfe" + utf16le), ""},
		"gzip, two pieces": {gzipped("a\né") + gzipped(" €"), ""},
	} {
		got, err := readAll(iotest.OneByteReader(strings.NewReader(c.content)), c.encoding)
		if err != nil || !slices.Equal(got, []string{"a", "é €"}) {
			t.Errorf("%s: %q, %v", name, got, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	long := gzipped(strings.Repeat("a line\n", 100))
	for want, c := range map[string]struct{ content, encoding string }{
		"line 2: it is not valid UTF-8":        {"é\n\xe9", ""},
		"line 1: it is not valid UTF-8":        {"\xe9", "utf-8"},
		"line 2: it is UTF-8, but":             {"\xe9\né", ""},
		"line 1: it is neither UTF-8 nor":      {"\xcf\xf0\xe8\xe2\xe5\xf2", ""},
		"line 1: it holds a NUL":               {"a\x00b\x00", ""},
		"line 1: it holds a character that is": {"\xff\xfe\x00\xd8a\x00", ""},
		"workbook":                             {"PK\x03\x04", ""},
		`"klingon" is unknown`:                 {"", "klingon"},
		"cut short":                            {long[:len(long)-10], ""},
		"invalid checksum":                     {long[:len(long)-8] + "12345678", ""},
	} {
		if _, err := readAll(strings.NewReader(c.content), c.encoding); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) {
	return copy(p, bytes.Repeat([]byte("a"), min(len(p), 1<<20))), nil
}

func TestEndlessLineIsRefused(t *testing.T) {
	if _, err := readAll(endless{}, ""); err == nil || !strings.Contains(err.Error(), "line 1: it is longer than the limit of 64 MiB") {
		t.Fatal(err)
	}
}

func TestLinesAcrossBuffers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var want []string
	var content strings.Builder
	for range 3000 {
		line := strings.Repeat("x", 1+random.IntN(1<<random.IntN(14)))
		if random.IntN(1000) == 0 {
			line = strings.Repeat("y", 3*usualBuffer)
		}
		want = append(want, line)
		content.WriteString(line + []string{"\n", "\r\n", "\r"}[random.IntN(3)])
	}
	got, err := readAll(iotest.HalfReader(strings.NewReader(content.String())), "")
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("%d lines of %d, %v", len(got), len(want), err)
	}
}

func FuzzLines(f *testing.F) {
	for _, seed := range []string{"a\r\n\r\rb\n", "\xff\xfea\x00", "\xe9\n", gzipped("a\nb")} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		got, err := readAll(strings.NewReader(content), "")
		joined := strings.Join(got, "\n")
		if !utf8.ValidString(joined) {
			t.Fatalf("%q is not UTF-8", got)
		}
		want := strings.TrimSuffix(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "").Replace(content), "\n")
		if err == nil && utf8.ValidString(content) && !strings.Contains(content, "\ufeff") && joined != want {
			t.Fatalf("got %q, want %q", joined, want)
		}
	})
}
