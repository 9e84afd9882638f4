package data

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/format/csv"
	"github.com/argali-ml/argali/internal/format/text"
	"github.com/argali-ml/argali/internal/format/tfrecord"
	"github.com/argali-ml/argali/internal/prim"
)

// TFRecordOptions are the options of [TFRecord]. All but FS are for [Example] rows.
type TFRecordOptions struct {
	// FS is where paths are looked up. Nil means the operating system's files.
	FS fs.FS
	// Target is the feature to be predicted.
	Target string
	// Select lists the only features to read besides the target. Drop lists those to leave out.
	Select, Drop []string
	// Types states the types of columns. An int64_list may be read as any number or as bool, and a
	// bytes_list of one value as its uint8.
	Types map[string]engine.DType
	// Shapes states the shapes of columns, which a record does not hold. One dimension may be -1.
	Shapes map[string][]int

	_ [0]func()
}

// TFRecord returns the records of a TFRecord file, or of all that match a pattern as in [ListFiles].
// The files may be compressed with gzip or zlib, and are streamed again in each pass. A record may have
// up to 256 MiB. A bad checksum is an error that names the file and the record.
//
// If T is []byte, the records come as they are. Otherwise each must be a tf.train.Example.
//
// If T is a struct, or a pointer to one, tagged fields get the features as in [CSV]. An array, such as
// [28][28]float32, takes a list of its size, a slice one of any length, and a []byte also the one value
// of a bytes_list. An absent or empty feature leaves a pointer nil and a string or a slice empty, and is
// an error for other fields.
//
// If T is [Example], TFRecord reads the files once to find the columns, which are sorted by name.
// They are float32, int64 or string, and are scalars unless some record has more than one value.
// A missing scalar is NaN or "".
func TFRecord[T any](pattern string, options TFRecordOptions) Dataset[T] {
	_, isRaw := any(*new(T)).([]byte)
	choice, err := columnChoice{target: options.Target, keep: options.Select, drop: options.Drop, types: options.Types}, error(nil)
	if !isRaw {
		choice, err = chooseFor[T](choice)
	}
	if err == nil && (isRaw && len(choice.target)+len(choice.keep)+len(choice.drop)+len(choice.types) > 0 ||
		(isRaw || choice.fields != nil) && len(options.Shapes) > 0) {
		err = errors.New("the options target, select, drop, types and shapes are for data.Example")
	}
	if err != nil {
		return failed[T](fmt.Errorf("data: TFRecord: %w", err))
	}
	t := &recordTable{}
	if t.fileSet, err = matchFileSet(options.FS, pattern); err != nil {
		return failed[T](err)
	}
	if isRaw {
		return any(t.raw()).(Dataset[T])
	}
	if err := t.survey(choice, options.Shapes); err != nil {
		return failed[T](err)
	}
	return fromPacked[T](packedFiles(t.length, t.read), t.columns)
}

// A recordTable is the files of a TFRecord source, with the columns that are wanted from them.
type recordTable struct {
	fileSet
	columns []textColumn
	// columnOf gives the position of the column for a feature's name.
	columnOf map[string]int
}

// eachRecord visits the TFRecords from the one with the id first on, and returns how many it met.
func (s fileSet) eachRecord(ctx context.Context, first int, visit func(id int, record []byte) (more bool, err error)) (count int, err error) {
	more := true
	for i := 0; i < len(s.paths) && more && err == nil; i++ {
		more, err = readFile(s.fsys, s.paths[i], func(r io.Reader, _ int64) (bool, error) {
			records, err := tfrecord.NewReader(r)
			if err != nil {
				return false, err
			}
			for more := true; more && ctx.Err() == nil; count++ {
				record, err := records.Next()
				if errors.Is(err, io.EOF) {
					return true, nil
				}
				if err == nil && count >= first {
					more, err = visit(count, record)
				}
				if err != nil {
					return false, fmt.Errorf("record %d: %w", records.Number(), err)
				}
			}
			return false, nil
		})
	}
	switch {
	case err != nil:
		return count, err
	case more && s.length != unknownLength && count != s.length:
		return count, changedError(s.pattern, s.length)
	}
	return count, ctx.Err()
}

func (t *recordTable) raw() Dataset[[]byte] {
	if _, err := t.eachRecord(context.Background(), 0, func(int, []byte) (bool, error) { return false, nil }); err != nil {
		return failed[[]byte](err)
	}
	return streaming(traits{length: unknownLength, ofFiles: true}, func(ctx context.Context, pass Pass, yield func(int, []byte) bool) error {
		_, err := t.of(pass.hand).eachRecord(ctx, pass.Skip, func(id int, record []byte) (bool, error) {
			if !pass.sparse().Borrow {
				record = bytes.Clone(record)
			}
			return yield(id, record), nil
		})
		return err
	})
}

