package kerastest

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/enginedoor"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/ops"
)

var internals = enginedoor.Open()

// The batch size and the length of unknown dimensions, unless a check tries others.
const (
	usualRows   = 3
	usualLength = 6
)

// modes names the values of Call.Training.
var modes = []struct {
	name     string
	training bool
}{{"outside training", false}, {"in training", true}}

// subject is a model of the layer alone.
type subject struct {
	Case
	model  *keras.Model
	rand   *rand.Rand
	device function.CPU
}

func newSubject(c Case, options []keras.InputOptions) (*subject, error) {
	var inputs keras.Tensors
	for _, o := range options {
		inputs = append(inputs, keras.InputWith(o))
	}
	apply := c.Apply
	if apply == nil {
		apply = func(layer keras.Layer, inputs keras.Tensors) keras.Tensor { return keras.Apply(layer, inputs) }
	}
	model, err := keras.NewModel(inputs, keras.Tensors{apply(c.New(), slices.Clone(inputs))})
	if err != nil {
		return nil, err
	}
	model.Name = "subject" // random numbers depend on it, and loading would give it one
	model.SetSeed(1)
	return &subject{Case: c, model: model, rand: rand.New(rand.NewPCG(1, 2)), device: function.NewCPU(1)}, nil
}

// scatterWeights moves the trainable weights off their zeros and ones, which hide mistakes.
func (s *subject) scatterWeights() error {
	for _, v := range keras.TrainableWeightsOf(s.model) {
		storage, err := internals.Storage(v)
		if err != nil {
			return err
		}
		for i := range storage.Floats() {
			storage.Floats()[i] += 0.6*s.rand.Float32() - 0.3
		}
		internals.Touch(v)
	}
	return nil
}

func (s *subject) weights() (values []*keras.Array, err error) {
	for _, v := range keras.WeightsOf(s.model) {
		value, err := v.Value()
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}

func (s *subject) setWeights(values []*keras.Array) (err error) {
	variables := keras.WeightsOf(s.model)
	if len(variables) != len(values) {
		return fmt.Errorf("the layer has %d weights, not %d", len(variables), len(values))
	}
	for i, v := range variables {
		err = errors.Join(err, v.SetValue(values[i]))
	}
	return err
}

// draw returns a batch, with the given length for the dimensions that the case leaves unknown.
func (s *subject) draw(rows, length int) (batch []*prim.Array) {
	for _, o := range s.Inputs {
		rows = cmp.Or(o.BatchSize, rows)
	}
	for input, o := range s.Inputs {
		shape := slices.Concat([]int{rows}, o.Shape)
		for axis, n := range shape {
			if n == keras.None {
				shape[axis] = length
			}
		}
		a := prim.NewArray(o.DType, shape)
		for at := range a.Size() {
			s.redraw(input, a, at)
		}
		batch = append(batch, a)
	}
	return batch
}

func (s *subject) redraw(input int, a *prim.Array, at int) {
	var value float64
	switch {
	case s.Value != nil:
		value = s.Value(input, s.rand)
	case a.DType() == keras.Float32:
		value = 4*s.rand.Float64() - 2
	default:
		value = float64(s.rand.IntN(3))
	}
	switch a.DType() {
	case keras.Float32:
		a.Floats()[at] = float32(value)
	case keras.Int32:
		prim.Values[int32](a)[at] = int32(value)
	case keras.Int64:
		prim.Values[int64](a)[at] = int64(value)
	case keras.Uint8:
		prim.Values[uint8](a)[at] = uint8(value)
	case keras.Bool:
		prim.Values[bool](a)[at] = value != 0
	case keras.String:
		prim.Values[string](a)[at] = fmt.Sprint(value)
	}
}

// program runs on a batch. It leaves the weights as they were, and draws the same random numbers each time.
type program func(batch []*prim.Array) ([]*prim.Array, error)

// trace makes a program of body, which gets the model's inputs, with masks if asked.
func (s *subject) trace(training, masked bool, body func(c *keras.Call, inputs keras.Tensors) keras.Tensors) (program, error) {
	var inputs []function.Input
	for i, x := range s.model.Inputs() {
		inputs = append(inputs, function.Input{Name: fmt.Sprint("input ", i), Type: internals.Type(x)})
	}
	f, err := function.Trace(inputs, training, func(c *engine.Call, inputs []engine.Tensor) ([]engine.Tensor, error) {
		for i, x := range inputs {
			if masked && hasSteps(x.Shape()) {
				inputs[i] = x.WithMask(stepMask(x))
			}
		}
		return body(c, inputs), nil
	})
	return func(batch []*prim.Array) ([]*prim.Array, error) {
		before, err := s.weights()
		if err != nil {
			return nil, err
		}
		outputs, err := f.Run(s.device, function.Step{Seed: 1}, batch)
		return cloned(outputs), errors.Join(err, s.setWeights(before))
	}, err
}

func cloned(arrays []*prim.Array) (copies []*prim.Array) {
	for _, a := range arrays {
		copies = append(copies, a.Clone())
	}
	return copies
}

func (s *subject) outputs(c *keras.Call, inputs keras.Tensors) keras.Tensors {
	return c.Apply(s.model, inputs).Unpack()
}

func (s *subject) predict(training bool, batch []*prim.Array) ([]*prim.Array, error) {
	run, err := s.trace(training, false, s.outputs)
	if err != nil {
		return nil, err
	}
	return run(batch)
}

func hasSteps(shape []int) bool { return len(shape) >= 3 }

// stepKept and stepMask agree: row r is padded with r steps, but keeps its first.
func stepKept(row, step, steps int) bool { return step < max(steps-row, 1) }

func stepMask(x keras.Tensor) keras.Tensor {
	lengths := ops.Maximum(ops.Subtract(ops.Size(x, 1), ops.Arange(x.Dim(0))), 1)
	return ops.Less(ops.Arange(x.Dim(1)), ops.ExpandDims(lengths, 1))
}

func sameExactly(a, b *prim.Array) bool {
	switch a.DType() {
	case keras.Int32:
		return sameValues[int32](a, b)
	case keras.Int64:
		return sameValues[int64](a, b)
	case keras.Uint8:
		return sameValues[uint8](a, b)
	case keras.Bool:
		return sameValues[bool](a, b)
	}
	return sameValues[string](a, b)
}

func sameValues[T prim.Element](a, b *prim.Array) bool {
	return slices.Equal(prim.Values[T](a), prim.Values[T](b))
}

// compare reports the first difference that is more than rounding.
func compare(what string, got, want []*prim.Array) error {
	if len(got) != len(want) {
		return fmt.Errorf("the number of %ss is %d, not %d", what, len(got), len(want))
	}
	for i, a := range got {
		if !a.Type().Equal(want[i].Type()) {
			return fmt.Errorf("%s %d is %v, not %v", what, i, a.Type(), want[i].Type())
		}
		if a.DType() != keras.Float32 {
			if !sameExactly(a, want[i]) {
				return fmt.Errorf("%s %d differs", what, i)
			}
			continue
		}
		for at, have := range a.Floats() {
			if wanted := float64(want[i].Floats()[at]); !(math.Abs(float64(have)-wanted) <= 1e-5*(1+math.Abs(wanted))) {
				return fmt.Errorf("element %d of %s %d is %v, not %v", at, what, i, have, float32(wanted))
			}
		}
	}
	return nil
}
