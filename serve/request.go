package serve

import (
	"bytes"
	"encoding/base64"
	"slices"

	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/keras"
)

const (
	signatureName = "serving_default"
	binaryKey     = "b64"
)

// request reads the body of a predict request straight into arrays, whose memory the next one reuses.
type request struct {
	scanner
	model   *version
	columns []column
	// byRow is set for "instances", and not for "inputs".
	byRow  bool
	arrays []*keras.Array
}

// column collects the values of one input.
type column struct {
	*keras.Port
	floats  []float32
	ints    []int64 // the predictor converts them, and checks their range
	bools   []bool
	strings []string
	// shape grows with the first values, and has 0 for a list that is still open.
	shape prim.Shape
	// ranked is set once the first value has shown how deep they all lie.
	ranked bool
	// given counts the keys that have named the input.
	given int
}

// parse fills r.arrays with one for each of the model's inputs. All have the same number of rows.
func (r *request) parse(text []byte, model *version) error {
	r.scanner, r.model, r.arrays = scanner{text: text}, model, r.arrays[:0]
	r.columns = slices.Grow(r.columns[:0], len(model.inputs))[:len(model.inputs)]
	for i, c := range r.columns {
		clear(c.strings)
		r.columns[i] = column{Port: &model.inputs[i], floats: c.floats[:0], ints: c.ints[:0], bools: c.bools[:0], strings: c.strings[:0], shape: c.shape[:0]}
	}
	r.skipMark()
	found := false
	err := r.object(func(key []byte) error {
		switch string(key) {
		case "signature_name":
			return r.signature()
		case "instances", "inputs":
			if found {
				return invalidf(`a request has either "instances" or "inputs", and only once`)
			}
			if found, r.byRow = true, string(key) == "instances"; r.byRow {
				return r.instances()
			}
			return r.inputs()
		}
		return r.skip(1)
	})
	switch r.peek(); {
	case err != nil:
		return err
	case r.at < len(r.text):
		return r.expected("the end")
	case !found:
		return invalidf("Missing 'inputs' or 'instances' key")
	}
	for i := range r.columns {
		switch c, first := &r.columns[i], &r.columns[0]; {
		case len(c.shape) == 0:
			return c.refuse("needs a list with an item for each row")
		case c.shape[0] != first.shape[0]:
			return c.refuse("has %d rows, but %q has %d", c.shape[0], first.Name, first.shape[0])
		default:
			r.arrays = append(r.arrays, (*keras.Array)(c.array()))
		}
	}
	return nil
}

func (r *request) signature() error {
	if r.peek() != '"' {
		return invalidf(`"signature_name" must be a string`)
	}
	name, err := r.string()
	if err == nil && len(name) > 0 && string(name) != signatureName {
		return invalidf("Serving signature name not found in signature def: the only one is %q", signatureName)
	}
	return err
}

// named reports whether an object of inputs comes next, and not a binary string.
func (r *request) named() bool {
	ahead := r.scanner
	if !ahead.take('{') {
		return false
	}
	if _, taken := r.model.byName[binaryKey]; taken {
		return true
	}
	key, _ := ahead.string()
	return string(key) != binaryKey
}

func (r *request) inputs() error {
	if r.named() {
		return r.members(0, 0)
	}
	return r.only()
}

// only reads all rows of the one input, which then needs no name.
func (r *request) only() error {
	if len(r.columns) > 1 {
		return invalidf("the model has several inputs, so they must come in an object with the keys %s", r.model.names)
	}
	return r.values(&r.columns[0], 0)
}

func (r *request) instances() (err error) {
	list := r.at
	if !r.take('[') || r.peek() == ']' {
		return invalidf(`"instances" must be a list of at least one row`)
	}
	if !r.named() {
		r.at = list
		return r.only()
	}
	for i := range r.columns {
		r.columns[i].shape = append(r.columns[i].shape, 0)
	}
	rows := 0
	for more := true; more; rows++ {
		if err = r.members(rows, 1); err != nil {
			return invalidf("instance %d: %v", rows, err)
		}
		if more, err = r.more(']'); err != nil {
			return err
		}
	}
	for i := range r.columns {
		r.columns[i].shape[0] = rows
	}
	return nil
}

// members reads an object with a value for each input, after so many others. The values start at an axis.
func (r *request) members(earlier, axis int) error {
	err := r.object(func(key []byte) error {
		at, known := r.model.byName[string(key)]
		switch {
		case !known && r.byRow:
			return invalidf("the key before offset %d names no input; they are %s", r.at, r.model.names)
		case !known: // as TensorFlow Serving does
			return r.skip(2)
		}
		c := &r.columns[at]
		if c.given++; c.given > earlier+1 {
			return c.refuse("is given twice")
		}
		return r.values(c, axis)
	})
	for i := 0; i < len(r.columns) && err == nil; i++ {
		if c := &r.columns[i]; c.given == earlier {
			err = invalidf("Missing named input: %s", c.Name)
		}
	}
	return err
}

