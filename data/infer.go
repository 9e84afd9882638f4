package data

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/argali-ml/argali/internal/format/csv"
	"github.com/argali-ml/argali/internal/prim"
)

// A place is a line of a file.
type place struct {
	path string
	line int
}

// A sighting counts the cells of one kind, and keeps the first for a message.
type sighting struct {
	count int
	place
	cell string
}

func (s *sighting) add(cell []byte, at func() place) {
	if s.count++; s.count == 1 {
		s.place, s.cell = at(), fmt.Sprintf("%.40q", cell)
	}
}

func (s *sighting) errorf(c *textColumn, format string, args ...any) error {
	return inFile(s.path, cellError(s.line, c.Name, fmt.Errorf(format, args...)))
}

// A tally is what the cells of a column have shown of its type.
type tally struct {
	numbers        int
	bools, missing sighting
	// texts includes decorated, the numbers with a unit or the like beside them.
	texts, decorated sighting
	// inexact are the integers that float32 would round.
	inexact sighting
	// spelled is set by a missing value that would be text among texts.
	spelled bool
	// decimals is set by a number that is not an integer, and code by an integer that is no quantity.
	decimals, code bool

	// classes has the first spelling of each class, and is nil unless the column is a target.
	classes map[string]string
	// respelled is a class that was earlier spelled in another letter case, or with a full stop.
	respelled sighting
	earlier   string
}

// addClass notes the spelling of a target. Single letters, as in handwriting, may well differ in case.
func (t *tally) addClass(cell []byte, at func() place) {
	const mostClasses = 1000 // with more, the target is free text
	if t.respelled.count > 0 || len(t.classes) > mostClasses || utf8.RuneCount(cell) == 1 {
		return
	}
	key := bytes.ToLower(bytes.TrimSuffix(cell, []byte(".")))
	if first, seen := t.classes[string(key)]; !seen {
		t.classes[string(key)] = string(cell)
	} else if first != string(cell) {
		t.respelled.add(cell, at)
		t.earlier = first
	}
}

// add notes a cell of unknown type that is not exactly a word for a missing value.
func (t *tally) add(cell []byte, missing *missingWords, at func() place) {
	n := csv.ParseEither(cell)
	switch n.Form {
	case csv.Integer:
		t.code = t.code || len(cell) > 1 && cell[0] == '0'
		if rounded := float32(n.Int); rounded >= 1<<63 || int64(rounded) != n.Int {
			t.inexact.add(cell, at)
		}
	case csv.LongInteger:
		t.code = true
	case csv.Decimal:
		t.decimals = true
	default:
		if _, ok := trueOrFalse(cell); ok {
			t.bools.add(cell, at)
			return
		}
		if t.addText(cell, missing, at) && csv.IsDecorated(cell) {
			t.decorated.add(cell, at)
		}
		return
	}
	t.numbers++
}

// addText notes a cell that is no number, and reports whether it is not a missing one either.
func (t *tally) addText(cell []byte, missing *missingWords, at func() place) bool {
	if missing.hasInAnyCase(cell) {
		t.missing.add(cell, at)
		t.spelled = true
		return false
	}
	if t.texts.add(cell, at); t.classes != nil {
		t.addClass(cell, at)
	}
	return true
}

func (t *tally) isEmpty() bool { return t.numbers+t.bools.count+t.texts.count == 0 && !t.spelled }

// settle gives a column the type that keeps all of its values, or says why that is unclear.
func (t *tally) settle(c *textColumn) error {
	plainTexts := t.texts.count - t.decorated.count
	decorated := t.decorated.count > 0 && t.numbers+t.decorated.count >= plainTexts+t.bools.count && t.decorated.count >= plainTexts
	switch {
	case decorated && (strings.HasSuffix(t.decorated.cell, `)"`) || strings.HasSuffix(t.decorated.cell, `-"`)):
		return t.decorated.errorf(c, "%s seems to be a negative number, which needs a minus sign before it; %s", t.decorated.cell, c.asText())
	case decorated:
		return t.decorated.errorf(c, "%s is a number with something beside it, which the option strip can remove; %s", t.decorated.cell, c.asText())
	case t.texts.count > 0 && t.numbers >= t.texts.count+t.bools.count:
		return t.texts.errorf(c, "%s is not a number, as %d other cells are; %s", t.texts.cell, t.numbers, c.asText())
	case t.texts.count > 0 && t.bools.count >= t.texts.count+t.numbers:
		return t.texts.errorf(c, "%s is not true or false, as %d other cells are; %s", t.texts.cell, t.bools.count, c.asText())
	case t.respelled.count > 0:
		return t.respelled.errorf(c, "the class %s is spelled %q in an earlier row; mend it, remove a full stop with the option strip, "+
			"or, if they are two classes, state the column's type in the option types", t.respelled.cell, t.earlier)
	case t.texts.count > 0, t.spelled && t.numbers+t.bools.count == 0:
		return c.setType(prim.String)
	case t.bools.count > 0 && t.numbers > 0:
		return t.bools.errorf(c, "%s stands among numbers; state the column's type, float32, bool or string, in the option types", t.bools.cell)
	case t.bools.count > 0 && t.missing.count == 0:
		return c.setType(prim.Bool)
	case t.decimals:
	case t.code:
		return c.setType(prim.String)
	case t.inexact.count > 0 && t.missing.count == 0:
		return c.setType(prim.Int64)
	case t.inexact.count > 0:
		return t.inexact.errorf(c, "float32 would round %s, and int64 cannot show the missing value on line %d; in the option types, "+
			"state float32 if these are amounts, or string if they are ids", t.inexact.cell, t.missing.line)
	}
	return c.setType(prim.Float32)
}
