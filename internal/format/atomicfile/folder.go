package atomicfile

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Files are the contents of a folder, by their slash-separated paths in it.
type Files map[string]func(io.Writer) error

// WriteFolder makes the folder at path appear with all its files, or not at all. It replaces a folder
// that is there only if mayGo has no objection to anything in it but folders. A symbolic link is followed.
//
// On Linux the two folders swap in one step. Elsewhere there is a moment with neither. Only a killed
// process leaves its temporary folder, .argali-*.tmp, beside the target.
func WriteFolder(path string, files Files, mayGo func(name string) error) error {
	if path == "" {
		return errors.New("cannot write a folder: the path is empty")
	}
	target, err := filepath.Abs(path)
	if err == nil {
		target, err = resolve(target)
	}
	if err != nil {
		return blame(path, err)
	}
	old, err := replaceable(target, mayGo)
	if err != nil {
		return blame(path, err)
	}
	temporary := filepath.Join(filepath.Dir(target), prefixFor(target)+rand.Text()+temporarySuffix)
	if err := os.Mkdir(temporary, 0o777); err != nil {
		return blame(path, err)
	}
	// This removes what was half written or, after the swap, the old folder.
	defer func() { _ = os.RemoveAll(temporary) }()
	for name, write := range files {
		file := filepath.Join(temporary, filepath.FromSlash(name))
		if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
			return blame(path, err)
		}
		if err := replace(filepath.Join(path, name), file, nil, write); err != nil {
			return err
		}
	}
	syncFolder(temporary)
	if old == nil {
		err = os.Rename(temporary, target)
	} else {
		_ = os.Chmod(temporary, old.Mode().Perm())
		err = swap(temporary, target)
	}
	syncFolder(filepath.Dir(target))
	return blame(path, err)
}

// replaceable describes the folder at target, if there is one.
func replaceable(target string, mayGo func(name string) error) (fs.FileInfo, error) {
	old, err := os.Stat(target)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case !old.IsDir():
		return nil, errors.New("is a file, not a folder")
	}
	return old, fs.WalkDir(os.DirFS(target), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		return mayGo(name)
	})
}

// swapInSteps exchanges two folders by way of a third name.
func swapInSteps(fresh, old string) error {
	aside := fresh + ".old"
	if err := os.Rename(old, aside); err != nil {
		return err
	}
	if err := os.Rename(fresh, old); err != nil {
		return errors.Join(err, os.Rename(aside, old))
	}
	return os.Rename(aside, fresh)
}
