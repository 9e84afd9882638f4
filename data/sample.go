package data

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
)

// SampleOptions are the options of [Sample].
type SampleOptions struct {
	// Weights has for each dataset how often it is drawn from, in relation to the others. By default
	// all weigh the same. A dataset of weight 0 is never read.
	Weights []float64
	// StopOnEmptyDataset ends the pass when a dataset that has run out is drawn, so that the shares
	// hold to the end. Otherwise the rest go on until all have run out.
	StopOnEmptyDataset bool

	_ [0]func()
}

// Sample takes each element from one of the datasets, drawn at random anew for each seed and epoch.
// The elements of each dataset keep their order.
func Sample[T any](datasets []Dataset[T], options SampleOptions) Dataset[T] {
	if _, err := pooled(datasets); err != nil {
		return failed[T](err)
	}
	weights, err := options.weights(len(datasets))
	if err != nil {
		return failed[T](fmt.Errorf("data: Sample %w", err))
	}
	var parts []Dataset[T]
	for i, weight := range weights {
		if weight > 0 {
			parts = append(parts, datasets[i])
		}
	}
	weights = slices.DeleteFunc(weights, func(weight float64) bool { return weight == 0 })
	t, _ := pooled(parts)
	t.draws++
	t.reordered, t.resampled = true, true
	if options.StopOnEmptyDataset && slices.ContainsFunc(parts, func(part Dataset[T]) bool { return !part.endless }) {
		t.length, t.endless = unknownLength, false
	}
	return streaming(t, func(ctx context.Context, pass Pass, yield func(int, T) bool) error {
		sources := make([]*cursor[T], len(parts))
		for i, part := range parts {
			sources[i] = newCursor(part, pass.branch(i))
		}
		defer closeAll(sources)
		random, left := generator(pass, t.draws), slices.Clone(weights)
		bounds := runningSums(left)
		for position := 0; bounds[len(bounds)-1] > 0; {
			// The point lies above 0, so it never falls to a dataset whose weight is gone.
			i, _ := slices.BinarySearch(bounds, max((1-random.Float64())*bounds[len(bounds)-1], math.SmallestNonzeroFloat64))
			element, ok, err := sources[i].advance(ctx, position < pass.Skip)
			switch {
			case err != nil || !ok && options.StopOnEmptyDataset:
				return err
			case !ok:
				left[i] = 0
				bounds = runningSums(left)
			case position >= pass.Skip && !yield(position, element):
				return nil
			default:
				position++
			}
		}
		return nil
	}).withSchema(commonSchema(parts))
}

// weights returns a checked weight for each of n datasets.
func (o SampleOptions) weights(n int) ([]float64, error) {
	switch {
	case n == 0:
		return nil, errors.New("needs at least one dataset")
	case o.Weights == nil:
		return slices.Repeat([]float64{1}, n), nil
	case len(o.Weights) != n:
		return nil, fmt.Errorf("has %d datasets, but %d weights", n, len(o.Weights))
	}
	if total := runningSums(o.Weights)[n-1]; !(slices.Min(o.Weights) >= 0 && total > 0) || math.IsInf(total, 0) {
		return nil, fmt.Errorf("needs weights of 0 or more whose sum is finite and above 0, not %v", o.Weights)
	}
	return slices.Clone(o.Weights), nil
}

func runningSums(weights []float64) []float64 {
	sums := slices.Clone(weights)
	for i := 1; i < len(sums); i++ {
		sums[i] += sums[i-1]
	}
	return sums
}
