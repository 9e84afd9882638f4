package keras

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/opnode"
	"github.com/argali-ml/argali/internal/wiring"
)

// configReader decodes one document.
type configReader struct {
	decoder *codec.Decoder
	// classes has the name of each layer's class in the file, which a replacement need not share.
	classes map[Layer]string
	frozen  map[Layer]bool
	// unwired has the layers of each Sequential whose input is not known yet.
	unwired map[*Model][]Layer
	// budget bounds the tracing, which a short file could otherwise double with each level of nesting.
	budget *graph.Budget
}

func newConfigReader(replacements map[string]func() any) *configReader {
	r := &configReader{classes: map[Layer]string{}, frozen: map[Layer]bool{}, unwired: map[*Model][]Layer{}}
	r.budget = &graph.Budget{Operations: baseOperations, Weights: math.MaxInt64, States: maxStates}
	r.decoder = &codec.Decoder{Replacements: replacements, Before: dropUndeclared, After: r.note, Document: r}
	return r
}

// dropUndeclared lets a layer do without the fields Name and Trainable. note honours them all the same.
func dropUndeclared(object any, config *codec.Value) {
	if _, ok := object.(Layer); !ok {
		return
	}
	if _, ok := codec.FieldOf[string](object, "Name"); !ok {
		config.Delete("name")
	}
	if _, ok := codec.FieldOf[*bool](object, "Trainable"); !ok {
		config.Delete("trainable")
	}
}

// note sees each object that has been decoded.
func (r *configReader) note(object any, envelope codec.Value) error {
	layer, ok := object.(Layer)
	if !ok {
		return nil
	}
	if err := refuseVocabularyFile(layer); err != nil {
		return err
	}
	r.classes[layer] = envelope.At("class_name").Text
	if name := envelope.At("config", "name").Text; name != "" && !internals.HasOwnName(layer) {
		internals.GiveName(layer, name)
	}
	if trainable := envelope.At("config", "trainable"); trainable.Kind == codec.Bool {
		r.frozen[layer] = !trainable.Bool
		internals.SetOwnFrozen(layer, !trainable.Bool)
	}
	m, _ := layer.(*Model)
	if shape := envelope.At("build_config", "input_shape"); r.unwired[m] != nil && isShape(shape) {
		return r.wireFromShape(m, shape)
	}
	return nil
}

// checkModelClass refuses a document that is not that of a Sequential or a functional model.
func checkModelClass(envelope codec.Value) error {
	_, hasLayers := envelope.At("config").Get("layers")
	switch class := envelope.At("class_name").Text; {
	case class != "" && class != functionalClass && class != sequentialClass && class != "Model":
		return fmt.Errorf("%q is a subclassed Python model, whose code is not in the file; rebuild it as a Sequential or a functional model", class)
	case !hasLayers:
		return errors.New("the config describes no model: it has no layers")
	}
	return nil
}

// document decodes the envelope of a model.
func (r *configReader) document(envelope codec.Value) (*Model, error) {
	if err := checkModelClass(envelope); err != nil {
		return nil, err
	}
	envelope = restoreSharing(envelope)
	if err := r.admit(envelope.At("config"), 1); err != nil {
		return nil, err
	}
	m, err := r.model(envelope.At("config"))
	if err == nil {
		err = r.note(m, envelope)
	}
	if err != nil {
		return nil, err
	}
	if m.net == nil {
		return nil, errors.New("the Sequential model has no input shape, since it was never built; give it a keras.Input and save it again")
	}
	// Building a frozen layer froze those inside it, but in a file each has a flag of its own.
	for layer, frozen := range r.frozen {
		internals.SetOwnFrozen(layer, frozen)
	}
	for layer, frozen := range r.frozen {
		// Keras does not restore a Sequential's own flag, so it must not keep a weight from training.
		if nested, ok := layer.(*Model); ok && frozen && nested.sequential {
			internals.SetOwnFrozen(nested, !slices.ContainsFunc(WeightsOf(nested), (*Variable).Trainable))
		}
	}
	return m, nil
}

