// Stream capture and graphs. A graph is the work of one stream, with its arguments as they were at capture.
#include "double.h"

namespace pretend {
namespace {

struct Graph {
  Device* device;
  std::vector<Work> nodes;
};

Handles<Graph, CUDA_ERROR_INVALID_VALUE> graphs, executables;

}  // namespace

void requireNoCapture() {
  for (auto& stream : allStreams()) {
    auto& capture = stream->capture;
    if (!capture || capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED) continue;
    if (capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL || capture->thread == std::this_thread::get_id()) {
      capture->invalidated = true;
      fail(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "not allowed while a stream is being captured");
    }
  }
}

}  // namespace pretend

using namespace pretend;

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  return call<CUresult>(__func__, [&] {
    Stream& stream = streamOf(handle);
    require(!stream.capture, CUDA_ERROR_ILLEGAL_STATE, "the stream is being captured already");
    stream.capture = Stream::Capture{mode, std::this_thread::get_id(), false, {}};
  });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
  return call<CUresult>(__func__, [&] {
    Stream& stream = streamOf(handle);
    require(stream.capture.has_value(), CUDA_ERROR_ILLEGAL_STATE, "the stream is not being captured");
    Stream::Capture capture = std::move(*stream.capture);
    stream.capture.reset();
    *graph = nullptr;
    require(capture.mode == CU_STREAM_CAPTURE_MODE_RELAXED || capture.thread == std::this_thread::get_id(),
            CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "the capture began on another thread");
    require(!capture.invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "the capture has been invalidated");
    stream.device->values["captures"]++;
    graphs.add(graph) = {stream.device, std::move(capture.nodes)};
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph handle, unsigned long long flags) {
  return call<CUresult>(__func__, [&] {
    Graph& graph = graphs[handle];
    requireCurrent(*graph.device, "the graph");
    require(flags == 0, CUDA_ERROR_NOT_SUPPORTED, "the double knows no flags");
    executables.add(executable) = graph;
  });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream handle) {
  return call<CUresult>(__func__, [&] {
    Stream& stream = streamOf(handle);
    auto graph = executables.share(executable);
    requireCurrent(*graph->device, "the graph");
    require(!stream.capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "a graph cannot be launched into a stream that is being captured");
    stream.device->values["graph launches"]++;
    submit(stream, "graph", [graph] {
      for (Work& node : graph->nodes) node();
    });
  });
}

CUresult cuGraphDestroy(CUgraph handle) {
  return call<CUresult>(__func__, [&] { graphs.remove(handle); });
}

CUresult cuGraphExecDestroy(CUgraphExec handle) {
  return call<CUresult>(__func__, [&] { executables.remove(handle); });
}
