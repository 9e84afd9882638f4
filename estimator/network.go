package estimator

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/internal/checkpoint"
	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/wiring"
	"github.com/argali-ml/argali/keras"
)

// functional is the learner of all that is a Keras model.
type functional struct {
	function ModelFunc
	// differs is set if the modes may have different models.
	differs bool
	// untrainable, if set, is why there is no training.
	untrainable error
	// standalone is set if the function's own weights stand in for a checkpoint.
	standalone bool
}

func originOf(t keras.Tensor) *wiring.Node[keras.Layer, keras.Tensor] {
	n, _ := internals.Origin(t)
	return n
}

// newestCheckpoint returns that of the chief's folder, or nil.
func newestCheckpoint(t *team) (*checkpoint.Checkpoint, error) {
	if t.ModelDir == "" {
		return nil, nil
	}
	type file struct {
		Path     string
		Contents []byte
	}
	var found *checkpoint.Checkpoint
	shared, err := fromChief(t, func() (_ file, err error) {
		if found, err = checkpointIn(t, t.ModelDir); found == nil {
			return file{}, err
		}
		return file{found.Path, found.Contents}, nil
	})
	if err != nil || t.isChief() || shared.Path == "" {
		return found, err
	}
	return checkpoint.Decode(shared.Path, shared.Contents)
}

func checkpointIn(t *team, folder string) (*checkpoint.Checkpoint, error) {
	if paths, _ := forestFiles(folder); len(paths) > 0 {
		return nil, fmt.Errorf("%s holds boosted trees, which are another kind of model", folder)
	}
	c, damaged, err := checkpoint.Newest(folder)
	if c == nil && err == nil && len(damaged) > 0 {
		return nil, fmt.Errorf("%w, and there is no whole checkpoint", damaged[0])
	}
	for _, damage := range damaged {
		t.printf("warning: %v", damage)
	}
	return c, err
}

// originIn returns the origin for the builds of a model that has a checkpoint.
func originIn(c *checkpoint.Checkpoint) *origin {
	return &origin{binding: true, earlier: sync.OnceValues(func() (*keras.Model, error) {
		model, err := keras.LoadFrom(bytes.NewReader(c.Contents), keras.LoadOptions{SkipCompile: true})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.Path, err)
		}
		return model, nil
	})}
}

func (f *functional) newest(t *team) (snapshot, error) {
	c, err := newestCheckpoint(t)
	switch {
	case err != nil || c == nil && !f.standalone:
		return nil, err
	case c == nil:
		return &network{models: &models{functional: f, metadata: t.Metadata}}, nil
	}
	n := &network{models: &models{functional: f, metadata: t.Metadata, origin: originIn(c)}, step: c.Position.Taken, stopped: c.StoppedBy != "", source: c.Path}
	n.weights, err = backstage.CheckpointWeights(c)
	return n, err
}

func (f *functional) build(ctx context.Context, mode Mode, from *origin, metadata map[string]string) (spec Spec, err error) {
	b := &Builder{Mode: mode, ctx: ctx, origin: from, notes: map[string]string{}}
	err = guard.Run(func() (err error) {
		spec, err = f.function(b)
		return err
	})
	switch {
	case err != nil:
	case len(spec.Model.OutputNames()) == 0:
		err = errors.New("it has returned no model")
	case mode != ModePredict && !backstage.IsCompiled(spec.Model):
		err = errors.New("the model is not compiled, which only predicting does without")
	}
	if err != nil && f.differs && !f.standalone {
		return spec, fmt.Errorf("the model function, in mode %v: %w", mode, err)
	} else if err != nil {
		return spec, err
	}
	if len(b.notes)+len(metadata) > 0 && spec.Model.Metadata == nil {
		spec.Model.Metadata = map[string]string{}
	}
	maps.Copy(spec.Model.Metadata, metadata)
	maps.Copy(spec.Model.Metadata, b.notes)
	return spec, nil
}

// models are those that evaluate and predict, each built when it is first needed.
type models struct {
	*functional
	origin   *origin
	metadata map[string]string
	// training is the model that is being trained, if any.
	training *keras.Model
	specs    map[Mode]Spec
	// holder is the snapshot whose weights the model of a mode has.
	holder map[Mode]*network
}

// checkApart refuses a function that uses its layers again. Their weights would outlast the call, and be the first ones
// of the next folder.
func (m *models) checkApart(model *keras.Model, mode Mode) error {
	if m.training == nil {
		return nil
	}
	trained := keras.TrainableWeightsOf(m.training)
	for _, v := range keras.WeightsOf(model) {
		if slices.Contains(trained, v) {
			return fmt.Errorf("the model of mode %v shares %s with that of training; make the layers inside the model function, anew at each call", mode, v.Path())
		}
	}
	return nil
}

// network is a snapshot of a Keras model.
type network struct {
	*models
	step    int64
	stopped bool
	// weights is nil where the function's own count. source says where they come from.
	weights map[string]*keras.Array
	source  string
}

func (n *network) progress() (int64, bool) { return n.step, n.stopped }

