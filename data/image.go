package data

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/format/picture"
	"github.com/argali-ml/argali/internal/prim"
)

// ImageOptions say what an image is decoded to. All but MaxPixels are arguments of Keras's
// image_dataset_from_directory.
type ImageOptions struct {
	// ImageSize is the height and the width, or one length for both. Nil means 256 by 256.
	ImageSize []int
	// ColorMode is "rgb", the default, "grayscale" or "rgba". Without "rgba", alpha is dropped.
	ColorMode string
	// Interpolation is "bilinear", the default, "nearest", "bicubic", "area", "lanczos3", "lanczos5",
	// "gaussian" or "mitchellcubic".
	Interpolation string
	// CropToAspectRatio cuts off two sides, and PadToAspectRatio adds zeros at two, where the image
	// would otherwise be stretched.
	CropToAspectRatio, PadToAspectRatio bool
	// MaxPixels refuses an image whose header states more. 0 means 268,435,456, which is 16,384 squared.
	MaxPixels int

	_ [0]func()
}

const (
	defaultMaxPixels = 1 << 28
	maxImageFile     = 1 << 30
)

var channelsOfMode = map[string]int{"grayscale": 1, "rgb": 3, "rgba": 4}

// An imageDecoder is options that have been checked.
type imageDecoder struct {
	frame     picture.Frame
	maxPixels int
}

func (o ImageOptions) decoder() (imageDecoder, error) {
	size := o.ImageSize
	if len(size) == 0 {
		size = []int{256}
	}
	f := picture.Frame{
		Height: size[0], Width: size[len(size)-1], Channels: channelsOfMode[cmp.Or(o.ColorMode, "rgb")],
		Interpolation: cmp.Or(o.Interpolation, "bilinear"), Crop: o.CropToAspectRatio, Pad: o.PadToAspectRatio,
	}
	var err error
	switch {
	case len(size) > 2 || slices.Min(size) < 1 || f.Height > defaultMaxPixels/f.Width:
		err = fmt.Errorf("image_size must be a positive height and width, of at most %d pixels, not %v", defaultMaxPixels, size)
	case f.Channels == 0:
		err = fmt.Errorf(`color_mode must be "grayscale", "rgb" or "rgba", not %q`, o.ColorMode)
	case !slices.Contains(picture.Interpolations(), f.Interpolation):
		err = fmt.Errorf("interpolation must be one of %q, not %q", picture.Interpolations(), o.Interpolation)
	case f.Crop && f.Pad:
		err = errors.New("crop_to_aspect_ratio and pad_to_aspect_ratio exclude each other")
	case o.MaxPixels < 0:
		err = fmt.Errorf("max_pixels must be positive, not %d", o.MaxPixels)
	}
	return imageDecoder{f, cmp.Or(o.MaxPixels, defaultMaxPixels)}, err
}

// DecodeImage returns the image in r as [ImageFolder] would: upright, resized, and as float32 of
// shape (height, width, channels) on a scale from 0 to 255.
//
// It reads JPEG, PNG, GIF (the first frame), BMP and WebP, of up to 1 GiB, and knows them by their content.
func DecodeImage(r io.Reader, options ImageOptions) (*engine.Array, error) {
	d, err := options.decoder()
	if err == nil && r == nil {
		err = errors.New("the reader is nil")
	}
	if err != nil {
		return nil, fmt.Errorf("data: DecodeImage: %w", err)
	}
	return d.decode(r, 0)
}

// decode reads a file whose size may be known.
func (d imageDecoder) decode(r io.Reader, size int64) (*engine.Array, error) {
	var content bytes.Buffer
	if size <= maxImageFile {
		content.Grow(int(max(size, 0)) + bytes.MinRead)
		if _, err := content.ReadFrom(io.LimitReader(r, maxImageFile+1)); err != nil {
			return nil, err
		}
	}
	if max(size, int64(content.Len())) > maxImageFile {
		return nil, fmt.Errorf("the image is longer than the limit of %d MiB", maxImageFile>>20)
	}
	p, err := picture.Decode(content.Bytes(), d.maxPixels)
	if err != nil {
		return nil, err
	}
	return (*engine.Array)(prim.Wrap(p.Resample(d.frame), prim.Shape{d.frame.Height, d.frame.Width, d.frame.Channels})), nil
}
