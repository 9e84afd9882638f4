package data

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"

	"github.com/argali-ml/argali/internal/format/atomicfile"
	"github.com/argali-ml/argali/internal/format/tfrecord"
	"github.com/argali-ml/argali/internal/prim"
)

// WriteTFRecord reads d with the zero Pass and writes a record for each element, gzipped if the path
// ends in .gz. The file is replaced atomically: after a failure an earlier one is still whole.
//
// A []byte is written as it is. Any other element becomes a tf.train.Example, with a feature for each
// column that [Dataset.Batch] would make of it. Floats become a float_list, integers and bools an
// int64_list, and strings a bytes_list. An array or a slice of uint8 becomes one value of a bytes_list.
// The lists are flat: shapes are not kept.
func WriteTFRecord[T any](ctx context.Context, path string, d Dataset[T]) error {
	if err := cmp.Or(d.checkEnds("WriteTFRecord"), d.checkPass(ctx, Pass{})); err != nil {
		return err
	}
	encode, err := recordEncoder[T]()
	if err != nil {
		return fmt.Errorf("data: WriteTFRecord: %w", err)
	}
	write := func(w io.Writer) error {
		buffered := bufio.NewWriterSize(w, 64<<10)
		var record []byte
		err := d.each(ctx, Pass{Borrow: true}, func(id int, element T) (bool, error) {
			content, err := encode(element)
			if err == nil {
				record, err = tfrecord.Append(record[:0], content)
			}
			if err != nil {
				return false, elementError("WriteTFRecord", id, err)
			}
			_, err = buffered.Write(record)
			return true, err
		})
		if err != nil {
			return err
		}
		return buffered.Flush()
	}
	if !strings.HasSuffix(strings.ToLower(path), ".gz") {
		return atomicfile.Write(path, write)
	}
	return atomicfile.Write(path, func(w io.Writer) error {
		zipped := gzip.NewWriter(w)
		if err := write(zipped); err != nil {
			return err
		}
		return zipped.Close()
	})
}

// recordEncoder returns a function that gives an element's record, which is valid until its next call.
func recordEncoder[T any]() (func(T) ([]byte, error), error) {
	if asItIs, ok := any(func(record []byte) ([]byte, error) { return record, nil }).(func(T) ([]byte, error)); ok {
		return asItIs, nil
	}
	newBinder, err := binderFor[T]()
	if err != nil {
		return nil, err
	}
	bind := newBinder()
	var builder tfrecord.Builder
	var values tfrecord.Values
	return func(element T) ([]byte, error) {
		columns, err := bind(element)
		if err = cmp.Or(err, checkColumns(columns)); err != nil {
			return nil, err
		}
		for _, c := range columns {
			if !utf8.ValidString(c.Name) {
				return nil, fmt.Errorf("the name of column %q is not UTF-8", c.Name)
			}
			setFeature(&values, raw(c.Values))
			builder.Add(c.Name, &values)
		}
		return builder.Finish(), nil
	}, nil
}

func setFeature(v *tfrecord.Values, array *prim.Array) {
	switch dtype := array.DType(); {
	case dtype == prim.Float32:
		v.Reset(tfrecord.Floats)
		v.Floats = append(v.Floats, array.Bytes()...)
	case dtype == prim.String:
		v.Reset(tfrecord.Bytes)
		for _, text := range prim.Values[string](array) {
			v.Bytes = append(v.Bytes, []byte(text))
		}
	case dtype == prim.Uint8 && len(array.Shape()) > 0:
		v.Reset(tfrecord.Bytes)
		v.Bytes = append(v.Bytes, array.Bytes())
	case dtype == prim.Int64:
		v.Reset(tfrecord.Ints)
		v.Ints = append(v.Ints, prim.Values[int64](array)...)
	default:
		v.Reset(tfrecord.Ints)
		for i := range array.Size() {
			v.Ints = append(v.Ints, int64(array.Float64(i)))
		}
	}
}
