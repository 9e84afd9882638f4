package product

// Panels is the size of a right operand that is packed once for many products.
type Panels struct{ Depth, Columns int }

// PanelWidth is the number of columns in a panel.
const PanelWidth = panelWidth

// Floats returns the memory that the packed operand takes.
func (p Panels) Floats() int { return p.Depth * roundUp(p.Columns, panelWidth) }

// Pack fills dst from a matrix whose rows and columns are so far apart, one of them by 1. A
// smaller operand may be packed into the memory of a larger one.
func (p Panels) Pack(dst, b []float32, rowStride, columnStride int) {
	l := layout{rowStride: rowStride, columnStride: columnStride}
	l.pack(dst, b, upTo(p.Depth), upTo(p.Columns))
}

// Serial multiplies by packed operands on the calling thread, for kernels that divide their own work.
type Serial struct{ gemm gemm }

// NewSerial prepares products with panels of up to the given size, whose left operand has its rows
// and columns, and whose result its rows, so far apart.
func NewSerial(b Panels, aRowStride, aColumnStride, cRowStride int) *Serial {
	return newSerial(b, aRowStride, aColumnStride, cRowStride, false)
}

func newSerial(b Panels, aRowStride, aColumnStride, cRowStride int, distant bool) *Serial {
	g := gemm{aRows: strided(rowBlock, aRowStride), cRows: strided(rowBlock, cRowStride), stridedA: aColumnStride != 1}
	g.b = layout{packedDepth: b.Depth, distant: distant}
	g.plan(sides{rowBlock, b.Columns, b.Depth})
	g.aColumns = strided(g.depthBlock, aColumnStride)
	return &Serial{g}
}

// Multiply stores so many rows of a times b in c, or adds them to it. b has the given size.
func (s *Serial) Multiply(c, a, b []float32, rows int, size Panels, accumulate bool) {
	g := s.gemm
	g.b.packedDepth = size.Depth
	g.multiply(nil, &operands{a: a, b: b, c: c, accumulate: accumulate}, upTo(rows), upTo(size.Columns), upTo(size.Depth))
}
