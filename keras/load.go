package keras

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/format/hdf5"
	"github.com/argali-ml/argali/internal/guard"
)

// LoadOptions adjust [Load].
type LoadOptions struct {
	// FS is where the file is, such as an embed.FS. The default is the operating system's.
	FS fs.FS
	// Replacements stand in for classes of the file, by class name ("Scale") or registered name
	// ("Custom>Scale"). Each returns a pointer to a new struct, a layer, loss or the like, whose fields
	// are then filled from the file. The class need not be registered, and may be a built-in one.
	Replacements map[string]func() any
	// SkipCompile leaves out the loss, the metrics and the optimizer, which predicting does not need.
	SkipCompile bool

	_ struct{}
}

// Load opens a .keras file of [Model.Save] or of Keras 3. The model comes back compiled if it was, and
// training goes on where it stopped. A checkpoint is such a file, and a folder of them stands for its newest.
//
// Nothing in a file is ever executed. If it holds anything that is not supported, the error lists all of it.
func Load(path string, o LoadOptions) (*Model, error) {
	var m *Model
	err := guard.Run(func() error {
		contents, err := readModelFile(o.FS, path)
		if err == nil {
			m, err = loadModel(path, contents, o)
		}
		return err
	})
	if err != nil {
		return nil, &fileError{path, err}
	}
	return m, nil
}

func loadModel(path string, contents []byte, options LoadOptions) (*Model, error) {
	if bytes.HasPrefix(contents, hdf5Magic) {
		if root, err := hdf5.Decode(contents); err == nil && !isLegacyHDF5(root) && root.Group("layers") != nil {
			return nil, errors.New("holds only weights; build the model and give the file to LoadWeights")
		}
		return nil, errLegacyHDF5
	}
	a, err := openArchive(contents)
	if err != nil {
		return nil, err
	}
	progress, err := parseProgress(a.metadata.At(progressKey))
	if err != nil {
		return nil, err
	}
	envelope, err := a.json(configMember)
	if err != nil {
		return nil, err
	}
	if why, unsaved := envelope.Get(unsavedKey); unsaved {
		return nil, fmt.Errorf("is a checkpoint without layers (%.200s); build the model and give the file to LoadWeights", why.Text)
	}
	r := newConfigReader(options.Replacements)
	r.budget.Weights = a.weightElements()
	m, err := r.compiledModel(envelope, options.SkipCompile, a.strayAssets(isVocabulary))
	if err != nil {
		return nil, err
	}
	root, err := a.weights()
	if err != nil {
		return nil, err
	}
	fromKeras := progress.Format == 0
	weights := matchWeights(m, root, a, r.classes)
	if m.compiled != nil {
		weights.matchOptimizer(m, path, fromKeras)
	}
	if err := cmp.Or(weights.commit(), m.loadTargets(a)); err != nil {
		return nil, err
	}
	if fromKeras && m.compiled != nil {
		if progress.Steps, err = m.compiled.optimizer.Iterations(); err != nil {
			return nil, err
		} else if progress.Steps < 0 {
			return nil, fmt.Errorf("its %s is damaged: the optimizer has taken %d steps", weightsMember, progress.Steps)
		}
	}
	m.seed, m.steps, m.epochs, m.Metadata = progress.Seed, progress.Steps, progress.Epochs, progress.Metadata
	m.addressWeights()
	return m, nil
}

// parseProgress returns zeros for a file of Keras's own.
func parseProgress(v codec.Value) (savedProgress, error) {
	var progress savedProgress
	if v.Kind == codec.Null {
		return progress, nil
	}
	if format, _ := v.At("format").Int(); format > formatVersion {
		return progress, fmt.Errorf("was saved by a newer Argali, in format %d, but this one reads up to format %d; upgrade it", format, formatVersion)
	}
	if new(codec.Decoder).Decode(v, &progress) != nil || progress.Format < 1 || progress.Steps < 0 || progress.Epochs < 0 {
		return progress, fmt.Errorf("its %s is damaged: %q must hold a format, a seed, and counts of steps and epochs", metadataMember, progressKey)
	}
	return progress, nil
}

