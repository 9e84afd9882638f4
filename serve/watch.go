package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/argali-ml/argali/internal/checkpoint"
	"github.com/argali-ml/argali/internal/format/savedmodel"
	"github.com/argali-ml/argali/keras"
)

const (
	pollInterval = time.Second
	// retryPolls is how often a model that cannot be served is tried again, though it looks the same.
	retryPolls = 30
)

// Open returns a handler for the model at a path, and until ctx ends looks every second whether that has
// been replaced. A replacement that cannot be loaded is logged, and the old model stays.
//
// The path is anything that [keras.Load] takes, or a run's output folder, which stands for its model.keras. Either is
// version 1. It may also be a folder of SavedModels or output folders with numbers for names, of which the highest is
// served as that version. If at the start that one cannot be, it is logged, and the next lower is tried.
func Open(ctx context.Context, path string, options Options) (*Handler, error) {
	if ctx == nil {
		return nil, errors.New("got a nil context")
	}
	if whole, err := filepath.Abs(path); err == nil && options.Name == "" {
		options.Name = strings.TrimSuffix(filepath.Base(whole), ".keras")
	}
	h, err := newHandler(options)
	if err != nil {
		return nil, err
	}
	versions := look(path)
	w := &watcher{Handler: h, path: path, seen: versions[0]}
	if err := h.loadFirst(versions); err != nil {
		return nil, err
	}
	go func() {
		ticker := time.NewTicker(pollInterval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				w.poll()
			case <-ctx.Done():
				return
			}
		}
	}()
	return h, nil
}

// sighting is what a path stood for at one time.
type sighting struct {
	path   string
	number int64
	file   fs.FileInfo // nil if there was none
}

// look returns the versions at a path, the highest first. There is always one: loading reports what is wrong.
func look(path string) (versions []sighting) {
	if isFolder(path) && checkpoint.ModelAt(path) == path {
		entries, _ := os.ReadDir(path)
		for _, entry := range entries {
			number, err := strconv.ParseUint(entry.Name(), 10, 63)
			if inside := filepath.Join(path, entry.Name()); err == nil && isFolder(inside) {
				versions = append(versions, sight(inside, int64(number)))
			}
		}
	}
	if versions == nil {
		return []sighting{sight(path, 1)}
	}
	slices.SortStableFunc(versions, func(a, b sighting) int { return cmp.Compare(b.number, a.number) })
	return versions
}

func sight(path string, number int64) sighting {
	path = checkpoint.ModelAt(path)
	inside, _ := os.Stat(filepath.Join(path, savedmodel.KerasFile))
	itself, _ := os.Stat(path)
	return sighting{path, number, cmp.Or(inside, itself)}
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func (s sighting) same(other sighting) bool {
	if s.path != other.path || s.file == nil || other.file == nil {
		return s.path == other.path && s.file == nil && other.file == nil
	}
	a, b := s.file, other.file
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime()) && a.Mode() == b.Mode()
}

func (h *Handler) load(s sighting) error {
	model, err := keras.Load(s.path, keras.LoadOptions{SkipCompile: true})
	if err != nil {
		return err
	}
	if err := h.install(model, s.number); err != nil {
		return fmt.Errorf("%s: %w", s.path, err)
	}
	return nil
}

// loadFirst loads the first version that can be served. If none can, the error says why for each.
func (h *Handler) loadFirst(versions []sighting) error {
	var failures []error
	for _, s := range versions {
		if err := h.load(s); err != nil {
			failures = append(failures, err)
			continue
		}
		h.stale.Store(failures != nil)
		for _, err := range failures {
			h.options.Logger.Error("passed over a higher version, since it cannot be served", "model", h.options.Name, "version", s.number, "error", err)
		}
		return nil
	}
	return errors.Join(failures...)
}

type watcher struct {
	*Handler
	path string
	seen sighting
	// doubted is set if what was seen has failed once.
	doubted bool
	polls   int
}

// poll loads the model if it has changed. A file that fails may be half-written, so it is reported only
// if it fails again unchanged. The checksums in a file keep a mixture of two from loading. Later tries
// are silent; they find the rest of a SavedModel that was still being copied, or the end of a failing read.
func (w *watcher) poll() {
	now := look(w.path)[0]
	changed := !now.same(w.seen)
	w.polls++
	if retry := w.stale.Load() && w.polls%retryPolls == 0; !changed && !w.doubted && !retry {
		return
	}
	err, confirms := w.load(now), w.doubted && !changed
	w.seen, w.doubted = now, err != nil && changed
	if log := w.options.Logger; err == nil {
		log.Info("reloaded the model", "model", w.options.Name, "path", now.path, "version", now.number)
	} else if confirms {
		w.stale.Store(true)
		log.Error("kept the old model, since the new one cannot be served", "model", w.options.Name, "error", err)
	}
}
