//go:build gpu

// Package cublas multiplies row-major matrices with cuBLAS. Call it on the GPU's own thread.
package cublas

/*
#cgo LDFLAGS: -ldl
#include <stdint.h>
#include <cublas_v2.h>

#define FUNCTIONS(X) \
	X(cublasCreate) X(cublasSetStream) X(cublasSetWorkspace) X(cublasGetStatusString) X(cublasGemmEx) X(cublasGemmStridedBatchedEx)
#include "../dynlib/symbols.h"

static const char *explain(cublasStatus_t s) { return api.cublasGetStatusString(s); }
static cublasStatus_t create(cublasHandle_t *h) { return api.cublasCreate(h); }
static cublasStatus_t set_stream(cublasHandle_t h, void *stream) { return api.cublasSetStream(h, stream); }
static cublasStatus_t set_workspace(cublasHandle_t h, uint64_t at, size_t bytes) { return api.cublasSetWorkspace(h, (void *)at, bytes); }

// gemm computes dense column-major products: c (m by n) = op(a) (m by k) times op(b) (k by n).
static cublasStatus_t gemm(cublasHandle_t h, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k, int batch,
		uint64_t a, uint64_t b, uint64_t c, cudaDataType type, cublasComputeType_t compute) {
	static const float one = 1, zero = 0;
	int lda = op_a == CUBLAS_OP_N ? m : k, ldb = op_b == CUBLAS_OP_N ? k : n;
	if (batch == 1)
		return api.cublasGemmEx(h, op_a, op_b, m, n, k, &one, (void *)a, type, lda, (void *)b, type, ldb,
			&zero, (void *)c, CUDA_R_32F, m, compute, CUBLAS_GEMM_DEFAULT);
	return api.cublasGemmStridedBatchedEx(h, op_a, op_b, m, n, k, &one, (void *)a, type, lda, (long long)m * k,
		(void *)b, type, ldb, (long long)k * n, &zero, (void *)c, CUDA_R_32F, m, (long long)m * n, batch, compute, CUBLAS_GEMM_DEFAULT);
}
*/
import "C"

import (
	"fmt"
	"sync"
	"unsafe"

	"github.com/argali-ml/argali/internal/cuda/driver"
	"github.com/argali-ml/argali/internal/cuda/dynlib"
)

// WorkspaceBytes is what NVIDIA recommends for its largest GPUs.
const WorkspaceBytes = 32 << 20

// Load opens the library, once.
var Load = sync.OnceValue(func() error {
	const major = C.CUBLAS_VER_MAJOR
	library := dynlib.Library{
		Name:      fmt.Sprint("libcublas.so.", major),
		Companion: fmt.Sprint("libcublasLt.so.", major),
		Package:   fmt.Sprintf("cuBLAS, a part of CUDA %d", major),
	}
	return library.Load(func(handle unsafe.Pointer) string { return C.GoString(C.load(handle)) })
})

// Handle queues products on one stream.
type Handle struct{ raw C.cublasHandle_t }

// New returns a handle for good. With a workspace of its own, cuBLAS allocates nothing while a
// stream is captured, and gives the same bits each time.
func New(stream driver.Stream, workspace driver.Pointer) (*Handle, error) {
	if err := Load(); err != nil {
		return nil, err
	}
	var raw C.cublasHandle_t
	if err := check("cublasCreate", C.create(&raw)); err != nil {
		return nil, err
	}
	// In this order: setting the stream resets the workspace.
	if err := check("cublasSetStream", C.set_stream(raw, stream.Handle())); err != nil {
		return nil, err
	}
	if err := check("cublasSetWorkspace", C.set_workspace(raw, C.uint64_t(workspace), WorkspaceBytes)); err != nil {
		return nil, err
	}
	return &Handle{raw}, nil
}

// Product is Batch products of a (Rows by Depth) and b (Depth by Columns), each dense and row-major.
// The sizes are from 1 to the greatest int32. The result is float32.
type Product struct {
	Batch, Rows, Columns, Depth int
	// TransposeA and TransposeB say that a factor is stored transposed.
	TransposeA, TransposeB bool
	// BFloat16 says that the factors are stored so. TF32 allows rounding float32 ones to 10 bits.
	BFloat16, TF32 bool
}

// Multiply queues the product.
func (h *Handle) Multiply(p Product, a, b, result driver.Pointer) error {
	typ, compute := C.cudaDataType(C.CUDA_R_32F), C.cublasComputeType_t(C.CUBLAS_COMPUTE_32F)
	if p.BFloat16 {
		typ = C.CUDA_R_16BF
	} else if p.TF32 {
		compute = C.CUBLAS_COMPUTE_32F_FAST_TF32
	}
	// Read by columns, each matrix is its transpose, and the transpose of ab is b's times a's.
	return check("cublasGemmEx", C.gemm(h.raw, operation(p.TransposeB), operation(p.TransposeA),
		C.int(p.Columns), C.int(p.Rows), C.int(p.Depth), C.int(p.Batch), C.uint64_t(b), C.uint64_t(a), C.uint64_t(result), typ, compute))
}

func operation(transposed bool) C.cublasOperation_t {
	if transposed {
		return C.CUBLAS_OP_T
	}
	return C.CUBLAS_OP_N
}

func check(call string, status C.cublasStatus_t) error {
	if status == C.CUBLAS_STATUS_SUCCESS {
		return nil
	}
	return fmt.Errorf("cuBLAS: %s: %s", call, C.GoString(C.explain(status)))
}
