package run

import (
	"fmt"
	"slices"
	"strings"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/run/internal/feed"
)

// nameOutputs notes the names that the file gives the outputs, by which targets are known before there is a model.
func (d *document) nameOutputs() {
	names := references(d.root.At("model", "outputs"))
	if entries := d.root.At("model", "layers").Items; len(entries) > 0 && len(entries[len(entries)-1].Fields) == 1 {
		names = references(entries[len(entries)-1].Fields[0].Value.At("name"))
	}
	for _, name := range names {
		d.signature.Outputs = append(d.signature.Outputs, feed.Port{Name: name.Text})
	}
}

// readSignature finds what the model section says of the data, without wiring any layer.
func (d *document) readSignature() {
	if d.has("model", "from") {
		d.compiledModel()
		return
	}
	d.nameOutputs()
	d.inputs(d.root.At("model", "inputs"), nil)
}

// outputPos returns the place of the layer that gives an output.
func (d *document) outputPos(name string) codec.Pos {
	if entries := d.root.At("model", "layers").Items; len(entries) > 0 {
		return entries[len(entries)-1].Pos
	}
	return d.pos("model", "graph", name)
}

// features returns the first row's columns that inputs can be made of.
func (d *document) features(s *supply) []data.Column {
	return slices.DeleteFunc(d.signature.Features(s.all.sample.Columns), func(c data.Column) bool { return c.Name == s.key })
}

// inputFor returns an input that takes a column.
func (s *supply) inputFor(name string, c data.Column) keras.Tensor {
	shape, dtype := c.Values.Shape()[1:], c.Values.DType()
	if padding, padded := s.Padding[c.Name]; padded && len(shape) > 0 {
		shape = slices.Concat([]int{keras.None}, shape[1:])
		if len(padding.Shape) > 0 {
			shape = padding.Shape
		}
	}
	if len(shape) == 0 {
		shape = []int{1}
	}
	if dtype == keras.Uint8 || dtype == keras.Bool {
		dtype = keras.Float32
	}
	return keras.InputWith(keras.InputOptions{Name: name, Shape: shape, DType: dtype})
}

// onlyInput makes the input of a model of layers from the data: its one feature, or a vector of its numbers.
func (d *document) onlyInput(pos codec.Pos) keras.Tensor {
	const vector = "features"
	s := d.supply()
	if s.train.IsZero() {
		return broken
	}
	columns := d.features(s)
	isArray := func(c data.Column) bool { return len(c.Values.Shape()) > 1 }
	isText := func(c data.Column) bool { return c.Values.DType() == keras.String }
	if at := slices.Index(feed.Names(columns), feed.OnlyInput); at >= 0 && isArray(columns[at]) {
		columns = columns[at : at+1]
	}
	name, input := vector, broken
	switch {
	case len(columns) == 0:
		d.reportData("train", fmt.Errorf("it has no column for the model to take, only %s", feed.Listed(feed.Names(s.all.sample.Columns))))
	case len(columns) == 1 && (isArray(columns[0]) || !strings.ContainsAny(columns[0].Name, "/ ")):
		name, input = columns[0].Name, s.inputFor(columns[0].Name, columns[0])
	case len(columns) == 1:
		input, d.signature.Columns = s.inputFor(vector, columns[0]), feed.Names(columns)
	case slices.ContainsFunc(columns, isArray):
		d.problemf(pos, "layers take one input, but the data has %s; name one in inputs, or write a graph", feed.Listed(feed.Names(columns)))
	case slices.ContainsFunc(columns, isText):
		d.problemf(pos, "column %q holds text, so the columns are no vector of numbers; begin the layers with FeatureSpace, "+
			"or choose columns with the source's keys target, select and drop", columns[slices.IndexFunc(columns, isText)].Name)
	default:
		input, d.signature.Columns = keras.Input(vector, len(columns)), feed.Names(columns)
	}
	if isBroken(input) {
		return input
	}
	d.signature.Inputs = []feed.Port{{Name: name, Tensor: input}}
	return input
}

// declareColumns makes inputs of the columns that the nodes of a graph name, and of those that a FeatureSpace takes.
func (g *graph) declareColumns(nodes []codec.Field) (inputs keras.Tensors, ok bool) {
	s := g.supply()
	if s.train.IsZero() {
		return nil, false
	}
	listedBy := func(v codec.Value) (names []string) {
		for _, reference := range references(v) {
			names = append(names, reference.Text)
		}
		return names
	}
	var named []string
	spaces := map[string]codec.Value{}
	for _, f := range nodes {
		if first := slices.Concat(f.Value.At("layers").Items, []codec.Value{f.Value.At("layer")})[0]; isFeatureSpace(first) {
			spaces[f.Key] = first
			continue
		}
		named = append(named, listedBy(f.Value.At("input"))...)
		for _, argument := range f.Value.At("with").Fields {
			named = append(named, listedBy(argument.Value)...)
		}
	}
	features, made := g.features(s), map[string]keras.Tensor{}
	g.columns = feed.Names(features)
	for _, f := range nodes {
		entry, isSpace := spaces[f.Key]
		if !isSpace {
			continue
		}
		listed := listedBy(f.Value.At("input"))
		for _, name := range listed {
			if !slices.Contains(g.columns, name) {
				g.problemf(f.Pos, "graph.%s.input: FeatureSpace takes columns, and there is none named %q%s", f.Key, name, codec.Suggest(name, g.columns))
			}
		}
		var taken []feed.Port
		g.nodes[f.Key].vector, taken = g.featureSpace(entry, func(column string) bool {
			return slices.Contains(listed, column) || listed == nil && !slices.Contains(named, column) && made[column].IsZero()
		})
		for _, in := range taken {
			made[in.Name], inputs = in.Tensor, append(inputs, in.Tensor)
		}
	}
	for _, c := range features {
		if !slices.Contains(named, c.Name) {
			continue
		}
		if made[c.Name].IsZero() {
			made[c.Name] = s.inputFor(c.Name, c)
			inputs = append(inputs, made[c.Name])
		}
		pos := g.pos("model", "graph", c.Name)
		g.declare(codec.Field{Key: c.Name, Pos: pos}).value = made[c.Name]
	}
	return inputs, true
}

// suitsInputs reports whether there are rows, and whether those columns of them that must be joined can be.
func (d *document) suitsInputs(s *supply) bool {
	if s.checked || s.train.IsZero() {
		return s.fits
	}
	s.checked = true
	d.checkValidationColumns(s)
	// The order of the columns is kept, so that it may differ in other files.
	parts, err := d.signature.Parts(slices.DeleteFunc(slices.Clone(s.all.sample.Columns), func(c data.Column) bool { return c.Name == s.key }))
	if !d.reportData("train", err) {
		return false
	}
	if len(parts) > 0 {
		d.signature.Columns = feed.Names(parts)
	}
	s.fits = len(parts) == 0 || d.reportData("train", d.signature.CheckParts(d.ctx, s.batch(s.all.rows, surveyRows)))
	if len(parts) > 0 && d.has("data", "validation") && !s.validation.rows.IsZero() {
		s.fits = d.reportData("validation", d.signature.CheckParts(d.ctx, s.batch(s.validation.rows, surveyRows))) && s.fits
	}
	return s.fits
}
