package estimator

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/argali-ml/argali/initializers"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/optimizers"
)

func init() {
	codec.Describe[Model]("canned estimator", nil)
	for _, prototype := range []Model{
		&LinearClassifier{}, &LinearRegressor{}, &DNNClassifier{}, &DNNRegressor{},
		&WideAndDeepClassifier{}, &WideAndDeepRegressor{}, &BoostedTreesClassifier{}, &BoostedTreesRegressor{},
	} {
		codec.MustRegister(prototype, codec.Class{})
	}
}

// LinearClassifier is logistic regression over the columns of a table.
//
// Every canned classifier finds its classes in the training data's target, which is text, bools or numbers from 0.
// Its output is "probabilities": one for each class, or of two classes that of the second.
type LinearClassifier struct {
	// Features says what is done with the columns. The zero value takes all.
	Features keras.FeatureSpace
	// Optimizer is Ftrl at a rate of 0.2 by default, whose L1 penalty gives sparse weights.
	Optimizer keras.Optimizer

	_ struct{}
}

// LinearRegressor is linear regression, with the arguments of [LinearClassifier].
//
// Every canned regressor minimizes the squared error, and its output is "predictions". Except for boosted trees,
// the loss is divided by the variance of the training targets, so that one learning rate suits any unit.
type LinearRegressor LinearClassifier

// DNNClassifier is a stack of dense layers over the columns of a table.
type DNNClassifier struct {
	// Features says what is done with the columns. The zero value takes all.
	Features keras.FeatureSpace
	// HiddenUnits has the width of each layer.
	HiddenUnits []int                 `required:"true" list:"true" min:"1"`
	Activation  layers.ActivationName `default:"relu"`
	// Dropout is the rate after each layer.
	Dropout float64 `min:"0" below:"1"`
	// BatchNorm adds a BatchNormalization after each layer, which several devices synchronize.
	BatchNorm bool
	// Optimizer is Adagrad at a rate of 0.05 by default.
	Optimizer keras.Optimizer

	_ struct{}
}

// DNNRegressor has the arguments of [DNNClassifier].
type DNNRegressor DNNClassifier

// WideAndDeepClassifier adds the scores of a linear model, which memorizes crosses of features, to those of a
// stack of dense layers, which generalizes (Cheng et al., 2016). Each part has its own optimizer.
type WideAndDeepClassifier struct {
	// Wide and Deep are the features of the two parts. The zero value takes all columns.
	Wide, Deep keras.FeatureSpace
	// The arguments of the deep part are those of [DNNClassifier].
	HiddenUnits []int                 `required:"true" list:"true" min:"1"`
	Activation  layers.ActivationName `default:"relu"`
	Dropout     float64               `min:"0" below:"1"`
	BatchNorm   bool
	// The default optimizers are those of [LinearClassifier] and [DNNClassifier]. The wide one cannot be changed
	// once training has begun.
	WideOptimizer, DeepOptimizer keras.Optimizer

	_ struct{}
}

// WideAndDeepRegressor has the arguments of [WideAndDeepClassifier].
type WideAndDeepRegressor WideAndDeepClassifier

func (m *LinearClassifier) learner(RunConfig) (learner, error) {
	return canned{task: classification, wide: new(*m)}.learner()
}

func (m *LinearRegressor) learner(RunConfig) (learner, error) {
	return canned{task: regression, wide: new(LinearClassifier(*m))}.learner()
}

func (m *DNNClassifier) learner(RunConfig) (learner, error) {
	return canned{task: classification, deep: new(*m)}.learner()
}

func (m *DNNRegressor) learner(RunConfig) (learner, error) {
	return canned{task: regression, deep: new(DNNClassifier(*m))}.learner()
}

func (m *WideAndDeepClassifier) learner(RunConfig) (learner, error) {
	return m.parts(classification).learner()
}

func (m *WideAndDeepRegressor) learner(RunConfig) (learner, error) {
	return (*WideAndDeepClassifier)(m).parts(regression).learner()
}

func (m *WideAndDeepClassifier) parts(of task) canned {
	deep := &DNNClassifier{Features: m.Deep, Optimizer: m.DeepOptimizer}
	codec.CopyFields(deep, m)
	return canned{task: of, wide: &LinearClassifier{Features: m.Wide, Optimizer: m.WideOptimizer}, deep: deep}
}

