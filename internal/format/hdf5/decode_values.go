package hdf5

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
)

func (d *decoder) dataset(h header, attributes map[string]string) (*Dataset, error) {
	typeMessage, spaceMessage := h.find(messageDatatype), h.find(messageDataspace)
	switch {
	case typeMessage == nil || spaceMessage == nil:
		return nil, errors.New("the file is damaged: the dataset has no datatype or no dataspace")
	case (typeMessage.flags|spaceMessage.flags)&flagShared != 0:
		return nil, unsupported("a named or shared datatype or dataspace")
	case h.find(messageFilters) != nil:
		return nil, unsupported("compressed or filtered data; `h5repack -f NONE -l CONTI` converts it")
	case h.find(messageExternal) != nil:
		return nil, unsupported("data kept in an external file")
	}
	t, err := parseDatatype(typeMessage.body)
	if err != nil {
		return nil, err
	}
	if t.opaque && attributes[dtypeAttribute] != BFloat16.String() {
		return nil, unsupported(`opaque elements without the attribute dtype="bfloat16"`)
	}
	shape, err := parseDataspace(spaceMessage.body)
	if err != nil {
		return nil, err
	}
	size, err := byteSize(shape, t.size)
	if err != nil {
		return nil, err
	}
	data, err := d.storage(h.find(messageLayout).body, uint64(size))
	if err != nil {
		return nil, err
	}
	dataset := &Dataset{Type: t.element, Shape: shape}
	if t.element == String {
		dataset.Strings, err = d.strings(t, data)
		return dataset, err
	}
	if t.bigEndian {
		data = slices.Clone(data)
		for element := range slices.Chunk(data, t.size) {
			slices.Reverse(element)
		}
	}
	dataset.Data = data
	return dataset, checkBools(t.element, data)
}

// storage returns the size bytes that a layout message holds or points to.
func (d *decoder) storage(layout []byte, size uint64) ([]byte, error) {
	c := &cursor{what: "data layout", rest: layout}
	version, class := c.u8(), c.u8()
	var stored uint64
	switch {
	case c.err != nil:
	case class == layoutVirtual && version >= 4:
		return nil, unsupported("a virtual dataset")
	case version != 3 && version != 4:
		return nil, unsupported("data layout version %d", version)
	case class == layoutChunked:
		return nil, unsupported("chunked data; `h5repack -l CONTI` converts it")
	case class == layoutCompact:
		stored = c.u16()
	case class == layoutContiguous:
		address := c.u64()
		if stored = c.u64(); c.err != nil {
			break
		}
		if address == undefined && size > 0 {
			return nil, unsupported("a dataset whose %d bytes were never written", size)
		}
		c = d.claim("data", address, stored)
	default:
		return nil, c.damaged("has the unknown class %d", class)
	}
	if stored != size {
		return nil, c.damaged("has %d bytes, but the shape and type need %d", stored, size)
	}
	data := c.take(size)
	return data, c.err
}

func (d *decoder) attributes(h header) (map[string]string, error) {
	var attributes map[string]string
	for _, m := range h {
		if m.kind != messageAttribute {
			continue
		}
		if m.flags&flagShared != 0 {
			return nil, unsupported("a shared attribute")
		}
		name, value, err := d.attribute(m.body)
		if err != nil {
			return nil, fmt.Errorf("attribute %.64q: %w", name, err)
		}
		if value != nil {
			put(&attributes, name, value[0])
		}
	}
	return attributes, nil
}

// attribute returns an attribute's one string, or nil if it holds something else.
func (d *decoder) attribute(body []byte) (name string, value []string, err error) {
	c := cursor{what: "attribute", rest: body}
	version, sharedParts, nameSize, typeSize, spaceSize := c.u8(), c.u8(), c.u16(), c.u16(), c.u16()
	field := c.take
	switch version {
	case 1:
		field, sharedParts = c.padded, 0
	case 2:
	case 3:
		c.take(1) // the name's character set
	default:
		return "", nil, c.damaged("has version %d, not 1 to 3", version)
	}
	name = string(beforeNUL(field(nameSize)))
	typeBody, spaceBody := field(typeSize), field(spaceSize)
	if c.err != nil || sharedParts != 0 {
		return name, nil, c.err
	}
	if err := checkAttributeName(name); err != nil {
		return name, nil, err
	}
	t, err := parseDatatype(typeBody)
	if errors.As(err, new(unsupportedError)) {
		return name, nil, nil
	}
	if err != nil || t.element != String {
		return name, nil, err
	}
	shape, err := parseDataspace(spaceBody)
	if err != nil || len(shape) > 0 {
		return name, nil, err
	}
	data := c.take(uint64(t.size))
	if c.err != nil {
		return name, nil, c.err
	}
	value, err = d.strings(t, data)
	return name, value, err
}

func (d *decoder) strings(t datatype, data []byte) ([]string, error) {
	values := make([]string, 0, len(data)/t.size)
	for element := range slices.Chunk(data, t.size) {
		var err error
		switch {
		case t.variable:
			element, err = d.heapString(element)
		case t.padding == padNUL:
			element = bytes.TrimRight(element, "\x00")
		case t.padding == padSpace:
			element = bytes.TrimRight(element, " ")
		default:
			element = beforeNUL(element)
		}
		if err != nil {
			return nil, err
		}
		value, err := d.text(element)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}

// A globalHeap holds variable-length strings by index.
type globalHeap map[uint64][]byte

func (d *decoder) heapString(reference []byte) ([]byte, error) {
	c := cursor{what: "string", rest: reference}
	length, address, index := c.u32(), c.u64(), c.u32()
	if length == 0 {
		return nil, nil
	}
	heap, err := d.globalHeap(address)
	if err != nil {
		return nil, err
	}
	if uint64(len(heap[index])) != length {
		return nil, c.damaged("of %d bytes is not in the global heap at %d", length, address)
	}
	return beforeNUL(heap[index]), nil
}

func (d *decoder) globalHeap(address uint64) (globalHeap, error) {
	if heap, ok := d.heaps[address]; ok {
		return heap, nil
	}
	c := d.claim("global heap", address, headerSize)
	c.expect("GCOL\x01")
	_, size := c.take(3), c.u64()
	if c.err != nil || size < headerSize {
		return nil, c.damaged("at %d has only %d bytes", address, size)
	}
	heap := globalHeap{}
	c = d.claim("global heap", address+headerSize, size-headerSize)
	for len(c.rest) >= headerSize {
		index, _, size := c.u16(), c.take(6), c.u64()
		if index == 0 { // free space, to the end
			break
		}
		heap[index] = c.padded(size)
	}
	d.heaps[address] = heap
	return heap, c.err
}
