package run

import (
	"math"
	"slices"
	"strings"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/run/internal/feed"
)

type dataSection struct {
	Train      source `required:"true"`
	Validation source
	Split      codec.Value
	pipeline
}

type splitSection struct {
	Fraction float64 `required:"true" above:"0" below:"1"`
	// By is a column whose equal values stay in one part.
	By       string
	Stratify *bool
}

// supply is the data of a run. A part that is absent, or has a problem, is zero.
type supply struct {
	pipeline
	// all is data.train, before any rows are held out.
	all        contents
	train      rows
	validation contents
	// held is the table of data.validation, if it is one.
	held feed.Table
	// key is the column that data.split goes by, and tail the position of the first row of a tail that is held out.
	key  string
	tail int
	// checked is set once the columns have been held against the model's inputs, and fits if they suit them.
	checked, fits bool
}

// dataSection decodes the section. A validation source has the keys that it leaves out from a
// training source of its kind.
func (d *document) dataSection() (dataSection, bool) {
	v := d.root.At("data")
	train, validation := v.At("train").Fields, v.At("validation").Fields
	if len(train) == 1 && len(validation) == 1 && train[0].Key == validation[0].Key {
		merged := validation[0].Value
		if merged.Kind == codec.String && train[0].Value.At("path").Kind != codec.Null {
			merged = codec.Value{Kind: codec.Map, Pos: merged.Pos, Fields: []codec.Field{{Key: "path", Pos: merged.Pos, Value: merged}}}
		}
		for _, f := range train[0].Value.Fields {
			given := slices.ContainsFunc(merged.Fields, func(own codec.Field) bool { return own.Key == f.Key })
			if merged.At("path").Kind != codec.Null && !given && !slices.Contains([]string{"files", "skip_rows", "skip", "take"}, f.Key) {
				merged.Fields = append(slices.Clip(merged.Fields), f)
			}
		}
		pos := d.pos("data", "validation", validation[0].Key)
		v, _ = assign(v, []string{"validation"}, codec.Value{Kind: codec.Map, Pos: pos, Fields: []codec.Field{{Key: validation[0].Key, Pos: pos, Value: merged}}})
	}
	return decode[dataSection](d, "data", v)
}

// openData opens the sources and divides the rows.
func (d *document) openData() *supply {
	s := &supply{}
	if !d.has("data") {
		d.missing("data", "such as {train: {csv: {path: rows.csv, target: label}}}")
		return s
	}
	section, understood := d.dataSection()
	s.pipeline = section.pipeline
	o := &opener{progress: d.options.progress(), signature: &d.signature, parts: map[[2]string]map[string]rows{}}
	s.all = d.open("train", section.Train, s.pipeline, o)
	if s.train = s.all.rows; s.train.IsZero() && section.Train != nil {
		return s // the validation source would lack its types, or repeat the fault
	}
	d.signature.Chosen = s.all.target
	o.validating, o.trained = true, s.all.sample.Columns
	if table, ok := section.Validation.(tableSource); ok {
		for _, kind := range d.root.At("data", "validation").Fields {
			table.keys().keepOwnChoice(kind.Value, section.Train)
		}
	}
	s.validation = d.open("validation", section.Validation, s.pipeline, o)
	s.held = o.held

	switch {
	case !understood || !d.validatesOneWay() || s.train.IsZero():
	case d.has("data", "split"):
		d.split(s, section.Split)
	case d.fit.ValidationSplit > 0:
		d.splitTail(s, d.fit.ValidationSplit, "fit", "validation_split")
	}
	return s
}

func (d *document) open(key string, from source, p pipeline, o *opener) contents {
	if from == nil {
		return contents{}
	}
	opened, err := from.open(d.ctx, o)
	if err == nil {
		opened.rows = from.cut(opened.rows)
		opened.sample, err = feed.First(d.ctx, p.batch(opened.rows, 1))
	}
	if err == nil && key == "train" && d.dealsFiles() {
		d.checkDealing(opened, p)
	} else if err == nil {
		opened, err = p.keep(d.ctx, opened)
	}
	if !d.reportData(key, err) {
		return contents{}
	}
	return opened
}

// checkValidationColumns refuses a validation table that leaves out what the model needs.
func (d *document) checkValidationColumns(s *supply) {
	if !s.validation.rows.IsZero() && !d.reportData("validation", s.held.CheckKeeps(d.signature.Needed(s.all.sample.Columns))) {
		s.validation = contents{}
	}
}

