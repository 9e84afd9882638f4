// cuDNN's three passes of a convolution, their algorithms and their workspaces.
#include "descriptors.h"

using namespace pretend;

namespace {

// A pass has the number of the tensor that it writes.
enum Pass { backwardData, backwardFilter, forward };

struct Problem {
  Pass pass;
  Tensor x, w, y;
  Convolution c;

  Problem(Pass pass, const void* xs, const void* ws, const void* ys, const void* cs) : pass(pass), x(tensors[xs]), w(filters[ws]), y(tensors[ys]), c(convolutions[cs]) {
    size_t rank = c.pads.size() + 2;
    require(x.sizes.size() == rank && w.sizes.size() == rank && y.sizes.size() == rank, CUDNN_STATUS_BAD_PARAM, "the descriptors are unset or differ in rank");
    require(rank == 4 || rank == 5, CUDNN_STATUS_NOT_SUPPORTED, "a convolution has 2 or 3 spatial axes");
    require(x.type == w.type && x.type == y.type, CUDNN_STATUS_BAD_PARAM, "the tensors differ in type");
    require((x.type == CUDNN_DATA_FLOAT || x.type == CUDNN_DATA_BFLOAT16) && c.compute == CUDNN_DATA_FLOAT, CUDNN_STATUS_NOT_SUPPORTED,
            "float32 and bfloat16 tensors need float32 as the compute type");
    require(x.sizes[0] == y.sizes[0] && x.sizes[1] == w.sizes[1] * c.groups && y.sizes[1] == w.sizes[0] && w.sizes[0] % c.groups == 0,
            CUDNN_STATUS_BAD_PARAM, "the batch sizes, channels, filters and groups do not agree");
    for (size_t i = 2; i < rank; i++) {
      int room = x.sizes[i] + 2 * c.pads[i - 2] - ((w.sizes[i] - 1) * c.dilations[i - 2] + 1);
      if (room < 0 || y.sizes[i] != room / c.strides[i - 2] + 1) fail(CUDNN_STATUS_BAD_PARAM, "dimension %zu of y is %d, which x, the filter and the pads do not give", i, y.sizes[i]);
    }
    auto allIn = [&](cudnnTensorFormat_t format) { return x.strides == packed(x.sizes, format) && w.strides == packed(w.sizes, format) && y.strides == packed(y.sizes, format); };
    require(allIn(CUDNN_TENSOR_NHWC) || allIn(CUDNN_TENSOR_NCHW), CUDNN_STATUS_NOT_SUPPORTED, "the tensors and the filter must be packed, and in one format");
  }

  // Only the first two algorithms of each pass take channels-last tensors.
  bool offers(int algorithm) const { return algorithm >= 0 && algorithm < 2 && !current().values["refuse convolutions"]; }

  // Algorithm 0 of the backward passes adds with atomics.
  bool deterministic(int algorithm) const { return pass == forward || algorithm != 0; }

  // The size depends on all that it may depend on in cuDNN, so that one asked for other settings is wrong.
  size_t workspace(int algorithm) const {
    if (!offers(algorithm)) throw Fault{CUDNN_STATUS_NOT_SUPPORTED, ""};
    return algorithm == 0 ? 0 : 4 * (size_t(w.sizes[0]) * w.strides[0] + y.sizes[0] + pass) + 512 * (CUDNN_FMA_MATH - c.math);
  }

  // Every math type but FMA lets float32 be multiplied as TF32.
  int bits() const { return c.math == CUDNN_FMA_MATH ? 23 : 10; }

  // Calls visit with the offsets in x, w and y of each tap that falls inside x.
  template <class Visit>
  void taps(size_t axis, size_t atX, size_t atW, size_t atY, const Visit& visit) const {
    if (axis == x.sizes.size()) return visit(atX, atW, atY);
    for (int out = 0; out < y.sizes[axis]; out++) {
      for (int tap = 0; tap < w.sizes[axis]; tap++) {
        int in = out * c.strides[axis - 2] - c.pads[axis - 2] + tap * c.dilations[axis - 2];
        size_t stored = c.mode == CUDNN_CROSS_CORRELATION ? tap : w.sizes[axis] - 1 - tap;
        if (in >= 0 && in < x.sizes[axis]) taps(axis + 1, atX + in * x.strides[axis], atW + stored * w.strides[axis], atY + out * y.strides[axis], visit);
      }
    }
  }

