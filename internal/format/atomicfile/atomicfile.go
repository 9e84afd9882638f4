// Package atomicfile replaces files so that a reader, a crash or a full disk
// meets the old contents or the new, never a part of either.
package atomicfile

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const (
	bufferSize = 256 << 10
	maxLinks   = 255
)

var errNoFolder = fmt.Errorf("its folder must be made first: %w", syscall.ENOENT)

// Write creates or replaces the file at path with what write produces. If write
// fails or panics, or the bytes cannot be stored, the old file stays as it was.
// An error of write's own is returned unchanged; any other names path.
//
// An existing file keeps its permissions, and a symbolic link is followed. A
// pipe, a device or an open descriptor such as /dev/stdout cannot be replaced
// and is written directly.
//
// Only a killed process leaves its temporary file, .argali-*.tmp, beside the target. See [Sweep].
func Write(path string, write func(io.Writer) error) error {
	if path == "" {
		return errors.New("cannot write a file: the path is empty")
	}
	old, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return blame(path, err)
	case old.IsDir():
		return blame(path, errors.New("is a folder, not a file"))
	case !old.Mode().IsRegular():
		return writeDirectly(path, write)
	}
	target, err := resolve(path)
	if err != nil {
		return blame(path, err)
	}
	if isDescriptor(target) {
		return writeDirectly(path, write)
	}
	return replace(path, target, old, write)
}

// resolve follows symbolic links to the file itself, which need not exist yet.
func resolve(path string) (string, error) {
	for range maxLinks {
		// Paths stay uncleaned until their links are resolved: "link/.." is not ".".
		folder, name := filepath.Split(path)
		folder, err := filepath.EvalSymlinks(folder + ".")
		if errors.Is(err, fs.ErrNotExist) {
			return "", errNoFolder
		} else if err != nil {
			return "", err
		}
		path = filepath.Join(folder, name)
		link, isLink := readLink(path)
		if !isLink || isDescriptor(path) {
			return path, nil
		}
		if path = link; !filepath.IsAbs(link) {
			path = folder + string(filepath.Separator) + link
		}
	}
	return "", errors.New("too many levels of symbolic links")
}

func readLink(path string) (string, bool) {
	link, err := os.Readlink(path)
	return link, err == nil
}

// isDescriptor recognizes where /dev/stdout leads. Renaming over the file behind
// it would detach that file from the shell that redirected to it.
func isDescriptor(resolved string) bool {
	folder := filepath.Dir(resolved)
	return folder == "/dev/fd" || strings.HasPrefix(folder, "/proc/") && filepath.Base(folder) == "fd"
}

func writeDirectly(path string, write func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return blame(path, err)
	}
	defer func() { _ = file.Close() }()
	if err := fill(path, file, write); err != nil {
		return err
	}
	return blame(path, file.Close())
}

// replace renames a complete new file over target. old is nil if there is none.
func replace(path, target string, old fs.FileInfo, write func(io.Writer) error) error {
	mode := fs.FileMode(0o666)
	if old != nil {
		mode = old.Mode().Perm()
	}
	folder := filepath.Dir(target)
	temporary := filepath.Join(folder, prefixFor(target)+rand.Text()+temporarySuffix)
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return blame(path, err)
	}
	renamed := false
	defer func() {
		if !renamed {
			_ = file.Close()
			_ = os.Remove(temporary)
		}
	}()
	if old != nil {
		// Restore what the umask took. File systems without modes refuse this.
		_ = file.Chmod(mode)
	}
	if err := fill(path, file, write); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return blame(path, err)
	}
	if err := file.Close(); err != nil {
		return blame(path, err)
	}
	if err := os.Rename(temporary, target); err != nil {
		return blame(path, err)
	}
	renamed = true
	syncFolder(folder)
	return nil
}

// fill runs write over a buffer, whose sticky error also catches a failure that write ignored.
func fill(path string, file *os.File, write func(io.Writer) error) error {
	buffer := bufio.NewWriterSize(blamingWriter{path, file}, bufferSize)
	if err := write(buffer); err != nil {
		return err
	}
	return buffer.Flush()
}

// syncFolder makes a rename durable where it can: Windows and some network file
// systems cannot sync a folder, and the new file is already in place.
func syncFolder(path string) {
	if folder, err := os.Open(path); err == nil {
		_ = folder.Sync()
		_ = folder.Close()
	}
}

type blamingWriter struct {
	path string
	file *os.File
}

func (w blamingWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	return n, blame(w.path, err)
}

// blame reports err against the user's path in place of the temporary file's.
func blame(path string, err error) error {
	if err == nil {
		return nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	} else if linkErr, ok := errors.AsType[*os.LinkError](err); ok {
		err = linkErr.Err
	}
	return &fs.PathError{Op: "write", Path: path, Err: err}
}
