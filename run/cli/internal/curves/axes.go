package curves

import (
	"math"
	"strconv"

	"gonum.org/v1/plot"
)

const (
	mostTicks = 7
	// margin is the share of an axis that is left free at each end.
	margin = 0.04
	// logRatio is that of the greatest value to the least from which on an axis is logarithmic.
	logRatio = 1000
)

func scaleEpochs(axis *plot.Axis, first, last float64) {
	room := max((last-first)*margin, 0.1)
	axis.Min, axis.Max, axis.Padding = first-room, last+room, 0
	axis.Tick.Marker = ticks(axis.Min, axis.Max, max(1, roundStep(last-first)), func(v float64) (float64, string) {
		return v, strconv.Itoa(int(v))
	})
}

// scaleValues takes an axis that spans the values, or that is inverted if there are none.
func scaleValues(axis *plot.Axis) {
	low, high := axis.Min, axis.Max
	axis.Padding = 0
	switch size := max(math.Abs(low), math.Abs(high)); {
	case low > high:
		axis.Min, axis.Max, axis.Tick.Marker = 0, 1, plot.ConstantTicks{}
		return
	case low > 1e-100 && high < 1e100 && high > low*logRatio:
		room := math.Pow(high/low, margin)
		axis.Min, axis.Max, axis.Scale = low/room, high*room, plot.LogScale{}
		low, high = math.Log10(axis.Min), math.Log10(axis.Max)
		axis.Tick.Marker = ticks(low, high, max(1, roundStep(high-low)), func(power float64) (float64, string) {
			return math.Pow10(int(power)), label(math.Pow10(int(power)))
		})
		return
	case size < 1e-100:
		low, high = -1, 1
	case high-low < size*1e-6: // no more than the noise of float32
		low, high = low-size/10, high+size/10
	}
	room := (high - low) * margin
	axis.Min, axis.Max = low-room, high+room
	axis.Tick.Marker = ticks(axis.Min, axis.Max, roundStep(high-low), func(v float64) (float64, string) { return v, label(v) })
}

func label(v float64) string {
	if v == 0 {
		return "0" // and never "-0"
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', 10, 64), 64)
	return strconv.FormatFloat(rounded, 'g', -1, 64)
}

// roundStep returns 1, 2 or 5 times a power of ten: the least that divides a span into few enough parts.
func roundStep(span float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(span/mostTicks)))
	for _, factor := range []float64{1, 2, 5} {
		if factor*power*mostTicks >= span {
			return factor * power
		}
	}
	return 10 * power
}

// ticks marks the multiples of a step between two bounds. mark gives the place and the label of each.
func ticks(low, high, step float64, mark func(float64) (float64, string)) (marks plot.ConstantTicks) {
	for n := math.Ceil(low / step); n*step <= high; n++ {
		value, text := mark(n * step)
		marks = append(marks, plot.Tick{Value: value, Label: text})
	}
	return marks
}
