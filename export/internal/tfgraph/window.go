package tfgraph

import (
	"math"
	"slices"

	"github.com/argali-ml/argali/internal/format/tfproto"
	"github.com/argali-ml/argali/internal/prim"
)

// TensorFlow's CPU kernels slide over two or three axes. Only Conv2D dilates, and only a depthwise
// convolution has groups everywhere. Other windows are taken apart into taps.

func isDilated(w prim.Window) bool { return slices.Max(w.Dilations) > 1 }

// spatial returns a setting for all axes, given that for the spatial ones.
func spatial[T any](other T, settings []T) []T {
	return slices.Concat([]T{other}, settings, []T{other})
}

// planar returns a window over one axis as one over two, of which the first has length 1.
func planar(w prim.Window) prim.Window {
	if len(w.Size) == 1 {
		w.Size, w.Strides, w.Dilations = []int{1, w.Size[0]}, []int{w.Strides[0], w.Strides[0]}, []int{1, w.Dilations[0]}
	}
	return w
}

// natively calls run with an input of two or three spatial axes, and the attributes that TensorFlow's
// windows share.
func (l lowering) natively(w prim.Window, x value, run func(x value, a attrs) value) value {
	a := attrs{"strides": spatial(1, planar(w).Strides), "padding": "VALID"}
	if w.Same {
		a["padding"] = "SAME"
	}
	if len(w.Size) > 1 {
		return run(x, a)
	}
	return l.With("Squeeze", attrs{"squeeze_dims": []int{1}}, run(l.expand(x, 1), a))
}

// padded pads x, and returns the window that is left to slide over it. Most Same ones are left to TensorFlow's
// op, but some of its kernels shift a window whose stride leaves gaps.
func (l lowering) padded(w prim.Window, x value, fill float64) (prim.Window, value) {
	if !w.Same {
		return w, l.pad(x, spatial([2]int{}, w.Pads), l.float(fill))
	}
	for i, stride := range w.Strides {
		if stride > w.Extent(i)+1 {
			x, w.Same = l.padSame(w, x, fill), false
			break
		}
	}
	return w, x
}

func (l lowering) padSame(w prim.Window, x value, fill float64) value {
	for i, stride := range w.Strides {
		pads := slices.Repeat([]value{l.ints(0, 0)}, len(w.Size)+2)
		pads[1+i] = l.samePads(l.dim(x, 1+i), stride, w.Extent(i))
		x = l.Op("PadV2", x, l.vector(pads...), l.float(fill))
	}
	return x
}

// taps returns, for each place of the window in row-major order, what of x comes to lie under it.
func (l lowering) taps(w prim.Window, x value, fill float64) []value {
	rank := len(w.Size)
	if w.Same {
		x = l.padSame(w, x, fill)
	}
	taps, apart := make([]value, prim.Shape(w.Size).Size()), prim.Shape(w.Size).Strides()
	for tap := range taps {
		ranges := []prim.Range{prim.Whole}
		for i := range rank {
			start := tap / apart[i] % w.Size[i] * w.Dilations[i]
			ranges = append(ranges, prim.Range{Start: start, Stop: short(w.Extent(i) - 1 - start), Step: w.Strides[i]})
		}
		taps[tap] = l.slice(x, ranges...)
	}
	return taps
}

func (l lowering) samePads(length value, stride, extent int) value {
	// The last window starts at the last multiple of the stride, and this many elements follow that one.
	rest := l.Op("FloorMod", l.Op("Sub", length, l.int(1)), l.int(stride))
	total := l.Op("Maximum", l.Op("Sub", l.int(extent-1), rest), l.int(0))
	before := l.Op("FloorDiv", total, l.int(2))
	return l.vector(before, l.Op("Sub", total, before))
}

func (l lowering) conv(op prim.Conv, x, kernel value, shape prim.Shape) value {
	op.Window, x = l.padded(op.Window, x, 0)
	w, rank := op.Window, len(op.Window.Size)
	channels, filters, flat := shape[rank], shape[rank+1], planar(w)
	if op.Groups > 1 && channels == 1 {
		return l.depthwise(op, x, kernel, filters)
	}
	return l.inGroups(op.Groups, x, kernel, func(x, kernel value) value {
		if rank > 3 || isDilated(w) && (rank == 3 || slices.Max(w.Strides) > 1) {
			return l.sumOfTaps(w, "BatchMatMulV2", x, l.Op("Reshape", kernel, l.ints(-1, channels, filters/op.Groups)))
		}
		return l.natively(w, x, func(x value, a attrs) value {
			a["dilations"] = spatial(1, flat.Dilations)
			return l.With([]string{2: "Conv2D", 3: "Conv3D"}[len(flat.Size)], a, x, l.planarKernel(w, kernel))
		})
	})
}

func (l lowering) planarKernel(w prim.Window, kernel value) value {
	if len(w.Size) == 1 {
		return l.expand(kernel, 0)
	}
	return kernel
}

