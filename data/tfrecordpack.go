package data

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/argali-ml/argali/internal/format/tfrecord"
	"github.com/argali-ml/argali/internal/prim"
)

// accepts checks that the column can hold values of a kind.
func (c *textColumn) accepts(kind tfrecord.Kind) error {
	switch {
	case kind == tfrecord.Ints && c.DType != prim.String:
	case kind == tfrecord.Floats && c.DType == prim.Float32:
	case kind == tfrecord.Bytes && (c.DType == prim.String || c.DType == prim.Uint8 && c.list != nil):
	default:
		return fmt.Errorf("its %v cannot be read as %v", kind, c.DType)
	}
	return nil
}

// fromInteger returns a value of an int64_list as the column holds it.
func (c *textColumn) fromInteger(value int64) (scalar, error) {
	least, most := c.least, c.most
	switch {
	case c.DType == prim.Float32:
		return floatScalar(float64(value)), nil
	case c.DType == prim.Bool:
		least, most = 0, 1
	case least == -math.MaxInt64 && (c.list != nil || !c.optional): // nothing stands for a missing one here
		least = math.MinInt64
	}
	if value < least || value > most {
		return 0, fmt.Errorf("%d is not from %d to %d", value, least, most)
	}
	return scalar(value), nil
}

// A featurePacker makes packed rows from the features of a tf.train.Example.
type featurePacker struct {
	packer
	values tfrecord.Values
}

func (p *featurePacker) set(column int, c *textColumn, f *tfrecord.Feature) (err error) {
	v := &p.values
	if err := v.Decode(f); err != nil {
		return err
	}
	count := v.Len()
	if count > 0 {
		if err := c.accepts(v.Kind); err != nil {
			return err
		}
	}
	var value scalar
	switch {
	case c.list != nil:
		return p.setList(column, c)
	case count > 1:
		return fmt.Errorf("it has %d values, but is read as a single one", count)
	case count == 0 && c.Target:
		return errors.New("the target is missing")
	case count == 0 && c.DType == prim.String: // 0 is the slot of an empty text
	case count == 0:
		value, err = c.absent()
	case v.Kind == tfrecord.Bytes:
		p.setText(column, v.Bytes[0])
		return nil
	case v.Kind == tfrecord.Floats:
		value = floatScalar(float64(math.Float32frombits(binary.LittleEndian.Uint32(v.Floats))))
	default:
		value, err = c.fromInteger(v.Ints[0])
	}
	p.setScalar(column, value)
	return err
}

func (p *featurePacker) setList(column int, c *textColumn) error {
	v, start := &p.values, len(p.row)
	count := v.Len()
	p.row = append(p.row, v.Floats...)
	for _, value := range v.Bytes {
		switch {
		case c.DType == prim.String:
			p.row = binary.LittleEndian.AppendUint32(p.row, uint32(len(value)))
		case len(v.Bytes) > 1:
			return fmt.Errorf("its bytes_list has %d values, but only a single one can be read as uint8", len(v.Bytes))
		default:
			count = len(value)
		}
		p.row = append(p.row, value...)
	}
	if err := p.appendIntegers(c, v.Ints); err != nil {
		return err
	}
	p.setScalar(column, scalar(start)|scalar(len(p.row))<<32)
	return c.list.check(count)
}

// appendIntegers adds a list to the row, at the width of the column's type.
func (p *featurePacker) appendIntegers(c *textColumn, integers []int64) error {
	if len(integers) == 0 {
		return nil
	}
	width, asFloats := prim.Width(c.DType), c.DType == prim.Float32
	row, least, most := slices.Grow(p.row, len(integers)*width+slotSize), integers[0], integers[0]
	for _, integer := range integers {
		least, most = min(least, integer), max(most, integer)
		bits := uint64(integer)
		if asFloats {
			bits = uint64(math.Float32bits(float32(integer)))
		}
		binary.LittleEndian.PutUint64(row[len(row):][:slotSize], bits)
		row = row[:len(row)+width]
	}
	p.row = row
	_, tooLow := c.fromInteger(least)
	if _, tooHigh := c.fromInteger(most); tooLow == nil && tooHigh == nil {
		return nil
	}
	for _, integer := range integers {
		if _, err := c.fromInteger(integer); err != nil {
			return err
		}
	}
	return nil
}
