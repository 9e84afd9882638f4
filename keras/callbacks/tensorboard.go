package callbacks

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/format/tfevents"
	"github.com/argali-ml/argali/keras"
)

func init() {
	codec.RegisterSchema[TensorBoard](func(_ *codec.Generator, s *codec.Schema) *codec.Schema {
		return s.Allow("update_freq", codec.Words("batch"))
	})
	codec.MustRegister[keras.Callback](&TensorBoard{}, codec.Class{Module: "keras.callbacks", BeforeDecode: func(config *codec.Value) error {
		if v := config.At("update_freq"); v.Kind == codec.String && v.Text == "batch" {
			config.Set("update_freq", codec.Int(1))
		}
		return nil
	}})
}

// TensorBoard writes event files for TensorBoard, with Keras's folders and tags: "epoch_loss" and
// the like, in LogDir/train and LogDir/validation. A Fit that resumes from a checkpoint first drops what
// was logged after that, so each point is there once.
//
// Package [github.com/argali-ml/argali/keras/tensorboard] writes values of your own.
type TensorBoard struct {
	LogDir string `default:"logs"`
	// HistogramFreq is the number of epochs from one histogram of each weight to the next. With 0 there are none.
	HistogramFreq int `min:"0"`
	// WriteGraph logs the ops of the forward pass, grouped by layer.
	WriteGraph *bool `default:"true"`
	// WriteImages adds a picture of each weight to its histogram.
	WriteImages         bool
	WriteStepsPerSecond bool
	// UpdateFreq, if set, also logs "batch_loss" and the like after every so many steps. A run file may say "batch" for 1.
	UpdateFreq Frequency `min:"0"`

	_ struct{} `fixed:"profile_batch=0 embeddings_freq=0 embeddings_metadata=null"`

	train, validation      eventLog
	fitting                bool
	silent                 bool // on any worker but the chief
	epochStart, batchStart time.Time
	firstStep              int64 // of the time since epochStart
}

// Check refuses a folder that cannot be written.
func (t *TensorBoard) Check(o *keras.Outline) error {
	if err := codec.Validate(t); err != nil {
		return err
	}
	if t.WriteImages && t.HistogramFreq == 0 {
		return errors.New("write_images needs histogram_freq, since the images are written with the histograms")
	}
	return checkWritable(o, filepath.Join(locate(o.Options.Output, t.LogDir, "logs"), "train", tfevents.NewMark().Name))
}

// On writes what is due.
func (t *TensorBoard) On(e *keras.Event) (err error) {
	if t.silent = !e.Worker.IsChief(); t.silent {
		return nil
	}
	switch e.Kind {
	case keras.TrainBegin:
		t.fitting = true
		t.begin(e)
		if !e.Resumed {
			err = t.train.open()
		}
	case keras.EpochBegin:
		t.epochStart, t.firstStep = time.Now(), e.Step()
	case keras.TrainBatchBegin:
		t.batchStart = time.Now()
	case keras.TrainBatchEnd:
		err = t.endBatch(e)
	case keras.TestEnd:
		err = t.endEvaluation(e)
	case keras.EpochEnd:
		err = t.endEpoch(e)
	case keras.TrainEnd, keras.TrainAbort:
		t.fitting = false
		err = errors.Join(t.train.close(), t.validation.close())
	}
	if err != nil {
		return fmt.Errorf("cannot log for TensorBoard: %w", err)
	}
	return nil
}

func (t *TensorBoard) begin(e *keras.Event) {
	folder, model := locate(e.Output, t.LogDir, "logs"), e.Model
	// One name serves both folders, so that a checkpoint knows of a file that is made only after it.
	place := logPlace{Mark: tfevents.NewMark(), FromScratch: t.fitting && e.Epoch == 0 && e.Step() == 0}
	t.train = eventLog{folder: filepath.Join(folder, "train"), logPlace: place}
	t.validation = eventLog{folder: filepath.Join(folder, "validation"), logPlace: place}
	if *codec.Filled(t).WriteGraph {
		t.train.preface = func(file *tfevents.File) error { return writeGraphs(file, model) }
	}
	t.epochStart, t.firstStep = time.Now(), e.Step()
}

func (t *TensorBoard) endBatch(e *keras.Event) error {
	if t.UpdateFreq == 0 || e.Step()%int64(t.UpdateFreq) != 0 {
		return nil
	}
	speed := perSecond(1, t.batchStart)
	logs, err := e.Logs()
	if err != nil {
		return err
	}
	values := scalars("batch_%s", logs)
	if t.WriteStepsPerSecond {
		values = append(values, tfevents.Scalar("batch_steps_per_second", speed))
	}
	return t.train.write(e.Step(), values...)
}

// perSecond stays finite on a clock too coarse to have moved.
func perSecond(steps int64, since time.Time) float64 {
	return float64(steps) / max(time.Since(since), time.Microsecond).Seconds()
}

func (t *TensorBoard) endEvaluation(e *keras.Event) error {
	logs, err := e.Logs()
	if err != nil {
		return err
	}
	values := scalars("evaluation_%s_vs_iterations", logs)
	if t.fitting {
		return t.validation.write(e.Step(), values...)
	}
	t.begin(e)
	return errors.Join(t.validation.write(e.Step(), values...), t.validation.close())
}

func (t *TensorBoard) endEpoch(e *keras.Event) error {
	logs, err := e.Logs()
	if err != nil {
		return err
	}
	trained, validated := keras.Logs{}, keras.Logs{}
	for name, value := range logs {
		if rest, ok := strings.CutPrefix(name, "val_"); ok {
			validated[rest] = value
		} else {
			trained[name] = value
		}
	}
	if trained["learning_rate"], err = e.Model.LearningRate(); err != nil {
		return err
	}
	if t.WriteStepsPerSecond {
		trained["steps_per_second"] = perSecond(e.Step()-t.firstStep, t.epochStart)
	}
	epoch := int64(e.Epoch)
	err = cmp.Or(t.train.write(epoch, scalars("epoch_%s", trained)...), t.validation.write(epoch, scalars("epoch_%s", validated)...))
	if err != nil || t.HistogramFreq == 0 || e.Epoch%t.HistogramFreq != 0 {
		return err
	}
	for _, weight := range keras.WeightsOf(e.Model) {
		values, err := weightSummaries(weight, t.WriteImages)
		if err = cmp.Or(err, t.train.write(epoch, values...)); err != nil {
			return err
		}
	}
	return nil
}

// scalars returns the logs under tags that a format makes of their names.
func scalars(format string, logs keras.Logs) (values []tfevents.Value) {
	for _, name := range slices.Sorted(maps.Keys(logs)) {
		values = append(values, tfevents.Scalar(fmt.Sprintf(format, name), logs[name]))
	}
	return values
}

// SaveState notes how far the event files have come.
func (t *TensorBoard) SaveState() ([]byte, error) {
	if err := errors.Join(t.train.sync(), t.validation.sync()); err != nil {
		return nil, err
	}
	return json.Marshal([2]logPlace{t.train.logPlace, t.validation.logPlace})
}

// RestoreState cuts the event files back to where they were.
func (t *TensorBoard) RestoreState(state []byte) error {
	var places [2]logPlace
	if err := json.Unmarshal(state, &places); err != nil || t.silent {
		return err
	}
	return errors.Join(t.train.rewind(places[0]), t.validation.rewind(places[1]))
}
