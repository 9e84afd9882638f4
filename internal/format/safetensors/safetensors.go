// Package safetensors reads and writes the safetensors format: the length of a header, the header in
// JSON, and the tensors' little-endian bytes with no gap between them.
package safetensors

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/argali-ml/argali/internal/prim"
)

// The limits of a file. The largest published models have some 100,000 tensors, spread over many files.
const (
	MaxHeaderBytes = 32 << 20
	MaxTensors     = 1 << 17
	MaxRank        = 32
)

const (
	lengthBytes = 8
	metadataKey = "__metadata__"
)

// Tensor is an array under its name.
type Tensor struct {
	Name  string
	Value *prim.Array
}

var written = map[prim.DType]string{prim.Float32: "F32", prim.Int32: "I32", prim.Int64: "I64", prim.Uint8: "U8", prim.Bool: "BOOL"}

// Write stores tensors, the widest elements first, so that each is aligned.
func Write(w io.Writer, tensors []Tensor) error {
	tensors = slices.Clone(tensors)
	slices.SortStableFunc(tensors, func(a, b Tensor) int { return cmp.Compare(prim.Width(b.Value.DType()), prim.Width(a.Value.DType())) })
	header, err := headerOf(tensors)
	if err != nil {
		return err
	}
	if _, err := w.Write(append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...)); err != nil {
		return err
	}
	for _, t := range tensors {
		if _, err := w.Write(t.Value.Bytes()); err != nil {
			return err
		}
	}
	return nil
}

func headerOf(tensors []Tensor) ([]byte, error) {
	type description struct {
		DType   string   `json:"dtype"`
		Shape   []int    `json:"shape"`
		Offsets [2]int64 `json:"data_offsets"`
	}
	all, offset := map[string]description{}, int64(0)
	for _, t := range tensors {
		switch _, twice := all[t.Name]; {
		case twice:
			return nil, fmt.Errorf("two tensors have the name %q", t.Name)
		case t.Name == metadataKey || !utf8.ValidString(t.Name):
			return nil, fmt.Errorf("a tensor cannot have the name %q", t.Name)
		case written[t.Value.DType()] == "" || len(t.Value.Shape()) > MaxRank:
			return nil, fmt.Errorf("%s is %v, but safetensors holds only numbers and booleans, in up to %d axes", t.Name, t.Value.Type(), MaxRank)
		}
		end := offset + int64(len(t.Value.Bytes()))
		all[t.Name] = description{written[t.Value.DType()], append([]int{}, t.Value.Shape()...), [2]int64{offset, end}}
		offset = end
	}
	header, err := json.Marshal(all)
	header = append(header, bytes.Repeat([]byte(" "), -len(header)&(lengthBytes-1))...)
	if err == nil && (len(all) > MaxTensors || len(header) > MaxHeaderBytes) {
		err = fmt.Errorf("%d tensors with a header of %d bytes are beyond the limits, %d and %d", len(all), len(header), MaxTensors, MaxHeaderBytes)
	}
	return header, err
}
