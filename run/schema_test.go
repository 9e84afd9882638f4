package run_test

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/estimator"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/run"
)

var update = flag.Bool("update", false, "rewrite configs/run.schema.json")

// builtInSchema is made before a test can register a class.
var builtInSchema = must(run.Schema())

const schemaURL = "file:///run.schema.json"

var compiler = sync.OnceValue(func() *jsonschema.Compiler {
	c := jsonschema.NewCompiler()
	return must(c, c.AddResource(schemaURL, must(jsonschema.UnmarshalJSON(bytes.NewReader(builtInSchema)))))
})

func parseYAML(text string) codec.Value { return must(codec.ParseYAML("", []byte(text))) }

// validate holds a run file against the schema.
func validate(text string) error {
	return compiler().MustCompile(schemaURL).Validate(parseYAML(text).Any())
}

// withAllSections adds the required ones to a part of a run file.
func withAllSections(part string) string {
	whole := parseYAML("{model: {from: base.keras}, data: {train: {dataset: digits}}}")
	for _, section := range parseYAML(part).Fields {
		whole.Set(section.Key, section.Value)
	}
	return string(whole.JSON())
}

func TestTheSchemaIsCurrent(t *testing.T) {
	const file = "../configs/run.schema.json"
	if *update {
		check(t, os.WriteFile(file, builtInSchema, 0o666))
	}
	if strings.ReplaceAll(string(must(os.ReadFile(file))), "\r\n", "\n") != string(builtInSchema) {
		t.Error("configs/run.schema.json is out of date; run: go test ./run -run TestTheSchemaIsCurrent -update")
	}
}

