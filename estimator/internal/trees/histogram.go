package trees

// pair is a row's gradient and curvature, in whole units. Sums of whole numbers are exact in any order, so
// that the trees are the same however the threads share the rows, and a histogram can be subtracted from another.
type pair struct{ gradient, curvature int32 }

// sums is the total of some rows.
type sums struct{ gradient, curvature, rows int64 }

func (s sums) plus(t sums) sums {
	return sums{s.gradient + t.gradient, s.curvature + t.curvature, s.rows + t.rows}
}

func (s sums) minus(t sums) sums {
	return sums{s.gradient - t.gradient, s.curvature - t.curvature, s.rows - t.rows}
}

// tally has a feature's sums by bin. Any byte is an index, so filling it checks no bounds.
type tally [missingBin + 1]sums

const tallyBytes = (missingBin + 1) * 24

// histogram has a tally for each feature.
type histogram []tally

func (t *tally) clear(bins int) {
	clear(t[:bins])
	t[missingBin] = sums{}
}

func (t *tally) add(other *tally, bins int) {
	for bin := range bins {
		t[bin] = t[bin].plus(other[bin])
	}
	t[missingBin] = t[missingBin].plus(other[missingBin])
}

func (t *tally) subtract(other *tally, bins int) {
	for bin := range bins {
		t[bin] = t[bin].minus(other[bin])
	}
	t[missingBin] = t[missingBin].minus(other[missingBin])
}

// fill makes the stripe's tallies those of some rows. Most of the time of training goes here.
func (s *stripe) fill(h histogram, scales []scale, rows []int32, pairs []pair) {
	tallies, width := h[s.first:][:s.width], s.width
	for i := range tallies {
		tallies[i].clear(scales[s.first+i].bins)
	}
	for _, row := range rows {
		gradient, curvature := int64(pairs[row].gradient), int64(pairs[row].curvature)
		bins := s.bins[int(row)*width:][:len(tallies)]
		for i := range tallies {
			cell := &tallies[i][bins[i]]
			cell.gradient += gradient
			cell.curvature += curvature
			cell.rows++
		}
	}
}
