package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/argali-ml/argali/internal/format/atomicfile"
)

// The suffixes that a checkpoint gets when it is set aside.
const (
	Damaged    = ".damaged"
	Superseded = ".superseded"
)

var fileName = regexp.MustCompile(`^checkpoint-(\d{1,18})\.keras(\` + Damaged + `|\` + Superseded + `)?$`)

// list returns the paths of a folder's checkpoints, the oldest first, and of those that were set aside.
func list(folder string) (paths, aside []string, err error) {
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	}
	steps := map[string]int64{}
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		switch parts := fileName.FindStringSubmatch(entry.Name()); {
		case parts == nil:
		case parts[2] != "":
			aside = append(aside, path)
		default:
			paths = append(paths, path)
			steps[path], _ = strconv.ParseInt(parts[1], 10, 64)
		}
	}
	slices.SortStableFunc(paths, func(a, b string) int { return cmp.Compare(steps[a], steps[b]) })
	return paths, aside, err
}

// Newest returns the newest whole checkpoint of a folder, or nil, and what is wrong with each newer one.
// It takes no lock, so it may follow a folder that a Fit is writing.
func Newest(folder string) (*Checkpoint, []*DamageError, error) {
	var earlier []string
	for {
		paths, _, err := list(folder)
		if err != nil {
			return nil, nil, err
		}
		c, damaged, err := newestOf(paths)
		// The writer may have pruned a file since it was listed.
		if !errors.Is(err, fs.ErrNotExist) || slices.Equal(paths, earlier) {
			return c, damaged, err
		}
		earlier = paths
	}
}

func newestOf(paths []string) (_ *Checkpoint, damaged []*DamageError, _ error) {
	for _, path := range slices.Backward(paths) {
		contents, err := os.ReadFile(path)
		if err != nil {
			return nil, damaged, err
		}
		c, err := Decode(path, contents)
		damage, isDamaged := errors.AsType[*DamageError](err)
		if !isDamaged {
			return c, damaged, err
		}
		damaged = append(damaged, damage)
	}
	return nil, damaged, nil
}

// SetAside renames a checkpoint, so that it is neither read nor counted.
func SetAside(path, suffix string) error { return os.Rename(path, path+suffix) }

// Supersede sets all checkpoints aside, for a run that starts afresh. The newest goes last.
func (f *Folder) Supersede() error {
	paths, _, err := list(f.path)
	for _, path := range paths {
		if err == nil {
			err = SetAside(path, Superseded)
		}
	}
	return err
}

// Save stores what write produces as the checkpoint of a step, and returns its path. Only when that is
// on the disk are all but the newest keep removed, or with 0 none.
func (f *Folder) Save(step int64, keep int, write func(io.Writer) error) (string, error) {
	path := filepath.Join(f.path, fmt.Sprintf("checkpoint-%09d.keras", step))
	if err := atomicfile.Write(path, write); err != nil {
		return "", err
	}
	if keep > 0 {
		// A file that cannot go now, as while a reader has it open on Windows, goes after a later save.
		paths, _, _ := list(f.path)
		for _, old := range paths[:max(len(paths)-keep, 0)] {
			_ = os.Remove(old)
		}
	}
	return path, nil
}

// Clear removes the checkpoints and no other file. The newest goes last, in case the process is killed.
func (f *Folder) Clear() error {
	paths, aside, err := list(f.path)
	for _, path := range slices.Concat(aside, paths) {
		if err == nil {
			err = os.Remove(path)
		}
	}
	return err
}
