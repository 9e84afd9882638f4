package keras

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/distribute"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/objective"
	"github.com/argali-ml/argali/internal/optimize"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/replica"
	"github.com/argali-ml/argali/internal/wiring"
)

// mode is what is done with a batch.
type mode uint8

const (
	predicting mode = iota
	evaluating
	training
)

// maxTraces bounds the traces that a model keeps. There is one for each mode and kind of batch.
const maxTraces = 12

// runner is a model's traces, and what they were made for.
type runner struct {
	traces   []*trace
	compiled *compiled
	frozen   []bool // of each layer
	revision uint64 // of what the layers have adapted to
	devices  map[deviceKey]function.Device
	// optimizers holds the state of those that a custom step uses beside the compiled one.
	optimizers []*optimize.State
	// inferences gives each batch outside training random numbers of its own.
	inferences int64
	// measuring is the job whose sums the metrics' variables hold.
	measuring *job
	queued    queued
}

// trace is one mode's computation for one kind of batch.
type trace struct {
	mode        mode
	shared      bool // among replicas
	classWeight map[int]float64
	binding     *binding
	function    *function.Function
	variables   []*Variable // of the function
	feeds       []*prim.Array
	// updated holds the variables that each optimizer changes.
	updated map[*optimize.State][]*Variable
	// trainable is what each variable was when it was traced. A custom step may use some from outside the model.
	trainable map[*Variable]bool
}

// outdated reports whether a variable has been frozen or thawed since it was traced.
func (t *trace) outdated() bool {
	for v, was := range t.trainable {
		if v.Trainable() != was {
			return true
		}
	}
	return false
}

// job is a run of batches in one mode.
type job struct {
	model       *Model
	mode        mode
	classWeight map[int]float64
	device      function.Device
	shared      bool  // the device is a group of replicas
	crew        *crew // nil for a process on its own
	// introduced is set once the workers have compared their variables.
	introduced bool
	trace      *trace // of the last batch
	objective  *objective.Objective
	sums       objective.Snapshot // while another job is measuring
	late       error              // of a queued step, until the job asks
}

var errNotCompiled = errors.New("the model is not compiled; call Compile first")

func (m *Model) newJob(mode mode, strategy distribute.Strategy, c *crew) (*job, error) {
	if !m.made() {
		return nil, errNotMade
	}
	j := &job{model: m, mode: mode, crew: c}
	if err := j.open(strategy); err != nil {
		return nil, err
	}
	return j, j.refresh()
}

// refresh drops the traces that a new compilation, adapting, freezing or thawing has outdated.
func (j *job) refresh() error {
	m := j.model
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if err := cmp.Or(internals.CheckIntact(m), m.checkAdapted()); err != nil {
		return err
	}
	var frozen []bool
	internals.Walk(m, func(layer Layer) { frozen = append(frozen, internals.Frozen(layer)) })
	if r, revision := &m.runner, internals.Revision(m); r.compiled != m.compiled || !slices.Equal(r.frozen, frozen) || r.revision != revision {
		r.traces, r.compiled, r.frozen, r.revision = nil, m.compiled, frozen, revision
	}
	j.trace, m.runner.traces = nil, slices.DeleteFunc(m.runner.traces, (*trace).outdated)
	switch {
	case j.mode == predicting:
		return nil
	case m.compiled == nil:
		return errNotCompiled
	}
	j.objective = m.compiled.objective
	return m.compiled.optimizer.CheckIntact()
}

// run computes one batch, and hands any outputs to keep before another batch can overwrite them. With no
// keep, a GPU may still be at work when it returns: call settle after the last batch.
func (j *job) run(batch data.Batch, keep func(outputs []*prim.Array) error) error {
	m := j.model
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if err := cmp.Or(j.prepare(batch), j.claimMetrics()); err != nil {
		return err
	}
	if err := j.takeTurn(); err != nil {
		return err
	}
	if err := j.equalize(); err != nil {
		return err
	}
	defer j.crew.noteEqual(j.trace.variables)
	step := function.Step{Seed: m.seed, Number: m.steps}
	if j.mode != training {
		m.runner.inferences++
		step.Number = -m.runner.inferences
	}
	if keep != nil {
		outputs, err := j.trace.function.Run(j.device, step, j.trace.feeds)
		if err != nil {
			return err
		}
		return keep(outputs)
	}
	err := j.start(step)
	if err == nil && j.mode == training {
		m.steps++
	}
	return err
}

