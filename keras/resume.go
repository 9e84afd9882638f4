package keras

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/argali-ml/argali/internal/checkpoint"
	"github.com/argali-ml/argali/internal/format/hdf5"
	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/wiring"
)

// resumption is a checkpoint that has been matched to a Fit. Nothing has changed yet.
type resumption struct {
	*checkpoint.Checkpoint
	damaged []*checkpoint.DamageError // the newer ones
	changed changes
	weights *weightLoad
	// misfit says why the Fit cannot resume from it.
	misfit string
}

// find returns the newest whole checkpoint, or nil if there is none. It changes no file.
func (b *backup) find(ctx context.Context) (*resumption, error) {
	if b == nil {
		return nil, nil
	}
	c, damaged, err := b.fetch()
	if c == nil || err != nil {
		return nil, err
	}
	r := &resumption{Checkpoint: c, damaged: damaged}
	if r.changed, err = b.compare(ctx, c); err != nil {
		return nil, err
	}
	if err := b.fit.model.whileIntact(func() error { return b.match(r) }); err != nil {
		return nil, b.blame(&fileError{c.Path, err})
	}
	advice := "to start afresh, remove " + b.Folder
	begun := c.Position.Epoch + min(c.Position.Batch, 1)
	switch {
	case len(r.weights.problems) > 0:
		var problems []string
		for _, problem := range r.weights.problems {
			problems = append(problems, problem.Error())
		}
		r.misfit = "is of another model: " + someOf(problems)
	case len(r.changed.all) > 0 && (!b.AllowChanges || c.Position.Taken == 0):
		r.misfit, advice = "is of another run: "+someOf(r.changed.all), advice+", or to carry on all the same, set allow_changes"
	case begun > b.fit.Epochs:
		r.misfit = fmt.Sprintf("has reached epoch %d, but the last is now %d", begun, b.fit.Epochs)
	}
	// Before the first step there is nothing to lose.
	if r.misfit != "" && !b.Unasked && c.Position.Taken > 0 {
		return nil, b.blame(fmt.Errorf("%s %s; %s", c.Path, r.misfit, advice))
	}
	return r, nil
}

// fetch has the chief read the newest checkpoint and hand it to the other workers, who need not see its disk.
func (b *backup) fetch() (c *checkpoint.Checkpoint, damaged []*checkpoint.DamageError, err error) {
	if b.writes() {
		if c, damaged, err = checkpoint.Newest(b.Folder); err == nil && c == nil && damaged != nil {
			err = fmt.Errorf("%w, and there is no whole checkpoint; to start afresh, remove %s", damaged[0], b.Folder)
		}
		if err != nil {
			return nil, nil, b.blame(err)
		}
	}
	crew, found := b.fit.job.crew, cmp.Or(c, &checkpoint.Checkpoint{})
	name, err := crew.fromChief([]byte(found.Path))
	if err != nil || len(name) == 0 {
		return nil, nil, err
	}
	contents, err := crew.fromChief(found.Contents)
	if err == nil && c == nil {
		c, err = checkpoint.Decode(string(name), contents)
	}
	return c, damaged, err
}

func (b *backup) blame(err error) error {
	if b.Unasked {
		return err
	}
	return b.fit.listeners.blame(b.callback, err)
}

func someOf(all []string) string {
	const most = 10
	if len(all) > most {
		all = append(all[:most:most], fmt.Sprintf("and %d more", len(all)-most))
	}
	return strings.Join(all, "; ")
}

// match finds each variable in the checkpoint, by name. It needs the model's mutex.
func (b *backup) match(r *resumption) error {
	m := b.fit.model
	a, err := openArchive(r.Contents)
	if err != nil {
		return err
	}
	root, err := a.weights()
	if err != nil {
		return err
	}
	l := &weightLoad{root: root, sources: map[*Variable]*hdf5.Dataset{}, claimed: map[*hdf5.Dataset]bool{}}
	r.weights = l
	isSlot := func(name string) bool { return strings.HasPrefix(name, optimizerPrefix) }
	weights := b.namedWeights()
	l.matchNamed(weights, r.Variables, func(name string) bool { return !isSlot(name) && !strings.HasPrefix(name, metricPrefix) })
	if len(l.problems) > 0 {
		return nil // the optimizers' slots would only say it all again
	}
	slots, err := m.namedSlots(weights, r.Optimized)
	if err != nil {
		return err
	}
	l.matchNamed(slots, r.Variables, isSlot)
	if r.changed.rate {
		delete(l.sources, slots[optimizerPrefix+"learning_rate"])
	}
	// A metric that is new starts from nothing.
	for name, v := range b.namedSums() {
		if d := l.dataset(r.Variables[name]); d != nil && datasetFits(d, v) {
			l.sources[v] = d
		}
	}
	l.matchKept(shelvesOf(m, nil), a)
	l.problems = slices.DeleteFunc(l.problems, func(err error) bool { return err == nil })
	return nil
}

func (l *weightLoad) dataset(place string) *hdf5.Dataset {
	return cmp.Or(l.root.Group(path.Dir(place)), &hdf5.Group{}).Datasets[path.Base(place)]
}

// matchNamed matches variables to the places that a checkpoint lists. They must be all of those that among picks.
func (l *weightLoad) matchNamed(variables map[string]*Variable, places map[string]string, among func(name string) bool) {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		switch v, d := variables[name], l.dataset(places[name]); {
		case d == nil:
			l.problems = append(l.problems, fmt.Errorf("%s is not in the checkpoint", name))
		case !datasetFits(d, v):
			l.problems = append(l.problems, fmt.Errorf("%s is %v%v, but %v%v in the checkpoint", name, v.DType(), prim.Shape(v.Shape()), d.Type, prim.Shape(d.Shape)))
		default:
			l.sources[v] = d
		}
	}
	for _, name := range slices.Sorted(maps.Keys(places)) {
		if among(name) && variables[name] == nil {
			l.problems = append(l.problems, fmt.Errorf("%s is only in the checkpoint", name))
		}
	}
}

