package opnode

import (
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/ops"
)

// maxParts bounds the tensors that one op of a file may cut another into.
const maxParts = 1 << 12

// withAxes is an op of a tensor and one setting that lists axes.
func withAxes(key string, f func(x tensor, axes ...int) tensor) entry {
	return configured(func(s *settings) mapping {
		axes := s.integers(key)
		return func(x tensor) tensor { return f(x, axes...) }
	})
}

func withShape(key string, f func(x tensor, shape ...int) tensor) entry {
	return configured(func(s *settings) mapping {
		shape := s.shape(key)
		return func(x tensor) tensor { return f(x, shape...) }
	})
}

func withTwoAxes(first, second string, f func(x tensor, a, b int) tensor) entry {
	return configured(func(s *settings) mapping {
		a, b := s.integer(first), s.integer(second)
		return func(x tensor) tensor { return f(x, a, b) }
	})
}

func joining(parameter string, join func(axis int, tensors ...tensor) tensor) entry {
	return entry{parameters: parameter, bind: func(s *settings) compute {
		axis := s.integerOr("axis", 0)
		return func(in []tensor) tensor { return join(axis, in...) }
	}}
}

// alongAxis reads the setting axis, in whose absence NumPy works on the flattened tensor.
func alongAxis(s *settings) (prepare mapping, axis int) {
	if s.get("axis").Kind == codec.Null {
		return ravel, 0
	}
	return identity, s.integer("axis")
}

func ravel(x tensor) tensor { return ops.Reshape(x, -1) }

var layouts = map[string]entry{
	"Reshape": withShape("newshape", ops.Reshape), "BroadcastTo": withShape("shape", ops.BroadcastTo), "Ravel": unary(ravel),
	"Squeeze": withAxes("axis", ops.Squeeze), "Transpose": withAxes("axes", ops.Transpose),
	"ExpandDims": withAxes("axis", expandDims), "Flip": withAxes("axis", flip), "Tile": withAxes("repeats", tile),
	"Moveaxis": withTwoAxes("source", "destination", ops.MoveAxis), "Swapaxes": withTwoAxes("axis1", "axis2", swapAxes),
	"Concatenate": joining("*xs", ops.Concatenate), "Stack": joining("*x", ops.Stack),
	"Split": configured(split), "GetItem": {parameters: "x =key", bind: getItem}, "Pad": {parameters: "x =constant_values", bind: pad},

	"Repeat": configured(func(s *settings) mapping {
		prepare, axis := alongAxis(s)
		n := s.integer("repeats")
		return func(x tensor) tensor { return ops.Repeat(prepare(x), n, axis) }
	}),
	"Take": {parameters: "x indices", bind: func(s *settings) compute {
		prepare, axis := alongAxis(s)
		return func(in []tensor) tensor {
			x, indices := prepare(in[0]), in[1]
			// In Keras a negative index counts from the end.
			return ops.Take(x, ops.Where(ops.Less(indices, 0), ops.Add(indices, lengthOf(x, axis)), indices), axis)
		}
	}},
}

func lengthOf(x tensor, axis int) tensor { return ops.Cast(ops.Size(x, axis), engine.Int32) }

func expandDims(x tensor, axes ...int) tensor {
	places := slices.Clone(axes)
	for i, axis := range places {
		if axis < 0 {
			places[i] += x.Rank() + len(axes)
		}
		if places[i] < 0 {
			return engine.Errorf("ExpandDims: %v has no place for axis %d", x, axis)
		}
	}
	for _, axis := range slices.Sorted(slices.Values(places)) {
		x = ops.ExpandDims(x, axis)
	}
	return x
}

func allAxes(x tensor) []int {
	axes := make([]int, x.Rank())
	for axis := range axes {
		axes[axis] = axis
	}
	return axes
}

func flip(x tensor, axes ...int) tensor {
	if axes == nil {
		axes = allAxes(x)
	}
	for _, axis := range axes {
		x = ops.Flip(x, axis)
	}
	return x
}

func swapAxes(x tensor, a, b int) tensor {
	rank := x.Rank()
	if min(a, b) < -rank || max(a, b) >= rank {
		return engine.Errorf("Swapaxes: %v has no axis %d or %d", x, a, b)
	}
	order := allAxes(x)
	a, b = (a+rank)%rank, (b+rank)%rank
	order[a], order[b] = b, a
	return ops.Transpose(x, order...)
}

func tile(x tensor, repeats ...int) tensor {
	for x.Err() == nil && x.Rank() < len(repeats) {
		x = ops.ExpandDims(x, 0)
	}
	for i, n := range repeats {
		switch axis := x.Rank() - len(repeats) + i; {
		case x.Err() != nil || n == 1:
		case n < 1:
			return engine.Errorf("Tile: repeats must be positive, not %d", n)
		default:
			copies := ops.BroadcastTo(ops.ExpandDims(x, axis), slices.Insert(x.Shape(), axis, n)...)
			x = ops.Reshape(copies, prim.Shape(x.Shape()).With(axis, prim.Shape{n, x.Dim(axis)}.Size())...)
		}
	}
	return x
}

