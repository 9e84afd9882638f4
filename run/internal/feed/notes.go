package feed

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/argali-ml/argali/keras"
)

// notesKey is where a model's Metadata has its Notes.
const notesKey = "argali.data"

// Of returns the signature of a model that was loaded from a file.
func Of(model *keras.Model, path string) (Signature, error) {
	var s Signature
	s.Describe(model)
	encoded, found := model.Metadata[notesKey]
	if !found {
		return s, nil
	}
	err := json.Unmarshal([]byte(encoded), &s.Notes)
	if err == nil && (len(s.Columns) > 0 && len(s.Inputs) != 1 || len(s.Labels) == 1 || s.Numbered && !s.canNumber()) {
		err = errors.New("it does not suit the model")
	}
	if err != nil {
		return s, fmt.Errorf("%s: its metadata %q is damaged: %w", path, notesKey, err)
	}
	if s.Numbered {
		s.numberClasses()
	}
	return s, nil
}

// canNumber reports whether the only output has a row of scores, and no more than a canned classifier may.
func (s *Signature) canNumber() bool {
	const mostClasses = 1 << 16
	return len(s.Outputs) == 1 && s.Outputs[0].Tensor.Rank() == 2 && s.Outputs[0].size() <= mostClasses
}

// numberClasses gives each class of the only output its number for a label, unless the labels suit it already.
func (s *Signature) numberClasses() {
	count := max(s.Outputs[0].size(), 2)
	if s.Numbered = false; len(s.Labels) == count {
		return
	}
	s.Labels = make([]string, count)
	for class := range s.Labels {
		s.Labels[class] = strconv.Itoa(class)
	}
}

// Attach puts the notes, if there are any, in the model's metadata, which is saved with it.
func (n Notes) Attach(model *keras.Model) error {
	encoded, err := json.Marshal(n)
	if err != nil {
		return err
	}
	delete(model.Metadata, notesKey)
	if string(encoded) != "{}" {
		if model.Metadata == nil {
			model.Metadata = map[string]string{}
		}
		model.Metadata[notesKey] = string(encoded)
	}
	return nil
}
