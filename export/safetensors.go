package export

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/argali-ml/argali/internal/format/atomicfile"
	"github.com/argali-ml/argali/internal/format/safetensors"
	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/keras"
)

// SafetensorsOptions are the options of [Safetensors]. There are none yet.
type SafetensorsOptions struct {
	_ [0]func()
}

// Safetensors writes the model's weights, each under its path, such as "dense/kernel", and in Keras's
// layout. The file has no layers, vocabularies or optimizer state.
func Safetensors(model *keras.Model, path string, _ SafetensorsOptions) error {
	values, err := model.Weights()
	if err != nil {
		return err
	}
	tensors := make([]safetensors.Tensor, len(values))
	for i, name := range backstage.WeightPaths(model) {
		tensors[i] = safetensors.Tensor{Name: name, Value: (*prim.Array)(values[i])}
	}
	return atomicfile.Write(path, func(w io.Writer) error { return safetensors.Write(w, tensors) })
}

// LoadSafetensors sets the model's weights from a file that has a tensor for each, under its path, and
// no others. Floats of 16 and 64 bits are converted. Unless all fit nothing changes, and the error names each that does not.
func LoadSafetensors(model *keras.Model, path string) (err error) {
	defer guard.Recover(&err)
	if len(model.Inputs()) == 0 {
		return model.SetWeights(nil) // which says that the model was never made
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	values, err := readWeights(model, file)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return model.SetWeights(values)
}

func readWeights(model *keras.Model, file *os.File) ([]*keras.Array, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	stored, err := safetensors.Open(file, info.Size())
	if err != nil {
		return nil, err
	}
	weights := keras.WeightsOf(model)
	entries, err := matchEntries(weights, backstage.WeightPaths(model), stored.Entries)
	if err != nil {
		return nil, err
	}
	values := make([]*keras.Array, len(weights))
	for i, v := range weights {
		value, err := stored.Read(entries[i], v.DType())
		if err != nil {
			return nil, err
		}
		values[i] = (*keras.Array)(value)
	}
	return values, nil
}

// matchEntries finds the tensor for each weight.
func matchEntries(weights []*keras.Variable, paths []string, stored []safetensors.Entry) ([]safetensors.Entry, error) {
	unused := map[string]safetensors.Entry{}
	for _, e := range stored {
		unused[e.Name] = e
	}
	var problems []error
	matched := make([]safetensors.Entry, len(weights))
	for i, v := range weights {
		e, found := unused[paths[i]]
		want := prim.Type{DType: v.DType(), Shape: v.Shape()}
		if !found {
			problems = append(problems, fmt.Errorf("  %s, %v, is not in the file", paths[i], want))
		} else if !e.Gives(want.DType) || !slices.Equal(e.Shape, want.Shape) {
			problems = append(problems, fmt.Errorf("  %s is %v, but the file has %s%v", paths[i], want, e.Stored, e.Shape))
		}
		matched[i] = e
		delete(unused, paths[i])
	}
	for _, e := range stored {
		if _, left := unused[e.Name]; left {
			problems = append(problems, fmt.Errorf("  %.200q, %s%v, is no weight of the model", e.Name, e.Stored, e.Shape))
		}
	}
	const mostListed = 40
	if more := len(problems) - mostListed; more > 0 {
		problems = append(problems[:mostListed], fmt.Errorf("  and %d more", more))
	}
	if len(problems) > 0 {
		return nil, fmt.Errorf("does not match the model:\n%w", errors.Join(problems...))
	}
	return matched, nil
}
