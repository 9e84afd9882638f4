package run

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/wiring"
	"github.com/argali-ml/argali/keras"
	_ "github.com/argali-ml/argali/keras/callbacks" // run files find them in the registry
)

// fitSection has the arguments of Keras's fit.
type fitSection struct {
	Epochs              int     `default:"1" min:"1"`
	BatchSize           int     `default:"32" min:"1"`
	Shuffle             *bool   `default:"true"`
	ValidationSplit     float64 `min:"0" below:"1"`
	ClassWeight         map[string]float64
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
		Callbacks: s.Callbacks, Progress: progress,
	}
}

func orZero[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

// classWeight returns fit.class_weight by the classes' numbers. A key is a class's name or else its number.
func (d *document) classWeight(classes []string) map[int]float64 {
	weights := map[int]float64{}
	for _, key := range slices.Sorted(maps.Keys(d.fit.ClassWeight)) {
		class, err := strconv.Atoi(key)
		if named := slices.Index(classes, key); named >= 0 {
			class, err = named, nil
		}
		pos := d.pos("fit", "class_weight", key)
		switch _, taken := weights[class]; {
		case err != nil && classes == nil:
			d.problemf(pos, "fit.class_weight: the classes are whole numbers, not %q", key)
		case err != nil:
			d.problemf(pos, "fit.class_weight: there is no class %q%s", key, codec.Suggest(key, classes))
		case taken:
			d.problemf(pos, "fit.class_weight: %q is class %d, which has a weight already", key, class)
		default:
			weights[class] = d.fit.ClassWeight[key]
		}
	}
	return weights
}

// checkFit holds the data against the compiled model.
func (d *document) checkFit(j *job, s *supply) {
	plain := j.fit
	plain.ClassWeight, plain.Callbacks = nil, nil
	err := j.model.Check(d.ctx, j.batches, plain)
	for _, problem := range split(err) {
		bad, inData := errors.AsType[*keras.DataError](problem)
		switch {
		case !inData:
			d.reportAt(d.pos("compile"), "", problem)
		case bad.Validation:
			d.reportData(d.validationKey(), bad.Err)
		default:
			d.reportData("train", bad.Err)
		}
	}
	if err != nil {
		return
	}
	if len(j.fit.ClassWeight)+len(j.fit.Callbacks) > 0 {
		for _, problem := range split(j.model.Check(d.ctx, j.batches, j.fit)) {
			d.reportOption(problem)
		}
	}
	d.checkLabels(j, s, "train", &s.all)
	if d.has("data", "validation") {
		d.checkLabels(j, s, "validation", &s.validation)
	}
}

// reportOption notes a problem that a callback has brought, or else the class weights.
func (d *document) reportOption(problem error) {
	unsuited, ok := errors.AsType[*wiring.CallbackError](problem)
	listed := d.root.At("fit", "callbacks").Items
	switch {
	case ok && unsuited.Index < len(listed) && d.fit.understood:
		d.reportAt(listed[unsuited.Index].Pos, "fit.callbacks: ", problem)
	case !ok && d.has("fit", "class_weight"):
		d.reportAt(d.pos("fit", "class_weight"), "fit.class_weight: ", problem)
	default:
		d.reportAt(d.pos("fit", "callbacks"), "callbacks: ", problem)
	}
}
