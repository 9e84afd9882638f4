// Stands before each kernel source, so that g++ takes it for C++. It includes nothing, to compile quickly.
// __global__ stays a word, by which compile.cc finds the kernels.
#define __device__
#define __host__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) alignas(bytes)
#define __shared__ static
#define __syncthreads()               \
  do {                                \
    static const char site = 0;       \
    cudaDoubleBarrier(&site);         \
  } while (0)

typedef unsigned long size_t;
struct uint3 {
  unsigned x, y, z;
};

extern "C" {
// They never change within a thread. Being const, their reads are not instrumented.
extern const uint3 threadIdx, blockIdx, blockDim, gridDim;
void cudaDoubleBarrier(const void* site);
void cudaDoubleAtomic(void* at, size_t bytes);

float sqrtf(float), expf(float), expm1f(float), logf(float), log1pf(float), tanhf(float), erff(float), sinf(float), cosf(float);
float floorf(float), ceilf(float), truncf(float), rintf(float), fabsf(float);
float fmodf(float, float), powf(float, float), copysignf(float, float), fmaxf(float, float), fminf(float, float);
float fmaf(float, float, float);
}

static inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
static inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }

#define UNCHECKED __attribute__((no_sanitize("thread"), noinline))

UNCHECKED static inline unsigned long long atomicMin(unsigned long long* at, unsigned long long value) {
  cudaDoubleAtomic(at, sizeof *at);
  unsigned long long old = *at;
  *at = value < old ? value : old;
  return old;
}

namespace pretend {

struct Entry {
  void (*run)(void** arguments);
  size_t parameters;
  const size_t* sizes;
};

template <size_t... i>
struct Indices {};

template <auto kernel>
struct EntryOf;

template <class... Parameter, void (*kernel)(Parameter...)>
struct EntryOf<kernel> {
  template <size_t... i>
  UNCHECKED static void spread(void** arguments, Indices<i...>) {
    kernel(*static_cast<Parameter*>(arguments[i])...);
  }
  static void run(void** arguments) { spread(arguments, Indices<__integer_pack(sizeof...(Parameter))...>{}); }
  static constexpr size_t sizes[] = {sizeof(Parameter)..., 0};
  static constexpr Entry entry = {run, sizeof...(Parameter), sizes};
};

}  // namespace pretend

#undef UNCHECKED

// The linker's marks. All that a module holds between the last two is __shared__.
extern "C" __attribute__((visibility("hidden"))) const char __ehdr_start[], __bss_start[], _end[];
extern "C" const char* const cudaDoubleExtent[] = {__ehdr_start, __bss_start, _end};

#line 1 "kernels.cu"
