package idx

import (
	"bytes"
	"compress/gzip"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/argali-ml/argali/internal/prim"
)

func fixture(tb testing.TB, name string) []byte {
	tb.Helper()
	content, err := os.ReadFile("testdata/" + name)
	if err != nil {
		tb.Fatal(err)
	}
	return content
}

func read(content []byte) (*prim.Array, error) {
	return Read(bytes.NewReader(content), int64(len(content)))
}

func TestReadsEveryType(t *testing.T) {
	types := map[string]prim.DType{"u1": prim.Uint8, "i1": prim.Int32, "i2": prim.Int32, "i4": prim.Int32, "f4": prim.Float32, "f8": prim.Float32}
	for code, dtype := range types {
		want := []float64{0, 1, 2, 100, 127, -100}
		if dtype == prim.Uint8 {
			want[5] = 200
		}
		for _, name := range []string{code + ".idx", code + ".idx.gz"} {
			array, err := read(fixture(t, name))
			if err != nil || !array.Type().Equal(prim.Type{DType: dtype, Shape: prim.Shape{2, 3}}) {
				t.Fatalf("%s: got %v, error %v", name, array, err)
			}
			for i, value := range want {
				if array.Float64(i) != value {
					t.Errorf("%s: value %d is %v, want %v", name, i, array.Float64(i), value)
				}
			}
		}
	}
}

func TestEveryTruncationIsReported(t *testing.T) {
	for _, name := range []string{"i2.idx", "i2.idx.gz"} {
		content := fixture(t, name)
		for n := 2; n < len(content); n++ {
			if _, err := read(content[:n]); err == nil || !strings.Contains(err.Error(), "truncated") {
				t.Errorf("the first %d bytes of %s: error %v", n, name, err)
			}
		}
	}
}

func TestBadFilesAreRefusedInLittleMemory(t *testing.T) {
	const terabyte = "\x00\x00\x08\x02\x00\x10\x00\x00\x00\x10\x00\x00abc"
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	if _, err := w.Write([]byte(terabyte)); err != nil || w.Close() != nil {
		t.Fatal("gzip failed:", err)
	}
	flipped := fixture(t, "u1.idx.gz")
	flipped[len(flipped)-6] ^= 1

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for content, want := range map[string]string{
		"":                                 "empty",
		"<html>":                           "not an IDX file",
		"\x00\x00\x07\x00":                 "0x07 is not one of",
		terabyte:                           "needs 1099511627776 bytes of values, and it has 3",
		zipped.String():                    "needs 1099511627776 bytes of values, and it has 3",
		string(flipped):                    "checksum",
		string(fixture(t, "u1.idx")) + "!": "goes on after",
		"\x00\x00\x08\x03" + strings.Repeat("\xff", 12): "too large",
	} {
		if _, err := read([]byte(content)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got error %v, want %q", content, err, want)
		}
	}
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 1<<20 {
		t.Errorf("refusing them took %d bytes", after.TotalAlloc-before.TotalAlloc)
	}
}

func FuzzRead(f *testing.F) {
	for _, name := range []string{"u1.idx", "f8.idx", "i2.idx.gz"} {
		f.Add(fixture(f, name))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		if array, err := read(content); err == nil && content[0] == 0 && array.Size() > len(content) {
			t.Errorf("%d bytes gave %v", len(content), array.Type())
		}
	})
}
