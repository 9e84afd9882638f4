package layers

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/ops"
)

func init() {
	codec.RegisterType(decodeMargins, encodeMargins)
	register(&ZeroPadding1D{}, &ZeroPadding2D{}, &ZeroPadding3D{})
	register(&Cropping1D{}, &Cropping2D{}, &Cropping3D{})
}

// Margins counts the places at the ends of the spatial axes. For an image it is one of
//
//	Margins{1}          // the same on all sides
//	Margins{1, 2}       // 1 at the top and the bottom, 2 on the left and the right
//	Margins{0, 1, 2, 3} // top, bottom, left, right
//
// and likewise 1 or 2 numbers for a sequence, and 1, 3 or 6 for a volume. A plain []int will do. Files
// may also hold a pair for each axis, as Keras's do: [[0, 1], [2, 3]].
type Margins []int

// ZeroPadding2D surrounds images with zeros.
type ZeroPadding2D struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	Padding    Margins `default:"1" min:"0"`
	DataFormat string  `default:"channels_last" null:"channels_last" oneof:"channels_last channels_first"`

	_ struct{}
}

// ZeroPadding1D is [ZeroPadding2D], with the same fields, for sequences.
type ZeroPadding1D ZeroPadding2D

// ZeroPadding3D is [ZeroPadding2D], with the same fields, for volumes.
type ZeroPadding3D ZeroPadding2D

// Call implements [engine.Layer].
func (l *ZeroPadding1D) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	return codec.Filled(l).Padding.pad(x, spatialLayout{1, l.DataFormat})
}

// Call implements [engine.Layer].
func (l *ZeroPadding2D) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	return codec.Filled(l).Padding.pad(x, spatialLayout{2, l.DataFormat})
}

// Call implements [engine.Layer].
func (l *ZeroPadding3D) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	return codec.Filled(l).Padding.pad(x, spatialLayout{3, l.DataFormat})
}

// Cropping1D cuts steps off the ends of sequences, by default 1 off each.
type Cropping1D struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	Cropping Margins `default:"1" min:"0"`

	_ struct{}
}

// Cropping2D cuts the edges off images. As in Keras, by default it cuts nothing.
type Cropping2D struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	Cropping   Margins `default:"0" min:"0"`
	DataFormat string  `default:"channels_last" null:"channels_last" oneof:"channels_last channels_first"`

	_ struct{}
}

// Cropping3D cuts the faces off volumes, by default 1 place off each.
type Cropping3D struct {
	engine.Base
	Name      string
	Trainable *bool `default:"true"`

	Cropping   Margins `default:"1" min:"0"`
	DataFormat string  `default:"channels_last" null:"channels_last" oneof:"channels_last channels_first"`

	_ struct{}
}

// Call implements [engine.Layer].
func (l *Cropping1D) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	return codec.Filled(l).Cropping.crop(x, spatialLayout{rank: 1})
}

// Call implements [engine.Layer].
func (l *Cropping2D) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	return codec.Filled(l).Cropping.crop(x, spatialLayout{2, l.DataFormat})
}

// Call implements [engine.Layer].
func (l *Cropping3D) Call(_ *engine.Call, x engine.Tensor) engine.Tensor {
	return codec.Filled(l).Cropping.crop(x, spatialLayout{3, l.DataFormat})
}

// pairs returns the margins before and after each axis of x, those of the batch and the channels being 0.
func (m Margins) pairs(key string, x engine.Tensor, layout spatialLayout) ([][2]int, error) {
	sides := 2 * layout.rank
	if len(m) != 1 && len(m) != layout.rank && len(m) != sides {
		return nil, fmt.Errorf("%s must be one number, one for each spatial axis of %s or a pair for each, not %v", key, layout.describe("channels"), m)
	}
	pairs := make([][2]int, layout.rank+2)
	for side := range sides {
		pairs[layout.firstAxis()+side/2][side%2] = m[side*len(m)/sides]
	}
	return pairs, layout.check(x)
}

func (m Margins) pad(x engine.Tensor, layout spatialLayout) engine.Tensor {
	pairs, err := m.pairs("padding", x, layout)
	if err != nil {
		return engine.Errorf("%w", err)
	}
	return ops.Pad(x, pairs...).WithoutMask()
}

func (m Margins) crop(x engine.Tensor, layout spatialLayout) engine.Tensor {
	pairs, err := m.pairs("cropping", x, layout)
	if err != nil {
		return engine.Errorf("%w", err)
	}
	y := x
	for axis, pair := range pairs {
		switch n := x.Dim(axis); {
		case pair == [2]int{}:
		case n >= 0 && pair[1] >= n-pair[0]:
			return engine.Errorf("cropping %d and %d leaves nothing of axis %d of %v", pair[0], pair[1], axis, x)
		default:
			y = ops.Slice(y, axis, pair[0], cmp.Or(-pair[1], ops.End))
		}
	}
	return y.WithoutMask()
}

func decodeMargins(d *codec.Decoder, v codec.Value) (Margins, error) {
	if !slices.ContainsFunc(v.Items, func(item codec.Value) bool { return item.Kind == codec.List }) {
		return codec.DecodeAs[[]int](d, v)
	}
	var m Margins
	for _, item := range v.Items {
		pair, err := codec.DecodeAs[[]int](d, item)
		if err != nil {
			return nil, err
		}
		// A lone pair would pass for one number for each axis of an image.
		if len(v.Items) == 1 || len(pair) != 1 && len(pair) != 2 {
			return nil, codec.Errorf(item.Pos, "needs a number or a pair for each spatial axis, not %s", v.JSON())
		}
		m = append(m, pair[0], pair[len(pair)-1])
	}
	return m, nil
}

// encodeMargins nests the pairs of an image or a volume. Keras reads shorter lists as they are.
func encodeMargins(e *codec.Encoder, m Margins) (codec.Value, error) {
	if len(m) < 4 {
		return e.Encode([]int(m))
	}
	return codec.FromAny(slices.Collect(slices.Chunk([]int(m), 2)))
}
