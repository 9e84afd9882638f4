package callbacks

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/argali-ml/argali/internal/checkpoint"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/keras"
)

const validationPrefix = "val_"

// monitor follows one of the logs, and remembers its best value. It is saved in checkpoints as JSON.
type monitor struct {
	Name   string             `json:"monitor"`
	Higher bool               `json:"higher_is_better"`
	Best   *checkpoint.Number `json:"best"`
}

func newMonitor(m *keras.Model, name, mode string) (monitor, error) {
	if mode != "auto" {
		return monitor{Name: name, Higher: mode == "max"}, nil
	}
	higher, known := m.HigherIsBetter(name)
	if !known {
		return monitor{}, fmt.Errorf("monitor: it is not known whether a higher %q is better; set mode to max or min", name)
	}
	return monitor{Name: name, Higher: higher}, nil
}

// checkMonitor refuses a log that will not be there, or whose direction is unknown.
func checkMonitor(o *keras.Outline, name, mode string) error {
	if err := checkLog(o, name); err != nil {
		return fmt.Errorf("monitor: %w", err)
	}
	_, err := newMonitor(o.Model, name, mode)
	return err
}

// checkLog refuses a name that the logs will lack. Where a user's callback may add to them, it
// refuses only what looks like a slip.
func checkLog(o *keras.Outline, name string) error {
	if slices.Contains(o.Logs, name) {
		return nil
	}
	trained, validated := strings.CutPrefix(name, validationPrefix)
	switch {
	case slices.Contains(o.Logs, name+"[0]"):
		return fmt.Errorf("%q has several values; choose one, such as %q", name, name+"[0]")
	case validated && o.Options.Validation.IsZero() && slices.Contains(o.Logs, trained):
		return fmt.Errorf("%q needs validation data; give some, or use %q", name, trained)
	case o.MoreLogs && !slices.ContainsFunc(o.Logs, func(log string) bool { return isSlip(name, log) }):
		return nil
	case validated && o.Options.Validation.IsZero():
		return fmt.Errorf("there is no log %q, and no validation data%s", name, codec.Suggest(trained, o.Logs))
	}
	return fmt.Errorf("there is no log %q%s", name, codec.Suggest(name, o.Logs))
}

// isSlip reports whether two names are near, not counting a prefix that says they are of validation.
func isSlip(name, log string) bool {
	name, log = strings.TrimPrefix(name, validationPrefix), strings.TrimPrefix(log, validationPrefix)
	return name != log && codec.IsNear(name, log)
}

// value returns the log, unless this epoch lacks it. Only between validations is that to be expected.
func (m *monitor) value(e *keras.Event) (value float64, found bool, err error) {
	logs, err := e.Logs()
	if err != nil {
		return 0, false, err
	}
	value, found = logs[m.Name]
	trained, validated := strings.CutPrefix(m.Name, validationPrefix)
	if _, known := logs[trained]; !found && (!validated || !known) {
		e.Printf("warning: epoch %d has no log %q to monitor", e.Epoch+1, m.Name)
	}
	return value, found, nil
}

// beats reports whether value is better than other by more than margin. As in Keras they are compared
// as float32.
func (m *monitor) beats(value, other, margin float64) bool {
	if m.Higher {
		return float32(value-math.Abs(margin)) > float32(other)
	}
	return float32(value+math.Abs(margin)) < float32(other)
}

// improve makes value the best, if it is. A NaN never is: nothing could beat it afterwards.
func (m *monitor) improve(value, margin float64) bool {
	if math.IsNaN(value) || m.Best != nil && !m.beats(value, float64(*m.Best), margin) {
		return false
	}
	m.Best = new(checkpoint.Number(value))
	return true
}

// follows reports whether another monitor's best value means the same. If not, a saved state is dropped.
func (m *monitor) follows(other monitor) bool {
	return m.Name == other.Name && m.Higher == other.Higher
}
