package cli_test

import (
	"fmt"
	"testing"
)

// firstID and the numbers after it are all one value in float32.
const firstID = 1<<53 + 1

func TestIDsAreReadExactly(t *testing.T) {
	const layers = "layers: [{IntegerLookup: {output_mode: multi_hot}}, {Dense: {units: 16}}, {Dense: {units: 2, activation: softmax}}]"
	for name, c := range map[string]struct {
		input, source string
		first         int
	}{
		"one column":  {"{shape: [1], dtype: int64}", "drop: [shop]", firstID},
		"two columns": {"{shape: [2], dtype: int64}", "", firstID},
		"int32":       {"{shape: [2], dtype: int32}", "", 1 << 30},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			write(t, "rows.csv", lines("user,shop,kind", 40, func(i int) string { return fmt.Sprintf("%d,7,%c", c.first+i%2, 'a'+i%2) }))
			learn(t, fmt.Sprintf("model: {inputs: {id: %s}, %s}\ndata: {train: {csv: {path: rows.csv, target: kind, %s}}}", c.input, layers, c.source))
			write(t, "new.csv", fmt.Sprintf("shop,user\n7,%d\n7,%d\n", c.first+1, c.first))
			wantColumn(t, predict(t, "new.csv"), 0, "kind", "b", "a")
			wantAllRight(t, "rows.csv")
			write(t, "bad.csv", "shop,user\n7,1.5\n")
			wantRefusal(t, "predict out/model.keras bad.csv", `line 2, column "user": "1.5" is not a whole number`)
		})
	}
}

func TestTrainingRefusesWhatAnIntegerInputCannotHold(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "run.yaml", `model: {inputs: {id: {shape: [2], dtype: int32}}, layers: [{Hashing: {num_bins: 4, output_mode: multi_hot}}, {Dense: {units: 1}}]}
data: {train: {csv: {path: rows.csv, target: spent}}}`)
	for cell, want := range map[string]string{
		"1.5":        `column "user" has 1.5 in row 2 of the data, which the int32 input "id" cannot hold`,
		"4000000001": `column "user" has 4000000001 in row 2 of the data, which the int32 input "id" cannot hold`,
		"NA":         `column "user" has no value in row 2`,
	} {
		write(t, "rows.csv", "user,shop,spent\n1,7,2\n"+cell+",7,3\n")
		wantRefusal(t, "check run.yaml", want)
	}
	write(t, "rows.csv", "user,shop,spent\n1,7,2\n123456789,7,3\n")
	succeed(t, "check run.yaml")
}
