// Package export writes a model in the formats that other programs run: ONNX, TensorFlow's
// SavedModel, and safetensors for the weights alone.
//
//	err := export.ONNX(model, "churn.onnx", export.ONNXOptions{})
//	err = export.SavedModel(model, "models/churn/1", export.SavedModelOptions{})
//
// A model is exported from the primitives that its layers are made of, so a program's own layers
// need no further code. Dimensions that the model leaves unknown stay unknown, and inputs and outputs
// keep their names. Whatever stops an export, what was at the path before is still there.
package export

import (
	"fmt"
	"slices"
	"strings"

	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/internal/inference"
	"github.com/argali-ml/argali/internal/kerasdoor"
	"github.com/argali-ml/argali/keras"
)

var backstage = kerasdoor.Open[keras.Model, keras.Event]()

// UnsupportedError lists all that a format cannot express of a model. Nothing has been written.
type UnsupportedError struct {
	// Format is "ONNX" or "SavedModel".
	Format string
	// Problems has those of one layer together.
	Problems []Problem

	_ struct{}
}

// Problem is one reason why a layer cannot be exported.
type Problem struct {
	// Layer is the layer's path in the model, such as "encoder/hashing".
	Layer  string
	Reason string

	_ struct{}
}

func (e *UnsupportedError) Error() string {
	var text strings.Builder
	fmt.Fprintf(&text, "the model cannot be exported as %s:", e.Format)
	for _, p := range e.Problems {
		fmt.Fprintf(&text, "\n  %s: %s", p.Layer, p.Reason)
	}
	return text.String()
}

// lower hands the model's forward pass to a translator, which notes in the graph what it cannot
// express and carries on. If anything was noted, the error is an *UnsupportedError.
func lower[T any](model *keras.Model, format string, translate func(*inference.Graph) T) (result T, err error) {
	defer guard.Recover(&err)
	g, err := backstage.Inference(model)
	if err != nil {
		return result, err
	}
	if result = translate(g); len(g.Problems) == 0 {
		return result, nil
	}
	problems := make([]Problem, len(g.Problems))
	for i, p := range g.Problems {
		problems[i] = Problem{Layer: p.Layer, Reason: p.Reason}
	}
	slices.SortStableFunc(problems, func(a, b Problem) int { return strings.Compare(a.Layer, b.Layer) })
	return result, &UnsupportedError{Format: format, Problems: problems}
}
