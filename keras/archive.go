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
	"slices"
	"strings"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/format/hdf5"
)

// The members of a .keras file.
const (
	metadataMember = "metadata.json"
	configMember   = "config.json"
	weightsMember  = "model.weights.h5"
)

const (
	maxJSONSize = 64 << 20
	// A compressed member may unpack to maxInflation times the size of the whole file, or to maxJSONSize.
	maxInflation = 100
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
	case info.IsDir() && exists("saved_model.pb"):
		return nil, errors.New("is a TensorFlow SavedModel, which holds no Keras layers; save the model in Keras 3 with model.save(\"model.keras\")")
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
	_, err = contents.ReadFrom(file)
	return contents.Bytes(), err
}

// archive is a .keras file in memory.
type archive struct {
	contents []byte
	files    []*zip.File
	metadata codec.Value
}

func openArchive(contents []byte) (*archive, error) {
	reader, err := zip.NewReader(bytes.NewReader(contents), int64(len(contents)))
	if err != nil {
		return nil, fmt.Errorf("is truncated or damaged: %w", err)
	}
	a := &archive{contents: contents, files: reader.File}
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

func (a *archive) find(name string) *zip.File {
	if at := slices.IndexFunc(a.files, func(f *zip.File) bool { return f.Name == name }); at >= 0 {
		return a.files[at]
	}
	return nil
}

// read returns a member of at most limit bytes. One that is not compressed is not copied.
func (a *archive) read(name string, limit uint64) ([]byte, error) {
	f := a.find(name)
	switch {
	case f == nil:
		return nil, errors.New("is incomplete: it has no " + name)
	case f.UncompressedSize64 > limit:
		return nil, fmt.Errorf("its %s unpacks to %d bytes, but at most %d are allowed", name, f.UncompressedSize64, limit)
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
		if err != nil || start < 0 || uint64(start)+f.UncompressedSize64 > uint64(len(a.contents)) {
			return nil, zip.ErrFormat
		}
		return a.contents[start:][:f.UncompressedSize64], nil
	}
	packed, err := f.Open()
	if err != nil {
		return nil, err
	}
	defer func() { _ = packed.Close() }()
	return io.ReadAll(packed) // which fails beyond the declared size
}

func (a *archive) json(name string) (codec.Value, error) {
	data, err := a.read(name, maxJSONSize)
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
	data, err := a.read(weightsMember, max(maxJSONSize, maxInflation*uint64(len(a.contents))))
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
