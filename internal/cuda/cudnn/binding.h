/* cuDNN's three convolution passes behind one signature each. */
#include <cudnn.h>
#include <stdint.h>

#define FUNCTIONS(X) \
  X(cudnnGetErrorString) X(cudnnCreate) X(cudnnSetStream) \
  X(cudnnCreateTensorDescriptor) X(cudnnSetTensorNdDescriptor) X(cudnnDestroyTensorDescriptor) \
  X(cudnnCreateFilterDescriptor) X(cudnnSetFilterNdDescriptor) X(cudnnDestroyFilterDescriptor) \
  X(cudnnCreateConvolutionDescriptor) X(cudnnSetConvolutionNdDescriptor) X(cudnnDestroyConvolutionDescriptor) \
  X(cudnnSetConvolutionGroupCount) X(cudnnSetConvolutionMathType) \
  X(cudnnGetConvolutionForwardAlgorithm_v7) X(cudnnGetConvolutionForwardWorkspaceSize) X(cudnnConvolutionForward) \
  X(cudnnGetConvolutionBackwardDataAlgorithm_v7) X(cudnnGetConvolutionBackwardDataWorkspaceSize) X(cudnnConvolutionBackwardData) \
  X(cudnnGetConvolutionBackwardFilterAlgorithm_v7) X(cudnnGetConvolutionBackwardFilterWorkspaceSize) X(cudnnConvolutionBackwardFilter)
#include "../dynlib/symbols.h"

enum { FORWARD, BACKWARD_DATA, BACKWARD_FILTER };
enum { MAX_AXES = 5, MAX_ALGORITHMS = 32 };

/* Sizes are listed in cuDNN's order (batch or filters, channels, space), whatever their order in memory. */
typedef struct {
  int axes, groups;
  int x[MAX_AXES], x_strides[MAX_AXES], y[MAX_AXES], y_strides[MAX_AXES], w[MAX_AXES];
  int pads[MAX_AXES], strides[MAX_AXES], dilations[MAX_AXES];
  cudnnDataType_t type;
  cudnnMathType_t math;
} geometry;

typedef struct {
  cudnnHandle_t handle;
  int pass, algorithm;
  size_t workspace;
  cudnnTensorDescriptor_t x, y;
  cudnnFilterDescriptor_t w;
  cudnnConvolutionDescriptor_t conv;
} convolution;

#define TRY(call) \
  do { \
    cudnnStatus_t status = (call); \
    if (status != CUDNN_STATUS_SUCCESS) return status; \
  } while (0)

static const char *explain(cudnnStatus_t s) { return api.cudnnGetErrorString(s); }
static cudnnStatus_t create(cudnnHandle_t *h) { return api.cudnnCreate(h); }
static cudnnStatus_t set_stream(cudnnHandle_t h, void *stream) { return api.cudnnSetStream(h, stream); }
static int is_unsupported(cudnnStatus_t s) { return CUDNN_STATUS_CATEGORY(s) == CUDNN_STATUS_NOT_SUPPORTED; }

static cudnnStatus_t describe(convolution *c, const geometry *g) {
  TRY(api.cudnnCreateTensorDescriptor(&c->x));
  TRY(api.cudnnCreateTensorDescriptor(&c->y));
  TRY(api.cudnnCreateFilterDescriptor(&c->w));
  TRY(api.cudnnCreateConvolutionDescriptor(&c->conv));
  TRY(api.cudnnSetTensorNdDescriptor(c->x, g->type, g->axes, g->x, g->x_strides));
  TRY(api.cudnnSetTensorNdDescriptor(c->y, g->type, g->axes, g->y, g->y_strides));
  TRY(api.cudnnSetFilterNdDescriptor(c->w, g->type, CUDNN_TENSOR_NHWC, g->axes, g->w));
  TRY(api.cudnnSetConvolutionNdDescriptor(c->conv, g->axes - 2, g->pads, g->strides, g->dilations, CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
  TRY(api.cudnnSetConvolutionGroupCount(c->conv, g->groups));
  return api.cudnnSetConvolutionMathType(c->conv, g->math);
}

static cudnnStatus_t destroy(convolution *c) {
  if (c->x) TRY(api.cudnnDestroyTensorDescriptor(c->x));
  if (c->y) TRY(api.cudnnDestroyTensorDescriptor(c->y));
  if (c->w) TRY(api.cudnnDestroyFilterDescriptor(c->w));
  if (c->conv) TRY(api.cudnnDestroyConvolutionDescriptor(c->conv));
  return CUDNN_STATUS_SUCCESS;
}

#define SUGGEST(Result, function, first, second, third) \
  { \
    Result results[MAX_ALGORITHMS]; \
    int returned = 0; \
    TRY(api.function(c->handle, first, second, c->conv, third, MAX_ALGORITHMS, &returned, results)); \
    for (int i = 0; i < returned; i++) \
      if (results[i].status == CUDNN_STATUS_SUCCESS && results[i].determinism == CUDNN_DETERMINISTIC) \
        algorithms[(*count)++] = results[i].algo; \
    return CUDNN_STATUS_SUCCESS; \
  }

/* suggest lists the deterministic algorithms, the likely fastest first. It times nothing, so the order is always the same. */
static cudnnStatus_t suggest(const convolution *c, int *algorithms, int *count) {
  if (c->pass == FORWARD) SUGGEST(cudnnConvolutionFwdAlgoPerf_t, cudnnGetConvolutionForwardAlgorithm_v7, c->x, c->w, c->y)
  if (c->pass == BACKWARD_DATA) SUGGEST(cudnnConvolutionBwdDataAlgoPerf_t, cudnnGetConvolutionBackwardDataAlgorithm_v7, c->w, c->y, c->x)
  SUGGEST(cudnnConvolutionBwdFilterAlgoPerf_t, cudnnGetConvolutionBackwardFilterAlgorithm_v7, c->x, c->y, c->w)
}

static cudnnStatus_t measure(convolution *c) {
  if (c->pass == FORWARD) return api.cudnnGetConvolutionForwardWorkspaceSize(c->handle, c->x, c->w, c->conv, c->y, c->algorithm, &c->workspace);
  if (c->pass == BACKWARD_DATA) return api.cudnnGetConvolutionBackwardDataWorkspaceSize(c->handle, c->w, c->y, c->conv, c->x, c->algorithm, &c->workspace);
  return api.cudnnGetConvolutionBackwardFilterWorkspaceSize(c->handle, c->x, c->y, c->conv, c->w, c->algorithm, &c->workspace);
}

static cudnnStatus_t convolve(const convolution *c, uint64_t x_at, uint64_t w_at, uint64_t y_at, uint64_t workspace_at) {
  static const float one = 1, zero = 0; /* float for bfloat16 tensors too */
  void *x = (void *)x_at, *w = (void *)w_at, *y = (void *)y_at, *workspace = c->workspace ? (void *)workspace_at : NULL;
  if (c->pass == FORWARD)
    return api.cudnnConvolutionForward(c->handle, &one, c->x, x, c->w, w, c->conv, c->algorithm, workspace, c->workspace, &zero, c->y, y);
  if (c->pass == BACKWARD_DATA)
    return api.cudnnConvolutionBackwardData(c->handle, &one, c->w, w, c->y, y, c->conv, c->algorithm, workspace, c->workspace, &zero, c->x, x);
  return api.cudnnConvolutionBackwardFilter(c->handle, &one, c->x, x, c->y, y, c->conv, c->algorithm, workspace, c->workspace, &zero, c->w, w);
}
