package callbacks_test

import (
	"encoding/json"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/callbacks"
)

// recording is what tools/fixtures/callbacks.py has seen Keras do.
type recording struct {
	Defaults   json.RawMessage
	Directions map[string]bool
	Paths      map[string][]string
	Table      string
	Runs       []struct {
		Callback  json.RawMessage
		Values    []float64
		Epochs    int
		WeightsOf int `json:"weights_of"`
		Rates     []float64
		Files     []string
	}
}

var awkwardValues = []float64{0.125, -2.5, 1e-5, 123456789, 1e16, 3, math.Inf(1), math.NaN()}

func recorded() (r recording) {
	kit.Must(0, json.Unmarshal(kit.Must(os.ReadFile("testdata/keras.json")), &r))
	return r
}

// Each run is also cut in two by a crash, which must change nothing.
func TestDecisionsAreThoseOfKeras(t *testing.T) {
	for i, want := range recorded().Runs {
		config := kit.Must(codec.ParseJSON("", want.Callback))
		arguments := &config.Fields[0].Value
		if config.Fields[0].Key == "ModelCheckpoint" {
			arguments.Set("filepath", codec.Str("{output}/{epoch:02d}.weights.h5"))
		}
		output := t.TempDir()
		options := func() keras.FitOptions {
			script := scripted(arguments.At("monitor").Text, want.Values...)
			return silently(len(want.Values), output, script, kit.Must(codec.DecodeAs[keras.Callback](nil, config)))
		}
		o := options()
		if crash := 1 + i%(want.Epochs-1); i%2 == 1 {
			o.Callbacks = append(o.Callbacks, &callbacks.BackupAndRestore{SaveFreq: callbacks.Frequency(crash)})
			wantCrash(t, plainModel(), noise(1).Batch(1), o, int64(crash))
			o = options()
			o.Callbacks = append(o.Callbacks, &callbacks.BackupAndRestore{SaveFreq: 100})
		}
		m := plainModel()
		history := kit.Must(m.Fit(t.Context(), noise(1).Batch(1), o))
		if len(history.Epochs) != want.Epochs || epochOf(m) != want.WeightsOf || !slices.Equal(filesIn(output), want.Files) ||
			!slices.Equal(history.Metrics["learning_rate"], want.Rates) {
			t.Errorf("%s on %v: %d epochs, the weights of %d, rates %v and files %v, but in Keras %d, %d, %v and %v", want.Callback, want.Values,
				len(history.Epochs), epochOf(m), history.Metrics["learning_rate"], filesIn(output), want.Epochs, want.WeightsOf, want.Rates, want.Files)
		}
	}
}

func TestArgumentsAreThoseOfKeras(t *testing.T) {
	classes := codec.Classes[keras.Callback]()
	for _, want := range kit.Must(codec.ParseJSON("", recorded().Defaults)).Fields {
		arguments := classes[slices.IndexFunc(classes, func(c codec.Class) bool { return c.Name == want.Key })].Arguments()
		for _, theirs := range want.Value.Fields {
			at := slices.IndexFunc(arguments, func(a codec.Argument) bool { return a.Key == theirs.Key })
			if at < 0 || theirs.Value.Text != "<required>" && !arguments[at].Default.Equal(theirs.Value) {
				t.Errorf("%s lacks %s with the default %s", want.Key, theirs.Key, theirs.Value.JSON())
			}
		}
	}
}

func TestEveryMetricHasADirectionAndItIsThatOfKeras(t *testing.T) {
	directions := recorded().Directions
	for _, class := range codec.Classes[keras.Metric]() {
		directed, ok := class.New().(engine.Directed)
		if want, known := directions[class.Name]; !ok || known && directed.HigherIsBetter() != want {
			t.Errorf("%s has no direction, or not that of Keras", class.Name)
		}
	}
}

func TestPathsAreFormattedAsInPython(t *testing.T) {
	for pattern, want := range recorded().Paths {
		output := t.TempDir()
		o := silently(len(want), output, scripted("val_loss", awkwardValues...), &callbacks.ModelCheckpoint{Filepath: "{output}/" + pattern + ".keras"})
		o.Validation = noise(1).Batch(1)
		kit.Must(plainModel().Fit(t.Context(), o.Validation, o))
		got := filesIn(output)
		for i := range got {
			got[i] = strings.TrimSuffix(got[i], ".keras")
		}
		if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			t.Errorf("%s gives %q, want %q", pattern, got, want)
		}
	}
}

func TestTheCSVFileIsThatOfKeras(t *testing.T) {
	output := t.TempDir()
	for _, epochs := range []int{3, len(awkwardValues), 2} {
		// Without its Check, which would miss the metrics that the script removes.
		logger := callbacks.Func((&callbacks.CSVLogger{Separator: ";", Append: epochs == 2}).On)
		kit.Must(plainModel().Fit(t.Context(), noise(1).Batch(1), silently(epochs, output, scripted("loss", awkwardValues...), logger)))
	}
	if got, want := textOf(output, "training.csv"), recorded().Table; got != want {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}
