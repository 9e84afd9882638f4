package checkpoint

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/argali-ml/argali/internal/codec"
)

// Changes describes each place in which two trees of settings differ, as in "model.dropout.rate was 0.2 and is 0.5".
func Changes(was, is codec.Value) []string { return changes(nil, was, is) }

func changes(at []string, was, is codec.Value) (found []string) {
	within := func(key string) []string {
		// Keras's envelopes only lengthen the path.
		if key == "config" || key == "layers" && len(at) > 0 {
			return at
		}
		return append(slices.Clip(at), key)
	}
	switch {
	case was.Equal(is):
	case was.Kind == codec.Map && is.Kind == codec.Map && was.At("class_name").Equal(is.At("class_name")):
		for _, field := range was.Fields {
			found = append(found, changes(within(field.Key), field.Value, is.At(field.Key))...)
		}
		for _, field := range is.Fields {
			if _, shared := was.Get(field.Key); !shared {
				found = append(found, changes(within(field.Key), codec.Value{}, field.Value)...)
			}
		}
	case was.Kind == codec.List && is.Kind == codec.List && len(was.Items) == len(is.Items):
		for i, item := range is.Items {
			found = append(found, changes(within(cmp.Or(item.At("config", "name").Text, strconv.Itoa(i))), was.Items[i], item)...)
		}
	default:
		found = []string{fmt.Sprintf("%s was %s and is %s", strings.Join(at, "."), brief(was), brief(is))}
	}
	return found
}

func brief(v codec.Value) string {
	const longest = 40
	switch text := string(v.JSON()); {
	case v.Kind == codec.Null:
		return "not set"
	case v.At("class_name").Text != "":
		return v.At("class_name").Text
	case len(text) <= longest:
		return text
	case v.Kind == codec.List:
		return fmt.Sprintf("a list of %d", len(v.Items))
	default:
		return fmt.Sprintf("%.*s...", longest, text)
	}
}
