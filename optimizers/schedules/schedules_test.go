package schedules_test

import (
	"encoding/json"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/optimizers/schedules"
)

func rateAt(s engine.Schedule, step int) (float64, error) {
	out, err := function.Once(false, function.Step{}, []*prim.Array{prim.Scalar(int32(step))},
		func(_ *engine.Call, in []engine.Tensor) ([]engine.Tensor, error) {
			return []engine.Tensor{s.Rate(in[0])}, codec.Validate(s)
		})
	if err != nil {
		return 0, err
	}
	return out[0].Float64(0), nil
}

// The file comes from tools/fixtures/optimizers.py.
func TestRatesAndConfigsMatchKeras(t *testing.T) {
	var recordings map[string]struct {
		Config json.RawMessage
		Rates  []float64
	}
	data, err := os.ReadFile("testdata/keras.json")
	if err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(data, &recordings); err != nil {
		t.Fatal(err)
	}
	for name, want := range recordings {
		t.Run(name, func(t *testing.T) {
			saved, err := codec.ParseJSON(name, want.Config)
			if err != nil {
				t.Fatal(err)
			}
			s, err := codec.DecodeAs[engine.Schedule](nil, saved)
			if err != nil {
				t.Fatal(err)
			}
			if got, err := new(codec.Encoder).Object(s); err != nil || !got.Equal(saved) {
				t.Errorf("saved as %s, %v; want %s", got.JSON(), err, want.Config)
			}
			for step, rate := range want.Rates {
				if got, err := rateAt(s, step); err != nil || !(math.Abs(got-rate) <= 1e-7) {
					t.Errorf("step %d: got %v, %v; want %v", step, got, err, rate)
				}
			}
		})
	}
}

// With periods of 10, 20, 40 ... or 10, 30, 90 ... steps, rounding must not move a restart.
func TestRestartsFallOnTheirSteps(t *testing.T) {
	for _, growth := range []int{1, 2, 3, 5, 10} {
		s := &schedules.CosineDecayRestarts{InitialLearningRate: 1, FirstDecaySteps: 10, TMul: float64(growth)}
		for n, start, length := 0, 10, 10*growth; n < 16 && start < 1e6; n, start, length = n+1, start+length, length*growth {
			before, _ := rateAt(s, start-1)
			if at, err := rateAt(s, start); err != nil || !(at > 0.999 && before < 0.03) {
				t.Errorf("t_mul %d: step %d has rate %v after %v, %v; want a restart", growth, start, at, before, err)
			}
		}
	}
}

// Periods of 8, 4, 2 ... steps end at step 16, after which Keras gives NaN.
func TestShrinkingPeriodsEndAtTheLowestRate(t *testing.T) {
	s := &schedules.CosineDecayRestarts{InitialLearningRate: 1, FirstDecaySteps: 8, TMul: 0.5, Alpha: 0.25}
	for step, want := range map[int]float64{8: 1, 10: 0.625, 12: 1, 16: 0.25, 99: 0.25} {
		if got, err := rateAt(s, step); err != nil || !(math.Abs(got-want) < 1e-6) {
			t.Errorf("step %d: got %v, %v; want %v", step, got, err, want)
		}
	}
}

func TestBadArguments(t *testing.T) {
	for want, s := range map[string]engine.Schedule{
		"2 boundaries need 3 values, but got 2": &schedules.PiecewiseConstantDecay{Boundaries: []float64{1, 2}, Values: []float64{1, 2}},
		"rising order":                          &schedules.PiecewiseConstantDecay{Boundaries: []float64{2, 1}, Values: []float64{1, 2, 3}},
		"decay_steps":                           &schedules.CosineDecay{InitialLearningRate: 1},
		"decay_rate":                            &schedules.ExponentialDecay{InitialLearningRate: 1, DecaySteps: 5},
	} {
		if _, err := rateAt(s, 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about %q", err, want)
		}
	}
}
