// Package picture decodes JPEG, PNG, GIF, BMP and WebP files, and resamples them upright.
package picture

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"slices"

	"golang.org/x/image/bmp"
	"golang.org/x/image/webp"
)

// A Picture is a decoded image, as it was stored.
type Picture struct {
	width, height int
	orientation   orientation
	// rows makes a reader of rows of 1, 3 or 4 channels.
	rows func(channels int) rowReader
}

// Size returns the height and the width of the picture when it is upright.
func (p *Picture) Size() (height, width int) {
	if p.orientation.transposed {
		return p.width, p.height
	}
	return p.height, p.width
}

type format struct {
	name, magic string
	header      func(io.Reader) (image.Config, error)
	decode      func(io.Reader) (image.Image, error)
	// exif returns the file's EXIF block, or nil.
	exif func(content []byte) []byte
}

func noEXIF([]byte) []byte { return nil }

var formats = []format{
	{"JPEG", "\xff\xd8", jpeg.DecodeConfig, jpeg.Decode, jpegEXIF},
	{"PNG", "\x89PNG", png.DecodeConfig, png.Decode, pngEXIF},
	{"GIF", "GIF8", gif.DecodeConfig, gif.Decode, noEXIF},
	{"BMP", "BM", bmp.DecodeConfig, bmp.Decode, noEXIF},
	{"WebP", "RIFF", webp.DecodeConfig, webp.Decode, func(content []byte) []byte { return webpChunk(content, "EXIF") }},
}

// Decode returns the picture in a file, whose content shows its format. Of a GIF it takes the first
// frame. One whose header states more than maxPixels is refused before any is decoded.
func Decode(content []byte, maxPixels int) (*Picture, error) {
	at := slices.IndexFunc(formats, func(f format) bool { return bytes.HasPrefix(content, []byte(f.magic)) })
	switch {
	case len(content) == 0:
		return nil, errors.New("the image is empty")
	case at < 0:
		return nil, errors.New("it is not a JPEG, PNG, GIF, BMP or WebP image")
	case formats[at].name == "WebP" && webpChunk(content, "ANIM") != nil:
		return nil, errors.New("it is an animated WebP, and only still ones are read")
	}
	f := formats[at]
	header, err := guarded(f, f.header, content)
	switch {
	case err != nil:
		return nil, err
	case header.Width < 1 || header.Height < 1:
		return nil, fmt.Errorf("the %s has no pixels", f.name)
	case header.Width > maxPixels/header.Height:
		return nil, fmt.Errorf("the %s is %d pixels high and %d wide, above the limit of %d pixels (max_pixels)",
			f.name, header.Height, header.Width, maxPixels)
	}
	decoded, err := guarded(f, f.decode, content)
	if err != nil {
		return nil, err
	}
	rows := func(channels int) rowReader { return rowsOf(decoded, header.Width, channels, f.name == "WebP") }
	return &Picture{width: header.Width, height: header.Height, orientation: orientationIn(f.exif(content)), rows: rows}, nil
}

// guarded runs a decoder, which is other people's code on anybody's bytes.
func guarded[T any](f format, decode func(io.Reader) (T, error), content []byte) (result T, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			err = fmt.Errorf("the %s is damaged, or of a kind that is not read: %w", f.name, err)
		}
	}()
	return decode(bytes.NewReader(content))
}
