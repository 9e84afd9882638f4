package callbacks

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/argali-ml/argali/internal/codec"
)

// pattern is a path with fields in the syntax of Python's str.format, such as "{epoch:02d}-{val_loss:.2f}.keras".
type pattern []piece

// piece is text, or a field if it has a name.
type piece struct {
	text, name string
	// flags are the sign, the zero and the width, which Go spells as Python does.
	flags, precision, verb string
}

var (
	patternToken = regexp.MustCompile(`\{\{|\}\}|\{[^{}]*\}|[{}]|[^{}]+`)
	fieldSyntax  = regexp.MustCompile(`^\{([^:!]+)(?::([+ ]?\d{0,3})(?:(\.\d{1,2})?([feEgG%])|(d))?)?\}$`)
)

const outputField = "output"

func isCount(field string) bool { return field == "epoch" || field == "batch" }

// parsePattern also fills in the field "output".
func parsePattern(text, output string) (pattern, error) {
	var p pattern
	for _, token := range patternToken.FindAllString(text, -1) {
		parts := fieldSyntax.FindStringSubmatch(token)
		switch {
		case token == "{{" || token == "}}":
			p = append(p, piece{text: token[1:]})
		case token == "{"+outputField+"}":
			p = append(p, piece{text: cmp.Or(output, ".")})
		case !strings.ContainsAny(token, "{}"):
			p = append(p, piece{text: token})
		case parts == nil:
			return nil, fmt.Errorf("%q is no field such as {epoch:02d} or {val_loss:.2f}; a brace itself is written twice", token)
		case parts[5] == "d" && !isCount(parts[1]):
			return nil, fmt.Errorf("%s is no whole number; write {%[1]s:.2f}, say", parts[1])
		default:
			p = append(p, piece{name: parts[1], flags: parts[2], precision: parts[3], verb: parts[4]})
		}
	}
	return p, nil
}

// fill returns the path for the given values of the fields.
func (p pattern) fill(values map[string]float64) (string, error) {
	var path strings.Builder
	for _, piece := range p {
		value, found := values[piece.name]
		switch {
		case piece.name == "":
			path.WriteString(piece.text)
		case !found:
			return "", fmt.Errorf("there is no log %q to put in the path", piece.name)
		default:
			path.WriteString(piece.format(value))
		}
	}
	return path.String(), nil
}

func (p piece) format(value float64) string {
	verb, unit := p.verb, ""
	if verb == "%" {
		value, verb, unit = 100*value, "f", "%"
	}
	var digits string
	switch {
	case verb == "" && isCount(p.name):
		digits = strconv.Itoa(int(value))
	case verb == "" || math.IsNaN(value) || math.IsInf(value, 0):
		if digits = pythonFloat(value); verb == "E" || verb == "G" {
			digits = strings.ToUpper(digits)
		}
	default:
		digits = fmt.Sprintf("%"+cmp.Or(p.precision, ".6")+verb, value)
	}
	size := strings.TrimLeft(p.flags, "+ ")
	sign := p.flags[:len(p.flags)-len(size)]
	if magnitude, negative := strings.CutPrefix(digits, "-"); negative {
		sign, digits = "-", magnitude
	}
	width, _ := strconv.Atoi(size)
	missing := max(width-len(sign+digits+unit), 0)
	if strings.HasPrefix(size, "0") {
		return sign + strings.Repeat("0", missing) + digits + unit
	}
	return strings.Repeat(" ", missing) + sign + digits + unit
}

var pythonNames = strings.NewReplacer("NaN", "nan", "Infinity", "inf")

// pythonFloat spells a number as Python's str does.
func pythonFloat(value float64) string { return pythonNames.Replace(codec.Float(value).Text) }
