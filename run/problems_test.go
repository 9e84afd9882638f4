package run_test

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/run"
)

func TestAMistakeIsRefusedAtItsLine(t *testing.T) {
	workspace(t)
	whole := must(os.ReadFile("rows.npz"))
	write(t, "cut.npz", string(whole[:len(whole)/2]))
	write(t, "text.txt", "not an archive")
	late := sortedLabels()
	late[rowCount-1] = 7
	check(t, data.WriteNPZ("late.npz", features(), labelColumn(late)))
	check(t, data.WriteNPZ("unlabelled.npz", features()))

	const source = "train: {npz: rows.npz}"
	for _, c := range []struct{ old, mistake, want string }{
		{"learning_rate: 5e-4", "learnig_rate: 1", `run.yaml:8: …unknown key "learnig_rate"; did you mean "learning_rate"?`},
		{"compile:", "complie:", `run.yaml:7: unknown key "complie"; did you mean "compile"?`},
		{"  inputs:", "  input:", `run.yaml:2: …"input"; did you mean "inputs"?`},
		{"  layers:", "  layer:", `run.yaml:3: …"layer"; did you mean "layers"?`},
		{"- Dropout", "- Dropot", `run.yaml:5: unknown layer "Dropot"; did you mean "Dropout"?`},
		{"units: 8", "units: eight", `run.yaml:4: …units must be a whole number, not "eight"`},
		{"Dropout: {rate: 0.2}", "MaxPooling2D", `run.yaml:5: MaxPooling2D…(None, 8)`},
		{"- Dropout: {rate: 0.2}", "-", "run.yaml:5: a layer is missing"},
		{"name: hidden", "name: kind", `run.yaml:1: two layers are named "kind"`},
		{"{shape: [4]}", "[4]", "run.yaml:2: inputs.features must be a map, as in {shape:"},
		{"{shape: [4]}", "{dtype: int32}", "run.yaml:2: inputs.features needs a shape"},
		{"{shape: [4]}", "{shape: [4]}, more: {shape: [1]}", "run.yaml:2: layers take one input, not 2"},
		{"shape: [4]", "shape: [5]", `run.yaml:12: data.train: …(None, 5)…(None, 4)`},
		{"  layers:", "  outputs: [kind]\n  layers:", "run.yaml:3: a model with layers cannot have outputs too"},
		{"loss: sparse_", "loss: ", "run.yaml:12: data.train: …sparse_categorical_crossentropy"},
		{"loss: sparse_categorical_crossentropy", "loss: {kin: mse}", `run.yaml:9: …did you mean "kind"?`},
		{"rows.npz", "absent.npz", "run.yaml:12: data.train: …absent.npz"},
		{"rows.npz", "cut.npz", "run.yaml:12: data.train: …cut.npz"},
		{"rows.npz", "text.txt", "run.yaml:12: data.train: …text.txt"},
		{"rows.npz", "late.npz", `run.yaml:12: data.train: column "y" has the label 7, but the output "kind" has 3 scores`},
		{source, source + "\n  validation: {npz: late.npz}", "run.yaml:13: data.validation: …label 7"},
		{source, source + "\n  validation: {npz: unlabelled.npz}", `run.yaml:13: data.validation: …"kind"`},
		{source, "train: {nzp: rows.npz}", `run.yaml:12: …unknown source "nzp"…npz`},
		{source, "train: {dataset: {name: digits, part: test}}", "run.yaml:12: …takes no part"},
		{source, source + "\n  split: 1", "run.yaml:13: data.split must be below 1"},
		{source, source + "\n  split: 0.001", "run.yaml:13: …leaves a part empty"},
		{source, source + "\n  validation: {npz: rows.npz}\n  split: 0.5", "run.yaml:14: data.validation and data.split both"},
		{"data:\n  " + source + "\n", "", "run.yaml: the file needs a data section"},
		{"epochs: 2", "epochs: 0", "run.yaml:14: fit.epochs must be at least 1"},
		{"epochs: 2", "epochs: 2\n  initial_epoch: 2", "run.yaml:15: …nothing is left to train"},
		{"epochs: 2", "validation_steps: 2", "run.yaml:14: fit.validation_steps needs validation rows"},
		{"epochs: 2", "validation_split: 0.999", "run.yaml:14: …leaves a part empty"},
		{"epochs: 2", "verbose: 3", "run.yaml:14: fit.verbose: …not 3"},
		{"epochs: 2", "callbacks: [Nothing]", `run.yaml:14: …unknown callback "Nothing"`},
		{"  epochs: 2", "\tepochs: 2", "run.yaml:14: …tab"},
		{"output: out", "distribute: {devices: [tpu:0]}", `run.yaml:15: …"tpu:0"`},
		{"output: out", "distribute: {strategy: one_device, devices: [cpu:0, cpu:1]}", "run.yaml:15: …one device, not 2"},
		{"output: out", "distribute: {strategy: multi_worker, timeout: 60}", "run.yaml:15: …timeout…with its unit"},
		{"output: out", "distribute: {timeout: 1m}", "run.yaml:15: …for the multi-worker strategy"},
		{"output: out", "distribute: {devices: [cpu:0, cpu:1], protocol: nccl}", "run.yaml:15: …needs GPUs"},
		{"output: out", "distribute: {strategy: multi_worker}", "run.yaml:15: …-tags mpi"},
		{"output: out", "output: rows.npz/out", "run.yaml:15: output: …rows.npz is a file"},
		{"epochs: 2", "epochs:\u00a02\n  shuffle: true", "run.yaml:14: …no-break space"},
		{"model:", "```yaml\nmodel:", "run.yaml:1: …Markdown fence"},
		{plain, "", "run.yaml: the file is empty"},
		{plain, "a,b\n1,2\n", "run.yaml: this is not a run file"},
		{plain, string(whole), "run.yaml: this is not a run file"},
	} {
		t.Run(c.want, func(t *testing.T) {
			_, err := run.File(t.Context(), write(t, "run.yaml", strings.Replace(plain, c.old, c.mistake, 1)), quiet())
			wantLines(t, err, c.want)
		})
	}
	if _, err := os.Stat("out"); err == nil {
		t.Error("a refused run made its output folder")
	}
}

