package safetensors

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"

	"github.com/argali-ml/argali/internal/prim"
)

// Entry is what the header says of one tensor.
type Entry struct {
	Name string
	// Stored is the dtype as the file spells it, such as "BF16".
	Stored string
	Shape  prim.Shape

	start, end int64
}

// File is a file whose header has been checked against its size.
type File struct {
	// Entries are in the order of their bytes.
	Entries []Entry

	values *io.SectionReader
}

// Open reads the header of a file of the given size, and none of its tensors.
func Open(r io.ReaderAt, size int64) (*File, error) {
	var first [lengthBytes + 1]byte
	if _, err := r.ReadAt(first[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	length := binary.LittleEndian.Uint64(first[:])
	switch {
	case size < int64(len(first)) || first[lengthBytes] != '{':
		return nil, errors.New("is not a safetensors file")
	case length > MaxHeaderBytes:
		return nil, fmt.Errorf("has a header of %d bytes; the limit is %d", length, MaxHeaderBytes)
	case int64(length) > size-lengthBytes:
		return nil, fmt.Errorf("is truncated: its header needs %d bytes, and it has %d", length, size-lengthBytes)
	}
	h := header{json.NewDecoder(io.NewSectionReader(r, lengthBytes, int64(length)))}
	h.UseNumber()
	entries, err := h.entries()
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return nil, fmt.Errorf("its header: %w", err)
	}
	start := lengthBytes + int64(length)
	f := &File{Entries: entries, values: io.NewSectionReader(r, start, size-start)}
	if err := f.checkOffsets(); err != nil {
		return nil, err
	}
	return f, nil
}

// checkOffsets requires that the tensors fill the file exactly, so that none can claim memory twice.
func (f *File) checkOffsets() error {
	slices.SortStableFunc(f.Entries, func(a, b Entry) int { return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.end, b.end)) })
	next := int64(0)
	for _, e := range f.Entries {
		switch {
		case e.start != next:
			return fmt.Errorf("tensor %.200q starts at byte %d, but must start at %d, with no gap and no overlap", e.Name, e.start, next)
		case e.end > f.values.Size():
			return fmt.Errorf("is truncated: tensor %.200q ends at byte %d of %d", e.Name, e.end, f.values.Size())
		}
		next = e.end
	}
	if next != f.values.Size() {
		return fmt.Errorf("has %d bytes after its last tensor", f.values.Size()-next)
	}
	return nil
}

// header reads JSON a token at a time, so that nothing nests and no list grows beyond its limit.
type header struct{ *json.Decoder }

func next[T json.Delim | json.Number | string](h header, what string) (T, error) {
	token, err := h.Token()
	value, ok := token.(T)
	if err == nil && !ok {
		err = fmt.Errorf("needs %s, but has %.40q", what, fmt.Sprint(token))
	}
	return value, err
}

// each calls visit for the members of an object or a list, which the given bracket opens.
func (h header) each(bracket json.Delim, visit func() error) error {
	found, err := next[json.Delim](h, bracket.String())
	if err == nil && found != bracket {
		err = fmt.Errorf("needs %v, but has %v", bracket, found)
	}
	for err == nil && h.More() {
		err = visit()
	}
	if err == nil {
		_, err = h.Token()
	}
	return err
}

// object calls visit with each key, which must read its value.
func (h header) object(visit func(key string) error) error {
	seen := map[string]bool{}
	return h.each('{', func() error {
		key, err := next[string](h, "a name")
		switch {
		case err != nil:
			return err
		case seen[key]:
			return fmt.Errorf("%.200q comes twice", key)
		case len(seen) > MaxTensors: // one more is the metadata
			return fmt.Errorf("has more than the limit of %d entries", MaxTensors)
		}
		seen[key] = true
		if err := visit(key); err != nil {
			return fmt.Errorf("%.200q: %w", key, err)
		}
		return nil
	})
}

func (h header) numbers(most int) (numbers []int64, err error) {
	err = h.each('[', func() error {
		text, err := next[json.Number](h, "a number")
		if err != nil {
			return err
		}
		n, err := strconv.ParseInt(text.String(), 10, 64)
		switch {
		case err != nil || n < 0:
			return fmt.Errorf("%.40s is no size", text)
		case len(numbers) == most:
			return fmt.Errorf("has more than %d numbers", most)
		}
		numbers = append(numbers, n)
		return nil
	})
	return numbers, err
}

func (h header) entries() (entries []Entry, err error) {
	err = h.object(func(name string) error {
		if name == metadataKey {
			return h.object(func(string) error {
				_, err := next[string](h, "a string")
				return err
			})
		}
		e, err := h.entry(name)
		entries = append(entries, e)
		return err
	})
	if err != nil {
		return nil, err
	}
	if _, err := h.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("goes on after its end")
	}
	return entries, nil
}

func (h header) entry(name string) (Entry, error) {
	e, fields := Entry{Name: name}, 0
	var shape, offsets []int64
	err := h.object(func(key string) (err error) {
		switch fields++; key {
		case "dtype":
			e.Stored, err = next[string](h, "a string")
		case "shape":
			shape, err = h.numbers(MaxRank)
		case "data_offsets":
			offsets, err = h.numbers(2)
		default:
			err = errors.New("is none of dtype, shape and data_offsets")
		}
		return err
	})
	stored, known := elements[e.Stored]
	switch {
	case err != nil:
		return e, err
	case fields != 3 || len(offsets) != 2:
		return e, errors.New("needs a dtype, a shape and two data_offsets")
	case !known:
		return e, fmt.Errorf("has the dtype %.40q; those that are read are %s", e.Stored, readable)
	}
	e.start, e.end = offsets[0], offsets[1]
	size := int64(stored.width)
	for _, n := range shape {
		if n > math.MaxInt32 || n > 0 && size > math.MaxInt/n {
			return e, fmt.Errorf("has the shape %v, which is too large", shape)
		}
		size, e.Shape = size*n, append(e.Shape, int(n))
	}
	if e.end-e.start != size {
		return e, fmt.Errorf("%s of shape %v needs %d bytes, but its data_offsets are %v", e.Stored, e.Shape, size, offsets)
	}
	return e, nil
}
