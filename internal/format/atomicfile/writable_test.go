package atomicfile

import (
	"os"
	"path/filepath"
	"testing"
)

func TestCheckWritableLeavesNothingBehind(t *testing.T) {
	dir := t.TempDir()
	if err := CheckWritable(filepath.Join(dir, "a", "b", "file")); err != nil {
		t.Error(err)
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("left %v", left)
	}
	if CheckWritable(dir) == nil {
		t.Error("a folder counts as a writable file")
	}
}
