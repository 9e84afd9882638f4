// Package tfproto encodes the protocol buffers that several of TensorFlow's files share: tensors,
// shapes and graphs. It needs no generated code, whose descriptors would slow every program's start.
package tfproto

import (
	"math"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// Message is an encoded message. Each method appends a field, as the built-in append does.
type Message []byte

// Int appends an integer, an enum or a bool.
func (m Message) Int(field protowire.Number, value int64) Message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(value))
}

// NonZero is Int for a field that is left out when it is 0, as TensorFlow's own writers do.
func (m Message) NonZero(field protowire.Number, value int64) Message {
	if value == 0 {
		return m
	}
	return m.Int(field, value)
}

// Double appends a double.
func (m Message) Double(field protowire.Number, value float64) Message {
	return protowire.AppendFixed64(protowire.AppendTag(m, field, protowire.Fixed64Type), math.Float64bits(value))
}

// Bytes appends bytes or a nested message.
func (m Message) Bytes(field protowire.Number, value []byte) Message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), value)
}

// Text appends a string. Bytes that are not UTF-8 are replaced, since parsers refuse a message that has any.
func (m Message) Text(field protowire.Number, value string) Message {
	return m.Bytes(field, []byte(strings.ToValidUTF8(value, "\ufffd")))
}

// Fixed32 appends a fixed32.
func (m Message) Fixed32(field protowire.Number, value uint32) Message {
	return protowire.AppendFixed32(protowire.AppendTag(m, field, protowire.Fixed32Type), value)
}

// Entry appends an entry of a map from strings to strings or messages.
func (m Message) Entry(field protowire.Number, key string, value []byte) Message {
	return m.Bytes(field, Message{}.Text(entryKey, key).Bytes(entryValue, value))
}
