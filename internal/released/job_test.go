package released_test

import (
	"encoding/csv"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/run/cli"
)

// job is the path of a kept run file, less its ending. The folder of that name has what the release wrote.
type job string

// What a job's folder holds.
const (
	finished    = "finished"
	stopped     = "stopped"
	predictions = "predictions.csv"
	// trainedOn has the predictions after another epoch from the saved model, which depend on its optimizer's state.
	trainedOn = "trained_on.csv"
)

func jobsIn(t *testing.T, release string) (jobs []job) {
	t.Helper()
	for _, path := range testkit.Must(filepath.Glob(filepath.Join(release, "*.yaml"))) {
		jobs = append(jobs, job(strings.TrimSuffix(path, ".yaml")))
	}
	if len(jobs) == 0 {
		t.Fatalf("%s has no run files", release)
	}
	return jobs
}

func (j job) runFile() string { return string(j) + ".yaml" }

func (j job) kept(names ...string) string { return filepath.Join(string(j), filepath.Join(names...)) }

func (j job) isEstimator() bool {
	return strings.Contains(string(testkit.Must(os.ReadFile(j.runFile()))), "\nestimator:")
}

func argali(t *testing.T, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, progress strings.Builder
	if status := cli.Run(t.Context(), args, &out, &progress); status != 0 {
		t.Fatalf("argali %v: status %d: %s", args, status, &progress)
	}
	return out.String(), progress.String()
}

// train runs the job into a folder, and returns its progress.
func (j job) train(t *testing.T, output string, overrides ...string) string {
	t.Helper()
	args := []string{"train", j.runFile(), "--set", "output=" + strconv.Quote(output)}
	for _, override := range overrides {
		args = append(args, "--set", override)
	}
	_, progress := argali(t, args...)
	return progress
}

// predict returns as CSV what a model makes of the job's validation rows.
func (j job) predict(t *testing.T, model string) string {
	t.Helper()
	table, _ := argali(t, "predict", model, j.runFile())
	return table
}

func (j job) trainOn(t *testing.T) string {
	t.Helper()
	output := t.TempDir()
	j.train(t, output, "model={from: "+strconv.Quote(j.kept(finished, "model.keras"))+"}", "compile=null", "fit.epochs=1")
	return j.predict(t, filepath.Join(output, "model.keras"))
}

// want compares a table with a kept one. Numbers may differ by what another processor's rounding does to a short run.
func (j job) want(t *testing.T, name, table string) {
	t.Helper()
	gotTexts, gotNumbers := cells(table)
	wantTexts, wantNumbers := cells(string(testkit.Must(os.ReadFile(j.kept(name)))))
	if gotTexts != wantTexts {
		t.Errorf("the names and classes are %q, but were %q", gotTexts, wantTexts)
	}
	testkit.WantClose(t, name, gotNumbers, wantNumbers, 1e-4)
}

func cells(table string) (texts string, numbers []float64) {
	var words []string
	for _, row := range testkit.Must(csv.NewReader(strings.NewReader(table)).ReadAll()) {
		for _, cell := range row {
			if number, err := strconv.ParseFloat(cell, 64); err == nil {
				numbers = append(numbers, number)
			} else {
				words = append(words, cell)
			}
		}
	}
	return strings.Join(words, " "), numbers
}
