package cli_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/argali-ml/argali/keras"
)

// complete asks as a shell does. A line that ends in a space is at the start of a word.
func complete(t *testing.T, line string) ([]string, cobra.ShellCompDirective) {
	t.Helper()
	status, stdout, stderr := argaliWith(t.Context(), strings.Split(cobra.ShellCompNoDescRequestCmd+" "+line, " "))
	lines := strings.Fields(stdout)
	if status != 0 || len(lines) == 0 {
		t.Fatalf("%s: status %d: %s", line, status, stderr)
	}
	last := len(lines) - 1
	return lines[:last], cobra.ShellCompDirective(must(strconv.Atoi(strings.TrimPrefix(lines[last], ":"))))
}

func TestTheShellIsOfferedWhatFits(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, os.WriteFile("run.yaml", []byte(runFile), 0o666))
	check(t, os.WriteFile("broken.yaml", []byte("model: ["), 0o666))
	check(t, os.WriteFile("rows.test", nil, 0o666))
	const (
		anyFile, endings = cobra.ShellCompDirectiveDefault, cobra.ShellCompDirectiveFilterFileExt
		words, keys      = cobra.ShellCompDirectiveNoFileComp, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	)
	for _, c := range []struct {
		line, want string
		directive  cobra.ShellCompDirective
	}{
		{"e", "evaluate export", words},
		{"w", "", words},
		{"completion ", "bash fish powershell zsh", words},
		{"train ", "json yaml yml", endings},
		{"train run.yaml ", "", words},
		{"summary ", "json yaml yml keras", endings},
		{"summary m.keras --dot=", "layers ops", words},
		{"serve ", "keras", endings},
		{"serve m.keras --port ", "", words},
		{"devices ", "", words},
		{"kernels MatM", "MatMul", words},
		{"export m.keras --format s", "safetensors saved_model", words},
		{"export m.keras --out ", "", anyFile},
		{"predict ", "keras", endings},
		{"predict m.keras ro", "", anyFile},
		{"predict m.keras rows.csv --out ", "npz csv", endings},
		{"predict m.keras rows.csv --like ", "json yaml yml", endings},
		{"predict m.keras rows.csv --device c", "cpu:0", words},
		{"predict m.keras rows.csv --device cpu:1,c", "cpu:1,cpu:0", words},
		{"evaluate m.keras rows.csv --strategy m", "mirrored multi_worker", words},
		{"evaluate m.keras rows.csv --precision ", "float32 tf32 mixed_bfloat16", words},
		{"evaluate m.keras rows.csv --like run.yaml --set data.train.", "data.train.dataset. data.train.dataset=", keys},
		{"train --set f", "fit. format=", keys},
		{"train broken.yaml --set fit.e", "fit.epochs=", keys},
		{"train run.yaml --set fit.shuffle=", "fit.shuffle=true fit.shuffle=false", words},
		{"train run.yaml --set fit.epochs=", "", words},
		{"train run.yaml --set output=", "", anyFile},
		{"train run.yaml --set nothing.", "", keys},
		{"train run.yaml --set compile.optimizer=Adamax", "compile.optimizer=Adamax", words},
		{"train run.yaml --set compile.optimizer.", "compile.optimizer.adam.", keys},
		{"train run.yaml --set compile.optimizer.adam.le", "compile.optimizer.adam.learning_rate. compile.optimizer.adam.learning_rate=", keys},
		{"train run.yaml --set model.inputs.", "model.inputs.image.", keys},
		{"train run.yaml --set model.layers.", "model.layers.0. model.layers.0= model.layers.1. model.layers.1=", keys},
		{"train run.yaml --set model.layers.1.", "model.layers.1.Dense.", keys},
		{"train run.yaml --set model.layers.1.Dense.u", "model.layers.1.Dense.units= model.layers.1.Dense.use_bias=", keys},
		{"train run.yaml --set model.layers.1.Dense.lora", "", keys},
		{"train run.yaml --set model.layers.1.Dense.activation=relu", "model.layers.1.Dense.activation=relu model.layers.1.Dense.activation=relu6", words},
	} {
		if got, directive := complete(t, c.line); strings.Join(got, " ") != c.want || directive != c.directive {
			t.Errorf("%q is offered %q with directive %d, want %q with %d", c.line, got, directive, c.want, c.directive)
		}
	}
	if got, directive := complete(t, "predict m.keras r"); directive != endings || !slices.Contains(got, "csv") || slices.Contains(got, "keras") {
		t.Errorf("DATA is offered %q with directive %d", got, directive)
	}
}

func TestEachShellHasAScriptForThisProgram(t *testing.T) {
	program := strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe")
	for shell, want := range map[string]string{
		"bash": "complete -o default -F __start_" + program, "zsh": "#compdef " + program,
		"fish": "complete -c " + program, "powershell": "Register-ArgumentCompleter -CommandName '" + program,
	} {
		if !strings.Contains(succeed(t, "completion "+shell), want) {
			t.Errorf("the script for %s lacks %q", shell, want)
		}
	}
}

func TestARegisteredLayerIsInTheSchemaAndIsCompleted(t *testing.T) {
	check(t, keras.Register(&Scale{}))
	var schema struct {
		Definitions map[string]struct{ Properties map[string]json.RawMessage }
	}
	check(t, json.Unmarshal([]byte(succeed(t, "schema")), &schema))
	if got := string(schema.Definitions["layer.Scale"].Properties["factor"]); got != `{"type":["number","null"]}` {
		t.Errorf("the schema of Scale's factor is %s", got)
	}
	if got, _ := complete(t, "train --set model.shared.gain.Scale."); !slices.Equal(got, []string{"model.shared.gain.Scale.factor="}) {
		t.Errorf("the arguments of Scale are offered as %q", got)
	}
}