// rehearse finds the faults that run would, short of those in the values, and changes nothing.
func (j *job) rehearse(batch data.Batch) error {
	j.model.mutex.Lock()
	defer j.model.mutex.Unlock()
	if err := j.prepare(batch); err != nil {
		return err
	}
	j.model.runner.drain()
	return j.trace.function.Prepare(j.device, j.trace.feeds)
}

// prepare finds or makes the trace for a batch, and lines up its feeds.
func (j *job) prepare(batch data.Batch) error {
	if err := checkBatch(batch); err != nil {
		return err
	}
	if j.trace == nil || !j.trace.binding.serves(batch) {
		t, err := j.traceFor(batch)
		if err != nil {
			return err
		}
		j.trace = t
	}
	t := j.trace
	t.feeds = t.feeds[:0]
	for i, c := range t.binding.columns {
		if c.used {
			t.feeds = append(t.feeds, (*prim.Array)(batch.Columns[i].Values))
		}
	}
	return nil
}

func (j *job) traceFor(batch data.Batch) (*trace, error) {
	r := &j.model.runner
	for _, t := range r.traces {
		if t.mode == j.mode && t.shared == j.shared && maps.Equal(t.classWeight, j.classWeight) && t.binding.serves(batch) {
			return t, nil
		}
	}
	t, err := j.newTrace(batch)
	if err != nil {
		return nil, err
	}
	r.traces = append(slices.Delete(r.traces, 0, max(0, len(r.traces)+1-maxTraces)), t)
	return t, nil
}

func (j *job) newTrace(batch data.Batch) (*trace, error) {
	m, mode := j.model, j.mode
	m.mutex.expectUserCode()
	t := &trace{mode: mode, shared: j.shared, classWeight: maps.Clone(j.classWeight), updated: map[*optimize.State][]*Variable{}}
	var needsTarget func(output int) bool
	body, custom := standardStep, false
	if mode != predicting {
		needsTarget = m.compiled.objective.NeedsTarget
		if custom = mode == training && m.compiled.options.TrainStep != nil; custom {
			body, needsTarget = m.compiled.options.TrainStep, func(int) bool { return true }
		}
	}
	var unbound error
	if t.binding, unbound = m.bind(batch, needsTarget); unbound != nil && !custom {
		return nil, unbound
	}
	for i := range t.binding.columns {
		// A custom step may ask for any column, and need not use the model's inputs.
		t.binding.columns[i].used = t.binding.columns[i].used || custom
	}
	var err error
	t.function, err = function.Trace(t.binding.parameters(), mode == training, func(c *Call, read []Tensor) ([]Tensor, error) {
		internals.Trace(c).Shared = t.shared
		s := newStep(m, t, c, t.binding.spread(read), unbound)
		if mode == predicting {
			return s.Forward(), nil
		}
		return nil, s.finish(body(s))
	})
	if err != nil {
		return nil, err
	}
	t.trainable, t.variables = map[*Variable]bool{}, t.function.Variables()
	for i, v := range t.variables {
		t.trainable[v] = v.Trainable()
		// A layer that only the step applies is in no model, which would have given it a path and a seed.
		if custom && v.Path() == v.Name() && (v.Trainable() || internals.Weight(v).Initializer != nil) {
			internals.Address(v, fmt.Sprintf("step/%d/%s", i, v.Name()), m.seed, m.seedChosen)
		}
	}
	return t, nil
}

type deviceKey struct {
	strategy distribute.Strategy
	alone    bool
}

// open finds the job's device, which the model keeps, since its programs are planned for it.
func (j *job) open(strategy distribute.Strategy) error {
	team, err := strategies.Team(strategy)
	if err != nil {
		return err
	}
	j.model.mutex.Lock()
	defer j.model.mutex.Unlock()
	r, key := &j.model.runner, deviceKey{strategy, j.crew == nil}
	if r.devices[key] == nil {
		if r.devices == nil {
			r.devices = map[deviceKey]function.Device{}
		}
		if r.devices[key], err = team.Device(key.alone); err != nil {
			return err
		}
	}
	j.device = r.devices[key]
	_, j.shared = j.device.(*replica.Group)
	return nil
}

// watchedBy puts the callbacks that watch what runs between the job and its device.
func (j *job) watchedBy(callbacks []Callback) {
	for _, callback := range callbacks {
		if wrapper, ok := wiring.As[function.Wrapper](callback); ok {
			j.device = wrapper.WrapDevice(j.device)
		}
	}
}
