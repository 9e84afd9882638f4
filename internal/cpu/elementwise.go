package cpu

import (
	"math"

	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/cpu/vector"
	"github.com/argali-ml/argali/internal/prim"
)

func newFunc(w *parallel.Workspace, f prim.Func, in []*prim.Array, out *prim.Array) (Kernel, error) {
	switch values := in[len(in)-1]; {
	case f == prim.Copy:
		return newCopy(w, values, out), nil
	case values.DType() == prim.Float32 || values.DType() == prim.Bool:
		return newShortChain(w, f, in, out)
	case f == prim.Equal:
		return elementsOf(values).equal(w, in, out), nil
	case f == prim.Select:
		return elementsOf(values).choose(w, in, out), nil
	default:
		return integersOf(values).apply(w, f, in, out), nil
	}
}

func newCast(w *parallel.Workspace, x, out *prim.Array) (Kernel, error) {
	switch {
	case x.DType() == out.DType():
		return newCopy(w, x, out), nil
	case prim.IsInteger(out.DType()):
		return integersOf(out).cast(w, x, out), nil
	}
	return newShortChain(w, prim.Copy, []*prim.Array{x}, out)
}

func newShortChain(w *parallel.Workspace, f prim.Func, in []*prim.Array, out *prim.Array) (Kernel, error) {
	chain := Chain{Code: []Instruction{{f, []int{0, 1, 2}[:len(in)]}}, Results: []int{len(in)}}
	return NewChain(w, chain, in, []*prim.Array{out})
}

// zipLoop combines two operands, each of which advances by its own step.
type zipLoop[T, R any] func(dst []R, a, b []T, stepA, stepB int)

// zip applies loop to the first and the last operand, which may be the same one.
func zip[T, R prim.Element](w *parallel.Workspace, in []*prim.Array, out *prim.Array, loop zipLoop[T, R]) Kernel {
	first, last := in[0], in[len(in)-1]
	g := broadcastGrid(out.Shape(), first, last)
	return splitAt(w, parallel.CacheLine, out.Size(), 2*scalarCost, func(_, start, stop int) {
		a, b, dst := prim.Values[T](first), prim.Values[T](last), prim.Values[R](out)
		for start < stop {
			end, at, step := g.run(start, stop)
			loop(dst[start:end], a[at[0]:], b[at[1]:], step[0], step[1])
			start = end
		}
	})
}

func eachPair[T, R any](f func(a, b T) R) zipLoop[T, R] {
	return func(dst []R, a, b []T, stepA, stepB int) {
		for i := range dst {
			dst[i] = f(a[i*stepA], b[i*stepB])
		}
	}
}

// equal has a loop of its own, since one-hot labels and masks need it in every step.
func (elements[T]) equal(w *parallel.Workspace, in []*prim.Array, out *prim.Array) Kernel {
	return zip(w, in, out, func(dst []bool, a, b []T, stepA, stepB int) {
		for i := range dst {
			dst[i] = a[i*stepA] == b[i*stepB]
		}
	})
}

func (elements[T]) choose(w *parallel.Workspace, in []*prim.Array, out *prim.Array) Kernel {
	condition, yes, no := in[0], in[1], in[2]
	g := broadcastGrid(out.Shape(), in...)
	return splitAt(w, parallel.CacheLine, out.Size(), 2*scalarCost, func(_, start, stop int) {
		c, a, b, dst := prim.Values[bool](condition), prim.Values[T](yes), prim.Values[T](no), prim.Values[T](out)
		for start < stop {
			end, at, step := g.run(start, stop)
			for i := range end - start {
				if c[at[0]+i*step[0]] {
					dst[start+i] = a[at[1]+i*step[1]]
				} else {
					dst[start+i] = b[at[2]+i*step[2]]
				}
			}
			start = end
		}
	})
}

func (integers[T]) apply(w *parallel.Workspace, f prim.Func, in []*prim.Array, out *prim.Array) Kernel {
	switch f {
	case prim.Less:
		return zip(w, in, out, eachPair(func(a, b T) bool { return a < b }))
	case prim.LessEqual:
		return zip(w, in, out, eachPair(func(a, b T) bool { return a <= b }))
	}
	return zip(w, in, out, eachPair(arithmetic[T](f)))
}

// arithmetic returns f for integers, which wrap round on overflow.
func arithmetic[T integer](f prim.Func) func(a, b T) T {
	return [...]func(a, b T) T{
		prim.Neg:  func(a, _ T) T { return -a },
		prim.Abs:  abs[T],
		prim.Sign: sign[T],
		prim.Add:  func(a, b T) T { return a + b },
		prim.Sub:  func(a, b T) T { return a - b },
		prim.Mul:  func(a, b T) T { return a * b },
		prim.Div:  floorDiv[T],
		prim.Mod:  floorMod[T],
		prim.Max:  func(a, b T) T { return max(a, b) },
		prim.Min:  func(a, b T) T { return min(a, b) },
	}[f]
}

func abs[T integer](a, _ T) T { return a * sign(a, 0) }

func sign[T integer](a, _ T) T {
	if a < 0 {
		return ^T(0)
	}
	return min(a, 1)
}

func floorDiv[T integer](a, b T) T {
	switch {
	case b == 0:
		return 0
	case a%b != 0 && (a < 0) != (b < 0):
		return a/b - 1
	}
	return a / b
}

func floorMod[T integer](a, b T) T {
	if b == 0 {
		return 0
	}
	return a - floorDiv(a, b)*b
}

func limits[T integer]() (lowest, highest T) {
	top := [...]int64{prim.Int32: math.MaxInt32, prim.Int64: math.MaxInt64, prim.Uint8: math.MaxUint8}
	highest = T(top[prim.DTypeOf[T]()])
	return ^highest, highest
}

// cast converts to T.
func (integers[T]) cast(w *parallel.Workspace, x, out *prim.Array) Kernel {
	return splitAt(w, parallel.CacheLine, out.Size(), scalarCost, func(_, start, stop int) {
		switch dst := prim.Values[T](out)[start:stop]; x.DType() {
		case prim.Float32:
			saturate(dst, x.Floats()[start:stop])
		case prim.Int32:
			vector.Convert(dst, prim.Values[int32](x)[start:])
		case prim.Int64:
			vector.Convert(dst, prim.Values[int64](x)[start:])
		default:
			vector.Convert(dst, x.Bytes()[start:])
		}
	})
}

func saturate[T integer](dst []T, src []float32) {
	lowest, highest := limits[T]()
	low, high := float32(lowest), float32(highest)
	for i, x := range src {
		switch {
		case x > low && x < high:
			dst[i] = T(x)
		case x >= high:
			dst[i] = highest
		case x <= low:
			dst[i] = lowest
		default:
			dst[i] = 0
		}
	}
}
