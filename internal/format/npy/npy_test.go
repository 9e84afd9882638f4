package npy

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/internal/prim"
)

var update = flag.Bool("update", false, "rewrite testdata/written.npz, for tools/fixtures/npy.py to check")

func fixture(tb testing.TB, name string) []byte {
	tb.Helper()
	content, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		tb.Fatal(err)
	}
	return content
}

func read(content []byte) (*prim.Array, error) {
	return Read(bytes.NewReader(content), int64(len(content)))
}

func readArchive(content []byte) ([]Entry, error) {
	return ReadArchive(bytes.NewReader(content), int64(len(content)))
}

// A description is an array as tools/fixtures/npy.py records it.
type description struct {
	Type, Hex string
	Strings   []string
}

func describe(a *prim.Array) description {
	d := description{Type: a.Type().String(), Hex: fmt.Sprintf("%x", a.Bytes())}
	if a.DType() == prim.String {
		d.Strings = prim.Values[string](a)
	}
	return d
}

func (d description) equal(other description) bool {
	return d.Type == other.Type && d.Hex == other.Hex && slices.Equal(d.Strings, other.Strings)
}

func TestReadsWhatNumPyWrote(t *testing.T) {
	var expected map[string]description
	if err := json.Unmarshal(fixture(t, "expected.json"), &expected); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"stored.npz", "deflated.npz", "zip64.npz"} {
		entries, err := readArchive(fixture(t, name))
		if err != nil || len(entries) != len(expected) {
			t.Fatalf("%s: %d arrays, want %d; error %v", name, len(entries), len(expected), err)
		}
		for _, entry := range entries {
			if got, want := describe(entry.Array), expected[entry.Name]; !got.equal(want) {
				t.Errorf("%s, %s: got %q, want %q", name, entry.Name, got, want)
			}
		}
	}
	for _, name := range []string{"version1.npy", "version2.npy", "version3.npy"} {
		if array, err := read(fixture(t, name)); err != nil || !describe(array).equal(expected["little_f4"]) {
			t.Errorf("%s: got %v, error %v", name, array, err)
		}
	}
}

