// Package results writes what runs and commands produce: metrics as Keras's JSON, and predictions as CSV.
package results

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/argali-ml/argali/internal/codec"
)

// LogsJSON returns a line of JSON like Keras's evaluate(return_dict=True).
func LogsJSON(logs map[string]float64) []byte {
	all := codec.MapOf()
	for _, name := range metricNames(logs) {
		all.Set(name, valueOf(name, func(key string) (float64, bool) {
			v, ok := logs[key]
			return v, ok
		}))
	}
	return append(all.JSON(), '\n')
}

// HistoryJSON returns a line of JSON like Keras's History.history: for each metric, its value in each epoch.
func HistoryJSON(history map[string][]float64) []byte {
	all := codec.MapOf()
	for _, name := range metricNames(history) {
		epochs := make([]codec.Value, max(len(history[name]), len(history[name+"[0]"])))
		for epoch := range epochs {
			epochs[epoch] = valueOf(name, func(key string) (float64, bool) {
				if epoch >= len(history[key]) {
					return 0, false
				}
				return history[key][epoch], true
			})
		}
		all.Set(name, codec.ListOf(epochs...))
	}
	return append(all.JSON(), '\n')
}

// valueOf returns a metric's number, or else the list of name[0], name[1] and so on.
func valueOf(name string, lookUp func(key string) (float64, bool)) codec.Value {
	if v, ok := lookUp(name); ok {
		return codec.Float(v)
	}
	var items []codec.Value
	for {
		v, ok := lookUp(name + "[" + strconv.Itoa(len(items)) + "]")
		if !ok {
			return codec.ListOf(items...)
		}
		items = append(items, codec.Float(v))
	}
}

// splitKey takes "f1[2]" apart. A key with no index has -1.
func splitKey(key string) (name string, index int) {
	if open := strings.LastIndexByte(key, '['); open > 0 && strings.HasSuffix(key, "]") {
		if index, err := strconv.Atoi(key[open+1 : len(key)-1]); err == nil && index >= 0 {
			return key[:open], index
		}
	}
	return key, -1
}

// SortedKeys returns the keys by name and then by index, so that f1[10] follows f1[9].
func SortedKeys[T any](metrics map[string]T) []string {
	return slices.SortedFunc(maps.Keys(metrics), func(a, b string) int {
		nameA, indexA := splitKey(a)
		nameB, indexB := splitKey(b)
		return cmp.Or(cmp.Compare(nameA, nameB), cmp.Compare(indexA, indexB))
	})
}

// metricNames returns the keys with one name for all the parts of a list. A key that only looks like a part stays whole.
func metricNames[T any](metrics map[string]T) []string {
	var names []string
	parts := map[string]int{}
	for _, key := range SortedKeys(metrics) {
		name, index := splitKey(key)
		if _, whole := metrics[name]; whole || index != parts[name] {
			names = append(names, key)
		} else if parts[name]++; index == 0 {
			names = append(names, name)
		}
	}
	return names
}
