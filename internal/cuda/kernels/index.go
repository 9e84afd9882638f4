package kernels

import "github.com/argali-ml/argali/internal/prim"

const (
	// MaxPieces is the most pieces that one launch of [Copies] takes.
	MaxPieces = 32
	// copyBlockBytes is a block's share of a piece, which gets at most copyBlocks of them.
	copyBlockBytes, copyBlocks = 16 * Threads, 1024
	// span is how many updates of one row SpanSums adds up.
	span = 128
)

// Piece is so many dense Bytes, which go into rows of Row bytes that start Pitch bytes apart.
type Piece struct{ Bytes, Row, Pitch int }

// Copies copies pieces, none empty, that do not overlap. If guarded, it does nothing after a fault. It
// takes the address of the fault record, then each piece's destination and source.
func Copies(pieces []Piece, guarded bool) Launch {
	var sizes []int
	blocks := 0
	for _, p := range pieces {
		sizes, blocks = append(sizes, p.Bytes, p.Row, p.Pitch), max(blocks, min(copyBlocks, ceilDiv(p.Bytes, copyBlockBytes)))
	}
	return Launch{instance("Copies", len(pieces), guarded), blocks * len(pieces), append(sizes, blocks)}
}

// Iota takes the address of the result.
func Iota(count int) Launch { return each("Iota", count) }

// Random takes the addresses of the key and the result.
func Random(op prim.Random) Launch {
	perRow := 0
	if op.PerRow {
		perRow = 1
	}
	return each("Random", op.Shape.Size(), int(op.Stream), perRow)
}

// Lookup is Count indices into the middle axis of a table of shape (Outer, Length, Width).
type Lookup struct {
	Outer, Length, Width, Count int
	Index                       prim.DType
}

// Gather takes the addresses of the table, the indices and the result.
func (l Lookup) Gather(dtype prim.DType) Launch {
	results := l.Outer * l.Count * l.Width
	return each(instance("Gather", Bits(dtype), TypeOf(l.Index), indexType(results)), results, l.Length, l.Count, l.Width)
}

// MaxScatter bounds the Length and the Count of a ScatterAdd, which packs an index and its place into a word.
const MaxScatter = 1<<32 - 1

// Sort returns the launches that make the sorted keys of a ScatterAdd, 8 bytes for each index. Each
// takes the address of what the one before wrote, or of the indices, and that of its result.
func (l Lookup) Sort() []Launch {
	launches := []Launch{each(instance("SortBlocks", TypeOf(l.Index)), l.Count, l.Length)}
	for sorted := Threads; sorted < l.Count; sorted *= 2 {
		launches = append(launches, each("Merge", l.Count, sorted))
	}
	return launches
}

// SpanSums takes the addresses of the updates, the keys and its result, which has so many bytes.
func (l Lookup) SpanSums() (_ Launch, bytes int) {
	results := l.Outer * (l.Count / span) * l.Width
	return each("SpanSums", results, l.Count, l.Width), 4 * results
}

// ScatterAdd takes the addresses of the updates, the keys, the sums of spans and the table.
func (l Lookup) ScatterAdd() Launch {
	results := l.Outer * l.Length * l.Width
	return each(instance("ScatterAdd", indexType(results)), results, l.Length, l.Count, l.Width)
}

// Elsewhere is the site in a fault record when the fault is another replica's.
const Elsewhere = -1

// Confess sets a flag to 1 after a fault, and else to 0. It takes the addresses of the fault record and the flag.
func Confess(flag prim.DType) Launch {
	return Launch{Code: instance("Confess", TypeOf(flag)), Blocks: 1}
}

// Heed records a fault [Elsewhere] if a sum of flags is not 0, unless there is one. It takes what [Confess] does.
func Heed(flag prim.DType) Launch {
	return Launch{Code: instance("Heed", TypeOf(flag)), Blocks: 1, Sizes: []int{Elsewhere}}
}
