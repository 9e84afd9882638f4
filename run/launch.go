package run

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/argali-ml/argali/distribute/client"
	"github.com/argali-ml/argali/internal/format/atomicfile"
	"github.com/argali-ml/argali/internal/launch"
	"github.com/argali-ml/argali/keras"
)

// order is a run as a client sends it.
type order struct {
	Path string
	Text []byte
	Set  []string
}

// delivery is a run's result as the chief sends it.
type delivery struct {
	Epochs, ValidatedEpochs []int
	Metrics                 map[string][]float64
	Files                   [][]byte // as in Result.paths
}

func (r *Result) paths() []string { return []string{r.ModelPath, r.HistoryPath, r.ResolvedPath} }

// Launch is [File] on the workers of a cluster, from a process that is none of them. See [client.Launch] for how they
// start and stop. Their command may also be "argali worker", which needs nothing of this program.
//
// The workers are sent the run file, but read its data on their own machines. The results are saved in the output folder on
// the chief's machine, which keeps the checkpoints, and on this one. Result.Model is nil: load Result.ModelPath.
// The workers call options.Callbacks, so those need a cluster that runs this program.
func Launch(ctx context.Context, path string, cluster client.Cluster, options Options) (*Result, error) {
	c := launch.Cluster{Hosts: cluster.Hosts, Command: cluster.Command, Dir: cluster.Dir, MPIRun: cluster.MPIRun, Progress: cluster.Progress}
	if c.Progress == nil {
		c.Progress = options.Progress
	}
	var o order
	var folder string
	if !launch.IsWorker() {
		var err error
		if options.Profile != nil || len(options.Callbacks) > 0 && len(cluster.Command) > 0 {
			return nil, errors.New("a launched run fills no profile, and has callbacks from Go only if the workers run this program")
		}
		if o, folder, err = newOrder(ctx, path, options); err != nil {
			return nil, err
		}
	}
	got, err := launch.Do(ctx, c, o, func(ctx context.Context, o order) (delivery, error) {
		return deliver(ctx, o.Path, Options{Set: o.Set, Callbacks: options.Callbacks, text: o.Text})
	})
	if err != nil {
		return nil, err
	}
	return got.save(folder)
}

// newOrder checks what can be checked without the data, and returns the output folder too.
func newOrder(ctx context.Context, path string, options Options) (o order, folder string, err error) {
	if options.text, err = readText(path); err != nil {
		return o, "", fmt.Errorf("%s: %w", path, withoutPath(err))
	}
	d, err := read(ctx, path, options)
	if err != nil {
		return o, "", err
	}
	o = order{path, options.text, options.Set}
	switch s, _ := decode[distributeSection](d, "distribute", d.root.At("distribute")); s.Strategy {
	case "":
		o.Set = append(slices.Clip(o.Set), "distribute.strategy="+multiWorker)
	case multiWorker:
	default:
		d.problemf(d.pos("distribute", "strategy"), "distribute.strategy: a launched run is %s, not %s", multiWorker, s.Strategy)
	}
	return o, d.outputFolder(), d.err()
}

func deliver(ctx context.Context, path string, options Options) (delivery, error) {
	r, err := File(ctx, path, options)
	if err != nil || r.ModelPath == "" {
		return delivery{}, err
	}
	d := delivery{Epochs: r.History.Epochs, ValidatedEpochs: r.ValidatedEpochs, Metrics: r.History.Metrics}
	for _, path := range r.paths() {
		content, err := os.ReadFile(path)
		if err != nil {
			return delivery{}, err
		}
		d.Files = append(d.Files, content)
	}
	return d, nil
}

func (d delivery) save(folder string) (*Result, error) {
	r := resultIn(folder)
	r.History, r.ValidatedEpochs = &keras.History{Epochs: d.Epochs, Metrics: d.Metrics}, d.ValidatedEpochs
	if len(d.Files) != len(r.paths()) {
		return nil, errors.New("the workers have sent no model: their command must lead to run.Launch, as \"argali worker\" does")
	}
	err := os.MkdirAll(folder, 0o777)
	for i, path := range r.paths() {
		if err == nil {
			err = atomicfile.Write(path, func(w io.Writer) error {
				_, err := w.Write(d.Files[i])
				return err
			})
		}
	}
	if err != nil {
		return r, fmt.Errorf("the model is saved on the chief's machine, but not on this one: %w", err)
	}
	return r, nil
}
