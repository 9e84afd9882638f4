package estimator

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/estimator/internal/trees"
	"github.com/argali-ml/argali/internal/cpu/parallel"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/keras"
)

// forest is a snapshot of boosted trees. They give the scores, and a Keras model of the head does the rest.
type forest struct {
	*trees.Forest
	metadata map[string]string
	pool     *parallel.Pool
	encoder  *trees.Encoder
	walker   *trees.Walker
	head     func() (*keras.Model, error)
}

const scoresColumn = "argali_scores"

func newForest(f *trees.Forest, t *team) *forest {
	return &forest{
		Forest: f, metadata: t.Metadata, pool: parallel.NewPool(strategies.Threads(t.Strategy)), encoder: trees.NewEncoder(f.Columns), walker: f.Walker(),
		head: sync.OnceValues(func() (*keras.Model, error) {
			scores := keras.Input(scoresColumn, len(f.Bias))
			return headOf(f).model(keras.Tensors{scores}, scores, keras.CompileOptions{})
		}),
	}
}

func headOf(f *trees.Forest) head {
	h := head{Column: f.Target, Classes: f.Classes, Units: len(f.Bias)}
	if f.Loss != trees.SquaredError {
		h.ClassCount = max(h.Units, 2)
	}
	return h
}

func (f *forest) progress() (int64, bool) { return int64(f.Rounds()), false }

// scored adds the scores to each batch, and shows its features to also.
func (f *forest) scored(rows batches, also func(trees.Matrix)) batches {
	return data.Map(rows, func(batch data.Batch) (data.Batch, error) {
		x, err := f.encoder.Encode(f.pool, batch)
		if err != nil {
			return batch, faultInRows(err)
		}
		also(x)
		scores := prim.NewArray(keras.Float32, prim.Shape{x.Rows, len(f.Bias)})
		for i, score := range f.walker.Scores(f.pool, x) {
			scores.Floats()[i] = float32(score)
		}
		// The head would take a feature of that name for the scores.
		others := slices.DeleteFunc(slices.Clone(batch.Columns), func(c data.Column) bool { return c.Name == scoresColumn })
		return data.Batch{Columns: append(others, data.Column{Name: scoresColumn, Values: (*keras.Array)(scores)})}, nil
	})
}

func (f *forest) evaluate(ctx context.Context, t *team, e EvalSpec) (keras.Logs, error) {
	if len(e.Hooks) > 0 {
		return nil, errTreeHooks
	}
	model, err := f.head()
	if err != nil {
		return nil, err
	}
	logs, err := model.Evaluate(ctx, f.scored(headOf(f.Forest).checked(e.Data), func(trees.Matrix) {}), keras.EvaluateOptions{Steps: e.Steps, Strategy: t.Strategy, Progress: t.Progress})
	return logs, withoutMap(err)
}

func (f *forest) higherIsBetter(log string) (higher, known bool) {
	model, _ := f.head() // it has evaluated
	return model.HigherIsBetter(log)
}

func (f *forest) predict(ctx context.Context, t *team, rows batches, o PredictOptions) (data.Batch, error) {
	model, err := f.head()
	if err != nil {
		return data.Batch{}, err
	}
	var leaves []int32
	outputs, err := model.Predict(ctx, f.scored(rows, func(x trees.Matrix) {
		if o.LeafIndices {
			leaves = append(leaves, f.walker.Leaves(f.pool, x)...)
		}
	}), keras.PredictOptions{Strategy: t.Strategy, Progress: t.Progress})
	if err != nil {
		return data.Batch{}, withoutMap(err)
	}
	named, err := predictions(model, outputs)
	if o.LeafIndices {
		indices := prim.Wrap(leaves, prim.Shape{named.Rows(), len(f.Trees)})
		named.Columns = append(named.Columns, data.Column{Name: "leaf_indices", Values: (*keras.Array)(indices)})
	}
	return named, err
}

func (f *forest) serving() (*keras.Model, error) {
	inputs, scores, err := wireForest(f.Forest)
	if err != nil {
		return nil, err
	}
	model, err := headOf(f.Forest).model(inputs, scores, keras.CompileOptions{})
	if err != nil {
		return nil, err
	}
	maps.Copy(model.Metadata, f.metadata)
	return model, nil
}

func (f *forest) extras() (map[string][]byte, bool, error) {
	contents, err := f.Encode()
	return map[string][]byte{forestFile: contents}, false, err
}

// exportedForest is the learner of a SavedModel of trees.
type exportedForest struct{ *trees.Forest }

func (e exportedForest) newest(t *team) (snapshot, error) {
	if t.ModelDir != "" {
		if f, _, err := newestForest(t, t.ModelDir); err != nil {
			return nil, err
		} else if f != nil {
			e.Forest = f
		}
	}
	return newForest(e.Forest, t), checkProcessor(t.Strategy)
}

func (exportedForest) prepare(context.Context, *team, TrainSpec) (training, error) {
	return nil, errors.New("an export does not hold how its trees were grown; give it to a boosted-trees model as a warm start")
}
