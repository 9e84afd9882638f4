package codec

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
)

// Fingerprint renders the exported fields of a struct, so that a caller can tell whether they were
// edited. It follows pointers to scalars and slices; functions and other objects count by address.
func Fingerprint(x any) string {
	var out []byte
	if v, ok := structOf(x); ok {
		eachExported(v, func(name string, held reflect.Value) {
			out = append(append(out, name...), '=')
			out = append(appendFingerprint(out, held, 0), '\n')
		})
	}
	return string(out)
}

// Changed returns the Go name of the first field in which two fingerprints of a struct differ, or "".
func Changed(before, after string) string {
	for line := range strings.Lines(after) {
		var same bool
		if before, same = strings.CutPrefix(before, line); !same {
			name, _, _ := strings.Cut(line, "=")
			return name
		}
	}
	return ""
}

func appendFingerprint(out []byte, x reflect.Value, depth int) []byte {
	if depth > maxDepth {
		return out
	}
	add := func(part reflect.Value) { out = append(appendFingerprint(out, part, depth+1), ',') }
	switch kind := x.Kind(); {
	case kind == reflect.String:
		return strconv.AppendQuote(out, x.String())
	case x.CanInt():
		return strconv.AppendInt(out, x.Int(), 10)
	case x.CanUint():
		return strconv.AppendUint(out, x.Uint(), 10)
	case x.CanFloat():
		return strconv.AppendFloat(out, x.Float(), 'g', -1, 64)
	case isScalar(x.Type()):
		return fmt.Appendf(out, "%#v", x)
	case kind == reflect.Struct:
		// A struct held by value is all argument, even where it keeps its parts unexported.
		for _, part := range x.Fields() {
			add(part)
		}
	case kind != reflect.Array && x.IsNil():
		return append(out, "nil"...)
	case kind == reflect.Slice || kind == reflect.Array:
		for i := range x.Len() {
			add(x.Index(i))
		}
	case kind == reflect.Map:
		for _, key := range sortedKeys(x) {
			add(key)
			add(x.MapIndex(key))
		}
	case kind == reflect.Interface:
		out = fmt.Appendf(out, "%v:", x.Elem().Type())
		add(x.Elem())
	case kind == reflect.Pointer && !isStructPointer(x.Type()):
		add(x.Elem())
	default:
		return fmt.Appendf(out, "%v@%x", x.Type(), x.Pointer())
	}
	return append(out, ';')
}
