package cli_test

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/layers"
)

func TestACannedClassifierNamesItsClasses(t *testing.T) {
	for _, model := range []string{"LinearClassifier", "{BoostedTreesClassifier: {min_leaf_rows: 2}}"} {
		for _, classes := range [][]string{{"0", "1"}, {"false", "true"}, {"0", "1", "2"}} {
			t.Chdir(t.TempDir())
			write(t, "rows.csv", lines("plan,churned", 60, func(i int) string { return fmt.Sprintf("%c,%s", 'p'+i%len(classes), classes[i%len(classes)]) }))
			write(t, "run.yaml", "estimator: {model: "+model+", max_steps: 20}\ndata: {train: {csv: {path: rows.csv, target: churned}}}\noutput: out")
			succeed(t, "train run.yaml")
			write(t, "new.csv", "plan\nq\np\n")
			table := predict(t, "new.csv")
			wantColumn(t, table, 0, "churned", classes[1], classes[0])
			if want := "churned,churned_" + strings.Join(classes, ",churned_"); strings.Join(table[0], ",") != want {
				t.Errorf("%s has the header %q, want %s", model, table[0], want)
			}
		}
	}
}

func TestACannedRegressorHasNoClasses(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "rows.csv", "plan,churned\np,0\nq,1\n")
	write(t, "run.yaml", "estimator: {model: LinearRegressor, max_steps: 1}\ndata: {train: {csv: {path: rows.csv, target: churned}}}\noutput: out")
	succeed(t, "train run.yaml")
	if header := predict(t, "rows.csv")[0]; !slices.Equal(header, []string{"churned"}) {
		t.Errorf("the header is %q", header)
	}
}

func TestOnlyLogitsAreTurnedIntoProbabilities(t *testing.T) {
	const (
		softmax    = "{Dense: {units: 2, activation: softmax}}"
		plain      = "compile: {loss: sparse_categorical_crossentropy}"
		fromLogits = "compile: {loss: {SparseCategoricalCrossentropy: {from_logits: true}}}"
	)
	for name, c := range map[string]struct {
		head, last, compile string
		logits              bool
	}{
		"an average":                  {softmax, "Average", plain, false},
		"an average with no compile":  {softmax, "Average", "", false},
		"an average with another":     {softmax, "Average", "compile: {loss: mse}", false},
		"probabilities by their loss": {softmax, "Add, {Rescaling: {scale: 0.5}}", plain, false},
		"logits by their loss":        {"{Dense: {units: 2}}", "Add, {Activation: {activation: tanh}}", fromLogits, true},
		"an average of logits":        {"{Dense: {units: 2}}", "Average", "", true},
		"a softmax despite its loss":  {softmax, "Average, Softmax", fromLogits, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			write(t, "rows.csv", "size,kind\n3,a\n-2,b\n")
			write(t, "run.yaml", fmt.Sprintf(`model:
  graph: {one: {input: size, layer: %s}, two: {input: size, layer: %[1]s}, both: {input: [one, two], layers: [%s]}}
  outputs: [both]
data: {train: {csv: {path: rows.csv, target: kind}}}
output: out
%s`, c.head, c.last, c.compile))
			succeed(t, "train run.yaml")
			succeed(t, "predict out/model.keras rows.csv --out raw.npz")
			raw := must(keras.Values[float32](must(data.Collect(t.Context(), data.NPZ("raw.npz", data.FileOptions{}).Batch(2))).Get("both")))
			want := float64(raw[1])
			if c.logits {
				want = 1 / (1 + math.Exp(float64(raw[0]-raw[1])))
			}
			if got := must(strconv.ParseFloat(predict(t, "rows.csv")[1][2], 64)); math.Abs(got-want) > 1e-6 {
				t.Errorf("the outputs %v give the probability %v, want %v", raw[:2], got, want)
			}
		})
	}
}

func TestASigmoidChangesItsClassAtAHalfWhateverItsLoss(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "rows.csv", "size,kind\n3,b\n-3,a\n")
	learn(t, `model: {layers: [{Dense: {units: 1, activation: sigmoid, kernel_initializer: ones}}]}
compile: {loss: {BinaryCrossentropy: {from_logits: true}}}
data: {train: {csv: {path: rows.csv, target: kind}}}`)
	wantColumn(t, predict(t, "rows.csv"), 0, "kind", "b", "a")
}

func TestNotesOfClassesMustSuitTheModel(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "rows.csv", "size\n1\n")
	for _, shape := range [][]int{{2, 2}, {1 << 20}} {
		model := must(keras.NewSequential(keras.Input("size", shape...), &layers.Identity{}))
		model.Metadata = map[string]string{"argali.data": `{"numbered": true}`}
		check(t, model.Save("model.keras"))
		wantRefusal(t, "predict model.keras rows.csv", "does not suit the model")
	}
}

func TestALogitOfZeroAndOneGivesClasses(t *testing.T) {
	t.Chdir(t.TempDir())
	// The column with the output's name is a decoy, whose amounts are no classes.
	write(t, "rows.csv", lines("size,score,churned", 16, func(i int) string { return fmt.Sprintf("%d,0.5,%d", i%2*8-4, i%2) }))
	learn(t, `model: {inputs: {size: {shape: [1]}}, layers: [{Dense: {name: score, units: 1, kernel_initializer: zeros}}]}
compile: {optimizer: {SGD: {learning_rate: 0.1}}, loss: {BinaryCrossentropy: {from_logits: true}}}
data: {train: {csv: {path: rows.csv, target: churned}}}`)
	write(t, "new.csv", "size\n4\n-4\n")
	table := predict(t, "new.csv")
	wantColumn(t, table, 0, "churned", "1", "0")
	if got := table[0][1:]; !slices.Equal(got, []string{"churned_0", "churned_1"}) {
		t.Errorf("the probabilities are in %q", got)
	}
	wantRefusal(t, "evaluate out/model.keras rows.csv --drop churned", "which is the target")
}

func TestAClassAgreesWithItsProbability(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "rows.csv", "share,kind\n0.25,a\n0.75,b\n")
	learn(t, `model: {layers: [{Dense: {units: 1, kernel_initializer: ones, use_bias: false}}]}
compile: {loss: mse, optimizer: {SGD: {learning_rate: 1e-20}}}
data: {train: {csv: {path: rows.csv, target: kind}}}`)
	table := predict(t, "rows.csv")
	wantColumn(t, table, 0, "kind", "a", "b")
	wantColumn(t, table, 2, "kind_b", "0.25", "0.75")
}
