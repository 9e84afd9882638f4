package kernels

import (
	"slices"

	"github.com/argali-ml/argali/internal/cpu"
	"github.com/argali-ml/argali/internal/prim"
)

var flatTypes = []prim.DType{prim.Float32, prim.Int32, prim.Int64, prim.Uint8, prim.Bool}

// Samples returns sources that use every template, function and dtype, with both widths of offset.
// Compiling them shows that a compiler accepts what this package can write.
func Samples() []string {
	var sources []string
	for _, launches := range [][]Launch{sampleMaps(), sampleFolds(), sampleLookups(), sampleWindows()} {
		var codes []Code
		for _, l := range launches {
			codes = append(codes, l.Code)
		}
		sources = append(sources, Source(codes))
	}
	return sources
}

func sampleMaps() (launches []Launch) {
	small, large := prim.Shape{3, 5}, prim.Shape{narrowLimit, 5}
	dense := func(typ Type, shape prim.Shape) Operand { return Broadcast(typ, shape, shape) }
	for _, dtype := range flatTypes {
		typ := TypeOf(dtype)
		for _, to := range flatTypes {
			launches = append(launches, Move(small, dense(typ, small), dense(TypeOf(to), small)))
		}
		if !prim.IsNumber(dtype) {
			continue
		}
		m := Map{Shape: large, Compute: typ, Guarded: true}
		m.In = []Operand{dense(typ, large), Broadcast(typ, large[1:], large), Broadcast(typ, nil, large)}
		for f := range prim.Select + 1 {
			if dtype == prim.Float32 || !f.NeedsFloats() && f != prim.Not && f != prim.And && f != prim.Or {
				m.Chain.Results = append(m.Chain.Results, len(m.In)+len(m.Chain.Code))
				m.Chain.Code = append(m.Chain.Code, cpu.Instruction{Func: f, Args: []int{0, 1, 2}[:f.Arity()]})
				m.Out = append(m.Out, dense(typ, large))
			}
		}
		launches = append(launches, m.Launch())
	}
	turned, half := Operand{TypeOf(prim.Float32), []int{1, 3}}, dense(BFloat16, small)
	return append(launches, Move(small, turned, half), Move(small, half, turned))
}

func sampleFolds() []Launch {
	launches := []Launch{Softmax(false, 1, 1), Softmax(true, 1, 1)}
	for _, dtype := range flatTypes {
		if !prim.IsNumber(dtype) {
			continue
		}
		launches = append(launches, ArgMax(dtype, 1, 1), Check(dtype, 1, 1, 1)[0])
		for _, f := range []prim.Func{prim.Add, prim.Max, prim.Min} {
			fold, _ := Fold(f, dtype, 1, 1, 1)
			launches = append(launches, fold)
		}
	}
	return launches
}

func sampleLookups() []Launch {
	piece := []Piece{{1, 1, 1}}
	launches := []Launch{Iota(1), Random(prim.Random{}), Copies(piece, true), Copies(slices.Repeat(piece, MaxPieces), false)}
	launches = append(launches, Confess(prim.Float32), Confess(prim.Int64), Heed(prim.Float32), Heed(prim.Int64))
	for _, l := range []Lookup{{1, 1, 1, 2 * Threads, prim.Int32}, {narrowLimit, 1, 1, 1, prim.Int64}} {
		sums, _ := l.SpanSums()
		launches = append(append(launches, l.Sort()...), sums, l.ScatterAdd())
		for _, dtype := range flatTypes {
			launches = append(launches, l.Gather(dtype))
		}
	}
	return launches
}

func sampleWindows() (launches []Launch) {
	for rank, images := range []int{narrowLimit, 1, 1} {
		ones := slices.Repeat([]int{1}, rank+1)
		shape := slices.Concat(prim.Shape{images}, ones, prim.Shape{1})
		s := Sliding{prim.Window{Size: ones, Strides: ones, Dilations: ones, Pads: make([][2]int, rank+1)}, shape, shape, 1}
		launches = append(launches, s.MaxPool(), s.MaxPoolGather(), s.MaxPoolScatter(), s.Conv(), s.ConvTranspose(), s.ConvFilter())
	}
	return launches
}
