package session

import (
	"cmp"
	"fmt"
	"io"
	"runtime"

	"github.com/argali-ml/argali/internal/cuda"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/residence"
)

// maxThreads is far above any machine, and keeps a slip of the finger from exhausting memory.
const maxThreads = 4096

// Config says which devices a session has, and how it places nodes on them.
type Config struct {
	// Threads is how many compute on the processor. With 0 there are as many as Go may use.
	Threads int
	// CPUs is the number of devices that the processor is divided into, from cpu:0 on. The default is 1. They
	// share the threads evenly, but each has at least one.
	CPUs int
	// GPUs is how many GPUs are used, from gpu:0 on. The default is all that the build and the machine have.
	GPUs *int
	// GPUMemoryLimit is the most bytes that the session's variables and programs take on each GPU. A run that
	// needs more fails. With 0 there is no limit.
	GPUMemoryLimit int
	// AllowSoftPlacement moves a node to another device if the one that it asks for is missing or cannot run it.
	AllowSoftPlacement bool
	// LogPlacement, if set, is told each node's device when a new combination of fetches and updates is first run.
	LogPlacement io.Writer

	_ [0]func()
}

// device is somewhere that nodes run.
type device struct {
	name, kind string
	backEnd    function.Device
	// takes reports whether it has a kernel for an op whose operands and result have these dtypes.
	takes func(op prim.Op, dtypes []prim.DType) bool

	// On a GPU, used counts the bytes of the session's programs and of the variables that it holds.
	used  int
	holds map[*residence.Ledger]bool
}

func newCPU(index, threads int) *device {
	return &device{name: fmt.Sprint("cpu:", index), kind: cpu, backEnd: function.NewCPU(threads), takes: func(prim.Op, []prim.DType) bool { return true }}
}

func openGPU(index int) (*device, error) {
	d := &device{name: fmt.Sprint("gpu:", index), kind: gpu, takes: cuda.Takes, holds: map[*residence.Ledger]bool{}}
	var err error
	if d.backEnd, err = cuda.Open(index, cuda.Float32); err != nil {
		return nil, fmt.Errorf("%s is not available: %w", d.name, err)
	}
	return d, nil
}

// open returns the devices, those that are preferred first, and why there is no GPU if there is none.
func (c Config) open() (devices []*device, whyNoGPU string, err error) {
	switch {
	case c.Threads < 0 || c.Threads > maxThreads:
		return nil, "", fmt.Errorf("the config's Threads must be from 1 to %d, or 0 for all, not %d", maxThreads, c.Threads)
	case c.CPUs < 0 || c.CPUs > maxThreads:
		return nil, "", fmt.Errorf("the config's CPUs must be from 1 to %d, not %d", maxThreads, c.CPUs)
	case c.Threads > 0 && c.CPUs > c.Threads:
		return nil, "", fmt.Errorf("the config's %d CPUs need a thread each, but Threads is %d", c.CPUs, c.Threads)
	case c.GPUs != nil && *c.GPUs < 0:
		return nil, "", fmt.Errorf("the config's GPUs must not be negative, but is %d", *c.GPUs)
	case c.GPUMemoryLimit < 0:
		return nil, "", fmt.Errorf("the config's GPUMemoryLimit must be a number of bytes, or 0 for none, not %d", c.GPUMemoryLimit)
	}
	gpus, whyNoGPU, err := c.chooseGPUs()
	if err != nil {
		return nil, "", err
	}
	for _, info := range gpus {
		d, err := openGPU(info.Index)
		if err != nil {
			return nil, "", err
		}
		devices = append(devices, d)
	}
	threads, count := cmp.Or(c.Threads, runtime.GOMAXPROCS(0)), cmp.Or(c.CPUs, 1)
	for i := range count {
		devices = append(devices, newCPU(i, max(1, (threads+count-1-i)/count)))
	}
	return devices, whyNoGPU, nil
}

func (c Config) chooseGPUs() (gpus []cuda.Info, whyNone string, err error) {
	whyNone = "the config's GPUs is 0"
	if c.GPUs == nil || *c.GPUs > 0 {
		whyNone = ""
		if gpus, err = cuda.List(); err != nil {
			gpus, whyNone = nil, err.Error()
		}
	}
	switch {
	case c.GPUs != nil && *c.GPUs > 0 && whyNone != "":
		return nil, "", fmt.Errorf("the config's GPUs is %d, but %s", *c.GPUs, whyNone)
	case c.GPUs != nil && *c.GPUs > len(gpus):
		return nil, "", fmt.Errorf("the config's GPUs is %d, but CUDA finds only %d", *c.GPUs, len(gpus))
	case c.GPUMemoryLimit > 0 && whyNone != "":
		return nil, "", fmt.Errorf("the config has a GPUMemoryLimit, but %s", whyNone)
	case c.GPUs != nil:
		gpus = gpus[:*c.GPUs]
	}
	for _, info := range gpus {
		if int64(c.GPUMemoryLimit) > info.Bytes {
			return nil, "", fmt.Errorf("the config's GPUMemoryLimit is %d bytes, but gpu:%d has only %d", c.GPUMemoryLimit, info.Index, info.Bytes)
		}
	}
	return gpus, whyNone, nil
}
