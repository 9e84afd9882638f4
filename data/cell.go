package data

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/argali-ml/argali/internal/format/csv"
	"github.com/argali-ml/argali/internal/prim"
)

var usualMissing = []string{"NA", "N/A", "n/a", "#N/A", "?", "NaN", "nan", "NULL", "null"}

// missingWords are the cells that stand for no value, as an empty one does.
type missingWords struct {
	words []string
	// lengths has, for each first byte, a bit for the length of each word: most cells fail at that.
	lengths [256]uint32
}

func newMissingWords(words []string) *missingWords {
	if words == nil {
		words = usualMissing
	}
	m := &missingWords{}
	for _, word := range words {
		if word = strings.TrimSpace(word); word != "" {
			m.words = append(m.words, word)
			m.lengths[word[0]] |= 1 << (len(word) % 32)
		}
	}
	return m
}

func (m *missingWords) has(cell []byte) bool {
	return len(cell) == 0 || m.lengths[cell[0]]>>(len(cell)&31)&1 != 0 && m.lists(cell)
}

func (m *missingWords) lists(cell []byte) bool { return slices.Contains(m.words, string(cell)) }

// hasInAnyCase is for cells among numbers, where Na is not sodium.
func (m *missingWords) hasInAnyCase(cell []byte) bool {
	return len(cell) == 0 || slices.ContainsFunc(m.words, func(word string) bool { return isWord(cell, word) })
}

func isWord(cell []byte, word string) bool {
	return len(cell) == len(word) && strings.EqualFold(string(cell), word)
}

// A scalar is a parsed cell that is not text: the bits of a float64, an int64, or 0 or 1 for a bool.
type scalar uint64

// noScalar is a missing integer or bool. It is the least int64, which no column takes.
const noScalar scalar = 1 << 63

func floatScalar(value float64) scalar { return scalar(math.Float64bits(value)) }

func (s scalar) float() float64 { return math.Float64frombits(uint64(s)) }

func trueOrFalse(cell []byte) (value scalar, ok bool) {
	if isWord(cell, "true") {
		return 1, true
	}
	return 0, isWord(cell, "false")
}

// bare returns a cell without spaces, and without the text of the option strip.
func (c *textColumn) bare(cell []byte) []byte {
	if cell = csv.Trim(cell); len(c.strip) == 0 {
		return cell
	}
	if rest, found := bytes.CutSuffix(cell, c.strip); found {
		return csv.Trim(rest)
	}
	return csv.Trim(bytes.TrimPrefix(cell, c.strip))
}

// errNotNumber is what another decimal mark or a word for a missing value may still explain.
var errNotNumber = errors.New("is not a number")

// parse reads a cell that is not missing, in a column that is not text.
func (c *textColumn) parse(cell []byte, mark byte) (scalar, error) {
	// The least value that float32 rounds to infinity.
	const floatLimit = math.MaxFloat32 + 0x1p103
	n := csv.ParseNumber(cell, mark)
	if n.Form == csv.NotNumber {
		truth, ok := trueOrFalse(cell)
		if !ok && c.DType == prim.Bool {
			if ok = isWord(cell, "no"); isWord(cell, "yes") {
				truth, ok = 1, true
			}
		}
		if !ok {
			return 0, errNotNumber
		}
		n = csv.Number{Form: csv.Integer, Value: float64(truth), Int: int64(truth)}
	}
	switch c.DType {
	case prim.Float32:
		if math.Abs(n.Value) >= floatLimit {
			return 0, errors.New("is too large for float32")
		}
		return floatScalar(n.Value), nil
	case prim.Bool:
		if n.Value != 0 && n.Value != 1 {
			return 0, errNotNumber
		}
		return scalar(n.Value), nil
	}
	if n.Form == csv.Decimal && n.Value == math.Trunc(n.Value) && math.Abs(n.Value) < 1<<53 {
		n.Form, n.Int = csv.Integer, int64(n.Value)
	}
	if n.Form != csv.Integer || n.Int < c.least || n.Int > c.most {
		return 0, fmt.Errorf("is not a whole number from %d to %d", c.least, c.most)
	}
	return scalar(n.Int), nil
}

// absent returns what stands for a missing value.
func (c *textColumn) absent() (scalar, error) {
	switch {
	case c.optional && c.DType == prim.Float32:
		return floatScalar(math.NaN()), nil
	case c.optional:
		return noScalar, nil
	case c.Target:
		return 0, errors.New("the target is missing; the option skip_missing_target leaves such rows out")
	case c.fieldType != nil:
		return 0, fmt.Errorf("the value is missing, which a field of type %v cannot show; use a pointer", c.fieldType)
	}
	return 0, fmt.Errorf("the value is missing, which %v cannot show; float32 and string can, in the option types", c.DType)
}

// refusal says what is wrong with a cell that parse has refused.
func (c *textColumn) refusal(cell []byte, cause error) error {
	switch {
	case !errors.Is(cause, errNotNumber):
		return fmt.Errorf("%.40q %w", cell, cause)
	case c.DType == prim.Bool:
		return fmt.Errorf("%.40q is not true, false, yes, no, 1 or 0; %s", cell, c.asText())
	}
	return fmt.Errorf("%.40q %w; %s", cell, cause, c.asText())
}

func (c *textColumn) asText() string {
	if c.fieldType != nil {
		return "if the column is text, make its field a string"
	}
	return fmt.Sprintf("if the column is text, say so in the option types: {%q: string}", c.Name)
}

func cellError(line int, column string, cause error) error {
	return fmt.Errorf("line %d, column %q: %w", line, column, cause)
}

// fieldIn returns the column's field in a struct, and makes the structs on the way to it.
func (c *textColumn) fieldIn(value reflect.Value) reflect.Value {
	for _, i := range c.field.path {
		value = pointee(value).Field(i)
	}
	return value
}

func pointee(value reflect.Value) reflect.Value {
	if value.Kind() == reflect.Pointer && value.IsNil() {
		value.Set(reflect.New(value.Type().Elem()))
	}
	return reflect.Indirect(value)
}

// setNumber sets a zero number or bool, or a nil pointer to one, which a missing value leaves nil.
func (c *textColumn) setNumber(to reflect.Value, value scalar) {
	switch {
	case c.DType == prim.Float32:
		if !math.IsNaN(value.float()) || to.Kind() != reflect.Pointer {
			pointee(to).SetFloat(value.float())
		}
	case value == noScalar && c.optional:
	case c.DType == prim.Bool:
		pointee(to).SetBool(value != 0)
	case pointee(to).CanUint():
		pointee(to).SetUint(uint64(value))
	default:
		pointee(to).SetInt(int64(value))
	}
}

// fillNumbers sets each element of an array that is not text.
func fillNumbers(array *prim.Array, at func(i int) scalar) {
	switch array.DType() {
	case prim.Float32:
		for i, to := 0, array.Floats(); i < len(to); i++ {
			to[i] = float32(at(i).float())
		}
	case prim.Int32:
		fillIntegers(prim.Values[int32](array), at)
	case prim.Int64:
		fillIntegers(prim.Values[int64](array), at)
	default:
		fillIntegers(array.Bytes(), at)
	}
}

func fillIntegers[E uint8 | int32 | int64](to []E, at func(i int) scalar) {
	for i := range to {
		to[i] = E(at(i))
	}
}