  // The three passes add up the same products, each into another of the three tensors.
  void compute(const std::vector<Operand>& operands, float alpha, float beta) const {
    size_t first = (pass + 1) % 3, second = (pass + 2) % 3;
    std::vector<float> a = operands[first].load(bits()), b = operands[second].load(bits());
    const Operand& result = operands[pass];
    std::vector<double> sums(result.span);
    size_t channels = w.sizes[1], filtersOfGroup = w.sizes[0] / c.groups, steps[] = {size_t(x.strides[1]), size_t(w.strides[1]), 0};
    for (size_t n = 0; n < size_t(x.sizes[0]); n++) {
      taps(2, n * x.strides[0], 0, n * y.strides[0], [&](size_t atX, size_t atW, size_t atY) {
        for (size_t k = 0; k < size_t(w.sizes[0]); k++) {
          size_t at[] = {atX + k / filtersOfGroup * channels * x.strides[1], atW + k * w.strides[0], atY + k * y.strides[1]};
          for (size_t i = 0; i < channels; i++) sums[at[pass] + i * steps[pass]] += double(a[at[first] + i * steps[first]]) * b[at[second] + i * steps[second]];
        }
      });
    }
    touch(result.start, result.span * result.width(), Access::write);
    for (size_t i = 0; i < sums.size(); i++) result.blend(i, alpha, sums[i], beta);
  }
};

// Lists the algorithms, best first, where the best is not deterministic and some that come early are not supported.
template <class Performance>
void suggest(cudnnHandle_t handle, Problem problem, int algorithms, int room, int* count, Performance* into) {
  requireCurrent(*dnnHandles[handle].device, "the handle");
  require(room > 0 && count && into, CUDNN_STATUS_BAD_PARAM, "there is no room for results");
  std::vector<int> order = problem.pass == forward ? std::vector{2, 1, 0} : std::vector{0, 2, 1};
  for (int algorithm = 3; algorithm < algorithms; algorithm++) order.push_back(algorithm);
  if (problem.c.math != CUDNN_FMA_MATH) problem.c.math = problem.x.type == CUDNN_DATA_FLOAT ? CUDNN_DEFAULT_MATH : CUDNN_TENSOR_OP_MATH;
  *count = std::min(room, algorithms);
  for (int i = 0; i < *count; i++) {
    bool offered = problem.offers(order[i]);
    into[i] = {decltype(into->algo)(order[i]), offered ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_NOT_SUPPORTED, -1, offered ? problem.workspace(order[i]) : 0,
               problem.deterministic(order[i]) ? CUDNN_DETERMINISTIC : CUDNN_NON_DETERMINISTIC, problem.c.math, {}};
  }
}

size_t workspaceFor(cudnnHandle_t handle, const Problem& problem, int algorithm) {
  requireCurrent(*dnnHandles[handle].device, "the handle");
  return problem.workspace(algorithm);
}

void convolve(cudnnHandle_t handle, const Problem& problem, int algorithm, const void* x, const void* w, const void* y, const void* alpha, const void* beta,
              void* workspace, size_t workspaceBytes) {
  Stream& stream = dnnHandles[handle].ready();
  require(problem.offers(algorithm), CUDNN_STATUS_NOT_SUPPORTED, "the algorithm is not supported");
  require(x && w && y && alpha && beta, CUDNN_STATUS_BAD_PARAM, "a pointer is null");
  size_t needed = problem.workspace(algorithm);
  if (workspaceBytes < needed) fail(CUDNN_STATUS_BAD_PARAM, "the workspace has %zu bytes, but the algorithm needs %zu", workspaceBytes, needed);
  auto operand = [](const void* start, const Tensor& t) { return Operand{start, t.type == CUDNN_DATA_BFLOAT16, size_t(t.sizes[0]) * t.strides[0]}; };
  std::vector<Operand> operands = {operand(x, problem.x), operand(w, problem.w), operand(y, problem.y), {workspace, false, workspaceBytes / 4}};
  for (const Operand& one : operands) {
    one.check(16);  // the algorithm was chosen with no pointer at hand, so it may load vectors
    for (const Operand* written : {&operands[problem.pass], &operands.back()}) {
      require(written == &one || !written->overlaps(one), CUDNN_STATUS_BAD_PARAM, "the result or the workspace overlaps another operand");
    }
  }
  if (!problem.deterministic(algorithm)) stream.device->values["nondeterministic"]++;
  submit(stream, "cuDNN convolution", [=, alpha = *static_cast<const float*>(alpha), beta = *static_cast<const float*>(beta)] {
    actor.stream->device->values["convolutions"]++;
    spoil(workspace, needed);
    problem.compute(operands, alpha, beta);
  });
}

}  // namespace

