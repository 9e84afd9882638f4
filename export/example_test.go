package export_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/argali-ml/argali/export"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/layers"
)

func ExampleONNX() {
	model, err := keras.NewSequential(keras.Input("features", 4), &layers.Dense{Name: "species", Units: 3, Activation: "softmax"})
	if err != nil {
		log.Fatal(err)
	}
	folder, _ := os.MkdirTemp("", "onnx")
	defer func() { _ = os.RemoveAll(folder) }()

	fmt.Println(export.ONNX(model, filepath.Join(folder, "species.onnx"), export.ONNXOptions{}))
	// Output: <nil>
}

// The weights load into any model that has the same paths.
func ExampleSafetensors() {
	withUnits := func(units int) *keras.Model {
		model, err := keras.NewSequential(keras.Input("features", 4), &layers.Dense{Name: "species", Units: units})
		if err != nil {
			log.Fatal(err)
		}
		return model
	}
	folder, _ := os.MkdirTemp("", "weights")
	defer func() { _ = os.RemoveAll(folder) }()

	path := filepath.Join(folder, "species.safetensors")
	fmt.Println(export.Safetensors(withUnits(3), path, export.SafetensorsOptions{}))
	fmt.Println(export.LoadSafetensors(withUnits(3), path))
	fmt.Println(export.LoadSafetensors(withUnits(5), path) != nil)
	// Output:
	// <nil>
	// <nil>
	// true
}

// The folder is for TensorFlow Serving, and loads back too.
func ExampleSavedModel() {
	model, err := keras.NewSequential(keras.Input("readings", keras.None, 3), &layers.GRU{Units: 8}, &layers.Dense{Name: "demand", Units: 1})
	if err != nil {
		log.Fatal(err)
	}
	versions, _ := os.MkdirTemp("", "forecast")
	defer func() { _ = os.RemoveAll(versions) }()

	path := filepath.Join(versions, "1")
	if err := export.SavedModel(model, path, export.SavedModelOptions{}); err != nil {
		fmt.Println(err)
	} else if loaded, err := keras.Load(path, keras.LoadOptions{}); err == nil {
		fmt.Println(loaded.InputNames(), loaded.OutputNames())
	}
	// Output: [readings] [demand]
}

func ExampleUnsupportedError() {
	city := keras.InputWith(keras.InputOptions{Name: "city", DType: keras.String})
	model, err := keras.NewSequential(city, &layers.Hashing{NumBins: 64})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(export.ONNX(model, filepath.Join(os.TempDir(), "city.onnx"), export.ONNXOptions{}))
	// Output:
	// the model cannot be exported as ONNX:
	//   hashing: hashes its input, and ONNX has no hash function
}