// compiledModel decodes config.json. Its error also lists the given other problems of the file.
func (r *configReader) compiledModel(envelope codec.Value, skipCompile bool, others error) (*Model, error) {
	if err := checkModelClass(envelope); err != nil {
		return nil, err
	}
	m, modelErr := r.document(envelope)
	var options CompileOptions
	var compileErr error
	compile := envelope.At("compile_config")
	compiled := !skipCompile && len(compile.Fields) > 0
	if compiled {
		if compileErr = newConfigReader(nil).admit(compile, max(1, len(m.OutputNames()))); compileErr == nil {
			compileErr = r.decoder.Decode(compile, &options)
		}
	}
	if compiled && modelErr == nil && compileErr == nil {
		compileErr = m.Compile(options)
	}
	var advice []string
	if (modelErr != nil || compileErr != nil) && r.budget.Err == nil {
		advice = append(advice, "a class that is missing here can be supplied with keras.Register or LoadOptions.Replacements")
	}
	if compileErr != nil {
		advice = append(advice, "LoadOptions.SkipCompile leaves out the loss, the metrics and the optimizer")
	}
	if err := errors.Join(modelErr, eachProblem(compileErr, "compile"), others); err != nil {
		return nil, &advisedError{err, advice}
	}
	return m, nil
}

// LoadWeights fills the variables from a .weights.h5 or a .keras file of a model with the same layers.
// As in Keras, they are matched by the layers' classes and order, not by name. Unless all match,
// nothing changes. A .keras file also brings the vocabularies that its layers were adapted to.
//
// If the model is compiled and the file has the state of such an optimizer, that is loaded too, with
// its learning rate. To start a new optimizer from the weights, compile after loading them.
func (m *Model) LoadWeights(path string) error {
	err := m.whileIntact(func() error {
		root, a, err := readWeights(path)
		if err != nil {
			return err
		}
		weights := matchWeights(m, root, a, nil)
		if m.compiled != nil {
			s, fits, err := weights.optimizerShelf(m)
			if err != nil {
				return err
			}
			// Another class of optimizer may have as many variables. Early releases of Keras 3 saved no name.
			if own := m.optimizerName(); fits && cmp.Or(root.Group(optimizerGroup).Attributes["name"], own) == own {
				weights.match(s)
			}
		}
		return weights.commit()
	})
	if err != nil {
		return &fileError{path, err}
	}
	return nil
}

// readWeights returns a nil archive for a file of weights alone.
func readWeights(path string) (*hdf5.Group, *archive, error) {
	contents, err := readModelFile(nil, path)
	if err != nil {
		return nil, nil, err
	}
	if bytes.HasPrefix(contents, zipMagic) {
		a, err := openArchive(contents)
		if err != nil {
			return nil, nil, err
		}
		if _, err := parseProgress(a.metadata.At(progressKey)); err != nil {
			return nil, nil, err
		}
		root, err := a.weights()
		return root, a, err
	}
	root, err := hdf5.Decode(contents)
	if err == nil && isLegacyHDF5(root) {
		return nil, nil, errLegacyHDF5
	}
	return root, nil, err
}

// advisedError is a list of problems, and what the caller can do about them.
type advisedError struct {
	error
	advice []string
}

func (e *advisedError) Unwrap() error { return e.error }

// fileError is all that is wrong with a file: one line for one problem, or else a list.
type fileError struct {
	path string
	err  error
}

func (e *fileError) Unwrap() error { return e.err }

func (e *fileError) Error() string {
	const mostListed = 200
	err, advice := e.err, []string(nil)
	if advised, ok := errors.AsType[*advisedError](err); ok {
		err, advice = advised.error, advised.advice
	}
	var lines []string
	problems := problemsOf(err)
	for i, problem := range problems {
		if len(lines) == mostListed {
			lines = append(lines, fmt.Sprintf("and %d more", len(problems)-i))
			break
		}
		if !slices.Contains(lines, problem.Error()) {
			lines = append(lines, problem.Error())
		}
	}
	if len(lines) == 1 {
		return e.path + ": " + strings.Join(append(lines, advice...), "; ")
	}
	list := fmt.Sprintf("%s cannot be loaded:\n  %s", e.path, strings.Join(lines, "\n  "))
	return strings.Join(append([]string{list}, advice...), "\n")
}
