// cuBLAS: column-major products, with the argument rules of cublasGemmEx and cublasGemmStridedBatchedEx.
#include <cublas_v2.h>

#include "library.h"

using namespace pretend;

namespace {

Handles<Handle, CUBLAS_STATUS_NOT_INITIALIZED> handles;

template <class Body>
cublasStatus_t blasCall(const char* name, Body body) {
  return libraryCall(name, CUBLAS_STATUS_EXECUTION_FAILED, {CUBLAS_STATUS_NOT_INITIALIZED, CUBLAS_STATUS_INVALID_VALUE, CUBLAS_STATUS_NOT_SUPPORTED}, body);
}

// Matrices is a batch of matrices, with the rows and columns that they have after their operation.
struct Matrices {
  Operand memory;
  size_t rowStep, columnStep, batchStep;

  Matrices(const char* name, const void* start, cudaDataType type, cublasOperation_t operation, int rows, int columns, int leading, long long stride, int batch)
      : memory{start, type == CUDA_R_16BF, 0}, rowStep(1), columnStep(leading), batchStep(stride) {
    require(operation == CUBLAS_OP_N || operation == CUBLAS_OP_T || operation == CUBLAS_OP_C, CUBLAS_STATUS_INVALID_VALUE, "no such operation");
    require(type == CUDA_R_32F || type == CUDA_R_16BF, CUBLAS_STATUS_NOT_SUPPORTED, "the double has only float32 and bfloat16");
    require(rows >= 0 && columns >= 0 && batch >= 0 && stride >= 0, CUBLAS_STATUS_INVALID_VALUE, "a size or a stride is negative");
    int least = std::max(1, operation == CUBLAS_OP_N ? rows : columns);
    if (leading < least) fail(CUBLAS_STATUS_INVALID_VALUE, "the leading dimension of %s is %d, but must be at least %d", name, leading, least);
    if (operation != CUBLAS_OP_N) std::swap(rowStep, columnStep);
    if (rows && columns && batch) memory.span = index(batch - 1, rows - 1, columns - 1) + 1;
    memory.check(memory.width());
  }

  size_t index(size_t batch, size_t row, size_t column) const { return batch * batchStep + row * rowStep + column * columnStep; }
};

// Returns the bits that the factors keep. The fast modes are documented only for float32 operands.
int precision(cublasComputeType_t compute, cudaDataType a, cudaDataType b, cudaDataType c) {
  bool plain = compute == CUBLAS_COMPUTE_32F || compute == CUBLAS_COMPUTE_32F_PEDANTIC;
  if (a == b && plain && (a == CUDA_R_16BF || c == CUDA_R_32F)) return 23;
  bool floats = a == CUDA_R_32F && b == a && c == a;
  if (floats && compute == CUBLAS_COMPUTE_32F_FAST_TF32) return 10;
  if (floats && compute == CUBLAS_COMPUTE_32F_FAST_16BF) return 7;
  fail(CUBLAS_STATUS_NOT_SUPPORTED, "compute type %d does not go with operands of types %d, %d and %d", compute, a, b, c);
}

float hostScalar(const void* at) {
  require(at && size_t(static_cast<const char*>(at) - heap) >= heapBytes, CUBLAS_STATUS_INVALID_VALUE, "alpha and beta must be on the host");
  return *static_cast<const float*>(at);
}

}  // namespace

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  return blasCall(__func__, [&] {
    Device& device = current();
    requireNoCapture();
    handles.add(handle).device = &device;
  });
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  return blasCall(__func__, [&] { handles.remove(handle); });
}

// Setting the stream also gives up the caller's workspace.
cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  return blasCall(__func__, [&] { handles[handle] = {handles[handle].device, stream, nullptr, 0}; });
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, size_t bytes) {
  return blasCall(__func__, [&] {
    require(reinterpret_cast<uintptr_t>(workspace) % 256 == 0, CUBLAS_STATUS_INVALID_VALUE, "the workspace is not aligned to 256 bytes");
    if (bytes) reach(*handles[handle].device, workspace, bytes, 256);
    handles[handle].workspace = workspace;
    handles[handle].workspaceBytes = bytes;
  });
}

const char* cublasGetStatusString(cublasStatus_t status) {
  switch (status) {
    case CUBLAS_STATUS_SUCCESS: return "success";
    case CUBLAS_STATUS_NOT_INITIALIZED: return "the library was not initialized";
    case CUBLAS_STATUS_INVALID_VALUE: return "an invalid value";
    case CUBLAS_STATUS_NOT_SUPPORTED: return "not supported";
    default: return "execution failed";
  }
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t transA, cublasOperation_t transB, int m, int n, int k, const void* alpha,
                                          const void* A, cudaDataType typeA, int lda, long long strideA, const void* B, cudaDataType typeB, int ldb,
                                          long long strideB, const void* beta, void* C, cudaDataType typeC, int ldc, long long strideC, int batch,
                                          cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
  return blasCall("cublasGemm", [&] {
    Handle state = handles[handle];
    Stream& stream = state.ready();
    require(algorithm == CUBLAS_GEMM_DEFAULT, CUBLAS_STATUS_NOT_SUPPORTED, "the double has only the default algorithm");
    require(!stream.capture || state.workspace, CUBLAS_STATUS_NOT_SUPPORTED, "with no workspace of the caller's, a captured product allocates memory");
    Matrices a("A", A, typeA, transA, m, k, lda, strideA, batch), b("B", B, typeB, transB, k, n, ldb, strideB, batch);
    Matrices c("C", C, typeC, CUBLAS_OP_N, m, n, ldc, strideC, batch);
    require(!c.memory.overlaps(a.memory) && !c.memory.overlaps(b.memory), CUBLAS_STATUS_INVALID_VALUE, "the result overlaps a factor");
    require(batch < 2 || !c.memory.span || c.batchStep > c.index(0, m - 1, n - 1), CUBLAS_STATUS_INVALID_VALUE, "the results of a batch overlap");
    submit(stream, "cuBLAS product", [=, bits = precision(compute, typeA, typeB, typeC), alpha = hostScalar(alpha), beta = hostScalar(beta)] {
      actor.stream->device->values["products"]++;
      spoil(state.workspace, state.workspaceBytes);
      std::vector<float> left = a.memory.load(bits), right = b.memory.load(bits);
      for (int z = 0; z < batch; z++) {
        for (int j = 0; j < n; j++) {
          touch(c.memory.at(c.index(z, 0, j)), m * c.memory.width(), Access::write);
          for (int i = 0; i < m; i++) {
            double sum = 0;
            for (int p = 0; p < k; p++) sum += double(left[a.index(z, i, p)]) * right[b.index(z, p, j)];
            c.memory.blend(c.index(z, i, j), alpha, sum, beta);
          }
        }
      }
    });
  });
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t transA, cublasOperation_t transB, int m, int n, int k, const void* alpha, const void* A,
                            cudaDataType typeA, int lda, const void* B, cudaDataType typeB, int ldb, const void* beta, void* C, cudaDataType typeC, int ldc,
                            cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
  return cublasGemmStridedBatchedEx(handle, transA, transB, m, n, k, alpha, A, typeA, lda, 0, B, typeB, ldb, 0, beta, C, typeC, ldc, 0, 1, compute, algorithm);
}
