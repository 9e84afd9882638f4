package layers

import (
	"fmt"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/initializers"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/ops"
)

func init() { register(&SpectralNormalization{}) }

// SpectralNormalization wraps a layer that has a kernel or embeddings. Before each training step it
// divides them by their greatest singular value, which it tracks by power iteration. That bounds how
// much the layer can stretch its input (Miyato et al., 2018). While frozen it changes nothing.
type SpectralNormalization struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	Layer           engine.Layer `required:"true"`
	PowerIterations int          `default:"1" min:"1"`

	kernel, vectorU *engine.Variable
}

// Build implements [engine.Builder].
func (l *SpectralNormalization) Build(b *engine.Build) error {
	b.AddLayer("layer", l.Layer)
	if err := internals.Build(l.Layer, b.Input()); err != nil {
		return err
	}
	for _, v := range internals.OwnVariables(l.Layer) {
		if v.Name() == "kernel" || v.Name() == "embeddings" {
			internals.Echo(b, v)
			shape := v.Shape()
			l.kernel, l.vectorU = v, b.AddWeight(engine.Weight{
				Name: "vector_u", Shape: []int{1, shape[len(shape)-1]}, Trainable: new(false),
				Initializer: &initializers.TruncatedNormal{Stddev: new(0.02)},
			})
			return nil
		}
	}
	return fmt.Errorf("needs a layer with a kernel or embeddings, but %s has neither", internals.Class(l.Layer))
}

// Call implements [engine.Layer].
func (l *SpectralNormalization) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	if c.Training() && l.kernel.Trainable() {
		l.normalizeKernel(c)
	}
	y := c.Apply(l.Layer, x)
	return y.WithMask(y.Mask())
}

func (l *SpectralNormalization) normalizeKernel(c *engine.Call) {
	const epsilon = 1e-7
	kernel, u := c.Read(l.kernel), c.Read(l.vectorU)
	matrix := ops.Reshape(kernel, -1, u.Dim(1))
	var stretched engine.Tensor
	for range codec.Filled(l).PowerIterations {
		stretched = ops.Matmul(ops.Normalize(ops.Einsum("ac,rc->ar", u, matrix), epsilon), matrix)
		u = ops.Normalize(stretched, epsilon)
	}
	sigma := ops.Sum(ops.Multiply(stretched, u))
	// A kernel of zeros has no direction to track.
	zero := ops.Equal(sigma, 0)
	c.Assign(l.vectorU, ops.StopGradient(ops.Where(zero, c.Read(l.vectorU), u)))
	c.Assign(l.kernel, ops.StopGradient(ops.Divide(kernel, ops.Where(zero, 1, sigma))))
}
