// Package idx reads the IDX files that MNIST and its relatives come in, plain or gzipped.
//
// Unsigned bytes are read as uint8, the other integers as int32, and floats as float32.
package idx

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"

	"github.com/argali-ml/argali/internal/format/npy"
	"github.com/argali-ml/argali/internal/prim"
)

// After its header an IDX file holds what a .npy file of one of these types would.
var descrOfCode = map[byte]string{0x08: "|u1", 0x09: "|i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}

// Read reads an IDX file to its end. size is its size in bytes, or npy.UnknownSize.
func Read(r io.Reader, size int64) (*prim.Array, error) {
	file := bufio.NewReader(r)
	start, err := file.Peek(2)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case len(start) == 0:
		return nil, errors.New("it is empty, not an IDX file")
	case string(start) != "\x1f\x8b":
		return readPlain(file, size)
	}
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return nil, npy.ShortRead(err, "gzip header")
	}
	return readPlain(unzipped, npy.UnknownSize)
}

func readPlain(r io.Reader, size int64) (*prim.Array, error) {
	var magic [4]byte
	_, err := io.ReadFull(r, magic[:])
	descr, known := descrOfCode[magic[2]]
	switch {
	case magic[0] != 0 || magic[1] != 0:
		return nil, errors.New("it is not an IDX file")
	case err != nil:
		return nil, npy.ShortRead(err, "header")
	case !known:
		return nil, fmt.Errorf("it is not an IDX file: %#02x is not one of the format's types", magic[2])
	}
	dimensions := make([]uint32, magic[3])
	if err := binary.Read(r, binary.BigEndian, dimensions); err != nil {
		return nil, npy.ShortRead(err, "header")
	}
	shape := make(prim.Shape, len(dimensions))
	for axis, n := range dimensions {
		shape[axis] = int(n)
	}
	if size != npy.UnknownSize {
		size = max(size-int64(len(magic)+4*len(shape)), 0)
	}
	return npy.ReadValues(r, size, descr, shape)
}
