package objective_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/objective"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/ops"
)

var device = function.NewCPU(1)

// batch is data for one output. Whatever is nil is not given.
type batch struct {
	predictions, targets, weights, mask *prim.Array
	classWeight                         map[int]float64
	// activation, if set, turns predictions into the output.
	activation func(engine.Tensor) engine.Tensor
	// vague hides the dimensions from the trace, all but the last of the predictions.
	vague bool
}

func floats(shape prim.Shape, values ...float32) *prim.Array { return prim.Wrap(values, shape) }

func vector(values ...float32) *prim.Array { return floats(prim.Shape{len(values)}, values...) }

func column(values ...float32) *prim.Array { return floats(prim.Shape{len(values), 1}, values...) }

func filled(value float32, shape ...int) *prim.Array {
	return floats(shape, slices.Repeat([]float32{value}, prim.Shape(shape).Size())...)
}

func (b batch) rows(start, stop int) batch {
	for _, a := range []**prim.Array{&b.predictions, &b.targets, &b.weights, &b.mask} {
		if *a != nil {
			*a = (*a).Rows(start, stop)
		}
	}
	return b
}

// newObjective judges one output, of the shape of b's predictions.
func newObjective(b batch, loss engine.Loss, weighted ...engine.Metric) (*objective.Objective, error) {
	typ := prim.Type{Shape: b.predictions.Shape().With(0, prim.Unknown)}
	return objective.New([]objective.Output{{Name: "y", Type: typ, Loss: loss, LossWeight: 1, WeightedMetrics: weighted}})
}

// step runs a batch as a training step does, and returns the gradient of the loss for the predictions.
func step(o *objective.Objective, b batch) ([]float32, error) {
	given := []*prim.Array{b.predictions, b.targets, b.weights, b.mask}
	var arrays []*prim.Array
	var inputs []function.Input
	for _, a := range given {
		if a == nil {
			continue
		}
		shape := a.Shape().With(0, prim.Unknown)
		for axis := range shape {
			if b.vague && (a != b.predictions || axis < len(shape)-1) {
				shape[axis] = prim.Unknown
			}
		}
		arrays, inputs = append(arrays, a), append(inputs, function.Input{Type: prim.Type{DType: a.DType(), Shape: shape}})
	}
	f, err := function.Trace(inputs, true, func(c *engine.Call, in []engine.Tensor) ([]engine.Tensor, error) {
		tensors := make([]engine.Tensor, len(given))
		for i, a := range given {
			if a != nil {
				tensors[i], in = in[0], in[1:]
			}
		}
		output := tensors[0]
		if b.activation != nil {
			output = b.activation(output)
		}
		if b.mask != nil {
			output = output.WithMask(ops.Cast(tensors[3], engine.Bool))
		}
		traced := objective.Batch{Predictions: engine.Tensors{output}, Targets: tensors[1:2], Weights: tensors[2:3], ClassWeight: b.classWeight}
		loss, err := o.Loss(c, traced)
		if err == nil {
			err = o.Update(c, traced)
		}
		if err == nil {
			err = o.Track(c, "loss", loss, ops.Size(output, 0))
		}
		return ops.Gradients(loss, tensors[0]), err
	})
	if err != nil {
		return nil, err
	}
	outputs, err := f.Run(device, function.Step{}, arrays)
	if err != nil {
		return nil, err
	}
	return outputs[0].Floats(), nil
}

// run returns the logs after some batches, and the gradient of the last.
func run(t *testing.T, loss engine.Loss, metrics []engine.Metric, batches ...batch) (results []objective.Result, gradient []float32) {
	t.Helper()
	o, err := newObjective(batches[0], loss, metrics...)
	must(t, err)
	for _, b := range batches {
		gradient, err = step(o, b)
		must(t, err)
	}
	results, err = o.Results()
	must(t, err)
	return results, gradient
}

func lossOf(t *testing.T, loss engine.Loss, batches ...batch) float64 {
	t.Helper()
	results, _ := run(t, loss, nil, batches...)
	return results[0].Values[0]
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func near(got, want float64) bool { return math.Abs(got-want) <= 2e-5*max(1, math.Abs(want)) }

func wantNear(t *testing.T, what string, got []float64, want ...float64) {
	t.Helper()
	if !slices.EqualFunc(got, want, near) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("the error is %v, want one with %q", err, part)
		}
	}
}
