package tfrecord

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
)

// Kind is the type of a feature's values. Its numbers are those of the fields of tf.train.Feature.
type Kind protowire.Number

// The kinds. None is that of a feature with no list.
const (
	None Kind = iota
	Bytes
	Floats
	Ints
)

func (k Kind) String() string {
	return [...]string{"no list", "bytes_list", "float_list", "int64_list"}[k]
}

// The numbers of the other fields.
const (
	onlyField  = 1 // of Example, Features and each list
	listsField = 2 // of SequenceExample
	keyField   = 1
	valueField = 2
)

// A Feature is a named list in a tf.train.Example. It points into the message.
type Feature struct {
	Name []byte
	Kind Kind
	list []byte
}

var errMalformed = errors.New("it is not a tf.train.Example")

// field cuts the first field off a message. The value of a delimited one is without its length.
func field(message []byte) (number protowire.Number, wire protowire.Type, value, rest []byte, err error) {
	// Nearly all have a tag and a length of one byte each.
	if len(message) >= 2 && message[0]&0x87 == byte(protowire.BytesType) && message[0] >= 8 && message[1] < 0x80 {
		if end := 2 + int(message[1]); end <= len(message) {
			return protowire.Number(message[0] >> 3), protowire.BytesType, message[2:end], message[end:], nil
		}
	}
	number, wire, start := protowire.ConsumeTag(message)
	if start < 0 || wire == protowire.StartGroupType {
		return 0, 0, nil, nil, errMalformed
	}
	size := protowire.ConsumeFieldValue(number, wire, message[start:])
	if size < 0 {
		return 0, 0, nil, nil, errMalformed
	}
	if value = message[start:][:size]; wire == protowire.BytesType {
		value, _ = protowire.ConsumeBytes(value)
	}
	return number, wire, value, message[start+size:], nil
}

// part cuts a field off a message that has only delimited ones, numbered up to last.
func part(message []byte, last protowire.Number) (number protowire.Number, value, rest []byte, err error) {
	number, wire, value, rest, err := field(message)
	if wire != protowire.BytesType || number > last {
		return 0, nil, nil, errMalformed
	}
	return number, value, rest, err
}

// Parse appends the features of a tf.train.Example to a list. Of two with one name, the later counts.
func Parse(features []Feature, example []byte) ([]Feature, error) {
	for len(example) > 0 {
		number, entries, rest, err := part(example, listsField)
		if number == listsField {
			return nil, errors.New("it is a tf.train.SequenceExample, or another message that is not a tf.train.Example")
		}
		for example = rest; len(entries) > 0 && err == nil; {
			var entry []byte
			if _, entry, entries, err = part(entries, onlyField); err == nil {
				features = append(features, Feature{})
				err = features[len(features)-1].parse(entry)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return features, nil
}

func (f *Feature) parse(entry []byte) error {
	for len(entry) > 0 {
		number, value, rest, err := part(entry, valueField)
		if entry = rest; err != nil {
			return err
		}
		if number == keyField {
			f.Name = value
			continue
		}
		for len(value) > 0 {
			if f.Kind != None {
				return fmt.Errorf("%w: a feature has more than one list", errMalformed)
			}
			if number, f.list, value, err = part(value, protowire.Number(Ints)); err != nil {
				return err
			}
			f.Kind = Kind(number)
		}
	}
	return nil
}

// Values holds those of one feature, in the field for its kind.
type Values struct {
	Kind  Kind
	Bytes [][]byte
	// Floats has 4 little-endian bytes for each.
	Floats []byte
	Ints   []int64
}

// Reset empties v for values of the given kind, and keeps its memory.
func (v *Values) Reset(kind Kind) {
	v.Kind, v.Bytes, v.Floats, v.Ints = kind, v.Bytes[:0], v.Floats[:0], v.Ints[:0]
}

// Len returns the number of values.
func (v *Values) Len() int { return len(v.Bytes) + len(v.Floats)/4 + len(v.Ints) }

// Decode sets v to the values of a feature, packed or not. Bytes point into the message.
func (v *Values) Decode(f *Feature) error {
	v.Reset(f.Kind)
	for list := f.list; len(list) > 0; {
		number, wire, value, rest, err := field(list)
		switch list = rest; {
		case err != nil || number != onlyField:
			return errMalformed
		case f.Kind == Bytes && wire == protowire.BytesType:
			v.Bytes = append(v.Bytes, value)
		case f.Kind == Floats && (wire == protowire.BytesType && len(value)%4 == 0 || wire == protowire.Fixed32Type):
			v.Floats = append(v.Floats, value...)
		case f.Kind == Ints && (wire == protowire.BytesType || wire == protowire.VarintType):
			if v.Ints, err = appendVarints(v.Ints, value); err != nil {
				return err
			}
		default:
			return errMalformed
		}
	}
	return nil
}

func appendVarints(ints []int64, packed []byte) ([]int64, error) {
	for at := 0; at < len(packed); {
		// Most ids and counts take one byte or two.
		if low := packed[at]; low < 0x80 {
			ints, at = append(ints, int64(low)), at+1
		} else if at+1 < len(packed) && packed[at+1] < 0x80 {
			ints, at = append(ints, int64(low&0x7f)|int64(packed[at+1])<<7), at+2
		} else if n, size := protowire.ConsumeVarint(packed[at:]); size > 0 {
			ints, at = append(ints, int64(n)), at+size
		} else {
			return nil, errMalformed
		}
	}
	return ints, nil
}

// A Builder makes tf.train.Example messages. The zero value is ready.
type Builder struct{ packed, list, feature, entry, entries, example []byte }

func appendPart(message []byte, number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(message, number, protowire.BytesType), value)
}

// Add adds a feature to the next message.
func (b *Builder) Add(name string, v *Values) {
	b.list, b.feature, b.packed = b.list[:0], b.feature[:0], append(b.packed[:0], v.Floats...)
	for _, value := range v.Bytes {
		b.list = appendPart(b.list, onlyField, value)
	}
	for _, value := range v.Ints {
		b.packed = protowire.AppendVarint(b.packed, uint64(value))
	}
	if len(b.packed) > 0 {
		b.list = appendPart(b.list, onlyField, b.packed)
	}
	if v.Kind != None {
		b.feature = appendPart(b.feature, protowire.Number(v.Kind), b.list)
	}
	b.entry = appendPart(appendPart(b.entry[:0], keyField, []byte(name)), valueField, b.feature)
	b.entries = appendPart(b.entries, onlyField, b.entry)
}

// Finish returns the message, which is valid until the next Finish, and begins another.
func (b *Builder) Finish() []byte {
	b.example, b.entries = appendPart(b.example[:0], onlyField, b.entries), b.entries[:0]
	return b.example
}
