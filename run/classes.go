package run

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/kerasdoor"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/run/internal/feed"
)

// mostClasses bounds the memory that looking over a target takes. With more values it is no classes.
const mostClasses = 1 << 17

// label is the name or else the number of a class.
type label struct {
	name   string
	number int
}

func (l label) String() string {
	if l.name != "" {
		return fmt.Sprintf("%.40q", l.name)
	}
	return strconv.Itoa(l.number)
}

// labels is a target column that sorts rows into classes.
type labels struct {
	column string
	// extent has the first and the last row of each class.
	extent map[label][2]int
}

func (l *labels) sorted() []label {
	return slices.SortedFunc(maps.Keys(l.extent), func(a, b label) int { return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.number, b.number)) })
}

func (l *labels) areBinary() bool {
	return !slices.ContainsFunc(l.sorted(), func(class label) bool { return class != label{} && class != label{number: 1} })
}

// findLabels returns the first target that holds text, whole numbers or one-hot rows, or nil.
func (d *document) findLabels(s *supply, from *contents) *labels {
	candidates := from.sample.Columns
	if outputs := d.signature.Outputs; len(outputs) == 1 {
		if target, found := d.signature.TargetOf(outputs[0].Name, candidates); found {
			candidates = []data.Column{target}
		}
	}
	for _, c := range candidates {
		if from.found == nil && !from.surveyed && d.signature.IsTarget(c) {
			from.found = d.readLabels(s.batch(from.forLabels(), surveyRows), c.Name)
		}
	}
	from.surveyed = true
	return from.found
}

func (d *document) readLabels(all batches, column string) *labels {
	found, row := &labels{column: column, extent: map[label][2]int{}}, 0
	for batch, err := range all.Read(d.ctx, data.Pass{Borrow: true}) {
		// Whoever reads the rows to train meets an error again, and reports it.
		if err != nil || batch.Get(column) == nil || len(found.extent) > mostClasses {
			return nil
		}
		for i := range batch.Rows() {
			class, ok := labelOf((*prim.Array)(batch.Get(column)), i)
			if !ok {
				return nil
			}
			extent, seen := found.extent[class]
			if !seen {
				class.name, extent[0] = strings.Clone(class.name), row
			}
			found.extent[class] = [2]int{extent[0], row}
			row++
		}
	}
	return found
}

// labelOf reads the target of a row as a name, a whole number or one-hot.
func labelOf(targets *prim.Array, row int) (label, bool) {
	shape := targets.Shape()
	width := targets.Size() / shape[0]
	switch {
	case len(shape) > 2 || width == 0 || targets.DType() == prim.String && len(shape) > 1:
		return label{}, false
	case targets.DType() == prim.String:
		return label{name: prim.Values[string](targets)[row]}, true
	case width == 1:
		value := targets.Float64(row)
		return label{number: int(value)}, value == math.Trunc(value) && math.Abs(value) <= math.MaxInt32
	}
	hot := -1
	for i := range width {
		if value := targets.Float64(row*width + i); value == 1 && hot < 0 {
			hot = i
		} else if value != 0 {
			return label{}, false
		}
	}
	return label{number: hot}, hot >= 0
}

// outputFor returns the output that a column is the target of, and its number of scores for a row, which may be unknown.
func outputFor(model *keras.Model, column string) (at, width int) {
	at = max(slices.IndexFunc(model.Targets(), func(t keras.Target) bool { return t.Output == column || t.Column == column }), 0)
	if width = 1; model.Outputs()[at].Rank() > 1 {
		width = model.Outputs()[at].Dim(-1)
	}
	return at, width
}

// setTargets tells the model which column each output predicts, and makes classes of text, unless it has its own.
func (d *document) setTargets(s *supply, model *keras.Model) bool {
	earlier := len(d.problems)
	d.signature.Describe(model)
	for _, t := range model.Targets() {
		column, found := d.signature.TargetOf(t.Output, s.all.sample.Columns)
		if !found {
			continue
		}
		if column.Name == t.Output && len(d.signature.Outputs) > 1 {
			t.Column = column.Name
		} else {
			t.Column = cmp.Or(s.all.target, t.Column)
		}
		if column.Values.DType() == keras.String && len(t.Classes) == 0 {
			t.Column, t.Classes = cmp.Or(t.Column, "class"), s.all.classes
			if len(t.Classes) == 0 {
				found, err := keras.FindTarget(d.ctx, s.batch(s.all.forLabels(), surveyRows), column.Name)
				d.reportData("train", err)
				t.Classes = found.Classes
			}
		}
		if t.Column == "" {
			continue
		}
		if err := model.SetTarget(t); err != nil && len(t.Classes) > 0 {
			d.problemf(d.outputPos(t.Output), "%w; the classes are %s", err, feed.Listed(t.Classes))
		} else {
			d.reportAt(d.outputPos(t.Output), "", err)
		}
	}
	d.signature.Describe(model)
	d.signature.Labels, d.signature.Padding = d.numberedClasses(s, model), s.Padding
	return len(d.problems) == earlier
}

