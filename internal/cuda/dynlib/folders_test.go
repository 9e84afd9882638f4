package dynlib

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestLibrariesAreFoundInToolkitsAndWheels(t *testing.T) {
	const name = "libargalitest.so.9"
	root := t.TempDir()
	t.Chdir(root)
	var files []string
	for _, folder := range []string{
		"toolkit/lib64", "extra/nvidia/cu13/lib", "venv/lib/python3.12/site-packages/nvidia/cudnn/lib",
		"system/lib/python3/dist-packages/nvidia/cudnn/lib", "home/.local/lib/python3.11/site-packages/nvidia/cudnn/lib",
		"relative/lib",
	} {
		file := filepath.Join(root, folder, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o750); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
	}
	environment := map[string]string{
		"CUDA_HOME": filepath.Join(root, "toolkit"), "PYTHONPATH": filepath.Join(root, "extra"),
		"VIRTUAL_ENV": filepath.Join(root, "venv"), "HOME": filepath.Join(root, "home"),
		"PATH": strings.Join([]string{filepath.Join(root, "venv/bin"), "relative/bin", filepath.Join(root, "system/bin")}, string(filepath.ListSeparator)),
	}
	got := Candidates(name, func(key string) string { return environment[key] })
	if want := files[:len(files)-1]; !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}
