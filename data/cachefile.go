package data

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"reflect"
	"slices"

	"github.com/argali-ml/argali/internal/format/atomicfile"
)

// A cache file has, with all numbers little-endian:
//
//	a header   cacheMagic, the version in 4 bytes, and the SHA-256 of the element type's description
//	records    the size of the rest but for the checksum in 8, the id in 8, the element, a checksum in 4
//	a trailer  the number of records in 8, the size of the file in 8, and a CRC-32C of these two in 4
//
// A record's checksum is the CRC-32C of all ids and elements so far, which also catches a lost record.
const (
	cacheMagic       = "argali cache"
	cacheVersion     = 1
	cacheHeaderSize  = len(cacheMagic) + 4 + sha256.Size
	cacheTrailerSize = 20
)

var cacheChecksums = crc32.MakeTable(crc32.Castagnoli)

// CacheFile is [Dataset.Cache] in a file, which outlasts the program. If the file exists, d is not read
// at all: delete it when the source or the stages before it change.
//
// The file appears only once it is whole, and each element is checked before it is handed out. A file
// that is damaged, of another version, element type or known length, or no cache at all, is an error and
// is left as it is.
//
// Elements are made of numbers, bools, strings, *engine.Array, and of slices, arrays, maps, pointers
// and structs with only exported fields, such as [Example] and [Batch]. Other types are refused.
func (d Dataset[T]) CacheFile(path string) Dataset[T] {
	if err := d.checkEnds("CacheFile"); err != nil {
		return failed[T](err)
	}
	if path == "" {
		return failed[T](errors.New("data: CacheFile needs a path"))
	}
	return d.stages.cachedIn(d, path)
}

func (stagesOf[T]) cachedIn(d Dataset[T], path string) Dataset[T] {
	w, err := wireOf(reflect.TypeFor[T](), nil)
	if err != nil {
		return failed[T](fmt.Errorf("data: CacheFile: %w", err))
	}
	c := cacheFile[T]{source: pinned(d, 0), wire: w, kind: sha256.Sum256([]byte(w.description))}
	t := c.source.traits
	t.ofFiles = false
	return streaming(t, func(ctx context.Context, pass Pass, yield func(int, T) bool) error {
		info, err := os.Stat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return unlessLeft(atomicfile.Write(path, func(to io.Writer) error { return c.write(ctx, to, pass, yield) }))
		case err == nil && !info.Mode().IsRegular():
			err = errors.New("it is not a regular file, and cannot be a cache")
		case err == nil:
			if err = c.read(ctx, path, pass, yield); err == nil || errors.Is(err, ctx.Err()) {
				return err
			}
		}
		return inFile(path, err)
	}).withSchema(d.schema)
}

type cacheFile[T any] struct {
	source Dataset[T]
	wire   wire
	kind   [sha256.Size]byte
}

func (c cacheFile[T]) write(ctx context.Context, to io.Writer, pass Pass, yield func(int, T) bool) error {
	record := append(binary.LittleEndian.AppendUint32([]byte(cacheMagic), cacheVersion), c.kind[:]...)
	if _, err := to.Write(record); err != nil {
		return err
	}
	var count, checksum, size = uint64(0), uint32(0), uint64(cacheHeaderSize + cacheTrailerSize)
	slot := new(T)
	err := recorded(ctx, c.source, pass, yield, func(id int, element T) error {
		*slot = element
		record = c.wire.put(binary.LittleEndian.AppendUint64(record[:8], uint64(id)), reflect.ValueOf(slot).Elem())
		binary.LittleEndian.PutUint64(record, uint64(len(record)-8))
		checksum = crc32.Update(checksum, cacheChecksums, record[8:])
		record = binary.LittleEndian.AppendUint32(record, checksum)
		count, size = count+1, size+uint64(len(record))
		_, err := to.Write(record)
		return err
	})
	if err != nil {
		return err
	}
	trailer := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, count), size)
	_, err = to.Write(binary.LittleEndian.AppendUint32(trailer, crc32.Checksum(trailer, cacheChecksums)))
	return err
}

