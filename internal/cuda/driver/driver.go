//go:build gpu

// Package driver is the part of CUDA's driver API that the back end uses: gorgonia.org/cu, and the
// few calls that it lacks. Each failure is an error that names the call.
//
// All but [List], [Open] and [Context.Do] must be called from inside Do.
package driver

// #include <cuda.h>
// #undef cuInit // which compat/cuda.h has made harmless
import "C"

import (
	"errors"
	"fmt"
	"runtime"

	"gorgonia.org/cu"

	"github.com/argali-ml/argali/internal/guard"
)

// Info describes a GPU.
type Info struct {
	Name  string
	Bytes int64
	// Capability is the compute capability, such as 90 for 9.0.
	Capability int
}

// List starts the driver, and describes the GPUs that this process may use. It comes before all else.
func List() ([]Info, error) {
	started := C.cuInit(0)
	if started == C.CUDA_ERROR_NO_DEVICE {
		return nil, nil
	}
	if err := check("cuInit", started); err != nil {
		return nil, fmt.Errorf("%w; see whether nvidia-smi works", err)
	}
	count, err := cu.NumDevices()
	if err != nil {
		return nil, failed("cuDeviceGetCount", err)
	}
	infos := make([]Info, count)
	for i := range infos {
		device, err := cu.GetDevice(i)
		if err != nil {
			return nil, failed("cuDeviceGet", err)
		}
		name, nameErr := device.Name()
		bytes, bytesErr := device.TotalMem()
		major, majorErr := device.Attribute(cu.ComputeCapabilityMajor)
		minor, minorErr := device.Attribute(cu.ComputeCapabilityMinor)
		if err := errors.Join(nameErr, bytesErr, majorErr, minorErr); err != nil {
			return nil, failed(fmt.Sprint("describing gpu:", i), err)
		}
		infos[i] = Info{name, bytes, 10*major + minor}
	}
	return infos, nil
}

// Context is a GPU's primary context, and the one thread on which it is current. Both last as
// long as the process.
type Context struct {
	work chan func() error
	done chan error
}

// Open starts the thread of a GPU.
func Open(index int) (*Context, error) {
	c := &Context{work: make(chan func() error), done: make(chan error)}
	go func() {
		runtime.LockOSThread()
		err := makeCurrent(index)
		if c.done <- err; err != nil {
			return
		}
		for f := range c.work {
			c.done <- guard.Run(f)
		}
	}()
	if err := <-c.done; err != nil {
		return nil, err
	}
	return c, nil
}

func makeCurrent(index int) error {
	device, err := cu.GetDevice(index)
	if err != nil {
		return failed("cuDeviceGet", err)
	}
	context, err := device.RetainPrimaryCtx()
	if err != nil {
		return failed("cuDevicePrimaryCtxRetain", err)
	}
	return failed("cuCtxSetCurrent", cu.SetCurrentContext(context))
}

// Do runs f on the GPU's thread, after what other goroutines asked for earlier. f must not call Do.
func (c *Context) Do(f func() error) error {
	c.work <- f
	return <-c.done
}

func failed(call string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("CUDA: %s: %w", call, err)
}
