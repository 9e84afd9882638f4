package serve

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/argali-ml/argali/internal/format/savedmodel"
	"github.com/argali-ml/argali/keras"
)

const pollInterval = time.Second

// Open returns a handler for the model at a path, and until ctx ends looks every second whether that has
// been replaced. A replacement that cannot be loaded is logged, and the old model stays.
//
// The path is anything that [keras.Load] takes, which is version 1, or a folder of SavedModels from package
// export with numbers for names, of which the highest is served as that version.
func Open(ctx context.Context, path string, options Options) (*Handler, error) {
	if whole, err := filepath.Abs(path); err == nil && options.Name == "" {
		options.Name = strings.TrimSuffix(filepath.Base(whole), ".keras")
	}
	h, err := newHandler(options)
	if err != nil {
		return nil, err
	}
	w := &watcher{Handler: h, path: path, seen: look(path)}
	if err := h.load(w.seen); err != nil {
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

func look(path string) sighting {
	s, highest := sighting{path: path, number: 1}, int64(-1)
	if isFolder(path) {
		entries, _ := os.ReadDir(path) // loading reports what is wrong
		for _, entry := range entries {
			number, err := strconv.ParseUint(entry.Name(), 10, 63)
			if inside := filepath.Join(path, entry.Name()); err == nil && int64(number) > highest && isFolder(inside) {
				s.path, s.number, highest = inside, int64(number), int64(number)
			}
		}
	}
	inside, _ := os.Stat(filepath.Join(s.path, savedmodel.KerasFile))
	itself, _ := os.Stat(s.path)
	s.file = cmp.Or(inside, itself)
	return s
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

type watcher struct {
	*Handler
	path string
	seen sighting
	// doubted is set if what was seen has failed once.
	doubted bool
}

// poll loads the model if it has changed. A file that fails may be half-written, so it is reported only
// if it fails again unchanged. The checksums in a file keep a mixture of two from loading.
func (w *watcher) poll() {
	now := look(w.path)
	changed := !now.same(w.seen)
	if !changed && !w.doubted {
		return
	}
	err := w.load(now)
	w.seen, w.doubted = now, err != nil && changed
	if log := w.options.Logger; err == nil {
		log.Info("reloaded the model", "model", w.options.Name, "path", now.path, "version", now.number)
	} else if !changed {
		w.stale.Store(true)
		log.Error("kept the old model, since the new one cannot be served", "model", w.options.Name, "error", err)
	}
}
