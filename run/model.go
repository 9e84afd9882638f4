package run

import (
	"cmp"
	"errors"
	"slices"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/download"
	"github.com/argali-ml/argali/internal/kerasdoor"
	"github.com/argali-ml/argali/internal/wiring"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/pretrained"
	"github.com/argali-ml/argali/run/internal/feed"
)

// modelSection describes a model, at the top of a file or as a layer of another.
type modelSection struct {
	Name      string
	From      string
	SHA256    string `keras:"sha256"`
	Trainable *bool

	Inputs, Layers, Shared, Graph, Outputs codec.Value
}

type inputSection struct {
	Shape     []int       `unknown:"true" min:"1"`
	DType     keras.DType `keras:"dtype"`
	BatchSize int         `min:"0"`
}

// broken stands for a tensor that a problem, already reported, kept from being made. Layers that are
// applied to it are still decoded, for problems of their own.
var broken = engine.Errorf("an earlier problem")

func isBroken(t keras.Tensor) bool { return t.Err() != nil }

// compiledModel returns the file's model, or nil, and whether nothing kept it from being compiled as the file says.
func (d *document) compiledModel() (model *keras.Model, ok bool) {
	d.nameOutputs()
	if d.has("model") {
		model = d.model(d.root.At("model"), d.pos("model"), nil)
	} else {
		d.missing("model", "with layers, or {from: base.keras}")
	}
	if model != nil && d.has("model", "from") {
		var err error
		d.signature, err = feed.Of(model, modelName(d.root.At("model", "from")))
		d.reportAt(d.pos("model", "from"), "", err)
	} else if model != nil {
		d.signature.Describe(model)
	}
	if model != nil && (d.seed != nil || !d.has("model", "from")) {
		model.SetSeed(orZero(d.seed))
	}
	if !d.has("compile") {
		return model, model != nil
	}
	return model, d.compile(model, d.root.At("compile"))
}

// compile compiles a model, which may be nil, as a section says.
func (d *document) compile(model *keras.Model, section codec.Value) bool {
	options, err := codec.DecodeAs[keras.CompileOptions](&d.decoder, section)
	if !d.report(err) || model == nil {
		return false
	}
	err = model.Compile(options)
	// Compile puts one prefix before all its problems, of which some know their line.
	return d.reportAt(d.pos("compile"), "compile: ", cmp.Or(errors.Unwrap(err), err))
}

// model builds a model, or returns nil. A nested one is about to be applied to operands.
func (d *document) model(v codec.Value, pos codec.Pos, operands keras.Tensors) *keras.Model {
	s, understood := decode[modelSection](d, "model", v)
	given := func(key string) bool { return v.At(key).Kind != codec.Null }
	// refuse reports the keys that a form of model has no use for.
	refuse := func(form string, keys ...string) {
		for _, f := range v.Fields {
			if slices.Contains(keys, f.Key) && given(f.Key) {
				d.problemf(f.Pos, "a model with %s cannot have %s too", form, f.Key)
			}
		}
	}
	if !understood && (given("layers") || given("graph")) && !given("inputs") {
		operands = keras.Tensors{broken} // the unknown key may be meant for inputs
	}
	var model *keras.Model
	switch {
	case s.From != "":
		refuse("from", "inputs", "layers", "shared", "graph")
		model = d.loadedModel(s, v.At("from"), operands != nil)
	case given("graph"):
		refuse("graph", "layers", "sha256")
		model = d.graphModel(s, pos, operands, understood)
	case given("layers"):
		refuse("layers", "outputs", "sha256")
		model = d.sequentialModel(s, pos, operands)
	case understood:
		d.problemf(pos, "a model needs layers, a graph, or from: FILE.keras")
	}
	if model != nil && s.Name != "" {
		model.Name = s.Name
	}
	if model != nil && s.Trainable != nil {
		keras.SetTrainable(model, *s.Trainable)
	}
	return model
}

// modelName returns what messages call the file that a from key names.
func modelName(from codec.Value) string {
	if download.IsURL(from.Text) {
		return download.Redact(from.Text)
	}
	return string(resolved(from.Text, from.Pos))
}

// loadedModel opens a file or a URL, and cuts the model off after the layers that outputs names, if any.
func (d *document) loadedModel(s modelSection, from codec.Value, nested bool) *keras.Model {
	source, prefix := pretrained.Source{From: s.From, SHA256: s.SHA256, Progress: d.options.progress()}, ""
	if download.IsURL(s.From) {
		prefix = modelName(from) + ": "
	} else {
		source.From = string(notePath(from))
	}
	path, err := pretrained.Fetch(d.ctx, source)
	if !d.reportAt(from.Pos, "", err) {
		return nil
	}
	model, err := keras.Load(path, keras.LoadOptions{SkipCompile: nested || s.Outputs.Kind != codec.Null || d.has("compile")})
	if !d.reportAt(from.Pos, prefix, err) {
		return nil
	}
	if s.Outputs.Kind == codec.Null {
		return model
	}
	names, ok := decode[[]string](d, "outputs", s.Outputs)
	var outputs keras.Tensors
	for _, name := range names {
		outputs = append(outputs, model.OutputOf(name))
		ok = ok && d.reportAt(s.Outputs.Pos, "outputs: ", outputs[len(outputs)-1].Err())
	}
	if !ok {
		return nil
	}
	model, err = kerasdoor.Open[keras.Model, keras.Event]().CutOff(model, outputs)
	return d.wired(model, s.Outputs.Pos, err)
}

