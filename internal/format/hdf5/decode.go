package hdf5

import (
	"bytes"
	"errors"
	"fmt"
)

const saveWithDefaults = "save the file with h5py's default libver and track_order"

// Decode parses a whole HDF5 file and returns its root group. The datasets' Data
// may alias file, which Decode never changes.
func Decode(file []byte) (*Group, error) {
	contents, rootAddress, err := parseSuperblock(file)
	if err != nil {
		return nil, err
	}
	d := &decoder{
		file: contents, unclaimed: uint64(len(contents)), textLeft: len(contents),
		claimed: map[uint64]bool{}, heaps: map[uint64]globalHeap{},
	}
	root, _, err := d.object(rootAddress, nil)
	if err == nil && root == nil {
		err = errorAt(nil, errors.New("the file is damaged: its root is not a group"))
	}
	return root, err
}

// parseSuperblock returns the part of the file that addresses refer to, and the
// root group's address.
func parseSuperblock(file []byte) (contents []byte, root uint64, err error) {
	start := 0
	// A user block of 512, 1024, 2048 ... bytes may come first.
	for !bytes.HasPrefix(file[start:], []byte(signature)) {
		if start = max(512, 2*start); start >= len(file) {
			return nil, 0, fmt.Errorf("not an HDF5 file: its %d bytes start with %q", len(file), file[:min(len(file), len(signature))])
		}
	}
	contents = file[start:]
	c := cursor{rest: contents[len(signature):]}
	version := c.u8()
	if version > 1 {
		return nil, 0, fmt.Errorf("HDF5 superblock: %w", unsupported("version %d; %s", version, saveWithDefaults))
	}
	c.take(4) // versions of other structures, all fixed
	addressSize, lengthSize := c.u8(), c.u8()
	if c.err == nil && (addressSize != 8 || lengthSize != 8) {
		return nil, 0, fmt.Errorf("HDF5 superblock: %w", unsupported("%d-byte addresses and %d-byte lengths, in place of 8", addressSize, lengthSize))
	}
	c.take(9 + 4*version) // B-tree capacities and flags
	base, _, end, driver := c.u64(), c.u64(), c.u64(), c.u64()
	_, root = c.u64(), c.u64()
	switch {
	case c.err != nil:
		return nil, 0, fmt.Errorf("the HDF5 file is truncated: it ends in its superblock, after %d bytes", len(file))
	case driver != undefined:
		return nil, 0, fmt.Errorf("HDF5 superblock: %w", unsupported("a file split into several by its driver"))
	case end < base:
		return nil, 0, fmt.Errorf("the HDF5 file is damaged: it ends at %d, before its start at %d", end, base)
	case end-base > uint64(len(contents)):
		return nil, 0, fmt.Errorf("the HDF5 file is truncated: it has %d of %d bytes", len(contents), end-base)
	}
	return contents[:end-base], root, nil
}

type decoder struct {
	file      []byte
	claimed   map[uint64]bool // where the parts read so far start
	unclaimed uint64          // the file's size less the sizes of those parts
	textLeft  int             // the file's size less the names and strings copied
	heaps     map[uint64]globalHeap
}

// claim is the only way to the file's bytes. In a sound file parts neither repeat
// nor overlap, so holding a file to that bounds all the work that it can cause.
func (d *decoder) claim(what string, address, size uint64) *cursor {
	c := &cursor{what: what}
	switch end := uint64(len(d.file)); {
	case size == 0:
	case address > end || size > end-address:
		c.err = c.damaged("of %d bytes at %d lies beyond the end at %d", size, address, end)
	case d.claimed[address]:
		c.err = c.damaged("at %d is referred to twice", address)
	case size > d.unclaimed:
		c.err = c.damaged("at %d and earlier parts overlap", address)
	default:
		d.claimed[address] = true
		d.unclaimed -= size
		c.rest = d.file[address : address+size : address+size]
	}
	return c
}

// text copies a name or string out of a heap, where many could share their bytes.
func (d *decoder) text(b []byte) (string, error) {
	if d.textLeft -= len(b); d.textLeft < 0 {
		return "", errors.New("the file is damaged: its names and strings together are larger than it is")
	}
	return string(b), nil
}

// object reads a dataset, or a group and all below it.
func (d *decoder) object(address uint64, path []string) (*Group, *Dataset, error) {
	if len(path) > maxDepth {
		return nil, nil, tooDeep(path)
	}
	h, err := d.header(address)
	if err != nil {
		return nil, nil, errorAt(path, err)
	}
	attributes, err := d.attributes(h)
	if err != nil {
		return nil, nil, errorAt(path, err)
	}
	if h.find(messageLayout) != nil {
		dataset, err := d.dataset(h, attributes)
		if err != nil {
			return nil, nil, errorAt(path, err)
		}
		return nil, dataset, nil
	}
	links, err := d.links(h)
	if err != nil {
		return nil, nil, errorAt(path, err)
	}
	g := &Group{Attributes: attributes}
	for _, l := range links {
		if err := d.follow(g, l, append(path, l.name)); err != nil {
			return nil, nil, err
		}
	}
	return g, nil, nil
}

// follow adds the object that l leads to, at path, to g.
func (d *decoder) follow(g *Group, l link, path []string) error {
	switch err := checkName(l.name); {
	case err != nil:
		return errorAt(path[:len(path)-1], err)
	case g.Groups[l.name] != nil || g.Datasets[l.name] != nil:
		return errorAt(path, errors.New("the file is damaged: two objects have this name"))
	case l.symbolic:
		return errorAt(path, unsupported("a soft or external link"))
	case d.claimed[l.address]:
		return errorAt(path, unsupported("a second hard link to one object, or a cycle"))
	}
	child, dataset, err := d.object(l.address, path)
	if child != nil {
		put(&g.Groups, l.name, child)
	} else if dataset != nil {
		g.Set(l.name, dataset)
	}
	return err
}

// A header is the messages that describe an object.
type header []message

func (h header) find(kind uint16) *message {
	for i := range h {
		if h[i].kind == kind {
			return &h[i]
		}
	}
	return nil
}

func (d *decoder) header(address uint64) (header, error) {
	prefix := d.claim("object header", address, headerSize)
	if bytes.HasPrefix(prefix.rest, []byte("OHDR")) {
		return nil, unsupported("a version 2 object header; %s", saveWithDefaults)
	}
	prefix.expect("\x01\x00")
	prefix.take(6) // counts of messages and links
	size := prefix.u32()
	if prefix.err != nil {
		return nil, prefix.err
	}
	var h header
	blocks := []*cursor{d.claim("object header", address+headerSize, size)}
	for count := 0; len(blocks) > 0; blocks = blocks[1:] {
		c := blocks[0]
		for len(c.rest) > 0 {
			if count++; count > maxMessages {
				return nil, c.damaged("has more than %d messages", maxMessages)
			}
			kind, size, flags, _ := c.u16(), c.u16(), c.u8(), c.take(3)
			switch body := c.take(size); kind {
			case messageNil:
			case messageContinuation:
				next := cursor{what: "continuation message", rest: body}
				address, size := next.u64(), next.u64()
				if next.err != nil {
					return nil, next.err
				}
				blocks = append(blocks, d.claim("continuation of the object header", address, size))
			default:
				h = append(h, message{uint16(kind), uint8(flags), body})
			}
		}
		if c.err != nil {
			return nil, c.err
		}
	}
	return h, nil
}
