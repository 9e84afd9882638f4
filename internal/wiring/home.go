package wiring

import (
	"os"
	"path/filepath"
	"strings"
)

// ExpandHome replaces the "~/" that a path may start with, as a shell would have.
func ExpandHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	return path
}
