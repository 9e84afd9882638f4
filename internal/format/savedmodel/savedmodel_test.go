package savedmodel

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/argali-ml/argali/internal/prim"
)

// The tensors are those of tools/fixtures/savedmodel.py, and more than fit between two restarts.
func TestBundleIsTensorFlows(t *testing.T) {
	b := bundle{"empty": prim.NewArray(prim.Int32, prim.Shape{0, 2}), "flags": prim.Wrap([]bool{true, false}, prim.Shape{2}), "steps": prim.Scalar[int64](-7)}
	for i := range 20 {
		x := float32(i)
		b[fmt.Sprintf("dense_%d/kernel", i)] = prim.Wrap([]float32{x, x + 1, x + 2, x + 3, x + 4, x + 5}, prim.Shape{2, 3})
	}
	var data bytes.Buffer
	if err := b.writeData(&data); err != nil {
		t.Fatal(err)
	}
	for name, got := range map[string][]byte{"index": b.index(), "data-00000-of-00001": data.Bytes()} {
		if want, err := os.ReadFile("testdata/variables." + name); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s is\n%x, but TensorFlow wrote\n%x (%v)", name, got, want, err)
		}
	}
}

func TestMistakesAreFoundWhenTheModelIsBuilt(t *testing.T) {
	table := func(m *Model) { m.Table(prim.Wrap([]string{"a"}, prim.Shape{1}), prim.Wrap([]int64{1}, prim.Shape{1})) }
	for want, build := range map[string]func(*Model){
		"exactly one main op, but has 0": table,
		"exactly one main op, but has 2": func(m *Model) { m.MainOp(); m.MainOp() },
		"does not run table_1/initializer": func(m *Model) {
			table(m)
			m.MainOp(m.TableInitializers()...)
			table(m)
		},
		"Frobnicate: the op is unknown": func(m *Model) { m.Op("Frobnicate") },
		"input 1 needs type 1, not 9":   func(m *Model) { m.Op("Mul", m.Const(prim.Scalar[float32](1)), m.Const(prim.Scalar[int64](1))) },
		"but got 0 inputs":              func(m *Model) { m.Op("Neg") },
		"attribute DstT is missing":     func(m *Model) { m.Op("Cast", m.Const(prim.Scalar(true))) },
		"not a value of this graph":     func(m *Model) { m.Op("Neg", New().Const(prim.Scalar[float32](1))) },
	} {
		m := New()
		build(m)
		if _, err := m.Build(); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestNamesSuitTensorFlow(t *testing.T) {
	m := New()
	var got []string
	for _, name := range []string{"a b:ü", "_x", "X", "x_1", "x", "名"} {
		got = append(got, m.unique(name))
	}
	if want := "a_b__ x X_1 x_1_1 x_2 node"; strings.Join(got, " ") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOnlyASavedModelIsReplaced(t *testing.T) {
	m := New()
	m.MainOp()
	folder, err := m.Build()
	if err != nil {
		t.Fatal(err)
	}
	for held, replaced := range map[string]bool{
		"": true,
		"saved_model.pb fingerprint.pb variables/variables.index assets.extra/model.keras": true,
		"notes.txt":                 false,
		"variables/variables.index": false,
		"1/saved_model.pb":          false,
		"saved_model.pb assets.extra/tf_serving_warmup_requests": false,
	} {
		parent := t.TempDir()
		path := filepath.Join(parent, "out")
		if err := os.Mkdir(path, 0o700); err != nil {
			t.Fatal(err)
		}
		for name := range strings.FieldsSeq(held) {
			file := filepath.Join(path, name)
			if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte("old"), 0o600)); err != nil {
				t.Fatal(err)
			}
		}
		if err := folder.Write(path + "/"); (err == nil) != replaced {
			t.Errorf("over %q: %v", held, err)
		}
		for name := range strings.FieldsSeq(held) {
			if text, _ := os.ReadFile(filepath.Join(path, name)); (string(text) == "old") == replaced {
				t.Errorf("over %q, %s holds %q", held, name, text)
			}
		}
		if entries, _ := os.ReadDir(parent); len(entries) != 1 {
			t.Errorf("over %q, %v are left", held, entries)
		}
	}
}
