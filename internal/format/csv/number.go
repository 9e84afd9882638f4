package csv

import (
	"bytes"
	"strconv"
	"unicode"
	"unicode/utf8"
)

// Form is how a number is written.
type Form uint8

const (
	// NotNumber is the form of any other text.
	NotNumber Form = iota
	// Integer is digits that int64 holds.
	Integer
	// LongInteger is digits that it does not.
	LongInteger
	// Decimal has a decimal mark or an exponent.
	Decimal
)

// Number is a parsed cell.
type Number struct {
	Form Form
	// Value is the nearest float64, which is infinite beyond its range.
	Value float64
	// Int is the exact value of an Integer.
	Int int64
}

// NoMark is the decimal mark under which only numbers without points and commas are read.
const NoMark = 0

// A float64 holds this many digits exactly, and so one division rounds them rightly.
const exactDigits = 15

var powersOfTen = [exactDigits + 1]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// ParseNumber reads a number whose decimal mark is '.' or ','. The other one, a space or an
// apostrophe may stand between groups of three digits. There are no words for NaN and infinity.
func ParseNumber(cell []byte, mark byte) Number {
	digits, sign := cell, int64(1)
	if len(cell) > 0 && cell[0] == '-' {
		digits, sign = cell[1:], -1
	}
	if len(digits) == 0 || len(digits) > exactDigits {
		return parseUnusual(cell, mark)
	}
	var whole int64
	markAt := -1
	for i, c := range digits {
		switch {
		case isDigit(c):
			whole = whole*10 + int64(c-'0')
		case c == mark && mark != NoMark && markAt < 0 && len(digits) > 1:
			markAt = i
		default:
			return parseUnusual(cell, mark)
		}
	}
	value := float64(sign) * float64(whole)
	if markAt < 0 {
		return Number{Form: Integer, Value: value, Int: sign * whole}
	}
	return Number{Form: Decimal, Value: value / powersOfTen[len(digits)-1-markAt]}
}

func isDigit(c byte) bool { return c-'0' <= 9 }

// cutDigits returns the digits that b begins with, and the rest.
func cutDigits(b []byte) (digits, rest []byte) {
	n := 0
	for n < len(b) && isDigit(b[n]) {
		n++
	}
	return b[:n], b[n:]
}

// parseUnusual rewrites a cell as strconv wants it.
func parseUnusual(cell []byte, mark byte) Number {
	plain := make([]byte, 0, 32)
	switch sign, size := utf8.DecodeRune(cell); sign {
	case '-', '−':
		plain, cell = append(plain, '-'), cell[size:]
	case '+':
		cell = cell[size:]
	}
	digits, rest := cutDigits(cell)
	plain = append(plain, digits...)
	if separator, size := utf8.DecodeRune(rest); len(digits) > 0 && len(digits) <= 3 && digits[0] != '0' && groupsDigits(separator, mark) {
		for written := rest[:size]; bytes.HasPrefix(rest, written); {
			if digits, rest = cutDigits(rest[size:]); len(digits) != 3 {
				return Number{}
			}
			plain = append(plain, digits...)
		}
	}
	form, hasDigits := Integer, len(digits) > 0
	if len(rest) > 0 && rest[0] == mark && mark != NoMark {
		digits, rest = cutDigits(rest[1:])
		plain = append(append(plain, '.'), digits...)
		form, hasDigits = Decimal, hasDigits || len(digits) > 0
	}
	if !hasDigits || len(rest) > 0 && !isExponent(rest) {
		return Number{}
	}
	plain = append(plain, rest...)
	value, _ := strconv.ParseFloat(string(plain), 64) // fails only for range, with an infinity
	if form == Decimal || len(rest) > 0 {
		return Number{Form: Decimal, Value: value}
	}
	whole, err := strconv.ParseInt(string(plain), 10, 64)
	if err != nil {
		return Number{Form: LongInteger, Value: value}
	}
	return Number{Form: Integer, Value: value, Int: whole}
}

func groupsDigits(separator rune, mark byte) bool {
	switch separator {
	case '.', ',':
		return mark != NoMark && byte(separator) != mark
	case ' ', '\u00a0', '\u202f', '\'', '’':
		return true
	}
	return false
}

func isExponent(b []byte) bool {
	if b[0] != 'e' && b[0] != 'E' {
		return false
	}
	if b = b[1:]; len(b) > 0 && (b[0] == '+' || b[0] == '-') {
		b = b[1:]
	}
	digits, rest := cutDigits(b)
	return len(digits) > 0 && len(rest) == 0
}

// ParseEither reads a number with a decimal point, or failing that with a decimal comma.
func ParseEither(cell []byte) Number {
	if len(cell) == 0 || cell[0]|0x20-'a' < 26 {
		return Number{}
	}
	if n := ParseNumber(cell, '.'); n.Form != NotNumber {
		return n
	}
	return ParseNumber(cell, ',')
}

// IsDecorated reports whether a cell is a number with something beside it: a currency sign, a
// percent sign, a short unit after a space, or an accountant's brackets or trailing minus.
func IsDecorated(cell []byte) bool {
	const longestUnit = 5
	if len(cell) == 0 || cell[0]|0x20-'a' < 26 {
		return false
	}
	if space := bytes.LastIndexFunc(cell, unicode.IsSpace); space > 0 {
		if unit := Trim(cell[space:]); len(unit) <= longestUnit && !bytes.ContainsFunc(unit, unicode.IsDigit) {
			cell = cell[:space]
		}
	}
	bare := bytes.TrimFunc(cell, func(r rune) bool {
		return r == '%' || r == '(' || r == ')' || r == '-' || unicode.IsSpace(r) || unicode.Is(unicode.Sc, r)
	})
	return ParseEither(bare).Form != NotNumber
}