// canned is a model of one part or of both. The layers of a part have the same names either way, so that it can
// warm-start the other.
type canned struct {
	task task
	wide *LinearClassifier
	deep *DNNClassifier
}

func (c canned) learner() (learner, error) {
	if c.deep != nil && len(c.deep.HiddenUnits) == 0 {
		return nil, errors.New("hidden_units needs the width of at least one layer")
	}
	return &functional{function: c.build}, nil
}

func (c canned) build(b *Builder) (Spec, error) {
	h, err := b.head(c.task)
	if err != nil {
		return Spec{}, err
	}
	b.names = layerNames{h.output(), "wide_features", "deep_features", "linear", "logits", "wide_and_deep"}
	for i := 0; c.deep != nil && i < len(c.deep.HiddenUnits); i++ {
		b.names = append(b.names, hiddenName(i), hiddenName(i)+"_dropout", hiddenName(i)+"_batch_norm")
	}
	var scores keras.Tensors
	var wideOptimizer keras.Optimizer
	var o keras.CompileOptions
	linear := &layers.Dense{Name: "linear", Units: h.Units, KernelInitializer: &initializers.Zeros{}}
	if c.wide != nil {
		x, err := b.features("wide_features", c.wide.Features)
		if err != nil {
			return Spec{}, err
		}
		wideOptimizer = cmp.Or[keras.Optimizer](c.wide.Optimizer, &optimizers.Ftrl{LearningRate: 0.2})
		scores, o.Optimizer = append(scores, x.Apply(linear)), wideOptimizer
	}
	if c.deep != nil {
		x, err := b.features("deep_features", c.deep.Features)
		if err != nil {
			return Spec{}, err
		}
		scores = append(scores, c.deep.scores(x, h.Units))
		o.Optimizer = cmp.Or[keras.Optimizer](c.deep.Optimizer, &optimizers.Adagrad{LearningRate: 0.05})
	}
	var model *keras.Model
	if len(scores) == 2 {
		if err := fixOptimizer(b, wideOptimizer); err != nil {
			return Spec{}, err
		}
		scores = keras.Tensors{keras.Apply(&layers.Add{Name: "wide_and_deep"}, scores)}
		o.TrainStep = func(s *keras.Step) error {
			wide := keras.TrainableWeightsOf(linear)
			deep := slices.DeleteFunc(keras.TrainableWeightsOf(model), func(v *keras.Variable) bool { return slices.Contains(wide, v) })
			gradients := s.Gradients(s.Loss(s.Forward()), slices.Concat(wide, deep))
			if wideOptimizer == o.Optimizer {
				return s.ApplyGradients(nil, gradients, slices.Concat(wide, deep))
			}
			return cmp.Or(s.ApplyGradients(wideOptimizer, gradients[:len(wide)], wide), s.ApplyGradients(nil, gradients[len(wide):], deep))
		}
	}
	if err := scores[0].Err(); err != nil {
		return Spec{}, err
	}
	model, err = h.model(b.Inputs(), scores[0], o)
	return Spec{Model: model}, err
}

// fixOptimizer refuses a change to the second optimizer, which its state in the checkpoint would undo.
func fixOptimizer(b *Builder, optimizer keras.Optimizer) error {
	if b.Mode != ModeTrain {
		return nil
	}
	// One whose class is not registered cannot be compared.
	config, _ := new(codec.Encoder).Object(optimizer)
	_, err := settle(b, "optimizer of the wide part", string(config.JSON()))
	return err
}

func hiddenName(layer int) string { return fmt.Sprint("hidden_", layer) }

func (m *DNNClassifier) scores(x keras.Tensor, units int) keras.Tensor {
	for i, width := range m.HiddenUnits {
		name := hiddenName(i)
		x = x.Apply(&layers.Dense{Name: name, Units: width, Activation: codec.Filled(m).Activation})
		if m.Dropout > 0 {
			x = x.Apply(&layers.Dropout{Name: name + "_dropout", Rate: m.Dropout})
		}
		if m.BatchNorm {
			x = x.Apply(&layers.BatchNormalization{Name: name + "_batch_norm", Synchronized: true})
		}
	}
	return x.Apply(&layers.Dense{Name: "logits", Units: units})
}
