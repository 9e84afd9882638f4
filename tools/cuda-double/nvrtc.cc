// NVRTC. Its cubin or PTX is the source itself, behind a header, once g++ has accepted that source.
#include <nvrtc.h>

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "double.h"

using namespace pretend;

namespace {

struct Program {
  std::string source, log, image;
  bool isPTX;
};

Handles<Program, NVRTC_ERROR_INVALID_PROGRAM> programs;
constexpr int architectures[] = {75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121};

Image target(int count, const char* const* options) {
  Image image{{}, architectures[0], true};
  memcpy(image.magic, imageMagic, sizeof imageMagic);
  for (int i = 0; i < count; i++) {
    std::string option = options[i];
    if (sscanf(options[i], "--gpu-architecture=sm_%d", &image.capability) == 1) {
      image.isPTX = false;
    } else if (sscanf(options[i], "--gpu-architecture=compute_%d", &image.capability) != 1 && option != "--std=c++17" && option != "--fmad=false") {
      fail(NVRTC_ERROR_INVALID_OPTION, "the double does not know the option %s", options[i]);
    }
  }
  require(std::count(std::begin(architectures), std::end(architectures), image.capability), NVRTC_ERROR_INVALID_OPTION, "no such architecture");
  return image;
}

// There is no cubin for a virtual architecture.
std::string cubin(nvrtcProgram handle) { return programs[handle].isPTX ? "" : programs[handle].image; }

}  // namespace

// No release has this version, so a cache keyed by it never gives the double's images to a real driver.
nvrtcResult nvrtcVersion(int* major, int* minor) {
  *major = CUDA_VERSION / 1000;
  *minor = 999;
  return NVRTC_SUCCESS;
}

const char* nvrtcGetErrorString(nvrtcResult result) { return result == NVRTC_ERROR_COMPILATION ? "NVRTC_ERROR_COMPILATION" : "an error of the double's NVRTC"; }

nvrtcResult nvrtcGetNumSupportedArchs(int* count) {
  *count = std::size(architectures);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int* list) {
  std::copy(std::begin(architectures), std::end(architectures), list);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* handle, const char* source, const char*, int headers, const char* const*, const char* const*) {
  return call<nvrtcResult>(__func__, [&] {
    require(source && headers == 0, NVRTC_ERROR_INVALID_INPUT, "the double takes a source and no headers");
    programs.add(handle).source = source;
  });
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* handle) {
  return call<nvrtcResult>(__func__, [&] { programs.remove(*handle); });
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram handle, int count, const char* const* options) {
  return call<nvrtcResult>(__func__, [&] {
    Program& program = programs[handle];
    Image image = target(count, options);
    if (!compile(program.source, program.log)) throw Fault{NVRTC_ERROR_COMPILATION, ""};
    program.isPTX = image.isPTX;
    program.image = std::string(reinterpret_cast<char*>(&image), sizeof image) + program.source + '\0';
  });
}

#define RESULT(Name, bytes)                                                                \
  nvrtcResult nvrtcGet##Name##Size(nvrtcProgram handle, size_t* size) {                    \
    return call<nvrtcResult>(__func__, [&] { *size = (bytes).size(); });                   \
  }                                                                                        \
  nvrtcResult nvrtcGet##Name(nvrtcProgram handle, char* into) {                            \
    return call<nvrtcResult>(__func__, [&] { (bytes).copy(into, std::string::npos); });    \
  }
RESULT(ProgramLog, programs[handle].log + '\0')
RESULT(CUBIN, cubin(handle))
RESULT(PTX, programs[handle].image)
