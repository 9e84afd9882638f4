package run_test

import (
	"testing"

	"github.com/argali-ml/argali/run"
)

func TestCacheFalseNeedsASourceThatIsReadAgain(t *testing.T) {
	workspace(t)
	write(t, "rows.csv", "size,price\n1,2\n2,3\n3,4\n")
	write(t, "rows.jsonl", `{"x": [1, 2, 3, 4], "y": 1}`)
	write(t, "run.yaml", "model: {layers: [Flatten, {Dense: {units: 1}}]}\ndata:\n  cache: false")
	for _, source := range []string{"{npz: rows.npz}", "{dataset: digits}", "{timeseries: {path: rows.csv, target: price, sequence_length: 1}}"} {
		wantLines(t, run.Check(t.Context(), "run.yaml", quiet("data.train="+source)), "run.yaml:3: data.cache: false has no effect…always kept in memory")
		check(t, run.Check(t.Context(), "run.yaml", quiet("data.train="+source, "data.cache=true")))
	}
	check(t, run.Check(t.Context(), "run.yaml", quiet("data.train={npz: rows.npz}", "data.validation={jsonl: rows.jsonl}")))
	check(t, run.Check(t.Context(), "run.yaml", quiet("data.train={jsonl: {path: rows.jsonl, target: y}}", "data.validation={npz: rows.npz}")))
}
