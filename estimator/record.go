package estimator

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/argali-ml/argali/internal/checkpoint"
	"github.com/argali-ml/argali/internal/format/atomicfile"
	"github.com/argali-ml/argali/keras"
)

// recordFormat is the version of the JSON files in a model folder and in an export.
const recordFormat = 1

// storedEvaluation is an Evaluation in such a file.
type storedEvaluation struct {
	Step int64                        `json:"step"`
	Logs map[string]checkpoint.Number `json:"logs"`
}

func store(e Evaluation) storedEvaluation {
	stored := storedEvaluation{Step: e.Step, Logs: map[string]checkpoint.Number{}}
	for name, value := range e.Logs {
		stored.Logs[name] = checkpoint.Number(value)
	}
	return stored
}

type storedHistory struct {
	Format      int                `json:"format"`
	Evaluations []storedEvaluation `json:"evaluations"`
}

// readRecord decodes one of these files. It leaves into as it is if there is none.
func readRecord(path string, into any) error {
	const mostBytes = 64 << 20
	contents, err := readAtMost(path, mostBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var version struct {
		Format int `json:"format"`
	}
	switch err := json.Unmarshal(contents, &version); {
	case err != nil:
		return fmt.Errorf("%s is damaged: %w", path, err)
	case version.Format < 1:
		return fmt.Errorf("%s is damaged: it names no format", path)
	case version.Format > recordFormat:
		return fmt.Errorf("%s was saved by a newer Argali, in format %d, but this one reads up to format %d; upgrade it", path, version.Format, recordFormat)
	}
	if err := json.Unmarshal(contents, into); err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	return nil
}

func readAtMost(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	contents, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(contents)) > limit {
		return nil, fmt.Errorf("%s has more than the %d bytes that are allowed", path, limit)
	}
	return contents, err
}

func readHistory(path string) (history []Evaluation, err error) {
	var stored storedHistory
	if err := readRecord(path, &stored); err != nil {
		return nil, err
	}
	for _, e := range stored.Evaluations {
		logs := keras.Logs{}
		for name, value := range e.Logs {
			logs[name] = float64(value)
		}
		history = append(history, Evaluation{Step: e.Step, Logs: logs})
	}
	return history, nil
}

func writeHistory(path string, history []Evaluation) error {
	stored := storedHistory{Format: recordFormat}
	for _, e := range history {
		stored.Evaluations = append(stored.Evaluations, store(e))
	}
	return atomicfile.Write(path, func(w io.Writer) error { return json.NewEncoder(w).Encode(stored) })
}
