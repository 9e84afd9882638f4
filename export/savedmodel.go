package export

import (
	"bytes"
	"fmt"

	"github.com/argali-ml/argali/export/internal/tfgraph"
	"github.com/argali-ml/argali/keras"
)

// SavedModelOptions adjust [SavedModel].
type SavedModelOptions struct {
	// SkipKerasFile leaves out assets.extra/model.keras. The folder is then at most half the size, and may
	// have layers that are not registered, but only TensorFlow can load it.
	SkipKerasFile bool

	_ [0]func()
}

// SavedModel writes a folder that TensorFlow and TensorFlow Serving load, with the tag "serve", the signature
// "serving_default" and the weights as variables. For TensorFlow Serving, name it by a version: "models/churn/1".
// The folder also holds the model as [keras.Model.Save] writes it, so [keras.Load] and
// [keras.Model.LoadWeights] take it too.
//
// The folder appears whole or not at all, in one that must exist. It replaces an empty folder, or a SavedModel
// with no other files. If TensorFlow cannot express some layers, the error is an [*UnsupportedError].
func SavedModel(model *keras.Model, path string, options SavedModelOptions) error {
	graph, err := lower(model, "SavedModel", tfgraph.Lower)
	if err != nil {
		return err
	}
	folder, err := graph.Build()
	if err != nil {
		return fmt.Errorf("the model cannot be exported as SavedModel: %w", err)
	}
	if !options.SkipKerasFile {
		var file bytes.Buffer
		if _, err := model.WriteTo(&file); err != nil {
			return fmt.Errorf("the .keras file inside the SavedModel cannot be made (SkipKerasFile leaves it out): %w", err)
		}
		folder.Keras = file.Bytes()
	}
	return folder.Write(path)
}
