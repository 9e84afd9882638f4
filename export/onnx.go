package export

import (
	"io"

	"github.com/argali-ml/argali/export/internal/onnx"
	"github.com/argali-ml/argali/internal/format/atomicfile"
	"github.com/argali-ml/argali/internal/format/onnxproto"
	"github.com/argali-ml/argali/internal/inference"
	"github.com/argali-ml/argali/keras"
)

// ONNXOptions are the options of [ONNX]. There are none yet.
type ONNXOptions struct {
	_ [0]func()
}

// ONNX writes what [keras.Model.Predict] computes as one ONNX file, with its weights and lookup
// tables. It uses operator set 18, or 20 if the model splits or compares strings.
//
// If ONNX cannot express some layers, or the file would exceed its 2 GiB, the error is an [*UnsupportedError].
func ONNX(model *keras.Model, path string, _ ONNXOptions) error {
	return writeONNX(model, path, onnxproto.MaxBytes)
}

func writeONNX(model *keras.Model, path string, limit int64) error {
	pieces, err := lower(model, "ONNX", func(g *inference.Graph) [][]byte {
		pieces, err := onnx.Translate(g).Encode(limit)
		if err != nil {
			g.Refuse(g.Name, err.Error())
		}
		return pieces
	})
	if err != nil {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error {
		for _, piece := range pieces {
			if _, err := w.Write(piece); err != nil {
				return err
			}
		}
		return nil
	})
}