// resume puts the Fit where the newest checkpoint was, and returns that, or nil if it starts afresh.
func (b *backup) resume(ctx context.Context) (*resumption, error) {
	r, err := b.find(ctx)
	if err != nil || r == nil {
		return nil, err
	}
	for _, damage := range r.damaged {
		b.warn(fmt.Sprintf("%v; going back to %s", damage, r.Path))
		if err := checkpoint.SetAside(damage.Path, checkpoint.Damaged); err != nil {
			return nil, err
		}
	}
	if r.misfit != "" {
		if !b.writes() {
			return nil, nil
		}
		if r.Position.Taken > 0 {
			b.warn(fmt.Sprintf("starting afresh, since %s %s; until this run ends it is kept, with %s after its name", r.Path, r.misfit, checkpoint.Superseded))
		}
		return nil, b.folder.Supersede()
	}
	if r.changed.unrepeatable {
		b.warn("the data differs each time that it is read, so this run may not end as an unbroken one would")
	}
	if len(r.changed.all) > 0 {
		b.warn("resuming with changes: " + someOf(r.changed.all))
	}
	if r.Readers != b.fit.job.crew.readers() && r.Position.Read > 0 {
		r.changed.data = true
		b.warn("the data is divided among other workers than before, so the pass over it starts again")
	}
	b.restoreProgress(r)
	b.announce(r)
	return r, b.restoreModel(r)
}

func (b *backup) restoreProgress(r *resumption) {
	f := b.fit
	f.at, f.logs, f.history.Epochs = r.Position, Logs{}, r.Epochs
	b.newest, b.saved = r.Path, r.Position
	if r.changed.data {
		if f.at.Read = 0; !f.at.Ending {
			f.at.Batch = 0
		}
	}
	if !r.changed.frozen {
		b.frozenAtStart = r.FrozenAtStart
	}
	for name, value := range r.Logs {
		f.logs[name] = float64(value)
	}
	for name, values := range r.History {
		f.history.Metrics[name] = convertNumbers[float64](values)
	}
	f.listeners.event.Resumed = true
	// A stop holds as long as the callback that asked for it is as it was.
	for _, callback := range f.Callbacks {
		if r.StoppedBy != "" && describeCallback(callback) == r.StoppedBy {
			f.listeners.event.stop, f.listeners.stopper = true, callback
		}
	}
}

func (b *backup) announce(r *resumption) {
	f, e := b.fit, &b.fit.listeners.event
	switch {
	case f.pace.Every > 0:
		e.Printf("Resuming from %s, after step %d of %d", r.Path, f.at.Taken, f.pace.Last)
	case f.done():
		e.Printf("Nothing is left to train: %s is at the end of epoch %d", r.Path, f.at.Epoch)
	case f.at.Batch > 0:
		e.Printf("Resuming from %s, after step %d of epoch %d", r.Path, f.at.Batch, f.at.Epoch+1)
	default:
		e.Printf("Resuming from %s, at the start of epoch %d", r.Path, f.at.Epoch+1)
	}
}

// restoreModel sets the variables, the counters and what is frozen.
func (b *backup) restoreModel(r *resumption) error {
	m, j := b.fit.model, b.fit.job
	return m.whileIntact(func() error {
		if err := cmp.Or(j.claimMetrics(), j.objective.Reset(), r.weights.commit()); err != nil {
			return err
		}
		r.weights.commits = nil // the vocabularies need it only once
		m.steps, m.epochs, m.runner.inferences = r.Counters.Steps, r.Counters.Passes, r.Counters.Inferences
		if !r.changed.seed || !m.seedChosen {
			m.seed = r.Counters.Seed
		}
		if !r.changed.frozen {
			m.eachLayer(func(layer Layer, path string) { internals.SetOwnFrozen(layer, slices.Contains(r.Frozen, path)) })
		}
		return nil
	})
}

// memoryOf returns the state that a callback knows for its own, or else the one under its key.
func (r *resumption) memoryOf(key string, callback Resumable) ([]byte, bool) {
	if owns, ok := wiring.As[checkpoint.Owner](callback); ok {
		for _, other := range append([]string{key}, slices.Sorted(maps.Keys(r.Callbacks))...) {
			if strings.HasPrefix(other, callbackClass(callback)+"-") && owns(r.Callbacks[other]) {
				return r.Callbacks[other], true
			}
		}
	}
	memory, saved := r.Callbacks[key]
	return memory, saved
}

// afterTrainBegin undoes what the callbacks have done there for a run that starts from nothing, and gives
// them their memories back.
func (b *backup) afterTrainBegin(r *resumption) error {
	if r == nil {
		return b.saveIfAsked()
	}
	problems := []error{b.restoreModel(r)}
	resumables := b.fit.listeners.resumables()
	for _, key := range slices.Sorted(maps.Keys(resumables)) {
		memory, saved := r.memoryOf(key, resumables[key])
		if !saved {
			continue
		}
		if err := guard.Run(func() error { return resumables[key].RestoreState(slices.Clone(memory)) }); err != nil {
			problems = append(problems, fmt.Errorf("restoring %s from %s: %w", callbackClass(resumables[key]), r.Path, err))
		}
	}
	if err := cmp.Or(errors.Join(problems...), b.fit.job.refresh()); err != nil {
		return err
	}
	// With no step left, the trace still says which weights get their averages.
	return b.fit.job.traceOnly(b.fit.first)
}
