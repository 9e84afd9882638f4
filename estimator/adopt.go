package estimator

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/argali-ml/argali/internal/format/savedmodel"
	"github.com/argali-ml/argali/internal/wiring"
	"github.com/argali-ml/argali/keras"
)

// FromKeras is a compiled Keras model, whose weights training starts from. [New] copies it as
// [keras.Model.Save] would, after giving it the config's seed if there is one, and it is not changed afterwards. A
// model with a TrainStep, or with classes that are not registered, needs a [ModelFunc] instead.
func FromKeras(model *keras.Model) Model { return kerasModel{model} }

type kerasModel struct{ model *keras.Model }

func (k kerasModel) learner(c RunConfig) (learner, error) {
	switch {
	case len(k.model.OutputNames()) == 0:
		return nil, errors.New("FromKeras needs a model of NewSequential, NewModel or Load")
	case !backstage.IsCompiled(k.model):
		return nil, errors.New("FromKeras needs a model that is compiled")
	case backstage.HasTrainStep(k.model):
		return nil, errors.New("FromKeras cannot copy a TrainStep; build the model in a ModelFunc")
	}
	if c.Seed != nil {
		k.model.SetSeed(*c.Seed)
	}
	file, err := encode(k.model)
	if err != nil {
		return nil, fmt.Errorf("FromKeras cannot copy the model: %w", err)
	}
	return &functional{function: func(*Builder) (Spec, error) { return decode(file) }}, nil
}

func encode(model *keras.Model) ([]byte, error) {
	var file bytes.Buffer
	_, err := model.WriteTo(&file)
	return file.Bytes(), err
}

func decode(file []byte) (Spec, error) {
	model, err := keras.LoadFrom(bytes.NewReader(file), keras.LoadOptions{})
	return Spec{Model: model}, err
}

// FromSavedModel is an export of an [Exporter] or of export.SavedModel, as TensorFlow's SavedModelEstimator. It
// predicts and evaluates with the export's weights, for as long as ModelDir is not set or has no checkpoint.
// Training goes on from them, unless it needs code that no export holds: a [ModelFunc], or a second optimizer. Such
// a model takes the export as its [WarmStart].
func FromSavedModel(path string) Model { return savedModel(wiring.ExpandHome(path)) }

type savedModel string

func (s savedModel) learner(c RunConfig) (learner, error) {
	folder := string(s)
	if _, err := os.Stat(filepath.Join(folder, savedmodel.GraphFile)); err != nil {
		return nil, fmt.Errorf("%s is no SavedModel, as the numbered folders of an exporter are: %w", folder, err)
	}
	if c.WarmStart.From != "" {
		return nil, errors.New("FromSavedModel starts from its export, so it takes no warm start")
	}
	record := exportRecord{Trainable: true}
	if err := readRecord(filepath.Join(folder, extrasFolder, recordFile), &record); err != nil {
		return nil, err
	}
	predicting, err := reencode(folder)
	if err != nil {
		return nil, err
	}
	if grown, err := readForest(filepath.Join(folder, extrasFolder, forestFile)); !errors.Is(err, fs.ErrNotExist) {
		return exportedForest{grown}, err
	}
	f, evaluating := &functional{standalone: true}, predicting
	if !record.Trainable {
		f.untrainable = fmt.Errorf("%s does not hold how it was trained; give it to the model that it came from as a warm start", folder)
	}
	if path := filepath.Join(folder, extrasFolder, evalFile); !isMissing(path) {
		f.differs = true
		if evaluating, err = reencode(path); err != nil {
			return nil, err
		}
	}
	f.function = func(b *Builder) (Spec, error) {
		if b.Mode == ModeEval {
			return decode(evaluating)
		}
		return decode(predicting)
	}
	if spec, err := decode(evaluating); err == nil && !backstage.IsCompiled(spec.Model) {
		f.differs = true // so that predicting does not ask for a loss
	}
	return f, nil
}

func isMissing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// reencode keeps a model in memory, since an exporter may remove its folder.
func reencode(path string) ([]byte, error) {
	model, err := keras.Load(path, keras.LoadOptions{})
	if err != nil {
		return nil, err
	}
	return encode(model)
}
