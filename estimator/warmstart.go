package estimator

import (
	"fmt"
	"os"
	"regexp"
	"slices"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/keras"
)

// warmSource is what a warm start takes from.
type warmSource struct {
	WarmStart
	weights map[string]*keras.Array
	model   func() (*keras.Model, error)
}

func openWarmSource(t *team) (w *warmSource, err error) {
	w = &warmSource{WarmStart: t.WarmStart}
	if err := w.open(t); err != nil {
		return nil, fmt.Errorf("the warm start: %w", err)
	}
	return w, nil
}

func (w *warmSource) open(t *team) error {
	if info, err := os.Stat(w.From); err == nil && info.IsDir() {
		// A checkpoint gives its weights even where its layers cannot be loaded.
		c, err := checkpointIn(t, w.From)
		if c != nil {
			w.model = originIn(c).earlier
			w.weights, err = backstage.CheckpointWeights(c)
		}
		if c != nil || err != nil {
			return err
		}
	}
	model, err := keras.Load(w.From, keras.LoadOptions{SkipCompile: true})
	if err != nil {
		return err
	}
	w.model = func() (*keras.Model, error) { return model, nil }
	w.weights, err = weightsOf(model)
	return err
}

func (w *warmSource) fill(model *keras.Model) error {
	patterns, err := w.patterns()
	if err != nil {
		return err
	}
	paths := backstage.WeightPaths(model)
	for i, pattern := range patterns {
		if !slices.ContainsFunc(paths, pattern.MatchString) {
			return fmt.Errorf("the warm start: no weight's path starts with %q%s", w.Variables[i], codec.Suggest(w.Variables[i], paths))
		}
	}
	err = assign(model, w.weights, func(path string) bool {
		return len(patterns) == 0 || slices.ContainsFunc(patterns, func(p *regexp.Regexp) bool { return p.MatchString(path) })
	})
	if err != nil {
		return fmt.Errorf("the warm start from %s: %w; choose the weights to take with its variables", w.From, err)
	}
	return nil
}