using TensorHandle = cudnnTensorDescriptor_t;
using FilterHandle = cudnnFilterDescriptor_t;
using ConvolutionHandle = cudnnConvolutionDescriptor_t;

cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(cudnnHandle_t handle, TensorHandle x, FilterHandle w, ConvolutionHandle c, TensorHandle y, int room,
                                                     int* count, cudnnConvolutionFwdAlgoPerf_t* into) {
  return dnnCall(__func__, [&] { suggest(handle, {forward, x, w, y, c}, CUDNN_CONVOLUTION_FWD_ALGO_COUNT, room, count, into); });
}

cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithm_v7(cudnnHandle_t handle, FilterHandle w, TensorHandle y, ConvolutionHandle c, TensorHandle x, int room,
                                                          int* count, cudnnConvolutionBwdDataAlgoPerf_t* into) {
  return dnnCall(__func__, [&] { suggest(handle, {backwardData, x, w, y, c}, CUDNN_CONVOLUTION_BWD_DATA_ALGO_COUNT, room, count, into); });
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithm_v7(cudnnHandle_t handle, TensorHandle x, TensorHandle y, ConvolutionHandle c, FilterHandle w, int room,
                                                            int* count, cudnnConvolutionBwdFilterAlgoPerf_t* into) {
  return dnnCall(__func__, [&] { suggest(handle, {backwardFilter, x, w, y, c}, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_COUNT, room, count, into); });
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(cudnnHandle_t handle, TensorHandle x, FilterHandle w, ConvolutionHandle c, TensorHandle y,
                                                      cudnnConvolutionFwdAlgo_t algorithm, size_t* bytes) {
  return dnnCall(__func__, [&] { *bytes = workspaceFor(handle, {forward, x, w, y, c}, algorithm); });
}

cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(cudnnHandle_t handle, FilterHandle w, TensorHandle y, ConvolutionHandle c, TensorHandle x,
                                                           cudnnConvolutionBwdDataAlgo_t algorithm, size_t* bytes) {
  return dnnCall(__func__, [&] { *bytes = workspaceFor(handle, {backwardData, x, w, y, c}, algorithm); });
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(cudnnHandle_t handle, TensorHandle x, TensorHandle y, ConvolutionHandle c, FilterHandle w,
                                                             cudnnConvolutionBwdFilterAlgo_t algorithm, size_t* bytes) {
  return dnnCall(__func__, [&] { *bytes = workspaceFor(handle, {backwardFilter, x, w, y, c}, algorithm); });
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void* alpha, TensorHandle xs, const void* x, FilterHandle ws, const void* w, ConvolutionHandle c,
                                      cudnnConvolutionFwdAlgo_t algorithm, void* workspace, size_t bytes, const void* beta, TensorHandle ys, void* y) {
  return dnnCall(__func__, [&] { convolve(handle, {forward, xs, ws, ys, c}, algorithm, x, w, y, alpha, beta, workspace, bytes); });
}

cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void* alpha, FilterHandle ws, const void* w, TensorHandle ys, const void* y, ConvolutionHandle c,
                                           cudnnConvolutionBwdDataAlgo_t algorithm, void* workspace, size_t bytes, const void* beta, TensorHandle xs, void* x) {
  return dnnCall(__func__, [&] { convolve(handle, {backwardData, xs, ws, ys, c}, algorithm, x, w, y, alpha, beta, workspace, bytes); });
}

cudnnStatus_t cudnnConvolutionBackwardFilter(cudnnHandle_t handle, const void* alpha, TensorHandle xs, const void* x, TensorHandle ys, const void* y, ConvolutionHandle c,
                                             cudnnConvolutionBwdFilterAlgo_t algorithm, void* workspace, size_t bytes, const void* beta, FilterHandle ws, void* w) {
  return dnnCall(__func__, [&] { convolve(handle, {backwardFilter, xs, ws, ys, c}, algorithm, x, w, y, alpha, beta, workspace, bytes); });
}