// restoreSharing mends a flaw of Keras's files: if a shared layer first occurs in a nested model, only
// its later mentions are marked.
func restoreSharing(envelope codec.Value) codec.Value {
	type identity struct{ class, name string }
	identify := func(m *codec.Value) identity { return identity{m.At("class_name").Text, m.At("config", "name").Text} }
	mentions, unmarked, marks := countShared(envelope), map[identity]int{}, map[int]codec.Value{}
	place := 0
	eachMap(&envelope, func(m *codec.Value) {
		place++
		id, marked := m.Get(sharedKey)
		switch who := identify(m); {
		case who.class == "" || who.name == "":
		case !marked:
			unmarked[who] = place
		case mentions[id.Text] == 1:
			marks[unmarked[who]] = id
			delete(unmarked, who)
		}
	})
	if delete(marks, 0); len(marks) == 0 { // the place of no mention
		return envelope
	}
	place = 0
	return editMaps(envelope, func(m *codec.Value) {
		if place++; marks[place].Kind != codec.Null {
			m.Set(sharedKey, marks[place])
		}
	})
}

func (r *configReader) model(config codec.Value) (*Model, error) {
	m := &Model{Name: config.At("name").Text, sequential: !isFunctional(config)}
	known := []string{"name", "trainable", "dtype", "layers", "build_input_shape", "input_layers", "output_layers"}
	var problems codec.Problems
	for _, field := range codec.Until(&problems, config.Fields) {
		if !slices.Contains(known, field.Key) {
			problems.Add(fmt.Errorf("a model's argument %q is not supported", field.Key))
		}
	}
	if m.sequential {
		problems.Add(r.sequential(m, config))
	} else {
		problems.Add(r.functional(m, config))
	}
	return m, problems.Err()
}

// entries yields a model's layers, until there are problems enough or the budget is spent.
func (r *configReader) entries(config codec.Value, problems *codec.Problems) iter.Seq2[int, codec.Value] {
	return func(yield func(int, codec.Value) bool) {
		for i, entry := range codec.Until(problems, config.At("layers").Items) {
			if !yield(i, entry) || r.budget.Err != nil {
				return
			}
		}
	}
}

// layer decodes an entry of a model's layers.
func (r *configReader) layer(entry codec.Value) (Layer, error) {
	entry.Delete(firstNodeKey)
	if _, ok := entry.Get("class_name"); !ok {
		return nil, fmt.Errorf("a layer must have a class_name and a config, not %.60s", entry.JSON())
	}
	return codec.DecodeAs[Layer](r.decoder, entry)
}

func (r *configReader) sequential(m *Model, config codec.Value) error {
	var input Tensor
	var layers []Layer
	var problems codec.Problems
	for i, entry := range r.entries(config, &problems) {
		var layer Layer
		var err error
		if i == 0 && entry.At("class_name").Text == inputClass {
			input, err = r.input(entry.At("config"))
		} else {
			layer, err = r.layer(entry)
			layers = append(layers, layer)
		}
		problems.Add(err)
	}
	if err := cmp.Or(problems.Err(), r.budget.Err); err != nil {
		return err
	}
	if len(layers) == 0 {
		return errors.New("a Sequential model needs at least one layer")
	}
	r.unwired[m] = layers
	first, _ := layers[0].(*Model)
	switch shape := config.At("build_input_shape"); {
	case !input.IsZero():
		return r.wireSequential(m, input)
	case isShape(shape):
		return r.wireFromShape(m, shape)
	case first != nil && len(first.inputs) == 1:
		return r.wireLike(m, first.inputs[0].tensor)
	}
	return nil
}

func isShape(v codec.Value) bool {
	items := opnode.Untuple(v).Items
	return len(items) > 0 && !slices.ContainsFunc(items, func(n codec.Value) bool { return n.Kind != codec.Null && n.Kind != codec.Number })
}

