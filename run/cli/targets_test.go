package cli_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"testing"

	"github.com/argali-ml/argali/data"
)

const twoOutputs = `model:
  graph: {price: {input: size, layer: {Dense: {units: 1}}}, tax: {input: size, layer: {Dense: {units: 1}}}}
  outputs: [price, tax]
`

func evaluate(t *testing.T, arguments string) (logs map[string]float64) {
	t.Helper()
	check(t, json.Unmarshal([]byte(succeed(t, "evaluate --json out/model.keras "+arguments)), &logs))
	return logs
}

func wantSameLogs(t *testing.T, arguments, reference string) {
	t.Helper()
	if got, want := evaluate(t, arguments), evaluate(t, reference); !maps.Equal(got, want) {
		t.Errorf("%s gives %v, but %s gives %v", arguments, got, reference, want)
	}
}

func TestEvaluateWeighsRowsAsTrainingDoes(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "rows.csv", "size,cost,price_sample_weight\n1,5,0\n2,9,3\n")
	write(t, "shared.csv", "size,cost,sample_weight\n1,5,0\n2,9,3\n")
	write(t, "plain.csv", "size,cost\n1,5\n2,9\n")
	learn(t, `model: {layers: [{Dense: {name: price, units: 1}}]}
data: {train: {csv: {path: rows.csv, target: cost}}, validation: {csv: rows.csv}}`)
	wantSameLogs(t, "rows.csv", "run.yaml")
	wantSameLogs(t, "rows.csv", "shared.csv")
	wantSameLogs(t, "rows.csv --drop price_sample_weight", "plain.csv")
	wantSameLogs(t, "shared.csv --drop Sample-Weight", "plain.csv")
	wantSameLogs(t, "rows.csv --select size", "shared.csv")
	wantSameLogs(t, "rows.csv --like run.yaml --set data.validation.csv.select=[size]", "plain.csv")
	wantSameLogs(t, "rows.csv --like run.yaml --set data.validation.csv.select=[size,price_sample_weight]", "shared.csv")
	write(t, "bad.csv", "size,cost,cost_sample_weight\n1,5,0\n")
	wantRefusal(t, "evaluate out/model.keras bad.csv", `column "cost_sample_weight" weighs no output`)
}

func TestTheTargetOfRecordsCanBeChosen(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"rows":  "size,label,clean,y\n1,5,50,50\n2,9,90,90\n",
		"clean": "size,label\n1,50\n2,90\n",
	} {
		write(t, name+".csv", text)
		check(t, data.WriteTFRecord(t.Context(), name+".tfrecord", data.CSV[data.Example](name+".csv", data.CSVOptions{})))
	}
	// A feature is found under the name of the trained target, and under that of the output.
	for output, validated := range map[string]string{"price": "y", "label": "clean"} {
		learn(t, "model: {inputs: {size: {shape: [1]}}, layers: [{Dense: {name: "+output+`, units: 1}}]}
data: {train: {tfrecord: {path: rows.tfrecord, target: label}}, validation: {tfrecord: {path: rows.tfrecord, target: `+validated+"}}}")
		for _, arguments := range []string{"run.yaml", "rows.tfrecord --target clean", "rows.tfrecord --target y", "rows.csv --target clean", "run.yaml --set data.validation.tfrecord.target=clean"} {
			wantSameLogs(t, arguments, "clean.tfrecord")
		}
		var history map[string][]float64
		check(t, json.Unmarshal(must(os.ReadFile("out/history.json")), &history))
		if got, want := history["val_loss"][39], evaluate(t, "clean.tfrecord")["loss"]; got != want {
			t.Errorf("training ends with the validation loss %v, want %v", got, want)
		}
	}
}

func TestTheTargetOfASourceDecidesTheClasses(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, target := range []string{"kind", "y"} {
		write(t, "rows.csv", "size,"+target+",label\n3,b,0.5\n-3,a,0.25\n")
		learn(t, `model: {layers: [{Dense: {name: label, units: 1, activation: sigmoid, kernel_initializer: ones}}]}
data: {train: {csv: {path: rows.csv, target: `+target+"}}}")
		wantColumn(t, predict(t, "rows.csv"), 0, target, "b", "a")
	}
}

func TestSeveralOutputsRefuseOneTarget(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "rows.csv", "size,price,tax,net\n1,5,1,4\n2,9,2,7\n")
	check(t, data.WriteTFRecord(t.Context(), "rows.tfrecord", data.CSV[data.Example]("rows.csv", data.CSVOptions{})))
	learn(t, twoOutputs+"data: {train: {csv: rows.csv}}")
	for _, line := range []string{"evaluate %s rows.csv", "evaluate %s rows.tfrecord", "predict %s rows.csv"} {
		wantRefusal(t, fmt.Sprintf(line, "out/model.keras")+" --target net", `--target is for a model with one output; this one finds the targets of its 2 by name: ["price" "tax"]`)
	}
	wantRefusal(t, "evaluate out/model.keras rows.csv --drop Tax", `the column "Tax" cannot be dropped`)
}

func TestEveryColumnIsStrippedAsInTraining(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "rows.csv", "size,price,tax,sample_weight\n1 m,$5,1%,2x\n2 m,$9,2%,3x\n")
	write(t, "plain.csv", "size,price,tax,sample_weight\n1,5,1,2\n2,9,2,3\n")
	write(t, "euros.csv", "size,price,tax,sample_weight\n1,€5,1,2\n2,€9,2,3\n")
	learn(t, twoOutputs+`data: {train: {csv: {path: rows.csv, strip: {size: m, price: $, tax: "%", sample_weight: x}}}}`)
	wantSameLogs(t, "rows.csv", "plain.csv")
	wantSameLogs(t, "euros.csv --strip Price=€", "plain.csv")
	write(t, "new.csv", "size\n1 m\n")
	succeed(t, "predict out/model.keras new.csv")
}
