package safetensors

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/internal/prim"
)

func libraryFile(tb testing.TB) []byte {
	tb.Helper()
	contents, err := os.ReadFile("testdata/library.safetensors")
	if err != nil {
		tb.Fatal(err)
	}
	return contents
}

// readAll reads floats as float32, and integers as the given dtype.
func readAll(contents []byte, integers prim.DType) (tensors []Tensor, err error) {
	f, err := Open(bytes.NewReader(contents), int64(len(contents)))
	if err != nil {
		return nil, err
	}
	for _, e := range f.Entries {
		dtypes := []prim.DType{prim.Float32, integers, prim.Bool}
		value, err := f.Read(e, dtypes[slices.IndexFunc(dtypes, e.Gives)])
		if err != nil {
			return nil, err
		}
		tensors = append(tensors, Tensor{e.Name, value})
	}
	slices.SortFunc(tensors, func(a, b Tensor) int { return strings.Compare(a.Name, b.Name) })
	return tensors, nil
}

func same(a, b Tensor) bool {
	return a.Name == b.Name && a.Value.Type().Equal(b.Value.Type()) && bytes.Equal(a.Value.Bytes(), b.Value.Bytes())
}

func TestReadsWhatTheLibraryWrites(t *testing.T) {
	floats := prim.Wrap([]float32{1.5, -2, 0x1p-24, float32(math.Inf(-1))}, prim.Shape{2, 2})
	signed, unsigned := prim.Wrap([]int32{-3, 100}, prim.Shape{2}), prim.Wrap([]int32{3, 200}, prim.Shape{2})
	want := []Tensor{
		{"bfloat16", floats}, {"bool", prim.Scalar(true)}, {"empty", prim.NewArray(prim.Float32, prim.Shape{0, 2})},
		{"float16", floats}, {"float32", floats}, {"float64", floats}, {"int16", signed}, {"int32", signed}, {"int64", signed}, {"int8", signed},
		{"uint16", unsigned}, {"uint32", unsigned}, {"uint8", unsigned},
	}
	if got, err := readAll(libraryFile(t), prim.Int32); err != nil || !slices.EqualFunc(got, want, same) {
		t.Errorf("read %v, %v", got, err)
	}
	if _, err := readAll(libraryFile(t), prim.Uint8); err == nil || !strings.Contains(err.Error(), "-3, which does not fit into uint8") {
		t.Errorf("the error is %v", err)
	}
}

func file(header string, values int) []byte {
	return slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), []byte(header), make([]byte, values))
}

func entry(name, shape string, start, end int64) string {
	return fmt.Sprintf(`%q:{"dtype":"F32","shape":[%s],"data_offsets":[%d,%d]}`, name, shape, start, end)
}

func badFiles() map[string][]byte {
	one := func(shape string, start, end int64, values int) []byte {
		return file("{"+entry("a", shape, start, end)+"}", values)
	}
	return map[string][]byte{
		"not a safetensors file":   []byte("PK\x03\x04 and so on"),
		"the limit is":             append(binary.LittleEndian.AppendUint64(nil, math.MaxUint64), '{'),
		"its header needs 2 bytes": file("{}", 0)[:9],
		"unexpected EOF":           file(`{"a":`, 0),
		"goes on after its end":    file("{}{}", 0),
		"ends at byte 4000000000":  one("1000000000", 0, 4e9, 4),
		"needs 8 bytes":            one("2", 0, 4, 4),
		"too large":                one("2147483647,2147483647,2147483647", 0, 4, 4),
		"-1 is no size":            one("-1", 0, 4, 4),
		"more than 32 numbers":     one(strings.Repeat("1,", MaxRank)+"1", 0, 4, 4),
		"needs a number":           one("[[[[1]]]]", 0, 4, 4),
		"starts at byte 4":         one("1", 4, 8, 8),
		"4 bytes after its last":   one("1", 0, 4, 8),
		"must start at 4":          file("{"+entry("a", "1", 0, 4)+","+entry("b", "1", 0, 4)+"}", 4),
		`"a" comes twice`:          file("{"+entry("a", "1", 0, 4)+","+entry("a", "1", 4, 8)+"}", 8),
		"needs a dtype, a shape":   file(`{"a":{"dtype":"F32"}}`, 0),
		`has the dtype "F8_E4M3"`:  file(`{"a":{"dtype":"F8_E4M3","shape":[],"data_offsets":[0,1]}}`, 1),
		"needs a string":           file(`{"__metadata__":{"a":{}}}`, 0),
	}
}

func TestRefusesBadFiles(t *testing.T) {
	files := badFiles()
	var many strings.Builder
	for i := range MaxTensors + 1 {
		fmt.Fprintf(&many, `"%d":"",`, i)
	}
	files["more than the limit of 131072"] = file(`{"__metadata__":{`+many.String()+`"":""}}`, 0)
	for want, contents := range files {
		if _, err := readAll(contents, prim.Int64); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, want %q", err, want)
		}
	}
}

func TestWriteRefusesWhatCouldNotBeRead(t *testing.T) {
	number := prim.Scalar[float32](1)
	for _, tensors := range [][]Tensor{{{"a", number}, {"a", number}}, {{metadataKey, number}}, {{"\xff", number}}, {{"a", prim.Scalar("text")}}} {
		var written bytes.Buffer
		if err := Write(&written, tensors); err == nil || written.Len() > 0 {
			t.Errorf("%v: wrote %d bytes, %v", tensors, written.Len(), err)
		}
	}
}

// FuzzOpen requires that whatever is read is written and read again unchanged.
func FuzzOpen(f *testing.F) {
	f.Add(libraryFile(f))
	for _, contents := range badFiles() {
		f.Add(contents)
	}
	f.Fuzz(func(t *testing.T, contents []byte) {
		tensors, err := readAll(contents, prim.Int64)
		if err != nil {
			return
		}
		var written bytes.Buffer
		if err := Write(&written, tensors); err != nil {
			t.Fatal(err)
		}
		if again, err := readAll(written.Bytes(), prim.Int64); err != nil || !slices.EqualFunc(again, tensors, same) {
			t.Errorf("%v became %v, %v", tensors, again, err)
		}
	})
}
