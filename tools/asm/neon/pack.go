package main

import "github.com/argali-ml/argali/tools/asm/neon/a64"

// packRows reads several rows side by side, so that each panel gets whole cache lines in a row.
func packRows() {
	function("packRows", "dst, src []float32, panel, stride, depth, columns int", func() {
		dst, src, depth := base("dst"), base("src"), argument("depth")
		panel, stride := inBytes(argument("panel")), inBytes(argument("stride"))
		for _, together := range []int{8, 1} {
			a64.CountDown(depth, together, func() {
				to, from := a64.Get(dst), a64.Get(src)
				cover(argument("columns"), []int{len(wholePanel), 1}, func(s strip) {
					row := a64.Get(from)
					for i := range together {
						s.storeAt(s.load(row), to, i*panelBytes)
						a64.Add(stride, row)
					}
					s.pass(from)
					if s.floats() == panelWidth {
						a64.Add(panel, to)
					} else {
						s.pass(to)
					}
				})
				a64.Add(a64.Result("MUL", a64.Get(a64.Imm(together)), stride), src)
				a64.Add(a64.Imm(together*panelBytes), dst)
			})
		}
	})
}
