package keras_test

import (
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/argali-ml/argali/data"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/losses"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/optimizers"
)

func TestProfileCountsEachLayersArithmeticAndTheWaitForData(t *testing.T) {
	const delay = time.Millisecond
	model := kit.Must(keras.NewSequential(keras.Input("x", 3, 5), &layers.SimpleRNN{Name: "loop", Units: 4}, &layers.Dense{Name: "top", Units: 2}))
	kit.Check(t, model.Compile(keras.CompileOptions{Optimizer: &optimizers.Adam{}, Loss: &losses.MeanSquaredError{}}))
	batches := data.FromArrays(kit.Normal(1, 20, 3, 5), kit.Normal(2, 20, 2)).Batch(8)
	slow := data.Map(batches, func(b data.Batch) (data.Batch, error) {
		time.Sleep(delay)
		return b, nil
	})
	var profile keras.Profile
	kit.Must(model.Fit(t.Context(), slow, keras.FitOptions{Epochs: 2, Validation: batches, Profile: &profile, Progress: io.Discard}))
	kit.Must(model.Fit(t.Context(), batches, keras.FitOptions{Progress: io.Discard}))

	operations := map[string]float64{}
	for _, e := range profile.Layers() {
		operations[e.Layer[strings.LastIndex(e.Layer, "/")+1:]] += e.Operations
	}
	// Three products, for the result and two gradients, on 40 rows.
	if got, want := operations["top"], float64(3*2*40*4*2); got != want || operations["loop"] == 0 {
		t.Errorf("the operations are %v, want %v for top", operations, want)
	}
	if profile.Steps != 6 || profile.Waiting < 6*delay || profile.Total < profile.Waiting {
		t.Errorf("%d steps in %v, of which %v waiting", profile.Steps, profile.Total, profile.Waiting)
	}
	if !slices.ContainsFunc(profile.Kernels(), func(e keras.ProfileEntry) bool { return e.Kernel == "MatMul (4, 2)" }) ||
		!strings.Contains(profile.String(), "waiting for data") {
		t.Errorf("got\n%v", &profile)
	}
}
