//go:build gpu

package driver

// #include <cuda.h>
import "C"

import (
	"errors"
	"unsafe"

	"gorgonia.org/cu"
)

// Pointer is an address in a GPU's memory.
type Pointer uint64

// ErrOutOfMemory is why [Allocate] fails when the GPU lacks room.
var ErrOutOfMemory error = cu.OutOfMemory

// Allocate returns memory that starts at a multiple of 256 bytes. bytes must not be 0.
func Allocate(bytes int) (Pointer, error) {
	p, err := cu.MemAlloc(int64(bytes))
	return Pointer(p), failed("cuMemAlloc", err)
}

// Free gives back memory that no queued work uses.
func (p Pointer) Free() error { return failed("cuMemFree", cu.MemFree(cu.DevicePtr(p))) }

// FreeBytes returns how much of the GPU's memory is not in use.
func FreeBytes() (int64, error) {
	free, _, err := cu.MemInfo()
	return free, failed("cuMemGetInfo", err)
}

// Pinned is host memory that a GPU reads and writes while the host goes on. Go's own may not be.
type Pinned []byte

// Pin allocates pinned memory. bytes must not be 0.
func Pin(bytes int) (Pinned, error) {
	var p unsafe.Pointer
	if err := check("cuMemHostAlloc", C.cuMemHostAlloc(&p, C.size_t(bytes), 0)); err != nil {
		return nil, err
	}
	return unsafe.Slice((*byte)(p), bytes), nil
}

// Free gives back all that [Pin] returned.
func (p Pinned) Free() error { return failed("cuMemFreeHost", cu.MemFreeHost(p.start())) }

func (p Pinned) start() unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(p)) }

// check is for the calls that do not go through cu.
func check(call string, result C.CUresult) error {
	if result == C.CUDA_SUCCESS {
		return nil
	}
	var text *C.char
	if C.cuGetErrorString(result, &text) != C.CUDA_SUCCESS {
		return failed(call, errors.New("an unknown error"))
	}
	return failed(call, errors.New(C.GoString(text)))
}
