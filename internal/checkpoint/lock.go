package checkpoint

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/argali-ml/argali/internal/format/atomicfile"
)

const lockName = ".lock"

// Folder is a folder of checkpoints that this run alone writes.
type Folder struct {
	path string
	// made lists the folders that Claim has made, the innermost first.
	made []string
	lock *flock.Flock
	// Unlocked is set where the system or the file system has no locks.
	Unlocked bool
}

// Claim makes a folder, locks it, and removes what killed saves have left in it. The lock is the operating
// system's, so it ends with the process, however that ends.
func Claim(path string) (*Folder, error) {
	f := &Folder{path: filepath.Clean(path)}
	for folder := f.path; folder != filepath.Dir(folder) && isMissing(folder); folder = filepath.Dir(folder) {
		f.made = append(f.made, folder)
	}
	// A run that is just ending removes the file and the folder, which makes a lock on them worthless.
	const attempts = 5
	err := errGone
	for attempt := 0; attempt < attempts && errors.Is(err, fs.ErrNotExist); attempt++ {
		err = f.tryLock()
	}
	if err != nil {
		return nil, err
	}
	if !f.Unlocked {
		atomicfile.Sweep(f.path)
	}
	return f, nil
}

var errGone = fmt.Errorf("the lock's file is removed again and again: %w", fs.ErrNotExist)

func isMissing(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

func (f *Folder) tryLock() error {
	if err := os.MkdirAll(f.path, 0o777); err != nil {
		return err
	}
	// NFS grants an exclusive lock only on a file that is open for writing.
	f.lock = flock.New(filepath.Join(f.path, lockName), flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(0o666))
	switch locked, err := f.lock.TryLock(); {
	case errors.Is(err, errors.ErrUnsupported), errors.Is(err, syscall.ENOLCK):
		f.Unlocked = true
		return nil
	case err != nil:
		return fmt.Errorf("cannot lock %s: %w", f.path, err)
	case !locked:
		return fmt.Errorf("another run is writing %s; wait for it to end, or choose another folder", f.path)
	}
	held, heldErr := f.lock.Stat()
	named, namedErr := os.Stat(f.lock.Path())
	if heldErr != nil || namedErr != nil || !os.SameFile(held, named) {
		return errors.Join(errGone, f.lock.Unlock())
	}
	return nil
}

// Release ends the claim. If the folder is empty it goes, as do the empty ones that Claim made around it.
func (f *Folder) Release() {
	// Unix must remove the file while it is locked. Windows can only afterwards, and not while another has it open.
	err := os.Remove(f.lock.Path())
	_ = f.lock.Unlock()
	if err != nil {
		_ = os.Remove(f.lock.Path())
	}
	for _, folder := range append([]string{f.path}, f.made...) {
		if info, err := os.Lstat(folder); err == nil && info.IsDir() {
			_ = os.Remove(folder)
		}
	}
}
