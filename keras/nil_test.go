package keras_test

import (
	"context"
	"reflect"
	"slices"
	"testing"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/data/datasets"
	"github.com/argali-ml/argali/distribute"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/guard"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/lagrange"
	"github.com/argali-ml/argali/keras/pretrained"
	"github.com/argali-ml/argali/keras/tensorboard"
	"github.com/argali-ml/argali/ops"
	"github.com/argali-ml/argali/session"
)

func TestNoMethodPanicsOnNilOrZero(t *testing.T) {
	held := []any{
		&keras.Array{}, &keras.Variable{}, &keras.Model{}, &keras.FeatureSpace{}, &keras.Graph{}, &keras.Profile{},
		&keras.ArrayPredictor{}, &keras.Predictor[float32, float32]{}, &lagrange.Problem{}, &tensorboard.Writer{},
		&session.Graph{}, &session.Session{},
		keras.Tensor{}, keras.Target{}, data.Batch{}, data.Example{}, data.Dataset[data.Batch]{}, distribute.Strategy{},
	}
	for _, class := range codec.Classes[keras.Layer]() {
		if class.Package == "" { // other tests register layers that misbehave
			held = append(held, class.New())
		}
	}
	calledByArgali := []string{"Build", "Call", "InitialState"}
	for _, zero := range held {
		typ := reflect.TypeOf(zero)
		for method := range typ.Methods() {
			if slices.Contains(calledByArgali, method.Name) {
				continue
			}
			args, call := []reflect.Value(nil), method.Func.Call
			for in := range method.Type.Ins() {
				args = append(args, reflect.Zero(in))
			}
			if method.Type.IsVariadic() {
				call = method.Func.CallSlice
			}
			for kind, receiver := range map[string]reflect.Value{"nil": args[0], "zero": reflect.ValueOf(zero)} {
				args[0] = receiver
				if err := guard.Run(func() error { call(args); return nil }); err != nil {
					t.Errorf("%s of a %s %v: %v", method.Name, kind, typ, err)
				}
			}
		}
	}
}

func TestNilAndZeroArgumentsAreRefused(t *testing.T) {
	var noContext context.Context
	zero, folder := new(keras.Array), t.TempDir()
	g := session.NewGraph()
	x, scalar := g.Placeholder("x", keras.Float32), g.Variable(keras.Weight{Name: "s"})
	s := kit.Must(session.New(g, session.Config{}))
	rows := data.FromSlice([]data.Example{data.Example{}.With("x", zero)}).Prefetch(1)

	_, err := pretrained.Fetch(noContext, pretrained.Source{From: folder})
	kit.WantError(t, err, "nil context")
	_, _, err = datasets.MNIST(noContext, datasets.Options{Dir: folder})
	kit.WantError(t, err, "nil context")
	_, err = kit.Must(keras.NewPredictor[float32, float32](gain(1), keras.PredictorOptions{})).Predict(noContext, 1)
	kit.WantError(t, err, "nil context")
	_, err = s.Run(noContext, session.RunOptions{}, x)
	kit.WantError(t, err, "nil context")
	_, err = s.Run(t.Context(), session.RunOptions{Feeds: map[string]*keras.Array{"x": zero}}, x)
	kit.WantError(t, err, `"x"`, "NewArray did not make")
	kit.WantError(t, (*tensorboard.Writer)(nil).Scalar("loss", 0, 1), "writer is nil")
	kit.WantError(t, ops.Constant(zero).Err(), "NewArray did not make")
	kit.WantError(t, scalar.SetValue(zero), "s: ", "NewArray did not make")
	_, err = data.Collect(t.Context(), rows.Batch(1))
	kit.WantError(t, err, `"x" has no values`)
}
