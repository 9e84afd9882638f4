package callbacks

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/argali-ml/argali/internal/checkpoint"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/format/atomicfile"
	"github.com/argali-ml/argali/internal/wiring"
	"github.com/argali-ml/argali/keras"
)

func init() {
	register(&ModelCheckpoint{})
	wiring.Extend(func(c stateOwner) checkpoint.Owner { return c.owns })
}

type stateOwner interface{ owns(state []byte) bool }

// ModelCheckpoint saves the model during training, or only when it is the best so far. To resume a run,
// use [BackupAndRestore]. As in Keras, the best value carries over to the next Fit with the same callback.
type ModelCheckpoint struct {
	// Filepath ends in ".keras", or with SaveWeightsOnly in ".weights.h5". It may hold the epoch, from 1, and
	// any log, as in "{epoch:02d}-{val_loss:.2f}.keras", and with a SaveFreq in steps also the batch. The
	// default is "{output}/best.keras" with SaveBestOnly, and else "{output}/latest.keras".
	Filepath string
	// Monitor, Mode and InitialValueThreshold count only with SaveBestOnly.
	Monitor         string `default:"val_loss"`
	Verbose         int    `min:"0" max:"2"`
	SaveBestOnly    bool
	SaveWeightsOnly bool
	// Mode says which way is better. With "auto" the metric knows.
	Mode     string    `default:"auto" oneof:"auto min max"`
	SaveFreq Frequency `min:"0"`
	// InitialValueThreshold, if set, is what the first model to be saved must beat.
	InitialValueThreshold *float64

	path  pattern
	state savingState
}

type savingState struct {
	monitor
	// Steps counts those since it was last time to save.
	Steps int `json:"steps"`
	// Filepath and WeightsOnly tell the states of several such callbacks apart.
	Filepath    string `json:"filepath,omitempty"`
	WeightsOnly bool   `json:"weights_only,omitempty"`
}

func (c *ModelCheckpoint) pattern(output string) (pattern, error) {
	stem, ending := "latest", ".keras"
	if c.SaveBestOnly {
		stem = "best"
	}
	if c.SaveWeightsOnly {
		ending = ".weights.h5"
	}
	text := cmp.Or(c.Filepath, "{output}/"+stem+ending)
	if !strings.HasSuffix(text, ending) {
		return nil, fmt.Errorf("filepath must end in %s where save_weights_only is %v, but is %q", ending, c.SaveWeightsOnly, text)
	}
	p, err := parsePattern(wiring.ExpandHome(text), output)
	if err != nil {
		return nil, fmt.Errorf("filepath: %w", err)
	}
	return p, nil
}

// Check implements [keras.Checker].
func (c *ModelCheckpoint) Check(o *keras.Outline) error {
	filled := codec.Filled(c)
	p, err := c.pattern(o.Options.Output)
	if err != nil {
		return err
	}
	// A monitor that was chosen is checked even if it is not used.
	if c.SaveBestOnly || filled.Monitor != "val_loss" {
		if err := cmp.Or(checkMonitor(o, filled.Monitor, filled.Mode), c.checkAtHand(filled.Monitor)); err != nil {
			return err
		}
	}
	example := map[string]float64{}
	for _, piece := range p {
		if example[piece.name] = 1; piece.name != "" {
			if err := c.checkField(o, piece.name); err != nil {
				return fmt.Errorf("filepath: %w", err)
			}
		}
	}
	if err := o.CheckSaving(); err != nil && !c.SaveWeightsOnly {
		return fmt.Errorf("the model cannot be saved but with save_weights_only: %w", err)
	}
	path, err := p.fill(example)
	return cmp.Or(err, checkWritable(o, path))
}

func (c *ModelCheckpoint) checkField(o *keras.Outline, name string) error {
	switch {
	case name == "batch" && c.SaveFreq == EachEpoch:
		return fmt.Errorf("{%s} needs a save_freq in steps", name)
	case isCount(name):
		return nil
	}
	widened := *o
	widened.Logs = slices.Concat(o.Logs, []string{"epoch", outputField})
	if err := cmp.Or(checkLog(&widened, name), c.checkAtHand(name)); err != nil {
		return err
	}
	onlyValidated := c.SaveBestOnly && strings.HasPrefix(codec.Filled(c).Monitor, validationPrefix)
	if strings.HasPrefix(name, validationPrefix) && o.Options.ValidationFreq > 1 && !onlyValidated {
		return fmt.Errorf("not every epoch has %q, since validation_freq is %d", name, o.Options.ValidationFreq)
	}
	return nil
}

