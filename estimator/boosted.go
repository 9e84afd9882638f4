package estimator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/distribute"
	"github.com/argali-ml/argali/estimator/internal/trees"
	"github.com/argali-ml/argali/internal/adapt"
	"github.com/argali-ml/argali/internal/checkpoint"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/format/atomicfile"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/keras"
)

// BoostedTreesClassifier is gradient-boosted trees over histograms. Each step adds a tree, or with more than two
// classes one for each. They take numbers and text as they are, and learn which way a missing value goes. The
// trees are the same on any number of threads.
//
// They train on the processor of one process, and take no hooks.
type BoostedTreesClassifier struct {
	// Exclude lists columns to leave out. Categorical lists those whose numbers are categories, as text always is.
	Exclude, Categorical []string
	LearningRate         float64 `default:"0.1" above:"0"`
	// MaxLeaves and MaxDepth bound a tree, which grows at the leaf that gains most.
	MaxLeaves int `default:"31" min:"2" max:"65536"`
	MaxDepth  int `default:"64" min:"1" max:"64"`
	// MinLeafRows is the fewest training rows in a leaf.
	MinLeafRows int `default:"20" min:"1"`
	// MaxBins is the most ranges that a column's numbers are sorted into, and the most categories that are told apart.
	MaxBins int `default:"255" min:"2" max:"255"`
	// L1Regularization and L2Regularization penalize the leaves' values.
	L1Regularization float64 `keras:"l1_regularization" min:"0"`
	L2Regularization float64 `keras:"l2_regularization" min:"0"`
	// TreeComplexity is what a split must gain, in the loss summed over the rows. It needs a PruningMode.
	TreeComplexity float64 `min:"0"`
	// PruningMode "pre" makes no split that gains less. "post" grows the whole tree and then cuts off the branches
	// that gain less on average, so that a poor split stays if it leads to good ones.
	PruningMode string `default:"none" oneof:"none pre post"`

	_ struct{}
}

// BoostedTreesRegressor has the arguments of [BoostedTreesClassifier].
type BoostedTreesRegressor BoostedTreesClassifier

func (m *BoostedTreesClassifier) learner(c RunConfig) (learner, error) {
	return newBoosted(*codec.Filled(m), classification, c)
}

func (m *BoostedTreesRegressor) learner(c RunConfig) (learner, error) {
	return newBoosted(BoostedTreesClassifier(*codec.Filled(m)), regression, c)
}

// boosted is the learner of trees.
type boosted struct {
	BoostedTreesClassifier
	task task
}

func newBoosted(m BoostedTreesClassifier, of task, c RunConfig) (learner, error) {
	switch {
	case m.PruningMode == "none" && m.TreeComplexity > 0:
		return nil, errors.New("tree_complexity needs the pruning_mode pre or post")
	case m.PruningMode != "none" && m.TreeComplexity == 0:
		return nil, fmt.Errorf("the pruning_mode %s needs a tree_complexity above 0", m.PruningMode)
	case len(c.WarmStart.Variables) > 0:
		return nil, errors.New("boosted trees have no variables; a warm start takes all of its trees")
	}
	return &boosted{m, of}, checkProcessor(c.Strategy)
}

func checkProcessor(s distribute.Strategy) error {
	const advice = "boosted trees run on the processor of one process, so their strategy can only choose the threads"
	if gpu, err := s.GPU(key); err != nil {
		return fmt.Errorf("%s: %w", advice, err)
	} else if gpu != nil {
		return errors.New(advice)
	}
	return nil
}

func (b *boosted) newest(t *team) (snapshot, error) {
	f, _, err := newestForest(t, t.ModelDir)
	if f == nil {
		return nil, err
	}
	return newForest(f, t), b.checkTask(f)
}

func (b *boosted) checkTask(f *trees.Forest) error {
	if headOf(f).task() != b.task {
		return errOtherTask
	}
	return nil
}

