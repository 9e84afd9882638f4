package atomicfile

import (
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
)

const (
	temporaryPrefix = ".argali-"
	temporarySuffix = ".tmp"
)

// prefixFor returns what the names of a target's temporary files start with.
func prefixFor(target string) string {
	return fmt.Sprintf("%s%08x-", temporaryPrefix, crc32.ChecksumIEEE([]byte(filepath.Base(target))))
}

// Sweep removes the temporary files that killed processes have left in a folder. No Write may be at
// work there.
func Sweep(folder string) { removeTemporary(folder, temporaryPrefix) }

// SweepFor is [Sweep] for those of one target, in a folder where others may be written meanwhile.
func SweepFor(path string) {
	if target, err := resolve(path); err == nil {
		removeTemporary(filepath.Dir(target), prefixFor(target))
	}
}

func removeTemporary(folder, prefix string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, prefix) && strings.HasSuffix(name, temporarySuffix) {
			_ = os.Remove(filepath.Join(folder, name))
		}
	}
}
