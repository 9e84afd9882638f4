package kerastest_test

import (
	"fmt"
	"log"
	"os"
	"strings"
	"testing"

	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/kerastest"
	"github.com/argali-ml/argali/ops"
)

// Rounding is a layer that claims a gradient which it does not have.
type Rounding struct{ keras.Base }

func (*Rounding) Call(_ *keras.Call, x keras.Tensor) keras.Tensor {
	return ops.Add(x, ops.StopGradient(ops.Subtract(ops.Round(x), x)))
}

// report stands in for the *testing.T that a test would pass, and prints the heading of a failure.
type report struct {
	testing.TB
	folder string
}

func (report) Helper() {}

func (r report) TempDir() string { return r.folder }

func (report) Error(args ...any) {
	heading, _, _ := strings.Cut(fmt.Sprint(args...), ":")
	fmt.Println("failed:", heading)
}

func ExampleLayer() {
	folder, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(folder) }()
	t := report{folder: folder}

	kerastest.Layer(t, kerastest.Case{
		New:     func() keras.Layer { return &Rounding{} },
		Inputs:  []keras.InputOptions{{Shape: []int{5, 3}}},
		Mask:    kerastest.KeepsMask,
		Unsaved: true, // its type is not registered
	})
	// Output: failed: gradients
}
