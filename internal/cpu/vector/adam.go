package vector

// AdamState holds some weights, their momentum and their velocity.
type AdamState = [3][]float32

// AdamFactors holds the shares of the way that momentum and velocity move, the rate and epsilon.
type AdamFactors = [4]float32

// HasAdam reports whether the processor has a routine for [Adam].
func HasAdam() bool { return active.adam != nil }

// Adam takes a step in one loop, in which the divider works while memory is awaited. Any result may
// be the memory of any operand.
func Adam(to, from *AdamState, gradient []float32, factors *AdamFactors) {
	for i := range to {
		_, _ = to[i][:len(gradient)], from[i][:len(gradient)]
	}
	active.adam(to, from, gradient, factors)
}
