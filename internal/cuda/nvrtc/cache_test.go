//go:build gpu

package nvrtc

import (
	"os"
	"path/filepath"
	"testing"
)

func TestTheCacheRebuildsOnlyWhatItLacks(t *testing.T) {
	folder, builds := filepath.Join(t.TempDir(), "kernels"), 0
	expect := func(folder, key string, wantBuilds int) {
		t.Helper()
		image, err := cached(folder, key, func() ([]byte, error) { builds++; return []byte("image of " + key), nil })
		if err != nil || string(image) != "image of "+key || builds != wantBuilds {
			t.Fatalf("got %q and %v after %d builds, want %d", image, err, builds, wantBuilds)
		}
	}
	expect(folder, "a", 1)
	expect(folder, "a", 1)
	files, err := filepath.Glob(filepath.Join(folder, "*"))
	if err != nil || len(files) != 1 {
		t.Fatalf("the cache holds %q: %v", files, err)
	}
	if err := os.Truncate(files[0], 35); err != nil {
		t.Fatal(err)
	}
	expect(folder, "a", 2)
	expect(folder, "a", 2)
	expect(folder, "b", 3)
	expect(filepath.Join(files[0], "not a folder"), "a", 4)
	expect("", "a", 5)
}

func TestTargets(t *testing.T) {
	for capability, want := range map[int]string{61: "", 75: "sm_75", 90: "sm_90", 86: "compute_80", 150: "compute_90"} {
		if got, native := chooseTarget([]int{75, 80, 90}, capability); got != want || native != (capability == 75 || capability == 90) {
			t.Errorf("%d: got %q and %v, want %q", capability, got, native, want)
		}
	}
}
