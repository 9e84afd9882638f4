package export

import (
	"errors"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/layers"
)

func weightsOf(t *testing.T, model *keras.Model) (all [][]float32) {
	t.Helper()
	arrays, err := model.Weights()
	for _, a := range arrays {
		values, bad := keras.Values[float32](a)
		all, err = append(all, values), errors.Join(err, bad)
	}
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func TestSafetensorsGoByPath(t *testing.T) {
	build := func(last *layers.Dense) *keras.Model {
		return sequential(t, keras.Input("x", 3), &layers.Dense{Name: "first", Units: 4}, &layers.BatchNormalization{}, last)
	}
	path := filepath.Join(t.TempDir(), "weights.safetensors")
	source, same := build(&layers.Dense{Name: "last", Units: 2}), build(&layers.Dense{Name: "last", Units: 2})
	// A model around the source gives its variables other paths, which must not reach the source's file.
	sequential(t, keras.Input("x", 3), source)
	if err := errors.Join(Safetensors(source, path, SafetensorsOptions{}), LoadSafetensors(same, path)); err != nil {
		t.Fatal(err)
	}
	if got, want := weightsOf(t, same), weightsOf(t, source); !reflect.DeepEqual(got, want) {
		t.Errorf("loaded %v, want %v", got, want)
	}

	for want, other := range map[string]*keras.Model{
		"last/kernel is float32(4, 5), but the file has F32(4, 2)\n  \"last/bias\", F32(2,), is no weight": build(&layers.Dense{Name: "last", Units: 5, UseBias: new(false)}),
		"head/kernel, float32(4, 2), is not in the file\n  head/bias":                                      build(&layers.Dense{Name: "head", Units: 2}),
	} {
		before := weightsOf(t, other)
		if err := LoadSafetensors(other, path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, want %q", err, want)
		}
		if !reflect.DeepEqual(weightsOf(t, other), before) {
			t.Error("a file that was refused has changed the weights")
		}
	}
}
