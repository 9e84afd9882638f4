package keras

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/argali-ml/argali/internal/codec"
)

// The limits of a config. docs/formats.md states them.
const (
	maxLayers  = 50_000
	maxNesting = codec.MaxNesting
	maxKeys    = 10_000 // of one map; also the most inputs, outputs or metrics
	maxName    = 1024
	maxStates  = 1 << 28

	// Tracing may take baseOperations, and more for each layer and each value of the config.
	baseOperations     = 100_000
	operationsPerLayer = 5_000
	mostForLayers      = 4_000_000

	// spareWeights lets a config ask for a little more than its file has, so that the error can say what differs.
	spareWeights = 1 << 20
)

// survey measures a config before anything is made of it.
type survey struct {
	values, layers int
	// work is what arguments such as num_thresholds ask for, in operations.
	work float64
	// mentions has the envelopes of each shared object, and heights how deep classes nest in it.
	mentions map[string][]*codec.Value
	heights  map[string]int
	err      error
}

// admit refuses a part of a config that is past a limit, and allots the work of tracing it. uses is how
// often its classes may be traced, as a metric is for each output.
func (r *configReader) admit(v codec.Value, uses int) error {
	s := &survey{mentions: map[string][]*codec.Value{}, heights: map[string]int{}}
	if s.count(&v); s.err == nil {
		s.height(&v, 0)
	}
	r.budget.Operations += int64(min(s.layers*operationsPerLayer, mostForLayers) + s.values)
	if s.work *= float64(uses); s.work > float64(r.budget.Operations) {
		s.refuse("the config asks for too much work or memory through num_oov_indices, max_tokens, power_iterations, " +
			"num_thresholds, top_k or num_classes")
	}
	if r.budget.Err = s.err; s.err != nil {
		return s.err
	}
	return r.budget.Work(int(s.work))
}

func (s *survey) refuse(format string, args ...any) {
	if s.err == nil {
		s.err = fmt.Errorf(format, args...)
	}
}

func (s *survey) count(v *codec.Value) {
	s.values++
	for i := range v.Items {
		s.count(&v.Items[i])
	}
	if len(v.Fields) > maxKeys {
		s.refuse("a map of the config has %d keys, but at most %d are allowed", len(v.Fields), maxKeys)
	}
	for i := range v.Fields {
		key, value := v.Fields[i].Key, &v.Fields[i].Value
		s.checkName(key)
		switch key {
		case "name", "class_name", "registered_name":
			s.checkName(value.Text)
		case "layers":
			if s.layers += len(value.Items); s.layers > maxLayers {
				s.refuse("the config has more than %d layers", maxLayers)
			}
		case sharedKey:
			s.mentions[value.Text] = append(s.mentions[value.Text], v)
		case "config":
			s.work += workOf(v.At("class_name").Text, value)
		default:
			s.work += workOf(key, value) // the short form of a class
		}
		s.count(value)
	}
}

func (s *survey) checkName(name string) {
	if len(name) > maxName {
		s.refuse("the name %.40q... has %d bytes, but at most %d are allowed", name, len(name), maxName)
	}
}

// workOf prices the arguments of built-in classes that make a table or a loop, and no weight.
func workOf(class string, config *codec.Value) float64 {
	if config.Kind != codec.Map {
		return 0
	}
	number := func(key string) float64 {
		if n, _ := config.At(key).Float(); n > 0 {
			return n
		}
		return 0
	}
	const entriesPerOperation, operationsPerTurn = 32, 10
	entries := number("num_oov_indices") + number("num_thresholds")
	turns := number("power_iterations")
	switch {
	case config.At("output_mode").Text == "tf_idf" && config.At("pad_to_max_tokens").Bool:
		entries += number("max_tokens")
	case config.At("output_mode").Text == "tf_idf":
		entries += number("vocabulary_size") / 4
	case strings.HasSuffix(class, "IoU"):
		entries += number("num_classes") * number("num_classes") / 256
	case class == "Precision" || class == "Recall":
		turns += number("top_k")
	}
	return entries/entriesPerOperation + turns*operationsPerTurn
}

// height returns how deep classes nest in v, which lies inside depth of them. A mention of a shared
// object stands for the deepest of all its mentions, so a chain or a cycle of them is refused too.
func (s *survey) height(v *codec.Value, depth int) int {
	id := v.At(sharedKey).Text
	if id == "" {
		return s.heightAsWritten(v, depth)
	}
	const open = -1
	height, known := s.heights[id]
	if height == open {
		s.refuse("the shared object %.40s of the config contains itself", id)
		return 0
	}
	if !known {
		s.heights[id] = open
		for _, mention := range s.mentions[id] {
			height = max(height, s.heightAsWritten(mention, depth))
		}
		s.heights[id] = height
	}
	s.checkDepth(depth + height)
	return height
}

func (s *survey) heightAsWritten(v *codec.Value, depth int) (height int) {
	own := 0
	if cmp.Or(v.At("class_name").Text, v.At(sharedKey).Text) != "" {
		own = 1
	}
	if s.checkDepth(depth + own); s.err != nil {
		return 0
	}
	for i := range v.Items {
		height = max(height, s.height(&v.Items[i], depth+own))
	}
	for i := range v.Fields {
		height = max(height, s.height(&v.Fields[i].Value, depth+own))
	}
	return height + own
}

func (s *survey) checkDepth(depth int) {
	if depth > maxNesting {
		s.refuse("the config nests models and other classes more than %d deep", maxNesting)
	}
}
