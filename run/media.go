package run

import (
	"cmp"
	"context"
	"errors"
	"maps"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/run/internal/feed"
)

// textSource is a folder with a folder for each class, or a file for each class.
type textSource struct {
	span
	Path     inputPath
	Files    map[string]inputPath
	Encoding string
}

func (s *textSource) open(context.Context, *opener) (contents, error) {
	options := data.TextOptions{Encoding: s.Encoding}
	if (s.Path == "") == (len(s.Files) == 0) {
		return contents{}, errors.New("text needs either path, a folder with a folder for each class, or files, as in {good: good.txt, bad: bad.txt}")
	}
	if s.Path != "" {
		return stored(fileEach, data.TextFolder(string(s.Path), options))
	}
	files := map[string]string{}
	for class, path := range s.Files {
		files[class] = string(path)
	}
	return stored(streamed, data.TextClasses(files, options))
}

type imageSource struct {
	span
	Path              inputPath `required:"true"`
	ImageSize         []int     `min:"1"`
	ColorMode         string    `oneof:"rgb grayscale rgba"`
	Interpolation     string
	CropToAspectRatio *bool
	PadToAspectRatio  *bool
	MaxPixels         int `min:"0"`
	ClassNames        []string
	SkipOtherFormats  bool
}

// open decodes the images for the model's input, where the keys leave that open.
func (s *imageSource) open(_ context.Context, o *opener) (contents, error) {
	image, _ := o.signature.ImageOptions()
	if len(s.ImageSize) > 0 {
		image.ImageSize = s.ImageSize
	}
	image.ColorMode, image.Interpolation = cmp.Or(s.ColorMode, image.ColorMode), cmp.Or(s.Interpolation, image.Interpolation)
	if s.CropToAspectRatio != nil || s.PadToAspectRatio != nil {
		image.CropToAspectRatio, image.PadToAspectRatio = orZero(s.CropToAspectRatio), orZero(s.PadToAspectRatio)
	}
	image.MaxPixels = s.MaxPixels
	options := data.ImageFolderOptions{Image: image, LabelMode: "name", ClassNames: s.ClassNames, SkipOtherFormats: s.SkipOtherFormats}
	opened, err := stored(fileEach, data.ImageFolder(string(s.Path), options))
	opened.labels, opened.classes = s.cut(data.ImageFiles(string(s.Path), options)), s.ClassNames
	if !o.validating {
		o.signature.Image = feed.Framing{Size: image.ImageSize, Interpolation: image.Interpolation, Crop: image.CropToAspectRatio, Pad: image.PadToAspectRatio}
	}
	return opened, err
}

type tfRecordSource struct {
	span
	Path         inputPath `required:"true"`
	Target       string
	Select, Drop []string
	Types        map[string]keras.DType
	Shapes       map[string][]int
}

func (s *tfRecordSource) open(_ context.Context, o *opener) (contents, error) {
	types := map[string]keras.DType{}
	for _, c := range o.trained {
		types[c.Name] = c.Values.DType()
	}
	maps.Copy(types, s.Types)
	options := data.TFRecordOptions{Target: s.Target, Select: s.Select, Drop: s.Drop, Types: types, Shapes: s.Shapes}
	return tabled(data.TFRecord[data.Example](string(s.Path), options))
}
