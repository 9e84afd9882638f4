package estimator

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/argali-ml/argali/internal/format/tfevents"
	"github.com/argali-ml/argali/keras"
)

// trainFolder has, within the model folder, the event files of training.
const trainFolder = "train"

// eventLog is the event file of one call.
type eventLog struct {
	folder string
	file   *tfevents.File
}

// open makes the file, unless it has been made. With supersede, TensorBoard forgets what earlier files have for
// this step and later ones: the run that wrote those was lost.
func (l *eventLog) open(step int64, supersede bool) (err error) {
	if l.file != nil {
		return nil
	}
	if l.file, err = tfevents.Open(l.folder, tfevents.NewMark()); err == nil && supersede {
		err = l.file.WriteStart(step)
	}
	return cannotLog(err)
}

func (l *eventLog) write(step int64, values ...tfevents.Value) error {
	return cannotLog(l.file.Write(step, values...))
}

func (l *eventLog) close() error {
	file := l.file
	if l.file = nil; file == nil {
		return nil
	}
	return cannotLog(file.Close())
}

func cannotLog(err error) error {
	if err != nil {
		return fmt.Errorf("cannot log for TensorBoard: %w", err)
	}
	return nil
}

func scalars(logs keras.Logs) (values []tfevents.Value) {
	for _, name := range slices.Sorted(maps.Keys(logs)) {
		values = append(values, tfevents.Scalar(name, logs[name]))
	}
	return values
}

const speedTag = "steps_per_second"

// stopwatch measures the speed of training from one summary to the next.
type stopwatch struct {
	step int64
	time time.Time
}

func (w *stopwatch) lap(step int64) float64 {
	last := *w
	w.step, w.time = step, time.Now()
	return float64(step-last.step) / max(w.time.Sub(last.time), time.Microsecond).Seconds()
}
