package keras

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/format/atomicfile"
	"github.com/argali-ml/argali/internal/format/hdf5"
	"github.com/argali-ml/argali/internal/guard"
)

const (
	// kerasVersion is the release whose files we write.
	kerasVersion = "3.15.1"
	// progressKey is where metadata.json holds a savedProgress, of the given formatVersion.
	progressKey   = "argali"
	formatVersion = 1
)

// savedProgress is what the random numbers of further training depend on, and the model's Metadata.
type savedProgress struct {
	Format              int
	Seed, Steps, Epochs int64
	Metadata            map[string]string `omit:"zero"`
}

// Save writes a .keras file, which [Load] and Keras open: the layers, the weights and, if the model is
// compiled, its loss, metrics and optimizer with its state. Whatever stops it, the file at path is the
// old one or the new, never a part. Keras opens only a path that ends in ".keras", and one that ends
// like another format, as in ".h5" or ".onnx", is refused.
//
// A program's own classes must have been given to [Register].
func (m *Model) Save(path string) error {
	if err := checkEnding(path, ".keras"); err != nil {
		return err
	}
	return saveFile(path, func(w io.Writer) error {
		_, err := m.WriteTo(w)
		return err
	})
}

// SaveWeights writes the weights and the optimizer's state, as atomically as [Model.Save]. Keras's
// load_weights opens the file if path ends in ".weights.h5". One that ends like another format, as in ".keras", is refused.
func (m *Model) SaveWeights(path string) error {
	if err := checkEnding(path, ".h5"); err != nil {
		return err
	}
	return saveFile(path, func(w io.Writer) error {
		return m.whileIntact(func() error {
			root, err := m.weightTree()
			if err != nil {
				return err
			}
			return hdf5.Encode(w, root)
		})
	})
}

// writers says what writes the format that each ending stands for.
var writers = map[string]string{
	".keras":       "a whole model, which Save writes",
	".h5":          "weights alone, which SaveWeights writes",
	".onnx":        "ONNX, which export.ONNX writes",
	".safetensors": "safetensors, which export.Safetensors writes",
}

// checkEnding refuses a name that promises another format than the one of the ending own.
func checkEnding(path, own string) error {
	if ending := strings.ToLower(filepath.Ext(path)); ending != own && writers[ending] != "" {
		return fmt.Errorf("saving %s: the ending %s stands for %s", path, ending, writers[ending])
	}
	return nil
}

func saveFile(path string, write func(io.Writer) error) error {
	return atomicfile.Write(path, func(w io.Writer) error { return eachProblem(write(w), "saving %s", path) })
}

// whileIntact runs f with the model locked, unless a layer was copied or edited.
func (m *Model) whileIntact(f func() error) error {
	if !m.made() {
		return errNotMade
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.mutex.expectUserCode()
	m.runner.drain()
	return guard.Run(func() error {
		if err := internals.CheckIntact(m); err != nil {
			return err
		}
		return f()
	})
}

// WriteTo writes what [Model.Save] does to w, and returns the number of bytes.
func (m *Model) WriteTo(w io.Writer) (int64, error) {
	if w == nil {
		return 0, errors.New("the writer is nil")
	}
	counted := &countingWriter{Writer: w}
	err := m.whileIntact(func() error { return m.writeArchive(counted) })
	return counted.count, err
}

type countingWriter struct {
	io.Writer
	count int64
}

func (w *countingWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	w.count += int64(n)
	return n, err
}

func (m *Model) writeArchive(w io.Writer) error {
	config, err := m.fileConfig()
	if err != nil {
		return err
	}
	root, err := m.weightTree()
	if err != nil {
		return err
	}
	archive := zip.NewWriter(w)
	if err := m.writeMembers(archive, config, root); err != nil {
		return err
	}
	return archive.Close()
}

func (m *Model) writeMembers(archive *zip.Writer, config codec.Value, root *hdf5.Group) error {
	progress, err := new(codec.Encoder).Encode(savedProgress{formatVersion, m.seed, m.steps, m.epochs, m.Metadata})
	if err != nil {
		return err
	}
	now := time.Now()
	metadata := codec.MapOf(
		codec.F("keras_version", codec.Str(kerasVersion)),
		codec.F("date_saved", codec.Str(now.Format("2006-01-02@15:04:05"))),
		codec.F(progressKey, progress))
	for _, member := range []struct {
		name string
		json codec.Value
	}{{metadataMember, metadata}, {configMember, config}, {name: weightsMember}} {
		into, err := archive.CreateHeader(&zip.FileHeader{Name: member.name, Method: zip.Store, Modified: now})
		switch {
		case err != nil:
		case member.name == weightsMember:
			err = hdf5.Encode(into, root)
		default:
			_, err = into.Write(member.json.JSON())
		}
		if err != nil {
			return err
		}
	}
	return m.writeAssets(archive, now)
}

func (m *Model) fileConfig() (codec.Value, error) {
	envelope, err := encodeLayer(m)
	if err != nil || m.compiled == nil {
		return envelope, err
	}
	if err := m.compiled.optimizer.CheckIntact(); err != nil {
		return codec.Value{}, err
	}
	compile, err := m.compileConfig(&codec.Encoder{After: checkExported})
	if err != nil {
		return codec.Value{}, fmt.Errorf("what the model was compiled with: %w", err)
	}
	envelope.Set("compile_config", compile)
	return envelope, nil
}
