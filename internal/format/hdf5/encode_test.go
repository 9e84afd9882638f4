package hdf5

import (
	"bytes"
	"compress/gzip"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite testdata/encoded; then run tools/fixtures/hdf5.py check")

func encode(t *testing.T, root *Group) []byte {
	t.Helper()
	var file bytes.Buffer
	must(t, Encode(&file, root))
	return file.Bytes()
}

// The golden files are bytes that h5py has read and edited.
func TestEncodeGolden(t *testing.T) {
	for _, name := range readable {
		file := encode(t, decode(t, fixture(t, name+".h5")))
		if *update {
			var packed bytes.Buffer
			w := gzip.NewWriter(&packed)
			_, err := w.Write(file)
			must(t, errors.Join(err, w.Close(), os.MkdirAll("testdata/encoded", 0o777)))
			must(t, os.WriteFile("testdata/encoded/"+name+".h5.gz", packed.Bytes(), 0o666))
		}
		if !bytes.Equal(file, fixture(t, "encoded/"+name+".h5")) {
			t.Errorf("%s differs from the file that h5py accepted", name)
		}
	}
}

func randomDataset(r *rand.Rand) *Dataset {
	d, count := &Dataset{Type: Float16 + Type(r.IntN(int(String)))}, 1
	for range r.IntN(4) {
		n := r.IntN(4)
		d.Shape, count = append(d.Shape, n), count*n
	}
	for range count * d.Type.Size() {
		d.Data = append(d.Data, byte(r.Uint32()))
		if d.Type == Bool {
			d.Data[len(d.Data)-1] &= 1
		}
	}
	for d.Type == String && len(d.Strings) < count {
		d.Strings = append(d.Strings, strings.Repeat("é", r.IntN(1<<r.IntN(13))))
	}
	return d
}

// randomTree returns a group with so many children.
func randomTree(r *rand.Rand, children int) *Group {
	root := &Group{}
	for i := range children {
		if name := strconv.Itoa(i); r.IntN(8) > 0 {
			root.Set(name, randomDataset(r))
		} else {
			root.Create(name + "/größe").Attributes = map[string]string{"name": name, "empty": ""}
		}
	}
	return root
}

func TestRoundTripAtEachTreeHeight(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, children := range []int{0, 1, 8, 9, 256, 257, 8192, 8193} {
		root := randomTree(r, children)
		expectListing(t, decode(t, encode(t, root)), listing(root, "/"))
	}
}

func TestArraysAreNotCopied(t *testing.T) {
	const size = 8 << 20
	root := &Group{}
	root.Set("a", &Dataset{Type: Uint8, Shape: []int{3}, Data: make([]byte, 3)})
	root.Set("b", &Dataset{Type: Float32, Shape: []int{size / 4}, Data: make([]byte, size)})
	file := encode(t, root)
	used := allocatedBy(func() {
		must(t, Encode(io.Discard, root))
		root = decode(t, file)
	})
	if used > size/8 || len(file)%8 != 0 {
		t.Errorf("allocated %d bytes for an array at %d", used, len(file)-size)
	}
	if a := root.Datasets["a"].Data; cap(a) != len(a) {
		t.Error("appending to one array would overwrite the next")
	}
}

func TestEncodeRefusesBeforeWriting(t *testing.T) {
	with := func(d *Dataset) *Group { return &Group{Datasets: map[string]*Dataset{"a": d}} }
	loop, clash := &Group{}, with(&Dataset{})
	loop.Groups = map[string]*Group{"a": loop}
	clash.Create("a")
	for want, root := range map[string]*Group{
		`"/": the group is nil`:          nil,
		`"/a": the dataset is nil`:       with(nil),
		"Type(0) is not an element type": with(&Dataset{}),
		"needs 8 bytes and 0 strings":    with(&Dataset{Type: Float32, Shape: []int{2}, Data: make([]byte, 7)}),
		"needs 0 bytes and 1 strings":    with(&Dataset{Type: String}),
		"negative size":                  with(&Dataset{Type: Int8, Shape: []int{-1}}),
		"is too large":                   with(&Dataset{Type: Int8, Shape: []int{0, math.MaxInt, 2}}),
		"33 axes":                        with(&Dataset{Type: Int8, Shape: make([]int, 33)}),
		"index 0 is 2, not 0 or 1":       with(&Dataset{Type: Bool, Data: []byte{2}}),
		"no NUL byte":                    with(&Dataset{Type: String, Strings: []string{"a\x00"}}),
		`the name "a/b" is not allowed`:  {Groups: map[string]*Group{"a/b": {}}},
		`attribute "": `:                 {Attributes: map[string]string{"": "x"}},
		"both have this name":            clash,
		"more than 256 deep":             loop,
	} {
		var file bytes.Buffer
		expectError(t, Encode(&file, root), want)
		if file.Len() > 0 {
			t.Errorf("%s: wrote %d bytes first", want, file.Len())
		}
	}
}

func TestEncodeReportsWriteFailure(t *testing.T) {
	r, w := io.Pipe()
	must(t, r.Close())
	if err := Encode(w, &Group{}); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v, want the writer's error", err)
	}
}

func TestPaths(t *testing.T) {
	var root Group
	made := root.Create("a/b")
	if root.Group("/a//b/") != made || root.Create("a").Create("b") != made || root.Group("") != &root {
		t.Error("one path led to two groups")
	}
	if root.Group("a/x/y") != nil || root.Group("x").Group("y") != nil {
		t.Error("an absent path led to a group")
	}
}

func Example() {
	var root Group
	root.Create("layers/dense/vars").Set("0", &Dataset{Type: Int8, Shape: []int{2, 2}, Data: []byte{1, 2, 3, 4}})
	var file bytes.Buffer
	if err := Encode(&file, &root); err != nil {
		panic(err)
	}
	loaded, err := Decode(file.Bytes())
	if err != nil {
		panic(err)
	}
	kernel := loaded.Group("layers/dense/vars").Datasets["0"]
	fmt.Printf("%v %v %d\n", kernel.Type, kernel.Shape, kernel.Data)
	// Output: int8 [2 2] [1 2 3 4]
}
