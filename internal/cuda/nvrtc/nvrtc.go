//go:build gpu

package nvrtc

/*
#cgo LDFLAGS: -ldl
#include <stdlib.h>
#include <cuda.h>
#include <nvrtc.h>

#define FUNCTIONS(X) \
	X(nvrtcVersion) X(nvrtcGetErrorString) X(nvrtcGetNumSupportedArchs) X(nvrtcGetSupportedArchs) \
	X(nvrtcCreateProgram) X(nvrtcCompileProgram) X(nvrtcDestroyProgram) X(nvrtcGetProgramLogSize) \
	X(nvrtcGetProgramLog) X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN) X(nvrtcGetPTXSize) X(nvrtcGetPTX)
#include "../dynlib/symbols.h"

enum product { LOG, CUBIN, PTX };

static const char *explain(nvrtcResult r) { return api.nvrtcGetErrorString(r); }
static nvrtcResult version(int *major, int *minor) { return api.nvrtcVersion(major, minor); }
static nvrtcResult count_targets(int *count) { return api.nvrtcGetNumSupportedArchs(count); }
static nvrtcResult list_targets(int *targets) { return api.nvrtcGetSupportedArchs(targets); }
static nvrtcResult create(nvrtcProgram *p, const char *source) { return api.nvrtcCreateProgram(p, source, "argali.cu", 0, NULL, NULL); }
static nvrtcResult compile(nvrtcProgram p, int count, char **options) { return api.nvrtcCompileProgram(p, count, (const char *const *)options); }
static nvrtcResult destroy(nvrtcProgram p) { return api.nvrtcDestroyProgram(&p); }
static nvrtcResult product_size(nvrtcProgram p, enum product which, size_t *size) {
	return (which == LOG ? api.nvrtcGetProgramLogSize : which == CUBIN ? api.nvrtcGetCUBINSize : api.nvrtcGetPTXSize)(p, size);
}
static nvrtcResult read_product(nvrtcProgram p, enum product which, char *into) {
	return (which == LOG ? api.nvrtcGetProgramLog : which == CUBIN ? api.nvrtcGetCUBIN : api.nvrtcGetPTX)(p, into);
}
*/
import "C"

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"github.com/argali-ml/argali/internal/cuda/dynlib"
)

// compiler is what the loaded library says of itself.
type compiler struct {
	version string
	targets []int // compute capabilities
}

var loaded = sync.OnceValues(func() (compiler, error) {
	const cuda = C.CUDA_VERSION / 1000
	library := dynlib.Library{
		Name:      fmt.Sprint("libnvrtc.so.", cuda),
		Companion: fmt.Sprintf("libnvrtc-builtins.so.%d.*", cuda),
		Package:   fmt.Sprintf("NVRTC, a part of CUDA %d", cuda),
	}
	if err := library.Load(func(handle unsafe.Pointer) string { return C.GoString(C.load(handle)) }); err != nil {
		return compiler{}, err
	}
	var major, minor, count C.int
	if err := errors.Join(check("nvrtcVersion", C.version(&major, &minor)), check("nvrtcGetNumSupportedArchs", C.count_targets(&count))); err != nil {
		return compiler{}, err
	}
	targets := make([]C.int, count)
	if err := check("nvrtcGetSupportedArchs", C.list_targets(unsafe.SliceData(targets))); err != nil {
		return compiler{}, err
	}
	c := compiler{version: fmt.Sprintf("%d.%d", major, minor)}
	for _, target := range targets {
		c.targets = append(c.targets, int(target))
	}
	return c, nil
})

// Compile returns what the driver loads on a GPU of the given compute capability, such as 90.
func Compile(source string, capability int) ([]byte, error) {
	c, err := loaded()
	if err != nil {
		return nil, err
	}
	target, native := chooseTarget(c.targets, capability)
	if target == "" {
		return nil, fmt.Errorf("NVRTC %s does not compile for a GPU as old as compute capability %d.%d", c.version, capability/10, capability%10)
	}
	product := C.enum_product(C.PTX)
	if native {
		product = C.CUBIN
	}
	// Contracting a*b + c would make a value depend on what it happens to be fused with.
	options := []string{"--gpu-architecture=" + target, "--std=c++17", "--fmad=false"}
	return cached(cacheFolder(), fmt.Sprintln(c.version, options, source), func() ([]byte, error) { return compile(source, options, product) })
}

func compile(source string, options []string, product C.enum_product) (_ []byte, err error) {
	var texts []*C.char
	for _, text := range append([]string{source}, options...) {
		texts = append(texts, C.CString(text))
	}
	defer func() {
		for _, text := range texts {
			C.free(unsafe.Pointer(text))
		}
	}()
	var program C.nvrtcProgram
	if err := check("nvrtcCreateProgram", C.create(&program, texts[0])); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, check("nvrtcDestroyProgram", C.destroy(program))) }()
	if err := check("nvrtcCompileProgram", C.compile(program, C.int(len(options)), &texts[1])); err != nil {
		log, logErr := read(program, C.LOG)
		return nil, errors.Join(fmt.Errorf("%w\n%s", err, bytes.TrimRight(log, "\x00\n")), logErr)
	}
	return read(program, product)
}

func read(program C.nvrtcProgram, product C.enum_product) ([]byte, error) {
	var size C.size_t
	if err := check("measuring a result", C.product_size(program, product, &size)); err != nil || size == 0 {
		return nil, err
	}
	result := make([]byte, size)
	return result, check("reading a result", C.read_product(program, product, (*C.char)(unsafe.Pointer(&result[0]))))
}

func check(call string, result C.nvrtcResult) error {
	if result == C.NVRTC_SUCCESS {
		return nil
	}
	return fmt.Errorf("NVRTC: %s: %s", call, C.GoString(C.explain(result)))
}
