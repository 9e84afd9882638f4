package trees

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// docs/formats.md specifies the file, which later releases must go on reading.
const (
	magic = "argali trees\n"
	// format is the version that is written, and the newest that is read.
	format = 1
	// MaxFileSize is the most bytes of a file.
	MaxFileSize = 1 << 30
)

// A node starts with one of these.
const (
	leafNode uint8 = iota
	missingRightNode
	missingLeftNode
)

var endian = binary.LittleEndian

// Encode returns the forest's file.
func (f *Forest) Encode() ([]byte, error) {
	b := endian.AppendUint32([]byte(magic), format)
	b = appendList(append(b, uint8(f.Loss)), f.Bias, appendFloat)
	b = appendList(appendText(b, f.Target), f.Classes, appendText)
	b = appendList(b, f.Columns, func(b []byte, c Column) []byte {
		b = endian.AppendUint32(append(appendText(b, c.Name), uint8(c.Kind)), uint32(c.Width))
		b = appendList(b, c.Texts, appendText)
		return appendList(b, c.Integers, func(b []byte, n int64) []byte { return endian.AppendUint64(b, uint64(n)) })
	})
	b = appendList(b, f.Trees, func(b []byte, t Tree) []byte { return appendList(b, t, appendNode) })
	digest := sha256.Sum256(b)
	if b = append(b, digest[:]...); len(b) > MaxFileSize {
		return nil, fmt.Errorf("the trees would take %d bytes, but a file has at most %d", len(b), MaxFileSize)
	}
	return b, nil
}

func appendList[T any](b []byte, items []T, appendItem func([]byte, T) []byte) []byte {
	b = endian.AppendUint32(b, uint32(len(items)))
	for _, item := range items {
		b = appendItem(b, item)
	}
	return b
}

func appendFloat(b []byte, x float32) []byte { return endian.AppendUint32(b, math.Float32bits(x)) }

func appendText(b []byte, text string) []byte {
	return append(endian.AppendUint32(b, uint32(len(text))), text...)
}

func appendNode(b []byte, n Node) []byte {
	if n.Left == 0 {
		return appendFloat(append(b, leafNode), n.Value)
	}
	kind := missingRightNode
	if n.MissingLeft {
		kind = missingLeftNode
	}
	b = appendFloat(endian.AppendUint32(append(b, kind), uint32(n.Feature)), n.Gain)
	if n.Categories == nil {
		return appendFloat(b, n.Threshold)
	}
	for _, word := range n.Categories {
		b = endian.AppendUint64(b, word)
	}
	return b
}

// ErrNewerFormat marks a file that is whole, but that this release cannot read.
var ErrNewerFormat = errors.New("was saved by a newer Argali")

// Decode reads a file. It takes no memory beyond a small multiple of the file's size and 8 MiB.
func Decode(contents []byte) (*Forest, error) {
	sealed := len(contents) - sha256.Size
	switch {
	case !bytes.HasPrefix(contents, []byte(magic)):
		return nil, errors.New("it is no file of trees")
	case len(contents) > MaxFileSize:
		return nil, fmt.Errorf("it has more than the %d bytes that are allowed", MaxFileSize)
	case sealed < len(magic) || sha256.Sum256(contents[:sealed]) != [sha256.Size]byte(contents[sealed:]):
		return nil, errors.New("its checksum is wrong, so it was cut short or changed")
	}
	r := &reader{rest: contents[len(magic):sealed]}
	version := r.uint32()
	if version > format {
		return nil, fmt.Errorf("%w, in tree format %d, but this one reads up to format %d; upgrade it", ErrNewerFormat, version, format)
	}
	r.require(version > 0, "it names no format")
	f := r.forest()
	if r.require(len(r.rest) == 0, "there are bytes after the last tree"); r.err != nil {
		return nil, r.err
	}
	return f, nil
}

// reader gives zeros once it has met an error.
type reader struct {
	rest []byte
	err  error
}

func (r *reader) require(ok bool, otherwise string) {
	if !ok && r.err == nil {
		r.rest, r.err = nil, errors.New(otherwise)
	}
}

func (r *reader) take(n int) (taken []byte) {
	if r.require(n <= len(r.rest), "it ends too soon"); r.err != nil {
		return make([]byte, n)
	}
	taken, r.rest = r.rest[:n], r.rest[n:]
	return taken
}

