package callbacks

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"

	"github.com/argali-ml/argali/distribute"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/debugger"
	"github.com/argali-ml/argali/internal/format/atomicfile"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/wiring"
	"github.com/argali-ml/argali/keras"
)

func init() {
	codec.MustRegister[keras.Callback](&Debugger{}, codec.Class{})
	wiring.Extend(watcher.wrapper)
}

// Debugger ends Fit or Evaluate with a [*NonFiniteError] at the first step that would put a NaN or an
// infinity into a weight, the optimizer, the loss or a metric. That step changes nothing. Values that
// the model masks away, such as missing ones in a FeatureSpace, are no fault.
//
// It can also dump what layers compute as .npy files. Dumps stop, with a warning, once DumpDir holds
// 100 GB of them, or as many bytes as the environment variable TFDBG_DISK_BYTES_LIMIT says.
type Debugger struct {
	// Watch names the layers whose variables, results and gradients are dumped. Each is a pattern, as of
	// [path.Match], for a layer's path, such as "dense*" or "encoder/lstm", and covers the layers inside too.
	Watch []string
	// DumpDir gets a folder for each step that is dumped.
	DumpDir string `default:"dumps"`
	// DumpFreq is the number of batches from one dump to the next, within each epoch and each evaluation.
	// The first batch is always dumped, and so is one that fails.
	DumpFreq int `default:"1" min:"1"`

	hook    debugger.Hook
	dumper  *debugger.Dumper // nil if nothing is watched
	fitting bool
	// at is the step that runs next.
	at NonFiniteError
}

// watcher is a Debugger, or a callback that embeds one.
type watcher interface{ wrapper() function.Wrapper }

// wrapper gives a Debugger its place between the model and the device.
func (d *Debugger) wrapper() function.Wrapper { return &d.hook }

// NonFiniteError says where a [Debugger] found a NaN or an infinity to arise.
type NonFiniteError struct {
	// Epoch and Batch count from 0, though the message counts from 1, as the progress does.
	Epoch, Batch int
	// Evaluating is set for a batch of validation or of Evaluate.
	Evaluating bool
	// Stage is "input" or "variable" if the step began with the value. Otherwise it is "forward",
	// "backward" or "optimizer", or empty if the value came only in the planned step and not in its replay.
	Stage string
	// Name is that of the column or the variable, or the path of the layer. It is empty in the loss, the
	// metrics and the optimizer.
	Name string
	// Op is the primitive, such as "Log", that gave Value.
	Op    string
	Value float64

	message string
	_       [0]func()
}

func (e *NonFiniteError) Error() string { return e.message }

// Check refuses a pattern that fits no layer, a folder that cannot be written and a bad limit.
func (d *Debugger) Check(o *keras.Outline) error {
	_, err := d.watched(o.Model, o.Options.Output, o.Worker)
	return err
}

// watched checks the arguments, and returns the paths of the layers to dump.
func (d *Debugger) watched(model *keras.Model, output string, worker distribute.Worker) (watched []string, err error) {
	_, err = debugger.DiskLimit()
	if err = cmp.Or(codec.Validate(d), err); err != nil {
		return nil, err
	}
	if len(d.Watch) == 0 {
		if d.DumpDir != "" || d.DumpFreq > 1 {
			err = errors.New(`dump_dir and dump_freq need watch, which names the layers to dump; ["*"] is all`)
		}
		return nil, err
	}
	if worker.Count > 1 {
		return nil, errors.New("watch dumps the steps of one process, not of several workers; the checks work without it")
	}
	layers := layerPaths(model, "")
	for _, pattern := range d.Watch {
		fitting := slices.DeleteFunc(slices.Clone(layers), func(layer string) bool {
			fits, _ := path.Match(pattern, layer) // a malformed pattern may still be a layer's name
			return !fits && pattern != layer
		})
		if len(fitting) == 0 {
			return nil, fmt.Errorf("watch: no layer fits %q%s", pattern, codec.Suggest(pattern, layers))
		}
		watched = append(watched, fitting...)
	}
	return watched, atomicfile.CheckWritable(filepath.Join(d.folder(output), "dump.npy"))
}

func (d *Debugger) folder(output string) string { return locate(output, d.DumpDir, "dumps") }

// layerPaths returns the paths that a trace knows the layers inside a layer by.
func layerPaths(layer keras.Layer, within string) (paths []string) {
	for _, child := range internals.Children(layer) {
		own := path.Join(within, cmp.Or(internals.Name(child.Layer), internals.Class(child.Layer)))
		paths = append(append(paths, own), layerPaths(child.Layer, own)...)
	}
	return paths
}

// On keeps track of the step that runs next.
func (d *Debugger) On(e *keras.Event) error {
	switch e.Kind {
	case keras.TrainBegin:
		d.fitting = true
		return d.begin(e)
	case keras.TrainEnd, keras.TrainAbort:
		d.fitting = false
	case keras.TrainBatchBegin:
		d.expect(e.Epoch, e.Batch, false)
	case keras.TestBegin:
		if !d.fitting {
			if err := d.begin(e); err != nil {
				return err
			}
		}
		d.expect(e.Epoch, 0, true)
	case keras.TestBatchEnd:
		d.expect(e.Epoch, e.Batch+1, true)
	}
	return nil
}

func (d *Debugger) begin(e *keras.Event) error {
	layers, err := d.watched(e.Model, e.Output, e.Worker)
	if d.dumper = nil; err == nil && len(layers) > 0 {
		d.dumper, err = debugger.NewDumper(d.folder(e.Output), layers)
	}
	d.hook = debugger.NewHook(d.report, d.dumper)
	return err
}

func (d *Debugger) expect(epoch, batch int, evaluating bool) {
	d.at = NonFiniteError{Epoch: epoch, Batch: batch, Evaluating: evaluating}
	if d.dumper != nil {
		d.dumper.Next(d.where("epoch_%04d/train_%06d", "epoch_%04d/validation_%06d", "evaluation_%06d"), batch%max(d.DumpFreq, 1) == 0)
	}
}

// where fills the numbers of the next step into the format that suits it.
func (d *Debugger) where(training, validating, evaluating string) string {
	switch {
	case !d.at.Evaluating:
		return fmt.Sprintf(training, d.at.Epoch+1, d.at.Batch+1)
	case d.fitting:
		return fmt.Sprintf(validating, d.at.Epoch+1, d.at.Batch+1)
	}
	return fmt.Sprintf(evaluating, d.at.Batch+1)
}

func (d *Debugger) report(found debugger.Finding) error {
	e := d.at
	e.Stage, e.Name, e.Op, e.Value = string(found.Stage), found.Name, found.Op, found.Value
	e.message = d.where("epoch %d, batch %d: ", "epoch %d, validation batch %d: ", "batch %d: ") + found.String()
	return &e
}
