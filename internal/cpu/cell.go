package cpu

import "github.com/argali-ml/argali/internal/prim"

// gates holds the same units of each gate of one row.
type gates [prim.KeptGates][]float32

func cutGates(row []float32, count, stride, units int) (g gates) {
	for i := range count {
		g[i] = row[i*stride:][:units]
	}
	return g
}

// cellStep takes one row through a cell. kept may be the memory of x or of sums.
type cellStep struct {
	// x is what the input adds to the gates, and sums what the output before does.
	x, sums, kept gates
	// h is the output before, and next the new one. An LSTM's memory c is updated.
	h, next, c []float32
}

func (s *cellStep) addToSums(terms gates) {
	for i, term := range terms {
		plus(s.sums[i][:len(term)], s.sums[i], term)
	}
}

func (s *cellStep) forward(cell prim.Cell) {
	gate := func(i int, activate func(dst, a []float32)) []float32 {
		plus(s.kept[i], s.x[i], s.sums[i])
		activate(s.kept[i], s.kept[i])
		return s.kept[i]
	}
	if cell == prim.LSTM {
		input, forget, candidate, output := gate(0, sigmoid), gate(1, sigmoid), gate(2, tanh), gate(3, sigmoid)
		times(s.c, s.c, forget)
		timesPlus(s.c, input, candidate, s.c)
		tanh(s.next, s.c)
		times(s.next, s.next, output)
		return
	}
	update, reset, recalled, candidate := gate(0, sigmoid), gate(1, sigmoid), s.kept[2], s.kept[3]
	timesPlus(candidate, reset, s.sums[2], s.x[2])
	copy(recalled, s.sums[2])
	tanh(candidate, candidate)
	minus(s.next, s.h, candidate)
	timesPlus(s.next, s.next, update, candidate)
}

// cellGradient takes one row back through a cell. dx may be the memory of kept, and for an LSTM is dSums.
type cellGradient struct {
	kept, dx, dSums, spare gates
	// before is an LSTM's memory before the step, or a GRU's output.
	before []float32
	// dh and dc become the gradients of the states before, but for what flows through the kernel.
	dh, dc []float32
}

// skip passes over a masked step.
func (s *cellGradient) skip() {
	for i := range s.dx {
		clear(s.dx[i])
		clear(s.dSums[i])
	}
}

// oneLessSquare is the slope of tanh where it gives y.
func oneLessSquare(dst, y []float32) {
	times(dst, y, y)
	minus(dst, one, dst)
}

func (s *cellGradient) backward(cell prim.Cell) {
	if cell == prim.LSTM {
		s.lstm()
	} else {
		s.gru()
	}
}

func (s *cellGradient) lstm() {
	input, forget, candidate, output := s.kept[0], s.kept[1], s.kept[2], s.kept[3]
	squashed, t, u := s.spare[0], s.spare[1], s.spare[2]
	times(squashed, forget, s.before)
	timesPlus(squashed, input, candidate, squashed)
	tanh(squashed, squashed)

	times(s.dh, s.dh, output)
	oneLessSquare(t, squashed)
	timesPlus(s.dc, s.dh, t, s.dc)
	minus(t, one, output)
	times(t, t, squashed)
	times(s.dx[3], t, s.dh)
	clear(s.dh)

	times(u, s.dc, input)
	minus(t, one, input)
	times(t, t, candidate)
	times(s.dx[0], t, u)
	oneLessSquare(t, candidate)
	times(s.dx[2], t, u)

	times(s.dc, s.dc, forget)
	minus(t, one, forget)
	times(t, t, s.before)
	times(s.dx[1], t, s.dc)
}

func (s *cellGradient) gru() {
	update, reset, recalled, candidate := s.kept[0], s.kept[1], s.kept[2], s.kept[3]
	fresh, t := s.spare[0], s.spare[1]
	minus(fresh, one, update)
	times(fresh, fresh, s.dh)
	times(s.dh, s.dh, update)

	minus(t, s.before, candidate)
	times(t, t, update)
	times(s.dx[0], t, fresh)
	oneLessSquare(t, candidate)
	times(s.dx[2], t, fresh)
	times(s.dSums[2], s.dx[2], reset)
	minus(t, one, reset)
	times(t, t, recalled)
	times(s.dx[1], t, s.dSums[2])
	copy(s.dSums[0], s.dx[0])
	copy(s.dSums[1], s.dx[1])
}
