package applications

import (
	"fmt"
	"strconv"

	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/ops"
)

// MobileNetV2 builds the network of Sandler et al., 2018, which has 3.5 million weights by default.
// It takes images from [PreprocessMobileNetV2].
func MobileNetV2(o Options) (*keras.Model, error) {
	return architecture{name: mobileNetName, features: mobileNetFeatures}.build(o)
}

// PreprocessMobileNetV2 brings RGB values from 0 to 255 between -1 and 1.
func PreprocessMobileNetV2(images keras.Tensor) keras.Tensor {
	return ops.Subtract(ops.Divide(images, 127.5), 1.0)
}

func mobileNetName(o *Options) string {
	height := "None"
	if o.InputShape[0] != keras.None {
		height = strconv.Itoa(o.InputShape[0])
	}
	return fmt.Sprintf("mobilenetv2_%.2f_%s", o.Alpha, height)
}

// mobileNetStages is table 2 of the paper. The stride is that of a stage's first block.
var mobileNetStages = []struct{ filters, blocks, stride int }{
	{16, 1, 1}, {24, 2, 2}, {32, 3, 2}, {64, 4, 2}, {96, 3, 1}, {160, 3, 2}, {320, 1, 1},
}

func mobileNetFeatures(o *Options, x keras.Tensor) keras.Tensor {
	x = x.Apply(&layers.Conv2D{
		Name: "Conv1", Filters: roundFilters(32 * o.Alpha), KernelSize: []int{3}, Strides: []int{2}, Padding: "same", UseBias: new(false),
	})
	x = x.Apply(mobileNetNorm("bn_Conv1")).Apply(relu6("Conv1_relu"))
	block := 0
	for _, stage := range mobileNetStages {
		filters, stride := roundFilters(float64(int(float64(stage.filters)*o.Alpha))), stage.stride
		for range stage.blocks {
			x = invertedResidual(x, block, filters, stride)
			block, stride = block+1, 1
		}
	}
	x = x.Apply(&layers.Conv2D{Name: "Conv_1", Filters: roundFilters(1280 * max(o.Alpha, 1)), KernelSize: []int{1}, UseBias: new(false)})
	return x.Apply(mobileNetNorm("Conv_1_bn")).Apply(relu6("out_relu"))
}

// invertedResidual widens the channels sixfold, except in block 0, filters each, and narrows them again.
func invertedResidual(input keras.Tensor, block, filters, stride int) keras.Tensor {
	pointwise := func(x keras.Tensor, name string, filters int) keras.Tensor {
		x = x.Apply(&layers.Conv2D{Name: name, Filters: filters, KernelSize: []int{1}, Padding: "same", UseBias: new(false)})
		return x.Apply(mobileNetNorm(name + "_BN"))
	}
	x, prefix, padding := input, "expanded_conv_", "same"
	if block > 0 {
		prefix = fmt.Sprintf("block_%d_", block)
		x = pointwise(x, prefix+"expand", 6*x.Dim(-1)).Apply(relu6(prefix + "expand_relu"))
	}
	if stride > 1 {
		x, padding = x.Apply(&layers.ZeroPadding2D{Name: prefix + "pad", Padding: halvingMargins(x)}), "valid"
	}
	x = x.Apply(&layers.DepthwiseConv2D{
		Name: prefix + "depthwise", KernelSize: []int{3}, Strides: []int{stride}, Padding: padding, UseBias: new(false),
	})
	x = x.Apply(mobileNetNorm(prefix + "depthwise_BN")).Apply(relu6(prefix + "depthwise_relu"))
	x = pointwise(x, prefix+"project", filters)
	if stride > 1 || input.Dim(-1) != filters {
		return x
	}
	return keras.Apply(&layers.Add{Name: prefix + "add"}, input, x)
}

// halvingMargins are those of "same" padding for a window of 3 and a stride of 2. As in Keras, both
// sides count as even if the height is unknown.
func halvingMargins(x keras.Tensor) layers.Margins {
	if x.Dim(1) < 0 {
		return layers.Margins{0, 1, 0, 1}
	}
	return layers.Margins{x.Dim(1) % 2, 1, max(x.Dim(2), 0) % 2, 1}
}

// roundFilters returns the nearest multiple of 8 that is not more than a tenth less than n.
func roundFilters(n float64) int {
	rounded := max(8, int(n+4)/8*8)
	if float64(rounded) < 0.9*n {
		rounded += 8
	}
	return rounded
}

func mobileNetNorm(name string) keras.Layer {
	return &layers.BatchNormalization{Name: name, Momentum: new(0.999)}
}

func relu6(name string) keras.Layer { return &layers.ReLU{Name: name, MaxValue: new(6.0)} }
