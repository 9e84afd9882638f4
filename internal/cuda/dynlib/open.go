//go:build gpu

package dynlib

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

// dlerror speaks of the calling thread, so it is read in the same call.
static void *open_library(const char *name, char **why) {
	void *library = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
	if (!library) *why = strdup(dlerror());
	return library;
}
*/
import "C"

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"unsafe"
)

// Library describes one of NVIDIA's libraries.
type Library struct {
	Name string // as the system's loader knows it, such as libcudnn.so.9
	// Companion matches a library in the same folder that this one asks the loader for by name.
	Companion string
	// Package is what to install where the library is missing.
	Package string
}

// Load opens the library for good, and hands it to bind, which returns the name of a function
// that it lacks, or "".
func (l Library) Load(bind func(handle unsafe.Pointer) string) error {
	handle, err := open(l.Name)
	if err != nil {
		for _, file := range Candidates(l.Name, os.Getenv) {
			if handle, err = l.openFile(file); err == nil {
				break
			}
		}
	}
	if err != nil {
		return fmt.Errorf("%w; install %s, or add the folder of %s to LD_LIBRARY_PATH", err, l.Package, l.Name)
	}
	if missing := bind(handle); missing != "" {
		return fmt.Errorf("%s lacks the function %s; install a newer %s", l.Name, missing, l.Package)
	}
	return nil
}

func (l Library) openFile(file string) (unsafe.Pointer, error) {
	if l.Companion != "" {
		companions, _ := filepath.Glob(filepath.Join(filepath.Dir(file), l.Companion))
		for _, companion := range companions {
			if _, err := open(companion); err != nil {
				return nil, err
			}
		}
	}
	return open(file)
}

func open(name string) (unsafe.Pointer, error) {
	text := C.CString(name)
	defer C.free(unsafe.Pointer(text))
	var why *C.char
	if handle := C.open_library(text, &why); handle != nil {
		return handle, nil
	}
	defer C.free(unsafe.Pointer(why))
	return nil, errors.New(C.GoString(why))
}
