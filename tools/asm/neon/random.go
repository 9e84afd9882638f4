package main

import "github.com/argali-ml/argali/tools/asm/neon/a64"

// uniform gives the same bits as its portable twin.
func uniform() {
	function("uniform", "dst []float32, counter, key uint32", func() {
		everywhere := func(name string) value {
			all := registers(1)
			a64.DUP(all[0], a64.Result("MOVWU", a64.Argument(name)))
			return all
		}
		dst, key, counter := base("dst"), everywhere("key"), everywhere("counter")
		cover(length("dst"), wideThenNarrow, func(s strip) {
			var places value
			for i := range uint32(len(s)) {
				places = append(places, a64.Constant(a64.Words{lanes * i, lanes*i + 1, lanes*i + 2, lanes*i + 3}))
			}
			x := apply(a64.ADD, counter, places)
			counter.update(a64.ADD, word(uint32(s.floats())))
			x.mix(17).update(a64.MUL, word(0xed5ad4bb)).update(a64.EOR, key)
			x.mix(11).update(a64.MUL, word(0xac4c1b51))
			x.mix(15).update(a64.MUL, word(0x31848bab))
			x.mix(14).update(a64.USHR(32-fractionBits)).update(a64.ORR, number(1))
			s.store(x.update(a64.FSUB, number(1-0x1p-24)), dst)
			s.pass(dst)
		})
	})
}

// mix is v ^= v >> bits.
func (v value) mix(bits int) value { return v.update(a64.EOR, apply(a64.USHR(bits), v)) }
