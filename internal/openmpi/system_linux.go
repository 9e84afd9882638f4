//go:build !android && (amd64 || arm64)

package openmpi

import (
	"fmt"
	"syscall"
	"time"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

// libraryName is that of Open MPI 3 to 5.
const libraryName = "libmpi.so.40"

// open loads Open MPI and calls initialize.
//
// Its network drivers take over signals as they load, which would turn a panic into a crash and Ctrl-C into an
// exit with nothing saved. So Go's handlers are put back.
func open(initialize func(*library) error) error {
	libc, err := purego.Dlopen("libc.so.6", purego.RTLD_NOW)
	if err != nil {
		return err
	}
	type action [32]uint64 // room for a struct sigaction
	var sigaction func(signal int32, next, previous *action) int32
	var setenv func(name, value string, overwrite int32) int32
	purego.RegisterLibFunc(&sigaction, libc, "sigaction")
	purego.RegisterLibFunc(&setenv, libc, "setenv")
	for signal := syscall.SIGHUP; signal <= syscall.SIGSYS; signal++ {
		if own := new(action); sigaction(int32(signal), nil, own) == 0 {
			defer sigaction(int32(signal), own, nil)
		}
	}
	// While it waits within a call, it is to give way to a thread that computes.
	setenv("OMPI_MCA_mpi_yield_when_idle", "1", 0)

	// Its plug-ins find it only if it is global.
	handle, err := purego.Dlopen(libraryName, purego.RTLD_NOW|purego.RTLD_GLOBAL)
	if err != nil {
		return fmt.Errorf("%w; install Open MPI (on Debian, openmpi-bin), or add the folder of %s to LD_LIBRARY_PATH", err, libraryName)
	}
	l := &library{}
	if err := l.bind(func(name string) (uintptr, error) { return purego.Dlsym(handle, name) }); err != nil {
		return fmt.Errorf("%s is not Open MPI: %w", libraryName, err)
	}
	return initialize(l)
}

func invoke(function uintptr, arguments []uintptr) int32 {
	result, _, _ := purego.SyscallN(function, arguments...)
	return int32(result)
}

// nap is for times below the millisecond that Go's timers take in an idle process.
func nap(d time.Duration) {
	length := unix.NsecToTimespec(int64(d))
	_ = unix.Nanosleep(&length, nil) // a signal only ends it sooner
}

// allowedCores returns the numbers of the cores that this process may run on, or none if they are not known.
func allowedCores() (cores []int) {
	var set unix.CPUSet
	if unix.SchedGetaffinity(0, &set) != nil {
		return nil
	}
	for core := 0; len(cores) < set.Count(); core++ {
		if set.IsSet(core) {
			cores = append(cores, core)
		}
	}
	return cores
}