func unusableCache(format string, arguments ...any) error {
	return fmt.Errorf("the cache %s; delete it to have it made again", fmt.Sprintf(format, arguments...))
}

// check returns the number of records in a file, and the bytes that hold them.
func (c cacheFile[T]) check(file *os.File) (uint64, *io.SectionReader, error) {
	info, err := file.Stat()
	if err != nil {
		return 0, nil, err
	}
	var header [cacheHeaderSize]byte
	var trailer [cacheTrailerSize]byte
	body := info.Size() - int64(cacheHeaderSize) - cacheTrailerSize
	if _, err = file.ReadAt(header[:], 0); err == nil && body >= 0 {
		_, err = file.ReadAt(trailer[:], info.Size()-cacheTrailerSize)
	}
	version, count := binary.LittleEndian.Uint32(header[len(cacheMagic):]), binary.LittleEndian.Uint64(trailer[:])
	switch {
	case err != nil && !errors.Is(err, io.EOF):
	case string(header[:len(cacheMagic)]) != cacheMagic:
		err = errors.New("it is not a cache file; give CacheFile another path")
	case version != cacheVersion:
		err = unusableCache("has format version %d, and this program reads %d", version, cacheVersion)
	case binary.LittleEndian.Uint64(trailer[8:]) != uint64(info.Size()) ||
		binary.LittleEndian.Uint32(trailer[16:]) != crc32.Checksum(trailer[:16], cacheChecksums):
		err = unusableCache("is cut short or damaged at its end")
	case !slices.Equal(header[len(cacheMagic)+4:], c.kind[:]):
		err = unusableCache("holds elements of a type other than %v", reflect.TypeFor[T]())
	case c.source.length != unknownLength && count != uint64(c.source.length):
		err = unusableCache("has %d elements, but the dataset has %d", count, c.source.length)
	}
	return count, io.NewSectionReader(file, int64(cacheHeaderSize), body), err
}

func (c cacheFile[T]) read(ctx context.Context, path string, pass Pass, yield func(int, T) bool) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	count, body, err := c.check(file)
	if err != nil {
		return err
	}
	records := cacheRecords{from: bufio.NewReaderSize(body, 64<<10), left: uint64(body.Size())}
	slot := new(T)
	for position := range count {
		if err := ctx.Err(); err != nil {
			return err
		}
		record, err := records.next()
		if err == nil && position < uint64(pass.Skip) {
			continue
		}
		if *slot = *new(T); err == nil {
			err = c.wire.decode(record[8:], reflect.ValueOf(slot).Elem())
		}
		if errors.Is(err, errDamaged) {
			return unusableCache("is damaged at element %d", position)
		}
		if err != nil || !yield(int(binary.LittleEndian.Uint64(record)), *slot) {
			return err
		}
	}
	return nil
}

// cacheRecords reads the records of a cache file.
type cacheRecords struct {
	from     *bufio.Reader
	left     uint64
	checksum uint32
	buffer   []byte
}

// next returns a checked id and element, which stay valid until the next call.
func (r *cacheRecords) next() ([]byte, error) {
	if err := r.fill(8); err != nil {
		return nil, err
	}
	size := binary.LittleEndian.Uint64(r.buffer)
	if size < 8 || size > r.left {
		return nil, errDamaged
	}
	if err := r.fill(size + 4); err != nil {
		return nil, err
	}
	if r.checksum = crc32.Update(r.checksum, cacheChecksums, r.buffer[:size]); r.checksum != binary.LittleEndian.Uint32(r.buffer[size:]) {
		return nil, errDamaged
	}
	return r.buffer[:size], nil
}

func (r *cacheRecords) fill(size uint64) error {
	if size > r.left {
		return errDamaged
	}
	r.left -= size
	r.buffer = slices.Grow(r.buffer[:0], int(size))[:size]
	_, err := io.ReadFull(r.from, r.buffer)
	return err
}
