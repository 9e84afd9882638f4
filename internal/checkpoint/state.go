// Package checkpoint has the files from which a Fit resumes, and the folder that holds them. It knows no
// models. docs/formats.md specifies the format, which later releases must go on reading.
package checkpoint

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
)

// Format is the version that is written, and the newest that is read.
const Format = 1

// Position is where a Fit stands between two steps.
type Position struct {
	// Epoch is the one in hand, and Batch the number of steps taken in it.
	Epoch int `json:"epoch"`
	Batch int `json:"batch"`
	// Ending is set once the epoch has had all its steps, and awaits its validation and its end.
	Ending bool `json:"ending"`
	// Read counts the batches consumed from the pass over the data that is in hand, and is 0 between passes.
	Read int `json:"read"`
	// Taken counts the steps since the Fit first began.
	Taken int64 `json:"taken"`
}

// Counters are all that random numbers depend on.
type Counters struct {
	Seed       int64 `json:"seed"`
	Steps      int64 `json:"steps"`
	Passes     int64 `json:"passes"`
	Inferences int64 `json:"inferences"`
}

// State is what a checkpoint holds besides arrays, settings and the callbacks' memories.
type State struct {
	Format   int      `json:"format"`
	Counters Counters `json:"counters"`
	Position Position `json:"position"`
	// Readers is the number of workers among whom the data was divided, or 0 if each read all of it.
	Readers int `json:"readers,omitempty"`
	// StoppedBy describes the callback that has asked for the end of training, if one has.
	StoppedBy string `json:"stopped_by,omitempty"`
	// Logs are those of the last epoch that ended.
	Logs    map[string]Number   `json:"logs"`
	Epochs  []int               `json:"epochs"`
	History map[string][]Number `json:"history"`
	// Variables gives each variable's place in the weights file.
	Variables map[string]string `json:"variables"`
	// Optimized names, for each optimizer, the weights that it has slots for.
	Optimized [][]string `json:"optimized"`
	// Frozen names the layers that are not trainable, and FrozenAtStart those that were not when the Fit began.
	Frozen        []string `json:"frozen"`
	FrozenAtStart []string `json:"frozen_at_start"`
}

func (s *State) check() error {
	c, p := s.Counters, s.Position
	switch {
	case s.Format < 1:
		return errors.New("it names no format")
	case min(c.Steps, c.Passes, c.Inferences, p.Taken) < 0 || min(p.Epoch, p.Batch, p.Read) < 0:
		return errors.New("a count is negative")
	case p.Ending && p.Batch == 0, p.Read > 0 && c.Passes == 0:
		return errors.New("its position is impossible")
	}
	return nil
}

// Number is a float64 that passes through JSON exactly. What JSON lacks is a string: "NaN", "+Inf", "-Inf".
type Number float64

// MarshalJSON implements [json.Marshaler].
func (n Number) MarshalJSON() ([]byte, error) {
	if f := float64(n); math.IsNaN(f) || math.IsInf(f, 0) {
		return json.Marshal(fmt.Sprint(f))
	}
	return json.Marshal(float64(n))
}

// UnmarshalJSON implements [json.Unmarshaler].
func (n *Number) UnmarshalJSON(encoded []byte) error {
	text := string(encoded)
	if unquoted, err := strconv.Unquote(text); err == nil {
		text = unquoted
	}
	f, err := strconv.ParseFloat(text, 64)
	*n = Number(f)
	return err
}
