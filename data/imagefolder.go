package data

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/prim"
)

// ImageFolderOptions are the options of [ImageFolder] and [ImageFiles].
type ImageFolderOptions struct {
	// FS is where paths are looked up. Nil means the operating system's files.
	FS fs.FS
	// Image says what the images are decoded to.
	Image ImageOptions
	// LabelMode says what the column "y" is. "int", the default, is the number of the class as an
	// int32; "categorical" is that one-hot; "binary" is a float32 of shape (1), for two classes; and
	// "name" is the name of the class. With "none" there are no classes and no "y": the path is one
	// image, or a folder with images at any depth.
	LabelMode string
	// ClassNames lists the folders to read, in the order of their numbers. Nil means all, sorted.
	ClassNames []string
	// SkipOtherFormats passes over HEIC, AVIF, JPEG XL and TIFF files, which are otherwise an error.
	SkipOtherFormats bool

	_ [0]func()
}

// ImageFolder returns the images in a folder that has a folder for each class. The column "x" is the
// image as [DecodeImage] gives it, and "y" is its class, which [Dataset.ClassNames] names.
//
// Files named .jpg, .jpeg, .jfif, .png, .gif, .bmp or .webp are images, at any depth. Other files and
// hidden ones are passed over, but an image that cannot be decoded ends the pass with an error that
// names it.
//
// The images come class by class, so shuffle them. Each is decoded when it is wanted, on all cores.
// Shuffle(math.MaxInt) decodes none, and neither does a [Split] that is stratified by ByColumn("y").
func ImageFolder(path string, options ImageFolderOptions) Dataset[Example] {
	decoder, err := options.Image.decoder()
	if err != nil {
		return failed[Example](fmt.Errorf("data: ImageFolder: %w", err))
	}
	files := ImageFiles(path, options)
	if files.Err() != nil {
		return files
	}
	d := mapEach(files, files.traits, []MapOption{Parallel(0)}, func(_ Pass, _ int, file Example) (_ Example, err error) {
		file.Columns[0].Values, err = readFile(options.FS, prim.Values[string](raw(file.Columns[0].Values))[0], decoder.decode)
		return file, err
	})
	d.schema = files.Schema()
	d.schema[0].DType = prim.Float32
	d.index.outline = mapEach(files, files.traits, nil, func(_ Pass, _ int, file Example) (Example, error) {
		return Example{Columns: file.Columns[1:]}, nil
	}).index.fetch
	return d
}

// ImageFiles returns the rows of [ImageFolder] with the path of each image as "x". It opens none of them.
func ImageFiles(path string, options ImageFolderOptions) Dataset[Example] {
	mode := cmp.Or(options.LabelMode, "int")
	label, known := labelModes[mode]
	switch {
	case !known && mode != "none":
		return failed[Example](fmt.Errorf(`data: label_mode must be "int", "categorical", "binary", "name" or "none", not %q`, mode))
	case !known && len(options.ClassNames) > 0:
		return failed[Example](errors.New(`data: with the label_mode "none" there are no class_names`))
	}
	files, classes, err := options.list(path)
	if err == nil && mode == "binary" && len(classes) != 2 {
		err = fmt.Errorf(`%s: the label_mode "binary" needs 2 classes, not %d`, path, len(classes))
	}
	if err != nil {
		return failed[Example](err)
	}
	schema, numbers := []ColumnType{{Name: inputName, DType: prim.String}}, map[string]int{}
	for _, class := range classes {
		numberIn(numbers, class)
	}
	if known {
		schema = append(schema, ColumnType{Name: targetName, Target: true, DType: label(0, classes).DType(), classes: &classes})
	}
	d := indexedSource(len(files), nil, func(Pass) func(int) (Example, error) {
		return func(id int) (Example, error) {
			var y *prim.Array
			if known {
				y = label(numbers[files[id].class], classes)
			}
			return Example{Columns: pair((*engine.Array)(prim.Scalar(files[id].path)), (*engine.Array)(y))}, nil
		}
	})
	d = fileEach(d)
	d.schema = schema
	return d
}

// ClassNames returns the names of the classes of an [ImageFolder], in the order of their numbers.
// It is known where [Dataset.Schema] is, and is otherwise nil.
func (d Dataset[T]) ClassNames() []string {
	for _, c := range d.schema {
		if c.classes != nil {
			return slices.Clone(*c.classes)
		}
	}
	return nil
}

var labelModes = map[string]func(class int, names []string) *prim.Array{
	"int":    func(class int, _ []string) *prim.Array { return prim.Scalar(int32(class)) },
	"name":   func(class int, names []string) *prim.Array { return prim.Scalar(names[class]) },
	"binary": func(class int, _ []string) *prim.Array { return prim.Wrap([]float32{float32(class)}, prim.Shape{1}) },
	"categorical": func(class int, names []string) *prim.Array {
		hot := prim.NewArray(prim.Float32, prim.Shape{len(names)})
		hot.Floats()[class] = 1
		return hot
	},
}

var (
	imageExtensions = []string{".jpg", ".jpeg", ".jfif", ".png", ".gif", ".bmp", ".webp"}
	// otherExtensions are those of photos that someone would expect to be read.
	otherExtensions = []string{".heic", ".heif", ".avif", ".jxl", ".tif", ".tiff"}
)

const imageFiles = "images (.jpg, .png, .gif, .bmp or .webp)"

func hasExtension(name string, extensions []string) bool {
	return slices.Contains(extensions, strings.ToLower(path.Ext(name)))
}

func (o ImageFolderOptions) wants(name string) bool {
	return hasExtension(name, imageExtensions) || !o.SkipOtherFormats && hasExtension(name, otherExtensions)
}

// list returns the images under root, and the names of their classes.
func (o ImageFolderOptions) list(root string) (files []classFile, classes []string, err error) {
	if o.LabelMode == "none" {
		if files, err = listFolder(o.FS, root, "", o.wants); err == nil && len(files) == 0 {
			err = fmt.Errorf("%s: it has no %s", root, imageFiles)
		}
	} else {
		files, classes, err = o.listClasses(root)
	}
	if i := slices.IndexFunc(files, func(f classFile) bool { return hasExtension(f.path, otherExtensions) }); i >= 0 {
		err = fmt.Errorf("%s: images of this format are not read; convert it to JPEG or PNG, or set skip_other_formats", files[i].path)
	}
	return files, classes, err
}

func (o ImageFolderOptions) listClasses(root string) (files []classFile, classes []string, err error) {
	folders, err := classFolders(o.FS, root, imageFiles)
	if err == nil && len(o.ClassNames) > 0 {
		folders, err = namedFolders(root, folders, o.ClassNames)
	}
	if err != nil {
		return nil, nil, err
	}
	for _, folder := range folders {
		classes = append(classes, folder.class)
	}
	files, err = listClassFiles(o.FS, folders, imageFiles, o.wants)
	return files, slices.Compact(classes), err
}

// namedFolders returns the folders of the named classes, in that order.
func namedFolders(root string, folders []classFile, names []string) ([]classFile, error) {
	var present []string
	for _, folder := range folders {
		present = append(present, folder.class)
	}
	chosen, taken := make([]classFile, len(names)), map[int]bool{}
	for i, name := range names {
		at := slices.Index(present, composed(name))
		switch {
		case at < 0:
			return nil, fmt.Errorf("%s: it has no folder for %q, which is among class_names%s", root, name, codec.Suggest(name, present))
		case taken[at]:
			return nil, fmt.Errorf("data: class_names has %q twice", name)
		}
		chosen[i], taken[at] = folders[at], true
	}
	return chosen, nil
}
