package keras

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"path"
	"slices"
	"strconv"

	"github.com/argali-ml/argali/internal/checkpoint"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/format/hdf5"
	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/internal/wiring"
)

const (
	// checkpointGroup has, in a checkpoint's weights file, the variables that a .keras file lacks.
	checkpointGroup = "argali"
	// unsavedKey has, in place of the layers in a checkpoint's config.json, why they could not be saved.
	unsavedKey = "argali_unsaved"
)

// backup saves the checkpoints of a Fit, and resumes from them. A nil one does nothing.
type backup struct {
	checkpoint.Policy
	fit      *fitting
	callback int // the one that has asked for it
	folder   *checkpoint.Folder
	// What the Fit began with, before a checkpoint or a callback could change it.
	settings      codec.Value
	frozenAtStart []string
	// outside are the variables that the step uses, but that are not the model's.
	outside []*Variable
	// newest is the path of the last checkpoint that was saved or resumed from, and saved is its position.
	newest string
	saved  checkpoint.Position
}

// writes reports whether this worker has the folder. The others hear from it.
func (b *backup) writes() bool { return b != nil && b.fit.job.crew.isChief() }

func (b *backup) claim() (err error) {
	if !b.writes() {
		return nil
	}
	if b.folder, err = checkpoint.Claim(b.Folder); err == nil && b.folder.Unlocked && !b.Unasked {
		b.warn(b.Folder + " cannot be locked here, so nothing keeps another run from writing it")
	}
	return err
}

func (b *backup) release() {
	if b.writes() {
		b.folder.Release()
	}
}

// warn is heard even where Fit is silent.
func (b *backup) warn(message string) {
	if b.fit.Progress == io.Discard && b.writes() {
		slog.Warn(message)
		return
	}
	b.fit.listeners.event.Printf("warning: %s", message)
}

func (b *backup) afterStep() error {
	if b == nil || b.Steps == 0 || b.fit.at.Taken%int64(b.Steps) != 0 {
		return nil
	}
	return b.save()
}

func (b *backup) afterEpoch() error {
	if b == nil || b.Steps != 0 {
		return nil
	}
	return b.saveIfAsked()
}

// saveIfAsked is also for the first and the last checkpoint. The first fixes the seed and the lengths of
// log files. The last keeps the whole run safe while its results are written.
func (b *backup) saveIfAsked() error {
	if b == nil || b.Unasked {
		return nil
	}
	return b.save()
}

// interrupt saves a Fit whose context has ended between two steps, and returns the error to end it with.
func (b *backup) interrupt(ctx context.Context) error {
	if b == nil || b.fit.at.Taken == 0 {
		return ctx.Err()
	}
	if err := b.save(); err != nil {
		return fmt.Errorf("interrupted, but %w", err)
	}
	return &checkpoint.InterruptedError{Path: b.newest, Cause: ctx.Err()}
}

// finish follows a Fit that has succeeded.
func (b *backup) finish() {
	if !b.writes() || !b.Delete {
		return
	}
	if err := b.folder.Clear(); err != nil {
		b.warn("the checkpoints of the finished run remain: " + err.Error())
	}
}

func (b *backup) save() error {
	f := b.fit
	if b.newest != "" && b.saved == f.at {
		return nil
	}
	if err := f.settle(); err != nil {
		return err
	}
	var written string
	var err error
	if b.writes() {
		written, err = b.write()
	}
	switch {
	case err == nil:
		told, err := f.job.crew.fromChief([]byte(written))
		b.newest, b.saved = string(told), f.at
		return err
	case b.newest == "":
		return fmt.Errorf("cannot save a checkpoint: %w", err)
	}
	return fmt.Errorf("cannot save a checkpoint: %w; %s is whole, and the run resumes from it", err, b.newest)
}

func (b *backup) write() (written string, err error) {
	f, m := b.fit, b.fit.model
	c := &checkpoint.Checkpoint{Settings: b.settings, Callbacks: map[string][]byte{}}
	for key, callback := range f.listeners.resumables() {
		err := guard.Run(func() (err error) {
			c.Callbacks[key], err = callback.SaveState()
			return err
		})
		if err != nil {
			return "", fmt.Errorf("the state of %s: %w", callbackClass(callback), err)
		}
	}
	c.Position, c.StoppedBy, c.FrozenAtStart = f.at, describeCallback(f.listeners.stopper), b.frozenAtStart
	c.Logs, c.Epochs, c.History = map[string]checkpoint.Number{}, f.history.Epochs, map[string][]checkpoint.Number{}
	for name, value := range f.logs {
		c.Logs[name] = checkpoint.Number(value)
	}
	for name, values := range f.history.Metrics {
		c.History[name] = convertNumbers[checkpoint.Number](values)
	}
	err = m.whileIntact(func() error {
		c.Counters, c.Readers = m.counters(), f.job.crew.readers()
		c.Frozen = m.frozenLayers()
		root, err := b.variableTree(&c.State)
		if err != nil {
			return err
		}
		written, err = b.folder.Save(m.steps, b.Keep, func(w io.Writer) error {
			return c.Encode(w, func(archive *zip.Writer) error { return m.writeMembers(archive, m.checkpointConfig(), root) })
		})
		return err
	})
	return written, err
}

