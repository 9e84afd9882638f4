package datasets

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/internal/format/idx"
	"github.com/argali-ml/argali/internal/format/npy"
	"github.com/argali-ml/argali/internal/prim"
)

// Options say where a dataset comes from.
//
// With no Dir, a dataset is read from where a Debian package has installed it, or else from
// argali/datasets in the user's cache folder ([os.UserCacheDir]). Files that the cache lacks, or whose
// SHA-256 is wrong, are downloaded into it.
type Options struct {
	// Dir is a folder that holds the dataset. If it is set, nothing is downloaded and no checksum is
	// compared. For both MNISTs it has Keras's mnist.npz, or the four IDX files under their usual names,
	// such as train-images-idx3-ubyte, with or without .gz. For CIFAR-10 and IMDB it has
	// cifar-10-binary.tar.gz or aclImdb_v1.tar.gz, or the folder that this unpacks to.
	Dir string
	// Progress gets the bar of a download, if it is a terminal. Nil means standard error.
	Progress io.Writer

	_ [0]func()
}

// MNIST returns 60,000 training and 10,000 test images of handwritten digits, of 28 by 28 pixels from
// 0 to 255. The dataset is by Yann LeCun and Corinna Cortes, under CC BY-SA 3.0.
func MNIST(ctx context.Context, options Options) (train, test data.Dataset[data.Example], err error) {
	return mnist.load(ctx, options)
}

// FashionMNIST returns 60,000 training and 10,000 test images of clothes in 10 classes, of 28 by 28
// pixels from 0 to 255. The dataset is by Zalando SE, under the MIT license. Debian's package of it is
// dataset-fashion-mnist.
func FashionMNIST(ctx context.Context, options Options) (train, test data.Dataset[data.Example], err error) {
	return fashionMNIST.load(ctx, options)
}

const (
	kerasURL    = "https://storage.googleapis.com/tensorflow/tf-keras-datasets/"
	archiveName = "mnist.npz"
	imageSide   = 28
)

// The arrays of a dataset, under both of their names: training images and labels, then test ones.
var (
	idxNames   = [4]string{"train-images-idx3-ubyte", "train-labels-idx1-ubyte", "t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte"}
	entryNames = [4]string{"x_train", "y_train", "x_test", "y_test"}
)

// The checksum is the one in keras/src/datasets/mnist.py.
var mnist = source{name: "mnist", url: kerasURL, files: []remoteFile{
	{archiveName, "731c5ac602752760c8e48fbffcf8c3b850d9dc2a2aedcf2cc48468fc17b673d1"},
}}

// The checksums are those of the files in Debian's package, unzipped.
var fashionMNIST = source{name: "fashion-mnist", url: kerasURL, installed: "/usr/share/datasets/fashion-mnist", files: []remoteFile{
	{idxNames[0] + ".gz", "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888"},
	{idxNames[1] + ".gz", "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9"},
	{idxNames[2] + ".gz", "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b"},
	{idxNames[3] + ".gz", "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34"},
}}

func (s source) load(ctx context.Context, options Options) (train, test data.Dataset[data.Example], err error) {
	var arrays [4]*prim.Array
	var parts [2]data.Dataset[data.Example]
	dir, err := s.locate(ctx, options)
	if err == nil {
		arrays, err = readFolder(ctx, dir)
	}
	for part := 0; part < len(parts) && err == nil; part++ {
		if parts[part], err = images(arrays[2*part], arrays[2*part+1]); err != nil {
			err = fmt.Errorf("%s: %w", dir, err)
		}
	}
	if err != nil {
		return train, test, fmt.Errorf("%s: %w", s.name, err)
	}
	return parts[0], parts[1], nil
}

func readFolder(ctx context.Context, dir string) (arrays [4]*prim.Array, err error) {
	if path := filepath.Join(dir, archiveName); exists(path) {
		return parseFile(path, parseArchive)
	}
	for i, name := range idxNames {
		if err := ctx.Err(); err != nil {
			return arrays, err
		}
		path := filepath.Join(dir, name)
		if !exists(path) {
			path += ".gz"
		}
		if !exists(path) {
			return arrays, fmt.Errorf("%s has neither %s, with or without .gz, nor %s: %w", dir, name, archiveName, fs.ErrNotExist)
		}
		arrays[i], err = parseFile(path, func(r *bytes.Reader) (*prim.Array, error) { return idx.Read(r, r.Size()) })
		if err != nil {
			return arrays, err
		}
	}
	return arrays, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func parseFile[T any](path string, parse func(*bytes.Reader) (T, error)) (result T, err error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return result, err
	}
	if result, err = parse(bytes.NewReader(content)); err != nil {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return result, err
}

func parseArchive(r *bytes.Reader) (arrays [4]*prim.Array, err error) {
	entries, err := npy.ReadArchive(r, r.Size())
	if err != nil {
		return arrays, err
	}
	for i, name := range entryNames {
		at := slices.IndexFunc(entries, func(e npy.Entry) bool { return e.Name == name })
		if at < 0 {
			return arrays, fmt.Errorf("it has no array %q", name)
		}
		arrays[i] = entries[at].Array
	}
	return arrays, nil
}

func images(x, y *prim.Array) (data.Dataset[data.Example], error) {
	rows := y.Size()
	if !x.Type().Equal(prim.Type{DType: prim.Uint8, Shape: prim.Shape{rows, imageSide, imageSide}}) ||
		!prim.IsInteger(y.DType()) || len(y.Shape()) != 1 {
		return data.Dataset[data.Example]{}, fmt.Errorf("the images must be uint8(n, 28, 28) and the labels n integers, not %v and %v", x.Type(), y.Type())
	}
	labels := make([]int32, rows)
	for i := range labels {
		if labels[i] = int32(y.Float64(i)); float64(labels[i]) != y.Float64(i) {
			return data.Dataset[data.Example]{}, fmt.Errorf("label %d is too large for int32", i)
		}
	}
	return labelled(x.Bytes(), labels, imageSide, 1), nil
}
