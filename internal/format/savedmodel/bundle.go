package savedmodel

import (
	"encoding/binary"
	"io"
	"maps"
	"slices"

	"github.com/argali-ml/argali/internal/format/tfproto"
	"github.com/argali-ml/argali/internal/format/tfrecord"
	"github.com/argali-ml/argali/internal/prim"
)

// The fields of BundleHeaderProto, its VersionDef, and BundleEntryProto.
const (
	headerShards    = 1
	headerVersion   = 3
	versionProducer = 1

	entryType     = 1
	entryShape    = 2
	entryOffset   = 4
	entrySize     = 5
	entryChecksum = 6
)

// bundle is named tensors, as TensorFlow stores them: their bytes in one file, in the order of the names,
// and an index in another.
type bundle map[string]*prim.Array

func (b bundle) writeData(w io.Writer) error {
	for _, name := range slices.Sorted(maps.Keys(b)) {
		if _, err := w.Write(b[name].Bytes()); err != nil {
			return err
		}
	}
	return nil
}

func (b bundle) index() []byte {
	header := tfproto.Message{}.Int(headerShards, 1).Bytes(headerVersion, tfproto.Message{}.Int(versionProducer, 1))
	rows, offset := []row{{"", header}}, int64(0)
	for _, name := range slices.Sorted(maps.Keys(b)) {
		a := b[name]
		size := int64(len(a.Bytes()))
		entry := tfproto.Message{}.Int(entryType, int64(tfproto.DataTypeOf(a.DType()))).Bytes(entryShape, tfproto.Shape(a.Shape()))
		rows = append(rows, row{name, entry.NonZero(entryOffset, offset).NonZero(entrySize, size).Fixed32(entryChecksum, tfrecord.Checksum(a.Bytes()))})
		offset += size
	}
	return sortedTable(rows)
}

type row struct {
	key   string
	value []byte
}

// sortedTable encodes rows, whose keys ascend, as LevelDB does: here one block of them, an empty block
// of metadata, a block that lists the first, and a footer that says where the last two are.
func sortedTable(rows []row) []byte {
	const handlesSize, magic = 40, 0xdb4775248b80fb57
	file, data := appendBlock(nil, rows)
	file, metadata := appendBlock(file, nil)
	// A block is listed under a key that none of its own exceeds.
	bound := rows[len(rows)-1].key
	if bound != "" {
		bound = string([]byte{bound[0] + 1})
	}
	file, index := appendBlock(file, []row{{bound, data}})
	handles := make([]byte, handlesSize)
	copy(handles, slices.Concat(metadata, index))
	return binary.LittleEndian.AppendUint64(append(file, handles...), magic)
}

// appendBlock also returns the block's handle: its offset and its size. A key leaves out what it shares with
// the one before, except at the restarts, whose offsets end the block.
func appendBlock(file []byte, rows []row) (_, handle []byte) {
	const restartInterval, uncompressed = 16, 0
	start, restarts := len(file), []int{0}
	for i, r := range rows {
		shared := 0
		if i%restartInterval != 0 {
			for last := rows[i-1].key; shared < min(len(last), len(r.key)) && last[shared] == r.key[shared]; {
				shared++
			}
		} else if i > 0 {
			restarts = append(restarts, len(file)-start)
		}
		file = appendVarints(file, shared, len(r.key)-shared, len(r.value))
		file = append(append(file, r.key[shared:]...), r.value...)
	}
	for _, n := range append(restarts, len(restarts)) {
		file = binary.LittleEndian.AppendUint32(file, uint32(n))
	}
	handle = appendVarints(nil, start, len(file)-start)
	file = append(file, uncompressed)
	return binary.LittleEndian.AppendUint32(file, tfrecord.Checksum(file[start:])), handle
}

func appendVarints(b []byte, numbers ...int) []byte {
	for _, n := range numbers {
		b = binary.AppendUvarint(b, uint64(n))
	}
	return b
}
