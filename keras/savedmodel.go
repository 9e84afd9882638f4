package keras

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"

	"github.com/argali-ml/argali/internal/format/savedmodel"
)

// readExport returns the .keras file inside a SavedModel of package export. Its graph must be ours too:
// TensorFlow, saving over an export, leaves that file behind with the old weights.
func readExport(fsys fs.FS, folder string) ([]byte, error) {
	open := func(name string) (fs.File, error) { return os.Open(name) }
	if fsys != nil {
		open = fsys.Open
	}
	graph, err := open(path.Join(folder, savedmodel.GraphFile))
	if err != nil {
		return nil, err
	}
	defer func() { _ = graph.Close() }()
	if ours, err := savedmodel.IsOurs(graph); err != nil {
		return nil, err
	} else if !ours {
		return nil, errors.New(`is a TensorFlow SavedModel that Argali did not export, and so holds no Keras layers; save the model in Keras 3 with model.save("model.keras")`)
	}
	contents, err := readModelFile(fsys, path.Join(folder, savedmodel.KerasFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("is a SavedModel that lacks %s, so only TensorFlow can load it; export it without SkipKerasFile", savedmodel.KerasFile)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", savedmodel.KerasFile, err)
	}
	return contents, nil
}
