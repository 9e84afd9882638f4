package hdf5

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"math"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// readable names the files that tools/fixtures/hdf5.py records with a listing.
var readable = []string{"weights", "values", "wide", "userblock"}

var refused = map[string]string{
	"chunked":      `"/a/b": unsupported feature: chunked data`,
	"compressed":   `"/a/b": unsupported feature: compressed`,
	"unwritten":    `"/a/b": unsupported feature: a dataset whose 4398046511104 bytes were never written`,
	"external":     `"/a/b": unsupported feature: data kept in an external file`,
	"compound":     `"/a/b": unsupported feature: 16-byte compound elements`,
	"enum":         `"/a/b": unsupported feature: 1-byte enumerated elements`,
	"opaque":       `"/a/b": unsupported feature: opaque elements without`,
	"softlink":     `"/a/b": unsupported feature: a soft or external link`,
	"externallink": `"/a/b": unsupported feature: a soft or external link`,
	"namedtype":    `"/a/b": unsupported feature: an object that is neither`,
	"sharedtype":   `"/a/b": unsupported feature: a named or shared datatype`,
	"virtual":      `"/a/b": unsupported feature: a virtual dataset`,
	"cycle":        `"/a/b": unsupported feature: a second hard link`,
	"bomb":         `/a/a/b": unsupported feature: a second hard link`,
	"dense":        `"/a": unsupported feature: dense link storage`,
	"deep":         `groups nest more than 256 deep`,
	"ordered":      `"/a": unsupported feature: a version 2 object header`,
	"latest":       `superblock: unsupported feature: version 3`,
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func fixture(tb testing.TB, name string) []byte {
	tb.Helper()
	packed, err := os.ReadFile("testdata/" + name + ".gz")
	must(tb, err)
	r, err := gzip.NewReader(bytes.NewReader(packed))
	must(tb, err)
	data, err := io.ReadAll(r)
	must(tb, err)
	return data
}

func decode(t *testing.T, file []byte) *Group {
	t.Helper()
	root, err := Decode(file)
	must(t, err)
	return root
}

// listing mirrors the function of that name in tools/fixtures/hdf5.py.
func listing(g *Group, path string) []string {
	lines := []string{path}
	for name, value := range g.Attributes {
		lines = append(lines, fmt.Sprintf("%s@%s %x", path, name, value))
	}
	for name, child := range g.Groups {
		lines = append(lines, listing(child, path+name+"/")...)
	}
	for name, d := range g.Datasets {
		var texts []string
		for _, s := range d.Strings {
			texts = append(texts, hex.EncodeToString([]byte(s)))
		}
		lines = append(lines, fmt.Sprintf("%s%s %v %v %x%s", path, name, d.Type, d.Shape, d.Data, strings.Join(texts, ",")))
	}
	slices.Sort(lines)
	return lines
}

func expectListing(t *testing.T, root *Group, want []string) {
	t.Helper()
	got := listing(root, "/")
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("got  %.200s\nwant %.200s", got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("got %d objects and attributes, want %d", len(got), len(want))
	}
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
		t.Errorf("got %v, want one line with %q", err, want)
	}
}

