package run

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/run/internal/feed"
)

type batches = data.Dataset[data.Batch]

const (
	// memoryBudget is the most bytes of a source that are kept unasked, and those of a shuffle buffer.
	memoryBudget = 64 << 20
	// surveyRows is the size of the batches in which rows are looked over.
	surveyRows = 256
)

// pipeline has the keys of the data section that say how rows become batches.
type pipeline struct {
	Cache         *bool
	ShuffleBuffer *int `min:"1"`
	Prefetch      *int `min:"0" max:"1048576"`
	Padding       feed.Paddings
}

func (p pipeline) batch(all rows, size int) batches { return p.Padding.Batch(all, size) }

// keep reads a source into memory if it is small, or if the file asks for that.
func (p pipeline) keep(ctx context.Context, c contents) (contents, error) {
	if c.storage == inMemory || p.Cache != nil && !*p.Cache {
		return c, nil
	}
	left := memoryBudget
	if p.Cache != nil {
		left = math.MaxInt
	}
	if len(p.Padding) > 0 {
		examples, whole, err := readWithin(ctx, c.rows, left, func(e data.Example) int { return sizeOf(e.Columns) })
		if whole {
			c.rows, c.storage = data.FromSlice(examples), inMemory
		}
		return c, err
	}
	pieces, whole, err := readWithin(ctx, c.rows.Batch(surveyRows), left, func(b data.Batch) int { return sizeOf(b.Columns) })
	if !whole {
		return c, hintAtPadding(ctx, c.rows, err)
	}
	table, err := data.Collect(ctx, data.FromSlice(pieces))
	c.rows, c.storage = data.FromColumns(table.Columns...), inMemory
	return c, hintAtPadding(ctx, data.Unbatch(data.FromSlice(pieces)), err)
}

// hintAtPadding adds the mend to an error that padding would prevent.
func hintAtPadding(ctx context.Context, all rows, err error) error {
	if err == nil {
		return nil
	}
	for _, other := range all.PaddedBatch(surveyRows).Read(ctx, data.Pass{Borrow: true}) {
		if other != nil {
			return err
		}
	}
	return fmt.Errorf("%w; rows of different lengths need data.padding", err)
}

// readWithin returns all elements, unless they prove to take more bytes than the budget.
func readWithin[T any](ctx context.Context, d data.Dataset[T], budget int, size func(T) int) (all []T, whole bool, err error) {
	length, _ := d.Len()
	used := 0
	for element, err := range d.All(ctx) {
		if err != nil {
			return nil, false, err
		}
		all, used = append(all, element), used+size(element)
		// Where the length is known, the first elements tell if the rest can fit.
		if used > budget || len(all) >= 4 && used/len(all)/2 > budget/max(length, 1) {
			return nil, false, nil
		}
	}
	return all, true, nil
}

// sizeOf returns about how much memory columns take.
func sizeOf(columns []data.Column) (bytes int) {
	const arrayHeader, stringHeader = 128, 16
	for _, c := range columns {
		bytes += arrayHeader
		values := (*prim.Array)(c.Values)
		if values.DType() != prim.String {
			bytes += len(values.Bytes())
			continue
		}
		for _, text := range prim.Values[string](values) {
			bytes += stringHeader + len(text)
		}
	}
	return bytes
}

// checkCache refuses to have files read again where no source can do that.
func (d *document) checkCache(s *supply) {
	failed := d.has("data", "validation") && s.validation.rows.IsZero()
	if s.Cache != nil && !*s.Cache && !failed && s.all.storage == inMemory && s.validation.storage == inMemory {
		d.problemf(d.pos("data", "cache"), "data.cache: false has no effect, since npz, npy, idx, dataset and timeseries sources "+
			"are always kept in memory; remove it")
	}
}

// feed gives a job its batches.
func (d *document) feed(j *job, s *supply) {
	d.checkCache(s)
	train, buffer, ahead := s.train, math.MaxInt, 0
	if s.all.storage == streamed {
		buffer = max(memoryBudget/sizeOf(s.all.sample.Columns), d.fit.BatchSize)
	}
	if s.all.storage != inMemory {
		ahead = 2
	}
	if *d.fit.Shuffle {
		train = train.Shuffle(*cmp.Or(s.ShuffleBuffer, &buffer))
	} else if s.ShuffleBuffer != nil {
		d.problemf(d.pos("data", "shuffle_buffer"), "data.shuffle_buffer has no effect, since fit.shuffle is false; remove one of them")
	}
	ready := func(key string, part rows, from contents, size int) batches {
		signature := d.signature
		signature.Chosen = from.target
		fed, err := signature.Conform(s.batch(part, size), from.sample)
		if ahead := *cmp.Or(s.Prefetch, &ahead); d.reportData(key, err) && ahead > 0 {
			return fed.Prefetch(ahead)
		}
		return fed
	}
	j.batches = ready("train", train, s.all, d.fit.BatchSize)
	if s.validation.rows.IsZero() {
		// If these were given, a problem already says why there are no rows for them.
		j.fit.ValidationSteps, j.fit.ValidationFreq = 0, 0
		return
	}
	j.fit.Validation = ready(d.validationKey(), s.validation.rows, s.validation, cmp.Or(orZero(d.fit.ValidationBatchSize), d.fit.BatchSize))
}