// boosting is one call of Train for trees.
type boosting struct {
	*team
	*boosted
	maxSteps int64
	forest   *trees.Forest
	// saved is the number of rounds in the folder's newest checkpoint.
	saved    int
	examples trees.Examples
	pool     *parallel.Pool
}

var errTreeHooks = errors.New("boosted trees take no hooks, which follow a Keras model")

func (b *boosted) prepare(ctx context.Context, t *team, spec TrainSpec) (_ training, err error) {
	if len(spec.Hooks) > 0 {
		return nil, errTreeHooks
	}
	r := &boosting{team: t, boosted: b, maxSteps: spec.MaxSteps, pool: parallel.NewPool(t.Strategy.Threads())}
	if r.forest, _, err = newestForest(t, t.ModelDir); err != nil {
		return nil, err
	}
	if r.forest != nil {
		r.saved = r.forest.Rounds()
	} else if t.WarmStart.From != "" {
		if r.forest, err = warmForest(t); err != nil {
			return nil, fmt.Errorf("the warm start: %w", err)
		}
	}
	table, err := data.Collect(ctx, spec.Data)
	if err == nil {
		err = r.read(ctx, table)
	}
	if err != nil {
		return nil, fmt.Errorf("the training data: %w", err)
	}
	return r, nil
}

// read makes examples of a table, and a forest with no trees if there is none yet.
func (b *boosting) read(ctx context.Context, table data.Batch) (err error) {
	if table.Rows() == 0 {
		return errors.New("it has no rows")
	}
	columns, err := b.survey(table)
	if err != nil {
		return err
	}
	var h head
	if b.forest == nil {
		h, err = findHead(ctx, data.FromSlice([]data.Batch{table}), b.task)
	} else {
		h, err = headOf(b.forest), cmp.Or(b.checkTask(b.forest), checkSameColumns(columns, b.forest.Columns))
		columns = b.forest.Columns
	}
	if err != nil {
		return err
	}
	e := &b.examples
	if e.Targets, err = h.numbers(table); err != nil {
		return err
	}
	if e.Weights, err = rowWeights(table); err != nil {
		return err
	}
	if b.forest == nil {
		loss := trees.Softmax
		if b.task == regression {
			loss = trees.SquaredError
		} else if h.Units == 1 {
			loss = trees.Logistic
		}
		b.forest = &trees.Forest{Columns: columns, Target: h.Column, Classes: h.Classes, Loss: loss, Bias: trees.Bias(loss, h.Units, e)}
	}
	e.Features, err = trees.NewEncoder(columns).Encode(b.pool, table)
	return err
}

// survey describes the columns that the arguments choose.
func (b *boosting) survey(table data.Batch) ([]trees.Column, error) {
	features := adapt.Features(table)
	names := adapt.Names(features)
	for _, name := range slices.Concat(b.Exclude, b.Categorical) {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("it has no column %q besides its targets and weights%s", name, codec.Suggest(name, names))
		}
		if slices.Contains(b.Exclude, name) && slices.Contains(b.Categorical, name) {
			return nil, fmt.Errorf("column %q is both categorical and excluded", name)
		}
	}
	features = slices.DeleteFunc(features, func(c data.Column) bool { return slices.Contains(b.Exclude, c.Name) })
	if len(features) == 0 {
		return nil, errors.New("it has no columns to take besides its targets and weights")
	}
	columns, problems := make([]trees.Column, len(features)), make([]error, len(features))
	b.pool.Run(len(features), func(_, i int) {
		c, err := trees.Survey(features[i], slices.Contains(b.Categorical, features[i].Name), b.MaxBins)
		if err == nil && b.forest == nil && c.Kind != trees.Number && len(c.Texts)+len(c.Integers) == 0 {
			err = fmt.Errorf("column %q has only missing values; exclude it", c.Name)
		}
		columns[i], problems[i] = c, err
	})
	return columns, errors.Join(problems...)
}

