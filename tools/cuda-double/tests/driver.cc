// What the double finds in the use of memory, streams and graphs.
#include <cmath>
#include <thread>

#include "harness.h"

namespace {

CUevent recorded(CUstream on) {
  CUevent event;
  EXPECT(!cuEventCreate(&event, CU_EVENT_DISABLE_TIMING) && !cuEventRecord(event, on));
  return event;
}

CUgraphExec captured(std::function<void()> work) {
  CUgraph graph;
  CUgraphExec executable;
  EXPECT(!cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
  work();
  EXPECT(!cuStreamEndCapture(stream, &graph) && !cuGraphInstantiateWithFlags(&executable, graph, 0) && !cuGraphDestroy(graph));
  return executable;
}

Case forbiddenInCapture(const char* name, std::function<CUresult(CUdeviceptr)> call) {
  return Case(name, "invalidated", [=] {
    CUdeviceptr p = allocate(4);
    CUgraph graph;
    EXPECT(!cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    EXPECT(call(p) == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    EXPECT(cuStreamEndCapture(stream, &graph) == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  });
}

Case driverCases[] = {
    {"a result is not there before the wait", nullptr, [] {
       float* host = pin(1);
       EXPECT(!cuMemcpyDtoHAsync(host, upload({3}), 4, stream) && std::isnan(*host));
       EXPECT(!cuEventSynchronize(recorded(stream)) && *host == 3);
       EXPECT(cudaDoubleGet(0, "bytes up") == 4 && cudaDoubleGet(0, "bytes down") == 4 && cudaDoubleGet(1, "bytes up") == 0);
     }},
    {"pinned memory changed during its copy", "without waiting", [] {
       float* host = pin(1);
       EXPECT(!cuMemcpyHtoDAsync(allocate(4), host, 4, stream));
       *host = 1;
       EXPECT(cuStreamSynchronize(stream));
     }},
    {"streams joined by an event", nullptr, [] {
       CUstream other = newStream();
       CUdeviceptr p = allocate(4);
       EXPECT(!cuMemsetD8Async(p, 0, 4, other) && !cuStreamWaitEvent(stream, recorded(other), 0) && download(p, 1)[0] == 0);
     }},
    {"streams joined by the host", nullptr, [] {
       CUstream other = newStream();
       CUdeviceptr p = allocate(4);
       EXPECT(!cuMemsetD8Async(p, 0, 4, other) && !cuStreamSynchronize(other) && download(p, 1)[0] == 0);
     }},
    {"streams that are not joined", "another stream", [] {
       CUstream other = newStream();
       CUdeviceptr p = allocate(4);
       EXPECT(!cuMemsetD8Async(p, 0, 4, other) && !cuMemcpyDtoHAsync(pin(1), p, 4, stream));
       EXPECT(!cuStreamSynchronize(other) && cuStreamSynchronize(stream));
     }},
    {"pageable memory", "not pinned", [] {
       float host;
       EXPECT(cuMemcpyDtoHAsync(&host, allocate(4), 4, stream));
     }},
    {"too long a copy", "outside an allocation", [] { EXPECT(cuMemcpyHtoDAsync(allocate(4), pin(2), 8, stream)); }},
    {"a copy onto itself", "overlap", [] {
       CUdeviceptr p = allocate(12);
       EXPECT(cuMemcpyDtoDAsync(p, p + 4, 8, stream));
     }},
    {"no context", "no context", [] {
       std::thread([] {
         CUdeviceptr p;
         EXPECT(cuMemAlloc(&p, 4) == CUDA_ERROR_INVALID_CONTEXT);
       }).join();
     }},
    {"another context's stream", "the stream belongs to device 0", [] {
       use(1);
       EXPECT(cuMemsetD8Async(allocate(4), 0, 4, stream));
     }},
    {"the default stream", "default stream", [] { EXPECT(cuMemsetD8Async(allocate(4), 0, 4, nullptr)); }},
    {"a destroyed event", "destroyed", [] {
       CUevent event = recorded(stream);
       EXPECT(!cuEventDestroy(event) && cuEventSynchronize(event));
     }},
    {"freeing twice", "freed already", [] {
       CUdeviceptr p = allocate(4);
       EXPECT(!cuMemFree(p) && cuMemFree(p));
     }},
    {"running out of memory", nullptr, [] {
       cudaDoubleSet(0, "memory", 1000);
       CUdeviceptr first = allocate(600), second;
       size_t free, total;
       EXPECT(cuMemAlloc(&second, 600) == CUDA_ERROR_OUT_OF_MEMORY && !cuMemGetInfo(&free, &total) && free == 400 && total == 1000);
       EXPECT(!cuMemFree(first) && !cuMemAlloc(&second, 600));
     }},
    {"a graph runs when it is launched, and only then", nullptr, [] {
       CUfunction increment = kernel("p[t] += 1;");
       CUdeviceptr p = upload({0});
       CUgraphExec graph = captured([&] { launch(increment, 1, 1, p); });
       EXPECT(download(p, 1)[0] == 0 && !cuGraphLaunch(graph, stream) && !cuGraphLaunch(graph, stream) && download(p, 1)[0] == 2);
       EXPECT(cudaDoubleGet(0, "graph launches") == 2 && cudaDoubleGet(0, "kernels") == 2 && cudaDoubleGet(0, "waits") == 2);
     }},
    {"a graph that outlives its memory", "has been freed", [] {
       CUdeviceptr p = allocate(4);
       CUgraphExec graph = captured([&] { cuMemsetD8Async(p, 0, 4, stream); });
       EXPECT(!cuMemFree(p) && !cuGraphLaunch(graph, stream) && cuStreamSynchronize(stream));
     }},
    forbiddenInCapture("allocating in a capture", [](CUdeviceptr p) { return cuMemAlloc(&p, 4); }),
    forbiddenInCapture("freeing in a capture", cuMemFree),
    forbiddenInCapture("waiting in a capture", [](CUdeviceptr) { return cuStreamSynchronize(stream); }),
    {"ending a capture on another thread", "another thread", [] {
       EXPECT(!cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
       std::thread([] {
         CUgraph graph;
         use(0);
         EXPECT(cuStreamEndCapture(stream, &graph) == CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
       }).join();
     }},
};

}  // namespace
