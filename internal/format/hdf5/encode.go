package hdf5

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
)

const (
	// Aligned arrays can be used in place once the file is in memory.
	dataAlignment = 8
	// The smallest global heap that the format allows.
	globalHeapSize = 4096
)

// Encode writes root as an HDF5 file; equal trees give equal bytes. It checks the
// whole tree before it writes anything, and hands each Data to w without a copy.
func Encode(w io.Writer, root *Group) error {
	e := &encoder{meta: make(builder, superblockSize)}
	entry, err := e.group(root, nil)
	if err != nil {
		return err
	}
	// The arrays follow all else, so their addresses are known only now.
	var zeros [dataAlignment]byte
	parts, end := [][]byte{e.meta}, e.here()
	for _, a := range e.arrays {
		gap := -end % dataAlignment
		binary.LittleEndian.PutUint64(e.meta[a.addressAt:], end+gap)
		parts = append(parts, zeros[:gap], a.data)
		end += gap + uint64(len(a.data))
	}
	copy(e.meta, superblock(entry, end))
	for _, part := range parts {
		if len(part) == 0 {
			continue
		}
		if _, err := w.Write(part); err != nil {
			return err
		}
	}
	return nil
}

func superblock(root symbol, end uint64) builder {
	b := builder(signature).bytes(0, 0, 0, 0, 0, 8, 8, 0) // versions; sizes of addresses and lengths
	b = b.u16(leafCapacity / 2).u16(nodeCapacity / 2).u32(0)
	return b.u64(0).u64(undefined).u64(end).u64(undefined).symbol(root)
}

// An encoder lays out all but the arrays in memory, children before their parents.
type encoder struct {
	meta   builder // the file from its first byte, always a multiple of 8 long
	arrays []array
	heap   struct{ start, next, end, count int } // the global heap being filled
}

type array struct {
	data      []byte
	addressAt int // where in meta its address belongs
}

func (e *encoder) here() uint64 { return uint64(len(e.meta)) }

func (e *encoder) group(g *Group, path []string) (symbol, error) {
	if g == nil {
		return symbol{}, errorAt(path, errors.New("the group is nil"))
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(g.Groups)), maps.Keys(g.Datasets))
	slices.Sort(names)
	children := make([]symbol, len(names))
	for i, name := range names {
		var err error
		if children[i], err = e.child(g, name, path); err != nil {
			return symbol{}, err
		}
	}
	attributes, err := e.attributes(g.Attributes)
	if err != nil {
		return symbol{}, errorAt(path, err)
	}
	s := e.symbolTable(names, children)
	table := message{kind: messageSymbolTable, body: builder{}.u64(s.tree).u64(s.heap)}
	s.header = e.header(append(header{table}, attributes...))
	return s, nil
}

func (e *encoder) child(g *Group, name string, parent []string) (symbol, error) {
	if err := checkName(name); err != nil {
		return symbol{}, errorAt(parent, err)
	}
	path := slices.Concat(parent, []string{name})
	group, isGroup := g.Groups[name]
	dataset, isDataset := g.Datasets[name]
	switch {
	case len(path) > maxDepth:
		return symbol{}, tooDeep(path)
	case isGroup && isDataset:
		return symbol{}, errorAt(path, errors.New("a group and a dataset both have this name"))
	case isGroup:
		return e.group(group, path)
	}
	address, err := e.dataset(dataset)
	if err != nil {
		return symbol{}, errorAt(path, err)
	}
	return symbol{header: address}, nil
}

func (d *Dataset) check() error {
	switch {
	case d == nil:
		return errors.New("the dataset is nil")
	case !d.Type.valid():
		return fmt.Errorf("%v is not an element type", d.Type)
	case len(d.Shape) > maxRank:
		return fmt.Errorf("the shape has %d axes, more than %d", len(d.Shape), maxRank)
	}
	elementSize := cmp.Or(d.Type.Size(), stringValueSize)
	size, err := byteSize(d.Shape, elementSize)
	if err != nil {
		return err
	}
	count := 0
	if d.Type == String {
		size, count = 0, size/elementSize
	}
	if len(d.Data) != size || len(d.Strings) != count {
		return fmt.Errorf("%v of shape %v needs %d bytes and %d strings, but has %d and %d",
			d.Type, d.Shape, size, count, len(d.Data), len(d.Strings))
	}
	return checkBools(d.Type, d.Data)
}

