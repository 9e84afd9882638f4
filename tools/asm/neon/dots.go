package main

import "github.com/argali-ml/argali/tools/asm/neon/a64"

// addDots keeps two vectors of sums for each of its eight rows.
func addDots() {
	const count, parts = 8, 2
	function("addDots", "sums *[8]float32, matrix, vector []float32, stride int", func() {
		vector, stride := base("vector"), inBytes(argument("stride"))
		rows, sums := []a64.General{base("matrix")}, []value{zeros(parts)}
		for i := range count - 1 {
			rows, sums = append(rows, a64.Result("ADD", stride, rows[i])), append(sums, zeros(parts))
		}
		cover(length("vector"), []int{parts, 1}, func(s strip) {
			factor := s.load(vector)
			for i, row := range rows {
				sums[i][:len(s)].set(a64.FMLA, factor, s.load(row))
			}
			s.pass(vector)
			s.pass(rows...)
		})
		var totals value
		for _, sum := range sums {
			totals = append(totals, sum[:1].update(a64.FADD, sum[1:])...)
		}
		totals = pairwise(a64.FADDP, pairwise(a64.FADDP, totals))
		result, all := argument("sums"), vectors(len(totals))
		all.store(totals.update(a64.FADD, all.load(result)), result)
	})
}