// numberedClasses returns names for the classes of a table's target that holds labels as numbers or bools.
func (d *document) numberedClasses(s *supply, model *keras.Model) (names []string) {
	if s.all.target == "" || len(model.Outputs()) > 1 || model.Outputs()[0].Rank() > 2 || len(model.Targets()[0].Classes) > 0 {
		return nil
	}
	target, _ := d.signature.TargetOf(model.OutputNames()[0], s.all.sample.Columns)
	found := d.findLabels(s, &s.all)
	_, width := outputFor(model, target.Name)
	takesLogits, _ := kerasdoor.Open[keras.Model, keras.Event]().LossTakes(model, 0)
	switch {
	case found == nil:
		return nil
	case width <= 2 && target.Values.DType() == keras.Bool:
		return []string{"false", "true"}
	case width == 1 && feed.Activation(model.Outputs()[0]) != "sigmoid" && (!takesLogits || !found.areBinary()):
		return nil
	}
	for class := range max(width, 2) {
		names = append(names, strconv.Itoa(class))
	}
	return names
}

// checkLabels refuses a label that the model has no score for, which training would meet only at its
// batch. Whether a number is one depends on the loss, so the model is asked to evaluate the row.
func (d *document) checkLabels(j *job, s *supply, key string, from *contents) {
	if from.rows.IsZero() || j.model.Inputs()[0].Dim(0) > 0 {
		return // a model that keeps a state for each row takes no single one
	}
	found := d.findLabels(s, from)
	if found == nil {
		return
	}
	at, width := outputFor(j.model, found.column)
	classes, sig := found.sorted(), &d.signature
	output, known := sig.Outputs[at].Name, sig.Targets[at].Classes
	for _, class := range classes {
		if class.name != "" && !slices.Contains(known, class.name) {
			d.reportData(key, fmt.Errorf("column %q has the class %v, which the model lacks%s", found.column, class, codec.Suggest(class.name, known)))
			return
		}
	}
	binary := width == 1 && feed.Activation(j.model.Outputs()[at]) == "sigmoid"
	for _, class := range []label{classes[len(classes)-1], classes[0]} {
		if binary && class.name == "" && class.number != 0 && class.number != 1 {
			d.warnf(d.pos("data", key), "column %q has the label %v, but the output %q is a sigmoid, which lies between 0 and 1", found.column, class, output)
			return
		}
		if class.name != "" || width < 2 || class.number >= 0 && class.number < width {
			continue
		}
		row, _ := sig.Conform(s.batch(from.rows.Skip(found.extent[class][0]).Take(1), 1), from.sample)
		if _, err := j.model.Evaluate(d.ctx, row, keras.EvaluateOptions{Progress: io.Discard}); err != nil {
			mend := ""
			if from.target != "" {
				mend = fmt.Sprintf("; to make classes of any labels, read them as text with types: {%q: string}", found.column)
			}
			d.reportData(key, fmt.Errorf("column %q has the label %v, but the output %q has %d scores, for the classes 0 to %d%s",
				found.column, class, output, width, width-1, mend))
			return
		}
	}
}

// warnOfTail warns if fit.validation_split leaves a class out of either part.
func (d *document) warnOfTail(s *supply, model *keras.Model) {
	if s.tail == 0 || s.all.isSeries {
		return
	}
	found := d.findLabels(s, &s.all)
	if found == nil {
		return
	}
	_, width := outputFor(model, found.column)
	var untrained, unvalidated []string
	for _, class := range found.sorted() {
		if width == 1 && class.number != 0 && class.number != 1 {
			return // the numbers are amounts
		}
		if found.extent[class][0] >= s.tail {
			untrained = append(untrained, class.String())
		}
		if found.extent[class][1] < s.tail {
			unvalidated = append(unvalidated, class.String())
		}
	}
	warn := func(part string, absent []string) {
		const shown = 8
		noun, more := "class", ""
		if len(absent) > 1 {
			noun = "classes"
		}
		if len(absent) > shown {
			absent, more = absent[:shown], fmt.Sprintf(" and %d more", len(absent)-shown)
		}
		if len(absent) > 0 {
			d.warnf(d.pos("fit", "validation_split"), "validation_split leaves no %s row of %s %s%s: it takes the last rows, "+
				"while data.split draws a share of each class", part, noun, strings.Join(absent, ", "), more)
		}
	}
	warn("training", untrained)
	warn("validation", unvalidated)
}