func (e *encoder) dataset(d *Dataset) (uint64, error) {
	if err := d.check(); err != nil {
		return 0, err
	}
	data := builder(d.Data)
	if d.Type == String {
		data = make(builder, 0, stringValueSize*len(d.Strings))
	}
	for i, s := range d.Strings {
		var err error
		if data, err = e.appendString(data, s); err != nil {
			return 0, fmt.Errorf("index %d: %w", i, err)
		}
	}
	var attributes header
	if d.Type == BFloat16 {
		var err error
		if attributes, err = e.attributes(map[string]string{dtypeAttribute: BFloat16.String()}); err != nil {
			return 0, err
		}
	}
	// Version 2: allocate late, fill on allocation, with the default value.
	fill := builder{2, 2, 0, 1}.u32(0)
	layout := builder{3, layoutContiguous}.u64(undefined).size(len(data)).align()
	address := e.header(append(attributes,
		message{messageDataspace, 0, dataspace(d.Shape)},
		message{messageDatatype, flagConstant, datatypes[d.Type]},
		message{messageFillValue, flagConstant, fill},
		message{messageLayout, 0, layout}))
	if len(data) > 0 {
		e.arrays = append(e.arrays, array{data, len(e.meta) - len(layout) + 2})
	}
	return address, nil
}

func (e *encoder) header(h header) uint64 {
	size := 0
	for _, m := range h {
		size += 8 + len(m.body) + padding(len(m.body))
	}
	const version, linkCount = 1, 1
	address := e.here()
	e.meta = e.meta.bytes(version, 0).u16(len(h)).u32(linkCount).u32(size).align()
	for _, m := range h {
		e.meta = e.meta.u16(int(m.kind)).u16(len(m.body) + padding(len(m.body))).bytes(m.flags).align()
		e.meta = e.meta.bytes(m.body...).align()
	}
	return address
}

func (e *encoder) attributes(values map[string]string) (header, error) {
	if len(values) >= maxMessages {
		return nil, fmt.Errorf("there are %d attributes, more than %d", len(values), maxMessages-1)
	}
	var h header
	scalar := dataspace(nil)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		body := builder{1, 0}.u16(len(name) + 1).u16(len(datatypes[String])).u16(len(scalar))
		body = body.text(name).zeros(1).align().bytes(datatypes[String]...).align().bytes(scalar...)
		err := checkAttributeName(name)
		if err == nil {
			body, err = e.appendString(body, values[name])
		}
		if err != nil {
			return nil, fmt.Errorf("attribute %.64q: %w", name, err)
		}
		h = append(h, message{kind: messageAttribute, body: body})
	}
	return h, nil
}

// appendString stores s in a global heap and appends a reference to it to b.
func (e *encoder) appendString(b builder, s string) (builder, error) {
	if strings.ContainsRune(s, 0) || len(s) > math.MaxInt32 {
		return nil, errors.New("a string must be under 2 GiB and hold no NUL byte")
	}
	heap, size := &e.heap, headerSize+len(s)+padding(len(s))
	if size > heap.end-heap.next {
		capacity := max(globalHeapSize, headerSize+size)
		heap.start, heap.count = len(e.meta), 0
		heap.next, heap.end = heap.start+headerSize, heap.start+capacity
		e.meta = e.meta.text("GCOL\x01").align().size(capacity).zeros(capacity - headerSize)
	}
	heap.count++
	// These appends fill the heap's free space in place.
	free := e.meta[heap.next:heap.next:heap.end].u16(heap.count).align().size(len(s)).text(s).align()
	heap.next += size
	if left := heap.end - heap.next; left >= headerSize {
		free.u64(0).size(left) // object 0 stands for the rest
	}
	return b.u32(len(s)).size(heap.start).u32(heap.count), nil
}
