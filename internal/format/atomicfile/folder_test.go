package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
)

func TestAFolderIsOldOrNew(t *testing.T) {
	parent, broken := t.TempDir(), errors.New("broken")
	path := filepath.Join(parent, "out")
	attempt := func(text string, failure error) error {
		return WriteFolder(path, Files{"inner/file": func(w io.Writer) error {
			_, err := io.WriteString(w, text)
			return errors.Join(err, failure)
		}}, func(string) error { return nil })
	}
	for _, step := range []struct {
		text, want string
		failure    error
	}{{"a", "", broken}, {"b", "b", nil}, {"c", "b", broken}, {"d", "d", nil}} {
		err := attempt(step.text, step.failure)
		got, _ := os.ReadFile(filepath.Join(path, "inner/file"))
		entries, _ := os.ReadDir(parent)
		if !errors.Is(err, step.failure) || string(got) != step.want || len(entries) != len(step.want) {
			t.Errorf("after %q: %v, with %q in %v", step.text, err, got, entries)
		}
	}
	other := t.TempDir()
	if err := swapInSteps(other, path); err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile(filepath.Join(other, "inner/file")); string(got) != "d" {
		t.Errorf("the swap left %q, %v", got, err)
	}
}
