//go:build gpu

// Package nvrtc compiles CUDA C at run time, and keeps the results on disk. It needs no GPU and no driver.
package nvrtc

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/argali-ml/argali/internal/format/atomicfile"
)

// chooseTarget prefers machine code. A GPU that is newer than the compiler gets PTX, which the
// driver translates. One that is too old gets "".
func chooseTarget(known []int, capability int) (target string, native bool) {
	older := slices.DeleteFunc(slices.Clone(known), func(c int) bool { return c > capability })
	switch {
	case len(older) == 0:
		return "", false
	case slices.Contains(older, capability):
		return fmt.Sprint("sm_", capability), true
	}
	return fmt.Sprint("compute_", slices.Max(older)), false
}

// cacheFolder returns "" if there is none.
func cacheFolder() string {
	if root := os.Getenv("ARGALI_CACHE"); root != "" {
		return filepath.Join(root, "kernels")
	}
	root, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(root, "argali", "kernels")
}

// cached returns what build gave for the same key before, or else builds it. A file starts with the
// digest of the rest, since the driver does not check what it is given.
func cached(folder, key string, build func() ([]byte, error)) ([]byte, error) {
	if folder == "" {
		return build()
	}
	file := filepath.Join(folder, fmt.Sprintf("%x", sha256.Sum256([]byte(key))))
	if stored, err := os.ReadFile(file); err == nil && len(stored) > sha256.Size {
		if digest := sha256.Sum256(stored[sha256.Size:]); bytes.HasPrefix(stored, digest[:]) {
			return stored[sha256.Size:], nil
		}
	}
	image, err := build()
	if err != nil {
		return nil, err
	}
	// A cache that cannot be written costs only time.
	if os.MkdirAll(folder, 0o750) == nil {
		_ = atomicfile.Write(file, func(w io.Writer) error {
			digest := sha256.Sum256(image)
			_, err := w.Write(slices.Concat(digest[:], image))
			return err
		})
	}
	return image, nil
}
