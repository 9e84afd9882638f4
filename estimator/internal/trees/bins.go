package trees

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/argali-ml/argali/internal/cpu/parallel"
)

const (
	// sampledRows is the most that the bins' edges are taken from.
	sampledRows = 200_000
	// stripeWidth is the most features whose histograms are filled together, and so share the cache.
	stripeWidth = 16
)

// scale is how one feature's values fall into bins.
type scale struct {
	bins        int
	categorical bool
	// edges has the greatest value of each bin. That of the last is infinite.
	edges []float32
}

// stripe has the bins of some neighbouring features, row by row.
type stripe struct {
	first, width int
	bins         []uint8
}

// binned is the training rows with a byte for each feature.
type binned struct {
	scales  []scale
	stripes []stripe
	// byName has the features in the order of their columns' names. That breaks ties, so the order of the columns does not.
	byName []int
}

func newBinned(pool *parallel.Pool, x Matrix, columns []*Column, maxBins int) *binned {
	b := &binned{scales: make([]scale, x.Features)}
	for feature := range columns {
		b.byName = append(b.byName, feature)
	}
	slices.SortStableFunc(b.byName, func(i, j int) int { return strings.Compare(columns[i].Name, columns[j].Name) })
	sample := sampleRows(x.Rows)
	pool.Run(x.Features, func(_, feature int) {
		if c := columns[feature]; c.Kind != Number {
			b.scales[feature] = scale{bins: c.categories(), categorical: true}
			return
		}
		values := make([]float32, 0, len(sample))
		for _, row := range sample {
			if value := x.row(row)[feature]; !math.IsNaN(float64(value)) {
				values = append(values, value)
			}
		}
		slices.Sort(values)
		edges := findEdges(values, maxBins)
		b.scales[feature] = scale{bins: len(edges), edges: edges}
	})
	for first := 0; first < x.Features; first += stripeWidth {
		width := min(stripeWidth, x.Features-first)
		b.stripes = append(b.stripes, stripe{first: first, width: width, bins: make([]uint8, x.Rows*width)})
	}
	inParts(pool, x.Rows, func(_, start, end int) {
		for _, s := range b.stripes {
			for row := start; row < end; row++ {
				for i, value := range x.row(row)[s.first:][:s.width] {
					s.bins[row*s.width+i] = b.scales[s.first+i].binOf(value)
				}
			}
		}
	})
	return b
}

// sampleRows picks one row from each of many equal stretches, always the same.
func sampleRows(rows int) []int {
	sample, random := make([]int, min(rows, sampledRows)), rand.New(rand.NewPCG(0, 0))
	for i := range sample {
		start, end := part(rows, len(sample), i)
		sample[i] = start + random.IntN(end-start)
	}
	return sample
}

// findEdges gives each of the sorted values a bin, or if they are too many, gives each bin about as many rows.
func findEdges(sorted []float32, maxBins int) (edges []float32) {
	var ends []int // of the runs of equal values
	for i := range sorted {
		if i+1 == len(sorted) || sorted[i+1] != sorted[i] {
			ends = append(ends, i+1)
		}
	}
	binStart := 0
	for run := 0; run+1 < len(ends) && len(edges)+1 < maxBins; run++ {
		end, binsLeft := ends[run], maxBins-len(edges)
		due := float64(len(sorted)-binStart) / float64(binsLeft)
		// A bin also ends before a value so frequent that it fills one alone.
		if len(ends)-run <= binsLeft || float64(end-binStart) >= due || float64(ends[run+1]-end) >= due {
			edges, binStart = append(edges, between(sorted[end-1], sorted[end])), end
		}
	}
	return append(edges, float32(math.Inf(1)))
}

// between returns a value that is at least low, and below high.
func between(low, high float32) float32 {
	if middle := float32((float64(low) + float64(high)) / 2); middle < high {
		return middle
	}
	return low
}

func (s *scale) binOf(value float32) uint8 {
	switch {
	case math.IsNaN(float64(value)):
		return missingBin
	case s.categorical:
		return uint8(value)
	}
	low := 0
	for size := len(s.edges); size > 1; size -= size / 2 {
		if s.edges[low+size/2-1] < value {
			low += size / 2
		}
	}
	return uint8(low)
}

// part returns the bounds of one of count nearly equal parts of some items.
func part(items, count, i int) (start, end int) {
	return int(int64(items) * int64(i) / int64(count)), int(int64(items) * int64(i+1) / int64(count))
}

// partsFor returns among how many threads some rows are worth dividing.
func partsFor(pool *parallel.Pool, rows int) int {
	const leastRows = 2048
	return max(1, min(pool.Threads(), rows/leastRows))
}

// inParts divides rows among the threads. No result may depend on how.
func inParts(pool *parallel.Pool, rows int, work func(part, start, end int)) {
	count := partsFor(pool, rows)
	pool.Run(count, func(_, i int) {
		start, end := part(rows, count, i)
		work(i, start, end)
	})
}
