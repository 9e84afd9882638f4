package callbacks

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/keras"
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
	if rest, ok := strings.CutPrefix(given, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			given = filepath.Join(home, rest)
		}
	}
	return strings.ReplaceAll(given, "{output}", cmp.Or(output, "."))
}
