package objective_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/objective"
	"github.com/argali-ml/argali/internal/prim"
)

// recording is what tools/fixtures/objectives.py wrote.
type recording struct {
	Arrays map[string]struct {
		Shape  prim.Shape
		Values []float32
	}
	Cases []recordedCase
}

type recordedCase struct {
	Kind, Class, Data string
	Arguments, Saved  json.RawMessage
	Signature         []string
	Results           map[string][]float64
}

func readRecording(t *testing.T) (r recording) {
	t.Helper()
	text, err := os.ReadFile("testdata/keras.json")
	must(t, err)
	must(t, json.Unmarshal(text, &r))
	return r
}

// array returns an array whole if the variant has steps, and else its first step.
func (r recording) array(name, variant string) *prim.Array {
	a := r.Arrays[name]
	if strings.Contains(variant, "steps") {
		return prim.Wrap(a.Values, a.Shape)
	}
	var first []float32
	for row := range slices.Chunk(a.Values, len(a.Values)/a.Shape[0]) {
		first = append(first, row[:len(row)/a.Shape[1]]...)
	}
	return prim.Wrap(first, slices.Delete(slices.Clone(a.Shape), 1, 2))
}

func (r recording) batch(data, variant string) batch {
	predictions, targets, _ := strings.Cut(data, "/")
	b := batch{predictions: r.array(predictions, variant), targets: r.array(targets, variant)}
	if strings.Contains(variant, "weights") {
		b.weights = r.array("weights", variant)
	}
	if strings.Contains(variant, "mask") {
		b.mask = r.array("mask", variant)
	}
	b.vague = b.weights != nil && b.mask != nil
	return b
}

func decode[I any](t *testing.T, class string, config []byte) I {
	t.Helper()
	v, err := codec.ParseJSON("", fmt.Appendf(nil, `{"class_name": %q, "config": %s}`, class, config))
	must(t, err)
	object, err := objective.Decode[I](new(codec.Decoder), v)
	must(t, err)
	return object
}

func TestAgainstKeras(t *testing.T) {
	r := readRecording(t)
	for _, c := range r.Cases {
		t.Run(c.Kind+"/"+c.Class, func(t *testing.T) {
			for variant, want := range c.Results {
				b, what := r.batch(c.Data, variant), fmt.Sprintf("with %s on %s (%s) the result", c.Arguments, c.Data, variant)
				if c.Kind == "metric" {
					metric := decode[engine.Metric](t, c.Class, c.Arguments)
					results, _ := run(t, nil, []engine.Metric{metric}, b.rows(0, 5), b.rows(5, 8))
					wantNear(t, what, results[1].Values, want...)
					var saved struct{ Name string }
					if must(t, json.Unmarshal(c.Saved, &saved)); results[1].Name != saved.Name {
						t.Errorf("the name is %q, want %q", results[1].Name, saved.Name)
					}
					continue
				}
				results, gradient := run(t, decode[engine.Loss](t, c.Class, c.Arguments), nil, b)
				slope := 0.0
				for i, along := range r.array("direction", variant).Floats() {
					slope += float64(along) * float64(gradient[i])
				}
				wantNear(t, what+" and its slope", []float64{results[0].Values[0], slope}, want...)
			}
		})
	}
}

func TestConfigsAreKerass(t *testing.T) {
	covered := map[string]bool{}
	for _, c := range readRecording(t).Cases {
		covered[c.Kind+c.Class] = true
		if c.Kind == "loss" {
			checkConfig[engine.Loss](t, c)
		} else {
			checkConfig[engine.Metric](t, c)
		}
	}
	for kind, classes := range map[string][]codec.Class{"loss": codec.Classes[engine.Loss](), "metric": codec.Classes[engine.Metric]()} {
		for _, class := range classes {
			if class.Module != "" && !covered[kind+class.Name] {
				t.Errorf("the %s %s has no recorded case", kind, class.Name)
			}
		}
	}
}

// checkConfig holds a class's arguments against Keras's signature, and what it saves against what Keras does.
func checkConfig[I any](t *testing.T, c recordedCase) {
	t.Helper()
	encode := func(config []byte) (codec.Value, codec.Class) {
		object := decode[I](t, c.Class, config)
		envelope, err := new(codec.Encoder).Object(object)
		must(t, err)
		class, _ := codec.ClassOf(object)
		return envelope.At("config"), class
	}
	ours, class := encode(c.Arguments)
	keys := []string{"dtype"}
	for _, argument := range class.Arguments() {
		keys = append(keys, argument.Key)
	}
	if slices.Sort(keys); !slices.Equal(keys, slices.Sorted(slices.Values(c.Signature))) {
		t.Errorf("%s has the arguments %q, but Keras's has %q", c.Class, keys, c.Signature)
	}
	saved, err := codec.ParseJSON("", c.Saved)
	must(t, err)
	theirs, _ := encode(c.Saved)
	for _, f := range saved.Fields {
		// Given thresholds, Keras saves their number, and then overlooks it.
		if f.Key == "num_thresholds" && ours.At("thresholds").Kind == codec.List || f.Key == "thresholds" && c.Class == "AUC" {
			continue
		}
		if !ours.At(f.Key).Equal(theirs.At(f.Key)) || f.Value.Kind == codec.Null && ours.At(f.Key).Kind != codec.Null {
			t.Errorf("%s with %s saves %s as %s, but Keras as %s", c.Class, c.Arguments, f.Key, ours.At(f.Key).JSON(), f.Value.JSON())
		}
	}
	if again, _ := encode(ours.JSON()); !again.Equal(ours) {
		t.Errorf("%s saves %s, and after loading that %s", c.Class, ours.JSON(), again.JSON())
	}
}
