package cpu

import (
	"fmt"

	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/prim"
)

// New returns the kernel that computes op of in into out, whose types op.Infer has accepted and
// given. The arrays need no memory yet.
func New(w *parallel.Workspace, op prim.Op, in []*prim.Array, out *prim.Array) (Kernel, error) {
	if out.Size() == 0 && !prim.CanFail(op) {
		return nothing, nil
	}
	switch op := op.(type) {
	case prim.Func:
		return newFunc(w, op, in, out)
	case prim.Cast:
		return newCast(w, in[0], out)
	case prim.Constant:
		return newCopy(w, op.Value, out), nil
	case prim.Reshape, prim.StopGradient:
		return newCopy(w, in[0], out), nil
	case prim.CheckRange:
		return sequence(newCheck(in[0], op.What, op.Limit), newCopy(w, in[0], out)), nil
	case prim.Iota:
		return newIota(out), nil
	case prim.Random:
		return newRandom(w, op, in[0], out), nil
	case prim.Broadcast:
		return newBroadcast(w, in[0], out), nil
	case prim.Transpose:
		return newTranspose(w, op, in[0], out), nil
	case prim.Slice:
		return newSlice(w, op, in[0], out), nil
	case prim.Pad:
		return newPad(w, op, in[0], out), nil
	case prim.Concat:
		return newConcat(w, op, in, out), nil
	case prim.Gather:
		return newGather(w, op, in[0], in[1], out), nil
	case prim.ScatterAdd:
		return newScatterAdd(w, op, in[0], in[1], out), nil
	case prim.Reduce:
		return newReduce(w, op, in[0], out)
	case prim.ArgMax:
		return numbersOf(in[0]).argMax(w, in[0], out), nil
	case prim.Softmax:
		return newSoftmax(w, op, in[0], out), nil
	case prim.MatMul, prim.Conv, prim.ConvTranspose, prim.ConvFilter:
		return newProduct(w, op, in, out)
	case prim.MaxPool:
		return newMaxPool(w, op.Window, in[0], out), nil
	case prim.MaxPoolScatter:
		return newMaxPoolScatter(w, op.Window, in[0], in[1], out), nil
	case prim.MaxPoolGather:
		return newMaxPoolGather(w, op.Window, in[0], in[1], out), nil
	}
	return nil, fmt.Errorf("the processor has no kernel for %s", op.Name())
}

// elementKernels makes the kernels that only move elements, for one dtype.
type elementKernels interface {
	move(w *parallel.Workspace, m move, src, dst *prim.Array) Kernel
	gather(w *parallel.Workspace, axis int, x, indices, out *prim.Array) Kernel
	equal(w *parallel.Workspace, in []*prim.Array, out *prim.Array) Kernel
	choose(w *parallel.Workspace, in []*prim.Array, out *prim.Array) Kernel
}

type elements[T prim.Element] struct{}

func elementsOf(a *prim.Array) elementKernels {
	return [...]elementKernels{
		prim.Float32: elements[float32]{}, prim.Int32: elements[int32]{}, prim.Int64: elements[int64]{},
		prim.Uint8: elements[uint8]{}, prim.Bool: elements[bool]{}, prim.String: elements[string]{},
		prim.Uint32: elements[uint32]{}, prim.Uint64: elements[uint64]{},
	}[a.DType()]
}

// numberKernels makes the kernels that compute in Go's own arithmetic, for one dtype.
type numberKernels interface {
	argMax(w *parallel.Workspace, x, out *prim.Array) Kernel
	check(x *prim.Array, what string, limit int) Kernel
}

func numbersOf(a *prim.Array) numberKernels {
	return [...]numberKernels{
		prim.Float32: numbers[float32]{}, prim.Int32: numbers[int32]{}, prim.Int64: numbers[int64]{},
		prim.Uint8: numbers[uint8]{},
	}[a.DType()]
}

type number interface {
	float32 | integer
}

type numbers[T number] struct{}

// integerKernels makes the kernels of exact arithmetic, for one dtype.
type integerKernels interface {
	apply(w *parallel.Workspace, f prim.Func, in []*prim.Array, out *prim.Array) Kernel
	cast(w *parallel.Workspace, x, out *prim.Array) Kernel
	reduce(op prim.Reduce, x, out *prim.Array) Kernel
}

type integer interface {
	int32 | int64 | uint8
}

type integers[T integer] struct{}

func integersOf(a *prim.Array) integerKernels {
	return [...]integerKernels{
		prim.Int32: integers[int32]{}, prim.Int64: integers[int64]{}, prim.Uint8: integers[uint8]{},
	}[a.DType()]
}