func checkSameColumns(now, before []trees.Column) error {
	for _, c := range now {
		if !slices.ContainsFunc(before, func(old trees.Column) bool { return old.Name == c.Name && old.Kind == c.Kind }) {
			return fmt.Errorf("column %q is new to the trees so far, or was of another kind; exclude it, or choose another folder", c.Name)
		}
	}
	for _, old := range before {
		if !slices.ContainsFunc(now, func(c trees.Column) bool { return old.Name == c.Name }) {
			return fmt.Errorf("the trees so far need column %q, which is absent or excluded", old.Name)
		}
	}
	return nil
}

// numbers returns the targets as trees take them: amounts, or the numbers of classes.
func (h *head) numbers(table data.Batch) ([]float32, error) {
	values, err := h.targets(table)
	switch {
	case err != nil:
		return nil, err
	case values.Shape()[1] != 1:
		return nil, fmt.Errorf("the target %q has %d values a row, but trees predict one", h.Column, values.Shape()[1])
	case (values.DType() == keras.String) != (h.Classes != nil):
		return nil, fmt.Errorf("the target %q holds %v, unlike that of the trees so far", h.Column, values.DType())
	}
	numbers, ids := make([]float32, values.Size()), map[string]float32{}
	for id, class := range h.Classes {
		ids[class] = float32(id)
	}
	for row := range numbers {
		if h.Classes != nil {
			class := prim.Values[string](values)[row]
			id, known := ids[class]
			if numbers[row] = id; !known {
				return nil, fmt.Errorf("column %q, row %d: the trees so far lack the class %.40q", h.Column, row+1, class)
			}
			continue
		}
		x := values.Float64(row)
		if isLabel := x == math.Trunc(x) && x >= 0 && x < float64(h.ClassCount); h.task() == classification && !isLabel {
			return nil, fmt.Errorf("column %q, row %d: got %v, but needs a class from 0 to %d", h.Column, row+1, x, h.ClassCount-1)
		} else if math.IsNaN(x) || math.IsInf(x, 0) {
			return nil, fmt.Errorf("column %q, row %d: got %v, but needs a finite number", h.Column, row+1, x)
		}
		numbers[row] = float32(x)
	}
	return numbers, nil
}

// rowWeights returns nil for a table without any.
func rowWeights(table data.Batch) ([]float32, error) {
	const name = "sample_weight"
	for _, c := range table.Columns {
		if strings.HasSuffix(c.Name, "_"+name) {
			return nil, fmt.Errorf("column %q weighs nothing: trees take the weights of the rows from %q", c.Name, name)
		}
	}
	values := (*prim.Array)(table.Get(name))
	if values == nil {
		return nil, nil
	}
	if values.DType() == keras.String || values.Size() != table.Rows() {
		return nil, fmt.Errorf("column %q is %v, but needs a number for each row", name, values.Type())
	}
	weights := make([]float32, values.Size())
	for row := range weights {
		x := values.Float64(row)
		if x < 0 || math.IsNaN(x) || math.IsInf(x, 0) {
			return nil, fmt.Errorf("column %q, row %d: got %v, but needs a finite number that is not negative", name, row+1, x)
		}
		weights[row] = float32(x)
	}
	if slices.Max(weights) == 0 {
		return nil, fmt.Errorf("column %q is 0 in all rows", name)
	}
	return weights, nil
}

func (b *boosting) current() (snapshot, error) { return newForest(b.forest, b.team), nil }

func (b *boosting) check(_ context.Context, v *evaluator) error {
	if v != nil && len(v.spec.Hooks) > 0 {
		return errTreeHooks
	}
	return atomicfile.CheckWritable(filepath.Join(b.ModelDir, trainFolder, "events"))
}

func (b *boosting) options() trees.Options {
	o := trees.Options{L1: b.L1Regularization, L2: b.L2Regularization, Complexity: b.TreeComplexity}
	if codec.CopyFields(&o, &b.BoostedTreesClassifier); b.PruningMode == "post" {
		o.Pruning = trees.PostPruning
	}
	return o
}

func (b *boosting) step() int64 { return int64(b.forest.Rounds()) }

