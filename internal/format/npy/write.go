package npy

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/argali-ml/argali/internal/prim"
)

// alignment is the multiple of bytes at which NumPy starts the values.
const alignment = 64

// Write writes a .npy file. Strings are written as Unicode, or as bytes if any is not valid UTF-8.
func Write(w io.Writer, array *prim.Array) error {
	if len(array.Shape()) > maxRank {
		return fmt.Errorf("NumPy allows %d axes, not %d", maxRank, len(array.Shape()))
	}
	if array.DType() == prim.String {
		return writeStrings(w, array)
	}
	order := ">"
	if prim.Width(array.DType()) == 1 {
		order = "|"
	} else if littleEndianHost {
		order = "<"
	}
	kind := map[prim.DType]string{prim.Float32: "f4", prim.Int32: "i4", prim.Int64: "i8", prim.Uint8: "u1", prim.Bool: "b1"}
	if _, err := w.Write(encodeHeader(order+kind[array.DType()], array.Shape())); err != nil {
		return err
	}
	_, err := w.Write(array.Bytes())
	return err
}

// encodeHeader uses version 1.0, which has room for any shape of maxRank axes.
func encodeHeader(descr string, shape prim.Shape) []byte {
	start := []byte(magic + "\x01\x00")
	text := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': %v, }", descr, shape)
	text += strings.Repeat(" ", alignment-1-(len(start)+2+len(text))%alignment) + "\n"
	return append(binary.LittleEndian.AppendUint16(start, uint16(len(text))), text...)
}

func writeStrings(w io.Writer, array *prim.Array) error {
	values := prim.Values[string](array)
	mostBytes, mostRunes := 1, 1
	for i, value := range values {
		if strings.HasSuffix(value, "\x00") {
			return fmt.Errorf("string %d ends in a zero byte, which NumPy would drop as padding", i)
		}
		mostBytes, mostRunes = max(mostBytes, len(value)), max(mostRunes, utf8.RuneCountInString(value))
	}
	asBytes := slices.ContainsFunc(values, func(value string) bool { return !utf8.ValidString(value) })
	descr, cell := fmt.Sprint("<U", mostRunes), make([]byte, 4*mostRunes)
	if asBytes {
		descr, cell = fmt.Sprint("|S", mostBytes), make([]byte, mostBytes)
	}
	out := bufio.NewWriter(w)
	_, _ = out.Write(encodeHeader(descr, array.Shape())) // Flush reports any failure
	for _, value := range values {
		clear(cell)
		if asBytes {
			copy(cell, value)
		} else {
			for i, r := range []rune(value) {
				binary.LittleEndian.PutUint32(cell[4*i:], uint32(r))
			}
		}
		_, _ = out.Write(cell)
	}
	return out.Flush()
}
