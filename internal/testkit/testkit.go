// Package testkit holds the few helpers that the tests of many packages need.
package testkit

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/prim"
)

// Must returns value, and panics on an error in a test's own set-up.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Check ends the test on an error.
func Check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// WantError fails the test unless the error's text holds all the given phrases.
func WantError(tb testing.TB, err error, phrases ...string) {
	tb.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			tb.Errorf("got the error %v, want one with %q", err, phrase)
		}
	}
}

// Normal returns an array of standard normal values.
func Normal(seed uint64, shape ...int) *engine.Array {
	rng, a := rand.New(rand.NewPCG(seed, 0)), prim.NewArray(prim.Float32, shape)
	for i := range a.Floats() {
		a.Floats()[i] = float32(rng.NormFloat64())
	}
	return (*engine.Array)(a)
}

// Floats returns the elements of a float32 array.
func Floats(a *engine.Array) []float32 { return Must(engine.Values[float32](a)) }

// Weights returns the elements of float32 variables, one after another.
func Weights(variables []*engine.Variable) []float32 {
	var all []float32
	for _, v := range variables {
		all = append(all, Floats(Must(v.Value()))...)
	}
	return all
}

// WantClose fails the test unless each value is within tolerance, absolute or relative, of the wanted one.
func WantClose[T float32 | float64](tb testing.TB, what string, got, want []T, tolerance float64) {
	tb.Helper()
	if len(got) != len(want) {
		tb.Errorf("%s: %d values, want %d", what, len(got), len(want))
		return
	}
	for i := range want {
		if !(math.Abs(float64(got[i]-want[i])) <= tolerance*max(1, math.Abs(float64(want[i])))) {
			tb.Errorf("%s[%d] is %v, want %v", what, i, got[i], want[i])
			return
		}
	}
}
