//go:build gpu

// Package cudnn convolves channels-last arrays with cuDNN 9. Call it on the GPU's own thread.
package cudnn

// #cgo CFLAGS: -Wno-deprecated-declarations
// #cgo LDFLAGS: -ldl
// #include "binding.h"
import "C"

import (
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"github.com/argali-ml/argali/internal/cuda/driver"
	"github.com/argali-ml/argali/internal/cuda/dynlib"
	"github.com/argali-ml/argali/internal/prim"
)

// maxWorkspaceBytes rules out the algorithms that buy a little speed with much memory.
const maxWorkspaceBytes = 1 << 30

// ErrUnsupported says that cuDNN has no deterministic algorithm for a convolution.
var ErrUnsupported = errors.New("cuDNN has no algorithm for it")

var load = sync.OnceValue(func() error {
	library := dynlib.Library{Name: fmt.Sprint("libcudnn.so.", C.CUDNN_MAJOR), Package: fmt.Sprint("cuDNN ", C.CUDNN_MAJOR)}
	return library.Load(func(handle unsafe.Pointer) string { return C.GoString(C.load(handle)) })
})

// Handle queues convolutions on one stream.
type Handle struct{ raw C.cudnnHandle_t }

// New returns a handle for good.
func New(stream driver.Stream) (*Handle, error) {
	if err := load(); err != nil {
		return nil, err
	}
	var raw C.cudnnHandle_t
	if err := check("cudnnCreate", C.create(&raw)); err != nil {
		return nil, err
	}
	if err := check("cudnnSetStream", C.set_stream(raw, stream.Handle())); err != nil {
		return nil, err
	}
	return &Handle{raw}, nil
}

// Pass says which of a convolution's three arrays is computed from the other two.
type Pass int

// The passes.
const (
	Forward        Pass = C.FORWARD         // gives y
	BackwardData   Pass = C.BACKWARD_DATA   // gives x
	BackwardFilter Pass = C.BACKWARD_FILTER // gives w
)

// Geometry describes a cross-correlation over two or three spatial axes. Each array is dense, has
// from 1 to the greatest int32 elements, and starts at a multiple of 16 bytes.
type Geometry struct {
	X, Y prim.Shape // (batch, space..., channels)
	W    prim.Shape // (filters, space..., channels/Groups)
	// Pads go on both sides of an axis.
	Pads, Strides, Dilations []int
	Groups                   int
	// BFloat16 says that all three arrays are stored so. TF32 allows rounding float32 ones to 10 bits.
	BFloat16, TF32 bool
}

func (g Geometry) raw() *C.geometry {
	// Left to its default, cuDNN would use TF32.
	raw := &C.geometry{axes: C.int(len(g.X)), groups: C.int(g.Groups), _type: C.CUDNN_DATA_FLOAT, math: C.CUDNN_FMA_MATH}
	if g.BFloat16 {
		raw._type, raw.math = C.CUDNN_DATA_BFLOAT16, C.CUDNN_TENSOR_OP_MATH
	} else if g.TF32 {
		raw.math = C.CUDNN_DEFAULT_MATH
	}
	raw.x, raw.x_strides = channelsSecond(g.X), channelsSecond(g.X.Strides())
	raw.y, raw.y_strides = channelsSecond(g.Y), channelsSecond(g.Y.Strides())
	raw.w, raw.pads, raw.strides, raw.dilations = channelsSecond(g.W), list(g.Pads), list(g.Strides), list(g.Dilations)
	return raw
}

func channelsSecond(sizes []int) [C.MAX_AXES]C.int {
	last := len(sizes) - 1
	return list(append([]int{sizes[0], sizes[last]}, sizes[1:last]...))
}

func list(numbers []int) (raw [C.MAX_AXES]C.int) {
	for i, n := range numbers {
		raw[i] = C.int(n)
	}
	return raw
}

// Convolution is one pass of a Geometry, with its algorithm chosen.
type Convolution struct{ raw C.convolution }

// Plan chooses an algorithm, or fails with [ErrUnsupported].
func (h *Handle) Plan(pass Pass, g Geometry) (*Convolution, error) {
	c := &Convolution{C.convolution{handle: h.raw, pass: C.int(pass)}}
	err := check("describing a convolution", C.describe(&c.raw, g.raw()))
	if err == nil {
		err = c.choose()
	}
	if err != nil {
		return nil, errors.Join(err, c.Free())
	}
	return c, nil
}

func (c *Convolution) choose() error {
	var algorithms [C.MAX_ALGORITHMS]C.int
	var count C.int
	if err := check("listing algorithms", C.suggest(&c.raw, &algorithms[0], &count)); err != nil {
		return err
	}
	for _, algorithm := range algorithms[:count] {
		// The list covers every math type. This asks about the one that was set.
		c.raw.algorithm = algorithm
		switch err := check("measuring a workspace", C.measure(&c.raw)); {
		case errors.Is(err, ErrUnsupported):
		case err != nil || c.WorkspaceBytes() <= maxWorkspaceBytes:
			return err
		}
	}
	return ErrUnsupported
}

// WorkspaceBytes returns the scratch memory that Run needs.
func (c *Convolution) WorkspaceBytes() int { return int(c.raw.workspace) }

// Run queues the pass, which overwrites one of x, w and y.
func (c *Convolution) Run(x, w, y, workspace driver.Pointer) error {
	return check("convolving", C.convolve(&c.raw, C.uint64_t(x), C.uint64_t(w), C.uint64_t(y), C.uint64_t(workspace)))
}

// Free destroys the descriptors.
func (c *Convolution) Free() error { return check("destroying a descriptor", C.destroy(&c.raw)) }

func check(call string, status C.cudnnStatus_t) error {
	switch {
	case status == C.CUDNN_STATUS_SUCCESS:
		return nil
	case C.is_unsupported(status) != 0:
		return fmt.Errorf("%s: %w (%s)", call, ErrUnsupported, C.GoString(C.explain(status)))
	}
	return fmt.Errorf("cuDNN: %s: %s", call, C.GoString(C.explain(status)))
}
