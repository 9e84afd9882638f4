package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// CheckWritable returns why a file could not be written once its folders were made. It leaves nothing behind.
func CheckWritable(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return fmt.Errorf("cannot write %s: it is a folder", path)
	} else if err == nil && !info.Mode().IsRegular() {
		return nil // a device or a pipe, which is written directly
	}
	folder := filepath.Dir(path)
	for folder != filepath.Dir(folder) {
		if _, err := os.Lstat(folder); err == nil {
			break
		}
		folder = filepath.Dir(folder)
	}
	if info, err := os.Stat(folder); err == nil && !info.IsDir() {
		return fmt.Errorf("cannot write %s: %s is a file, not a folder", path, folder)
	}
	probe, err := os.CreateTemp(folder, temporaryPrefix+"*"+temporarySuffix)
	if err == nil {
		err = errors.Join(probe.Close(), os.RemoveAll(probe.Name())) // a Sweep may have been first
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("cannot write in %s: %w", folder, failed.Err)
	}
	return err
}
