//go:build gpu && !double

package nvrtc_test

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/argali-ml/argali/internal/cuda/kernels"
	"github.com/argali-ml/argali/internal/cuda/nvrtc"
	kit "github.com/argali-ml/argali/internal/testkit"
)

var generated = flag.String("sources", "", "a pattern of further files to compile, such as those that the test double has run")

var entryPoint = regexp.MustCompile(`(?m)^extern "C" __global__ .*}$`)

// This needs NVIDIA's own NVRTC, but no GPU.
func TestKernelsCompile(t *testing.T) {
	t.Setenv("ARGALI_CACHE", t.TempDir())
	sources := map[string]string{}
	for i, source := range kernels.Samples() {
		sources[fmt.Sprint("sample ", i)] = source
	}
	if *generated != "" {
		files := kit.Must(filepath.Glob(*generated))
		if len(files) == 0 {
			t.Fatalf("nothing matches %s", *generated)
		}
		for _, file := range files {
			sources[filepath.Base(file)] = string(kit.Must(os.ReadFile(file)))
		}
	}
	// A kernel's name is a digest of its code, so one that an earlier source has an entry point for is left out.
	seen := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		before := len(seen)
		sources[name] = entryPoint.ReplaceAllStringFunc(sources[name], func(line string) string {
			if seen[line] {
				return ""
			}
			seen[line] = true
			return line
		})
		if len(seen) == before {
			delete(sources, name)
		}
	}
	if len(seen) == 0 {
		t.Fatal("found no entry points")
	}
	t.Logf("%d kernels in %d sources", len(seen), len(sources))
	for _, capability := range []int{80, 90} {
		t.Run(fmt.Sprint("sm_", capability), func(t *testing.T) {
			t.Parallel()
			for name, source := range sources {
				if image, err := nvrtc.Compile(source, capability); err != nil || !bytes.HasPrefix(image, []byte("\x7fELF")) {
					t.Errorf("%s gives no cubin: %v", name, err)
				}
			}
		})
	}
}
