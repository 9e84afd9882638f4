package main

import "github.com/mmcloughlin/avo/build"

// uniform follows its portable twin step by step.
func uniform() {
	function("uniform", "dst []float32, counter, key uint32", func() {
		dst, key := base("dst"), broadcastWord("key")
		counter := addInts(broadcastWord("counter"), value{laneNumbers()})
		strips(length("dst"), []int{4, 1}, func(s strip) {
			x := make(value, s.vectors)
			for i := range x {
				x[i] = counter.copies(1)[0]
				instruction(build.VPADDD).into(counter, counter, bits(uint32(lanes)))
			}
			x = xor(mulInts(xorShift(x, 17), bits(0xed5ad4bb)), key)
			x = mulInts(xorShift(x, 11), bits(0xac4c1b51))
			x = xorShift(mulInts(xorShift(x, 15), bits(0x31848bab)), 14)
			s.store(sub(or(shift(build.VPSRLD, x, 32-mantissaBits), number(1)), number(1-0x1p-24)), at(dst))
			s.advance(dst)
		})
	})
}

func xorShift(x value, count uint8) value { return xor(x, shift(build.VPSRLD, x, count)) }

func broadcastWord(name string) value {
	all := fresh(1)
	build.VMOVD(build.Load(build.Param(name), build.GP32()), low(all[0]))
	build.VPBROADCASTD(low(all[0]), all[0])
	return all
}
