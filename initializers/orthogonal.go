package initializers

import (
	"fmt"

	"gonum.org/v1/gonum/floats"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
)

func init() { register(&Orthogonal{}, "orthogonal", "OrthogonalInitializer") }

// Orthogonal draws a matrix whose rows or columns, whichever are fewer, are orthogonal and of
// length Gain. All axes but the last count as rows.
type Orthogonal struct {
	Gain *float64 `default:"1.0"`
	Seed *int64

	_ [0]func()
}

// Initialize implements [engine.Initializer].
func (i *Orthogonal) Initialize(d *engine.Draw) error {
	if len(d.Shape) < 2 {
		return fmt.Errorf("Orthogonal: needs at least two axes, but the weight has shape %v", d.Shape)
	}
	if len(d.Values) == 0 {
		return nil
	}
	columns := d.Shape[len(d.Shape)-1]
	rows := len(d.Values) / columns
	between, within := columns, 1
	if rows >= columns {
		between, within = 1, columns
	}
	gain, r := *codec.Filled(i).Gain, source(d, i.Seed)
	// Gram-Schmidt on normal vectors makes all orthogonal matrices equally likely.
	basis := make([][]float64, min(rows, columns))
	for k := range basis {
		v := make([]float64, max(rows, columns))
		for j := range v {
			v[j] = r.NormFloat64()
		}
		for _, earlier := range basis[:k] {
			floats.AddScaled(v, -floats.Dot(v, earlier), earlier)
		}
		floats.Scale(1/floats.Norm(v, 2), v)
		basis[k] = v
		for j, value := range v {
			d.Values[k*between+j*within] = float32(gain * value)
		}
	}
	return nil
}
