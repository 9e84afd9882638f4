// What the double finds in kernels.
#include <cmath>

#include "harness.h"

namespace {

// Runs a kernel's body in blocks of 32 threads on 64 floats. The wait must fail, and so must what follows.
Case faulty(const char* name, const char* fault, unsigned blocks, const char* body) {
  return Case(name, fault, [=] {
    EXPECT(!launch(kernel(body), blocks, 32, upload(std::vector<float>(64))));
    EXPECT(cuStreamSynchronize(stream));
    CUdeviceptr more;
    EXPECT(cuMemAlloc(&more, 4));
  });
}

Case kernelCases[] = {
    {"a reduction with barriers", nullptr, [] {
       CUfunction sum = kernel("__shared__ float s[64]; s[t] = t + b; __syncthreads();"
                               "for (int n = 32; n; n /= 2) { if (t < n) s[t] += s[t + n]; __syncthreads(); } if (t == 0) p[b] = s[0];");
       for (int turn = 0; turn < 2; turn++) {
         CUdeviceptr p = allocate(8);
         EXPECT(!launch(sum, 2, 64, p) && download(p, 2) == std::vector<float>({2016, 2080}));
       }
     }},
    {"threads and blocks run in both orders", nullptr, [] {
       // Only the thread that comes first finds the word above 0.
       CUfunction first = kernel("auto w = (unsigned long long*)p; if (atomicMin(w, 0ull) != 0) p[2] = 8 * b + t;");
       for (float want : {0, 15}) {
         CUdeviceptr p = allocate(12);
         EXPECT(!launch(first, 2, 8, p) && download(p, 3)[2] == want);
       }
     }},
    {"neighbouring bytes do not race", nullptr, [] { EXPECT(!launch(kernel("((char*)p)[t] = t;"), 1, 8, allocate(8)) && !cuStreamSynchronize(stream)); }},
    {"fresh memory is poisoned", nullptr, [] { EXPECT(std::isnan(download(allocate(4), 1)[0])); }},
    faulty("a write past the end", "outside an allocation", 1, "if (t == 31) p[64] = 1;"),
    faulty("a read before the start", "outside an allocation", 1, "p[t] = p[2 * t - 1];"),
    faulty("a misaligned access", "not aligned", 1, "if (t == 0) *(double*)(p + 1) = 1;"),
    faulty("a null pointer", "neither device memory nor pinned", 1, "p[t] = *((float**)p)[20];"),
    faulty("a missing barrier", "no barrier between", 1, "__shared__ float s[32]; s[t] = 0; __syncthreads(); s[t] = t; p[t] = s[31 - t];"),
    faulty("unwritten shared memory", "has not written", 2, "__shared__ float s[32]; if (b == 0) s[t] = 1; p[32 * b + t] = s[t];"),
    faulty("an index outside shared memory", "outside its array", 1, "__shared__ float s[16]; s[t] = 1; __syncthreads(); p[t] = s[t];"),
    faulty("a barrier that some threads skip", "same __syncthreads", 1, "if (t < 16) __syncthreads();"),
    faulty("two barriers", "same __syncthreads", 1, "if (t < 16) { __syncthreads(); } else { p[t] = 1; __syncthreads(); }"),
    faulty("blocks that write one place", "written by another block", 2, "p[t] = b;"),
    faulty("a block that overwrites what another reads", "read by another block", 2, "if (b == 0) p[t] = p[32 + t]; else p[32 + t] = 1;"),
    faulty("a signed overflow", "product overflows", 1, "p[t] = t * 100000000;"),
    faulty("a division by zero", "division has no result", 1, "p[t] = 7 / t;"),
    faulty("a cast out of range", "does not fit", 1, "p[t] = (int)(1e20f + t);"),
    {"a host pointer", "neither device memory nor pinned", [] {
       static float host[1];
       launch(kernel("p[t] = 1;"), 1, 1, reinterpret_cast<CUdeviceptr>(host));
       EXPECT(cuStreamSynchronize(stream) == CUDA_ERROR_ILLEGAL_ADDRESS);
     }},
    {"another device's pointer", "memory of device 1", [] {
       use(1);
       CUdeviceptr foreign = allocate(4);
       use(0);
       launch(kernel("p[t] = 1;"), 1, 1, foreign);
       EXPECT(cuStreamSynchronize(stream) == CUDA_ERROR_ILLEGAL_ADDRESS);
     }},
    {"an empty grid", "empty", [] { EXPECT(launch(kernel("p[t] = 1;"), 0, 1, allocate(4)) == CUDA_ERROR_INVALID_VALUE); }},
    {"too large a grid", "grid is too large", [] { EXPECT(launch(kernel("p[t] = 1;"), 1u << 31, 1, allocate(4))); }},
    {"too large a block", "block is too large", [] { EXPECT(launch(kernel("p[t] = 1;"), 1, 1025, allocate(4))); }},
    {"another context's kernel", "the kernel belongs to device 0", [] {
       CUfunction function = kernel("p[t] = 1;");
       use(1);
       EXPECT(launch(function, 1, 1, allocate(4), newStream()));
     }},
    {"a cubin of another architecture", "does not run on sm_90", [] {
       CUmodule module;
       EXPECT(cuModuleLoadData(&module, image("", "sm_80").c_str()) == CUDA_ERROR_NO_BINARY_FOR_GPU);
     }},
    {"a mangled name", "no kernel k", [] {
       CUmodule module;
       CUfunction function;
       EXPECT(!cuModuleLoadData(&module, image("__global__ void k() {}", "sm_90").c_str()) && cuModuleGetFunction(&function, module, "k"));
     }},
    {"a source that does not compile", nullptr, [] { EXPECT(image("no such thing", "sm_90").empty()); }},
};

}  // namespace
