#include "descriptors.h"

#include <numeric>

namespace pretend {

Handles<Handle, CUDNN_STATUS_BAD_PARAM> dnnHandles;
Handles<Tensor, CUDNN_STATUS_BAD_PARAM> tensors, filters;
Handles<Convolution, CUDNN_STATUS_BAD_PARAM> convolutions;

std::vector<int> packed(const std::vector<int>& sizes, cudnnTensorFormat_t format) {
  std::vector<int> order(sizes.size()), strides(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  if (format == CUDNN_TENSOR_NHWC) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  int stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    strides[*axis] = stride;
    stride *= sizes[*axis];
  }
  return strides;
}

}  // namespace pretend

using namespace pretend;

namespace {

std::vector<int> atLeast(int least, const int* values, int count, const char* what) {
  for (int i = 0; i < count; i++) {
    if (values[i] < least) fail(CUDNN_STATUS_BAD_PARAM, "%s is %d, but must be at least %d", what, values[i], least);
  }
  return {values, values + count};
}

std::vector<int> sizesOf(int rank, const int* sizes) {
  require(rank >= 4 && rank <= CUDNN_DIM_MAX, CUDNN_STATUS_NOT_SUPPORTED, "a tensor must have 4 to 8 dimensions");
  std::vector<int> checked = atLeast(1, sizes, rank, "a dimension");
  require(std::accumulate(sizes, sizes + rank, 1.0, std::multiplies<>()) <= INT32_MAX, CUDNN_STATUS_NOT_SUPPORTED, "a tensor must have under 2^31 elements");
  return checked;
}

}  // namespace

size_t cudnnGetVersion() { return CUDNN_VERSION; }

const char* cudnnGetErrorString(cudnnStatus_t status) {
  switch (status) {
    case CUDNN_STATUS_SUCCESS: return "CUDNN_STATUS_SUCCESS";
    case CUDNN_STATUS_BAD_PARAM: return "CUDNN_STATUS_BAD_PARAM";
    case CUDNN_STATUS_NOT_SUPPORTED: return "CUDNN_STATUS_NOT_SUPPORTED";
    default: return "CUDNN_STATUS_EXECUTION_FAILED";
  }
}

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  return dnnCall(__func__, [&] {
    Device& device = current();
    requireNoCapture();
    dnnHandles.add(handle).device = &device;
  });
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  return dnnCall(__func__, [&] { dnnHandles.remove(handle); });
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  return dnnCall(__func__, [&] { dnnHandles[handle].stream = stream; });
}

#define DESCRIPTOR(Kind, table)                                                       \
  cudnnStatus_t cudnnCreate##Kind##Descriptor(cudnn##Kind##Descriptor_t* handle) {    \
    return dnnCall(__func__, [&] { table.add(handle); });                             \
  }                                                                                   \
  cudnnStatus_t cudnnDestroy##Kind##Descriptor(cudnn##Kind##Descriptor_t handle) {    \
    return dnnCall(__func__, [&] {                                                    \
      if (handle) table.remove(handle);                                               \
    });                                                                               \
  }
DESCRIPTOR(Tensor, tensors)
DESCRIPTOR(Filter, filters)
DESCRIPTOR(Convolution, convolutions)

cudnnStatus_t cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t handle, cudnnDataType_t type, int rank, const int sizes[], const int strides[]) {
  return dnnCall(__func__, [&] { tensors[handle] = {type, sizesOf(rank, sizes), atLeast(1, strides, rank, "a stride")}; });
}

// The dimensions are K, C, space in either format.
cudnnStatus_t cudnnSetFilterNdDescriptor(cudnnFilterDescriptor_t handle, cudnnDataType_t type, cudnnTensorFormat_t format, int rank, const int sizes[]) {
  return dnnCall(__func__, [&] {
    require(format == CUDNN_TENSOR_NCHW || format == CUDNN_TENSOR_NHWC, CUDNN_STATUS_BAD_PARAM, "no such format");
    std::vector<int> checked = sizesOf(rank, sizes);
    filters[handle] = {type, checked, packed(checked, format)};
  });
}

cudnnStatus_t cudnnSetConvolutionNdDescriptor(cudnnConvolutionDescriptor_t handle, int axes, const int pads[], const int strides[], const int dilations[],
                                              cudnnConvolutionMode_t mode, cudnnDataType_t compute) {
  return dnnCall(__func__, [&] {
    require(axes >= 0 && axes <= CUDNN_DIM_MAX - 2, CUDNN_STATUS_BAD_PARAM, "no such number of spatial axes");
    require(mode == CUDNN_CONVOLUTION || mode == CUDNN_CROSS_CORRELATION, CUDNN_STATUS_BAD_PARAM, "no such mode");
    Convolution& c = convolutions[handle];
    c = {atLeast(0, pads, axes, "a pad"), atLeast(1, strides, axes, "a stride"), atLeast(1, dilations, axes, "a dilation"), mode, compute, c.math, c.groups};
  });
}

cudnnStatus_t cudnnSetConvolutionGroupCount(cudnnConvolutionDescriptor_t handle, int groups) {
  return dnnCall(__func__, [&] { convolutions[handle].groups = atLeast(1, &groups, 1, "the number of groups")[0]; });
}

cudnnStatus_t cudnnSetConvolutionMathType(cudnnConvolutionDescriptor_t handle, cudnnMathType_t math) {
  return dnnCall(__func__, [&] {
    require(math >= CUDNN_DEFAULT_MATH && math <= CUDNN_FMA_MATH, CUDNN_STATUS_BAD_PARAM, "no such math type");
    convolutions[handle].math = math;
  });
}
