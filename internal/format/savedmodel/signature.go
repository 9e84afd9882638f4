package savedmodel

import (
	_ "embed"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/argali-ml/argali/internal/format/tfproto"
)

// opList has a line for each op, recorded from TensorFlow by tools/fixtures/savedmodel.py: its name, its
// inputs, its outputs and the attributes that have no default. A type is a number or an attribute's name.
// N*T is a run of N of one type, and *T a run whose types the attribute T lists.
//
//go:embed ops.txt
var opList string

type signature struct{ inputs, outputs, required []string }

var signatures = sync.OnceValue(func() map[string]signature {
	all := map[string]signature{}
	for line := range strings.Lines(opList) {
		parts := strings.Split(line, "|")
		all[strings.TrimSpace(parts[0])] = signature{strings.Fields(parts[1]), strings.Fields(parts[2]), strings.Fields(parts[3])}
	}
	return all
})

// typing holds the attributes of a node that say what types it has, and how many.
type typing struct {
	types  map[string][]tfproto.DataType
	counts map[string]int
	attrs  map[string]tfproto.Attr
}

func (t typing) set(name string, value any) {
	switch v := value.(type) {
	case tfproto.DataType:
		t.types[name], t.attrs[name] = []tfproto.DataType{v}, v.Attr()
	case []tfproto.DataType:
		t.types[name], t.attrs[name] = v, tfproto.TypesAttr(v...)
	case int:
		t.counts[name], t.attrs[name] = v, tfproto.IntAttr(v)
	case []int:
		t.attrs[name] = tfproto.IntsAttr(v...)
	case bool:
		t.attrs[name] = tfproto.BoolAttr(v)
	case string:
		t.attrs[name] = tfproto.TextAttr(v)
	default:
		t.attrs[name] = v.(tfproto.Attr)
	}
}

// typesOf returns what a number or an attribute's name stands for, so far.
func (t typing) typesOf(spec string) []tfproto.DataType {
	if number, err := strconv.Atoi(spec); err == nil {
		return []tfproto.DataType{tfproto.DataType(number)}
	}
	return t.types[spec]
}

// bind sets the attributes that the types of the inputs decide. Of several runs, the last takes all that the
// single inputs leave.
func (t typing) bind(specs []string, inputs []Value) error {
	spare, lastRun := len(inputs), -1
	for i, spec := range specs {
		if strings.Contains(spec, "*") {
			lastRun = i
		} else {
			spare--
		}
	}
	if spare < 0 || spare > 0 && lastRun < 0 {
		return fmt.Errorf("takes %v, but got %d inputs", specs, len(inputs))
	}
	for i, spec := range specs {
		count, element, isRun := strings.Cut(spec, "*")
		length := 0
		if !isRun {
			element, length = spec, 1
		} else if i == lastRun {
			length = spare
		}
		taken := typesOf(inputs[:length])
		inputs = inputs[length:]
		if isRun && count == "" {
			t.set(element, taken)
			continue
		} else if isRun {
			t.set(count, length)
		}
		for _, got := range taken {
			if want := t.typesOf(element); want == nil {
				t.set(element, got)
			} else if got != want[0] {
				return fmt.Errorf("input %d needs type %d, not %d", i, want[0], got)
			}
		}
	}
	return nil
}

func typesOf(values []Value) []tfproto.DataType {
	types := make([]tfproto.DataType, len(values))
	for i, v := range values {
		types[i] = v.Type
	}
	return types
}
