package vector

import "math"

// Windows is a run of evenly spaced pooling windows of one form. Distances count floats.
type Windows struct {
	// Taps holds where the places of the first window start, in ascending order. It is not empty.
	Taps []int
	// Count windows lie Step apart, and each place has so many Channels.
	Count, Step, Channels int
}

func (w *Windows) reach() int { return (w.Count-1)*w.Step + w.Taps[len(w.Taps)-1] + w.Channels }

func (w *Windows) results() int { return w.Count * w.Channels }

// Max writes the greatest element of each window of x, or a NaN in it, to dst.
func (w *Windows) Max(dst, x []float32) { active.poolMax(dst[:w.results()], x[:w.reach()], w) }

// Set writes each element of y to dst where its window of x is first greatest, and 0 to the rest
// of the window.
func (w *Windows) Set(dst, x, y []float32) {
	active.poolSet(dst[:w.reach()], x[:w.reach()], y[:w.results()], w)
}

// Add adds each element of y to dst where its window of x is first greatest.
func (w *Windows) Add(dst, x, y []float32) {
	active.poolAdd(dst[:w.reach()], x[:w.reach()], y[:w.results()], w)
}

// Gather reads v into dst where each window of x is first greatest.
func (w *Windows) Gather(dst, x, v []float32) {
	for i := range w.Count {
		for c := range w.Channels {
			dst[i*w.Channels+c] = v[w.winner(x, i*w.Step+c)]
		}
	}
}

// winner returns where the window at origin is first greatest. A NaN counts as the greatest.
func (w *Windows) winner(x []float32, origin int) int {
	best := origin + w.Taps[0]
	for _, tap := range w.Taps[1:] {
		if math.IsNaN(float64(x[best])) {
			break
		}
		if !(x[origin+tap] <= x[best]) {
			best = origin + tap
		}
	}
	return best
}

func poolMax(dst, x []float32, w *Windows) {
	for i := range w.Count {
		result, window := dst[i*w.Channels:][:w.Channels], x[i*w.Step:]
		copy(result, window[w.Taps[0]:])
		for _, tap := range w.Taps[1:] {
			maximum(result, result, window[tap:], nil)
		}
	}
}

func poolSet(dst, x, y []float32, w *Windows) {
	for i := range w.Count {
		for _, tap := range w.Taps {
			clear(dst[i*w.Step+tap:][:w.Channels])
		}
	}
	poolAdd(dst, x, y, w)
}

func poolAdd(dst, x, y []float32, w *Windows) {
	for i := range w.Count {
		for c := range w.Channels {
			dst[w.winner(x, i*w.Step+c)] += y[i*w.Channels+c]
		}
	}
}
