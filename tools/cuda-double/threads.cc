// Runs a grid, block after block. A thread runs until it ends or meets a barrier, where it keeps its stack as a fiber.
// Kernels are compiled with sanitizer calls, which land here in place of the sanitizers' libraries.
#include <algorithm>

#include "double.h"

extern "C" {
pretend::Dimensions threadIdx, blockIdx, blockDim, gridDim;
// Stores this stack in *from and goes on with the stack to. swapcontext would make a system call each time.
void switchStacks(void** from, void* to);
}

asm(R"(
  .text
  .globl switchStacks
  .hidden switchStacks
switchStacks:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
)");

namespace pretend {
namespace {

constexpr size_t maxThreads = 1024, stackBytes = 65536 + 320;  // an odd size spreads the stacks over the cache
char* const stacks = static_cast<char*>(reserve(maxThreads * stackBytes));

struct Fiber {
  void* stack;
  unsigned thread;
  const void* barrier;  // where it waits
};

struct Launch {
  Module& module;
  const Entry& entry;
  void** arguments;
  unsigned threads;
  bool backwards;
  unsigned started = 0, ended = 0;
  void* scheduler = nullptr;
  Fiber* running = nullptr;
  std::optional<Fault> fault = {};
}* launch;

Dimensions place(uint64_t i, Dimensions in) {
  if (in.y == 1 && in.z == 1) return {unsigned(i), 0, 0};
  return {unsigned(i % in.x), unsigned(i / in.x % in.y), unsigned(i / in.x / in.y)};
}

void become(unsigned thread) {
  actor.thread = launch->running->thread = thread;
  threadIdx = place(thread, blockDim);
}

// A fiber takes thread after thread, so a kernel with no barrier needs only one.
void fiberMain() {
  try {
    while (launch->started < launch->threads) {
      unsigned turn = launch->started++;
      become(launch->backwards ? launch->threads - 1 - turn : turn);
      launch->entry.run(launch->arguments);
      launch->ended++;
    }
  } catch (const Fault& fault) {
    launch->fault = fault;
  }
  switchStacks(&launch->running->stack, launch->scheduler);
}

void resume(Fiber& fiber) {
  launch->running = &fiber;
  become(fiber.thread);
  switchStacks(&launch->scheduler, fiber.stack);
  if (launch->fault) fail(launch->fault->status, "block %u, thread %u: %s", blockIdx.x, actor.thread, launch->fault->message.c_str());
}

void runBlock() {
  static Fiber fibers[maxThreads];
  launch->started = launch->ended = 0;
  actor.blockStart = ++actor.time;
  for (size_t i = 0; launch->started < launch->threads; i++) {
    // Six registers, the address that switchStacks returns to, and a null one above that.
    void** frame = reinterpret_cast<void**>(stacks + (i + 1) * stackBytes) - 8;
    frame[6] = reinterpret_cast<void*>(fiberMain);
    frame[7] = nullptr;
    resume(fibers[i] = {frame, 0, nullptr});
  }
  while (launch->ended < launch->threads) {
    bool together = launch->ended == 0 && std::all_of(fibers, fibers + launch->threads, [](Fiber& f) { return f.barrier == fibers[0].barrier; });
    require(together, CUDA_ERROR_LAUNCH_FAILED, "not all threads of a block reach the same __syncthreads");
    actor.time++;
    for (unsigned i = 0; i < launch->threads; i++) resume(fibers[i]);
  }
}

void offTheStack(const char* at, size_t bytes, size_t alignment, Access access) {
  Module& module = launch->module;
  if (at >= module.sharedStart && at + bytes <= module.end) {
    for (size_t i = 0; i < bytes; i++) touchShared(module.shared[at + i - module.sharedStart], access);
    return;
  }
  if (at >= module.start && at < module.end && access == Access::read) return;
  for (auto builtIn : {&threadIdx, &blockIdx, &blockDim, &gridDim}) {
    if (size_t(at - reinterpret_cast<const char*>(builtIn)) < sizeof(Dimensions)) return;
  }
  touchFromKernel(at, bytes, alignment, access);
}

inline void accessed(const void* address, size_t bytes, size_t alignment, Access access) {
  auto at = static_cast<const char*>(address);
  if (size_t(at - stacks) >= maxThreads * stackBytes) offTheStack(at, bytes, alignment, access);
}

}  // namespace

void runGrid(Module& module, const Entry& entry, Dimensions grid, Dimensions block, void** arguments, bool backwards) {
  Launch state{module, entry, arguments, block.x * block.y * block.z, backwards};
  launch = &state;
  gridDim = grid;
  blockDim = block;
  uint64_t blocks = uint64_t{grid.x} * grid.y * grid.z;
  for (uint64_t i = 0; i < blocks; i++) {
    blockIdx = place(backwards ? blocks - 1 - i : i, grid);
    runBlock();
  }
  launch = nullptr;
}

}  // namespace pretend

using namespace pretend;

extern "C" {

void cudaDoubleBarrier(const void* site) {
  launch->running->barrier = site;
  switchStacks(&launch->running->stack, launch->scheduler);
}

// Atomics race with nothing, so only their address is checked.
void cudaDoubleAtomic(void* at, size_t bytes) {
  if (at < launch->module.sharedStart || at >= launch->module.end) reach(*actor.stream->device, at, bytes, bytes);
}

void __tsan_init() {}
void __tsan_read_range(void* at, size_t bytes) { accessed(at, bytes, 1, Access::read); }
void __tsan_write_range(void* at, size_t bytes) { accessed(at, bytes, 1, Access::write); }

#define ACCESSES(bytes)                                                              \
  void __tsan_read##bytes(void* at) { accessed(at, bytes, bytes, Access::read); } \
  void __tsan_write##bytes(void* at) { accessed(at, bytes, bytes, Access::write); }
ACCESSES(1) ACCESSES(2) ACCESSES(4) ACCESSES(8) ACCESSES(16)

// Each handler's data starts with the place in the source.
struct Site {
  const char* file;
  unsigned line, column;
};
#define UNDEFINED(handler, what) \
  void __ubsan_handle_##handler(Site* site) { fail(CUDA_ERROR_LAUNCH_FAILED, "%s:%u: %s", site->file, site->line, what); }
UNDEFINED(out_of_bounds, "an index is outside its array")
UNDEFINED(add_overflow, "a signed sum overflows")
UNDEFINED(sub_overflow, "a signed difference overflows")
UNDEFINED(mul_overflow, "a signed product overflows")
UNDEFINED(negate_overflow, "a negation overflows")
UNDEFINED(divrem_overflow, "an integer division has no result")
UNDEFINED(shift_out_of_bounds, "a shift is too wide")
UNDEFINED(float_cast_overflow, "a float does not fit the integer that it is cast to")
}
