package npy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/argali-ml/argali/internal/prim"
)

const (
	// blockSize is how much is converted at a time.
	blockSize = 64 << 10
	// maxEmptyRows bounds the rows of an array with no elements, which no data vouches for.
	maxEmptyRows = 1 << 24
)

// ReadValues reads all of r, which has size bytes or an UnknownSize, as the row-major elements of an
// array. descr is their type as NumPy writes it, such as ">f4".
func ReadValues(r io.Reader, size int64, descr string, shape prim.Shape) (*prim.Array, error) {
	e, err := parseDescr(descr)
	if err != nil {
		return nil, err
	}
	need, err := e.bytesIn(shape)
	if err != nil {
		return nil, err
	}
	if size == UnknownSize {
		if r, size, err = buffered(r, need+1); err != nil {
			return nil, ShortRead(err, "values")
		}
	}
	if size < need {
		return nil, fmt.Errorf("it is truncated: shape %v needs %d bytes of values, and it has %d", shape, need, size)
	}
	array := prim.NewArray(e.dtype, shape)
	if err := e.fill(array, r); err != nil {
		return nil, err
	}
	// Reaching the end is also what makes a zip or gzip reader compare its checksum.
	switch _, err := io.ReadFull(r, make([]byte, 1)); {
	case err == nil:
		return nil, fmt.Errorf("it goes on after the %d bytes of values that shape %v needs", need, shape)
	case !errors.Is(err, io.EOF):
		return nil, ShortRead(err, "values")
	}
	return array, nil
}

// buffered reads up to limit bytes into memory, which it takes only as they arrive.
func buffered(r io.Reader, limit int64) (io.Reader, int64, error) {
	var blocks []io.Reader
	var size int64
	for size < limit {
		want := min(limit-size, max(size/4, blockSize))
		block := bytes.NewBuffer(make([]byte, 0, want+bytes.MinRead))
		n, err := io.CopyN(block, r, want)
		blocks, size = append(blocks, block), size+n
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, 0, err
		}
	}
	return io.MultiReader(blocks...), size, nil
}

// An element is how one value is stored.
type element struct {
	kind  byte
	width int
	order binary.ByteOrder
	dtype prim.DType
}

var (
	descrPattern = regexp.MustCompile(`^([<>|=]?)(([a-zA-Z])(\d{1,8}))$`)
	dtypeOfDescr = map[string]prim.DType{
		"f2": prim.Float32, "f4": prim.Float32, "f8": prim.Float32,
		"i1": prim.Int32, "i2": prim.Int32, "i4": prim.Int32, "u2": prim.Int32,
		"i8": prim.Int64, "u4": prim.Int64, "u8": prim.Int64,
		"u1": prim.Uint8, "b1": prim.Bool,
	}
	littleEndianHost = binary.NativeEndian.Uint16([]byte{1, 0}) == 1
)

func parseDescr(descr string) (element, error) {
	if strings.HasPrefix(strings.TrimLeft(descr, "<>|="), "O") {
		return element{}, errors.New("it holds pickled Python objects, which are not safe to read: save it with .astype(str) or .astype('float32'), padding rows of unequal length")
	}
	if match := descrPattern.FindStringSubmatch(descr); match != nil {
		e := element{kind: match[3][0], order: binary.LittleEndian, dtype: prim.String}
		if match[1] == ">" {
			e.order = binary.BigEndian
		}
		e.width, _ = strconv.Atoi(match[4]) // the pattern admits only small numbers
		if e.kind == 'U' {
			e.width *= 4
		}
		if dtype, ok := dtypeOfDescr[match[2]]; ok {
			e.dtype = dtype
			return e, nil
		}
		if (e.kind == 'U' || e.kind == 'S') && e.width > 0 {
			return e, nil
		}
	}
	return element{}, fmt.Errorf("its dtype must be a float of 16 to 64 bits, an integer, a bool or a string, not %.40q", descr)
}

