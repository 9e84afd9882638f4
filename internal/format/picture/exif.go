package picture

import (
	"bytes"
	"encoding/binary"
)

// An orientation says how stored pixels are set upright: the mirrorings come first.
type orientation struct{ mirrorX, mirrorY, transposed bool }

var orientations = map[uint16]orientation{
	2: {mirrorX: true},
	3: {mirrorX: true, mirrorY: true},
	4: {mirrorY: true},
	5: {transposed: true},
	6: {mirrorY: true, transposed: true},
	7: {mirrorX: true, mirrorY: true, transposed: true},
	8: {mirrorX: true, transposed: true},
}

const exifMark = "Exif\x00\x00"

// orientationIn reads an EXIF block. A damaged one turns nothing, as in any viewer.
func orientationIn(exif []byte) orientation {
	const orientationTag, longType, entrySize = 0x0112, 4, 12
	exif = bytes.TrimPrefix(exif, []byte(exifMark))
	if len(exif) < 8 {
		return orientation{}
	}
	var order binary.ByteOrder = binary.LittleEndian
	if exif[0] == 'M' {
		order = binary.BigEndian
	}
	_, directory, _ := cut(exif, order.Uint32(exif[4:]))
	count, entries, ok := cut(directory, 2)
	for i := 0; ok && i < int(order.Uint16(count)) && len(entries) >= entrySize; i, entries = i+1, entries[entrySize:] {
		switch {
		case order.Uint16(entries) != orientationTag:
		case order.Uint16(entries[2:]) == longType:
			return orientations[uint16(order.Uint32(entries[8:]))]
		default:
			return orientations[order.Uint16(entries[8:])]
		}
	}
	return orientation{}
}

// cut returns the first n bytes and the rest, or nothing if there are fewer.
func cut(b []byte, n uint32) (first, rest []byte, ok bool) {
	if uint64(n) > uint64(len(b)) {
		return nil, nil, false
	}
	return b[:n], b[n:], true
}

func jpegEXIF(content []byte) []byte {
	const app1, startOfScan = 0xe1, 0xda
	for rest := content[2:]; len(rest) >= 4; {
		marker := rest[1]
		if rest[0] != 0xff || marker == 0xff { // padding
			rest = rest[1:]
			continue
		}
		segment, after, _ := cut(rest[2:], uint32(binary.BigEndian.Uint16(rest[2:])))
		if marker == startOfScan || len(segment) < 2 {
			break
		}
		if marker == app1 && bytes.HasPrefix(segment[2:], []byte(exifMark)) {
			return segment[2:]
		}
		rest = after
	}
	return nil
}

func pngEXIF(content []byte) []byte {
	for _, rest, _ := cut(content, 8); len(rest) >= 8; {
		body, after, _ := cut(rest[8:], binary.BigEndian.Uint32(rest))
		if string(rest[4:8]) == "eXIf" {
			return body
		}
		_, rest, _ = cut(after, 4) // the checksum
	}
	return nil
}

func webpChunk(content []byte, name string) []byte {
	for _, rest, _ := cut(content, 12); len(rest) >= 8; {
		size := binary.LittleEndian.Uint32(rest[4:])
		body, after, _ := cut(rest[8:], size)
		if string(rest[:4]) == name {
			return body
		}
		_, rest, _ = cut(after, size%2)
	}
	return nil
}