func (r *reader) uint8() uint8   { return r.take(1)[0] }
func (r *reader) uint32() uint32 { return endian.Uint32(r.take(4)) }
func (r *reader) int64() int64   { return int64(endian.Uint64(r.take(8))) }
func (r *reader) text() string   { return string(r.take(r.count(1, MaxFileSize, "bytes in a text"))) }

func (r *reader) finite() float32 {
	x := math.Float32frombits(r.uint32())
	r.require(isFinite(x), "a score or a gain is not finite")
	return x
}

// count reads a number of items, each of which takes at least size of the remaining bytes.
func (r *reader) count(size, most int, of string) int {
	n := r.uint32()
	if uint64(n) > uint64(min(most, len(r.rest)/size)) {
		r.require(false, fmt.Sprintf("it claims %d %s, which is more than it holds or than are allowed", n, of))
		return 0
	}
	return int(n)
}

func readList[T any](r *reader, size, most int, of string, read func() T) (items []T) {
	for n := r.count(size, most, of); len(items) < n && r.err == nil; {
		items = append(items, read())
	}
	return items
}

func areDistinct[T comparable](items []T) bool { return len(binsOf(items)) == len(items) }

func (r *reader) forest() *Forest {
	f := &Forest{Loss: Loss(r.uint8())}
	f.Bias = readList(r, 4, MaxOutputs, "outputs", r.finite)
	r.require(f.Loss < Softmax && len(f.Bias) == 1 || f.Loss == Softmax && len(f.Bias) > 2, "its loss is unknown, or does not suit its outputs")
	f.Target, f.Classes = r.text(), readList(r, 4, MaxOutputs, "classes", r.text)
	r.require(f.Classes == nil || f.Loss != SquaredError && len(f.Classes) == max(len(f.Bias), 2), "its classes do not suit its outputs")
	features, names := 0, []string(nil)
	f.Columns = readList(r, 17, maxFeatures, "columns", func() Column {
		c := r.column()
		features, names = features+c.Width, append(names, c.Name)
		r.require(features <= maxFeatures, "it has too many features")
		return c
	})
	if r.require(features > 0 && areDistinct(names), "it has no columns, or one twice"); r.err != nil {
		return nil
	}
	columns := f.featureColumns()
	f.Trees = readList(r, 9, MaxFileSize, "trees", func() Tree { return r.tree(columns) })
	r.require(len(f.Trees)%len(f.Bias) == 0, "its last round lacks trees")
	return f
}

func (r *reader) column() Column {
	c := Column{Name: r.text(), Kind: Kind(r.uint8()), Width: int(min(r.uint32(), maxFeatures+1))}
	c.Texts, c.Integers = readList(r, 4, missingBin, "categories", r.text), readList(r, 8, missingBin, "categories", r.int64)
	r.require(c.Kind <= Integer && c.Width > 0, "a column is empty, or of an unknown kind")
	r.require((c.Texts == nil || c.Kind == Text) && (c.Integers == nil || c.Kind == Integer), "a column's categories do not suit its kind")
	r.require(areDistinct(c.Texts) && areDistinct(c.Integers), "a column has a category twice")
	return c
}

// tree gives each split the next two nodes that have no parent, so that no file can hold a cycle.
func (r *reader) tree(columns []*Column) Tree {
	nodes, placed, leaves := 0, 1, 0
	t := readList(r, 5, 2*MaxLeaves-1, "nodes", func() (n Node) {
		nodes++
		kind := r.uint8()
		r.require(nodes <= placed && kind <= missingLeftNode, "a node has no parent, or is of an unknown kind")
		if kind == leafNode {
			leaves++
			return Node{Value: r.finite(), Leaf: uint16(leaves - 1)}
		}
		feature := r.uint32()
		if r.require(uint64(feature) < uint64(len(columns)), "a split is on a feature that is not there"); r.err != nil {
			return n
		}
		n = Node{Left: int32(placed), Feature: int32(feature), Gain: r.finite(), MissingLeft: kind == missingLeftNode}
		if placed += 2; columns[feature].Kind == Number {
			n.Threshold = math.Float32frombits(r.uint32())
			r.require(!math.IsNaN(float64(n.Threshold)), "a threshold is NaN")
			return n
		}
		n.Categories = new(Set)
		for i := range n.Categories {
			n.Categories[i] = uint64(r.int64())
		}
		return n
	})
	r.require(nodes == placed, "a tree lacks nodes")
	r.require(r.err != nil || Tree(t).Depth() <= MaxDepth, "a tree is too deep")
	return t
}