func (b *boosting) run(ctx context.Context, v *evaluator) (_ int64, err error) {
	if err := b.check(ctx, v); err != nil {
		return b.step(), err
	}
	folder, err := checkpoint.Claim(b.ModelDir)
	if err != nil {
		return b.step(), err
	}
	defer folder.Release()
	if err := b.resume(); err != nil {
		return b.step(), err
	}
	events := eventLog{folder: filepath.Join(b.ModelDir, trainFolder)}
	if err := events.open(b.step()+1, true); err != nil {
		return b.step(), err
	}
	defer func() { err = errors.Join(err, events.close()) }()
	if b.step() < b.maxSteps {
		err = b.boost(ctx, v, &events)
	} else {
		_, err = b.save() // a warm start may have had enough trees
	}
	return b.step(), err
}

// resume makes sure, under the lock, that the folder is as it was when it was read.
func (b *boosting) resume() error {
	f, damaged, err := newestForest(nil, b.ModelDir)
	if err != nil {
		return err
	}
	for _, path := range damaged {
		if err := checkpoint.SetAside(path, checkpoint.Damaged); err != nil {
			return err
		}
	}
	if f != nil && f.Rounds() != b.saved {
		return fmt.Errorf("another run has just written %s; run this one again", b.ModelDir)
	}
	if f != nil {
		b.printf("Resuming from %s, after step %d of %d", forestPath(b.ModelDir, b.saved), b.saved, b.maxSteps)
	}
	return nil
}

func (b *boosting) boost(ctx context.Context, v *evaluator, events *eventLog) error {
	booster, err := trees.NewBooster(b.pool, b.forest, b.examples, b.options())
	if err != nil {
		return err
	}
	b.examples = trees.Examples{} // the bins take a quarter of the memory
	var clock stopwatch
	clock.lap(b.step())
	for since := clock; b.step() < b.maxSteps; {
		if ctx.Err() != nil {
			return b.interrupt(ctx)
		}
		if err := booster.Round(); err != nil {
			return fmt.Errorf("step %d: %w", b.step()+1, err)
		}
		step := b.step()
		isDue := func(every int) bool { return step%int64(every) == 0 || step == b.maxSteps }
		if isDue(cmp.Or(b.SummarySteps, 10)) {
			if err := events.write(step, scalars(keras.Logs{"loss": booster.Loss(), speedTag: clock.lap(step)})...); err != nil {
				return err
			}
		}
		if !isDue(cmp.Or(b.CheckpointSteps, 100)) {
			continue
		}
		b.printf("Step %d/%d - %d steps - %v - loss: %.4f", step, b.maxSteps, step-since.step, time.Since(since.time).Round(time.Millisecond), booster.Loss())
		if v != nil {
			if _, err := v.atCheckpoint(ctx, b); err != nil {
				return err
			}
		}
		if _, err := b.save(); err != nil {
			return err
		}
		clock.lap(step)
		since = clock
	}
	return nil
}

func (b *boosting) interrupt(ctx context.Context) error {
	if b.step() == 0 {
		return ctx.Err()
	}
	path, err := b.save()
	if err != nil {
		return fmt.Errorf("interrupted, but %w", err)
	}
	return &checkpoint.InterruptedError{Path: path, Cause: ctx.Err()}
}

func (b *boosting) save() (path string, err error) {
	if path = forestPath(b.ModelDir, b.forest.Rounds()); b.saved == b.forest.Rounds() {
		return path, nil
	}
	contents, err := b.forest.Encode()
	if err == nil {
		err = writeFile(path, contents)
	}
	if err != nil {
		return "", fmt.Errorf("cannot save a checkpoint: %w", err)
	}
	b.saved = b.forest.Rounds()
	// A file that cannot go now goes after a later save.
	paths, _ := forestFiles(b.ModelDir)
	for _, old := range paths[:max(len(paths)-cmp.Or(b.KeepCheckpoints, defaultKeep), 0)] {
		_ = os.Remove(old)
	}
	return path, nil
}