func convertNumbers[To, From ~float64](values []From) []To {
	converted := make([]To, len(values))
	for i, value := range values {
		converted[i] = To(value)
	}
	return converted
}

// checkpointConfig is as much of the model's config as can be saved. Resuming needs none of it, so that a
// class that is not registered is no obstacle.
func (m *Model) checkpointConfig() codec.Value {
	config, err := m.fileConfig()
	if err != nil {
		config, err = encodeLayer(m)
	}
	if err != nil {
		return codec.MapOf(codec.F(unsavedKey, codec.Str(err.Error())))
	}
	return config
}

// variableTree returns the model's weights file with all other variables of the Fit added, and notes in
// state where each is. It needs the model's mutex.
func (b *backup) variableTree(state *checkpoint.State) (*hdf5.Group, error) {
	m := b.fit.model
	if err := b.fit.job.claimMetrics(); err != nil {
		return nil, err
	}
	root, err := m.weightTree()
	if err != nil {
		return nil, err
	}
	shelves, err := m.savedShelves()
	if err != nil {
		return nil, err
	}
	places := map[*Variable]string{}
	for _, s := range shelves {
		for i, v := range s.variables {
			places[v] = path.Join(s.group, strconv.Itoa(i))
		}
	}
	named := b.namedWeights()
	state.Optimized = m.optimized(named)
	slots, err := m.namedSlots(named, state.Optimized)
	if err != nil {
		return nil, err
	}
	maps.Copy(named, slots)
	maps.Copy(named, b.namedSums())

	further := root.Create(checkpointGroup)
	state.Variables = map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(named)) {
		v := named[name]
		if places[v] == "" {
			array, err := internals.Storage(v)
			if err != nil {
				return nil, err
			}
			key := strconv.Itoa(len(further.Datasets))
			further.Set(key, datasetOf(array))
			places[v] = path.Join(checkpointGroup, key)
		}
		state.Variables[name] = places[v]
	}
	return root, nil
}

// resumables returns the callbacks that have a memory, each under its class and its rank within that class.
func (a *audience) resumables() map[string]Resumable {
	keyed, counts := map[string]Resumable{}, map[string]int{}
	for _, callback := range a.callbacks {
		if resumable, ok := callback.(Resumable); ok {
			class := callbackClass(callback)
			keyed[fmt.Sprintf("%s-%d", class, counts[class])] = resumable
			counts[class]++
		}
	}
	return keyed
}

// describeCallback returns a callback's class and, if that is registered, its arguments. For nil it is "".
func describeCallback(callback Callback) string {
	if callback == nil {
		return ""
	}
	if envelope, err := new(codec.Encoder).Object(callback); err == nil {
		return callbackClass(callback) + " " + string(envelope.At("config").JSON())
	}
	return callbackClass(callback) + " {}"
}

// newestModelIn returns the contents of a folder's newest whole checkpoint, if it has any.
func newestModelIn(folder string) ([]byte, error) {
	c, damaged, err := checkpoint.Newest(folder)
	if err != nil || c == nil {
		return nil, errors.Join(err, joinDamage(damaged))
	}
	for _, damage := range damaged {
		slog.Warn(fmt.Sprintf("%v; loading %s", damage, c.Path))
	}
	return c.Contents, nil
}

func joinDamage(damaged []*checkpoint.DamageError) (err error) {
	for _, damage := range damaged {
		err = errors.Join(err, damage)
	}
	return err
}

// findBackup returns what a callback has asked of checkpoints, or nil.
func (f *fitting) findBackup() (*backup, error) {
	var found *backup
	for i, callback := range f.Callbacks {
		requester, ok := wiring.As[checkpoint.Requester](callback)
		if ok && found != nil {
			return nil, f.listeners.blame(i, errors.New("is given twice, but a run resumes from one folder"))
		}
		if ok {
			found = &backup{Policy: requester.CheckpointPolicy(f.Output), fit: f, callback: i}
		}
	}
	return found, nil
}
