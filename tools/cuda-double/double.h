// What the parts of the CUDA test double share. README.md says what it checks.
#pragma once

#include <cuda.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

namespace pretend {

// Fault ends a call with a status of the library that was called.
struct Fault {
  int status;
  std::string message;  // empty for an answer that a correct program may get, such as "out of memory"
};

[[noreturn]] void fail(int status, const char* format, ...) __attribute__((format(printf, 2, 3)));
inline void require(bool holds, int status, const char* rule) {
  if (!holds) fail(status, "%s", rule);
}

// Runs the body of an entry point under the one lock, and reports its fault.
int guarded(const char* name, const std::function<void()>& body);
template <class Status, class Body>
Status call(const char* name, Body body) {
  return static_cast<Status>(guarded(name, body));
}

// Lets other threads call until the condition holds, and returns false if it does not within so many milliseconds.
bool awaitOthers(long long milliseconds, const std::function<bool()>& condition);

// Handles gives out numbers that are never used again, so that a destroyed object is known as one.
template <class Object, int invalid>
class Handles {
 public:
  template <class Handle>
  Object& add(Handle* handle) {
    *handle = reinterpret_cast<Handle>(next_ += 16);
    return *(live_[*handle] = std::make_shared<Object>());
  }
  const std::shared_ptr<Object>& share(const void* handle) {
    auto found = live_.find(handle);
    require(found != live_.end(), invalid, "the handle is null, destroyed or of another kind");
    return found->second;
  }
  Object& operator[](const void* handle) { return *share(handle); }
  void remove(const void* handle) {
    share(handle);
    live_.erase(handle);
  }

 private:
  uintptr_t next_ = reinterpret_cast<uintptr_t>(this) << 16;
  // Never destroyed: other threads may still call while the process exits.
  std::map<const void*, std::shared_ptr<Object>>& live_ = *new std::map<const void*, std::shared_ptr<Object>>;
};

// devices.cc

struct Device {
  int index, capability;
  bool retained = false;
  int broken = CUDA_SUCCESS;  // a fault on the device, which every later call repeats
  std::map<std::string, long long> values;  // counters and settings
};

// Returns the device whose context is current on this thread.
Device& current();
void requireCurrent(const Device& device, const char* what);

// streams.cc

// Clock holds, for each stream, the time up to which its work is known to be over.
using Clock = std::vector<uint64_t>;
using Work = std::function<void()>;

struct Stream {
  Device* device;
  size_t id;
  Clock clock;
  std::deque<Work> queue;
  bool stepping = false;
  struct Capture {
    CUstreamCaptureMode mode;
    std::thread::id thread;
    bool invalidated;
    std::vector<Work> nodes;
  };
  std::optional<Capture> capture;
};

// Returns a stream of the current context.
Stream& streamOf(CUstream handle);
// Captures work, or queues it. Queued work runs only once the host waits for it.
void submit(Stream& stream, std::string name, Work work);
// Runs the next piece of a stream's work.
void step(Stream& stream);
void synchronize(Device& device);
// Fails, and invalidates the capture, if one forbids this thread to allocate or wait.
void requireNoCapture();
const std::vector<std::shared_ptr<Stream>>& allStreams();

// memory.cc

constexpr unsigned char poison = 0xff;  // a NaN as float32 and as bfloat16
constexpr size_t heapBytes = size_t{1} << 36;
extern char* const heap;  // holds all device and pinned memory

struct Allocation {
  char* start;
  size_t bytes;
  Device* device;  // null for pinned host memory
  bool freed = false;
  bool hasSmallAccesses = false;
  unsigned downloads = 0;
};

// Returns the live allocation that holds all these bytes, which device must be able to reach.
Allocation& reach(const Device& device, const void* at, size_t bytes, size_t alignment);
void* reserve(size_t bytes);

// races.cc

enum class Access { read, write };

// Actor is whoever touches memory now.
struct Actor {
  Stream* stream;
  uint64_t time;        // advances with each piece of work, each block and each barrier
  uint64_t blockStart;  // the time at which the block began
  unsigned thread;
};
extern Actor actor;

// Shadow holds the last write to a place, and a read that may still race with a write.
struct Shadow {
  uint64_t writer, reader;
};

// These check an access by the actor and remember it. touch is for copies and library calls.
void touch(const void* at, size_t bytes, Access access);
void touchFromKernel(const void* at, size_t bytes, size_t alignment, Access access);
void touchShared(Shadow& shadow, Access access);

// compile.cc

// Returns the path of a shared object with the source's kernels, or nothing and the compiler's log.
std::optional<std::string> compile(const std::string& source, std::string& log);

// Image is the start of what NVRTC returns as a cubin or as PTX. The source follows it.
struct Image {
  char magic[8];
  int capability;
  bool isPTX;
};
constexpr char imageMagic[8] = "pretend";

// threads.cc

struct Dimensions {
  unsigned x, y, z;
};

// Entry is what device.h exports for a kernel.
struct Entry {
  void (*run)(void** arguments);
  size_t parameters;
  const size_t* sizes;
};

// Module is where the kernels of one source lie in the host's memory.
struct Module {
  void* library;
  const char *start, *sharedStart, *end;
  std::vector<Shadow> shared;
};

void runGrid(Module& module, const Entry& entry, Dimensions grid, Dimensions block, void** arguments, bool backwards);

}  // namespace pretend
