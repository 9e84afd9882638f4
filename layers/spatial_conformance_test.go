package layers_test

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/kerastest"
	"github.com/argali-ml/argali/layers"
)

func TestSpatialLayersConform(t *testing.T) {
	const first = "channels_first"
	two, uneven := []int{2}, []int{2, 1}
	for _, group := range []struct {
		shape      []int
		prototypes []keras.Layer
	}{
		{[]int{3}, []keras.Layer{&layers.RepeatVector{N: 2}}},
		{[]int{5, 2}, []keras.Layer{
			&layers.Conv1D{Filters: 2, KernelSize: two, DilationRate: two, Padding: "causal"},
			&layers.Conv1DTranspose{Filters: 1, KernelSize: two, Strides: []int{3}, OutputPadding: []int{0}},
			&layers.DepthwiseConv1D{KernelSize: two, DepthMultiplier: 2},
			&layers.SeparableConv1D{Filters: 3, KernelSize: two, Strides: two},
			&layers.LocallyConnected1D{Filters: 2, KernelSize: two},
			&layers.LocallyConnected1D{Filters: 2, KernelSize: two, Padding: "same", Implementation: 2},
			&layers.MaxPooling1D{}, &layers.AveragePooling1D{PoolSize: two, Padding: "same"},
			&layers.GlobalMaxPooling1D{}, &layers.GlobalAveragePooling1D{},
			&layers.AdaptiveMaxPooling1D{OutputSize: []int{3}}, &layers.AdaptiveAveragePooling1D{OutputSize: two},
			&layers.ZeroPadding1D{Padding: uneven}, &layers.Cropping1D{}, &layers.UpSampling1D{},
			&layers.Reshape{TargetShape: []int{-1}}, &layers.Permute{Dims: uneven},
		}},
		{[]int{3, 4, 2}, []keras.Layer{
			&layers.Conv2D{Filters: 4, KernelSize: two, Strides: uneven, Padding: "same", Groups: 2, Activation: "tanh"},
			&layers.Conv2DTranspose{Filters: 2, KernelSize: two, Strides: uneven, Padding: "same", DataFormat: first},
			&layers.DepthwiseConv2D{KernelSize: two, DilationRate: uneven, UseBias: new(false)},
			&layers.SeparableConv2D{Filters: 2, KernelSize: two, DepthMultiplier: 2, DataFormat: first},
			&layers.LocallyConnected2D{Filters: 2, KernelSize: two, Strides: uneven, DataFormat: first},
			&layers.LocallyConnected2D{Filters: 1, KernelSize: two, Implementation: 2},
			&layers.MaxPooling2D{Strides: uneven, Padding: "same"}, &layers.AveragePooling2D{PoolSize: uneven, DataFormat: first},
			&layers.GlobalMaxPooling2D{KeepDims: true}, &layers.GlobalAveragePooling2D{DataFormat: first},
			&layers.AdaptiveMaxPooling2D{OutputSize: two}, &layers.AdaptiveAveragePooling2D{OutputSize: uneven},
			&layers.ZeroPadding2D{Padding: layers.Margins{0, 1, 2, 0}}, &layers.Cropping2D{Cropping: layers.Margins{0, 1}},
			&layers.UpSampling2D{}, &layers.UpSampling2D{Size: uneven, Interpolation: "lanczos3"},
			&layers.Flatten{}, &layers.Flatten{DataFormat: first},
		}},
		{[]int{3, 3, 3, 1}, []keras.Layer{
			&layers.Conv3D{Filters: 2, KernelSize: two}, &layers.Conv3DTranspose{Filters: 1, KernelSize: []int{1, 2, 1}},
			&layers.MaxPooling3D{}, &layers.AveragePooling3D{PoolSize: two, Padding: "same"},
			&layers.GlobalMaxPooling3D{}, &layers.GlobalAveragePooling3D{},
			&layers.AdaptiveMaxPooling3D{OutputSize: two}, &layers.AdaptiveAveragePooling3D{OutputSize: two},
			&layers.ZeroPadding3D{Padding: layers.Margins{0, 1, 0}}, &layers.Cropping3D{}, &layers.UpSampling3D{Size: []int{1, 2, 1}},
		}},
	} {
		for _, prototype := range group.prototypes {
			t.Run(fmt.Sprintf("%T", prototype), func(t *testing.T) {
				_, usesMask := prototype.(*layers.GlobalAveragePooling1D)
				kerastest.Layer(t, kerastest.Case{
					New: func() keras.Layer {
						layer := reflect.New(reflect.TypeOf(prototype).Elem()).Interface().(keras.Layer)
						codec.CopyFields(layer, prototype)
						return layer
					},
					Inputs: []keras.InputOptions{{Shape: group.shape}},
					Mask:   kerastest.DropsMask, IgnoresMaskedSteps: usesMask,
				})
			})
		}
	}
}

func TestMaskReachesAveragePoolingFromANestedModel(t *testing.T) {
	embed, err := keras.NewSequential(keras.Input("ids", keras.None), &layers.Embedding{InputDim: 6, OutputDim: 3, MaskZero: true})
	if err != nil {
		t.Fatal(err)
	}
	model, err := keras.NewSequential(keras.Input("text", keras.None), embed, &layers.GlobalAveragePooling1D{})
	if err != nil {
		t.Fatal(err)
	}
	predict := func(ids ...float32) []float32 {
		x, err := keras.NewArray(ids, 1, -1)
		if err != nil {
			t.Fatal(err)
		}
		out, err := function.Once(false, function.Step{}, []*prim.Array{(*prim.Array)(x)}, func(c *keras.Call, in []keras.Tensor) ([]keras.Tensor, error) {
			return []keras.Tensor{c.Apply(model, in[0])}, nil
		})
		if err != nil {
			t.Fatal(err)
		}
		return prim.Values[float32](out[0])
	}
	plain, padded, longer := predict(3, 5), predict(3, 5, 0, 0), predict(3, 5, 1, 1)
	if !slices.Equal(plain, padded) || slices.Equal(plain, longer) {
		t.Errorf("[3 5] gives %v, [3 5 0 0] %v and [3 5 1 1] %v; only the first two should agree", plain, padded, longer)
	}
}
