package layers

import (
	"fmt"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/ops"
)

func init() { register(&Dense{}) }

// Dense computes activation(x · kernel + bias) along the last axis.
type Dense struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	Units               int                `required:"true" min:"1"`
	Activation          ActivationName     `default:"linear" null:"linear"`
	UseBias             *bool              `default:"true"`
	KernelInitializer   engine.Initializer `default:"glorot_uniform"`
	BiasInitializer     engine.Initializer `default:"zeros"`
	KernelRegularizer   engine.Regularizer
	BiasRegularizer     engine.Regularizer
	ActivityRegularizer engine.Regularizer
	KernelConstraint    engine.Constraint
	BiasConstraint      engine.Constraint

	_ struct{} `fixed:"lora_rank=null lora_alpha=null quantization_config=null"`

	kernel, bias *engine.Variable
}

// Build implements [engine.Builder].
func (l *Dense) Build(b *engine.Build) error {
	x, args := b.Input(), codec.Filled(l)
	if x.Rank() < 2 || x.Dim(-1) < 0 {
		return fmt.Errorf("needs a batch axis and a last axis of known length, but got %v", x)
	}
	l.kernel = b.AddWeight(engine.Weight{
		Name: "kernel", Shape: []int{x.Dim(-1), l.Units},
		Initializer: args.KernelInitializer, Regularizer: l.KernelRegularizer, Constraint: l.KernelConstraint,
	})
	if *args.UseBias {
		l.bias = b.AddWeight(engine.Weight{
			Name: "bias", Shape: []int{l.Units},
			Initializer: args.BiasInitializer, Regularizer: l.BiasRegularizer, Constraint: l.BiasConstraint,
		})
	}
	return nil
}

// Call implements [engine.Layer].
func (l *Dense) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	if width := l.kernel.Shape()[0]; x.Rank() < 2 || x.Dim(-1) >= 0 && x.Dim(-1) != width {
		return engine.Errorf("was built for a last axis of length %d, but got %v", width, x)
	}
	return l.Activation.apply(addBias(c, ops.Matmul(x, c.Read(l.kernel)), l.bias))
}

// addBias adds a bias to the last axis, unless the layer has none.
func addBias(c *engine.Call, x engine.Tensor, bias *engine.Variable) engine.Tensor {
	if bias == nil {
		return x
	}
	return ops.Add(x, c.Read(bias))
}
