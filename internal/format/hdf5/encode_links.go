package hdf5

import "slices"

// HDF5's default capacities. Nodes are written at full size, because the library
// reads them so and fills them in place.
const (
	leafCapacity = 8
	nodeCapacity = 32
	nodeSize     = treeHeaderSize + 16*nodeCapacity + 8
)

// A symbol is an entry of a symbol table.
type symbol struct {
	name       uint64 // an offset in the parent's local heap
	header     uint64
	tree, heap uint64 // a group's own table; zero for a dataset
}

func (b builder) symbol(s symbol) builder {
	cached := 0
	if s.tree != 0 {
		cached = cachedGroup
	}
	return b.u64(s.name).u64(s.header).u32(cached).u32(0).u64(s.tree).u64(s.heap)
}

// A subtree holds the names above its left neighbor's last, up to its own last.
type subtree struct{ address, lastName uint64 }

// symbolTable writes the heap and B-tree of a group whose children are sorted by name.
func (e *encoder) symbolTable(names []string, children []symbol) symbol {
	text := builder{}.zeros(8) // the empty name, which is the tree's first key
	for i, name := range names {
		children[i].name = uint64(len(text))
		text = text.text(name).zeros(1).align()
	}
	const noFreeBlock = 1
	heap := e.here()
	e.meta = e.meta.text("HEAP\x00").align().size(len(text)).u64(noFreeBlock).u64(heap + localHeapSize).bytes(text...)

	var row []subtree
	for leaf := range slices.Chunk(children, leafCapacity) {
		row = append(row, subtree{e.here(), leaf[len(leaf)-1].name})
		e.meta = e.meta.text("SNOD\x01\x00").u16(len(leaf))
		for _, s := range leaf {
			e.meta = e.meta.symbol(s)
		}
		e.meta = e.meta.zeros(symbolSize * (leafCapacity - len(leaf)))
	}
	for level := byte(0); level == 0 || len(row) > 1; level++ {
		row = e.treeLevel(level, row)
	}
	return symbol{tree: row[0].address, heap: heap}
}

// treeLevel writes the nodes above a row of subtrees: at least one, though empty.
func (e *encoder) treeLevel(level byte, below []subtree) []subtree {
	var row []subtree
	left, key := uint64(undefined), uint64(0)
	for len(row) == 0 || len(below) > 0 {
		address, right := e.here(), uint64(undefined)
		children := below[:min(len(below), nodeCapacity)]
		if below = below[len(children):]; len(below) > 0 {
			right = address + nodeSize
		}
		e.meta = e.meta.text("TREE\x00").bytes(level).u16(len(children)).u64(left).u64(right).u64(key)
		for _, child := range children {
			key = child.lastName
			e.meta = e.meta.u64(child.address).u64(key)
		}
		e.meta = e.meta.zeros(16 * (nodeCapacity - len(children)))
		row, left = append(row, subtree{address, key}), address
	}
	return row
}
