package keras

import (
	"errors"
	"slices"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/objective"
	"github.com/argali-ml/argali/internal/opnode"
)

func init() { codec.RegisterType(decodeCompileOptions, nil) }

// compileKeys are the arguments of Keras's compile. The last four cannot change results.
var compileKeys = []string{
	"optimizer", "loss", "loss_weights", "metrics", "weighted_metrics",
	"run_eagerly", "jit_compile", "steps_per_execution", "auto_scale_loss",
}

// writtenOptions is the part of a file's compile section that needs the model's outputs to be understood.
type writtenOptions struct {
	loss                     perOutput[Loss]
	lossWeights              perOutput[*float64]
	metrics, weightedMetrics perOutput[[]Metric]
}

// perOutput is an entry of a file that is one value for all outputs, a list by output, or a map by name.
type perOutput[T any] struct {
	source codec.Field
	all    T
	listed []T
	named  []T // one for each of the source's fields
}

func decodeCompileOptions(d *codec.Decoder, v codec.Value) (CompileOptions, error) {
	if v.Kind != codec.Map && v.Kind != codec.Null {
		return CompileOptions{}, codec.Errorf(v.Pos, "compile must be a map with keys such as optimizer, loss and metrics")
	}
	o := CompileOptions{written: &writtenOptions{}}
	var problems codec.Problems
	for _, f := range codec.Until(&problems, v.Fields) {
		var err error
		switch w := o.written; {
		case !slices.Contains(compileKeys, f.Key):
			err = codec.Errorf(f.Pos, "compile: unknown key %q%s", f.Key, codec.Suggest(f.Key, compileKeys))
		case f.Value.Kind == codec.Null:
		case f.Key == "optimizer":
			o.Optimizer, err = codec.DecodeAs[Optimizer](d, f.Value)
		case f.Key == "loss":
			w.loss, err = decodePerOutput(d, f, objective.Decode[Loss])
			o.Loss, w.loss.all = w.loss.all, nil
		case f.Key == "loss_weights":
			w.lossWeights, err = decodePerOutput(d, f, codec.DecodeAs[*float64])
		case f.Key == "metrics":
			w.metrics, err = decodePerOutput(d, f, decodeMetrics)
		case f.Key == "weighted_metrics":
			w.weightedMetrics, err = decodePerOutput(d, f, decodeMetrics)
		}
		problems.Add(err)
	}
	return o, problems.Err()
}

func decodePerOutput[T any](d *codec.Decoder, f codec.Field, decode func(*codec.Decoder, codec.Value) (T, error)) (perOutput[T], error) {
	f.Value = opnode.Untuple(f.Value)
	p := perOutput[T]{source: f}
	var problems codec.Problems
	one := func(v codec.Value) (value T) {
		if v.Kind != codec.Null {
			var err error
			value, err = decode(d, v)
			problems.Add(err)
		}
		return value
	}
	switch {
	case f.Value.Kind == codec.List:
		for _, item := range codec.Until(&problems, f.Value.Items) {
			p.listed = append(p.listed, one(item))
		}
	case isByName(f.Value):
		for _, entry := range codec.Until(&problems, f.Value.Fields) {
			p.named = append(p.named, one(entry.Value))
		}
	default:
		p.all = one(f.Value)
	}
	return p, problems.Err()
}

// isByName tells a map by output, such as {price: {Huber: {}}}, from a class, such as {Huber: {delta: 2}}.
func isByName(v codec.Value) bool {
	if _, isEnvelope := v.Get("class_name"); v.Kind != codec.Map || isEnvelope {
		return false
	}
	if len(v.Fields) != 1 {
		return true
	}
	inner := v.Fields[0].Value
	if _, isEnvelope := inner.Get("class_name"); isEnvelope || inner.Kind != codec.Map {
		return inner.Kind != codec.Null
	}
	return len(inner.Fields) == 1 && (inner.Fields[0].Value.Kind == codec.Map || objective.IsClass(inner.Fields[0].Key))
}

func decodeMetrics(d *codec.Decoder, v codec.Value) ([]Metric, error) {
	if v = opnode.Untuple(v); v.Kind != codec.List {
		metric, err := objective.Decode[Metric](d, v)
		return []Metric{metric}, err
	}
	var all []Metric
	var problems codec.Problems
	for _, item := range codec.Until(&problems, v.Items) {
		metrics, err := decodeMetrics(d, item)
		all = append(all, metrics...)
		problems.Add(err)
	}
	return all, problems.Err()
}

