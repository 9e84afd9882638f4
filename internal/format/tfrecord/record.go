// Package tfrecord reads and writes TensorFlow's files of records, and the tf.train.Example messages
// that they usually hold.
//
// A record is its length in 8 bytes, a checksum of those, its content and a checksum of that.
package tfrecord

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
)

// MaxRecord is the most bytes that a record may have.
const MaxRecord = 256 << 20

const (
	lengthSize   = 8
	checksumSize = 4
	headerSize   = lengthSize + checksumSize
	bufferSize   = 256 << 10
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Checksum is CRC-32C, masked so that content which holds checksums does not weaken it.
func Checksum(content []byte) uint32 {
	sum := crc32.Checksum(content, castagnoli)
	return (sum>>15 | sum<<17) + 0xa282ead8
}

// checked reports whether the last bytes of b are the checksum of the others.
func checked(b []byte) bool {
	end := len(b) - checksumSize
	return binary.LittleEndian.Uint32(b[end:]) == Checksum(b[:end])
}

func tooLong(length uint64) error {
	return fmt.Errorf("it has %d bytes, above the limit of %d MiB for a record", length, MaxRecord>>20)
}

// Append appends a record with the given content to a file's bytes.
func Append(file, content []byte) ([]byte, error) {
	if len(content) > MaxRecord {
		return file, tooLong(uint64(len(content)))
	}
	file = binary.LittleEndian.AppendUint64(file, uint64(len(content)))
	file = binary.LittleEndian.AppendUint32(file, Checksum(file[len(file)-lengthSize:]))
	return binary.LittleEndian.AppendUint32(append(file, content...), Checksum(content)), nil
}

// A Reader reads records, and checks each.
type Reader struct {
	in     *bufio.Reader
	large  []byte // for a record that does not fit the buffer of in
	number int
}

// NewReader returns a reader of a file that is plain, or compressed with gzip or zlib.
func NewReader(r io.Reader) (*Reader, error) {
	in := bufio.NewReaderSize(r, bufferSize)
	start, err := in.Peek(headerSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	switch {
	case len(start) < 2 || len(start) == headerSize && checked(start): // a length may look like either mark
		return &Reader{in: in}, nil
	case start[0] == 0x1f && start[1] == 0x8b:
		r, err = gzip.NewReader(in)
	case start[0]&0x8f == 8 && binary.BigEndian.Uint16(start)%31 == 0:
		r, err = zlib.NewReader(in)
	default:
		return &Reader{in: in}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("it is not a TFRecord file, or its compression is damaged: %w", cutShort(err))
	}
	return &Reader{in: bufio.NewReaderSize(r, bufferSize)}, nil
}

// Number returns the number of the last record that was read or tried, counted from 1.
func (r *Reader) Number() int { return r.number }

// Next returns the content of the next record, which is valid until the next call, or io.EOF.
func (r *Reader) Next() ([]byte, error) {
	r.number++
	header, err := r.take(headerSize)
	switch {
	case len(header) == 0 && errors.Is(err, io.EOF):
		return nil, io.EOF
	case err != nil:
		return nil, cutShort(err)
	case !checked(header) && r.number == 1:
		return nil, errors.New("its length has a bad checksum: this is not a TFRecord file, or a damaged one")
	case !checked(header):
		return nil, errors.New("its length has a bad checksum: the file is damaged")
	}
	length := binary.LittleEndian.Uint64(header)
	if length > MaxRecord {
		return nil, tooLong(length)
	}
	body, err := r.take(int(length) + checksumSize)
	switch {
	case err != nil:
		return nil, cutShort(err)
	case !checked(body):
		return nil, errors.New("its content has a bad checksum: the file is damaged")
	}
	return body[:length:length], nil
}

// take returns the next n bytes. Memory grows with those that come, not with those that are claimed.
func (r *Reader) take(n int) ([]byte, error) {
	if n <= bufferSize {
		b, err := r.in.Peek(n)
		_, _ = r.in.Discard(len(b)) // they are in the buffer
		return b, err
	}
	for r.large = r.large[:0]; len(r.large) < n; {
		have := len(r.large)
		more := min(n-have, max(have, bufferSize))
		r.large = slices.Grow(r.large, more)[:have+more]
		if _, err := io.ReadFull(r.in, r.large[have:]); err != nil {
			return nil, err
		}
	}
	return r.large, nil
}

func cutShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("the file is cut short: %w", io.ErrUnexpectedEOF)
	}
	return err
}
