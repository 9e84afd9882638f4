package data

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/format/atomicfile"
	"github.com/argali-ml/argali/internal/format/idx"
	"github.com/argali-ml/argali/internal/format/npy"
	"github.com/argali-ml/argali/internal/prim"
)

// FileOptions are the options of [ListFiles] and of the sources that read arrays from files.
type FileOptions struct {
	// FS is where paths are looked up, such as an embed.FS. Nil means the operating system's files.
	FS fs.FS

	_ [0]func()
}

// NPZ returns the rows of a file written by numpy.savez or numpy.savez_compressed. Each array
// becomes the column of its name, so all must have the same number of rows.
//
// The file is read into memory at once. Floats become float32. uint8 stays uint8, and other integers
// become int32 if their type fits, else int64. Bools and strings are read too; pickled objects are not.
func NPZ(path string, options FileOptions) Dataset[Example] {
	entries, err := readFile(options.FS, path, readArchive)
	if err != nil {
		return failed[Example](err)
	}
	table := make([]Column, len(entries))
	for i, entry := range entries {
		table[i] = named(entry.Name, (*engine.Array)(entry.Array))
	}
	return fromTable(path, table)
}

func readArchive(r io.Reader, size int64) ([]npy.Entry, error) {
	if at, ok := r.(io.ReaderAt); ok && size != npy.UnknownSize {
		return npy.ReadArchive(at, size)
	}
	content, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	return npy.ReadArchive(bytes.NewReader(content), int64(len(content)))
}

// NPY returns the rows of two files written by numpy.save as the columns "x" and "y". The path y may
// be empty. The files are read as by [NPZ].
func NPY(x, y string, options FileOptions) Dataset[Example] {
	return fromFiles(options.FS, x, y, npy.Read)
}

// IDX returns the rows of two files in MNIST's format, plain or gzipped, as the columns "x" and "y".
// The path labels may be empty. The files are read into memory at once, in the shapes that they state.
func IDX(images, labels string, options FileOptions) Dataset[Example] {
	return fromFiles(options.FS, images, labels, idx.Read)
}

func fromFiles(fsys fs.FS, xPath, yPath string, parse func(io.Reader, int64) (*prim.Array, error)) Dataset[Example] {
	origin := xPath
	var y *prim.Array
	x, err := readFile(fsys, xPath, parse)
	if err == nil && yPath != "" {
		origin += " and " + yPath
		y, err = readFile(fsys, yPath, parse)
	}
	if err != nil {
		return failed[Example](err)
	}
	return fromTable(origin, pair((*engine.Array)(x), (*engine.Array)(y)))
}

// readFile parses a file. Its errors begin with the path.
func readFile[T any](fsys fs.FS, path string, parse func(r io.Reader, size int64) (T, error)) (result T, err error) {
	if path == "" {
		return result, errors.New("data: the path of a file is empty")
	}
	defer func() {
		if err != nil {
			err = inFile(path, err)
		}
	}()
	file, err := orHost(fsys).Open(path)
	if err != nil {
		return result, err
	}
	defer func() { _ = file.Close() }()
	switch info, err := file.Stat(); {
	case err != nil:
		return result, err
	case info.IsDir():
		return result, errors.New("it is a folder, not a file")
	case info.Mode().IsRegular() && info.Size() > 0:
		return parse(file, info.Size())
	}
	return parse(file, npy.UnknownSize)
}

// WriteNPZ writes columns, of any shapes, to a file that numpy.load reads. The file is replaced
// atomically: after a failure an earlier one is still whole.
func WriteNPZ(path string, columns ...Column) error {
	if err := checkColumns(columns); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	entries := make([]npy.Entry, len(columns))
	for i, c := range columns {
		entries[i] = npy.Entry{Name: c.Name, Array: raw(c.Values)}
	}
	return atomicfile.Write(path, func(w io.Writer) error { return npy.WriteArchive(w, entries) })
}
