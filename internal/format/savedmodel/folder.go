package savedmodel

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/argali-ml/argali/internal/format/atomicfile"
)

// Files of a SavedModel.
const (
	GraphFile = "saved_model.pb"
	// KerasFile is the model that the graph was made from. TensorFlow leaves its folder alone.
	KerasFile = "assets.extra/model.keras"

	bundlePrefix = "variables/variables."
)

// Folder is a SavedModel that is ready to be written.
type Folder struct {
	// Keras, if set, is the contents of KerasFile.
	Keras []byte

	graph     []byte
	variables bundle
}

// Write makes the folder appear whole. It replaces one that holds a SavedModel and nothing else.
func (f *Folder) Write(path string) error {
	files := atomicfile.Files{GraphFile: contents(f.graph)}
	if len(f.variables) > 0 {
		files[bundlePrefix+"index"] = contents(f.variables.index())
		files[bundlePrefix+"data-00000-of-00001"] = f.variables.writeData
	}
	if f.Keras != nil {
		files[KerasFile] = contents(f.Keras)
	}
	// Variables and a .keras file without a graph are not a SavedModel, but someone's weights.
	_, notOne := os.Stat(filepath.Join(path, GraphFile))
	return atomicfile.WriteFolder(path, files, func(name string) error {
		if notOne == nil && (name == GraphFile || name == KerasFile || name == "fingerprint.pb" || strings.HasPrefix(name, bundlePrefix)) {
			return nil
		}
		return fmt.Errorf("the folder holds %s, which would be lost; only an empty folder, or a SavedModel with no other files, is replaced", name)
	})
}

func contents(b []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(b)
		return err
	}
}