func TestTheSchemaAdmitsTheConfigsAndTheManualsSamples(t *testing.T) {
	files := map[string]string{}
	for _, path := range must(filepath.Glob("../configs/*.yaml")) {
		files[path] = string(must(os.ReadFile(path)))
	}
	configs := len(files)
	for _, path := range append(must(filepath.Glob("../docs/*.md")), "../README.md") {
		for i, block := range regexp.MustCompile("(?s)```yaml\r?\n(.*?)```").FindAllSubmatch(must(os.ReadFile(path)), -1) {
			files[fmt.Sprintf("sample %d of %s", i+1, path)] = withAllSections(string(block[1]))
		}
	}
	if configs == 0 || len(files) == configs {
		t.Fatalf("found %d configs and %d samples", configs, len(files)-configs)
	}
	for name, text := range files {
		if err := validate(text); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestTheSchemaAndCheckAgree(t *testing.T) {
	workspace(t)
	const dropout, source, graph = "Dropout: {rate: 0.2}", "{npz: rows.npz}", "{graph: {a: {input: x, layer: %s}}, outputs: [a]}"
	for _, c := range []struct {
		old, changed string
		sound        bool
	}{
		{dropout, "Flatten", true},
		{dropout, "Flatten:", true},
		{dropout, "Flaten", false},
		{dropout, "Dense", false},
		{dropout, "Lambda", false},
		{dropout, "Dropot: {rate: 0.2}", false},
		{dropout, "Dropout: {rat: 0.2}", false},
		{dropout, "Dropout: {rate: high}", false},
		{dropout, "Dropout: {rate: 2}", false},
		{dropout, "{Dropout: null, rate: 0.2}", false},
		{dropout, "{class_name: Dropout, config: {rate: 0.2}}", true},
		{dropout, "{layers: [ReLU], trainable: false}", true},
		{dropout, "{layers: [RELU]}", false},
		{dropout, "Reshape: {target_shape: 8}", true},
		{dropout, "{inputs: {x: {shape: [8]}}, " + fmt.Sprintf(graph, "ReLU")[1:], true},
		{dropout, "{inputs: {x: {shape: [8]}}, " + fmt.Sprintf(graph, "ReLUs")[1:], false},
		{dropout, "{inputs: {x: {shape: [8]}}, graph: {a: {input: x, layer: ReLU}}}", false},
		{dropout, "{inputs: {x: {shape: [8]}}, graph: {a: {inputs: x, layer: ReLU}}, outputs: a}", false},
		{"  layers:", "  shared: {twice: {Dense: {units: 4}}}\n  layers:\n    - twice\n    - twice", true},
		{"  layers:", "  shared: {twice: {Dense: {unit: 4}}}\n  layers:\n    - twice\n    - twice", false},
		{"relu", "rellu", false},
		{"relu", "leaky_relu(0.1)", true},
		{"relu", "{LeakyReLU: {negative_slope: 0.1}}", true},
		{"units: 8", "units: 8, kernel_initializer: he_normal, kernel_regularizer: {L2: {l2: 0.1}}", true},
		{"units: 8", "units: 8, kernel_initializer: he_norml", false},
		{"units: 8", "units: 8, dtype: {name: mixed_float16}", false},
		{"5e-4", "5e-4, exclude_from_weight_decay: 0", false},
		{"units: 8", "units: 8, lora_rank: 4", false},
		{"shape: [4]", "shape: [4], dtype: float16", false},
		{"{shape: [4]}", "[4]", false},
		{"  layers:", "  layer:", false},
		{"5e-4", "{CosineDecay: {initial_learning_rate: 1e-3, decay_steps: 50}}", true},
		{"5e-4", "{CosineDecay: {initial_learning_rate: 1e-3, steps: 50}}", false},
		{"{Adam: {learning_rate: 5e-4}}", "adam", true},
		{"{Adam: {learning_rate: 5e-4}}", "adan", false},
		{"sparse_categorical_crossentropy", "{kind: crossentropy}", true},
		{"sparse_categorical_crossentropy", "sparse_crossentropy", false},
		{"[accuracy]", "{kind: [acc, {SparseTopKCategoricalAccuracy: {k: 2}}]}", true},
		{"[accuracy]", "accuracy\n  jit_compile: true", true},
		{"[accuracy]", "[accurate]", false},
		{source, "{npz: {path: rows.npz, take: 50}}\n  validation: " + source, true},
		{source, source + "\n  split: 0.2", true},
		{source, source + "\n  split: {fraction: 0.2, stratify: false}", true},
		{source, source + "\n  split: 20", false},
		{source, "rows.npz", false},
		{source, "{npz: {file: rows.npz}}", false},
		{source, "{dataset: mnits}", false},
		{"epochs: 2", "{verbose: 2, class_weight: {0: 2}, callbacks: TerminateOnNaN}", true},
		{"epochs: 2", "callbacks: [{EarlyStopping: {monitor: loss, patience: 3}}]", true},
		{"epochs: 2", "callbacks: [{EarlyStopping: {monitor: loss, mode: least}}]", false},
		{"epochs: 2", "epochs: 0", false},
		{"epochs: 2", "epoch: 2", false},
		{"epochs: 2", "verbose: 3", false},
		{"fit:\n  epochs: 2", "fit:", true},
		{"fit:\n  epochs: 2", "estimator: {max_steps: 5}", true},
		{"fit:\n  epochs: 2", "estimator: {steps: 5}", false},
		{"data:\n  train: " + source + "\n", "", false},
		{"output: out", "distribute: {devices: [cpu:0, cpu:1], threads: 1}", true},
		{"output: out", "distribute: {strategy: mirror}", false},
		{"output: out", "distribute: {strategy: multi_worker, timeout: 60}", false},
		{"output: out", "$schema: run.schema.json\nformat: 1", true},
		{"output: out", "format: 2", false},
		{"output: out", "outputs: out", false},
	} {
		text := strings.Replace(plain, c.old, c.changed, 1)
		checkErr, schemaErr := run.Check(t.Context(), write(t, "run.yaml", text), quiet()), validate(text)
		if (checkErr == nil) != c.sound || (schemaErr == nil) != c.sound {
			t.Errorf("%q: sound is %v, but Check gives %v and the schema %v", c.changed, c.sound, checkErr, schemaErr)
		}
	}
}

func TestAFileOfANewerFormatGetsOneMessage(t *testing.T) {
	workspace(t)
	wantLines(t, run.Check(t.Context(), write(t, "run.yaml", "tuning: {}\nformat: 2\n"), quiet()), "run.yaml:2: …newer Argali…format 2…up to format 1")
	wantLines(t, run.Check(t.Context(), write(t, "run.yaml", plain+"format: onnx\n"), quiet()), "run.yaml:16: format must be a whole number")
}

// A hook that changes what a class accepts must tell the schema, and this finds one that does not.
func TestTheSchemaAndTheDecoderAgreeOnEveryArgument(t *testing.T) {
	agree[keras.Layer](t, "layer")
	agree[keras.Loss](t, "loss")
	agree[keras.Metric](t, "metric")
	agree[keras.Optimizer](t, "optimizer")
	agree[keras.Callback](t, "callback")
	agree[engine.Schedule](t, "schedule")
	agree[engine.Initializer](t, "initializer")
	agree[engine.Regularizer](t, "regularizer")
	agree[engine.Constraint](t, "constraint")
	agree[estimator.Model](t, "canned_estimator")
	agree[estimator.Exporter](t, "exporter")
}

var probes = parseYAML(`[null, true, 0, 1, 3, -1, 0.5, word, relu, mse, zeros, int64, binary, batch, Flatten, LSTMCell, [2, 2], [0.5], [word],
  [[1, 2], [3, 4]], [null, 2], {word: 1}, {GRUCell: {units: 2}}, {ExponentialDecay: {initial_learning_rate: 1, decay_steps: 1, decay_rate: 1}}]`).Items

// beyondSchema matches the decoder's refusals that the schema leaves to it.
var beyondSchema = regexp.MustCompile(`stands for the default|is required|must be above 0, or null|along the last axis only`)

func agree[I any](t *testing.T, definition string) {
	t.Helper()
	known, compared := must(codec.ParseJSON("", builtInSchema)).At("definitions"), 0
	for _, class := range codec.Classes[I]() {
		if _, listed := known.Get(definition + "." + class.Name); !listed {
			continue
		}
		schema := compiler().MustCompile(schemaURL + "#/definitions/" + definition + "." + class.Name)
		try := func(config codec.Value) (decodeErr, schemaErr error) {
			_, decodeErr = codec.DecodeAs[I](nil, codec.MapOf(codec.F(class.Name, config)))
			return decodeErr, schema.Validate(config.Any())
		}
		keys, least := []string{"dtype", "autocast", "alpha", "vocabulary_size"}, codec.MapOf()
		for _, a := range class.Arguments() {
			if keys = append(keys, a.Key); a.Required || a.Key == "scale" {
				least.Set(a.Key, firstAccepted[I](class, a))
			}
		}
		if decodeErr, schemaErr := try(least); decodeErr != nil || schemaErr != nil {
			t.Errorf("%s %s: the decoder gives %v, and the schema %v", class.Name, least.JSON(), decodeErr, schemaErr)
			continue
		}
		for _, key := range keys {
			for _, probe := range probes {
				config := least
				config.Set(key, probe)
				compared++
				if decodeErr, schemaErr := try(config); decodeErr == nil && schemaErr != nil {
					t.Errorf("the schema refuses %s: {%s: %s}", class.Name, key, probe.JSON())
				} else if decodeErr != nil && schemaErr == nil && !beyondSchema.MatchString(decodeErr.Error()) {
					t.Errorf("the schema admits %s: {%s: %s}, but: %v", class.Name, key, probe.JSON(), decodeErr)
				}
			}
		}
	}
	if compared == 0 {
		t.Errorf("no %s was compared", definition)
	}
}

// firstAccepted returns a value for a required argument.
func firstAccepted[I any](class codec.Class, a codec.Argument) codec.Value {
	candidates := probes[1:]
	if len(a.OneOf) > 0 {
		candidates = []codec.Value{parseYAML(a.OneOf[0])}
	}
	at := slices.IndexFunc(candidates, func(probe codec.Value) bool {
		_, err := codec.DecodeAs[I](nil, codec.MapOf(codec.F(class.Name, codec.MapOf(codec.F(a.Key, probe)))))
		return err == nil || !regexp.MustCompile(`\): `+a.Key+`\b`).MatchString(err.Error())
	})
	return candidates[max(at, 0)]
}
