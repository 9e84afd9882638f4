package data

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
)

func TestImagesAreResizedAsKerasDoes(t *testing.T) {
	var records []struct {
		Options ImageOptions
		Values  []float64
	}
	text, _ := os.ReadFile("testdata/images.json")
	file, _ := os.ReadFile("../internal/format/picture/testdata/rgba.png")
	if err := json.Unmarshal(text, &records); err != nil || len(records) == 0 {
		t.Fatal("no records: ", err)
	}
	for _, r := range records {
		got, err := DecodeImage(bytes.NewReader(file), r.Options)
		if err != nil {
			t.Fatal(err)
		}
		tolerance := 0.01
		switch {
		case r.Options.Interpolation == "bicubic": // TensorFlow looks its weights up in a table of 1,024
			tolerance = 0.1
		case r.Options.ColorMode == "grayscale": // libpng rounds down
			tolerance = 1.01
		}
		if !slices.EqualFunc(raw(got).Floats(), r.Values, func(a float32, b float64) bool { return math.Abs(float64(a)-b) < tolerance }) {
			t.Errorf("%+v: got %v, want %v", r.Options, raw(got).Floats(), r.Values)
		}
	}
}

// greyFiles returns images of one pixel, whose value is their position among the names.
func greyFiles(names ...string) fstest.MapFS {
	files := fstest.MapFS{}
	for i, name := range names {
		var file bytes.Buffer
		_ = png.Encode(&file, &image.Gray{Pix: []uint8{uint8(i)}, Stride: 1, Rect: image.Rect(0, 0, 1, 1)})
		files[name] = &fstest.MapFile{Data: file.Bytes()}
	}
	return files
}

var onePixel = ImageOptions{ImageSize: []int{1}, ColorMode: "grayscale"}

// flattened spells the values of each element, or the error.
func flattened(t *testing.T, d Dataset[Example]) string {
	t.Helper()
	var rows []string
	for example, err := range d.All(t.Context()) {
		if err != nil {
			return err.Error()
		}
		row := ""
		for _, c := range example.Columns {
			row += fmt.Sprint(valuesOf(raw(c.Values)))
		}
		rows = append(rows, row)
	}
	return strings.Join(rows, " ")
}

func TestImageFolders(t *testing.T) {
	files := greyFiles("pets/dog/b.JPG", "pets/cat/deep/c.png", "pets/cat/a.png",
		"pets/cat/._a.png", "pets/.cache/d.png", "pets/__MACOSX/e.png", "pets/dog/Thumbs.db",
		"three/a/1.png", "three/b/1.png", "three/c/1.png", "three/c/2.heic", "broken/a/1.png", "hollow/a/notes.txt")
	files["broken/a/2.png"] = &fstest.MapFile{Data: files["broken/a/1.png"].Data[:40]}
	for _, c := range []struct {
		path    string
		options ImageFolderOptions
		want    string
	}{
		{"pets", ImageFolderOptions{}, "[2][0] [1][0] [0][1]"},
		{"pets", ImageFolderOptions{LabelMode: "name"}, "[2][cat] [1][cat] [0][dog]"},
		{"pets", ImageFolderOptions{LabelMode: "categorical", ClassNames: []string{"dog", "cat"}}, "[0][1 0] [2][0 1] [1][0 1]"},
		{"pets", ImageFolderOptions{LabelMode: "none"}, "[2] [1] [0]"},
		{"pets/cat/a.png", ImageFolderOptions{LabelMode: "none"}, "[2]"},
		{"three", ImageFolderOptions{LabelMode: "binary", ClassNames: []string{"b", "a"}}, "[8][0] [7][1]"},
		{"three", ImageFolderOptions{SkipOtherFormats: true}, "[7][0] [8][1] [9][2]"},
		{"three", ImageFolderOptions{}, "three/c/2.heic: images of this format are not read"},
		{"three", ImageFolderOptions{LabelMode: "binary", SkipOtherFormats: true}, `three: the label_mode "binary" needs 2 classes, not 3`},
		{"pets", ImageFolderOptions{ClassNames: []string{"cats"}}, `pets: it has no folder for "cats"`},
		{"pets", ImageFolderOptions{ClassNames: []string{"cat", "cat"}}, `data: class_names has "cat" twice`},
		{"pets", ImageFolderOptions{LabelMode: "sparse"}, "data: label_mode must be"},
		{"broken", ImageFolderOptions{}, "broken/a/2.png: the PNG is damaged"},
		{"hollow", ImageFolderOptions{}, "hollow/a: the folder of this class has no images"},
		{"hollow", ImageFolderOptions{LabelMode: "none"}, "hollow: it has no images"},
		{"pets/dog", ImageFolderOptions{}, "pets/dog: it has no folders"},
		{"absent", ImageFolderOptions{LabelMode: "none"}, "absent: file does not exist"},
	} {
		c.options.FS, c.options.Image = files, onePixel
		if got := flattened(t, ImageFolder(c.path, c.options)); got != c.want && (c.want[0] == '[' || !strings.HasPrefix(got, c.want)) {
			t.Errorf("%s: got %s, want %s", c.path, got, c.want)
		}
	}
	for want, options := range map[string]ImageOptions{
		"image_size": {ImageSize: []int{3, 0}}, "color_mode": {ColorMode: "grey"}, "interpolation": {Interpolation: "cubic"},
		"exclude": {CropToAspectRatio: true, PadToAspectRatio: true}, "max_pixels": {MaxPixels: -1},
	} {
		wantError(t, ImageFolder("pets", ImageFolderOptions{FS: files, Image: options}).Err(), want)
	}
}

type watchedFS struct {
	fs.FS
	opened atomic.Int32
}

func (w *watchedFS) Open(name string) (fs.File, error) {
	if strings.HasSuffix(name, ".png") {
		w.opened.Add(1)
	}
	return w.FS.Open(name)
}

func TestShuffleAndSplitDecodeNoImage(t *testing.T) {
	var paths []string
	for i := range 40 {
		paths = append(paths, fmt.Sprintf("all/%c/%02d.png", 'a'+i/30, i))
	}
	files := &watchedFS{FS: greyFiles(paths...)}
	all := ImageFolder("all", ImageFolderOptions{FS: files, Image: onePixel}).Shuffle(math.MaxInt)
	_, held := Split(all, 0.2, SplitOptions[Example]{Stratify: ByColumn("y")})
	got := flattened(t, held)
	if opened := files.opened.Load(); opened != 8 || strings.Count(got, "][1]") != 2 || !slices.Equal(held.ClassNames(), []string{"a", "b"}) {
		t.Errorf("opened %d images for %s, of the classes %q", opened, got, held.ClassNames())
	}
	// Any other function may look at the pixels, and so gets them.
	_, held = Split(all, 0.2, SplitOptions[Example]{Stratify: func(e Example) (string, error) { return fmt.Sprint(raw(e.Get("x")).Floats()[0] < 30), nil }})
	if again := flattened(t, held); again != got {
		t.Errorf("got %s, want %s", again, got)
	}
}