func (l lowering) depthwise(op prim.Conv, x, kernel value, filters int) value {
	w, flat, multiplier := op.Window, planar(op.Window), filters/op.Groups
	if len(flat.Size) == 2 && flat.Strides[0] == flat.Strides[1] && !isDilated(w) {
		kernel = l.Op("Reshape", kernel, l.ints(flat.Size[0], flat.Size[1], op.Groups, multiplier))
		return l.natively(w, x, func(x value, a attrs) value { return l.With("DepthwiseConv2dNative", a, x, kernel) })
	}
	if multiplier > 1 {
		x = l.gather(x, l.Op("FloorDiv", l.upTo(l.int(filters)), l.int(multiplier)), len(w.Size)+1)
	}
	return l.sumOfTaps(w, "Mul", x, l.Op("Reshape", kernel, l.ints(-1, filters)))
}

// sumOfTaps adds up the products of each tap with its element of weights.
func (l lowering) sumOfTaps(w prim.Window, product string, x, weights value) value {
	terms := l.taps(w, x, 0)
	for i, tap := range terms {
		terms[i] = l.Op(product, tap, l.gather(weights, l.int(i), 0))
	}
	return l.Op("AddN", terms...)
}

// inGroups splits the last axes of x and kernel, and joins what f makes of each pair.
func (l lowering) inGroups(groups int, x, kernel value, f func(x, kernel value) value) value {
	if groups == 1 {
		return f(x, kernel)
	}
	split := func(v value) []value { return l.Results("Split", attrs{"num_split": groups}, l.axis(-1), v) }
	parts, kernels := split(x), split(kernel)
	for i := range parts {
		parts[i] = f(parts[i], kernels[i])
	}
	return l.concat(-1, parts...)
}

// convTranspose computes every place that a window reaches, and then takes the pads off.
func (l lowering) convTranspose(op prim.ConvTranspose, y, kernel value, shape prim.Shape) value {
	w, rank := op.Window, len(op.Window.Size)
	channels, filters := shape[rank], shape[rank+1]/op.Groups
	whole := l.inGroups(op.Groups, y, kernel, func(y, kernel value) value {
		if rank > 3 || isDilated(w) {
			return l.spreadAndConvolve(w, y, kernel, slices.Concat(w.Size, prim.Shape{filters, channels}))
		}
		flat := planar(w)
		return l.natively(w, y, func(y value, a attrs) value {
			sizes := []value{l.dim(y, 0)}
			for i, stride := range flat.Strides {
				sizes = append(sizes, l.Op("AddV2", l.Op("Mul", l.dim(y, 1+i), l.int(stride)), l.int(flat.Size[i]-stride)))
			}
			name := []string{2: "Conv2DBackpropInput", 3: "Conv3DBackpropInputV2"}[len(flat.Size)]
			return l.With(name, a, l.cast(l.vector(append(sizes, l.int(channels))...), tfproto.Int32), l.planarKernel(w, kernel), y)
		})
	})
	crops := make([][2]int, rank)
	for i, p := range w.Pads {
		crops[i] = [2]int{-p[0], -p[1]}
	}
	return l.pad(whole, spatial([2]int{}, crops), l.float(0))
}

// spreadAndConvolve transposes a convolution with the kernel turned round, which then has the given shape.
func (l lowering) spreadAndConvolve(w prim.Window, y, kernel value, turned prim.Shape) value {
	rank := len(w.Size)
	full := prim.Window{Size: w.Size, Strides: slices.Repeat([]int{1}, rank), Dilations: w.Dilations}
	for i, stride := range w.Strides {
		y = l.spread(y, 1+i, rank+2, stride-1, l.float(0))
		full.Pads = append(full.Pads, [2]int{w.Extent(i) - 1, w.Extent(i) - 1})
	}
	kernel = l.Op("Transpose", l.Op("ReverseV2", kernel, l.axes(count(rank)...)), l.axes(append(count(rank), rank+1, rank)...))
	return l.conv(prim.Conv{Window: full, Groups: 1}, y, kernel, turned)
}

func (l lowering) maxPool(w prim.Window, x value) value {
	bottom := math.Inf(-1)
	if w, x = l.padded(w, x, bottom); len(w.Size) > 3 || isDilated(w) {
		taps := l.taps(w, x, bottom)
		for _, tap := range taps[1:] {
			taps[0] = l.Op("Maximum", taps[0], tap)
		}
		return taps[0]
	}
	flat := planar(w)
	return l.natively(w, x, func(x value, a attrs) value {
		a["ksize"] = spatial(1, flat.Size)
		pool := func(x value) value { return l.With([]string{2: "MaxPool", 3: "MaxPool3D"}[len(flat.Size)], a, x) }
		// TensorFlow's pooling drops NaN and never gives minus infinity. Those are ranked 2 and 0, and all else 1.
		kind := pool(l.choose(l.Op("IsNan", x), l.float(2), l.cast(l.Op("Less", l.float(bottom), x), tfproto.Float32)))
		lost := l.choose(l.Op("Equal", kind, l.float(0)), l.float(bottom), l.float(math.NaN()))
		return l.choose(l.Op("Equal", kind, l.float(1)), pool(x), lost)
	})
}
