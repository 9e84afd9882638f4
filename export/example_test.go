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
	if err := export.ONNX(model, "species.onnx", export.ONNXOptions{}); err != nil {
		log.Fatal(err)
	}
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
