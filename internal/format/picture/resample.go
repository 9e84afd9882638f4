package picture

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

// A Frame says what pictures are resampled to. The results are those of tf.image.resize.
type Frame struct {
	// Channels is 1, 3 or 4.
	Height, Width, Channels int
	// Interpolation is one of [Interpolations].
	Interpolation string
	// Crop keeps the aspect ratio by cutting off two sides, and Pad by adding zeros at two.
	Crop, Pad bool
}

// Interpolations lists the names of the filters.
func Interpolations() []string { return slices.Sorted(maps.Keys(filters)) }

// A filter weighs a pixel whose centre lies at an offset from that of a new pixel, which is step wide.
type filter struct {
	radius float64
	weight func(offset, step float64) float64
}

var filters = map[string]filter{
	"nearest":       {}, // it has no weights
	"bilinear":      {1, func(d, _ float64) float64 { return 1 - math.Abs(d) }},
	"bicubic":       cubic(0, 0.5),
	"mitchellcubic": cubic(1.0/3, 1.0/3),
	"lanczos3":      lanczos(3),
	"lanczos5":      lanczos(5),
	"gaussian":      {1.5, func(d, _ float64) float64 { return math.Exp(-2 * d * d) }},
	"area":          {0.5, func(d, step float64) float64 { return min(d+0.5, step/2) - max(d-0.5, -step/2) }},
}

// cubic is Mitchell and Netravali's family, up to a factor.
func cubic(b, c float64) filter {
	return filter{2, func(d, _ float64) float64 {
		if d = math.Abs(d); d < 1 {
			return ((12-9*b-6*c)*d+12*b+6*c-18)*d*d + 6 - 2*b
		}
		return (((-b-6*c)*d+6*b+30*c)*d-12*b-48*c)*d + 8*b + 24*c
	}}
}

func lanczos(radius float64) filter {
	sinc := func(x float64) float64 {
		angle := math.Pi * max(math.Abs(x), 1e-9)
		return math.Sin(angle) / angle
	}
	return filter{radius, func(d, _ float64) float64 { return sinc(d) * sinc(d/radius) }}
}

// A tap adds a share of one place to another.
type tap struct {
	from, to int32
	weight   float32
}

// A span is a run of places along an axis.
type span struct{ start, length int }

func centred(length, within int) span { return span{(within - length) / 2, length} }

// taps resample one span to another. Weights that fall outside are shared among those inside.
func taps(from, to span, interpolation string) []tap {
	f, step := filters[interpolation], float64(from.length)/float64(to.length)
	if interpolation == "area" {
		f.radius += step / 2
	}
	all := make([]tap, 0, to.length*max(1, int(2*f.radius)))
	for i := range to.length {
		centre, first, total := (float64(i)+0.5)*step, len(all), 0.0
		if f.weight == nil { // TensorFlow's rounding decides between two that are as near
			place := min(int((float32(i)+0.5)*float32(step)), from.length-1)
			all = append(all, tap{int32(from.start + place), int32(to.start + i), 1})
			continue
		}
		for place := max(int(centre-f.radius), 0); place < min(int(centre+f.radius)+1, from.length); place++ {
			if offset := float64(place) + 0.5 - centre; math.Abs(offset) < f.radius {
				weight := f.weight(offset, step)
				all, total = append(all, tap{int32(from.start + place), int32(to.start + i), float32(weight)}), total+weight
			}
		}
		for j := first; j < len(all); j++ {
			all[j].weight /= float32(total)
		}
	}
	return all
}

// taps returns those down and across an upright picture.
func (f Frame) taps(height, width int) (down, across []tap) {
	fromY, fromX, toY, toX := span{0, height}, span{0, width}, span{0, f.Height}, span{0, f.Width}
	if f.Crop {
		fromY = centred(max(min(height, int(int64(width)*int64(f.Height)/int64(f.Width))), 1), height)
		fromX = centred(max(min(width, int(int64(height)*int64(f.Width)/int64(f.Height))), 1), width)
	}
	if f.Pad { // in float32, to round as tf.image.resize_with_pad does
		ratio := max(float32(width)/float32(f.Width), float32(height)/float32(f.Height))
		fit := func(length, room int) span {
			exact := float32(length) / ratio
			return span{max(int((float32(room)-exact)/2), 0), min(max(int(exact), 1), room)}
		}
		toY, toX = fit(height, f.Height), fit(width, f.Width)
	}
	return taps(fromY, toY, f.Interpolation), taps(fromX, toX, f.Interpolation)
}

func mirror(taps []tap, length int) {
	for i := range taps {
		taps[i].from = int32(length) - 1 - taps[i].from
	}
}

// Resample returns the upright picture in a frame, row by row, on a scale from 0 to 255.
// Only the stored rows that count are converted.
func (p *Picture) Resample(f Frame) []float32 {
	down, across := f.taps(p.Size())
	// The steps in the result from one stored row, and one stored column, to the next.
	rowStep, columnStep, columns := f.Width*f.Channels, f.Channels, f.Width
	if p.orientation.transposed {
		down, across, rowStep, columnStep, columns = across, down, columnStep, rowStep, f.Height
	}
	if p.orientation.mirrorX {
		mirror(across, p.width)
	}
	if p.orientation.mirrorY {
		mirror(down, p.height)
	}
	slices.SortStableFunc(down, func(a, b tap) int { return cmp.Compare(a.from, b.from) })

	result, line, row := make([]float32, f.Height*f.Width*f.Channels), make([]float32, columns*f.Channels), p.rows(f.Channels)
	for i, t := range down {
		if i == 0 || t.from != down[i-1].from {
			resampleRow(line, row(int(t.from)), across, f.Channels)
		}
		to := result[int(t.to)*rowStep:]
		if columnStep == f.Channels {
			addScaled(to, line, t.weight)
			continue
		}
		for x := range columns {
			addScaled(to[x*columnStep:], line[x*f.Channels:][:f.Channels], t.weight)
		}
	}
	return result
}

func resampleRow(line []float32, row []uint8, across []tap, channels int) {
	clear(line)
	if channels == 3 {
		for _, t := range across {
			to, from := (*[3]float32)(line[3*int(t.to):]), (*[3]uint8)(row[3*int(t.from):])
			to[0], to[1], to[2] = to[0]+t.weight*float32(from[0]), to[1]+t.weight*float32(from[1]), to[2]+t.weight*float32(from[2])
		}
		return
	}
	for _, t := range across {
		addScaled(line[channels*int(t.to):], row[channels*int(t.from):][:channels], t.weight)
	}
}

func addScaled[E uint8 | float32](to []float32, from []E, weight float32) {
	to = to[:len(from)]
	for i, value := range from {
		to[i] += weight * float32(value)
	}
}
