package product

// span is the indices from start up to stop.
type span struct{ start, stop int }

func upTo(stop int) span { return span{0, stop} }

// offsets says where the rows or the columns of a matrix start. If they are a stride apart, the
// table covers only one block of them. Otherwise the stride is 0 and the table covers all.
type offsets struct {
	table  []int
	stride int
}

func strided(count, stride int) offsets { return offsets{multiples(count, stride), stride} }

func multiples(count, stride int) []int {
	table := make([]int, count)
	for i := range table {
		table[i] = i * stride
	}
	return table
}

// slice returns a table of count offsets from start on, and the base to which they are relative.
func (o *offsets) slice(start, count int) (base int, table []int) {
	if o.stride == 0 {
		return 0, o.table[start : start+count]
	}
	return start * o.stride, o.table[:count]
}

// layout says where the elements of B lie. One of the two strides is 1.
type layout struct {
	rowStride, columnStride int
	// If runs is not nil, the rows come in runs of runLength, which start at these offsets.
	runs      []int
	runLength int
	// packedDepth is not 0 if B is packed already, into panels of so many rows.
	packedDepth int
	// distant says that a packed B is not expected in the cache, so that each block asks for the next.
	distant bool
}

// pack copies a block of b into panels that lie one after another.
func (l *layout) pack(dst, b []float32, depth, columns span) {
	panel, width := (depth.stop-depth.start)*panelWidth, columns.stop-columns.start
	for p := depth.start; p < depth.stop; {
		at, count := p*l.rowStride, depth.stop-p
		if l.runs != nil {
			within := p % l.runLength
			at, count = l.runs[p/l.runLength]+within*l.rowStride, min(count, l.runLength-within)
		}
		dst, src := dst[(p-depth.start)*panelWidth:], b[at+columns.start*l.columnStride:]
		if l.columnStride == 1 {
			packRows(dst, src, panel, l.rowStride, count, width)
		} else {
			packColumns(dst, src, panel, l.columnStride, count, width)
		}
		p += count
	}
}

// gemm is a matrix product on one thread: where its elements lie, and how it is cut into blocks.
type gemm struct {
	aRows, aColumns, cRows offsets
	b                      layout
	// lanes is as in block. stridedA says that A's neighbours in memory are along a column.
	lanes, stridedA bool

	depthBlock, columnBlock int
	packB                   bool
	// packedA is not nil if blocks of A are packed. aRows and aColumns then describe a packed block.
	packedA *layout
}

// sides is the size of a product: A is rows by depth, and B is depth by columns.
type sides struct{ rows, columns, depth int }

// plan chooses the blocks for products of up to the given size.
func (g *gemm) plan(size sides) {
	limit := depthBlock
	if g.stridedA {
		limit = stridedDepthBlock
	}
	switch {
	case g.b.packedDepth > 0:
	case g.b.columnStride != 1 || g.b.runs != nil:
		g.packB = true
	case g.lanes:
		limit = lanesDepthBlock
	case g.b.rowStride <= narrowStride || size.depth*g.b.rowStride <= residentFloats:
	case size.rows <= fewRows:
		limit = max(streamedDepthBlock, min(limit, residentFloats/g.b.rowStride))
	default:
		g.packB = true
	}
	g.depthBlock = evenly(size.depth, limit)
	panels := blockFloats / panelWidth / max(g.depthBlock, streamedDepthBlock)
	if g.b.distant && fetchesAhead && size.rows*size.depth <= smallAFloats {
		panels = max(1, distantBlockFloats/panelWidth/size.depth)
	}
	g.columnBlock = evenly(ceilDiv(size.columns, panelWidth), panels) * panelWidth
}

// packA has a transposed A, whose rows in memory are stride apart, packed as a B is.
func (g *gemm) packA(stride int) {
	g.packedA = &layout{rowStride: stride, columnStride: 1}
	g.aColumns = strided(g.depthBlock, panelWidth)
	g.aRows = offsets{table: make([]int, rowBlock)}
	for i := range g.aRows.table {
		g.aRows.table[i] = i/panelWidth*g.depthBlock*panelWidth + i%panelWidth
	}
}

// scratch returns the number of floats that multiply needs.
func (g *gemm) scratch() (floats int) {
	if g.packB {
		floats += g.depthBlock * g.columnBlock
	}
	if g.packedA != nil {
		floats += g.depthBlock * rowBlock
	}
	return floats
}

// multiply computes some rows and columns of C, summing over part of the depth, which may be empty.
func (g *gemm) multiply(scratch []float32, o *operands, rows, columns, depth span) {
	k := block{lanes: g.lanes, aStride: g.aRows.stride, ceiling: o.ceiling}
	for j := columns.start; j < columns.stop; j += g.columnBlock {
		k.columns = min(g.columnBlock, columns.stop-j)
		g.fetchNextColumns(&k, o.b, j, rows)
		for p, final := depth.start, false; !final; p += g.depthBlock {
			steps := span{p, min(p+g.depthBlock, depth.stop)}
			final = steps.stop == depth.stop
			k.accumulate, k.relu, k.bias = o.accumulate || p > depth.start, o.relu && final, nil
			if final {
				k.bias = from(o.bias, j)
			}
			switch {
			case g.b.packedDepth > 0:
				k.b, k.bStride, k.bPanel = o.b[j*g.b.packedDepth+p*panelWidth:], panelWidth, g.b.packedDepth*panelWidth
			case g.packB:
				g.b.pack(scratch, o.b, steps, span{j, j + k.columns})
				g.fetchNextRows(&k, o.b, rows, span{steps.stop, depth.stop})
				k.b, k.bStride, k.bPanel = scratch, panelWidth, (steps.stop-p)*panelWidth
			default:
				k.b, k.bStride, k.bPanel = o.b[p*g.b.rowStride+j:], g.b.rowStride, panelWidth
			}
			if k.bStride == panelWidth {
				k.aStep = g.aColumns.stride
			}
			for i := rows.start; i < rows.stop; i += rowBlock {
				count := min(rowBlock, rows.stop-i)
				g.pointAtA(&k, scratch, o.a, span{i, i + count}, steps, j)
				var base int
				base, k.cRows = g.cRows.slice(i, count)
				k.c, k.gate = o.c[base+j:], nil
				if final {
					k.gate = from(o.gate, base+j)
				}
				k.run()
			}
		}
	}
}

func (g *gemm) pointAtA(k *block, scratch, a []float32, rows, depth span, column int) {
	height, steps := rows.stop-rows.start, depth.stop-depth.start
	if l := g.packedA; l != nil {
		k.a = scratch[g.scratch()-g.depthBlock*rowBlock:]
		k.aRows, k.aColumns = g.aRows.table[:height], g.aColumns.table[:steps]
		packRows(k.a, a[depth.start*l.rowStride+rows.start:], g.depthBlock*panelWidth, l.rowStride, steps, height)
		return
	}
	var rowBase, columnBase int
	rowBase, k.aRows = g.aRows.slice(rows.start, height)
	columnBase, k.aColumns = g.aColumns.slice(depth.start, steps)
	if g.lanes {
		columnBase += column
	}
	k.a = a[rowBase+columnBase:]
}