// checkAtHand refuses a log that is not there between two steps, if that is when the model is saved.
func (c *ModelCheckpoint) checkAtHand(log string) error {
	if c.SaveFreq != EachEpoch && (strings.HasPrefix(log, validationPrefix) || log == rateLog) {
		return fmt.Errorf("%q is known only at the end of an epoch, but save_freq is %d steps", log, c.SaveFreq)
	}
	return nil
}

// On implements [keras.Callback].
func (c *ModelCheckpoint) On(e *keras.Event) error {
	switch {
	case !e.Worker.IsChief():
	case e.Kind == keras.TrainBegin:
		return c.begin(e)
	case e.Kind == keras.EpochEnd && c.SaveFreq == EachEpoch:
		return c.save(e)
	case e.Kind == keras.TrainBatchEnd && c.SaveFreq != EachEpoch:
		if c.state.Steps++; c.state.Steps >= int(c.SaveFreq) {
			c.state.Steps = 0
			return c.save(e)
		}
	}
	return nil
}

func (c *ModelCheckpoint) begin(e *keras.Event) (err error) {
	if c.path, err = c.pattern(e.Output); err != nil || !c.SaveBestOnly {
		return err
	}
	filled := codec.Filled(c)
	fresh, err := newMonitor(e.Model, filled.Monitor, filled.Mode)
	if c.InitialValueThreshold != nil {
		fresh.Best = new(checkpoint.Number(*c.InitialValueThreshold))
	}
	if !c.state.follows(fresh) {
		c.state.monitor = fresh
	}
	return err
}

func (c *ModelCheckpoint) save(e *keras.Event) error {
	next := c.state.monitor
	if c.SaveBestOnly {
		value, found, err := next.value(e)
		if !found {
			return err
		}
		if !next.improve(value, 0) {
			if c.Verbose > 0 {
				e.Printf("Epoch %d: %s did not improve", e.Epoch+1, next.Name)
			}
			return nil
		}
	}
	path, err := c.write(e)
	if err != nil {
		return fmt.Errorf("ModelCheckpoint: %w", err)
	}
	if c.state.monitor = next; c.Verbose > 0 {
		e.Printf("Epoch %d: saved %s", e.Epoch+1, path)
	}
	return nil
}

func (c *ModelCheckpoint) write(e *keras.Event) (string, error) {
	logs, err := e.Logs()
	if err != nil {
		return "", err
	}
	fields := maps.Clone(logs)
	fields["epoch"], fields["batch"] = float64(e.Epoch+1), float64(e.Batch+1)
	path, err := c.path.fill(fields)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return "", err
	}
	atomicfile.SweepFor(path)
	if c.SaveWeightsOnly {
		return path, e.Model.SaveWeights(path)
	}
	return path, e.Model.Save(path)
}

// SaveState implements [keras.Resumable].
func (c *ModelCheckpoint) SaveState() ([]byte, error) {
	state := c.state
	state.Filepath, state.WeightsOnly = c.Filepath, c.SaveWeightsOnly
	return json.Marshal(state)
}

// owns reports whether a state is that of this callback's file. To miss it would have a worse model replace the best.
func (c *ModelCheckpoint) owns(saved []byte) bool {
	var state savingState
	return json.Unmarshal(saved, &state) == nil && c.state.follows(state.monitor) && state.Filepath == c.Filepath && state.WeightsOnly == c.SaveWeightsOnly
}

// RestoreState implements [keras.Resumable].
func (c *ModelCheckpoint) RestoreState(saved []byte) error {
	var state savingState
	err := json.Unmarshal(saved, &state)
	if err == nil && c.state.follows(state.monitor) {
		c.state = state
	}
	return err
}
