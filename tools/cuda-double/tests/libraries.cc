// What the doubles of cuBLAS and cuDNN compute and refuse. The expected values are worked out from their documented layouts.
#include <cublas_v2.h>
#include <cudnn.h>

#include "harness.h"

namespace {

using Floats = std::vector<float>;
const float one = 1, zero = 0;

// A is 2 by 3 and B is 3 by 1.
struct Product {
  cublasHandle_t handle;
  CUdeviceptr a = upload({1, 2, 3, 4, 5, 6}), b = upload({1, 10, 100}), c = allocate(8);
  cublasOperation_t operation = CUBLAS_OP_N;
  int lda = 2;
  cudaDataType type = CUDA_R_32F;
  cublasComputeType_t compute = CUBLAS_COMPUTE_32F;

  Product() { EXPECT(!cublasCreate(&handle) && !cublasSetStream(handle, stream)); }
  cublasStatus_t run() {
    return cublasGemmEx(handle, operation, CUBLAS_OP_N, 2, 1, 3, &one, pointer(a), type, lda, pointer(b), type, 3, &zero, pointer(c), CUDA_R_32F, 2, compute,
                        CUBLAS_GEMM_DEFAULT);
  }
  Floats result() {
    EXPECT(!run());
    return download(c, 2);
  }
};

// x is one row of 3 pixels with 2 channels, and the one filter is 2 wide.
struct Convolution {
  cudnnHandle_t handle;
  cudnnTensorDescriptor_t xs, ys;
  cudnnFilterDescriptor_t ws;
  cudnnConvolutionDescriptor_t c;
  CUdeviceptr x = upload({1, 2, 3, 4, 5, 6}), w = upload({1, 10, 100, 1000}), y = upload({1, 2}), workspace = allocate(4096);
  size_t workspaceBytes = 4096;

