//go:build gpu

package cuda

import (
	"errors"
	"fmt"
	"sync"

	"github.com/argali-ml/argali/internal/cuda/driver"
	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/plan"
	"github.com/argali-ml/argali/internal/prim"
)

// tensorCoreCapability is that of Ampere, the first GPUs with TF32 and bfloat16.
const tensorCoreCapability = 80

var present = sync.OnceValues(func() ([]driver.Info, error) {
	found, err := driver.List()
	if err == nil && len(found) == 0 {
		err = errors.New("CUDA finds no GPU; see whether nvidia-smi does, and whether CUDA_VISIBLE_DEVICES hides it")
	}
	return found, err
})

// opened holds the GPUs in use, by index. A process has one context and one thread for each.
var opened = struct {
	sync.Mutex
	gpus map[int]*gpu
}{gpus: map[int]*gpu{}}

// List describes the GPUs that this process may use, or says why there is none.
func List() ([]Info, error) {
	found, err := present()
	infos := make([]Info, len(found))
	for i, info := range found {
		infos[i] = Info{i, info.Name, info.Bytes}
	}
	return infos, err
}

// Open returns a GPU as a device. The same arguments give an equal one.
func Open(index int, precision Precision) (function.Device, error) {
	found, err := present()
	switch {
	case err != nil:
		return nil, err
	case index < 0 || index >= len(found):
		return nil, fmt.Errorf("the last GPU that CUDA finds is gpu:%d; \"argali devices\" lists them", len(found)-1)
	case precision != Float32 && found[index].Capability < tensorCoreCapability:
		return nil, fmt.Errorf("the %s has neither TF32 nor bfloat16, which need compute capability 8.0; use float32", found[index].Name)
	}
	opened.Lock()
	defer opened.Unlock()
	if opened.gpus[index] == nil {
		if opened.gpus[index], err = newGPU(index, found[index]); err != nil {
			return nil, err
		}
	}
	return device{gpu: opened.gpus[index], precision: precision}, nil
}

type device struct {
	gpu       *gpu
	precision Precision
	controls  *Controls // may be nil
	// These are set by [Link].
	member *member
	crew   *crew
}

var _ function.Resident = device{}

// Fuses is false: the GPU runs the plain primitives.
func (device) Fuses(prim.Fused) bool { return false }

// KeepsVariables makes the device a [function.Resident].
func (device) KeepsVariables() {}

// Compile plans g, and takes all the memory that its runs need.
func (d device) Compile(g *graph.Graph, states []plan.State) (function.Program, error) {
	p, err := newProgram(d, plan.NewOutline(g, states), states)
	if err != nil {
		return nil, err
	}
	return p, nil
}
