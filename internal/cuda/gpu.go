//go:build gpu

package cuda

import (
	"errors"
	"maps"
	"slices"

	"github.com/argali-ml/argali/internal/cuda/cublas"
	"github.com/argali-ml/argali/internal/cuda/cudnn"
	"github.com/argali-ml/argali/internal/cuda/driver"
	"github.com/argali-ml/argali/internal/cuda/kernels"
	"github.com/argali-ml/argali/internal/cuda/nvrtc"
)

// bounceBytes is the pinned memory through which variables and constants travel.
const bounceBytes = 4 << 20

// gpu is what all programs on one GPU share. Its methods, and its fields that change, are for its
// own thread alone: call them inside Do.
type gpu struct {
	*driver.Context
	index int
	info  driver.Info
	// compute runs all programs, in the order in which they were started. supply brings in the next batch meanwhile,
	// and exchange sums buckets with other GPUs.
	compute, supply, exchange driver.Stream
	drained                   driver.Event
	bounce                    driver.Pinned

	kernels map[kernels.Code]driver.Kernel
	// The libraries are opened on first use: a model without convolutions needs no cuDNN.
	blas *cublas.Handle
	dnn  *cudnn.Handle

	leases  []*lease
	members []*member
}

func newGPU(index int, info driver.Info) (*gpu, error) {
	context, err := driver.Open(index)
	if err != nil {
		return nil, err
	}
	g := &gpu{Context: context, index: index, info: info, kernels: map[kernels.Code]driver.Kernel{}}
	err = g.Do(func() error {
		var errs [5]error
		g.compute, errs[0] = driver.NewStream()
		g.supply, errs[1] = driver.NewStream()
		g.bounce, errs[2] = driver.Pin(bounceBytes)
		g.exchange, errs[3] = driver.NewStream()
		g.drained, errs[4] = driver.NewEvent()
		return errors.Join(errs[:]...)
	})
	if err != nil {
		return nil, err
	}
	return g, nil
}

// load compiles, as one unit, those of the codes that are new.
func (g *gpu) load(codes map[kernels.Code]bool) error {
	missing := slices.DeleteFunc(slices.Collect(maps.Keys(codes)), func(c kernels.Code) bool {
		_, loaded := g.kernels[c]
		return loaded
	})
	if len(missing) == 0 {
		return nil
	}
	image, err := nvrtc.Compile(kernels.Source(missing), g.info.Capability)
	if err != nil {
		return err
	}
	module, err := driver.LoadModule(image)
	if err != nil {
		return err
	}
	for _, code := range missing {
		kernel, err := module.Kernel(code.Name())
		if err != nil {
			return err
		}
		g.kernels[code] = kernel
	}
	return nil
}

func (g *gpu) cublas() (*cublas.Handle, error) {
	if g.blas != nil {
		return g.blas, nil
	}
	workspace, err := g.allocate(cublas.WorkspaceBytes, "cuBLAS")
	if err != nil {
		return nil, err
	}
	if g.blas, err = cublas.New(g.compute, workspace); err != nil {
		return nil, errors.Join(err, workspace.Free())
	}
	return g.blas, nil
}

func (g *gpu) cudnn() (_ *cudnn.Handle, err error) {
	if g.dnn != nil {
		return g.dnn, nil
	}
	// cuDNN asks the loader for cuBLAS by name, which fails for one in site-packages unless it is loaded.
	if err := cublas.Load(); err != nil {
		return nil, err
	}
	g.dnn, err = cudnn.New(g.compute)
	return g.dnn, err
}