// bytesIn returns the bytes that an array of this shape is stored in.
func (e element) bytesIn(shape prim.Shape) (int64, error) {
	count := 1.0
	for _, n := range shape {
		count *= float64(max(n, 1))
	}
	// A string takes 16 bytes in memory, however short.
	overflows := count*float64(max(e.width, 16)) > math.MaxInt/2 || shape.Size() < 0
	if overflows || shape.Size() == 0 && shape[0] > maxEmptyRows {
		return 0, fmt.Errorf("its header is damaged: shape %v is too large", []int(shape))
	}
	return int64(shape.Size()) * int64(e.width), nil
}

// asInMemory reports whether stored values need no conversion.
func (e element) asInMemory() bool {
	native := (e.order == binary.LittleEndian) == littleEndianHost
	return e.dtype == prim.Uint8 || native && (e.kind == 'f' || e.kind == 'i') && e.width == prim.Width(e.dtype)
}

func (e element) fill(array *prim.Array, r io.Reader) error {
	if e.asInMemory() {
		if _, err := io.ReadFull(r, array.Bytes()); err != nil {
			return ShortRead(err, "values")
		}
		return nil
	}
	switch e.dtype {
	case prim.Float32:
		return convert(array, r, e.width, e.float)
	case prim.Int32:
		return convert(array, r, e.width, func(b []byte) (int32, error) {
			value, err := e.integer(b)
			return int32(value), err
		})
	case prim.Int64:
		return convert(array, r, e.width, e.integer)
	case prim.Bool:
		return convert(array, r, e.width, func(b []byte) (bool, error) { return b[0] != 0, nil })
	default:
		return convert(array, r, e.width, e.text)
	}
}

func convert[T prim.Element](array *prim.Array, r io.Reader, width int, decode func([]byte) (T, error)) (err error) {
	values := prim.Values[T](array)
	perBlock := min(max(blockSize/width, 1), len(values))
	block := make([]byte, perBlock*width)
	for start := 0; start < len(values); start += perBlock {
		count := min(perBlock, len(values)-start)
		if _, err := io.ReadFull(r, block[:count*width]); err != nil {
			return ShortRead(err, "values")
		}
		for i := range count {
			if values[start+i], err = decode(block[i*width : (i+1)*width]); err != nil {
				return fmt.Errorf("value %d %w", start+i, err)
			}
		}
	}
	return nil
}

func (e element) bits(b []byte) uint64 {
	switch len(b) {
	case 1:
		return uint64(b[0])
	case 2:
		return uint64(e.order.Uint16(b))
	case 4:
		return uint64(e.order.Uint32(b))
	}
	return e.order.Uint64(b)
}

func (e element) integer(b []byte) (int64, error) {
	bits := e.bits(b)
	if e.kind == 'i' {
		spare := 64 - 8*len(b)
		return int64(bits<<spare) >> spare, nil
	}
	if bits > math.MaxInt64 {
		return 0, errors.New("is too large for int64")
	}
	return int64(bits), nil
}

func (e element) float(b []byte) (float32, error) {
	switch bits := e.bits(b); len(b) {
	case 2:
		return fromHalf(uint32(bits)), nil
	case 4:
		return math.Float32frombits(uint32(bits)), nil
	default:
		return float32(math.Float64frombits(bits)), nil
	}
}

func fromHalf(half uint32) float32 {
	sign, rest := half>>15<<31, half&0x7fff<<13
	if half&0x7c00 == 0x7c00 {
		return math.Float32frombits(sign | 0x7f800000 | rest) // an infinity or a NaN
	}
	// The factor is the difference of the two exponent biases, and is right for subnormals too.
	return math.Float32frombits(sign|rest) * 0x1p112
}

// text decodes a string, which NumPy pads with zeros.
func (e element) text(b []byte) (string, error) {
	if e.kind == 'S' {
		return string(bytes.TrimRight(b, "\x00")), nil
	}
	for bytes.HasSuffix(b, []byte{0, 0, 0, 0}) {
		b = b[:len(b)-4]
	}
	var text strings.Builder
	text.Grow(len(b) / 4)
	for code := range slices.Chunk(b, 4) {
		r := rune(e.order.Uint32(code))
		if !utf8.ValidRune(r) {
			return "", errors.New("is not valid Unicode")
		}
		text.WriteRune(r)
	}
	return text.String(), nil
}
