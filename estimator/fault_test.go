package estimator_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/estimator"
	"github.com/argali-ml/argali/keras"
)

func TestAFaultInTheRowsLeadsWithItsCause(t *testing.T) {
	labelled := func(labels ...int32) batches {
		return data.FromColumns(column("x", []float32{1, 2, 3}), column("y", labels)).Batch(1)
	}
	wantFault := func(what string, err error, start string) {
		t.Helper()
		if _, ok := errors.AsType[*keras.DataError](err); !ok || !strings.HasPrefix(err.Error(), start) || strings.Contains(err.Error(), "Map") {
			t.Errorf("%s: got %v, want a DataError that starts with %s", what, err, start)
		}
	}
	const third = `column "y" has the label 2`
	for _, model := range []estimator.Model{&estimator.LinearClassifier{}, &estimator.BoostedTreesClassifier{}} {
		name, good := fmt.Sprintf("%T", model), labelled(0, 1, 1)
		e := train(t, open(model, t.TempDir()), good, 1)
		wantFault(name+" evaluates", errorOf(e.Evaluate(t.Context(), estimator.EvalSpec{Data: labelled(0, 1, 2)})), third)
		for steps, bad := range []batches{labelled(2, 1, 0), labelled(0, 1, 2)} {
			_, err := e.TrainAndEvaluate(t.Context(), estimator.TrainSpec{Data: good, MaxSteps: int64(steps) + 2}, estimator.EvalSpec{Data: bad})
			if err == nil || !strings.Contains(err.Error(), third) || strings.Contains(err.Error(), "Map") {
				t.Errorf("%s validates: %v", name, err)
			}
		}
		if _, isTrees := model.(*estimator.BoostedTreesClassifier); isTrees {
			other := data.FromColumns(column("z", []float32{1})).Batch(1)
			wantFault(name+" predicts", errorOf(e.Predict(t.Context(), other, estimator.PredictOptions{})), "the data has no column")
			continue
		}
		for _, bad := range []batches{labelled(2, 2, 2), labelled(0, 1, 2)} {
			wantFault(name+" trains", errorOf(e.Train(t.Context(), estimator.TrainSpec{Data: bad, MaxSteps: 9})), third)
		}
	}
}
