package kerastest

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/ops"
)

// elementsTried is how many elements of each input and weight are compared, at most.
const elementsTried = 24

// direction is the factor of an element of a result in the sum that is differentiated. The factors
// differ, since a plain sum hides mistakes: that of a softmax is constant.
func direction(result, element int) float64 {
	return float64((element*7+result*3)%directionPeriod)/8 - 0.95
}

const directionPeriod = 17

// weigh is the sum of y's elements, each times its direction.
func weigh(result int, y keras.Tensor) keras.Tensor {
	flat := ops.Reshape(y, -1)
	factors := make([]float64, directionPeriod)
	for element := range factors {
		factors[element] = direction(result, element)
	}
	return ops.Sum(ops.Multiply(flat, ops.Take(ops.Vector(factors...), ops.Mod(ops.Arange(flat.Dim(0)), directionPeriod), 0)))
}

// results are the float outputs and the added losses.
func (s *subject) results(c *keras.Call, inputs keras.Tensors) keras.Tensors {
	results := append(s.outputs(c, inputs), internals.TakeLosses(c)...)
	return slices.DeleteFunc(results, func(y keras.Tensor) bool { return y.DType() != keras.Float32 })
}

// gradients are those of the float inputs, then of the trainable weights.
func (s *subject) gradients(c *keras.Call, inputs keras.Tensors) keras.Tensors {
	sources := slices.DeleteFunc(slices.Clone(inputs), func(x keras.Tensor) bool { return x.DType() != keras.Float32 })
	for _, v := range keras.TrainableWeightsOf(s.model) {
		sources = append(sources, c.Read(v))
	}
	total := ops.Scalar(0.0)
	for i, y := range s.results(c, inputs) {
		total = ops.Add(total, weigh(i, y))
	}
	return ops.Gradients(total, sources...)
}

func (s *subject) checkGradients() error {
	for _, mode := range modes {
		if mode.training && s.StopsGradients {
			continue
		}
		if err := s.checkGradientsIn(mode.training, false); err != nil {
			return under(mode.name, err)
		}
		if s.takesMasks() {
			if err := s.checkGradientsIn(mode.training, true); err != nil {
				return under(mode.name+", with masks", err)
			}
		}
	}
	return nil
}

// source is an array that results are differentiated by.
type source struct {
	name   string
	values []float32
}

func (s *subject) sources(batch []*prim.Array) (sources []source, err error) {
	for i, a := range batch {
		if a.DType() == keras.Float32 {
			sources = append(sources, source{fmt.Sprint("input ", i), a.Floats()})
		}
	}
	for _, v := range keras.TrainableWeightsOf(s.model) {
		storage, err := internals.Storage(v)
		if err != nil {
			return nil, err
		}
		sources = append(sources, source{"weight " + v.Path(), storage.Floats()})
	}
	return sources, nil
}

func (s *subject) checkGradientsIn(training, masked bool) error {
	batch := s.draw(usualRows, usualLength)
	sources, err := s.sources(batch)
	if err != nil || len(sources) == 0 {
		return err
	}
	forward, err := s.trace(training, masked, s.results)
	if err != nil {
		return err
	}
	backward, err := s.trace(training, masked, s.gradients)
	if err != nil {
		return err
	}
	gradients, err := backward(batch)
	if err != nil {
		return err
	}
	probe := func() ([]*prim.Array, error) {
		for _, v := range keras.TrainableWeightsOf(s.model) {
			internals.Touch(v)
		}
		return forward(batch)
	}
	for i, from := range sources {
		gradient := gradients[i].Floats()
		var typical float64
		for _, g := range gradient {
			typical += math.Abs(float64(g)) / float64(len(gradient))
		}
		if math.IsNaN(typical) || math.IsInf(typical, 0) {
			return fmt.Errorf("the gradient of %s is not finite", from.name)
		}
		for _, at := range s.rand.Perm(len(gradient))[:min(len(gradient), elementsTried)] {
			if err := checkSlope(probe, &from.values[at], float64(gradient[at]), typical); err != nil {
				return fmt.Errorf("element %d of %s: %w", at, from.name, err)
			}
		}
	}
	return nil
}

// checkSlope compares a gradient with the slope that moving x gives. A long step suffers least from
// rounding, and a short one from curvature and kinks. On a kink itself, whatever lies between the
// slopes of its two sides is right.
func checkSlope(probe func() ([]*prim.Array, error), x *float32, gradient, typical float64) error {
	origin := *x
	defer func() { *x = origin }()
	at := func(value float32) ([]*prim.Array, error) {
		*x = value
		return probe()
	}
	var central float64
	for i, step := range []float32{1. / 64, 1. / 256, 1. / 1024} {
		step *= max(1, float32(math.Abs(float64(origin)))/4)
		below, errBelow := at(origin - step)
		above, errAbove := at(origin + step)
		if err := cmp.Or(errBelow, errAbove); err != nil {
			return err
		}
		var noise float64
		central, noise = slope(below, above, 2*step)
		tolerance := 0.005*(math.Abs(gradient)+typical/4) + noise
		if math.Abs(gradient-central) <= tolerance {
			return nil
		}
		if i < 2 {
			continue
		}
		here, err := at(origin)
		if err != nil {
			return err
		}
		left, _ := slope(below, here, step)
		right, _ := slope(here, above, step)
		if min(left, right)-tolerance <= gradient && gradient <= max(left, right)+tolerance {
			return nil
		}
	}
	return fmt.Errorf("the gradient is %.5g, but finite differences give %.5g", gradient, central)
}

// slope returns how fast the weighted sum of the results changes, and how much of that may be rounding.
func slope(from, to []*prim.Array, distance float32) (slope, noise float64) {
	const rounding = 3e-7
	for result, a := range from {
		for element, before := range a.Floats() {
			if after := to[result].Floats()[element]; after != before {
				slope += direction(result, element) * (float64(after) - float64(before))
				noise = math.Hypot(noise, rounding*(1+math.Abs(float64(before))))
			}
		}
	}
	return slope / float64(distance), (noise + rounding) / float64(distance)
}
