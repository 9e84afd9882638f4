package layers_test

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/prim"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/layers"
)

// recordedValues is an array of tools/fixtures/lookups.py.
type recordedValues struct {
	Shape    []int
	Strings  []string
	Integers []int64
	Floats   []float32
}

func (r recordedValues) array() *keras.Array {
	switch {
	case r.Strings != nil:
		return kit.Must(keras.NewArray(r.Strings, r.Shape...))
	case r.Integers != nil:
		return kit.Must(keras.NewArray(r.Integers, r.Shape...))
	}
	return kit.Must(keras.NewArray(r.Floats, r.Shape...))
}

// elementsOf spells each element, so that arrays of different dtypes can be compared.
func elementsOf(a *keras.Array) (texts []string, numbers []float64) {
	raw := (*prim.Array)(a)
	if a.DType() == keras.String {
		return prim.Values[string](raw), nil
	}
	for i := range raw.Size() {
		numbers = append(numbers, raw.Float64(i))
	}
	return nil, numbers
}

func nearlySame(got, want float64) bool {
	if math.Abs(want) > 1e4 { // a hash
		return got == want
	}
	return math.Abs(got-want) <= 1e-5*max(1, math.Abs(want))
}

func wantElements(t *testing.T, got, want *keras.Array) {
	t.Helper()
	gotTexts, gotNumbers := elementsOf(got)
	wantTexts, wantNumbers := elementsOf(want)
	if !slices.Equal(got.Shape(), want.Shape()) || !slices.Equal(gotTexts, wantTexts) || !slices.EqualFunc(gotNumbers, wantNumbers, nearlySame) {
		t.Errorf("got %v %q %v, want %v %q %v", got, gotTexts, gotNumbers, want, wantTexts, wantNumbers)
	}
}

func columnOf(values *keras.Array, batchSize int) data.Dataset[data.Batch] {
	return data.FromColumns(data.Column{Name: "x", Values: values}).Batch(batchSize)
}

func outputOf(t *testing.T, m *keras.Model, batches data.Dataset[data.Batch]) *keras.Array {
	t.Helper()
	outputs, err := m.Predict(t.Context(), batches, keras.PredictOptions{Progress: io.Discard})
	if err != nil {
		t.Fatal(err)
	}
	return outputs[0]
}

func savedAndLoaded(t *testing.T, m *keras.Model) *keras.Model {
	t.Helper()
	path := filepath.Join(t.TempDir(), "model.keras")
	if err := m.Save(path); err != nil {
		t.Fatal(err)
	}
	loaded, err := keras.Load(path, keras.LoadOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

func TestAdaptingLayersMatchKeras(t *testing.T) {
	var cases []struct {
		Layer      json.RawMessage
		Inputs     []recordedValues
		Adapt      *recordedValues
		Output     recordedValues
		Boundaries []float64
	}
	if err := json.Unmarshal(kit.Must(os.ReadFile("testdata/lookups.json")), &cases); err != nil || len(cases) == 0 {
		t.Fatal(err)
	}
	for i, c := range cases {
		config := kit.Must(codec.ParseJSON("", c.Layer))
		t.Run(fmt.Sprint(i, config.Fields[0].Key), func(t *testing.T) {
			layer, err := codec.DecodeAs[keras.Layer](nil, config)
			if err == nil && c.Adapt != nil {
				// Keras had all rows at once.
				err = layer.(keras.Adapter).Adapt(t.Context(), columnOf(c.Adapt.array(), 2))
			}
			if err != nil {
				t.Fatal(err)
			}
			if bins, ok := layer.(*layers.Discretization); ok && c.Boundaries != nil && !slices.EqualFunc(bins.Boundaries(), c.Boundaries, nearlySame) {
				t.Errorf("got the boundaries %v, want %v", bins.Boundaries(), c.Boundaries)
			}
			var inputs keras.Tensors
			var columns []data.Column
			for j, in := range c.Inputs {
				columns = append(columns, data.Column{Name: fmt.Sprint("x", j), Values: in.array()})
				inputs = append(inputs, keras.InputWith(keras.InputOptions{Name: columns[j].Name, Shape: in.Shape[1:], DType: in.array().DType()}))
			}
			m, err := keras.NewModel(inputs, keras.Tensors{keras.Apply(layer, inputs)})
			if err != nil {
				t.Fatal(err)
			}
			for _, m := range []*keras.Model{m, savedAndLoaded(t, savedAndLoaded(t, m))} {
				wantElements(t, outputOf(t, m, data.FromColumns(columns...).Batch(100)), c.Output.array())
			}
		})
	}
}
