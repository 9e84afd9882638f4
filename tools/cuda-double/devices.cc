// Devices, contexts, errors, and the counters and settings that tests use.
#include <condition_variable>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "control.h"
#include "double.h"

namespace pretend {
namespace {

std::mutex lock;
auto& called = *new std::condition_variable_any;
thread_local Device* context;
bool initialized;
long long faults;
std::string& lastFault = *new std::string;

std::vector<Device>& devices() {
  static auto& all = *[] {
    // The last is newer than any that NVRTC knows, so it takes only PTX.
    const int capabilities[] = {90, 80, 86, 150};
    const char* count = getenv("CUDA_DOUBLE_DEVICES");
    const std::map<std::string, long long> settings{{"memory", 1 << 30}, {"nccl patience", 120000}};
    auto made = new std::vector<Device>;
    for (int i = 0; i < (count ? atoi(count) : 4); i++) made->push_back({i, capabilities[i % 4], false, 0, settings});
    return made;
  }();
  return all;
}

Device& deviceAt(int index) {
  require(initialized, CUDA_ERROR_NOT_INITIALIZED, "cuInit has not been called");
  if (index < 0 || size_t(index) >= devices().size()) throw Fault{CUDA_ERROR_INVALID_DEVICE, ""};
  return devices()[index];
}

}  // namespace

void fail(int status, const char* format, ...) {
  char text[1024];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  throw Fault{status, text};
}

int guarded(const char* name, const std::function<void()>& body) {
  std::lock_guard<std::mutex> held(lock);
  called.notify_all();
  try {
    body();
    return 0;
  } catch (const Fault& fault) {
    if (!fault.message.empty()) {
      faults++;
      lastFault = fault.message;
      fprintf(stderr, "CUDA double: %s: %s\n", name, fault.message.c_str());
    }
    return fault.status;
  }
}

bool awaitOthers(long long milliseconds, const std::function<bool()>& condition) {
  called.notify_all();
  return called.wait_for(lock, std::chrono::milliseconds(milliseconds), condition);
}

Device& current() {
  require(context, CUDA_ERROR_INVALID_CONTEXT, "no context is current on this thread");
  if (context->broken) throw Fault{context->broken, ""};
  return *context;
}

void requireCurrent(const Device& device, const char* what) {
  if (&device != &current()) fail(CUDA_ERROR_INVALID_CONTEXT, "%s belongs to device %d, but the current context to device %d", what, device.index, context->index);
}

}  // namespace pretend

using namespace pretend;

long long cudaDoubleGet(int device, const char* name) {
  std::lock_guard<std::mutex> held(lock);
  return devices().at(device).values[name];
}

void cudaDoubleSet(int device, const char* name, long long value) {
  std::lock_guard<std::mutex> held(lock);
  devices().at(device).values[name] = value;
}

long long cudaDoubleFaults(char* last, size_t room) {
  std::lock_guard<std::mutex> held(lock);
  snprintf(last, room, "%s", lastFault.c_str());
  return faults;
}

CUresult cuInit(unsigned flags) {
  return call<CUresult>(__func__, [&] {
    require(flags == 0, CUDA_ERROR_INVALID_VALUE, "the flags must be 0");
    if (devices().empty()) throw Fault{CUDA_ERROR_NO_DEVICE, ""};
    initialized = true;
  });
}

CUresult cuDriverGetVersion(int* version) {
  *version = CUDA_VERSION;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  return call<CUresult>(__func__, [&] {
    deviceAt(0);
    *count = devices().size();
  });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return call<CUresult>(__func__, [&] { *device = deviceAt(ordinal).index; });
}

CUresult cuDeviceGetName(char* name, int room, CUdevice device) {
  return call<CUresult>(__func__, [&] { snprintf(name, room, "Test double sm_%d", deviceAt(device).capability); });
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  return call<CUresult>(__func__, [&] { *bytes = deviceAt(device).values["memory"]; });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return call<CUresult>(__func__, [&] {
    int capability = deviceAt(device).capability;
    switch (attribute) {
      case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = capability / 10; break;
      case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = capability % 10; break;
      case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = 2; break;
      default: fail(CUDA_ERROR_NOT_SUPPORTED, "the double lacks attribute %d", attribute);
    }
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* handle, CUdevice index) {
  return call<CUresult>(__func__, [&] {
    Device& device = deviceAt(index);
    device.retained = true;
    *handle = reinterpret_cast<CUcontext>(&device);
  });
}

CUresult cuCtxSetCurrent(CUcontext handle) {
  return call<CUresult>(__func__, [&] {
    context = nullptr;
    for (Device& device : devices()) {
      if (device.retained && reinterpret_cast<CUcontext>(&device) == handle) context = &device;
    }
    require(context || !handle, CUDA_ERROR_INVALID_CONTEXT, "that is no retained context");
  });
}

CUresult cuCtxGetCurrent(CUcontext* handle) {
  *handle = reinterpret_cast<CUcontext>(context);
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
#define NAMED(code) {CUDA_ERROR_##code, "CUDA_ERROR_" #code}
  static const std::pair<CUresult, const char*> names[] = {
      {CUDA_SUCCESS, "CUDA_SUCCESS"}, NAMED(INVALID_VALUE), NAMED(OUT_OF_MEMORY), NAMED(NOT_INITIALIZED), NAMED(NO_DEVICE),
      NAMED(INVALID_DEVICE), NAMED(INVALID_IMAGE), NAMED(INVALID_CONTEXT), NAMED(NO_BINARY_FOR_GPU), NAMED(INVALID_HANDLE),
      NAMED(ILLEGAL_STATE), NAMED(NOT_FOUND), NAMED(NOT_READY), NAMED(ILLEGAL_ADDRESS), NAMED(MISALIGNED_ADDRESS), NAMED(LAUNCH_FAILED),
      NAMED(NOT_SUPPORTED), NAMED(STREAM_CAPTURE_UNSUPPORTED), NAMED(STREAM_CAPTURE_INVALIDATED), NAMED(STREAM_CAPTURE_WRONG_THREAD),
  };
  *name = nullptr;
  for (auto [code, text] : names) {
    if (code == error) *name = text;
  }
  return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult error, const char** text) { return cuGetErrorName(error, text); }
