package kerastest

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/keras"
)

func (s *subject) checkConfig() error {
	if s.Unsaved {
		return nil
	}
	first, err := new(codec.Encoder).Object(s.New())
	if err != nil {
		return err
	}
	parsed, err := codec.ParseJSON("config", first.JSON())
	if err != nil {
		return err
	}
	decoded, err := codec.DecodeAs[keras.Layer](nil, parsed)
	if err != nil {
		return err
	}
	second, err := new(codec.Encoder).Object(decoded)
	if err == nil && !second.Equal(first) {
		return fmt.Errorf("%s comes back as %s", first.JSON(), second.JSON())
	}
	return err
}

func (s *subject) checkFile(folder string) error {
	batch := s.draw(usualRows, usualLength)
	// A pass in training moves such weights as moving averages off their first values.
	_, err := function.Once(true, function.Step{}, batch, func(c *keras.Call, inputs []keras.Tensor) ([]keras.Tensor, error) {
		return s.outputs(c, inputs), nil
	})
	if err := errors.Join(err, s.model.ResetState()); err != nil {
		return err
	}
	path := filepath.Join(folder, "model.keras")
	switch err := s.model.Save(path); {
	case s.Unsaved && err == nil:
		return errors.New("the case says Unsaved, but the layer can be saved")
	case s.Unsaved:
		return nil
	case err != nil:
		return err
	}
	loaded := *s
	if loaded.model, err = keras.Load(path, keras.LoadOptions{}); err != nil {
		return err
	}
	wantWeights, want, err := s.snapshot(batch)
	if err != nil {
		return err
	}
	gotWeights, got, err := loaded.snapshot(batch)
	if err != nil {
		return err
	}
	return errors.Join(compare("weight", gotWeights, wantWeights), compare("result", got, want))
}

// snapshot returns the weights, and the outputs and added losses in both modes.
func (s *subject) snapshot(batch []*prim.Array) (weights, results []*prim.Array, err error) {
	values, err := s.weights()
	if err != nil {
		return nil, nil, err
	}
	for _, value := range values {
		weights = append(weights, (*prim.Array)(value))
	}
	for _, mode := range modes {
		run, err := s.trace(mode.training, s.takesMasks(), func(c *keras.Call, inputs keras.Tensors) keras.Tensors {
			return append(s.outputs(c, inputs), internals.TakeLosses(c)...)
		})
		if err != nil {
			return nil, nil, err
		}
		outputs, err := run(batch)
		if err != nil {
			return nil, nil, err
		}
		results = append(results, outputs...)
	}
	return weights, results, nil
}
