package product

import "github.com/argali-ml/argali/internal/prim"

// dots is a product of a matrix and a few vectors that all lie along the depth. It fills its
// registers along the depth too, where a gemm would have to transpose or to leave lanes empty.
type dots struct {
	// Each of the entries has so many vectors, and a matrix of length rows.
	entries, vectors, length, depth int
	// matrixIsA says that the result is one column. Otherwise each vector gives a row of it.
	matrixIsA bool
	rows      cut
	// taskCycles and cycles are as in division.
	taskCycles, cycles float64
}

// planDots returns nil if a product does not have that form.
func planDots(op prim.MatMul, size sides, entries, threads int) *dots {
	d := &dots{entries: entries, vectors: size.rows, length: size.columns, depth: size.depth}
	if size.columns == 1 {
		d.vectors, d.length, d.matrixIsA = 1, size.rows, true
	}
	if op.TransposeA || !op.TransposeB && !d.matrixIsA || d.length < vectorWidth || d.vectors > dotVectors {
		return nil
	}
	d.rows = cut{d.length, panelWidth, min(ceilDiv(threads, entries), ceilDiv(d.length, panelWidth))}
	d.taskCycles = callCycles + float64(d.rows.largest()*d.vectors)*(float64(d.depth)*dotCycles+dotEndCycles)
	d.cycles = finish(entries*d.rows.parts, threads, d.taskCycles)
	return d
}

func (d *dots) kernel(j job) func() {
	return spread(j.Workspace, d.entries*d.rows.parts, d.taskCycles, func(_, task int) {
		o, entry, rows := j.operands(), task/d.rows.parts, d.rows.span(task%d.rows.parts)
		if d.matrixIsA {
			o.a, o.b = o.b, o.a
		}
		o.skip(entry*d.vectors*d.depth, entry*d.length*d.depth, entry*d.vectors*d.length)
		var starts [dotVectors]int
		for v := range starts {
			starts[v] = v * d.length
		}
		k := block{c: o.c, cRows: starts[:], gate: o.gate, relu: o.relu, ceiling: o.ceiling}
		var bias float32
		if !d.matrixIsA {
			k.bias = o.bias
		} else if o.bias != nil {
			bias = o.bias[0]
		}
		for row := rows.start; row < rows.stop; row += vectorWidth {
			// The last rows are computed with some before them, to make a whole vector.
			first := min(row, d.length-vectorWidth)
			for v := range d.vectors {
				sums := [vectorWidth]float32{bias, bias, bias, bias, bias, bias, bias, bias}
				for p := 0; p < d.depth; p += blockFloats {
					addDots(&sums, o.b[first*d.depth+p:], o.a[v*d.depth:][p:min(p+blockFloats, d.depth)], d.depth)
				}
				k.store(v, row, sums[row-first:])
			}
		}
	})
}

// addDotsPortable adds to each sum the product of the vector and a row of the matrix.
func addDotsPortable(sums *[vectorWidth]float32, matrix, vector []float32, stride int) {
	for i := 0; i < len(sums); i += strip {
		row := func(n int) []float32 { return matrix[(i+n)*stride:][:len(vector)] }
		r0, r1, r2, r3 := row(0), row(1), row(2), row(3)
		var s0, s1, s2, s3 float32
		for p, x := range vector {
			s0, s1, s2, s3 = s0+x*r0[p], s1+x*r1[p], s2+x*r2[p], s3+x*r3[p]
		}
		sums[i], sums[i+1], sums[i+2], sums[i+3] = sums[i]+s0, sums[i+1]+s1, sums[i+2]+s2, sums[i+3]+s3
	}
}
