package data

import (
	"bytes"
	"context"
	"encoding/binary"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/format/text"
	"github.com/argali-ml/argali/internal/prim"
)

// A packedRow is a parsed row: a slot for each column, and then the bytes of its texts and lists.
// A slot holds a scalar, or the offsets of the start and the end of a text or a list.
//
// As a string it needs no copy to wait in a Shuffle, and costs the garbage collector nothing to scan.
type packedRow string

const slotSize = 8

func (r packedRow) scalar(column int) scalar {
	return scalar(binary.LittleEndian.Uint64([]byte(r[column*slotSize:][:slotSize])))
}

func (r packedRow) text(column int) string {
	slot := r.scalar(column)
	return string(r[uint32(slot):uint32(slot>>32)])
}

// A packer makes packed rows, many to one allocation.
type packer struct {
	row   []byte
	block strings.Builder
}

// A row that is kept keeps its block, so blocks are small.
const blockSize = 8 << 10

func (p *packer) begin(columns int) {
	p.row = slices.Grow(p.row[:0], columns*slotSize)[:columns*slotSize]
}

func (p *packer) setScalar(column int, value scalar) {
	binary.LittleEndian.PutUint64(p.row[column*slotSize:], uint64(value))
}

func (p *packer) setText(column int, cell []byte) {
	start := len(p.row)
	p.row = append(p.row, cell...)
	p.setScalar(column, scalar(start)|scalar(len(p.row))<<32)
}

const noBreakSpace = "\u00a0"

// end returns the row, with composed accents and plain spaces in its texts.
func (p *packer) end(columns []textColumn) packedRow {
	if texts := p.row[len(columns)*slotSize:]; !text.IsASCII(texts) && (!norm.NFC.IsNormal(texts) || bytes.Contains(texts, []byte(noBreakSpace))) {
		row := packedRow(p.row)
		p.row = p.row[:len(columns)*slotSize]
		for i := range columns {
			if columns[i].DType == prim.String {
				p.setText(i, []byte(strings.ReplaceAll(composed(row.text(i)), noBreakSpace, " ")))
			}
		}
	}
	return p.keep()
}

// keep returns the row as it is.
func (p *packer) keep() packedRow {
	if p.block.Cap()-p.block.Len() < len(p.row) {
		p.block.Reset()
		p.block.Grow(max(blockSize, len(p.row)))
	}
	start := p.block.Len()
	p.block.Write(p.row)
	return packedRow(p.block.String()[start:])
}

// packedFiles is [streaming] for the rows of files, compiled here and not where it is called.
//
//go:noinline
func packedFiles(length int, read reader[packedRow]) Dataset[packedRow] {
	return streaming(traits{length: length, ofFiles: true}, read)
}

// fromPacked returns rows as elements of type T, which is Example or the struct of the columns.
func fromPacked[T any](rows Dataset[packedRow], columns []textColumn) Dataset[T] {
	d := Dataset[T]{traits: rows.traits, schema: schemaOf(columns), packed: &rows, stages: stagesOf[T]{}}
	d.read = func(ctx context.Context, pass Pass, yield func(int, T) bool) error {
		unpack := unpacker[T](columns, d.schema, pass)
		return rows.read(ctx, pass, func(id int, row packedRow) bool {
			return yield(id, unpack(packedRow(strings.Clone(string(row)))))
		})
	}
	// No array can show a missing integer or bool. Batch says so where it meets one in a struct.
	if slices.ContainsFunc(columns, func(c textColumn) bool { return c.optional && c.DType != prim.Float32 && c.DType != prim.String }) {
		d.packed = nil
	}
	return d
}

func unpacker[T any](columns []textColumn, schema []ColumnType, pass Pass) func(packedRow) T {
	// One variable for all elements, so that reflection does not move each to the heap.
	slot := new(T)
	if example, ok := any(slot).(*Example); ok {
		buffers := newRing[[]Column](pass)
		return func(row packedRow) T {
			example.Columns = unpack(buffers.next(), pass, schema, []packedRow{row}, nil)
			return *slot
		}
	}
	return func(row packedRow) T {
		*slot = *new(T)
		for i := range columns {
			c := &columns[i]
			if to := c.fieldIn(reflect.ValueOf(slot).Elem()); c.list != nil {
				row.setList(to, i, &c.ColumnType)
			} else if c.DType != prim.String {
				c.setNumber(to, row.scalar(i))
			} else if value := row.text(i); value != "" {
				pointee(to).SetString(value)
			}
		}
		return *slot
	}
}

// unpack returns rows as columns of the given shape, in the buffer's arrays if they are borrowed.
func unpack(buffer *[]Column, pass Pass, schema []ColumnType, rows []packedRow, shape prim.Shape) []Column {
	fits := pass.Borrow && *buffer != nil
	for i := 0; i < len(schema) && fits; i++ {
		fits = raw((*buffer)[i].Values).Size() == len(rows)*rows[0].count(i, &schema[i]) && (shape == nil || Batch{Columns: *buffer}.Rows() == len(rows))
	}
	if !fits {
		*buffer = make([]Column, len(schema))
		for i, c := range schema {
			values := prim.NewArray(c.DType, append(slices.Clip(shape), rows[0].shape(i, &schema[i])...))
			(*buffer)[i] = Column{Name: c.Name, Target: c.Target, Values: (*engine.Array)(values)}
		}
	}
	for column, c := range *buffer {
		if schema[column].list != nil {
			fillLists(raw(c.Values), rows, column)
			continue
		}
		if c.Values.DType() != prim.String {
			fillNumbers(raw(c.Values), func(i int) scalar { return rows[i].scalar(column) })
			continue
		}
		texts := prim.Values[string](raw(c.Values))
		for i, row := range rows {
			texts[i] = row.text(column)
		}
	}
	return *buffer
}

// unpackBatches makes batches straight from packed rows.
func unpackBatches(ctx context.Context, rows Dataset[packedRow], schema []ColumnType, pass Pass, n int, yield func(int, Batch) bool) error {
	buffers := newRing[[]Column](pass)
	var waiting []packedRow
	number := pass.Skip
	emit := func() bool {
		batch := Batch{Columns: unpack(buffers.next(), pass, schema, waiting, prim.Shape{len(waiting)})}
		waiting = waiting[:0]
		number++
		return yield(number-1, batch)
	}
	ragged := slices.ContainsFunc(schema, func(c ColumnType) bool { return c.list != nil && c.list.open >= 0 })
	err := rows.each(ctx, pass.from(firstRow(pass.Skip, n)), func(id int, row packedRow) (bool, error) {
		if waiting = append(waiting, row); ragged {
			if err := row.checkBeside(waiting[0], schema); err != nil {
				return false, elementError("Batch", id, err)
			}
		}
		return len(waiting) < n || emit(), nil
	})
	if err == nil && len(waiting) > 0 {
		emit()
	}
	return err
}

// rearranged returns the result of a stage that only selects or reorders the elements of d, with the
// schema of d and with its packed rows put through the same stage.
func (d Dataset[T]) rearranged(result Dataset[T], stage func(Dataset[packedRow]) Dataset[packedRow]) Dataset[T] {
	if result.schema = d.schema; d.packed != nil {
		result.packed = new(stage(*d.packed))
	}
	return result
}
