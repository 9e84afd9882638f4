package estimator

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/argali-ml/argali/export"
	"github.com/argali-ml/argali/internal/checkpoint"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/format/atomicfile"
	"github.com/argali-ml/argali/internal/wiring"
	"github.com/argali-ml/argali/keras"
)

func init() {
	codec.Describe[Exporter]("exporter", nil)
	codec.MustRegister[Exporter](&LatestExporter{}, codec.Class{})
	codec.MustRegister[Exporter](&BestExporter{}, codec.Class{})
}

// Exporter writes SavedModels after evaluations, as ModelDir/export/NAME/STEP. TensorFlow Serving takes such a
// folder of versions, and serves the highest. It is a [LatestExporter] or a [BestExporter].
type Exporter interface{ exporter() exporter }

// LatestExporter exports after each evaluation.
type LatestExporter struct {
	// Name is that of its folder, "latest" by default.
	Name string `default:"latest"`
	// Keep is how many of the newest exports are kept, 5 by default.
	Keep int `default:"5" min:"1"`
	// SkipKerasFile is that of [export.SavedModelOptions]. [FromSavedModel] cannot open such an export.
	SkipKerasFile bool

	_ [0]func()
}

// BestExporter exports after an evaluation that beats those of all its exports, of earlier runs too. So its newest
// export is the best.
type BestExporter struct {
	// Name is that of its folder, "best" by default.
	Name string `default:"best"`
	// Monitor is one of the evaluation's logs, "loss" by default.
	Monitor string `default:"loss"`
	// Mode says which way is better. With "auto" the metric knows.
	Mode string `default:"auto" oneof:"auto min max"`
	// Keep and SkipKerasFile are those of [LatestExporter].
	Keep          int `default:"5" min:"1"`
	SkipKerasFile bool

	_ [0]func()
}

func (x *LatestExporter) exporter() exporter {
	x = codec.Filled(x)
	return exporter{name: x.Name, keep: x.Keep, skipKeras: x.SkipKerasFile}
}

func (x *BestExporter) exporter() exporter {
	x = codec.Filled(x)
	return exporter{name: x.Name, keep: x.Keep, skipKeras: x.SkipKerasFile, monitor: x.Monitor, mode: x.Mode}
}

// exporter remembers nothing. Each export holds its evaluation, so the folder knows the best.
type exporter struct {
	name, folder  string
	evaluation    string
	keep          int
	skipKeras     bool
	monitor, mode string // empty for the latest
}

// An export has these under extrasFolder, which TensorFlow leaves alone.
const (
	extrasFolder = "assets.extra"
	recordFile   = "estimator.json"
	evalFile     = "eval.keras"
	forestFile   = "model.trees"
)

type exportRecord struct {
	Format int `json:"format"`
	storedEvaluation
	// Evaluation is the name of the evaluation that the logs come from.
	Evaluation string `json:"evaluation,omitempty"`
	// Trainable is set if the export's .keras file holds all that training needs.
	Trainable bool `json:"trainable"`
}

func newExporters(modelDir string, spec EvalSpec) (exporters []exporter, err error) {
	for i, each := range spec.Exporters {
		if wiring.IsNil(each) {
			return nil, fmt.Errorf("exporter %d is nil", i+1)
		}
		if err := codec.Validate(each); err != nil {
			return nil, fmt.Errorf("exporter %d: %w", i+1, err)
		}
		x := each.exporter()
		if err := checkName("an exporter", x.name); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(exporters, func(other exporter) bool { return strings.EqualFold(other.name, x.name) }) {
			return nil, fmt.Errorf("two exporters are named %q; give each a name of its own", x.name)
		}
		if modelDir == "" {
			return nil, errNoFolder
		}
		x.folder, x.evaluation = filepath.Join(modelDir, "export", x.name), spec.Name
		if err := x.checkComparable(); err != nil {
			return nil, x.blame(err)
		}
		exporters = append(exporters, x)
	}
	return exporters, nil
}

func (x exporter) blame(err error) error { return fmt.Errorf("exporter %q: %w", x.name, err) }

func (x exporter) path(step int64) string {
	return filepath.Join(x.folder, strconv.FormatInt(step, 10))
}

// versions returns the steps of the exports, in order.
func (x exporter) versions() (steps []int64, err error) {
	entries, err := os.ReadDir(x.folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		step, notNumber := strconv.ParseInt(entry.Name(), 10, 64)
		if notNumber != nil {
			continue
		}
		// A folder that no exporter has made is never counted, and so never removed.
		if _, foreign := os.Stat(filepath.Join(x.path(step), extrasFolder, recordFile)); foreign == nil && filepath.Base(x.path(step)) == entry.Name() {
			steps = append(steps, step)
		}
	}
	slices.Sort(steps)
	return steps, err
}

func (x exporter) record(step int64) (record exportRecord, err error) {
	err = readRecord(filepath.Join(x.path(step), extrasFolder, recordFile), &record)
	return record, err
}

// checkComparable keeps the logs of other data from displacing the best export.
func (x exporter) checkComparable() error {
	if x.monitor == "" {
		return nil
	}
	// A folder or a record that cannot be read is reported when it is needed.
	versions, _ := x.versions()
	if len(versions) == 0 {
		return nil
	}
	newest := versions[len(versions)-1]
	if record, err := x.record(newest); err == nil && record.Format > 0 && record.Evaluation != x.evaluation {
		return fmt.Errorf("%s is the best of the evaluation named %q, and this one is named %q; give it an exporter with another name",
			x.path(newest), record.Evaluation, x.evaluation)
	}
	return nil
}