func (d *document) sequentialModel(s modelSection, pos codec.Pos, operands keras.Tensors) *keras.Model {
	inputs, entries := d.inputs(s.Inputs, operands), d.list("layers", s.Layers)
	fromData := s.Inputs.Kind == codec.Null && operands == nil
	switch {
	case fromData && len(entries) > 1 && isFeatureSpace(entries[0]):
		vector, _ := d.featureSpace(entries[0], func(string) bool { return true })
		inputs, entries = keras.Tensors{vector}, entries[1:]
	case len(inputs) > 1 && len(entries) > 0 && isFeatureSpace(entries[0]):
		inputs = keras.Tensors{broken} // the layer's own problem says why
	case fromData && len(entries) > 0:
		inputs = keras.Tensors{d.onlyInput(pos)}
	case s.Inputs.Kind == codec.Null && len(operands) == 1:
		inputs = keras.Tensors{inputLike(operands[0])}
		d.nest(inputs, operands)
	case s.Inputs.Kind == codec.Null || len(inputs) == 0:
		d.problemf(pos, "a model needs its input, as in inputs: {image: {shape: [28, 28, 1]}}")
		inputs = keras.Tensors{broken}
	case len(inputs) > 1:
		d.problemf(s.Inputs.Pos, "layers take one input, not %d; a model with several has a graph and outputs", len(inputs))
		inputs = keras.Tensors{broken}
	}
	scope := d.newScope(s.Shared)
	y, layers := scope.chain(entries, "", inputs, nil)
	scope.refuseUnused(!isBroken(y))
	if isBroken(y) {
		return nil
	}
	// The trial above found each mistake at its own line. A layer is built once, so this adds no weights.
	model, err := keras.NewSequential(inputs[0], layers...)
	return d.wired(model, pos, err)
}

// inputLike returns an input that t could be passed as.
func inputLike(t keras.Tensor) keras.Tensor {
	if isBroken(t) || t.Rank() == 0 {
		return t
	}
	return keras.InputWith(keras.InputOptions{Shape: t.Shape()[1:], BatchSize: max(t.Dim(0), 0), DType: t.DType()})
}

// inputs returns a tensor for each field of v. They stand for operands, or without any for the data.
func (d *document) inputs(v codec.Value, operands keras.Tensors) keras.Tensors {
	if !d.isMap("inputs", v, "{image: {shape: [28, 28, 1]}}") {
		return keras.Tensors{broken}
	}
	var inputs keras.Tensors
	var names []string
	for _, f := range v.Fields {
		input := broken
		if f.Value.Kind != codec.Map {
			d.problemf(f.Pos, "inputs.%s must be a map, as in {shape: [28, 28, 1]}", f.Key)
		} else if s, ok := decode[inputSection](d, "inputs."+f.Key, f.Value); ok && s.Shape == nil {
			d.problemf(f.Pos, "inputs.%s needs a shape: that of one row, such as [28, 28, 1], or [] for a single value", f.Key)
		} else if ok {
			input = keras.InputWith(keras.InputOptions{Name: f.Key, Shape: s.Shape, DType: s.DType, BatchSize: s.BatchSize})
			d.reportWiring(f.Pos, input.Err())
		}
		inputs, names = append(inputs, input), append(names, f.Key)
	}
	if d.nest(inputs, operands); operands == nil && !slices.ContainsFunc(inputs, isBroken) {
		d.signature.Inputs = feed.Ports(names, inputs)
	}
	return inputs
}

// isMap reports a value that is neither a map nor absent.
func (d *document) isMap(name string, v codec.Value, example string) bool {
	ok := v.Kind == codec.Map || v.Kind == codec.Null
	if !ok {
		d.problemf(v.Pos, "%s must be a map by name, as in %s", name, example)
	}
	return ok
}

// list returns the layers in v, or reports that there are none.
func (d *document) list(name string, v codec.Value) []codec.Value {
	if len(v.Items) == 0 {
		d.problemf(v.Pos, "%s must be a list of at least one layer, each after a dash", name)
	}
	return v.Items
}

func (d *document) wired(model *keras.Model, pos codec.Pos, err error) *keras.Model {
	if !d.reportWiring(pos, err) {
		return nil
	}
	return model
}

// reportWiring puts the file's line in place of the Go program's.
func (d *document) reportWiring(pos codec.Pos, err error) bool {
	if sited, ok := errors.AsType[*wiring.Error](err); ok {
		err = sited.Err
	}
	return d.reportAt(pos, "", err)
}
