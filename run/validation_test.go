package run_test

import (
	"os"
	"slices"
	"testing"

	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/run"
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
