package callbacks

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/enginedoor"
	"github.com/argali-ml/argali/internal/format/atomicfile"
	"github.com/argali-ml/argali/internal/kerasdoor"
	"github.com/argali-ml/argali/internal/wiring"
	"github.com/argali-ml/argali/keras"
)

var (
	internals = enginedoor.Open()
	backstage = kerasdoor.Open[keras.Model, keras.Event]()
)

// register lets run files name one of Keras's callbacks.
func register(prototype keras.Callback) {
	codec.MustRegister(prototype, codec.Class{Module: "keras.callbacks"})
}

// locate returns the path that an argument stands for. If none is given, that is name within output.
func locate(output, given, name string) string {
	if given == "" {
		return filepath.Join(output, name)
	}
	return strings.ReplaceAll(wiring.ExpandHome(given), "{output}", cmp.Or(output, "."))
}

// checkWritable is for the chief, since no other worker writes.
func checkWritable(o *keras.Outline, path string) error {
	if !o.Worker.IsChief() {
		return nil
	}
	return atomicfile.CheckWritable(path)
}