func allocatedBy(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestDecodeAgreesWithH5py(t *testing.T) {
	for _, name := range readable {
		t.Run(name, func(t *testing.T) {
			file := fixture(t, name+".h5")
			expectListing(t, decode(t, file), strings.Split(string(fixture(t, name+".txt")), "\n"))
			if !bytes.Equal(file, fixture(t, name+".h5")) {
				t.Error("Decode changed its input")
			}
		})
	}
}

func TestDecodeRefusesFeaturesByName(t *testing.T) {
	for name, want := range refused {
		_, err := Decode(fixture(t, "refused/"+name+".h5"))
		if name == "unwritten" && math.MaxInt == math.MaxInt32 {
			want = "has an axis of size"
		}
		expectError(t, err, want)
	}
}

func TestForeignAndTruncatedFiles(t *testing.T) {
	for _, file := range []string{"", "PK\x03\x04", strings.Repeat("<html>\n", 999)} {
		_, err := Decode([]byte(file))
		expectError(t, err, "not an HDF5 file")
	}
	for name, start := range map[string]int{"weights.h5": 0, "userblock.h5": 1024} {
		file := fixture(t, name)
		for size := start + len(signature); size < len(file); size++ {
			_, err := Decode(file[:size])
			expectError(t, err, "is truncated")
		}
	}
}

func TestDamageIsRefusedInLittleMemory(t *testing.T) {
	const big = 1 << 20
	root := &Group{}
	root.Set("a", &Dataset{Type: Uint8, Shape: []int{big}, Data: make([]byte, big)})
	root.Set("b", &Dataset{Type: Uint8, Shape: []int{7}, Data: make([]byte, 7)})
	root.Set("c", &Dataset{Type: String, Shape: []int{99}, Strings: append([]string{strings.Repeat("x", big/8)}, make([]string, 98)...)})
	sound := encode(t, root)
	at := func(pattern builder) int { return bytes.Index(sound, pattern) }
	tree, leaf, heap := at(builder("TREE")), at(builder("SNOD")), at(builder("GCOL"))
	axis, layout := at(dataspace([]int{7}))+8, at(builder{}.size(7).zeros(6).text("GCOL"))-8
	references, first := len(sound)-99*stringValueSize, superblockSize+headerSize
	dataOfA := binary.LittleEndian.Uint64(sound[layout:]) - big

	type patches map[int]builder
	for want, damage := range map[string]patches{
		"has an axis of size":                 {axis: builder{}.u64(1 << 63)},
		"shape and type need 1073741824":      {axis: builder{}.u64(1 << 30)},
		"has 200 axes":                        {axis - 7: {200}},
		"lies beyond the end":                 {layout: builder{}.u64(undefined - 3)},
		"earlier parts overlap":               {axis: builder{}.size(big), layout: builder{}.u64(dataOfA + 1).size(big)},
		fmt.Sprint("B-tree node at ", tree):   {tree + 5: {1}, tree + 32: builder{}.size(tree)},
		"a name outside its heap":             {leaf + 8: builder{}.u64(undefined)},
		"two objects have this name":          {leaf + 8 + symbolSize: builder{}.u64(8)},
		`the name "" is not allowed`:          {leaf + 8: builder{}.u64(0)},
		"global heap is cut short":            {heap + 24: builder{}.u64(undefined)},
		"is not in the global heap":           {references + 12: builder{}.u32(999)},
		"strings together are larger":         {references: bytes.Repeat(sound[references:][:stringValueSize], 99)},
		"object header at 112 is referred to": {first: builder{}.u16(messageContinuation).u16(16).u32(0).size(first).size(24)},
		"its root is not a group":             {64: builder{}.size(superblockSize)},
		"4-byte addresses":                    {13: {4}},
	} {
		file := slices.Clone(sound)
		for offset, patch := range damage {
			copy(file[offset:], patch)
		}
		var err error
		if used := allocatedBy(func() { _, err = Decode(file) }); used > 2*big {
			t.Errorf("%s: allocated %d bytes", want, used)
		}
		expectError(t, err, want)
	}
}

// survive checks that a file is refused in one line, or else can be copied.
func survive(t *testing.T, file []byte) {
	t.Helper()
	root, err := Decode(file)
	if err != nil {
		expectError(t, err, "HDF5")
		return
	}
	var copied bytes.Buffer
	if err := Encode(&copied, root); err != nil {
		// Only strings of fixed length can hold a NUL, or be short enough for such a shape.
		if !strings.Contains(err.Error(), "no NUL byte") {
			expectError(t, err, "is too large")
		}
		return
	}
	expectListing(t, decode(t, copied.Bytes()), listing(root, "/"))
}

func TestEveryDamagedByte(t *testing.T) {
	file := fixture(t, "weights.h5")
	for i, sound := range file {
		if bytes.Count(file[max(0, i-8):i+1], []byte{0}) == 9 {
			continue // unused capacity
		}
		for _, flip := range []byte{0x01, 0xff} {
			file[i] = sound ^ flip
			survive(t, file)
		}
		file[i] = sound
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(fixture(f, "weights.h5"))
	f.Add(fixture(f, "encoded/weights.h5"))
	for _, name := range []string{"chunked", "enum", "externallink", "cycle"} {
		f.Add(fixture(f, "refused/"+name+".h5"))
	}
	f.Fuzz(survive)
}
