package keras

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/format/hdf5"
	"github.com/argali-ml/argali/internal/format/zipfile"
)

// The members of a .keras file.
const (
	metadataMember = "metadata.json"
	configMember   = "config.json"
	weightsMember  = "model.weights.h5"
)

// The limits of a file. docs/formats.md states them.
const (
	maxFileSize = 64 << 30
	// The JSON values and the lines of vocabularies may number spareValues more than the file has
	// bytes, which only compression can exceed.
	spareValues = 500_000
	maxTokens   = 1 << 25
)

var (
	unpackLimit = zipfile.Limit{Ratio: 32, Floor: 64 << 20}
	// textLimit is for each member but the weights. Text takes several times its size once it is read.
	textLimit = zipfile.Limit{Ratio: 32, Floor: 16 << 20}
)

var (
	zipMagic  = []byte("PK\x03\x04")
	hdf5Magic = []byte("\x89HDF\r\n\x1a\n")
)

// readModelFile returns the contents of a ZIP or an HDF5 file, or of a folder's newest checkpoint.
// A nil fsys is the operating system's.
func readModelFile(fsys fs.FS, name string) ([]byte, error) {
	open := func(name string) (fs.File, error) {
		if fsys == nil {
			return os.Open(name)
		}
		return fsys.Open(name)
	}
	exists := func(member string) bool {
		f, err := open(path.Join(name, member))
		return err == nil && f.Close() == nil
	}
	file, err := open(name)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, pathErr.Err
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, err
	case info.Size() > maxFileSize:
		return nil, fmt.Errorf("has %d bytes, but at most %d are allowed", info.Size(), int64(maxFileSize))
	case info.IsDir() && exists("saved_model.pb"):
		return readExport(fsys, name)
	case info.IsDir():
		if fsys == nil {
			if contents, err := newestModelIn(name); contents != nil || err != nil {
				return contents, err
			}
		}
		return nil, errors.New("is a folder, not a .keras file, and holds no checkpoint")
	}
	head := make([]byte, len(hdf5Magic))
	n, err := io.ReadFull(file, head)
	switch {
	case err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF):
		return nil, err
	case n == 0:
		return nil, errors.New("is empty")
	case !bytes.HasPrefix(head, zipMagic) && !bytes.Equal(head, hdf5Magic):
		return nil, errors.New("is not a Keras file: it is neither a ZIP archive nor HDF5")
	}
	contents := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	contents.Write(head[:n])
	_, err = contents.ReadFrom(io.LimitReader(file, maxFileSize))
	return contents.Bytes(), err
}

// archive is a .keras file in memory.
type archive struct {
	contents []byte
	files    []*zip.File
	byName   map[string]*zip.File
	metadata codec.Value
	// values counts the JSON values and the tokens read so far.
	values int
}

func openArchive(contents []byte) (*archive, error) {
	reader, err := zipfile.Open(bytes.NewReader(contents), int64(len(contents)), unpackLimit)
	if err != nil {
		return nil, err
	}
	a := &archive{contents: contents, files: reader.File, byName: map[string]*zip.File{}}
	for _, f := range a.files {
		a.byName[f.Name] = f
	}
	if a.find(configMember) == nil {
		return nil, errors.New("is a ZIP archive but not a .keras file: it has no " + configMember)
	}
	if a.find(metadataMember) != nil {
		if a.metadata, err = a.json(metadataMember); err != nil {
			return nil, err
		}
	}
	if version := a.metadata.At("keras_version").Text; strings.HasPrefix(version, "2.") {
		return nil, fmt.Errorf("was saved by Keras %.20s, but only the files of Keras 3 are supported; load it in Keras 3 and save it again", version)
	}
	return a, nil
}

func (a *archive) find(name string) *zip.File { return a.byName[name] }

// read returns a member. One that is not compressed is not copied.
func (a *archive) read(name string) ([]byte, error) {
	f := a.find(name)
	if f == nil {
		return nil, errors.New("is incomplete: it has no " + name)
	}
	data, err := a.unpack(f)
	if err == nil && crc32.ChecksumIEEE(data) != f.CRC32 {
		err = zip.ErrChecksum
	}
	if err != nil {
		return nil, fmt.Errorf("its %s is damaged: %w", name, err)
	}
	return data, nil
}

func (a *archive) unpack(f *zip.File) ([]byte, error) {
	if f.Method == zip.Store {
		start, err := f.DataOffset()
		if err != nil {
			return nil, err
		}
		return a.contents[start:][:f.UncompressedSize64], nil
	}
	packed, err := f.Open()
	if err != nil {
		return nil, err
	}
	defer func() { _ = packed.Close() }()
	data := make([]byte, f.UncompressedSize64)
	_, err = io.ReadFull(packed, data)
	return data, err
}

// text returns a member that is JSON or a vocabulary, unless count finds more than limit values in it.
func (a *archive) text(name string, count func([]byte) int, limit int) ([]byte, error) {
	if f, most := a.find(name), textLimit.For(int64(len(a.contents))); f != nil && f.UncompressedSize64 > most {
		return nil, fmt.Errorf("its %.200s unpacks to %d bytes, but at most %d are allowed; save it without compression", name, f.UncompressedSize64, most)
	}
	data, err := a.read(name)
	if err != nil {
		return nil, err
	}
	n := count(data)
	if limit = min(limit, spareValues+len(a.contents)-a.values); n > limit {
		return nil, fmt.Errorf("its %.200s has %d values, but at most %d are allowed in a file of %d bytes", name, n, limit, len(a.contents))
	}
	a.values += n
	return data, nil
}

func (a *archive) vocabulary(name string) ([]byte, error) {
	return a.text(name, func(data []byte) int { return 1 + bytes.Count(data, []byte("\n")) }, maxTokens)
}

// weightElements returns the most elements that the variables of a model from this file can have.
func (a *archive) weightElements() int64 {
	if f := a.find(weightsMember); f != nil {
		return spareWeights + int64(f.UncompressedSize64)
	}
	return spareWeights
}

func (a *archive) json(name string) (codec.Value, error) {
	data, err := a.text(name, codec.CountValues, codec.MaxValues)
	if err != nil {
		return codec.Value{}, err
	}
	v, err := codec.ParseJSON("", data)
	if err != nil {
		return codec.Value{}, fmt.Errorf("its %s is damaged: %w", name, err)
	}
	forgetPositions(&v)
	return v, nil
}

// forgetPositions keeps "line 1" out of every message about a file that has no other.
func forgetPositions(v *codec.Value) {
	v.Pos = codec.Pos{}
	for i := range v.Items {
		forgetPositions(&v.Items[i])
	}
	for i := range v.Fields {
		v.Fields[i].Pos = codec.Pos{}
		forgetPositions(&v.Fields[i].Value)
	}
}

func (a *archive) weights() (*hdf5.Group, error) {
	data, err := a.read(weightsMember)
	if err != nil {
		return nil, err
	}
	root, err := hdf5.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("its %s: %w", weightsMember, err)
	}
	return root, nil
}

// isLegacyHDF5 reports whether a file has the layout of Keras 2's .h5 models or weights.
func isLegacyHDF5(root *hdf5.Group) bool {
	return root.Attributes["model_config"] != "" || root.Attributes["keras_version"] != "" || root.Group("model_weights") != nil
}

var errLegacyHDF5 = errors.New("is a legacy .h5 file; load it in Keras 3 and save it again, with model.save(\"model.keras\")")
