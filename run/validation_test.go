package run_test

import (
	"os"
	"slices"
	"testing"

	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/run"
	"github.com/argali-ml/argali/run/internal/rundoor"
)

func TestTheSelectAndDropOfAValidationSource(t *testing.T) {
	workspace(t)
	write(t, "rows.csv", "a,b,note,price,sample_weight\n1,2,x,3,1\n2,1,y,4,2\n")
	write(t, "held.csv", "a,b,id,price,sample_weight\n1,2,x,3,1\n2,1,y,4,2\n")
	const file = `model: {layers: [Flatten, {Dense: {units: 1}}]}
data:
  train: {csv: {path: rows.csv, target: price, drop: [note]}}
  validation: {csv: {path: held.csv}}
output: out`
	// The drop of the training source names a column that the validation file lacks.
	train(t, file)
	train(t, string(must(os.ReadFile("out/resolved.yaml"))))
	for key, weighted := range map[string]bool{
		"drop=[id]": true, "drop=[sample_weight]": false, "select=[B, a]": false, "select=[a, b, price, sample_weight]": true,
	} {
		if got := validationRows(t, file, "data.validation.csv."+key).Get("sample_weight") != nil; got != weighted {
			t.Errorf("with %s, it is %v that the rows have weights", key, got)
		}
	}
	for key, want := range map[string]string{
		"drop=[absent]":         `no column "absent"`,
		"select=[a, b, absent]": `no column "absent"`,
		"drop=[B]":              `drop leaves out the column "b", which the training rows have`,
		"drop=[price]":          `"price" is also to be dropped`,
		"select=[a]":            `select leaves out the column "b", which the training rows have`,
		"select=[a, b, id]":     `select has the column "id", which the training rows lack`,
	} {
		wantLines(t, run.Check(t.Context(), write(t, "run.yaml", file), quiet("data.validation.csv."+key)), "run.yaml:4: data.validation: …held.csv…"+want)
	}
	const series = `model: {layers: [Flatten, {Dense: {units: 1}}]}
data:
  train: {timeseries: {path: rows.csv, target: price, drop: [note], sequence_length: 1}}
  validation: {timeseries: {path: held.csv}}`
	check(t, run.Check(t.Context(), write(t, "run.yaml", series), quiet()))
	wantLines(t, run.Check(t.Context(), "run.yaml", quiet("data.validation.timeseries.drop=[absent]")), `data.validation: …no column "absent"`)
}

func TestValidationRowsMayHaveLargerIDs(t *testing.T) {
	workspace(t)
	write(t, "rows.csv", "user,price\n1,3\n2,4\n3,5\n")
	write(t, "held.csv", "user,price\n123456789,3\n1,4\n")
	const model = "model: {inputs: {id: {shape: [1], dtype: int64}}, layers: [{Hashing: {num_bins: 4}}, {Dense: {units: 1}}]}\n"
	held := validationRows(t, model+"data: {train: {csv: {path: rows.csv, target: price}}, validation: {csv: held.csv}}")
	if ids, err := keras.Values[int64](held.Get("user")); !slices.Equal(ids, []int64{123456789, 1}) {
		t.Errorf("the ids are %v: %v", ids, err)
	}
	held = validationRows(t, "model: {inputs: {id: {shape: [1, 2], dtype: int64}}, layers: [Flatten]}\n"+
		"data: {train: {timeseries: {path: rows.csv, target: price, sequence_length: 1}}, validation: {timeseries: held.csv}}")
	if window, err := keras.Values[int64](held.Get("x")); !slices.Equal(window, []int64{123456789, 3}) {
		t.Errorf("the window is %v: %v", window, err)
	}
}

func TestAValidationSourceMayRepeatTheDropOfTraining(t *testing.T) {
	workspace(t)
	write(t, "rows.csv", "a,note,price\n1,x,3\n2,y,4\n")
	write(t, "held.csv", "a,price\n1,3\n")
	train(t, `model: {layers: [{Dense: {units: 1}}]}
data:
  train: {csv: {path: rows.csv, target: price, drop: [note]}}
  validation: {csv: {path: held.csv, target: price, drop: [Note]}}
output: out`)
}

func TestValidationRowsNeedOnlyTheColumnsThatTheModelTakes(t *testing.T) {
	workspace(t)
	write(t, "rows.csv", "id,a,b,price\n1,1,2,3\n2,2,1,4\n")
	const rows = "\ndata: {train: {csv: {path: rows.csv, target: price}}, validation: {csv: rows.csv}}\noutput: out"
	const named = "model: {inputs: {a: {shape: [1]}}, layers: [{Dense: {units: 1}}]}"
	const needsA = `data.validation: …rows.csv: select leaves out the column "a", which the training rows have`
	for _, model := range []string{named, "model: {graph: {h: {input: [a, b], layers: [FeatureSpace, {Dense: {units: 1}}]}}, outputs: [h]}"} {
		path := write(t, "run.yaml", model+rows)
		for _, key := range []string{"drop=[id]", "select=[a, b]"} {
			_, err := run.File(t.Context(), path, quiet("data.validation.csv."+key))
			check(t, err)
		}
		wantLines(t, run.Check(t.Context(), path, quiet("data.validation.csv.select=[b]")), needsA)
	}
	// The only column that is left must not stand in for the input.
	_, err := rundoor.Open[run.Options]().Validation(t.Context(), write(t, "run.yaml", named+rows), 1, quiet("data.validation.csv.select=[b]"))
	wantLines(t, err, needsA)
	canned := write(t, "run.yaml", "estimator: {model: LinearRegressor, max_steps: 1}"+rows)
	wantLines(t, run.Check(t.Context(), canned, quiet("data.validation.csv.select=[id, b]")), needsA)
	const series = `model: {layers: [Flatten, {Dense: {units: 1}}]}
data: {train: {timeseries: {path: rows.csv, target: price, sequence_length: 1}}, validation: {timeseries: {path: rows.csv, select: [id, b]}}}`
	wantLines(t, run.Check(t.Context(), write(t, "run.yaml", series), quiet()), needsA)
}
