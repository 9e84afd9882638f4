package data

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/argali-ml/argali/internal/format/tfrecord"
)

const (
	// chunkBytes of records repay a goroutine, and stay in a core's cache.
	chunkBytes = 128 << 10
	// mostChunks are parsed at once. One reader cannot feed more.
	mostChunks = 8
)

// A recordChunk is some records, which a goroutine of their own turns into rows.
type recordChunk struct {
	first   int // id
	records []byte
	ends    []int
	parsing sync.WaitGroup
	// rows holds those before the record that failed, if one did.
	rows []packedRow
	err  error

	packer   featurePacker
	features []tfrecord.Feature
	row      []*tfrecord.Feature
}

// read parses chunks side by side, and yields their rows in order.
func (t *recordTable) read(ctx context.Context, pass Pass, yield func(int, packedRow) bool) error {
	chunks := make([]recordChunk, min(2*runtime.GOMAXPROCS(0), mostChunks))
	defer func() {
		for i := range chunks {
			chunks[i].parsing.Wait()
		}
	}()
	var failed *recordChunk
	at, wanted := 0, true
	// advance has the current chunk parsed, and empties the oldest to take its place.
	advance := func() {
		if current := &chunks[at]; len(current.ends) > 0 {
			current.parsing.Go(func() { current.parse(t) })
		}
		at = (at + 1) % len(chunks)
		oldest := &chunks[at]
		oldest.parsing.Wait()
		for i := 0; i < len(oldest.rows) && wanted; i++ {
			wanted = ctx.Err() == nil && yield(oldest.first+i, oldest.rows[i])
		}
		if wanted && oldest.err != nil {
			failed, wanted = oldest, false
			return
		}
		oldest.records, oldest.ends, oldest.rows = oldest.records[:0], oldest.ends[:0], oldest.rows[:0]
	}
	_, err := t.of(pass.hand).eachRecord(ctx, pass.Skip, func(id int, record []byte) (bool, error) {
		current := &chunks[at]
		if len(current.ends) == 0 {
			current.begin(id, len(record)+len(t.columns)*slotSize)
		}
		current.records = append(current.records, record...)
		current.ends = append(current.ends, len(current.records))
		if len(current.records)+len(current.ends)*len(t.columns)*slotSize >= chunkBytes {
			advance()
		}
		return wanted, nil
	})
	for i := 0; i < len(chunks) && wanted; i++ {
		advance()
	}
	switch {
	case failed != nil:
		// Reading up to the record again puts its file and its number into the error.
		_, err = t.eachRecord(ctx, failed.first+len(failed.rows), func(int, []byte) (bool, error) { return false, failed.err })
	case !wanted:
		err = ctx.Err()
	}
	return err
}

// begin makes room for as many records of that size as a chunk takes.
func (c *recordChunk) begin(first, size int) {
	count := chunkBytes/max(size, slotSize) + 1
	c.first, c.records = first, slices.Grow(c.records, chunkBytes)
	c.ends, c.rows = slices.Grow(c.ends, count), slices.Grow(c.rows, count)
}

func (c *recordChunk) parse(t *recordTable) {
	start := 0
	c.features, c.row = slices.Grow(c.features[:0], len(t.columns)), slices.Grow(c.row[:0], len(t.columns))
	for _, end := range c.ends {
		if c.err = c.pack(t, c.records[start:end]); c.err != nil {
			return
		}
		c.rows, start = append(c.rows, c.packer.keep()), end
	}
}

var absentFeature tfrecord.Feature

func (c *recordChunk) pack(t *recordTable, record []byte) (err error) {
	if c.features, err = tfrecord.Parse(c.features[:0], record); err != nil {
		return err
	}
	c.row = c.row[:0]
	for range t.columns {
		c.row = append(c.row, &absentFeature)
	}
	for i := range c.features {
		if column, wanted := t.columnOf[string(c.features[i].Name)]; wanted {
			c.row[column] = &c.features[i]
		}
	}
	c.packer.begin(len(c.row))
	for i, f := range c.row {
		if err := c.packer.set(i, &t.columns[i], f); err != nil {
			return featureError(t.columns[i].Name, err)
		}
	}
	return nil
}
