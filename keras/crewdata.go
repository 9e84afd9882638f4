package keras

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
	"slices"
	"unsafe"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/distribute"
	"github.com/argali-ml/argali/internal/datadoor"
	"github.com/argali-ml/argali/internal/prim"
)

var insideData = datadoor.Open[data.Dataset[data.Batch], data.Pass]()

// read returns the job's batches of one pass, which are the same on all workers.
func (j *job) read(ctx context.Context, batches data.Dataset[data.Batch], pass data.Pass) iter.Seq2[data.Batch, error] {
	c := j.crew
	if c == nil {
		return batches.Read(ctx, pass)
	}
	if c.sharding == distribute.ShardNone {
		return c.checked(ctx, c.pooled(batches, pass, pass.Skip))
	}
	if c.sharding == distribute.ShardFiles && j.mode != predicting {
		own, err := insideData.Deal(batches, pass, c.world.Rank(), c.world.Size())
		if err == nil {
			return c.checked(ctx, c.pooled(batches, own, pass.Skip))
		}
		// What is evaluated is often small, and all may read it.
		if j.mode == training {
			return func(yield func(data.Batch, error) bool) { yield(data.Batch{}, &DataError{Err: err}) }
		}
	}
	return c.checked(ctx, batches.Read(c.own, pass))
}

// readers returns among how many workers the training data is divided, which gives a position in it its meaning.
func (c *crew) readers() int {
	if c == nil || c.sharding == distribute.ShardRows {
		return 0
	}
	return c.world.Size()
}

func (c *crew) hasOwnData() bool { return c != nil && c.sharding == distribute.ShardNone }

var errOtherData = errors.New("the workers have read different batches, but each takes its rows of the same one; " +
	"give all the same data, or if each has a part of its own, set the sharding to none")

// checked holds a roll call before each batch, and at the end.
func (c *crew) checked(ctx context.Context, batches iter.Seq2[data.Batch, error]) iter.Seq2[data.Batch, error] {
	agree := func(count, digest int64) error {
		counts, digests, err := c.call(batchTopic, count, digest)
		if size := int64(c.world.Size()); err == nil && ctx.Err() == nil && (counts != size*count || digests != size*digest) {
			return &DataError{Err: errOtherData}
		}
		return cmp.Or(err, ctx.Err())
	}
	return func(yield func(data.Batch, error) bool) {
		for batch, err := range batches {
			if endedBy(c.own, err) {
				break
			}
			if err == nil {
				err = agree(1, checksum(batch))
			}
			if !yield(batch, err) || err != nil {
				return
			}
		}
		if err := agree(0, 0); err != nil {
			yield(data.Batch{}, err)
		}
	}
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(batch data.Batch) int64 {
	var sum uint32
	for _, column := range batch.Columns {
		switch values := (*prim.Array)(column.Values); {
		case values == nil:
		case values.DType() == String:
			for _, text := range prim.Values[string](values) {
				sum = crc32.Update(sum+1, castagnoli, unsafe.Slice(unsafe.StringData(text), len(text)))
			}
		default:
			sum = crc32.Update(sum+uint32(values.Size()), castagnoli, values.Bytes())
		}
	}
	return int64(sum)
}

// pooled has each worker read a batch of its own, and returns those in turn, until none has any left.
func (c *crew) pooled(batches data.Dataset[data.Batch], pass data.Pass, skip int) iter.Seq2[data.Batch, error] {
	pass.Skip, pass.Borrow = 0, true
	return func(yield func(data.Batch, error) bool) {
		next, stop := iter.Pull2(batches.Read(c.own, pass))
		defer stop()
		var encoded []byte
		for more := true; more; {
			batch, err, ok := next()
			// A worker that is interrupted offers nothing, and the roll call tells all why.
			if encoded = encoded[:0]; endedBy(c.own, err) {
				ok, err = false, nil
			}
			if ok && err == nil {
				encoded, err = appendBatch(encoded, batch)
			}
			var round [][]byte
			if err == nil {
				round, err = c.gather(encoded)
			}
			if err != nil {
				yield(data.Batch{}, err)
				return
			}
			round = slices.DeleteFunc(round, func(encoded []byte) bool { return len(encoded) == 0 })
			for _, encoded := range round {
				if skip--; skip < 0 && !yield(decodeBatch(encoded), nil) {
					return
				}
			}
			more = len(round) > 0
		}
	}
}

// appendBatch encodes a batch for the other workers, which are the same program on the same kind of machine.
func appendBatch(to []byte, batch data.Batch) ([]byte, error) {
	if err := checkBatch(batch); err != nil {
		return to, fmt.Errorf("passing a batch to the other workers: %w", err)
	}
	number := func(n int) { to = binary.AppendUvarint(to, uint64(n)) }
	text := func(s string) {
		number(len(s))
		to = append(to, s...)
	}
	for _, column := range batch.Columns {
		values, target := (*prim.Array)(column.Values), 0
		if column.Target {
			target = 1
		}
		text(column.Name)
		for _, n := range slices.Concat([]int{target, int(values.DType()), len(values.Shape())}, values.Shape()) {
			number(n)
		}
		if to = append(to, values.Bytes()...); values.DType() == String {
			for _, s := range prim.Values[string](values) {
				text(s)
			}
		}
	}
	return to, nil
}

func decodeBatch(from []byte) (batch data.Batch) {
	number := func() int {
		n, size := binary.Uvarint(from)
		from = from[size:]
		return int(n)
	}
	text := func() (s string) {
		size := number()
		s, from = string(from[:size]), from[size:]
		return s
	}
	for len(from) > 0 {
		column := data.Column{Name: text(), Target: number() == 1}
		dtype := prim.DType(number())
		shape := make(prim.Shape, number())
		for axis := range shape {
			shape[axis] = number()
		}
		values := prim.NewArray(dtype, shape)
		if from = from[copy(values.Bytes(), from):]; dtype == String {
			for i := range values.Size() {
				prim.Values[string](values)[i] = text()
			}
		}
		column.Values = (*Array)(values)
		batch.Columns = append(batch.Columns, column)
	}
	return batch
}