  Convolution() {
    EXPECT(!cudnnCreate(&handle) && !cudnnSetStream(handle, stream) && !cudnnCreateTensorDescriptor(&xs) && !cudnnCreateTensorDescriptor(&ys));
    EXPECT(!cudnnCreateFilterDescriptor(&ws) && !cudnnCreateConvolutionDescriptor(&c));
    int filter[] = {1, 2, 1, 2};
    EXPECT(!row(xs, 3, 2) && !row(ys, 2, 1) && !cudnnSetFilterNdDescriptor(ws, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NHWC, 4, filter));
    EXPECT(!pad(0) && !cudnnSetConvolutionMathType(c, CUDNN_FMA_MATH));
  }
  static cudnnStatus_t row(cudnnTensorDescriptor_t descriptor, int width, int channels) {
    int sizes[] = {1, channels, 1, width}, strides[] = {width * channels, 1, width * channels, channels};
    return cudnnSetTensorNdDescriptor(descriptor, CUDNN_DATA_FLOAT, 4, sizes, strides);
  }
  cudnnStatus_t pad(int sides) {
    int pads[] = {0, sides}, ones[] = {1, 1};
    return cudnnSetConvolutionNdDescriptor(c, 2, pads, ones, ones, CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT);
  }
  cudnnStatus_t forward() {
    return cudnnConvolutionForward(handle, &one, xs, pointer(x), ws, pointer(w), c, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, pointer(workspace),
                                   workspaceBytes, &zero, ys, pointer(y));
  }
};

template <class Call>
Case with(const char* name, const char* fault, void (*body)(Call&)) {
  return Case(name, fault, [=] {
    Call call;
    body(call);
  });
}

constexpr float justOverOne = 1 + 1.0f / 4096 + 1.0f / 1024;  // TF32 keeps the larger of the two fractions

Case libraryCases[] = {
    with<Product>("matrices are column-major", nullptr, [](auto& p) {
      EXPECT(p.result() == Floats({531, 642}));
      p.operation = CUBLAS_OP_T, p.lda = 3;
      EXPECT(p.result() == Floats({321, 654}));
    }),
    with<Product>("TF32 products", nullptr, [](auto& p) {
      p.b = upload({justOverOne, 0, 0});
      EXPECT(p.result()[0] == justOverOne);
      p.compute = CUBLAS_COMPUTE_32F_FAST_TF32;
      EXPECT(p.result()[0] == 1 + 1.0f / 1024);
    }),
    with<Product>("bfloat16 is the upper half of a float32", nullptr, [](auto& p) {
      p.type = CUDA_R_16BF, p.a = upload({2, 3, 4}), p.b = upload({10, 0});
      EXPECT(p.result() == Floats({0, 30}));
    }),
    with<Product>("a short leading dimension", "must be at least 3", [](auto& p) { EXPECT((p.operation = CUBLAS_OP_T, p.run())); }),
    with<Product>("a long leading dimension", "outside an allocation", [](auto& p) { EXPECT((p.lda = 3, p.run())); }),
    with<Product>("a product in place", "overlaps a factor", [](auto& p) { EXPECT((p.c = p.a, p.run())); }),
    with<Product>("TF32 with bfloat16", "does not go with", [](auto& p) { EXPECT((p.type = CUDA_R_16BF, p.compute = CUBLAS_COMPUTE_32F_FAST_TF32, p.run())); }),
    with<Product>("a handle of another context", "the handle belongs to device 0", [](auto& p) { EXPECT((use(1), p.run())); }),
    with<Product>("a misaligned workspace", "256 bytes", [](auto& p) { EXPECT(cublasSetWorkspace(p.handle, pointer(allocate(64) + 16), 16)); }),
    with<Product>("a workspace lost by setting the stream", "no workspace", [](auto& p) {
      EXPECT(!cublasSetWorkspace(p.handle, pointer(allocate(64)), 64) && !cublasSetStream(p.handle, stream));
      EXPECT(!cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL) && p.run());
    }),
    with<Convolution>("the forward pass", nullptr, [](auto& c) { EXPECT(!c.forward() && download(c.y, 2) == Floats({4321, 6543})); }),
    with<Convolution>("the pass to the data", nullptr, [](auto& c) {
      EXPECT(!cudnnConvolutionBackwardData(c.handle, &one, c.ws, pointer(c.w), c.ys, pointer(c.y), c.c, CUDNN_CONVOLUTION_BWD_DATA_ALGO_0, nullptr, 0, &zero, c.xs, pointer(c.x)));
      EXPECT(download(c.x, 6) == Floats({1, 10, 102, 1020, 200, 2000}) && cudaDoubleGet(0, "nondeterministic") == 1);
    }),
    with<Convolution>("the pass to the filter", nullptr, [](auto& c) {
      EXPECT(!cudnnConvolutionBackwardFilter(c.handle, &one, c.xs, pointer(c.x), c.ys, pointer(c.y), c.c, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_0, nullptr, 0, &zero, c.ws, pointer(c.w)));
      EXPECT(download(c.w, 4) == Floats({7, 10, 13, 16}));
    }),
    with<Convolution>("the default math is TF32", nullptr, [](auto& c) {
      c.w = upload({justOverOne, 0, 0, 0});
      EXPECT(!c.forward() && download(c.y, 1)[0] == justOverOne);
      EXPECT(!cudnnSetConvolutionMathType(c.c, CUDNN_DEFAULT_MATH) && !c.forward() && download(c.y, 1)[0] == 1 + 1.0f / 1024);
    }),
    with<Convolution>("padding on one side", "dimension 3 of y", [](auto& c) { EXPECT(!c.row(c.ys, 3, 1) && c.forward()); }),
    with<Convolution>("negative padding", "a pad is -1", [](auto& c) { EXPECT(c.pad(-1)); }),
    with<Convolution>("an empty tensor", "a dimension is 0", [](auto& c) { EXPECT(c.row(c.xs, 0, 2)); }),
    with<Convolution>("groups that do not divide", "do not agree", [](auto& c) { EXPECT(!cudnnSetConvolutionGroupCount(c.c, 2) && c.forward()); }),
    with<Convolution>("a short workspace", "the algorithm needs", [](auto& c) { EXPECT((c.workspaceBytes = 4, c.forward())); }),
    with<Convolution>("a result in the workspace", "overlaps", [](auto& c) { EXPECT((c.y = c.workspace, c.forward())); }),
    with<Convolution>("a misaligned tensor", "not aligned to 16", [](auto& c) { EXPECT((c.y = allocate(12) + 4, c.forward())); }),
};

}  // namespace
