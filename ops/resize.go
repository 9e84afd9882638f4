package ops

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/prim"
)

// Resampling says how [Resize] finds the values between elements.
type Resampling struct {
	// Interpolation is "bilinear", the default, "nearest", "bicubic", "lanczos3" or "lanczos5".
	Interpolation string
	// Antialias widens the filter along an axis that shrinks, so that every element counts. "nearest"
	// has no filter, and is the same either way.
	Antialias bool

	_ [0]func()
}

// filters give the weight of an element at a distance that is not negative.
var filters = map[string]func(distance Tensor) Tensor{
	"bilinear": func(d Tensor) Tensor { return Relu(Subtract(1, d)) },
	"bicubic":  keysCubic,
	"lanczos3": func(d Tensor) Tensor { return lanczos(d, 3) },
	"lanczos5": func(d Tensor) Tensor { return lanczos(d, 5) },
}

// keysCubic is Keys's cubic with a = -1/2.
func keysCubic(d Tensor) Tensor {
	near := Add(Multiply(Subtract(Multiply(d, 1.5), 2.5), Square(d)), 1)
	far := Add(Multiply(Subtract(Multiply(Add(Multiply(d, -0.5), 2.5), d), 4), d), 2)
	return Where(Less(d, 1), near, Where(Less(d, 2), far, 0.0))
}

func lanczos(d Tensor, radius float64) Tensor {
	sinc := func(x Tensor) Tensor {
		angle := Multiply(Maximum(x, 1e-6), math.Pi)
		return Divide(Sin(angle), angle)
	}
	return Where(Less(d, radius), Multiply(sinc(d), sinc(Divide(d, radius))), 0.0)
}

// Resize resamples x, of shape (batch, space..., channels), to a size that has one length for each spatial
// axis. Lengths may come from the Shape of a tensor, known or not. Elements are taken to be cells whose
// values lie at their centres, and weights that fall outside x are shared among those inside. "nearest"
// keeps the dtype; the others give float32.
func Resize(x Tensor, size []int, how Resampling) Tensor {
	name := cmp.Or(how.Interpolation, "bilinear")
	filter := filters[name]
	if filter == nil && name != "nearest" {
		return engine.Errorf(`Resize: the interpolation must be "nearest", "bilinear", "bicubic", "lanczos3" or "lanczos5", not %q`, name)
	}
	if err := checkNewSize(x, size); err != nil {
		return engine.Errorf("Resize: %w", err)
	}
	if filter == nil {
		return resizeAxes(x, size, takeNearest)
	}
	return resizeAxes(Cast(x, engine.Float32), size, func(x Tensor, axis, m int) Tensor {
		step := Divide(Size(x, axis), lengthOf(m))
		distance := Abs(Subtract(ExpandDims(Add(Arange(x.Dim(axis)), 0.5), 1), Multiply(Add(Arange(m), 0.5), step)))
		if how.Antialias {
			distance = Divide(distance, Maximum(step, 1))
		}
		return weightedMeans(x, axis, filter(distance))
	})
}

func takeNearest(x Tensor, axis, m int) Tensor {
	centres := Multiply(Add(Multiply(Arange(m), 2), 1), Size(x, axis))
	return Take(x, FloorDivide(centres, Multiply(lengthOf(m), 2)), axis)
}

// AdaptiveAveragePool averages x, of shape (batch, space..., channels), over as many windows as size
// gives for each spatial axis. Of n places, window i of m covers those from floor(i*n/m) up to ceil((i+1)*n/m).
func AdaptiveAveragePool(x Tensor, size []int) Tensor {
	if err := checkNewSize(x, size); err != nil {
		return engine.Errorf("AdaptiveAveragePool: %w", err)
	}
	if window := evenWindow(x, size); window != nil {
		return AveragePool(x, window, Window{})
	}
	return resizeAxes(Cast(x, engine.Float32), size, func(x Tensor, axis, m int) Tensor {
		first, last := adaptiveWindows(x, axis, m)
		places := ExpandDims(Arange(x.Dim(axis)), 1)
		return weightedMeans(x, axis, Cast(LogicalAnd(LessEqual(first, places), LessEqual(places, last)), engine.Float32))
	})
}

// AdaptiveMaxPool is [AdaptiveAveragePool] for the greatest element of each window.
func AdaptiveMaxPool(x Tensor, size []int) Tensor {
	if err := checkNewSize(x, size); err != nil {
		return engine.Errorf("AdaptiveMaxPool: %w", err)
	}
	if window := evenWindow(x, size); window != nil {
		return MaxPool(x, window, Window{})
	}
	return resizeAxes(Cast(x, engine.Float32), size, func(x Tensor, axis, m int) Tensor {
		widest := x.Dim(axis)
		if widest > 0 && m > 0 {
			widest = min(widest, widest/m+2)
		}
		// A narrower window repeats its last place.
		first, last := adaptiveWindows(x, axis, m)
		places := Minimum(Add(ExpandDims(first, 1), Arange(widest)), ExpandDims(last, 1))
		return Max(Take(x, places, axis), axis+1)
	})
}

// evenWindow returns the window that tiles x into the given size, or nil if none is known to.
func evenWindow(x Tensor, size []int) []int {
	window := make([]int, len(size))
	for i, m := range size {
		n := x.Dim(1 + i)
		if n < 0 || m < 0 || n%m != 0 {
			return nil
		}
		window[i] = n / m
	}
	return window
}

// adaptiveWindows returns the first and the last place of each of m windows along an axis.
func adaptiveWindows(x Tensor, axis, m int) (first, last Tensor) {
	n := Size(x, axis)
	start := Multiply(Arange(m), n)
	return FloorDivide(start, lengthOf(m)), FloorDivide(Subtract(Add(start, n), 1), lengthOf(m))
}

func checkNewSize(x Tensor, size []int) error {
	if _, err := internals.Node(x); err != nil {
		return err
	}
	if len(size) == 0 || len(size) != x.Rank()-2 || slices.Contains(size, 0) || slices.Contains(size, prim.Unknown) {
		return fmt.Errorf("needs an input (batch, space..., channels) and a positive length for each spatial axis, but got %v and %v", x, size)
	}
	if slices.Contains(x.Shape()[1:x.Rank()-1], 0) {
		return fmt.Errorf("a spatial axis of %v is empty", x)
	}
	return nil
}

// resizeAxes has resize give each spatial axis its new length, m, unless it has that already.
func resizeAxes(x Tensor, size []int, resize func(x Tensor, axis, m int) Tensor) Tensor {
	for i, m := range slices.Backward(size) {
		if x.Err() == nil && x.Dim(1+i) != m {
			x = resize(x, 1+i, m)
		}
	}
	return x
}

// weightedMeans replaces an axis of x by one mean along it for each column of weights.
func weightedMeans(x Tensor, axis int, weights Tensor) Tensor {
	return MoveAxis(Matmul(MoveAxis(x, axis, -1), Divide(weights, Sum(weights, 0))), -1, axis)
}

// lengthOf returns a dimension, known or not, as an int64 scalar.
func lengthOf(n int) Tensor { return apply(prim.Size{Dims: prim.Shape{n}}) }
