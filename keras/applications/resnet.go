package applications

import (
	"errors"
	"fmt"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/ops"
)

// ResNet50 builds the network of He et al., 2015, which has 25.6 million weights by default. It takes
// images from [PreprocessResNet50].
func ResNet50(o Options) (*keras.Model, error) {
	if o.Alpha != 0 {
		return nil, errors.New("alpha is an option of MobileNetV2, not of ResNet50")
	}
	name := func(*Options) string { return "resnet50" }
	return architecture{name: name, features: resNetFeatures, averageName: "avg_pool", maxName: "max_pool"}.build(o)
}

// PreprocessResNet50 turns RGB values from 0 to 255 into BGR, less the mean colour of ImageNet.
func PreprocessResNet50(images keras.Tensor) keras.Tensor {
	if images.Err() == nil && images.Dim(-1) != 3 {
		return engine.Errorf("PreprocessResNet50: needs a last axis of 3 channels, but got %v", images)
	}
	return ops.Subtract(ops.Flip(images, -1), ops.Vector(103.939, 116.779, 123.68))
}

func resNetFeatures(_ *Options, x keras.Tensor) keras.Tensor {
	x = x.Apply(&layers.ZeroPadding2D{Name: "conv1_pad", Padding: []int{3}})
	x = normalizedConv(x, "conv1", 64, 7, 2, "valid").Apply(relu("conv1_relu"))
	x = x.Apply(&layers.ZeroPadding2D{Name: "pool1_pad"})
	x = x.Apply(&layers.MaxPooling2D{Name: "pool1_pool", PoolSize: []int{3}, Strides: []int{2}})
	for stage, blocks := range []int{3, 4, 6, 3} {
		for block := range blocks {
			stride := 1
			if stage > 0 && block == 0 {
				stride = 2
			}
			x = bottleneck(x, fmt.Sprintf("conv%d_block%d", stage+2, block+1), 64<<stage, stride)
		}
	}
	return x
}

// bottleneck adds to x, which is first projected if its shape has to change, three convolutions of it.
func bottleneck(x keras.Tensor, name string, filters, stride int) keras.Tensor {
	shortcut := x
	if x.Dim(-1) != 4*filters {
		shortcut = normalizedConv(x, name+"_0", 4*filters, 1, stride, "valid")
	}
	x = normalizedConv(x, name+"_1", filters, 1, stride, "valid").Apply(relu(name + "_1_relu"))
	x = normalizedConv(x, name+"_2", filters, 3, 1, "same").Apply(relu(name + "_2_relu"))
	x = normalizedConv(x, name+"_3", 4*filters, 1, 1, "valid")
	return keras.Apply(&layers.Add{Name: name + "_add"}, shortcut, x).Apply(relu(name + "_out"))
}

func normalizedConv(x keras.Tensor, name string, filters, size, stride int, padding string) keras.Tensor {
	x = x.Apply(&layers.Conv2D{Name: name + "_conv", Filters: filters, KernelSize: []int{size}, Strides: []int{stride}, Padding: padding})
	return x.Apply(&layers.BatchNormalization{Name: name + "_bn", Epsilon: 1.001e-5})
}

func relu(name string) keras.Layer { return &layers.Activation{Name: name, Activation: "relu"} }