// values reads a value, or nested lists of them, of which the outermost is the given axis.
func (r *request) values(c *column, axis int) (err error) {
	if r.peek() != '[' {
		if c.ranked = true; axis != len(c.shape) {
			return c.refuse("needs a list at offset %d, like the ones before", r.at)
		}
		return r.value(c)
	}
	if axis == len(c.shape) {
		// A last axis of length 1 may be extra.
		if c.ranked || axis > len(c.Shape) {
			return c.refuse("has a list too many at offset %d; its rows have shape %v", r.at, prim.Shape(c.Shape[1:]))
		}
		c.shape = append(c.shape, 0)
	}
	if r.at++; r.peek() == ']' {
		return c.refuse("has an empty list at offset %d", r.at)
	}
	count := 0
	for more := true; more; count++ {
		if c.ranked && axis+1 == len(c.shape) && c.DType == keras.Float32 {
			count += r.floats(c)
		}
		if err = r.values(c, axis+1); err != nil {
			return err
		}
		if more, err = r.more(']'); err != nil {
			return err
		}
	}
	if want := c.shape[axis]; want != 0 && want != count {
		return c.refuse("has a list of length %d that ends at offset %d, but the ones before have length %d", count, r.at, want)
	}
	c.shape[axis] = count
	return nil
}

// floats reads plain numbers that a comma follows, which is most of most requests, and returns how many.
func (r *request) floats(c *column) int {
	values := c.floats
	for {
		r.peek()
		start := r.at
		d, ok := r.decimal()
		f, sure := d.float32()
		if !ok || !sure || r.at == len(r.text) || r.text[r.at] != ',' {
			count := len(values) - len(c.floats)
			r.at, c.floats = start, values
			return count
		}
		values = append(values, f)
		r.at++
	}
}

func (r *request) value(c *column) error {
	switch c.DType {
	case keras.Float32:
		if f, ok := r.float(); ok {
			c.floats = append(c.floats, f)
			return nil
		}
		if bit, ok := r.truth(); ok {
			c.floats = append(c.floats, float32(bit))
			return nil
		}
		return r.mismatch(c, "a number that fits float32, or NaN if it is missing")
	case keras.String:
		text, err := r.stringOrBytes(c)
		c.strings = append(c.strings, string(text))
		return err
	case keras.Bool:
		if bit, ok := r.truth(); ok {
			c.bools = append(c.bools, bit == 1)
			return nil
		}
		return r.mismatch(c, "true or false")
	}
	n, ok := r.integer()
	if !ok {
		if n, ok = r.truth(); !ok {
			return r.mismatch(c, "a whole number that fits "+c.DType.String())
		}
	}
	c.ints = append(c.ints, n)
	return nil
}

// truth reads true as 1 and false as 0. Numbers take them too, since a table's column of them becomes a number.
func (r *request) truth() (bit int64, ok bool) {
	if r.word("true") {
		return 1, true
	}
	return 0, r.word("false")
}

// mismatch tells a value of the wrong type from what is no value at all.
func (r *request) mismatch(c *column, wanted string) error {
	at := r.at
	if err := r.skip(1); err != nil {
		return err
	}
	return c.refuse("the value at offset %d must be %s", at, wanted)
}

func (r *request) stringOrBytes(c *column) ([]byte, error) {
	switch r.peek() {
	case '"':
		return r.string()
	case '{':
	default:
		return nil, r.mismatch(c, "a string")
	}
	var decoded []byte
	start, keys := r.at, 0
	refuse := func() error {
		return c.refuse(`the object at offset %d must be {"b64": "..."} with valid base64`, start)
	}
	err := r.object(func(key []byte) error {
		if keys++; keys > 1 || string(key) != binaryKey {
			return refuse()
		}
		encoded, err := r.string()
		if err != nil {
			return err
		}
		if decoded, err = base64.RawStdEncoding.AppendDecode(nil, bytes.TrimRight(encoded, "=\r\n")); err != nil {
			return refuse()
		}
		return nil
	})
	if err == nil && keys == 0 {
		err = refuse()
	}
	return decoded, err
}

func (c *column) array() *prim.Array {
	switch c.DType {
	case keras.Float32:
		return prim.Wrap(c.floats, c.shape)
	case keras.Bool:
		return prim.Wrap(c.bools, c.shape)
	case keras.String:
		return prim.Wrap(c.strings, c.shape)
	}
	return prim.Wrap(c.ints, c.shape)
}

func (c *column) refuse(format string, args ...any) error {
	return invalidf("input %q: "+format, append([]any{c.Name}, args...)...)
}
