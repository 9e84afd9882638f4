// Package npy reads and writes NumPy's .npy files, versions 1 to 3, and .npz archives of them.
//
// Floats are read as float32. uint8 stays uint8, and other integers become int32 if their type fits,
// else int64. No size that a file states is trusted: memory is taken only for data that is there.
package npy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/argali-ml/argali/internal/prim"
)

const (
	magic = "\x93NUMPY"
	// maxHeader is a hundred times what NumPy itself accepts.
	maxHeader = 1 << 20
	// maxRank is NumPy's limit.
	maxRank = 64
)

// UnknownSize stands for the size of a stream that only reading it will tell.
const UnknownSize = -1

// Read reads a .npy file of the given size in bytes, to its end.
func Read(r io.Reader, size int64) (*prim.Array, error) {
	text, consumed, err := readHeader(r)
	if err != nil {
		return nil, err
	}
	h, err := parseHeader(text)
	if err != nil {
		return nil, err
	}
	if size != UnknownSize {
		size = max(size-consumed, 0)
	}
	array, err := ReadValues(r, size, h.descr, h.shape)
	if err != nil || !h.fortran || len(h.shape) < 2 {
		return array, err
	}
	return fromFortran(array), nil
}

func readHeader(r io.Reader) (text string, consumed int64, err error) {
	var start [len(magic) + 2]byte
	n, err := io.ReadFull(r, start[:])
	switch seen := string(start[:min(n, len(magic))]); {
	case err != nil && !isEnd(err):
		return "", 0, err
	case n == 0:
		return "", 0, errors.New("it is empty, not a .npy file")
	case strings.HasPrefix(seen, "PK"):
		return "", 0, errors.New("it is a zip archive, such as an .npz, not a .npy file")
	case !strings.HasPrefix(magic, seen):
		return "", 0, errors.New("it is not a .npy file")
	case err != nil:
		return "", 0, ShortRead(err, "header")
	}
	major, minor := start[len(magic)], start[len(magic)+1]
	if major < 1 || major > 3 || minor != 0 {
		return "", 0, fmt.Errorf("the .npy version must be 1.0, 2.0 or 3.0, not %d.%d", major, minor)
	}
	var field [4]byte
	width := min(2*int(major), len(field))
	if _, err := io.ReadFull(r, field[:width]); err != nil {
		return "", 0, ShortRead(err, "header")
	}
	length := binary.LittleEndian.Uint32(field[:])
	if length > maxHeader {
		return "", 0, fmt.Errorf("its header claims %d bytes, and the limit is %d", length, maxHeader)
	}
	header := make([]byte, length)
	if _, err := io.ReadFull(r, header); err != nil {
		return "", 0, ShortRead(err, "header")
	}
	return string(header), int64(len(start) + width + len(header)), nil
}

func isEnd(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) }

// ShortRead words the error of a read that failed within the named part of a file.
func ShortRead(err error, part string) error {
	if isEnd(err) {
		return fmt.Errorf("it is truncated: it ends within its %s", part)
	}
	return fmt.Errorf("reading its %s: %w", part, err)
}

type header struct {
	descr   string
	fortran bool
	shape   prim.Shape
}

// headerEntry matches one key of the header, a Python dict, and its value.
var headerEntry = regexp.MustCompile(`^\s*['"](\w+)['"]\s*:\s*(?:['"]([^'"]*)['"]|(True|False)|\(([^()]*)\)|(\[))\s*,?`)

var errHeader = errors.New("its header is damaged: it must be a dict of descr, fortran_order and shape")

func parseHeader(text string) (h header, err error) {
	text, opened := strings.CutPrefix(strings.TrimSpace(text), "{")
	var seen []string
	for opened && strings.TrimSpace(text) != "}" {
		match := headerEntry.FindStringSubmatch(text)
		if match == nil || slices.Contains(seen, match[1]) {
			return h, errHeader
		}
		key, quoted, truth, tuple, list := match[1], match[2], match[3], match[4], match[5]
		switch {
		case key == "descr" && list != "":
			return h, errors.New("it is a structured array: save each field as an array of its own, with numpy.savez")
		case key == "descr" && quoted != "":
			h.descr = quoted
		case key == "fortran_order" && truth != "":
			h.fortran = truth == "True"
		case key == "shape" && quoted+truth+list == "":
			if h.shape, err = parseShape(tuple); err != nil {
				return h, err
			}
		default:
			return h, errHeader
		}
		seen, text = append(seen, key), text[len(match[0]):]
	}
	if len(seen) != 3 {
		return h, errHeader
	}
	return h, nil
}

func parseShape(tuple string) (prim.Shape, error) {
	var shape prim.Shape
	if tuple = strings.TrimSuffix(strings.TrimSpace(tuple), ","); tuple == "" {
		return shape, nil
	}
	for word := range strings.SplitSeq(tuple, ",") {
		// Python 2 wrote long integers as 3L.
		n, err := strconv.Atoi(strings.TrimSuffix(strings.TrimSpace(word), "L"))
		if err != nil || n < 0 || len(shape) == maxRank {
			return nil, fmt.Errorf("its header is damaged: %.60q is not a shape", tuple)
		}
		shape = append(shape, n)
	}
	return shape, nil
}

// fromFortran returns in row-major order an array whose elements lie with the first axis fastest.
func fromFortran(in *prim.Array) *prim.Array {
	out := prim.NewArray(in.DType(), in.Shape())
	if in.DType() == prim.String {
		reverseAxes(prim.Values[string](out), prim.Values[string](in), in.Shape(), 1)
	} else {
		reverseAxes(out.Bytes(), in.Bytes(), in.Shape(), prim.Width(in.DType()))
	}
	return out
}

func reverseAxes[E any](out, in []E, shape prim.Shape, width int) {
	strides, position := shape.Strides(), make([]int, len(shape))
	target := 0
	for element := range slices.Chunk(in, width) {
		copy(out[target*width:], element)
		for axis, n := range shape {
			target += strides[axis]
			if position[axis]++; position[axis] < n {
				break
			}
			position[axis] = 0
			target -= n * strides[axis]
		}
	}
}
