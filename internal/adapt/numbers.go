package adapt

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/argali-ml/argali/internal/prim"
)

// Moments finds means and variances by Welford's method, which a large mean does not upset.
type Moments struct {
	SkipNaN bool
	// Shape has the lengths of the axes along which the moments vary, once there is data.
	Shape prim.Shape

	cells []moment
}

type moment struct{ count, mean, squares float64 }

// Add takes in an array. axes, in rising order, are those along which the moments vary.
func (m *Moments) Add(a *prim.Array, axes []int) error {
	shape, strides := prim.Shape{}, a.Shape().Strides()
	for _, axis := range axes {
		shape = append(shape, a.Shape()[axis])
	}
	if m.cells == nil {
		m.Shape, m.cells = shape, make([]moment, shape.Size())
	}
	if !slices.Equal(shape, m.Shape) {
		return fmt.Errorf("has shape %v along axes %v in one batch, and %v in another", m.Shape, axes, shape)
	}
	return eachNumber(a, m.SkipNaN, func(index int, x float64) {
		at := 0
		for i, axis := range axes {
			at = at*shape[i] + index/strides[axis]%shape[i]
		}
		cell := &m.cells[at]
		cell.count++
		step := x - cell.mean
		cell.mean += step / cell.count
		cell.squares += step * (x - cell.mean)
	})
}

// Result returns the moments in row-major order. Both are 0 where there were no values.
func (m *Moments) Result() (means, variances []float64, err error) {
	for _, cell := range m.cells {
		variance := cell.squares / max(cell.count, 1)
		if variance > math.MaxFloat32 {
			return nil, nil, fmt.Errorf("the variance, %.3g, is too large for float32; scale the values down", variance)
		}
		means, variances = append(means, cell.mean), append(variances, variance)
	}
	return means, variances, nil
}

// chunkSize is how many values Quantiles sorts at a time. Up to it, the result is what Keras gets from the
// same values in one array. Beyond it too, it does not depend on the size of the batches.
const chunkSize = 1 << 20

// Quantiles estimates quantiles from a summary of about 1/Epsilon weighted values.
type Quantiles struct {
	Epsilon float64
	SkipNaN bool

	chunk   []float32
	summary []weighted
}

type weighted struct{ value, weight float64 }

// Add takes in all elements of an array.
func (q *Quantiles) Add(a *prim.Array) error {
	return eachNumber(a, q.SkipNaN, func(_ int, x float64) {
		if q.chunk = append(q.chunk, float32(x)); len(q.chunk) == chunkSize {
			q.flush()
		}
	})
}

func (q *Quantiles) flush() {
	slices.Sort(q.chunk)
	step := max(int(float64(len(q.chunk))/(1/q.Epsilon)), 1)
	for at := step - 1; at < len(q.chunk); at += step {
		q.summary = append(q.summary, weighted{float64(q.chunk[at]), float64(step)})
	}
	q.chunk = q.chunk[:0]
	slices.SortStableFunc(q.summary, func(a, b weighted) int { return cmp.Compare(a.value, b.value) })
	if float64(len(q.summary))*q.Epsilon >= 1 {
		q.summary = resample(q.summary, q.Epsilon, int(math.Ceil(1/q.Epsilon)))
	}
}

// Boundaries returns the values that cut the data into bins of about equal counts, or nil if there was none.
func (q *Quantiles) Boundaries(bins int) []float64 {
	if len(q.chunk) > 0 {
		q.flush()
	}
	if len(q.summary) == 0 {
		return nil
	}
	boundaries := make([]float64, bins-1)
	for i, point := range resample(q.summary, 1/float64(bins), bins-1) {
		boundaries[i] = point.value
	}
	return boundaries
}

// resample interpolates count values, each a further share of the weight along.
func resample(points []weighted, share float64, count int) []weighted {
	reached, total := make([]float64, len(points)), 0.0
	for i, point := range points {
		total += point.weight
		reached[i] = total
	}
	samples, before := make([]weighted, count), 0.0
	for i := range samples {
		goal := min(max(float64(i+1)*share*total, reached[0]), total)
		above := sort.SearchFloat64s(reached, goal)
		value := points[above].value
		if reached[above] > goal {
			value -= (value - points[above-1].value) * (reached[above] - goal) / points[above].weight
		}
		samples[i], before = weighted{float64(float32(value)), goal - before}, goal
	}
	return samples
}
