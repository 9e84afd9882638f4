package distribute

import (
	"fmt"
	"runtime"

	"github.com/argali-ml/argali/internal/cuda"
	"github.com/argali-ml/argali/internal/prim"
)

// Device is something that a model can run on.
type Device struct {
	// Name is what [OneDevice] takes, such as "gpu:0".
	Name string
	// Description is the make of a GPU, or the architecture and threads of the processor.
	Description string
	// Bytes is the size of its memory, or 0 if that is not known.
	Bytes int64

	_ struct{}
}

// Devices lists the processor, and then the GPUs that this program can use. If one is missing, [Strategy.Err] of
// [OneDevice] with its name says why.
func Devices() []Device {
	threads := fmt.Sprint(runtime.GOMAXPROCS(0), " threads")
	if runtime.GOMAXPROCS(0) == 1 {
		threads = "1 thread"
	}
	devices := []Device{{Name: "cpu:0", Description: runtime.GOARCH + ", " + threads, Bytes: prim.HostMemory()}}
	gpus, _ := cuda.List()
	for _, gpu := range gpus {
		devices = append(devices, Device{Name: fmt.Sprint("gpu:", gpu.Index), Description: gpu.Name, Bytes: gpu.Bytes})
	}
	return devices
}
