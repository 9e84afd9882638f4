package run

import (
	"context"
	"math"
	"strings"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/keras"
)

type dataSection struct {
	Train      source `required:"true"`
	Validation source
	Split      *float64 `above:"0" below:"1"`
}

// rows opens the data and divides it. A part that is absent, or has a problem, is zero. model may be nil.
func (d *document) rows(ctx context.Context, model *keras.Model, fit fitSection) (train, validation rows) {
	if !d.has("data") {
		d.missing("data", "such as {train: {npz: train.npz}}")
		return train, validation
	}
	s, understood := decode[dataSection](d, "data", d.root.At("data"))
	o := &opener{progress: d.options.progress(), parts: map[datasetSource]map[string]rows{}}
	train = d.open(ctx, "train", s.Train, o)
	o.validating = true
	validation = d.open(ctx, "validation", s.Validation, o)

	switch {
	case !understood || !d.validatesOneWay(s, fit) || train.IsZero():
		return train, validation
	case s.Split != nil:
		return d.split(ctx, train, *s.Split, model)
	case fit.ValidationSplit > 0:
		return d.splitTail(ctx, train, fit.ValidationSplit, model)
	}
	return train, validation
}

func (d *document) open(ctx context.Context, key string, s source, o *opener) rows {
	if s == nil {
		return rows{}
	}
	opened, err := s.open(ctx, o)
	if !d.reportAt(d.pos("data", key), "data."+key+": ", err) {
		return rows{}
	}
	if n, known := opened.Len(); known && n == 0 {
		d.problemf(d.pos("data", key), "data.%s has no rows", key)
		return rows{}
	}
	return opened
}

// validatesOneWay refuses several origins of validation rows, and arguments for them where there is none.
func (d *document) validatesOneWay(s dataSection, fit fitSection) bool {
	var ways [][]string
	if s.Validation != nil {
		ways = append(ways, []string{"data", "validation"})
	}
	if s.Split != nil {
		ways = append(ways, []string{"data", "split"})
	}
	if fit.ValidationSplit > 0 {
		ways = append(ways, []string{"fit", "validation_split"})
	}
	if len(ways) > 1 {
		d.problemf(d.pos(ways[1]...), "%s and %s both give the validation rows; keep one", strings.Join(ways[0], "."), strings.Join(ways[1], "."))
		return false
	}
	for _, key := range []string{"validation_steps", "validation_freq", "validation_batch_size"} {
		if len(ways) == 0 && fit.understood && d.has("fit", key) {
			d.problemf(d.pos("fit", key), "fit.%s needs validation rows; give data.validation or data.split", key)
		}
	}
	return true
}

// split holds out a seeded share of all, and the same share of each class.
func (d *document) split(ctx context.Context, all rows, fraction float64, model *keras.Model) (train, held rows) {
	options := data.SplitOptions[data.Example]{Seed: orZero(d.seed)}
	if found := findClasses(ctx, all, model); found != nil {
		options.Stratify = data.ByColumn(found.column)
	}
	train, held = data.Split(all, fraction, options)
	if !d.reportAt(d.pos("data", "split"), "", train.Err()) {
		return all, rows{}
	}
	return train, held
}

// splitTail holds out the last rows, and as many as Keras does.
func (d *document) splitTail(ctx context.Context, all rows, fraction float64, model *keras.Model) (train, held rows) {
	pos := d.pos("fit", "validation_split")
	n, known := all.Len()
	kept := int(math.Floor(float64(n) * (1 - fraction)))
	switch {
	case !known:
		d.problemf(pos, "fit.validation_split needs data whose length is known; use data.split")
		return all, rows{}
	case kept == 0 || kept == n:
		d.problemf(pos, "fit.validation_split of %v would hold out %d of %d rows, which leaves a part empty", fraction, n-kept, n)
		return all, rows{}
	}
	if found := findClasses(ctx, all, model); found != nil {
		const advice = "it takes the last rows, while data.split draws a share of each class"
		if absent := found.absentFrom(0, kept); absent != "" {
			d.warnf(pos, "validation_split leaves no training row of %s: %s", absent, advice)
		}
		if absent := found.absentFrom(kept, n); absent != "" {
			d.warnf(pos, "validation_split leaves no validation row of %s: %s", absent, advice)
		}
	}
	return all.Take(kept), all.Skip(kept)
}