// spread returns the value for each of the outputs.
func (p perOutput[T]) spread(names []string) ([]T, error) {
	values := slices.Repeat([]T{p.all}, len(names))
	if p.listed != nil {
		if len(p.listed) != len(names) {
			return values, codec.Errorf(p.source.Pos, "%s is a list of %d, but needs an entry for each of the outputs %q",
				p.source.Key, len(p.listed), names)
		}
		return p.listed, nil
	}
	for i, value := range p.named {
		entry := p.source.Value.Fields[i]
		at := slices.Index(names, entry.Key)
		if at < 0 {
			return values, codec.Errorf(entry.Pos, "%s: %w", p.source.Key, unknownOutput(entry.Key, names))
		}
		values[at] = value
	}
	return values, nil
}

// spreadMetrics is spread for metrics. As in Keras, a list with an entry for each output is by output.
// Any other list holds for all outputs, unless there are several and it has lists inside.
func spreadMetrics(p perOutput[[]Metric], names []string) ([][]Metric, error) {
	nested := slices.ContainsFunc(p.source.Value.Items, func(v codec.Value) bool { return opnode.Untuple(v).Kind == codec.List })
	if p.listed != nil && len(p.listed) != len(names) && (len(names) == 1 || !nested) {
		p.all, p.listed = slices.Concat(p.listed...), nil
	}
	return p.spread(names)
}

// byOutput returns what the file says about each output. w may be nil.
func (w *writtenOptions) byOutput(names []string) ([]OutputOptions, error) {
	outputs := make([]OutputOptions, len(names))
	if w == nil {
		return outputs, nil
	}
	loss, lossErr := w.loss.spread(names)
	weights, weightsErr := w.lossWeights.spread(names)
	metrics, metricsErr := spreadMetrics(w.metrics, names)
	weighted, weightedErr := spreadMetrics(w.weightedMetrics, names)
	for i := range outputs {
		outputs[i] = OutputOptions{Loss: loss[i], LossWeight: weights[i], Metrics: metrics[i], WeightedMetrics: weighted[i]}
	}
	return outputs, errors.Join(lossErr, weightsErr, metricsErr, weightedErr)
}

// compileConfig returns Keras's compile_config for a compiled model. The caller holds the mutex.
func (m *Model) compileConfig(e *codec.Encoder) (codec.Value, error) {
	optimizer, err := m.compiled.optimizer.Config()
	if err != nil {
		return codec.Value{}, err
	}
	outputs := m.compiled.objective.Outputs()
	weighted := slices.ContainsFunc(outputs, func(out objective.Output) bool { return out.LossWeight != 1 })
	var loss, weights, metrics, weightedMetrics []codec.Value
	for _, out := range outputs {
		config, err := out.Config(e)
		if err != nil {
			return codec.Value{}, err
		}
		var weight codec.Value
		if weighted && out.Loss != nil {
			weight = codec.Float(out.LossWeight)
		}
		loss, weights = append(loss, config.Loss), append(weights, weight)
		metrics, weightedMetrics = append(metrics, config.Metrics), append(weightedMetrics, config.WeightedMetrics)
	}
	return codec.MapOf(
		codec.F("optimizer", optimizer), codec.F("loss", m.likeOutputs(loss)), codec.F("loss_weights", m.likeOutputs(weights)),
		codec.F("metrics", m.likeOutputs(metrics)), codec.F("weighted_metrics", m.likeOutputs(weightedMetrics)),
		codec.F("run_eagerly", codec.Boolean(false)), codec.F("steps_per_execution", codec.Int(1)), codec.F("jit_compile", codec.Str("auto")),
	), nil
}

// likeOutputs arranges a value for each output as Python sees the outputs. It is null if they all are.
func (m *Model) likeOutputs(values []codec.Value) codec.Value {
	if len(values) == 1 || !slices.ContainsFunc(values, func(v codec.Value) bool { return v.Kind != codec.Null }) {
		return values[0]
	}
	if m.outputForm != keyedPorts {
		return codec.ListOf(values...)
	}
	keyed := codec.MapOf()
	for i, out := range m.outputs {
		keyed.Set(out.name, values[i])
	}
	return keyed
}