// spec returns the model of a mode, with the snapshot's weights.
func (n *network) spec(mode Mode) (spec Spec, err error) {
	if !n.differs {
		mode = ModeEval
	}
	if n.specs == nil {
		n.specs, n.holder = map[Mode]Spec{}, map[Mode]*network{}
	}
	if spec = n.specs[mode]; spec.Model == nil {
		// No data is read: all that was learned from it is in the origin.
		if spec, err = n.build(context.Background(), mode, n.origin, n.metadata); err != nil {
			return spec, err
		}
		if err := n.checkApart(spec.Model, mode); err != nil {
			return spec, err
		}
		spec.Model.SetSeed(0)
		n.specs[mode] = spec
	}
	if n.weights != nil && n.holder[mode] != n {
		if err := errors.Join(checkNames(spec.Model, n.weights), assign(spec.Model, n.weights, nil)); err != nil {
			return spec, fmt.Errorf("the model of mode %v does not match %s: %w", mode, n.source, err)
		}
		n.holder[mode] = n
	}
	return spec, spec.Model.ResetState()
}

func weightsOf(model *keras.Model) (map[string]*keras.Array, error) {
	values, err := model.Weights()
	if err != nil {
		return nil, err
	}
	named := map[string]*keras.Array{}
	for i, path := range backstage.WeightPaths(model) {
		named[path] = values[i]
	}
	return named, nil
}

// assign sets a model's weights by their paths: those that wanted picks, or with nil all.
func assign(model *keras.Model, values map[string]*keras.Array, wanted func(path string) bool) error {
	var problems []string
	variables, paths := keras.WeightsOf(model), backstage.WeightPaths(model)
	for i, v := range variables {
		switch value := values[paths[i]]; {
		case wanted != nil && !wanted(paths[i]):
		case value == nil:
			problems = append(problems, paths[i]+" is not there")
		case value.DType() != v.DType() || !slices.Equal(value.Shape(), v.Shape()):
			problems = append(problems, fmt.Sprintf("%s is %v%v, but %v%v there", paths[i], v.DType(), prim.Shape(v.Shape()), value.DType(), prim.Shape(value.Shape())))
		default:
			if err := v.SetValue(value); err != nil {
				return err
			}
		}
	}
	if len(problems) > 0 {
		return errors.New(strings.Join(problems, "; "))
	}
	return nil
}

var serialNumber = regexp.MustCompile(`_\d+$`)

// checkNames refuses a match that may be one of chance. Layers with no name are numbered by class, so that with
// one of them gone, dense_1 may be another layer than it was.
func checkNames(model *keras.Model, values map[string]*keras.Array) error {
	paths := backstage.WeightPaths(model)
	for _, path := range slices.Sorted(maps.Keys(values)) {
		if slices.Contains(paths, path) {
			continue
		}
		absent, _, _ := strings.Cut(path, "/")
		for _, layer := range model.Layers() {
			name := keras.NameOf(layer)
			class := wiring.SnakeCase(internals.Class(layer))
			if name != absent && !internals.HasOwnName(layer) && serialNumber.ReplaceAllString(absent, "") == class && len(keras.WeightsOf(layer)) > 0 {
				return fmt.Errorf("it lacks %s, so its %s may be another layer than that of training; give these layers names", absent, name)
			}
		}
	}
	return nil
}

func (n *network) evaluate(ctx context.Context, t *team, e EvalSpec) (keras.Logs, error) {
	spec, err := n.spec(ModeEval)
	if err := t.agree(err); err != nil {
		return nil, err
	}
	backstage.SetStep(spec.Model, n.step)
	logs, err := spec.Model.Evaluate(ctx, headIn(spec.Model).checked(e.Data), keras.EvaluateOptions{
		Steps: e.Steps, Callbacks: slices.Concat(e.Hooks, spec.Hooks), Output: t.ModelDir, Strategy: t.Strategy, Progress: t.Progress,
	})
	return logs, withoutMap(err)
}

func (n *network) higherIsBetter(log string) (higher, known bool) {
	return n.specs[ModeEval].Model.HigherIsBetter(log)
}

func (n *network) serving() (*keras.Model, error) {
	spec, err := n.spec(ModePredict)
	return spec.Model, err
}

func (n *network) predict(ctx context.Context, t *team, rows batches, o PredictOptions) (data.Batch, error) {
	if o.LeafIndices {
		return data.Batch{}, errors.New("only boosted trees have leaf indices")
	}
	model, err := n.serving()
	if err := t.agree(err); err != nil {
		return data.Batch{}, err
	}
	outputs, err := model.Predict(ctx, rows, keras.PredictOptions{Strategy: t.Strategy, Progress: t.Progress})
	if err != nil {
		return data.Batch{}, err
	}
	return predictions(model, outputs)
}

func (n *network) extras() (files map[string][]byte, trainable bool, err error) {
	files = map[string][]byte{}
	spec, err := n.spec(ModeEval)
	if err != nil || !n.differs {
		return files, err == nil && n.untrainable == nil && !backstage.HasTrainStep(spec.Model), err
	}
	var file bytes.Buffer
	if _, err := spec.Model.WriteTo(&file); err != nil {
		return nil, false, fmt.Errorf("the model of mode eval cannot be saved in the export (SkipKerasFile leaves it out): %w", err)
	}
	files[evalFile] = file.Bytes()
	return files, false, nil
}