func TestWriteArchiveGivesTheFileThatNumPyChecked(t *testing.T) {
	entries, err := readArchive(fixture(t, "stored.npz"))
	if err != nil {
		t.Fatal(err)
	}
	entries = append(entries, Entry{"not_utf8", prim.Wrap([]string{"\xff\xfe", "ok"}, prim.Shape{2})})
	var file bytes.Buffer
	if err := WriteArchive(&file, entries); err != nil {
		t.Fatal(err)
	}
	if *update {
		if err := os.WriteFile("testdata/written.npz", file.Bytes(), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if !bytes.Equal(file.Bytes(), fixture(t, "written.npz")) {
		t.Error("the archive differs from testdata/written.npz")
	}
}

func TestWriteRefusesWhatWouldBeLost(t *testing.T) {
	wantError(t, Write(io.Discard, prim.Scalar("a\x00")), "zero byte")
}

func TestEveryHalfFloat(t *testing.T) {
	for half := range uint32(1 << 16) {
		exponent, fraction := int(half>>10&31), float64(half&1023)
		want := math.Ldexp(1024+fraction, exponent-25)
		switch {
		case exponent == 0:
			want = math.Ldexp(fraction, -24)
		case exponent == 31 && fraction == 0:
			want = math.Inf(1)
		case exponent == 31:
			want = math.NaN()
		}
		want = math.Copysign(want, 0.5-float64(half>>15))
		if got := float64(fromHalf(half)); cmp.Compare(got, want) != 0 {
			t.Fatalf("%#04x: got %v, want %v", half, got, want)
		}
	}
}

func withHeader(text string, values ...byte) []byte {
	file := binary.LittleEndian.AppendUint16([]byte(magic+"\x01\x00"), uint16(len(text)))
	return slices.Concat(file, []byte(text), values)
}

func withShape(descr, shape string, values ...byte) []byte {
	return withHeader(fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': %s, }\n", descr, shape), values...)
}

func TestReadsHeadersOfOtherWriters(t *testing.T) {
	array, err := read(withHeader(`{"shape":(1L,2L),"fortran_order":False,"descr":"b1"}`, 0, 7))
	if err != nil || !describe(array).equal(description{Type: "bool(1, 2)", Hex: "0001"}) {
		t.Errorf("got %v, error %v", array, err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "\n") {
		t.Errorf("got error %v, want one line with %q", err, part)
	}
}

func allocated(f func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

// zipped returns an archive of one entry. If claim is not 0, the entry is stored and says that it has that size.
func zipped(t *testing.T, name string, content []byte, claim uint64) []byte {
	t.Helper()
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	create, header := archive.CreateHeader, zip.FileHeader{Name: name, Method: zip.Deflate}
	if claim != 0 {
		create, header = archive.CreateRaw, zip.FileHeader{Name: name, CompressedSize64: claim, UncompressedSize64: claim}
	}
	entry, err := create(&header)
	if err == nil {
		_, err = entry.Write(content)
	}
	if err != nil || archive.Close() != nil {
		t.Fatal("the archive cannot be written:", err)
	}
	return file.Bytes()
}

func TestBadFilesAreRefusedInLittleMemory(t *testing.T) {
	terabytes := withShape("<f4", "(1000000, 1000000)", 1, 2, 3, 4)
	flipped := fixture(t, "stored.npz")
	flipped[bytes.Index(flipped, []byte(magic))+130] ^= 1
	// In the directory, the method lies 10 bytes into an entry, and the unpacked size 24.
	bomb := zipped(t, "x.npy", make([]byte, 3e5), 3e5)
	entry := bomb[bytes.LastIndex(bomb, []byte("PK\x01\x02")):]
	entry[10] = byte(zip.Deflate)
	binary.LittleEndian.PutUint32(entry[24:], 3e8)
	arrays := []struct {
		want    string
		content []byte
	}{
		{"pickled", fixture(t, "object.npy")},
		{"structured", fixture(t, "structured.npy")},
		{`not "<c8"`, fixture(t, "complex.npy")},
		{`not "<M8[s]"`, fixture(t, "date.npy")},
		{"value 1 is too large for int64", fixture(t, "uint64.npy")},
		{"zip archive", fixture(t, "stored.npz")},
		{"empty", nil},
		{"not a .npy file", []byte("age,plan\n")},
		{"not 4.0", []byte(magic + "\x04\x00")},
		{"claims 4294967295 bytes", []byte(magic + "\x02\x00\xff\xff\xff\xff")},
		{"needs 4000000000000 bytes of values, and it has 4", terabytes},
		{"truncated", withShape("<U99999999", "(1,)")},
		{"too large", withShape("<f4", "(4294967296, 4294967296)")},
		{"too large", withShape("<f4", "(1000000000000, 0)")},
		{`not "<U0"`, withShape("<U0", "(1000000000,)")},
		{"not a shape", withShape("<f4", "(-1,)")},
		{"not valid Unicode", withShape("<U1", "()", 0, 0xd8, 0, 0)},
		{"goes on after", withShape("|u1", "(1,)", 1, 2)},
		{"damaged", withHeader("{'descr': '<f4', 'shape': ()}")},
	}
	archives := []struct {
		want    string
		content []byte
	}{
		{"empty", nil},
		{"not an .npz file", []byte("<html></html>")},
		{"it is a .npy file", terabytes},
		{`holds "config.json"`, zipped(t, "config.json", []byte("{}"), 0)},
		{`array "x": it is truncated`, zipped(t, "x.npy", terabytes, 0)},
		{"reaches beyond", zipped(t, "x.npy", terabytes, 5e12)},
		{"checksum", flipped},
		{"out of the archive", zipped(t, "../x.npy", terabytes, 0)},
		{"unpacks to more than", bomb},
	}
	used := allocated(func() {
		for _, c := range arrays {
			_, err := read(c.content)
			wantError(t, err, c.want)
			_, err = Read(bytes.NewReader(c.content), UnknownSize)
			wantError(t, err, c.want)
		}
		for _, c := range archives {
			_, err := readArchive(c.content)
			wantError(t, err, c.want)
		}
	})
	if used > 4<<20 {
		t.Errorf("refusing them took %d bytes", used)
	}
}

func TestEveryTruncationIsReported(t *testing.T) {
	array, archive := fixture(t, "version2.npy"), fixture(t, "deflated.npz")
	for n := 1; n < len(array); n++ {
		_, err := read(array[:n])
		wantError(t, err, "truncated")
	}
	for n := 2; n < len(archive); n++ {
		_, err := readArchive(archive[:n])
		wantError(t, err, "truncated")
	}
}

func TestLargeArrays(t *testing.T) {
	const count = 1 << 20
	want := prim.NewArray(prim.Float32, prim.Shape{count})
	wide := withShape(">f8", fmt.Sprintf("(%d,)", count))
	for i := range count {
		want.Floats()[i] = float32(i)
		wide = binary.BigEndian.AppendUint64(wide, math.Float64bits(float64(i)))
	}
	got, err := Read(bytes.NewReader(wide), UnknownSize)
	if err != nil || !slices.Equal(got.Floats(), want.Floats()) {
		t.Errorf("converted from a stream, the values differ; error %v", err)
	}
	var file bytes.Buffer
	if err := WriteArchive(&file, []Entry{{"x", want}}); err != nil {
		t.Fatal(err)
	}
	var entries []Entry
	used := allocated(func() { entries, err = readArchive(file.Bytes()) })
	if err != nil || !slices.Equal(entries[0].Array.Floats(), want.Floats()) {
		t.Errorf("read from an archive, the values differ; error %v", err)
	}
	if used > 4*count+128<<10 {
		t.Errorf("a stored array of %d bytes took %d to read", 4*count, used)
	}
}

func FuzzRead(f *testing.F) {
	for _, name := range []string{"version1.npy", "version3.npy", "uint64.npy", "structured.npy"} {
		f.Add(fixture(f, name))
	}
	f.Add(withHeader("{'descr':'>U1','fortran_order':True,'shape':(2,1)}", 0, 0, 0, 65, 0, 0, 0, 0))
	f.Fuzz(func(t *testing.T, content []byte) {
		array, err := read(content)
		if _, streamed := Read(bytes.NewReader(content), UnknownSize); (err == nil) != (streamed == nil) {
			t.Fatalf("as a file: %v; as a stream: %v", err, streamed)
		}
		if err != nil {
			return
		}
		var file bytes.Buffer
		if err := Write(&file, array); err != nil {
			t.Fatal(err)
		}
		if again, err := read(file.Bytes()); err != nil || !describe(again).equal(describe(array)) {
			t.Fatalf("written and read again, the array differs; error %v", err)
		}
	})
}

func FuzzReadArchive(f *testing.F) {
	for _, name := range []string{"stored.npz", "deflated.npz", "zip64.npz"} {
		f.Add(fixture(f, name))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		if _, err := readArchive(content); err != nil {
			wantError(t, err, "")
		}
	})
}
