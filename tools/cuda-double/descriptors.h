// cuDNN's handles and descriptors.
#pragma once

#include <cudnn.h>

#include "library.h"

namespace pretend {

// Tensor describes images as N, C, space, or filters as K, C, space.
struct Tensor {
  cudnnDataType_t type;
  std::vector<int> sizes, strides;
};

struct Convolution {
  std::vector<int> pads, strides, dilations;
  cudnnConvolutionMode_t mode;
  cudnnDataType_t compute;
  cudnnMathType_t math = CUDNN_DEFAULT_MATH;
  int groups = 1;
};

extern Handles<Handle, CUDNN_STATUS_BAD_PARAM> dnnHandles;
extern Handles<Tensor, CUDNN_STATUS_BAD_PARAM> tensors, filters;
extern Handles<Convolution, CUDNN_STATUS_BAD_PARAM> convolutions;

template <class Body>
cudnnStatus_t dnnCall(const char* name, Body body) {
  return libraryCall(name, CUDNN_STATUS_EXECUTION_FAILED, {CUDNN_STATUS_BAD_PARAM, CUDNN_STATUS_NOT_SUPPORTED}, body);
}

// Returns the strides of a dense tensor.
std::vector<int> packed(const std::vector<int>& sizes, cudnnTensorFormat_t format);

}  // namespace pretend
