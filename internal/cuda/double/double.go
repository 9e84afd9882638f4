//go:build gpu && double

// Package double lets tests read the counters and change the settings of the CUDA test double, which
// tools/cuda-double/README.md lists. The tag double says that the tests run on it.
package double

/*
#cgo LDFLAGS: -ldl
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include "../../../tools/cuda-double/control.h"

#define FIND(f) ((__typeof__(&f))dlsym(RTLD_DEFAULT, #f))

static int loaded(void) { return FIND(cudaDoubleGet) != NULL; }
static long long get(int device, const char *name) { return FIND(cudaDoubleGet)(device, name); }
static void set(int device, const char *name, long long value) { FIND(cudaDoubleSet)(device, name, value); }
static long long faults(char *last, size_t room) { return FIND(cudaDoubleFaults)(last, room); }
*/
import "C"

import (
	"errors"
	"fmt"
	"unsafe"
)

// Device is the index of a pretend device.
type Device int

// Get returns a counter or a setting.
func (d Device) Get(name string) int64 {
	text := C.CString(name)
	defer C.free(unsafe.Pointer(text))
	return int64(C.get(C.int(d), text))
}

// Set changes a setting, and returns a function that changes it back.
func (d Device) Set(name string, value int64) (restore func()) {
	old, text := d.Get(name), C.CString(name)
	defer C.free(unsafe.Pointer(text))
	C.set(C.int(d), text, C.longlong(value))
	return func() { d.Set(name, old) }
}

// Check fails if the driver is not the double, or if the double has found a fault, reported or not.
func Check() error {
	if C.loaded() == 0 {
		return errors.New("the tag double needs the test double as the driver: source tools/cuda-double/env")
	}
	var last [1024]C.char
	if faults := C.faults(&last[0], C.size_t(len(last))); faults > 0 {
		return fmt.Errorf("the CUDA double found %d faults; the last: %s", faults, C.GoString(&last[0]))
	}
	return nil
}