func (r *configReader) wireFromShape(m *Model, shape codec.Value) error {
	input, err := r.input(codec.MapOf(codec.F("batch_shape", shape)))
	if err != nil {
		return err
	}
	return r.wireSequential(m, input)
}

// wireLike gives a Sequential an input of x's type.
func (r *configReader) wireLike(m *Model, x Tensor) error {
	if x.Rank() == 0 {
		return fmt.Errorf("a model's input needs a batch axis, which %v lacks", x)
	}
	return r.wireSequential(m, InputWith(InputOptions{Shape: x.Shape()[1:], BatchSize: max(x.Dim(0), 0), DType: x.DType()}))
}

func (r *configReader) wireSequential(m *Model, input Tensor) error {
	layers := r.unwired[m]
	delete(r.unwired, m)
	x, seen := input, map[Layer]bool{}
	for _, layer := range layers {
		if seen[layer] {
			return fmt.Errorf("a Sequential model holds the layer %q twice", internals.Name(layer))
		}
		seen[layer] = true
		var err error
		if x, err = r.apply(layer, x.Unpack()); err != nil {
			return err
		}
	}
	return m.wire(Tensors{input}, Tensors{x}, false)
}

// apply wires a layer, within the budget.
func (r *configReader) apply(layer Layer, inputs Tensors, named ...Argument) (Tensor, error) {
	if nested, _ := layer.(*Model); r.unwired[nested] != nil {
		if err := r.wireLike(nested, inputs[0]); err != nil {
			return Tensor{}, err
		}
	}
	y := internals.ConnectWithin(r.budget, layer, append([]Argument{inputs}, named...)...)
	if excess := r.budget.Err; excess != nil && !errors.Is(y.Err(), excess) {
		// A trial, or code that went on with the failed tensor, has lost the cause.
		return Tensor{}, fmt.Errorf("%s: %w", internals.Describe(layer), excess)
	}
	return y, withoutSite(y.Err())
}

// withoutSite drops the place in the Go program from a wiring mistake, which the file has made.
func withoutSite(err error) error {
	if located, ok := errors.AsType[*wiring.Error](err); ok {
		return located.Err
	}
	return err
}

// storedInput is the config of an InputLayer.
type storedInput struct {
	Name       string
	BatchShape []int  `required:"true" unknown:"true"`
	DType      string `keras:"dtype"`

	_ struct{} `fixed:"sparse=false|null ragged=false|null optional=false" ignored:"trainable"`
}

func (r *configReader) input(config codec.Value) (Tensor, error) {
	const maxRank = 32
	config.Set("batch_shape", opnode.Untuple(config.At("batch_shape")))
	var stored storedInput
	err := new(codec.Decoder).Decode(config, &stored)
	dtype, unknown := opnode.ParseDType(cmp.Or(stored.DType, "float32"))
	if rank := len(stored.BatchShape); err == nil && (rank == 0 || rank > maxRank) {
		err = fmt.Errorf("batch_shape must have 1 to %d dimensions, not %d", maxRank, rank)
	}
	if err == nil {
		err = r.budget.Admit(stored.BatchShape)
	}
	if err = errors.Join(err, unknown); err != nil {
		return Tensor{}, eachProblem(err, "input %q", config.At("name").Text)
	}
	input := InputWith(InputOptions{Name: stored.Name, Shape: stored.BatchShape[1:], BatchSize: max(stored.BatchShape[0], 0), DType: dtype})
	return input, withoutSite(input.Err())
}

// problemsOf takes apart what errors.Join put together.
func problemsOf(err error) []error {
	joined, ok := err.(interface{ Unwrap() []error })
	switch {
	case err == nil:
		return nil
	case !ok:
		return []error{err}
	}
	var problems []error
	for _, part := range joined.Unwrap() {
		problems = append(problems, problemsOf(part)...)
	}
	return problems
}

// eachProblem says where each of the problems in err is.
func eachProblem(err error, format string, args ...any) error {
	problems := problemsOf(err)
	for i, problem := range problems {
		problems[i] = fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), problem)
	}
	return errors.Join(problems...)
}
