package estimator

import (
	"slices"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/keras"
)

// predictions names a model's outputs, and adds the classes that they stand for.
func predictions(model *keras.Model, outputs []*keras.Array) (named data.Batch, err error) {
	for i, name := range model.OutputNames() {
		named.Columns = append(named.Columns, data.Column{Name: name, Values: outputs[i]})
	}
	if headIn(model).task() == classification && outputs[0].DType() == keras.Float32 {
		named = withVector(named, "class_ids", likeliest((*prim.Array)(outputs[0])))
	}
	if target := model.Targets()[0]; len(outputs) == 1 && len(target.Classes) > 0 && len(outputs[0].Shape()) <= 2 {
		classes, err := target.Classify(outputs[0])
		return withVector(named, "classes", classes), err
	}
	return named, nil
}

func withVector[T int32 | string](batch data.Batch, name string, values []T) data.Batch {
	if batch.Get(name) == nil {
		batch.Columns = append(batch.Columns, data.Column{Name: name, Values: (*keras.Array)(prim.Wrap(values, prim.Shape{len(values)}))})
	}
	return batch
}

// likeliest returns the class of each row of probabilities, or -1 where they are NaN.
func likeliest(probabilities *prim.Array) (ids []int32) {
	for row := range slices.Chunk(probabilities.Floats(), probabilities.Size()/probabilities.Shape()[0]) {
		id := slices.Index(row, slices.Max(row))
		if len(row) == 1 && row[0] > 0.5 {
			id = 1
		}
		ids = append(ids, int32(id))
	}
	return ids
}
