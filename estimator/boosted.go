package estimator

import (
	"errors"
	"fmt"

	"github.com/argali-ml/argali/distribute"
	"github.com/argali-ml/argali/estimator/internal/trees"
	"github.com/argali-ml/argali/internal/codec"
)

// BoostedTreesClassifier is gradient-boosted trees over histograms. Each step adds a tree, or with more than two
// classes one for each. They take numbers and text as they are, and learn which way a missing value goes. The
// trees are the same on any number of threads.
//
// They train on the processor of one process, and take no hooks.
type BoostedTreesClassifier struct {
	// Exclude lists columns to leave out. Categorical lists those whose numbers are categories, as text always is.
	Exclude, Categorical []string
	// LearningRate scales the values of each new tree.
	LearningRate float64 `default:"0.1" above:"0"`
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
	if gpu, err := strategies.GPU(s); err != nil {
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
