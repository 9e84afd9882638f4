package keras_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/ops"
)

// Offset is a program's own layer. Its exported field is saved.
type Offset struct {
	keras.Base
	By float64
}

func (l *Offset) Call(_ *keras.Call, x keras.Tensor) keras.Tensor { return ops.Add(x, l.By) }

func ExampleLoad() {
	if err := keras.Register(&Offset{}); err != nil {
		log.Fatal(err)
	}
	model, err := keras.NewSequential(keras.Input("x", 4), &layers.Dense{Units: 2}, &Offset{By: 0.5})
	if err != nil {
		log.Fatal(err)
	}
	folder, err := os.MkdirTemp("", "models")
	if err != nil {
		log.Fatal(err)
	}
	path := filepath.Join(folder, "model.keras")
	if err := model.Save(path); err != nil {
		log.Fatal(err)
	}

	loaded, err := keras.Load(path, keras.LoadOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(keras.ConfigOf(loaded.Layers()[1]))
	_ = os.RemoveAll(folder)
	// Output: map[by:0.5 name:offset trainable:true] <nil>
}