// A featureTally is what has been seen under one name.
type featureTally struct {
	kind tfrecord.Kind
	// longest is the most values in one record.
	longest int
}

func (s *featureTally) add(f *tfrecord.Feature, values *tfrecord.Values) error {
	if err := values.Decode(f); err != nil {
		return err
	}
	switch {
	case values.Len() > 0 && s.longest > 0 && f.Kind != s.kind:
		return featureError(string(f.Name), fmt.Errorf("it is of the kind %v, but in earlier records %v", f.Kind, s.kind))
	case s.longest == 0 && f.Kind != tfrecord.None:
		s.kind = f.Kind
	}
	s.longest = max(s.longest, values.Len())
	return nil
}

func featureError(name string, cause error) error {
	return fmt.Errorf("feature %.60q: %w", name, cause)
}

// tally reads the features. For a struct it reads only as far as it takes to see each wanted one.
func (t *recordTable) tally(choice columnChoice) (map[string]*featureTally, error) {
	unseen, dropped, mentions := map[string]bool{}, newHeader(choice.drop), choice.mentions()
	for _, f := range choice.fields {
		unseen[text.FoldName(f.Name)] = true
	}
	var features []tfrecord.Feature
	var values tfrecord.Values
	seen, unwanted := map[string]*featureTally{}, new(featureTally)
	count, err := t.eachRecord(context.Background(), 0, func(_ int, record []byte) (_ bool, err error) {
		features, err = tfrecord.Parse(features[:0], record)
		for i := 0; i < len(features) && err == nil; i++ {
			s := seen[string(features[i].Name)]
			if s == nil {
				if len(seen) == csv.MaxCells {
					return false, fmt.Errorf("there are more than the limit of %d different features", csv.MaxCells)
				}
				name := string(features[i].Name)
				s = new(featureTally)
				if _, isDropped := dropped.loose[text.FoldName(name)]; isDropped || choice.listed() != nil && !mentions(name) {
					s = unwanted
				}
				seen[name] = s
				delete(unseen, text.FoldName(name))
			}
			if s != unwanted {
				err = s.add(&features[i], &values)
			}
		}
		return choice.fields == nil || len(unseen) > 0, err
	})
	if choice.fields == nil {
		t.length = count
	}
	if err == nil && count == 0 {
		err = fmt.Errorf("%s: it has no records", t.pattern)
	}
	return seen, err
}

// survey finds the columns, with their types and shapes.
func (t *recordTable) survey(choice columnChoice, shapes map[string][]int) error {
	seen, err := t.tally(choice)
	if err != nil {
		return err
	}
	h := newHeader(slices.Sorted(maps.Keys(seen)))
	if t.columns, err = choice.columns(h); err != nil {
		return inFile(t.pattern, err)
	}
	positions, err := h.positions(t.columns)
	if err != nil {
		return inFile(t.pattern, err)
	}
	stated := map[int][]int{}
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		at, err := h.find(name)
		if err == nil && !slices.Contains(positions, at) {
			err = fmt.Errorf("the feature %q has a shape, but is not read", name)
		}
		if err != nil {
			return inFile(t.pattern, err)
		}
		stated[at] = shapes[name]
	}
	t.columnOf = map[string]int{}
	for i, at := range positions {
		t.columnOf[h.names[at]] = i
		shape, isStated := stated[at]
		if err := seen[h.names[at]].settle(&t.columns[i], shape, isStated); err != nil {
			return inFile(t.pattern, featureError(h.names[at], err))
		}
	}
	return nil
}

var dtypeOfFeature = [...]prim.DType{
	tfrecord.None: prim.Float32, tfrecord.Bytes: prim.String, tfrecord.Floats: prim.Float32, tfrecord.Ints: prim.Int64,
}

// settle gives a column its type and its shape.
func (s *featureTally) settle(c *textColumn, shape prim.Shape, isStated bool) error {
	if !c.stated {
		if err := c.setType(dtypeOfFeature[s.kind]); err != nil {
			return err
		}
	}
	switch {
	case c.fieldType != nil:
		for _, length := range c.field.layout.shape {
			shape = append(shape, cmp.Or(length, -1))
		}
	case !isStated && (s.longest > 1 || s.kind == tfrecord.Bytes && c.DType == prim.Uint8):
		shape = prim.Shape{-1}
	}
	if len(shape) > 0 {
		list, err := newListShape(shape)
		if c.list = list; err != nil {
			return err
		}
	}
	if s.longest == 0 {
		return nil
	}
	return c.accepts(s.kind)
}
