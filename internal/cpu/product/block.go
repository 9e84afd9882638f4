package product

// block is one call of the micro-kernel. For each i < len(aRows) and j < columns, it stores
//
//	sum over p of a[aRows[i]+aColumns[p]] * b[j/panelWidth*bPanel + p*bStride + j%panelWidth]
//
// into c[cRows[i]+j]. Rows of c may overlap if they are accumulated with no relu and no gate.
//
// A port to another instruction set provides run, packRows, packColumns and addDots. The assembly
// reads the fields by name, which is why operands is not embedded.
type block struct {
	a, b, c, bias, gate      []float32
	aRows, aColumns, cRows   []int
	columns, bStride, bPanel int
	// aStep, unless it is 0, promises that aColumns[p] is p*aStep and that bStride is panelWidth.
	aStep int
	// aStride, unless it is 0, is the distance between the rows of A, by which later ones are prefetched.
	aStride int
	// AVX2 asks for the memory at the address ahead, which need not exist, and
	// moves that on by aheadPace bytes every paceSteps steps of a tile of four rows or more.
	ahead     uintptr
	aheadPace int
	// ceiling, unless it is 0, is the most that relu gives.
	ceiling          float32
	accumulate, relu bool
	// lanes gives each column its own A, by adding j to the index into a. That is a depthwise product.
	lanes bool
}

// strip is the number of columns that the portable kernels keep in registers.
const strip = 4

func (k *block) runPortable() {
	whole := k.columns - k.columns%strip
	for i := 0; i < len(k.aRows); i += 2 {
		// An odd last row is computed twice and stored once.
		next := min(i+1, len(k.aRows)-1)
		for j := 0; j < whole; j += strip {
			var upper, lower [strip]float32
			if k.lanes {
				k.lanesStrip(&upper, k.aRows[i]+j, k.startOfB(j))
				k.lanesStrip(&lower, k.aRows[next]+j, k.startOfB(j))
			} else {
				k.denseStrips(&upper, &lower, k.aRows[i], k.aRows[next], k.startOfB(j))
			}
			k.store(i, j, upper[:])
			if next > i {
				k.store(next, j, lower[:])
			}
		}
	}
	for i, row := range k.aRows {
		var sums [strip]float32
		for j := whole; j < k.columns; j++ {
			sums[j-whole] = k.dot(row, j)
		}
		k.store(i, whole, sums[:k.columns-whole])
	}
}

func (k *block) startOfB(column int) int { return column/panelWidth*k.bPanel + column%panelWidth }

func (k *block) denseStrips(upper, lower *[strip]float32, upperRow, lowerRow, at int) {
	var u0, u1, u2, u3, l0, l1, l2, l3 float32
	a, b, stride := k.a, k.b, k.bStride
	for _, offset := range k.aColumns {
		u, l, y := a[upperRow+offset], a[lowerRow+offset], b[at:at+strip:at+strip]
		u0, l0 = u0+u*y[0], l0+l*y[0]
		u1, l1 = u1+u*y[1], l1+l*y[1]
		u2, l2 = u2+u*y[2], l2+l*y[2]
		u3, l3 = u3+u*y[3], l3+l*y[3]
		at += stride
	}
	*upper, *lower = [strip]float32{u0, u1, u2, u3}, [strip]float32{l0, l1, l2, l3}
}

func (k *block) lanesStrip(sums *[strip]float32, row, at int) {
	var s0, s1, s2, s3 float32
	a, b, stride := k.a, k.b, k.bStride
	for _, offset := range k.aColumns {
		offset += row
		x, y := a[offset:offset+strip:offset+strip], b[at:at+strip:at+strip]
		s0, s1, s2, s3 = s0+x[0]*y[0], s1+x[1]*y[1], s2+x[2]*y[2], s3+x[3]*y[3]
		at += stride
	}
	*sums = [strip]float32{s0, s1, s2, s3}
}

func (k *block) dot(row, column int) (sum float32) {
	if k.lanes {
		row += column
	}
	at := k.startOfB(column)
	for p, offset := range k.aColumns {
		sum += k.a[row+offset] * k.b[at+p*k.bStride]
	}
	return sum
}

func (k *block) store(row, column int, sums []float32) {
	at := k.cRows[row] + column
	for j, sum := range sums {
		if k.bias != nil {
			sum += k.bias[column+j]
		}
		if k.accumulate {
			sum += k.c[at+j]
		}
		if k.relu {
			if sum = max(sum, 0); k.ceiling != 0 {
				sum = min(sum, k.ceiling)
			}
		}
		if k.gate != nil && !(k.gate[at+j] > 0) {
			sum = 0
		}
		k.c[at+j] = sum
	}
}

// packRowsPortable copies src[p*stride+j] to dst[j/panelWidth*panel + p*panelWidth + j%panelWidth].
func packRowsPortable(dst, src []float32, panel, stride, depth, columns int) {
	for p := range depth {
		row := src[p*stride:][:columns]
		for j := 0; j < columns; j += panelWidth {
			copy(dst[j/panelWidth*panel+p*panelWidth:][:panelWidth], row[j:])
		}
	}
}

// packColumnsPortable is packRowsPortable for a transposed source: it reads src[j*stride+p].
func packColumnsPortable(dst, src []float32, panel, stride, depth, columns int) {
	for j := range columns {
		column := dst[j/panelWidth*panel+j%panelWidth:]
		for p, value := range src[j*stride:][:depth] {
			column[p*panelWidth] = value
		}
	}
}
