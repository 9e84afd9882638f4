package export

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	G "gorgonia.org/gorgonia"

	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/ops"
)

// proto is a message as its bytes, read by the field numbers of onnx.proto.
type proto []byte

// all returns the nested messages or strings that lie along a path of fields.
func (m proto) all(path ...protowire.Number) (found []proto) {
	if len(path) == 0 {
		return []proto{m}
	}
	for len(m) > 0 {
		field, kind, n := protowire.ConsumeField(m)
		if _, _, tag := protowire.ConsumeTag(m); field == path[0] && kind == protowire.BytesType {
			inner, _ := protowire.ConsumeBytes(m[tag:])
			found = append(found, proto(inner).all(path[1:]...)...)
		}
		m = m[n:]
	}
	return found
}

func (m proto) texts(path ...protowire.Number) (texts []string) {
	for _, text := range m.all(path...) {
		texts = append(texts, string(text))
	}
	return texts
}

func sequential(t *testing.T, input keras.Tensor, all ...keras.Layer) *keras.Model {
	t.Helper()
	model, err := keras.NewSequential(input, all...)
	if err != nil {
		t.Fatal(err)
	}
	return model
}

func onnxGraph(t *testing.T, model *keras.Model) proto {
	t.Helper()
	path := filepath.Join(t.TempDir(), "model.onnx")
	err := ONNX(model, path, ONNXOptions{})
	contents, unread := os.ReadFile(path)
	if err := errors.Join(err, unread); err != nil {
		t.Fatal(err)
	}
	return proto(contents).all(7)[0]
}

func TestONNXKeepsNamesAndUnknownDimensions(t *testing.T) {
	words := keras.InputWith(keras.InputOptions{Name: "words", Shape: []int{keras.None}, DType: keras.String})
	tags := words.Apply(&layers.StringLookup{Vocabulary: []string{"ibex", "argali"}}).
		Apply(&layers.Embedding{Name: "embed", InputDim: 3, OutputDim: 4}).Apply(&layers.GRU{Name: "tags", Units: 2, ReturnSequences: true})
	model, err := keras.NewModel(keras.Tensors{words, keras.Input("unused", 3)}, keras.Tensors{tags})
	if err != nil {
		t.Fatal(err)
	}
	g := onnxGraph(t, model)
	for what, pair := range map[string][2][]string{
		"inputs":            {g.texts(11, 1), {"words", "unused"}},
		"outputs":           {g.texts(12, 1), {"tags"}},
		"input dimensions":  {g.texts(11, 2, 1, 2, 1, 2), {"batch", "words_1", "batch"}},
		"output dimensions": {g.texts(12, 2, 1, 2, 1, 2), {"batch", "words_1"}},
		"vocabulary":        {g.texts(1, 5, 9), {"ibex", "argali"}},
	} {
		if !slices.Equal(pair[0], pair[1]) {
			t.Errorf("the %s are %q, want %q", what, pair[0], pair[1])
		}
	}
	if constants, operators := g.texts(5, 8), g.texts(1, 4); !slices.Contains(constants, "embed/embeddings") || !slices.Contains(operators, "Scan") {
		t.Errorf("constants %q and operators %q", constants, operators)
	}
}

func TestONNXTransposesOnlyAtTheEnds(t *testing.T) {
	g := onnxGraph(t, sequential(t, keras.Input("image", keras.None, 16, 3),
		&layers.Conv2D{Filters: 4, KernelSize: []int{3}, UseBias: new(false)}, &layers.BatchNormalization{}, &layers.ReLU{MaxValue: new(6.0)},
		&layers.ZeroPadding2D{}, &layers.DepthwiseConv2D{KernelSize: []int{3}, Activation: "relu6"}, &layers.MaxPooling2D{Padding: "same"}))
	want := []string{"Transpose", "Conv", "Mul", "Add", "Clip", "Conv", "Add", "Clip", "MaxPool", "Transpose", "Identity"}
	if got := g.texts(1, 4); !slices.Equal(got, want) {
		t.Errorf("the operators are %v, want %v", got, want)
	}
}

// refusals runs an export that must fail over an old file, and returns the reasons by layer.
func refusals(t *testing.T, write func(path string) error) map[string]string {
	t.Helper()
	folder := t.TempDir()
	path := filepath.Join(folder, "model.onnx")
	if err := os.WriteFile(path, []byte("old"), 0o666); err != nil {
		t.Fatal(err)
	}
	err := write(path)
	refused, ok := errors.AsType[*UnsupportedError](err)
	if !ok {
		t.Fatalf("the error is %v", err)
	}
	left, _ := os.ReadDir(folder)
	if old, _ := os.ReadFile(path); string(old) != "old" || len(left) != 1 {
		t.Errorf("the file holds %.20q, among %v", old, left)
	}
	reasons := map[string]string{}
	for _, p := range refused.Problems {
		reasons[p.Layer] += p.Reason
	}
	return reasons
}

func TestONNXListsAllThatItCannotExpress(t *testing.T) {
	own := func(name string, f func(x keras.Tensor) keras.Tensor) keras.Layer {
		return &layers.Lambda{Name: name, Function: func(_ *keras.Call, x keras.Tensor) keras.Tensor { return f(x) }}
	}
	inner := sequential(t, keras.Input("steps", 3, 2), own("stock", func(x keras.Tensor) keras.Tensor {
		return ops.Gorgonia(func(in ...*G.Node) (*G.Node, error) { return G.Tanh(in[0]) }, x)
	}))
	inner.Name = "inner"
	model := sequential(t, keras.InputWith(keras.InputOptions{Shape: []int{3}, BatchSize: 4, DType: keras.String}),
		own("tidy", func(x keras.Tensor) keras.Tensor { return ops.RegexReplace(x, "a+", "a") }),
		&layers.Hashing{Name: "hash", NumBins: 5}, &layers.Embedding{InputDim: 5, OutputDim: 2}, inner,
		own("slope", func(x keras.Tensor) keras.Tensor { return ops.Gradients(ops.Square(x), x)[0] }),
		&layers.LSTM{Name: "memory", Units: 2, Stateful: true})
	got := refusals(t, func(path string) error { return ONNX(model, path, ONNXOptions{}) })
	want := map[string]string{"tidy": "regular expression", "hash": "hash function", "inner/stock": "no counterpart", "slope": "gradients", "memory": "keeps a state"}
	if !maps.EqualFunc(got, want, strings.Contains) {
		t.Errorf("the problems are %q, want %q", got, want)
	}
}

func TestONNXRefusesAFileBeyondItsLimit(t *testing.T) {
	model := sequential(t, keras.Input("x", 100), &layers.Dense{Units: 10})
	model.Name = "large"
	if got := refusals(t, func(path string) error { return writeONNX(model, path, 4000) }); !strings.Contains(got["large"], "at most 4000") {
		t.Errorf("the problems are %q", got)
	}
}

func TestAModelThatWasNeverMadeIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	for _, err := range []error{ONNX(nil, path, ONNXOptions{}), Safetensors(nil, path, SafetensorsOptions{}), LoadSafetensors(nil, path)} {
		if err == nil || !strings.Contains(err.Error(), "was not made") {
			t.Errorf("the error is %v", err)
		}
	}
}
