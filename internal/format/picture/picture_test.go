package picture

import (
	"bytes"
	"image"
	"image/color"
	"image/gif"
	"image/png"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func read(tb testing.TB, name string) []byte {
	tb.Helper()
	content, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		tb.Fatal(err)
	}
	return content
}

// fixtures lists the images that tools/fixtures/pictures.py wrote beside Pillow's pixels.
func fixtures(tb testing.TB) (names []string) {
	tb.Helper()
	paths, _ := filepath.Glob("testdata/*.rgba")
	for _, path := range paths {
		names = append(names, strings.TrimSuffix(filepath.Base(path), ".rgba"))
	}
	if len(names) == 0 {
		tb.Fatal("there are no fixtures")
	}
	return names
}

func pixels(t *testing.T, content []byte, channels int) (height, width int, values []float32) {
	t.Helper()
	p, err := Decode(content, 1<<20)
	if err != nil {
		t.Fatal(err)
	}
	height, width = p.Size()
	return height, width, p.Resample(Frame{Height: height, Width: width, Channels: channels, Interpolation: "bilinear"})
}

func TestPixelsAreThoseOfPillow(t *testing.T) {
	for _, name := range fixtures(t) {
		want, tolerance := read(t, name+".rgba"), 0.0
		if strings.HasSuffix(name, ".jpg") || strings.HasSuffix(name, ".webp") && name != "lossless.webp" {
			tolerance = 3 // decoders round differently
		}
		for _, channels := range []int{3, 4} {
			height, width, got := pixels(t, read(t, name), channels)
			if height != int(want[0]) || width != int(want[1]) {
				t.Fatalf("%s is %d by %d, want %v", name, height, width, want[:2])
			}
			worst := 0.0
			for i, value := range got {
				worst = max(worst, math.Abs(float64(value)-float64(want[2+i/channels*4+i%channels])))
			}
			if worst > tolerance {
				t.Errorf("%s with %d channels is off by %v", name, channels, worst)
			}
		}
		_, _, grey := pixels(t, read(t, name), 1)
		for i, value := range grey {
			p := want[2+4*i:]
			// A JPEG's own luma is taken, which colours out of gamut do not share.
			inGamut := slices.Min(p[:3]) > 0 && slices.Max(p[:3]) < 255
			if luma := 0.299*float64(p[0]) + 0.587*float64(p[1]) + 0.114*float64(p[2]); inGamut && math.Abs(float64(value)-luma) > tolerance+0.51 {
				t.Fatalf("%s: grey pixel %d is %v, want %v", name, i, value, luma)
			}
		}
	}
}

// Pillow writes neither of these.
func TestDeepColourAndASmallFirstFrame(t *testing.T) {
	var file bytes.Buffer
	deep := image.NewNRGBA64(image.Rect(0, 0, 1, 1))
	deep.SetNRGBA64(0, 0, color.NRGBA64{0x10ff, 0x2000, 0x3080, 0x00ff})
	if err := png.Encode(&file, deep); err != nil {
		t.Fatal(err)
	}
	if _, _, got := pixels(t, file.Bytes(), 4); !slices.Equal(got, []float32{16, 32, 48, 0}) {
		t.Errorf("16 bits give %v", got)
	}
	file.Reset()
	frame := image.NewPaletted(image.Rect(1, 1, 2, 2), color.Palette{color.White})
	if err := gif.EncodeAll(&file, &gif.GIF{Image: []*image.Paletted{frame}, Delay: []int{0}, Config: image.Config{Width: 3, Height: 2}}); err != nil {
		t.Fatal(err)
	}
	if _, _, got := pixels(t, file.Bytes(), 1); !slices.Equal(got, []float32{0, 0, 0, 0, 255, 0}) {
		t.Errorf("a frame inside the canvas gives %v", got)
	}
}

func TestATurnedPictureIsFramedAsAnUprightOne(t *testing.T) {
	for _, name := range fixtures(t) {
		if !strings.HasPrefix(name, "turned") {
			continue
		}
		turned, _ := Decode(read(t, name), 1<<20)
		height, width, values := pixels(t, read(t, name), 3)
		upright := &Picture{width: width, height: height, rows: func(int) rowReader {
			return func(y int) (row []uint8) {
				for _, value := range values[y*width*3:][:width*3] {
					row = append(row, uint8(value))
				}
				return row
			}
		}}
		for _, f := range []Frame{{2, 9, 3, "area", true, false}, {8, 3, 3, "bicubic", false, true}, {3, 2, 3, "nearest", false, false}} {
			if !slices.EqualFunc(turned.Resample(f), upright.Resample(f), func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-3 }) {
				t.Errorf("%s differs in the frame %v", name, f)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	refused := func(content []byte, maxPixels int, want string) {
		t.Helper()
		if _, err := Decode(content, maxPixels); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.12q: got error %v, want %q", content, err, want)
		}
	}
	for _, name := range []string{"420.jpg", "rgb.png", "frames.gif", "rgb.bmp", "lossy.webp", "lossless.webp"} {
		content := read(t, name)
		refused(content[:len(content)/3], 1<<20, "is damaged")
		refused(content[:len(content)-20], 19*11-1, "11 pixels high and 19 wide, above the limit of 208")
	}
	refused(nil, 1, "empty")
	refused([]byte("<html>"), 1, "not a JPEG, PNG")
	refused(read(t, "animated.webp"), 1<<20, "animated")
}

func FuzzDecode(f *testing.F) {
	for i, name := range fixtures(f) {
		f.Add(read(f, name), uint8(i))
	}
	f.Fuzz(func(t *testing.T, content []byte, choice uint8) {
		p, err := Decode(content, 1<<14)
		if err != nil {
			return
		}
		frame := Frame{5, 3, []int{1, 3, 4}[choice%3], Interpolations()[choice%8], choice%5 == 0, choice%5 == 1}
		if values := p.Resample(frame); len(values) != 15*frame.Channels || !(slices.Min(values) > -255 && slices.Max(values) < 510) {
			t.Errorf("got %v", values)
		}
	})
}
