package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/distribute"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/keras"
)

// fitSection has the arguments of Keras's fit.
type fitSection struct {
	Epochs              int     `default:"1" min:"1"`
	BatchSize           int     `default:"32" min:"1"`
	Shuffle             *bool   `default:"true"`
	ValidationSplit     float64 `min:"0" below:"1"`
	ClassWeight         map[int]float64
	InitialEpoch        int  `min:"0"`
	StepsPerEpoch       *int `min:"1"`
	ValidationSteps     *int `min:"1"`
	ValidationFreq      *int `min:"1"`
	ValidationBatchSize *int `min:"1"`
	Verbose             verbosity
	Callbacks           []keras.Callback

	understood bool
}

// verbosity is Keras's verbose.
type verbosity uint8

const (
	withBar verbosity = iota // where there is a terminal
	silent
	linesOnly
)

func init() {
	levels := map[string]verbosity{`"auto"`: withBar, "0": silent, "1": withBar, "2": linesOnly, "false": silent, "true": withBar}
	codec.RegisterType(func(_ *codec.Decoder, v codec.Value) (verbosity, error) {
		level, ok := levels[string(v.JSON())]
		if !ok {
			return level, fmt.Errorf("choose from auto, 0 (silent), 1 (a progress bar) and 2 (a line an epoch), not %s", v.JSON())
		}
		return level, nil
	}, nil)
}

// fitSection returns the section with its defaults. After a problem it has only those.
func (d *document) fitSection() fitSection {
	s, ok := decode[fitSection](d, "fit", d.root.At("fit"))
	s = *codec.Filled(&s)
	if ok && s.InitialEpoch >= s.Epochs {
		d.problemf(d.pos("fit", "initial_epoch"), "fit.initial_epoch is %d, so nothing is left to train: epochs, %d, is the number of the last",
			s.InitialEpoch, s.Epochs)
		ok = false
	}
	if !ok {
		return *codec.Filled(&fitSection{})
	}
	s.understood = true
	return s
}

func (s fitSection) options(progress io.Writer) keras.FitOptions {
	switch s.Verbose {
	case silent:
		progress = io.Discard
	case linesOnly:
		progress = struct{ io.Writer }{progress} // no longer recognizable as a terminal
	}
	return keras.FitOptions{
		Epochs: s.Epochs, InitialEpoch: s.InitialEpoch, StepsPerEpoch: orZero(s.StepsPerEpoch),
		ValidationSteps: orZero(s.ValidationSteps), ValidationFreq: orZero(s.ValidationFreq),
		ClassWeight: s.ClassWeight, Callbacks: s.Callbacks, Progress: progress,
	}
}

func orZero[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

// batches leaves a zero dataset zero.
func (s fitSection) batches(train, validation rows) (trainBatches, validationBatches data.Dataset[data.Batch]) {
	if !train.IsZero() {
		if *s.Shuffle {
			train = train.Shuffle(math.MaxInt)
		}
		trainBatches = train.Batch(s.BatchSize)
	}
	if !validation.IsZero() {
		validationBatches = validation.Batch(cmp.Or(orZero(s.ValidationBatchSize), s.BatchSize))
	}
	return trainBatches, validationBatches
}

// checkFit holds the data against the compiled model.
func (d *document) checkFit(ctx context.Context, j *job, train, validation rows) {
	validationKey := "train" // where rows that are held out come from
	if d.has("data", "validation") {
		validationKey = "validation"
	}
	err := j.model.Check(ctx, j.batches, j.fit)
	for _, problem := range split(err) {
		bad, inData := errors.AsType[*keras.DataError](problem)
		switch {
		case !inData:
			d.reportAt(d.pos("compile"), "", problem)
		case bad.Validation:
			d.reportAt(d.pos("data", validationKey), "data."+validationKey+": ", bad.Err)
		default:
			d.reportAt(d.pos("data", "train"), "data.train: ", bad.Err)
		}
	}
	if err == nil {
		d.checkLabels(ctx, j, "train", train)
		d.checkLabels(ctx, j, validationKey, validation)
	}
}

type distributeSection struct {
	Strategy string `oneof:"one_device mirrored multi_worker"`
	Devices  []string
	Threads  int `min:"0"`
}

// strategy returns where to train. After a problem that is the default.
func (d *document) strategy() (strategy distribute.Strategy) {
	s, ok := decode[distributeSection](d, "distribute", d.root.At("distribute"))
	switch {
	case !ok:
	case s.Strategy == "multi_worker":
		d.problemf(d.pos("distribute", "strategy"), "distribute.strategy: this build cannot train on several workers; use one_device")
	case len(s.Devices) > 1:
		d.problemf(d.pos("distribute", "devices"), "distribute.devices: this build trains on one device, not %d; cpu:0 alone uses all cores", len(s.Devices))
	default:
		chosen := distribute.OneDevice(cmp.Or(s.Devices...)).WithThreads(s.Threads)
		if d.reportAt(d.pos("distribute"), "distribute: ", chosen.Err()) {
			return chosen
		}
	}
	return strategy
}
