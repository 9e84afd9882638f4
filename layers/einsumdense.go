package layers

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/ops"
)

func init() { register(&EinsumDense{}) }

// EinsumDense is a [Dense] layer whose product is an equation of [ops.Einsum]. It drops the mask.
type EinsumDense struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	// Equation names the axes of the input, the kernel and the result, as in "abc,cde->abde". The input
	// and the result may both start with "...", or both end with it.
	Equation string `required:"true"`
	// OutputShape leaves out the batch axis and what "..." stands for. An axis that the input has too may be -1.
	OutputShape []int          `unknown:"true" min:"1"`
	Activation  ActivationName `default:"linear" null:"linear"`
	// BiasAxes are the letters of the result along which there is a bias. Empty is no bias.
	BiasAxes            string
	KernelInitializer   engine.Initializer `default:"glorot_uniform"`
	BiasInitializer     engine.Initializer `default:"zeros"`
	KernelRegularizer   engine.Regularizer
	BiasRegularizer     engine.Regularizer
	ActivityRegularizer engine.Regularizer
	KernelConstraint    engine.Constraint
	BiasConstraint      engine.Constraint

	_ struct{} `fixed:"lora_rank=null lora_alpha=null quantization_config=null gptq_unpacked_column_size=null"`

	kernel, bias *engine.Variable
}

var einsumDenseEquation = regexp.MustCompile(`^(\.\.\.)?([a-zA-Z]+)(\.\.\.)?,([a-zA-Z]+)->(\.\.\.)?([a-zA-Z]+)(\.\.\.)?$`)

// einsumLayout is what an equation means for one input.
type einsumLayout struct {
	kernel, bias []int
	// InputAxes and OutputAxes are those of the kernel, under the names that initializers have for them.
	InputAxes, OutputAxes []int
}

func (l *EinsumDense) layout(x engine.Tensor) (layout einsumLayout, err error) {
	parts := einsumDenseEquation.FindStringSubmatch(strings.ReplaceAll(l.Equation, " ", ""))
	if parts == nil || parts[1] != parts[5] || parts[3] != parts[7] || parts[1] != "" && parts[3] != "" {
		return layout, fmt.Errorf(`equation must look like "ab,bc->ac", "...b,bc->...c" or "ab...,bc->ac...", not %q`, l.Equation)
	}
	in, kernel, out, leading, trailing := parts[2], parts[4], parts[6], parts[1] != "", parts[3] != ""
	elided := x.Rank() - len(in)
	if elided < 0 || elided > 0 && !leading && !trailing {
		return layout, fmt.Errorf("equation %q does not name the axes of the input, %v", l.Equation, x)
	}
	inShape, outShape := x.Shape()[:len(in)], slices.Concat([]int{-1}, l.OutputShape)
	if leading && elided > 0 {
		inShape, outShape = x.Shape()[elided:], l.OutputShape
	}
	if len(outShape) != len(out) {
		return layout, fmt.Errorf("equation %q needs an output_shape of %d axes, not %v", l.Equation, len(out)-len(outShape)+len(l.OutputShape), l.OutputShape)
	}
	lengths := map[rune]int{}
	for axis, letter := range in {
		lengths[letter] = inShape[axis]
	}
	for axis, letter := range out {
		if have, given := lengths[letter]; given && min(have, outShape[axis]) >= 0 && have != outShape[axis] {
			return layout, fmt.Errorf("axis %q has a length of %d in the input, %v, but of %d in output_shape", letter, have, x, outShape[axis])
		} else if !given || have < 0 {
			lengths[letter] = outShape[axis]
		}
	}
	for _, letter := range kernel + l.BiasAxes {
		if lengths[letter] < 1 {
			return layout, fmt.Errorf("the weights have an axis %q, whose length neither the input, %v, nor output_shape gives", letter, x)
		}
	}
	layout.InputAxes, layout.OutputAxes = []int{}, []int{}
	for axis, letter := range kernel {
		if layout.kernel = append(layout.kernel, lengths[letter]); strings.ContainsRune(out, letter) {
			layout.OutputAxes = append(layout.OutputAxes, axis)
		} else {
			layout.InputAxes = append(layout.InputAxes, axis)
		}
	}
	if layout.bias, err = l.biasShape(out, lengths); layout.bias != nil && trailing {
		layout.bias = append(layout.bias, slices.Repeat([]int{1}, elided)...)
	}
	return layout, err
}

// biasShape covers the letters of the result from the first that has a bias.
func (l *EinsumDense) biasShape(out string, lengths map[rune]int) (shape []int, err error) {
	if strings.Trim(l.BiasAxes, out) != "" {
		return nil, fmt.Errorf("bias_axes, %q, must be letters of the result, %q", l.BiasAxes, out)
	}
	for _, letter := range out {
		if strings.ContainsRune(l.BiasAxes, letter) {
			shape = append(shape, lengths[letter])
		} else if shape != nil {
			shape = append(shape, 1)
		}
	}
	return shape, nil
}

// initializer tells an initializer that scales by fans which axes those are, unless it was told.
func (layout einsumLayout) initializer(given engine.Initializer) engine.Initializer {
	class, registered := codec.ClassOf(given)
	in, scales := codec.FieldOf[[]int](given, "InputAxes")
	out, _ := codec.FieldOf[[]int](given, "OutputAxes")
	if !registered || class.Module != "keras.initializers" || !scales || in != nil || out != nil {
		return given
	}
	told := class.New().(engine.Initializer)
	codec.CopyFields(told, given)
	codec.CopyFields(told, &layout)
	return told
}

// Build implements [engine.Builder].
func (l *EinsumDense) Build(b *engine.Build) error {
	layout, err := l.layout(b.Input())
	if err != nil {
		return err
	}
	args := codec.Filled(l)
	l.kernel = b.AddWeight(engine.Weight{
		Name: "kernel", Shape: layout.kernel,
		Initializer: layout.initializer(args.KernelInitializer), Regularizer: l.KernelRegularizer, Constraint: l.KernelConstraint,
	})
	if layout.bias != nil {
		l.bias = b.AddWeight(engine.Weight{
			Name: "bias", Shape: layout.bias,
			Initializer: args.BiasInitializer, Regularizer: l.BiasRegularizer, Constraint: l.BiasConstraint,
		})
	}
	return nil
}

// Call implements [engine.Layer].
func (l *EinsumDense) Call(c *engine.Call, x engine.Tensor) engine.Tensor {
	layout, err := l.layout(x)
	if err != nil {
		return engine.Errorf("%w", err)
	}
	// Einsum would broadcast an axis of length 1.
	if !slices.Equal(layout.kernel, l.kernel.Shape()) || l.bias != nil && !slices.Equal(layout.bias, l.bias.Shape()) {
		return engine.Errorf("has a kernel of shape %v, which does not fit %v", l.kernel.Shape(), x)
	}
	return l.Activation.apply(addBias(c, ops.Einsum(l.Equation, x, c.Read(l.kernel)), l.bias)).WithoutMask()
}