func split(s *settings) mapping {
	const key = "indices_or_sections"
	axis := s.integerOr("axis", 0)
	if s.get(key).Kind != codec.List {
		n := s.integer(key)
		if n > maxParts {
			s.refuse(key, "at most 4096")
		}
		return func(x tensor) tensor { return engine.Tuple(ops.Split(x, n, axis)...) }
	}
	bounds := slices.Concat([]int{0}, s.integers(key), []int{ops.End})
	return func(x tensor) tensor {
		parts := make([]tensor, len(bounds)-1)
		for i := range parts {
			parts[i] = ops.Slice(x, axis, bounds[i], bounds[i+1])
		}
		return engine.Tuple(parts...)
	}
}

func unstack(s *settings) mapping {
	axis, count := s.integerOr("axis", 0), s.integerOr("num", 0)
	return func(x tensor) tensor {
		n := x.Dim(axis)
		if n < 1 || n > maxParts || count != 0 && count != n {
			return engine.Errorf("Unstack: axis %d of %v must have a known length, of at most %d and equal to num", axis, x, maxParts)
		}
		parts := make([]tensor, n)
		for i := range parts {
			parts[i] = ops.Index(x, axis, i)
		}
		return engine.Tuple(parts...)
	}
}

func pad(s *settings) compute {
	s.fixed("mode", codec.Str("constant"))
	fill := s.number("constant_values", 0)
	var margins [][2]int
	for _, item := range s.get("pad_width").Items {
		pair := s.integersIn("pad_width", Untuple(item))
		if len(pair) != 2 || min(pair[0], pair[1]) < 0 {
			margins = nil
			break
		}
		margins = append(margins, [2]int(pair))
	}
	if margins == nil {
		s.refuse("pad_width", "a pair of sizes for each axis")
	}
	return func(in []tensor) tensor {
		x, all := in[0], margins
		if len(all) == 1 {
			all = slices.Repeat(all, x.Rank())
		}
		if fill == 0 {
			return ops.Pad(x, all...)
		}
		return ops.Where(ops.Pad(ops.OnesLike(x), all...), ops.Pad(x, all...), ops.Cast(ops.Scalar(fill), x.DType()))
	}
}

// subscript is one element of the key of a GetItem. It works on an axis, and returns the next.
type subscript struct {
	apply    func(x tensor, axis int) (y tensor, next int)
	consumes int
	ellipsis bool
}

func getItem(s *settings) compute {
	key := s.get("key")
	if key.Kind != codec.List {
		key = codec.ListOf(key)
	}
	var subscripts []subscript
	consumed, ellipses := 0, 0
	for _, item := range key.Items {
		sub, ok := parseSubscript(item)
		if consumed += sub.consumes; sub.ellipsis {
			ellipses++
		}
		if !ok || ellipses > 1 || len(key.Items) > maxRank {
			s.refuse("key", "made of whole numbers, slices, None and one Ellipsis")
			break
		}
		subscripts = append(subscripts, sub)
	}
	return func(in []tensor) tensor {
		x, axis, skipped := in[0], 0, in[0].Rank()-consumed
		if skipped < 0 {
			return engine.Errorf("GetItem: %d subscripts are too many for %v", consumed, x)
		}
		for _, sub := range subscripts {
			if sub.ellipsis {
				axis += skipped
			} else {
				x, axis = sub.apply(x, axis)
			}
		}
		return x
	}
}

func parseSubscript(item codec.Value) (subscript, bool) {
	switch class := item.At("class_name").Text; {
	case item.Kind == codec.Null:
		return subscript{apply: func(x tensor, axis int) (tensor, int) { return ops.ExpandDims(x, axis), axis + 1 }}, true
	case class == "__ellipsis__":
		return subscript{ellipsis: true}, true
	case class == "__slice__":
		return parseSlice(item.At("config"))
	}
	index, ok := smallInt(item)
	return subscript{consumes: 1, apply: func(x tensor, axis int) (tensor, int) { return ops.Index(x, axis, index), axis }}, ok
}

func parseSlice(bounds codec.Value) (subscript, bool) {
	valid := true
	bound := func(key string, fallback int) int {
		if bounds.At(key).Kind == codec.Null {
			return fallback
		}
		n, ok := bounds.At(key).Int()
		valid = valid && ok
		return max(-ops.End, min(n, ops.End))
	}
	step := bound("step", 1)
	start, stop := bound("start", 0), bound("stop", ops.End)
	if step < 0 {
		start, stop = bound("start", ops.End), bound("stop", -ops.End)
	}
	return subscript{consumes: 1, apply: func(x tensor, axis int) (tensor, int) {
		if (prim.Range{Start: start, Stop: stop, Step: step}) == prim.Whole {
			return x, axis + 1
		}
		return ops.StridedSlice(x, axis, start, stop, step), axis + 1
	}}, valid && step != 0
}