func TestAllProblemsComeAtOnceInTheOrderOfTheFile(t *testing.T) {
	workspace(t)
	text := strings.NewReplacer("units: 8", "unit: 8", "softmax", "softmx", "Adam", "Adom", "rows.npz", "gone.npz", "epochs", "epoch").Replace(plain)
	wantLines(t, run.Check(t.Context(), write(t, "run.yaml", text), quiet("seed=x")),
		"--set seed: …whole number", "run.yaml:4: …units", "run.yaml:6: …softmax", "run.yaml:8: …Adam", "run.yaml:12: …gone.npz", "run.yaml:14: …epochs")
}

func TestABadOverrideNamesItself(t *testing.T) {
	workspace(t)
	for set, want := range map[string]string{
		"fit.epochs":                 "--set fit.epochs: needs a key and a value",
		"fit..epochs=1":              "--set fit..epochs: needs a key and a value",
		"fit.epochs=[":               "--set fit.epochs: invalid YAML",
		"fit.epoch=1":                `--set fit.epoch: …did you mean "epochs"?`,
		"model.layers.3.Dense.x=1":   `--set model.layers.3.Dense.x: "3" is no position in a list of 3`,
		"fit.class_weight={7: 2}":    "--set fit.class_weight: fit.class_weight: …weight for class 7",
		"fit.class_weight={a: 2}":    "--set fit.class_weight: fit.class_weight: …whole numbers",
		"model={from: absent.keras}": "--set model: …absent.keras",
		"model={from: rows.npz}":     "--set model: …rows.npz",
	} {
		wantLines(t, run.Check(t.Context(), write(t, "run.yaml", plain), quiet(set)), want)
	}
}

func TestAnOverrideLosesNoShortForm(t *testing.T) {
	workspace(t)
	path := write(t, "run.yaml", plain)
	err := run.Check(t.Context(), path, quiet("model.layers.1=Flatten", "model.layers.1.Dropout.rate=0.1"))
	wantLines(t, err, `--set model.layers.1.Dropout.rate: "Dropout" cannot be put into "Flatten"`)
	check(t, run.Check(t.Context(), path, quiet("data.train.npz.take=40", "data.split=0.2", "data.split.stratify=false")))
	wantLines(t, run.Check(t.Context(), path, quiet("data.train.npz.path=other.npz")), "other.npz: no such file")
	check(t, run.Check(t.Context(), path, quiet(
		"compile.optimizer=adam", "compile.optimizer.Adam.beta_1=0.8", "compile.loss.SparseCategoricalCrossentropy.ignore_class=-1",
	)))
}

func TestAnOverrideKnowsTheOtherNamesOfAClass(t *testing.T) {
	workspace(t)
	write(t, "rows.csv", "a,price\n1,3\n")
	path := write(t, "run.yaml", `model: {layers: [{Dense: {units: 1, kernel_initializer: normal}}]}
compile: {loss: mse, metrics: [mae]}
data: {train: {csv: {path: rows.csv, target: price}}}`)
	for _, set := range []string{
		"compile.loss.MeanSquaredError.reduction=sum",
		"compile.metrics.0.mean_absolute_error.name=error",
		"model.layers.0.Dense.kernel_initializer.RandomNormal.stddev=1",
	} {
		check(t, run.Check(t.Context(), path, quiet(set)))
	}
	wantLines(t, run.Check(t.Context(), path, quiet("compile.loss.MeanAbsoluteError.reduction=sum")), `"MeanAbsoluteError" cannot be put into "mse"`)
}

func TestANilContextIsAnError(t *testing.T) {
	var none context.Context
	wantLines(t, run.Check(none, "run.yaml", quiet()), "nil context")
}

func TestALabelThatTheLossIgnoresIsAccepted(t *testing.T) {
	workspace(t)
	labels := sortedLabels()
	labels[5] = -1
	check(t, data.WriteNPZ("rows.npz", features(), labelColumn(labels)))
	wantLines(t, run.Check(t.Context(), write(t, "run.yaml", plain), quiet()), "run.yaml:12: …label -1")
	check(t, run.Check(t.Context(), "run.yaml", quiet("compile.loss={SparseCategoricalCrossentropy: {ignore_class: -1}}")))
}
