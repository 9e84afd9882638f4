#include "harness.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace {

struct Registered {
  const char *name, *fault;
  std::function<void()> body;
};

std::vector<Registered>& cases() {
  static std::vector<Registered> all;
  return all;
}

[[noreturn]] void run(const Registered& one) {
  EXPECT(freopen("/dev/null", "w", stderr));
  EXPECT(cuInit(0) == CUDA_SUCCESS);
  use(0);
  stream = newStream();
  one.body();
  char last[1024];
  long long faults = cudaDoubleFaults(last, sizeof last);
  if (one.fault ? strstr(last, one.fault) != nullptr : faults == 0) exit(0);
  printf("the last fault is \"%s\", but should hold \"%s\"\n", last, one.fault ? one.fault : "");
  exit(1);
}

}  // namespace

Case::Case(const char* name, const char* fault, std::function<void()> body) { cases().push_back({name, fault, body}); }

CUstream stream;

void use(int device) {
  CUcontext context;
  EXPECT(!cuDevicePrimaryCtxRetain(&context, device) && !cuCtxSetCurrent(context));
}

CUstream newStream() {
  CUstream made;
  EXPECT(!cuStreamCreate(&made, CU_STREAM_NON_BLOCKING));
  return made;
}

CUdeviceptr allocate(size_t bytes) {
  CUdeviceptr address;
  EXPECT(!cuMemAlloc(&address, bytes));
  return address;
}

float* pin(size_t floats) {
  void* at;
  EXPECT(!cuMemHostAlloc(&at, 4 * floats, 0));
  return static_cast<float*>(at);
}

CUdeviceptr upload(const std::vector<float>& values) {
  float* host = pin(values.size());
  std::copy(values.begin(), values.end(), host);
  CUdeviceptr address = allocate(4 * values.size());
  EXPECT(!cuMemcpyHtoDAsync(address, host, 4 * values.size(), stream));
  return address;
}

std::vector<float> download(CUdeviceptr from, size_t floats) {
  float* host = pin(floats);
  EXPECT(!cuMemcpyDtoHAsync(host, from, 4 * floats, stream) && !cuStreamSynchronize(stream));
  return {host, host + floats};
}

std::string image(const std::string& source, const char* architecture) {
  nvrtcProgram program;
  size_t size;
  std::string option = std::string("--gpu-architecture=") + architecture;
  const char* options[] = {option.c_str()};
  EXPECT(!nvrtcCreateProgram(&program, source.c_str(), "k.cu", 0, nullptr, nullptr));
  if (nvrtcCompileProgram(program, 1, options)) return "";
  EXPECT(!nvrtcGetCUBINSize(program, &size));
  std::string cubin(size, 0);
  EXPECT(!nvrtcGetCUBIN(program, cubin.data()));
  return cubin;
}

CUfunction kernel(const std::string& body) {
  std::string cubin = image("extern \"C\" __global__ void k(float* p) { int t = threadIdx.x, b = blockIdx.x; " + body + " }", "sm_90");
  CUmodule module;
  CUfunction function;
  EXPECT(!cuModuleLoadData(&module, cubin.c_str()) && !cuModuleGetFunction(&function, module, "k"));
  return function;
}

CUresult launch(CUfunction function, unsigned blocks, unsigned threads, CUdeviceptr p, CUstream on) {
  void* parameters[] = {&p};
  return cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, on, parameters, nullptr);
}

int main() {
  int failed = 0;
  for (const Registered& one : cases()) {
    fflush(stdout);
    if (fork() == 0) run(one);
    int status;
    if (wait(&status) < 0 || status != 0) {
      failed++;
      printf("FAIL %s\n", one.name);
    }
  }
  printf("%zu cases of the double, %d failed\n", cases().size(), failed);
  return failed != 0;
}