// sign returns 1 if a higher value of the monitor is better, and -1 if a lower one is.
func (x exporter) sign(s snapshot, logs keras.Logs) (float64, error) {
	if _, logged := logs[x.monitor]; !logged {
		return 0, fmt.Errorf("monitor: the evaluation has no log %q%s", x.monitor, codec.Suggest(x.monitor, slices.Sorted(maps.Keys(logs))))
	}
	higher, known := s.higherIsBetter(x.monitor)
	switch {
	case x.mode == "auto" && !known:
		return 0, fmt.Errorf("monitor: it is not known whether a higher %q is better; set mode to max or min", x.monitor)
	case x.mode == "max" || x.mode == "auto" && higher:
		return 1, nil
	}
	return -1, nil
}

// wants reports whether an evaluation is to be exported beside the given versions.
func (x exporter) wants(s snapshot, e Evaluation, versions []int64) (bool, error) {
	if x.monitor == "" {
		return true, nil
	}
	sign, err := x.sign(s, e.Logs)
	if err != nil || math.IsNaN(e.Logs[x.monitor]) {
		return false, err
	}
	for _, step := range versions {
		record, err := x.record(step)
		if err != nil {
			return false, err
		}
		if old, logged := record.Logs[x.monitor]; logged && sign*float64(old) >= sign*e.Logs[x.monitor] {
			return false, nil
		}
	}
	return true, nil
}

// errOvertaken says that an export would lie below another, and so not be served.
var errOvertaken = errors.New("it has an export of a later step")

// consider exports a snapshot if that is due, and then returns its folder. Only a caller that follows the
// training knows that later exports are of a run that was lost.
func (x exporter) consider(s snapshot, e Evaluation, followsTraining bool) (string, error) {
	claim, err := checkpoint.Claim(x.folder)
	if err != nil {
		return "", err
	}
	defer claim.Release()
	versions, err := x.versions()
	if err != nil {
		return "", err
	}
	if wanted, err := x.wants(s, e, versions); !wanted {
		return "", err
	}
	if !followsTraining && len(versions) > 0 && versions[len(versions)-1] > e.Step {
		return "", errOvertaken
	}
	// Versions come and go by renaming, so that a server never meets a part of one.
	staging := filepath.Join(x.folder, ".staging")
	if err := errors.Join(os.RemoveAll(staging), os.Mkdir(staging, 0o777)); err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(staging) }()
	retire := func(step int64) error { return os.Rename(x.path(step), filepath.Join(staging, fmt.Sprint(step))) }
	fresh := filepath.Join(staging, "new")
	if err := x.write(fresh, s, e); err != nil {
		return "", err
	}
	earlier, replaces := slices.BinarySearch(versions, e.Step)
	if replaces {
		if err := retire(e.Step); err != nil {
			return "", err
		}
	}
	if err := os.Rename(fresh, x.path(e.Step)); err != nil {
		return "", err
	}
	for i, step := range versions {
		// Later ones would be served in place of this.
		if step > e.Step || i < earlier-(x.keep-1) {
			err = errors.Join(err, retire(step))
		}
	}
	return x.path(e.Step), err
}

func (x exporter) write(folder string, s snapshot, e Evaluation) error {
	model, err := s.serving()
	if err != nil {
		return err
	}
	if err := export.SavedModel(model, folder, export.SavedModelOptions{SkipKerasFile: x.skipKeras}); err != nil {
		return err
	}
	files, record := map[string][]byte{}, exportRecord{Format: recordFormat, storedEvaluation: store(e), Evaluation: x.evaluation}
	if !x.skipKeras {
		if files, record.Trainable, err = s.extras(); err != nil {
			return err
		}
	}
	if files[recordFile], err = json.Marshal(record); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(folder, extrasFolder), 0o777); err != nil {
		return err
	}
	for name, contents := range files {
		if err := writeFile(filepath.Join(folder, extrasFolder, name), contents); err != nil {
			return err
		}
	}
	return nil
}

func writeFile(path string, contents []byte) error {
	return atomicfile.Write(path, func(w io.Writer) error {
		_, err := w.Write(contents)
		return err
	})
}

// rehearseExports finds what would make the exporters fail, and leaves nothing behind.
func rehearseExports(exporters []exporter, s snapshot, logs keras.Logs) error {
	tried := map[bool]bool{}
	for _, x := range exporters {
		err := atomicfile.CheckWritable(filepath.Join(x.folder, "export"))
		if err == nil && x.monitor != "" {
			_, err = x.sign(s, logs)
		}
		if err == nil && !tried[x.skipKeras] {
			tried[x.skipKeras], err = true, x.writeAndRemove(s)
		}
		if err != nil {
			return x.blame(err)
		}
	}
	return nil
}

func (x exporter) writeAndRemove(s snapshot) error {
	folder, err := os.MkdirTemp("", "argali-export-")
	if err != nil {
		return err
	}
	return errors.Join(x.write(filepath.Join(folder, "model"), s, Evaluation{}), os.RemoveAll(folder))
}
