package serve

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"io"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/keras"
)

// flushSize is how much of an answer's text is held at a time.
const flushSize = 64 << 10

// answer writes outputs as JSON.
type answer struct {
	to   io.Writer
	text []byte
	// begun is set once a part has been sent.
	begun bool
	err   error
}

// write sends all but the end of the answer, which stays in a.text. With byRow each output must have the rows.
func (a *answer) write(model *version, outputs []*keras.Array, byRow bool) {
	key := `{"outputs":`
	if byRow {
		key = `{"predictions":`
	}
	a.text, a.begun, a.err = append(a.text[:0], key...), false, nil
	switch first := (*prim.Array)(outputs[0]); {
	case len(outputs) == 1:
		a.block(first, 0, first.Shape(), isBinary(model.outputs[0]))
	case byRow:
		a.text = append(a.text, '[')
		for row := 0; row < first.Shape()[0] && a.err == nil; row++ {
			a.separate(row)
			a.members(model, outputs, row, 1)
		}
		a.text = append(a.text, ']')
	default:
		a.members(model, outputs, 0, 0)
	}
	a.text = append(a.text, "}\n"...)
}

// isBinary follows TensorFlow Serving, which goes by an output's name.
func isBinary(output keras.Port) bool { return strings.HasSuffix(output.Name, "_bytes") }

// members writes an object with the given block of each output, made of its axes from one on.
func (a *answer) members(model *version, outputs []*keras.Array, block, axis int) {
	a.text = append(a.text, '{')
	for i, out := range outputs {
		a.separate(i)
		a.text = append(append(a.text, model.quotedOutputs[i]...), ':')
		shape := (*prim.Array)(out).Shape()[axis:]
		a.block((*prim.Array)(out), block*shape.Size(), shape, isBinary(model.outputs[i]))
	}
	a.text = append(a.text, '}')
}

func (a *answer) separate(item int) {
	if item > 0 {
		a.text = append(a.text, ',')
	}
	if len(a.text) >= flushSize {
		a.flush()
	}
}

func (a *answer) flush() {
	if a.err == nil {
		_, a.err = a.to.Write(a.text)
	}
	a.text, a.begun = a.text[:0], true
}

// block writes the elements of out from the given one on, as nested lists of a shape.
func (a *answer) block(out *prim.Array, at int, shape prim.Shape, binary bool) {
	if len(shape) == 0 {
		a.text = appendElement(a.text, out, at, binary)
		return
	}
	a.text = append(a.text, '[')
	for i, step := 0, shape[1:].Size(); i < shape[0] && a.err == nil; i++ {
		a.separate(i)
		a.block(out, at+i*step, shape[1:], binary)
	}
	a.text = append(a.text, ']')
}

func appendElement(text []byte, out *prim.Array, at int, binary bool) []byte {
	switch out.DType() {
	case keras.Float32:
		return appendFloat(text, out.Floats()[at])
	case keras.Int64:
		return strconv.AppendInt(text, prim.Values[int64](out)[at], 10)
	case keras.Bool:
		return strconv.AppendBool(text, prim.Values[bool](out)[at])
	case keras.String:
		value := prim.Values[string](out)[at]
		if !binary && utf8.ValidString(value) {
			return append(text, quote(value)...)
		}
		return append(base64.StdEncoding.AppendEncode(append(text, `{"b64":"`...), []byte(value)), `"}`...)
	}
	return strconv.AppendInt(text, int64(out.Float64(at)), 10)
}

// appendFloat writes the fewest digits that give the value back, and never what looks like an integer.
func appendFloat(text []byte, value float32) []byte {
	switch f := float64(value); {
	case math.IsNaN(f):
		return append(text, "NaN"...)
	case math.IsInf(f, 1):
		return append(text, "Infinity"...)
	case math.IsInf(f, -1):
		return append(text, "-Infinity"...)
	default:
		start := len(text)
		if text = strconv.AppendFloat(text, f, 'g', -1, 32); f == math.Trunc(f) && !bytes.ContainsAny(text[start:], ".e") {
			text = append(text, ".0"...)
		}
		return text
	}
}

func quote(text string) []byte {
	quoted, _ := json.Marshal(text) // no string fails
	return quoted
}
