package npy

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/argali-ml/argali/internal/format/zipfile"
	"github.com/argali-ml/argali/internal/prim"
)

const extension = ".npy"

// unpackLimit leaves room for masks and one-hot rows, which are nearly all zeros.
var unpackLimit = zipfile.Limit{Ratio: 250, Floor: 256 << 20}

// Entry is an array of an .npz archive.
type Entry struct {
	Name  string
	Array *prim.Array
}

// ReadArchive reads all arrays of an .npz file, in the file's order.
func ReadArchive(r io.ReaderAt, size int64) ([]Entry, error) {
	archive, err := zipfile.Open(r, size, unpackLimit)
	if errors.Is(err, zipfile.ErrUnreadable) {
		return nil, notAnArchive(r, size, err)
	} else if err != nil {
		return nil, fmt.Errorf("it %w", err)
	}
	var entries []Entry
	for _, file := range archive.File {
		name, isArray := strings.CutSuffix(file.Name, extension)
		if !isArray {
			return nil, fmt.Errorf("it is not an .npz file: it holds %.80q, which is not an array", file.Name)
		}
		array, err := readEntry(file)
		if err != nil {
			return nil, fmt.Errorf("array %.80q: %w", name, err)
		}
		entries = append(entries, Entry{name, array})
	}
	return entries, nil
}

func notAnArchive(r io.ReaderAt, size int64, cause error) error {
	start := make([]byte, len(magic))
	switch _, err := r.ReadAt(start, 0); {
	case err != nil && !isEnd(err):
		return err
	case size == 0:
		return errors.New("it is empty, not an .npz file")
	case string(start) == magic:
		return errors.New("it is a .npy file, not an .npz archive")
	case strings.HasPrefix(string(start), "PK"):
		return fmt.Errorf("it %w", cause)
	}
	return errors.New("it is not an .npz file")
}

func readEntry(file *zip.File) (*prim.Array, error) {
	r, err := file.Open()
	if err != nil {
		return nil, ShortRead(err, "header")
	}
	defer func() { _ = r.Close() }()
	if file.Method == zip.Store {
		return Read(r, int64(file.CompressedSize64))
	}
	return Read(r, UnknownSize)
}

// WriteArchive writes an uncompressed .npz file, as numpy.savez does.
func WriteArchive(w io.Writer, entries []Entry) error {
	archive := zip.NewWriter(w)
	for _, entry := range entries {
		// A fixed date makes equal arrays give equal files.
		header := &zip.FileHeader{Name: entry.Name + extension, Method: zip.Store, Modified: time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC)}
		file, err := archive.CreateHeader(header)
		if err == nil {
			err = Write(file, entry.Array)
		}
		if err != nil {
			return fmt.Errorf("array %q: %w", entry.Name, err)
		}
	}
	return archive.Close()
}
