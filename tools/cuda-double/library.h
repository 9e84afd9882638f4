// What the doubles of cuBLAS and cuDNN share: handles, operands and reduced precision.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>

#include "double.h"

namespace pretend {

// Handle is a library's handle, which is tied to the context that was current when it was made.
struct Handle {
  Device* device;
  CUstream stream;
  void* workspace;
  size_t workspaceBytes;

  Stream& ready() const {
    requireCurrent(*device, "the handle");
    return streamOf(stream);
  }
};

// Like call, for a library whose statuses are not the driver's: a fault that the driver's checks find becomes otherwise.
template <class Status, class Body>
Status libraryCall(const char* name, Status otherwise, std::initializer_list<Status> own, Body body) {
  Status status = call<Status>(name, body);
  return status == 0 || std::count(own.begin(), own.end(), status) ? status : otherwise;
}

// Rounds to so many bits after the point, halves to even: 7 for bfloat16, 10 for TF32, 23 for float32.
inline float rounded(float x, int bits) {
  if (bits == 23 || !std::isfinite(x)) return x;
  uint32_t word, unit = 1u << (23 - bits);
  memcpy(&word, &x, 4);
  word = (word + unit / 2 - 1 + (word / unit & 1)) & -unit;
  memcpy(&x, &word, 4);
  return x;
}

// Operand is device memory with float32 or bfloat16 elements.
struct Operand {
  const void* start;
  bool isBFloat16;
  size_t span;  // in elements, from the first to the last

  size_t width() const { return isBFloat16 ? 2 : 4; }
  char* at(size_t i) const { return static_cast<char*>(const_cast<void*>(start)) + i * width(); }
  bool overlaps(const Operand& other) const { return span && other.span && at(0) < other.at(other.span) && other.at(0) < at(span); }

  void check(size_t alignment) const {
    if (span) require(reach(current(), start, span * width(), alignment).device, CUDA_ERROR_ILLEGAL_ADDRESS, "an operand is in host memory");
  }

  float get(size_t i) const {
    float x = 0;
    memcpy(reinterpret_cast<char*>(&x) + 4 - width(), at(i), width());
    return x;
  }

  // With a beta of 0 the old value is not read, so it may be a NaN.
  void blend(size_t i, float alpha, double sum, float beta) const {
    float x = rounded(alpha * sum + (beta == 0 ? 0 : beta * get(i)), isBFloat16 ? 7 : 23);
    memcpy(at(i), reinterpret_cast<char*>(&x) + 4 - width(), width());
  }

  // Returns the elements as the multiplier sees them.
  std::vector<float> load(int bits) const {
    touch(start, span * width(), Access::read);
    std::vector<float> values(span);
    for (size_t i = 0; i < span; i++) values[i] = rounded(get(i), bits);
    return values;
  }
};

// A library leaves anything in its workspace. Both ends are spoiled, since all of a large one would take too long.
inline void spoil(void* workspace, size_t bytes) {
  size_t part = std::min<size_t>(bytes, 4096);
  if (part == 0) return;
  for (char* at : {static_cast<char*>(workspace), static_cast<char*>(workspace) + bytes - part}) {
    touch(at, part, Access::write);
    memset(at, poison, part);
  }
}

}  // namespace pretend
