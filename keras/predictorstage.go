package keras

import (
	"math"
	"slices"

	"github.com/argali-ml/argali/internal/prim"
)

// stage holds the inputs of one chunk, in the model's own types and shapes.
type stage struct {
	feeds []*prim.Array
	// views are the feeds that lie in memory, which only grows.
	views, memory []*prim.Array
	shape         prim.Shape
}

func newStage(inputs int) *stage {
	return &stage{feeds: make([]*prim.Array, inputs), views: make([]*prim.Array, inputs), memory: make([]*prim.Array, inputs)}
}

// fit sets s.shape to that of count rows of an input, given the type and the shape that a row came in.
func (s *stage) fit(in *Port, count int, dtype DType, row prim.Shape, at int) error {
	if (dtype == String) != (in.DType == String) {
		return in.refuse(at, "needs %v, but got %v", in.DType, dtype)
	}
	s.shape = append(append(s.shape[:0], count), row...)
	// The missing axis is added in place, which conformedShape would do in a copy.
	if rank := len(in.Shape); len(s.shape) == rank-1 && in.Shape[rank-1] == 1 {
		s.shape = append(s.shape, 1)
	}
	shape, fits := conformedShape(s.shape, in.Shape)
	switch {
	case !fits:
		return in.refuse(at, "needs rows of shape %v, but got %v", prim.Shape(in.Shape[1:]), row)
	case shape.Size() == 0:
		return in.refuse(at, "has rows of shape %v, which hold nothing", row)
	}
	s.shape = shape
	return nil
}

// reserve makes feed i an array of s.shape.
func (s *stage) reserve(i int, dtype DType) {
	if s.views[i] == nil || !slices.Equal(s.views[i].Shape(), s.shape) {
		if s.memory[i] == nil || s.memory[i].Size() < s.shape.Size() {
			s.memory[i] = prim.NewArray(dtype, s.shape)
		}
		s.views[i] = prim.Header(prim.Type{DType: dtype, Shape: s.shape})
		s.views[i].Point(s.memory[i], 0)
	}
	s.feeds[i] = s.views[i]
}

// takeRows makes some rows of a batch feed i.
func (s *stage) takeRows(i int, in *Port, batch *prim.Array, start, count int) error {
	if err := s.fit(in, count, batch.DType(), batch.Shape()[1:], AnyRow); err != nil {
		return err
	}
	if batch.DType() == in.DType && slices.Equal(batch.Shape(), s.shape) {
		s.feeds[i] = batch
		return nil
	}
	s.reserve(i, in.DType)
	width := s.shape[1:].Size()
	if done := copyElements(s.feeds[i], 0, batch, start*width, count*width); done < count*width {
		return in.refuseNumber(start + done/width)
	}
	return nil
}

func (p *Port) refuseNumber(row int) error {
	return p.refuse(row, "needs whole numbers that fit %v", p.DType)
}

// copyElements converts count elements. It returns how many it did before one that an integer cannot hold.
func copyElements(to *prim.Array, at int, from *prim.Array, start, count int) int {
	switch width := prim.Width(to.DType()); {
	case to.DType() == String:
		return copy(prim.Values[string](to)[at:], prim.Values[string](from)[start:start+count])
	case to.DType() == from.DType():
		copy(to.Bytes()[at*width:], from.Bytes()[start*width:(start+count)*width])
		return count
	case from.DType() == Float32:
		return convertInto(to, at, from.Floats()[start:start+count])
	case from.DType() == Int32:
		return convertInto(to, at, prim.Values[int32](from)[start:start+count])
	case from.DType() == Int64:
		return convertInto(to, at, prim.Values[int64](from)[start:start+count])
	}
	return convertInto(to, at, from.Bytes()[start:start+count])
}

type number interface {
	float32 | int32 | int64 | uint8
}

func convertInto[From number](to *prim.Array, at int, values []From) int {
	switch to.DType() {
	case Int32:
		return convertExactly(prim.Values[int32](to)[at:], values, math.MinInt32, math.MaxInt32+1)
	case Int64:
		return convertExactly(prim.Values[int64](to)[at:], values, math.MinInt64, math.MaxInt64+1)
	case Uint8:
		return convertExactly(to.Bytes()[at:], values, 0, math.MaxUint8+1)
	case Bool:
		flags := prim.Values[bool](to)[at:]
		for i, v := range values {
			flags[i] = v != 0
		}
	default:
		floats := to.Floats()[at:][:len(values)]
		for i, v := range values {
			floats[i] = float32(v)
		}
	}
	return len(values)
}

func convertExactly[To, From number](to []To, values []From, least, beyond float64) int {
	for i, v := range values {
		if f := float64(v); f < least || f >= beyond || f != math.Trunc(f) {
			return i
		}
		to[i] = To(v)
	}
	return len(values)
}
