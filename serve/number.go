package serve

import (
	"encoding/binary"
	"math"
	"strconv"
)

// decimal is digits × 10^exponent. If long is set, the digits did not fit, and only the text has the value.
type decimal struct {
	digits         uint64
	exponent       int
	negative, long bool
}

// decimal passes a JSON number, if one comes next. White space must have been passed.
func (s *scanner) decimal() (d decimal, ok bool) {
	text, at := s.text, s.at
	if d.negative = at < len(text) && text[at] == '-'; d.negative {
		at++
	}
	first := at
	for ; at < len(text) && text[at]-'0' <= 9; at++ {
		d.digits = 10*d.digits + uint64(text[at]-'0')
	}
	count := at - first
	if count == 0 || count > 1 && text[first] == '0' {
		return d, false
	}
	if at < len(text) && text[at] == '.' {
		at++
		point := at
		if count == 1 && d.digits == 0 {
			for at < len(text) && text[at] == '0' {
				at++
			}
			count = point - at // leading zeros take no room
		}
		for ; at+8 <= len(text); at += 8 {
			value, all := eightDigits(binary.LittleEndian.Uint64(text[at:]))
			if !all {
				break
			}
			d.digits = 1e8*d.digits + value
		}
		for ; at < len(text) && text[at]-'0' <= 9; at++ {
			d.digits = 10*d.digits + uint64(text[at]-'0')
		}
		if at == point {
			return d, false
		}
		count, d.exponent = count+at-point, point-at
	}
	if at < len(text) && text[at]|0x20 == 'e' {
		sign, power := 1, 0
		if at++; at < len(text) && (text[at] == '-' || text[at] == '+') {
			sign, at = ','-int(text[at]), at+1 // the comma lies between the two signs
		}
		for first = at; at < len(text) && text[at]-'0' <= 9; at++ {
			power = min(10*power+int(text[at]-'0'), 1e6)
		}
		if at == first {
			return d, false
		}
		d.exponent, d.long = d.exponent+sign*power, power == 1e6
	}
	s.at, d.long = at, d.long || count > 19
	return d, true
}

// eightDigits returns the value of eight bytes of text, and whether all are digits.
func eightDigits(w uint64) (uint64, bool) {
	const each = 0x0101010101010101
	w ^= '0' * each
	if (w+(0x80-10)*each|w)&(0x80*each) != 0 {
		return 0, false
	}
	w = (w*10 + w>>8) & 0x00ff00ff00ff00ff
	w = (w*100 + w>>16) & 0x0000ffff0000ffff
	return (w*10000 + w>>32) & 0xffffffff, true
}

const mostPower = 56

var powersOfTen = func() (powers [2*mostPower + 1]float64) {
	for i := range powers {
		powers[i], _ = strconv.ParseFloat("1e"+strconv.Itoa(i-mostPower), 64)
	}
	return powers
}()

// float32 returns the nearest float32, or false if it is not sure which that is. The product in float64 is
// off by a few of its last bits at most, so it rounds rightly unless it lies that near to a tie.
func (d decimal) float32() (float32, bool) {
	const dropped, margin, leastNormal = 1 << 29, 8, 0x1p-126
	if d.long || d.exponent < -mostPower || d.exponent > mostPower {
		return 0, false
	}
	f := float64(d.digits) * powersOfTen[d.exponent+mostPower]
	nearTie := math.Float64bits(f)%dropped-(dropped/2-margin) <= 2*margin
	if nearTie || f > math.MaxFloat32 || f < leastNormal && d.digits != 0 {
		return 0, false
	}
	if d.negative {
		f = -f
	}
	return float32(f), true
}

// int64 returns a whole number, which may be written as 3, 3.0 or 3e2.
func (d decimal) int64() (int64, bool) {
	for ; d.exponent < 0 && d.digits != 0 && d.digits%10 == 0; d.exponent++ {
		d.digits /= 10
	}
	for ; d.exponent > 0 && d.digits != 0 && d.digits < 1e18; d.exponent-- {
		d.digits *= 10
	}
	if d.long || d.exponent != 0 && d.digits != 0 {
		return 0, false
	}
	if d.negative {
		return -int64(d.digits), d.digits <= 1<<63
	}
	return int64(d.digits), d.digits < 1<<63
}

// nonFinite passes one of the tokens that JSON lacks.
func (s *scanner) nonFinite() (float32, bool) {
	switch {
	case s.word("NaN"):
		return float32(math.NaN()), true
	case s.word("Infinity"), s.word("Inf"):
		return float32(math.Inf(1)), true
	case s.word("-Infinity"), s.word("-Inf"):
		return float32(math.Inf(-1)), true
	}
	return 0, false
}

// float passes a number that float32 can hold, if one comes next.
func (s *scanner) float() (float32, bool) {
	start := s.at
	d, ok := s.decimal()
	if !ok {
		return s.nonFinite()
	}
	if f, sure := d.float32(); sure {
		return f, true
	}
	f, err := strconv.ParseFloat(string(s.text[start:s.at]), 32)
	if err != nil {
		s.at = start
	}
	return float32(f), err == nil
}

// integer passes a whole number that int64 can hold, if one comes next.
func (s *scanner) integer() (n int64, ok bool) {
	start := s.at
	if d, isNumber := s.decimal(); isNumber {
		n, ok = d.int64()
	}
	if !ok {
		s.at = start
	}
	return n, ok
}
