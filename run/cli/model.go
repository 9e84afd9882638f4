package cli

import (
	"github.com/argali-ml/argali/keras"
)

const modelEnding = ".keras"

// loadLeniently opens a model for work that can do without its loss, metrics and optimizer. If only those
// cannot be loaded, as with a loss written in Python, it leaves them out and passes on why.
func loadLeniently(path string, leftOut func(why error)) (*keras.Model, error) {
	model, why := keras.Load(path, keras.LoadOptions{})
	if why == nil {
		return model, nil
	}
	model, err := keras.Load(path, keras.LoadOptions{SkipCompile: true})
	if err == nil {
		leftOut(why)
	}
	return model, err
}
