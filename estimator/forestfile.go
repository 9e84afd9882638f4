package estimator

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/argali-ml/argali/estimator/internal/trees"
	"github.com/argali-ml/argali/internal/checkpoint"
)

// A file cannot hold enough rounds to need a tenth digit, so the names sort by step.
var forestName = regexp.MustCompile(`^checkpoint-\d{9}\.trees$`)

func forestPath(folder string, rounds int) string {
	return filepath.Join(folder, fmt.Sprintf("checkpoint-%09d.trees", rounds))
}

// forestFiles returns the paths of a folder's checkpoints of trees, the oldest first.
func forestFiles(folder string) (paths []string, err error) {
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if forestName.MatchString(entry.Name()) {
			paths = append(paths, filepath.Join(folder, entry.Name()))
		}
	}
	return paths, err
}

func readForest(path string) (*trees.Forest, error) {
	contents, err := readAtMost(path, trees.MaxFileSize)
	if err != nil {
		return nil, err
	}
	switch f, err := trees.Decode(contents); {
	case errors.Is(err, trees.ErrNewerFormat):
		return nil, fmt.Errorf("%s %w", path, err)
	case err != nil:
		return nil, &checkpoint.DamageError{Path: path, Err: err}
	default:
		return f, nil
	}
}

// newestForest returns the newest whole checkpoint of a folder, or nil, and the paths of the newer ones. It warns
// of those unless t is nil.
func newestForest(t *team, folder string) (_ *trees.Forest, damaged []string, _ error) {
	paths, err := forestFiles(folder)
	if err != nil {
		return nil, nil, err
	}
	if len(paths) == 0 {
		if c, broken, _ := checkpoint.Newest(folder); c != nil || broken != nil {
			return nil, nil, fmt.Errorf("%s holds a Keras model, not boosted trees", folder)
		}
		return nil, nil, nil
	}
	var first error
	for _, path := range slices.Backward(paths) {
		f, err := readForest(path)
		if errors.Is(err, fs.ErrNotExist) {
			// The writer may have pruned it since it was listed.
			if now, _ := forestFiles(folder); !slices.Equal(now, paths) {
				return newestForest(t, folder)
			}
		}
		if _, isDamaged := errors.AsType[*checkpoint.DamageError](err); !isDamaged {
			return f, damaged, err
		}
		if damaged = append(damaged, path); first == nil {
			first = err
		}
		if t != nil {
			t.printf("warning: %v", err)
		}
	}
	return nil, nil, fmt.Errorf("%w, and there is no whole checkpoint; to start afresh, remove %s", first, folder)
}

// warmForest reads the trees of a model folder, an export or a file.
func warmForest(t *team) (*trees.Forest, error) {
	from := t.WarmStart.From
	if info, err := os.Stat(from); err != nil || !info.IsDir() {
		return readForest(from)
	}
	if exported := filepath.Join(from, extrasFolder, forestFile); !isMissing(exported) {
		return readForest(exported)
	}
	f, _, err := newestForest(t, from)
	if f == nil && err == nil {
		err = fmt.Errorf("%s holds no boosted trees", from)
	}
	return f, err
}
