package hdf5

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
)

const (
	signature = "\x89HDF\r\n\x1a\n"
	undefined = math.MaxUint64 // the address of nothing

	superblockSize  = 96
	headerSize      = 16 // of an object header, a global heap, or an object in one
	localHeapSize   = 32
	treeHeaderSize  = 24
	leafHeaderSize  = 8
	symbolSize      = 40
	stringValueSize = 16 // a length, a global heap's address, and an index into it
)

// Types of object header message.
const (
	messageNil          = 0x00
	messageDataspace    = 0x01
	messageLinkInfo     = 0x02
	messageDatatype     = 0x03
	messageFillValue    = 0x05
	messageLink         = 0x06
	messageExternal     = 0x07
	messageLayout       = 0x08
	messageFilters      = 0x0b
	messageAttribute    = 0x0c
	messageContinuation = 0x10
	messageSymbolTable  = 0x11
)

// Flags of a message.
const (
	flagConstant = 1 << 0
	flagShared   = 1 << 1
)

// Classes of data layout.
const (
	layoutCompact = iota
	layoutContiguous
	layoutChunked
	layoutVirtual
)

// What a symbol table entry's last 16 bytes hold.
const (
	cachedGroup    = 1
	cachedSoftLink = 2
)

type message struct {
	kind  uint16
	flags uint8
	body  []byte
}

// padding returns how many bytes bring n to a multiple of 8.
func padding(n int) int { return -n & 7 }

// A builder appends little-endian fields.
type builder []byte

func (b builder) bytes(v ...byte) builder { return append(b, v...) }
func (b builder) text(s string) builder   { return append(b, s...) }
func (b builder) u16(v int) builder       { return binary.LittleEndian.AppendUint16(b, uint16(v)) }
func (b builder) u32(v int) builder       { return binary.LittleEndian.AppendUint32(b, uint32(v)) }
func (b builder) u64(v uint64) builder    { return binary.LittleEndian.AppendUint64(b, v) }
func (b builder) size(v int) builder      { return b.u64(uint64(v)) }
func (b builder) zeros(n int) builder     { return append(b, make([]byte, n)...) }
func (b builder) align() builder          { return b.zeros(padding(len(b))) }

// A cursor reads little-endian fields. After its first error it yields zeros, so
// a parser checks once, before it acts on what it has read.
type cursor struct {
	what string // the structure, for errors
	rest []byte
	err  error
}

func (c *cursor) damaged(format string, args ...any) error {
	if c.err == nil {
		c.err = fmt.Errorf("the file is damaged: the %s %s", c.what, fmt.Sprintf(format, args...))
	}
	c.rest = nil
	return c.err
}

func (c *cursor) take(n uint64) []byte {
	if n > uint64(len(c.rest)) {
		c.err = c.damaged("is cut short")
		return nil
	}
	taken := c.rest[:n:n]
	c.rest = c.rest[n:]
	return taken
}

// padded takes n bytes and passes over their padding.
func (c *cursor) padded(n uint64) []byte {
	taken := c.take(n)
	c.take(uint64(padding(len(taken))))
	return taken
}

// number reads an unsigned integer of at most 8 bytes.
func (c *cursor) number(size uint64) uint64 {
	var word [8]byte
	copy(word[:], c.take(size))
	return binary.LittleEndian.Uint64(word[:])
}

func (c *cursor) u8() uint64  { return c.number(1) }
func (c *cursor) u16() uint64 { return c.number(2) }
func (c *cursor) u32() uint64 { return c.number(4) }
func (c *cursor) u64() uint64 { return c.number(8) }

// expect reads a structure's signature together with its version or type.
func (c *cursor) expect(magic string) {
	if got := c.take(uint64(len(magic))); string(got) != magic {
		c.err = c.damaged("starts with %q, not %q", got, magic)
	}
}

func beforeNUL(b []byte) []byte {
	b, _, _ = bytes.Cut(b, []byte{0})
	return b
}

// An unsupportedError names a feature of a file that may well be valid.
type unsupportedError string

func (e unsupportedError) Error() string { return "unsupported feature: " + string(e) }

func unsupported(format string, args ...any) error {
	return unsupportedError(fmt.Sprintf(format, args...))
}
