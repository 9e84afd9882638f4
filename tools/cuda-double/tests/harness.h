// Runs each case in a process of its own, since a fault on a device lasts.
#pragma once

#include <cuda.h>
#include <nvrtc.h>

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string>
#include <vector>

#include "../control.h"

// Case is a program for the double, and a part of the last fault that it must cause, or nothing if it is correct.
struct Case {
  Case(const char* name, const char* fault, std::function<void()> body);
};

#define EXPECT(condition)                                                \
  do {                                                                   \
    if (!(condition)) {                                                  \
      printf("%s:%d: %s is false\n", __FILE__, __LINE__, #condition);    \
      exit(1);                                                           \
    }                                                                    \
  } while (0)

// Each case starts on device 0, with this stream.
extern CUstream stream;

void use(int device);
CUstream newStream();
CUdeviceptr allocate(size_t bytes);
float* pin(size_t floats);
CUdeviceptr upload(const std::vector<float>& values);
std::vector<float> download(CUdeviceptr from, size_t floats);
inline void* pointer(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

std::string image(const std::string& source, const char* architecture);
// Returns the kernel k(float* p) with the given body, in which t is the thread and b the block.
CUfunction kernel(const std::string& body);
CUresult launch(CUfunction function, unsigned blocks, unsigned threads, CUdeviceptr p, CUstream on = stream);