func (d *document) reportData(key string, err error) bool {
	return d.reportAt(d.pos("data", key), "data."+key+": ", err)
}

// validationKey returns the source that the validation rows come from.
func (d *document) validationKey() string {
	if d.has("data", "validation") {
		return "validation"
	}
	return "train"
}

// validatesOneWay refuses several origins of validation rows, and arguments for them where there is none.
func (d *document) validatesOneWay() bool {
	var ways [][]string
	for _, key := range []string{"validation", "split"} {
		if d.has("data", key) {
			ways = append(ways, []string{"data", key})
		}
	}
	if d.fit.ValidationSplit > 0 {
		ways = append(ways, []string{"fit", "validation_split"})
	}
	if len(ways) > 1 {
		d.problemf(d.pos(ways[1]...), "%s and %s both give the validation rows; keep one", strings.Join(ways[0], "."), strings.Join(ways[1], "."))
		return false
	}
	for _, key := range []string{"validation_steps", "validation_freq", "validation_batch_size"} {
		if len(ways) == 0 && d.fit.understood && d.has("fit", key) {
			d.problemf(d.pos("fit", key), "fit.%s needs validation rows; give data.validation or data.split", key)
		}
	}
	return true
}

func (s *supply) holdOut(train, held rows) {
	s.train, s.validation = train, contents{rows: held, sample: s.all.sample, target: s.all.target}
}

// splitSection reads a map, or a number that stands for its fraction.
func (d *document) splitSection(v codec.Value) (splitSection, bool) {
	if v.Kind == codec.Map {
		return decode[splitSection](d, "data.split", v)
	}
	s, ok := decode[struct {
		Split float64 `above:"0" below:"1"`
	}](d, "data", codec.MapOf(codec.Field{Key: "split", Pos: v.Pos, Value: v}))
	return splitSection{Fraction: s.Split}, ok
}

// split holds out a seeded share of the rows, and the same share of each class.
func (d *document) split(s *supply, v codec.Value) {
	section, ok := d.splitSection(v)
	pos := d.pos("data", "split")
	switch {
	case !ok:
		return
	case s.all.isSeries && (section.By != "" || orZero(section.Stratify)):
		d.problemf(pos, "data.split holds out the end of a time series, so it takes neither by nor stratify")
		return
	case s.all.isSeries:
		d.splitTail(s, section.Fraction, "data", "split")
		return
	}
	options := data.SplitOptions[data.Example]{Seed: orZero(d.seed)}
	if section.By != "" {
		key, err := feed.Find(s.all.sample.Columns, section.By)
		if !d.reportAt(d.pos("data", "split", "by"), "data.split.by: ", err) {
			return
		}
		s.key, options.Key = key, data.ByColumn(key)
	}
	if section.Stratify == nil || *section.Stratify {
		if found := d.findLabels(s, &s.all); found != nil {
			options.Stratify = data.ByColumn(found.column)
		} else if section.Stratify != nil {
			d.problemf(d.pos("data", "split", "stratify"), "data.split.stratify needs a target of classes: text, whole numbers or one-hot rows")
		}
	}
	train, held := data.Split(s.train, section.Fraction, options)
	if _, err := feed.First(d.ctx, s.batch(held, 1)); d.reportAt(pos, "", err) {
		s.holdOut(train, held)
	}
}

// splitTail holds out the last rows, and as many as Keras does. Rows that overlap them are in neither part.
func (d *document) splitTail(s *supply, fraction float64, keys ...string) {
	n, known := s.train.Len()
	if !known {
		var err error
		n, err = data.Reduce(d.ctx, s.batch(s.train, surveyRows), 0, func(n int, b data.Batch) (int, error) { return n + b.Rows(), nil })
		if !d.reportData("train", err) {
			return
		}
	}
	tail := int(math.Floor(float64(n) * (1 - fraction)))
	switch name := strings.Join(keys, "."); {
	case tail == 0 || tail == n:
		d.problemf(d.pos(keys...), "%s of %v would hold out %d of %d rows, which leaves a part empty", name, fraction, n-tail, n)
	case tail <= s.all.overlap:
		d.problemf(d.pos(keys...), "%s of %v leaves no window to train on that does not overlap those held out", name, fraction)
	default:
		s.tail = tail
		s.holdOut(s.train.Take(tail-s.all.overlap), s.train.Skip(tail))
	}
}
