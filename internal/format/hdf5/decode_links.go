package hdf5

import "bytes"

// A link is a group's entry for one child.
type link struct {
	name     string
	address  uint64
	symbolic bool
}

// links lists a group's children.
func (d *decoder) links(h header) ([]link, error) {
	if m := h.find(messageSymbolTable); m != nil {
		return d.symbolTable(m.body)
	}
	// h5py changes a group to link messages once a name in it is not ASCII.
	info := h.find(messageLinkInfo)
	if info == nil {
		return nil, unsupported("an object that is neither group nor dataset, such as a named datatype")
	}
	const tracksOrder = 1
	c := cursor{what: "link info message", rest: info.body}
	c.expect("\x00")
	if c.u8()&tracksOrder != 0 {
		c.take(8)
	}
	if fractalHeap := c.u64(); c.err != nil {
		return nil, c.err
	} else if fractalHeap != undefined {
		return nil, unsupported("dense link storage, which h5py uses for a large group with a name that is not ASCII")
	}
	var links []link
	for _, m := range h {
		if m.kind == messageLink {
			l, err := parseLink(m.body)
			if err != nil {
				return nil, err
			}
			links = append(links, l)
		}
	}
	return links, nil
}

func parseLink(body []byte) (link, error) {
	const lengthBits, hasOrder, hasKind, hasCharset = 0x03, 0x04, 0x08, 0x10
	c := cursor{what: "link message", rest: body}
	c.expect("\x01")
	flags := c.u8()
	l := link{symbolic: flags&hasKind != 0 && c.u8() != 0}
	if flags&hasOrder != 0 {
		c.take(8)
	}
	if flags&hasCharset != 0 {
		c.take(1)
	}
	l.name = string(c.take(c.number(1 << (flags & lengthBits))))
	if !l.symbolic {
		l.address = c.u64()
	}
	return l, c.err
}

func (d *decoder) symbolTable(body []byte) ([]link, error) {
	c := cursor{what: "symbol table message", rest: body}
	treeAddress, heapAddress := c.u64(), c.u64()
	if c.err != nil {
		return nil, c.err
	}
	heap := d.claim("local heap", heapAddress, localHeapSize)
	heap.expect("HEAP\x00")
	_, size, _, address := heap.take(3), heap.u64(), heap.u64(), heap.u64()
	if heap.err != nil {
		return nil, heap.err
	}
	names := d.claim("local heap", address, size)
	if names.err != nil {
		return nil, names.err
	}
	table := tableReader{decoder: d, names: names.rest}
	err := table.node(treeAddress, anyLevel)
	return table.links, err
}

const anyLevel = -1

// A tableReader collects the links under one group's B-tree.
type tableReader struct {
	*decoder
	names []byte
	links []link
}

func (t *tableReader) node(address uint64, wantLevel int) error {
	c := t.claim("B-tree node", address, treeHeaderSize)
	c.expect("TREE\x00")
	level, count := int(c.u8()), c.u16()
	if c.err != nil {
		return c.err
	}
	if wantLevel != anyLevel && level != wantLevel {
		return c.damaged("at %d has level %d, not %d", address, level, wantLevel)
	}
	c = t.claim("B-tree node", address+treeHeaderSize, 16*count)
	for len(c.rest) > 0 {
		if _, child := c.u64(), c.u64(); level > 0 {
			c.err = t.node(child, level-1)
		} else {
			c.err = t.leaf(child)
		}
		if c.err != nil {
			break
		}
	}
	return c.err
}

func (t *tableReader) leaf(address uint64) error {
	c := t.claim("symbol table node", address, leafHeaderSize)
	c.expect("SNOD\x01")
	_, count := c.u8(), c.u16()
	if c.err != nil {
		return c.err
	}
	c = t.claim("symbol table node", address+leafHeaderSize, symbolSize*count)
	for len(c.rest) > 0 {
		offset, child, cached, _ := c.u64(), c.u64(), c.u32(), c.take(20)
		tail := t.names[min(offset, uint64(len(t.names))):]
		length := bytes.IndexByte(tail[:min(len(tail), maxName+1)], 0)
		if length < 0 {
			return c.damaged("at %d has a name outside its heap or longer than %d bytes", address, maxName)
		}
		name, err := t.text(tail[:length])
		if err != nil {
			return err
		}
		t.links = append(t.links, link{name, child, cached == cachedSoftLink})
	}
	return c.err
}
