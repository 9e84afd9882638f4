// Device and pinned memory, and copies. No address is used twice, so a stale pointer is known as one.
#include <sys/mman.h>

#include <cstdio>
#include <cstring>

#include "double.h"

namespace pretend {

void* reserve(size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) {
    perror("CUDA double: reserving addresses");
    abort();
  }
  madvise(memory, bytes, MADV_NOHUGEPAGE);
  return memory;
}

char* const heap = static_cast<char*>(reserve(heapBytes));

namespace {

constexpr size_t page = 4096;
constexpr size_t granted = 256;  // the alignment that the driver promises, and no more is given

Allocation** const owners = static_cast<Allocation**>(reserve(heapBytes / page * sizeof(Allocation*)));
size_t usedPages;

// The pages of an allocation include one that catches what runs over its end.
size_t pagesFor(size_t bytes) { return (granted + bytes) / page + 2; }

Allocation* ownerOf(const void* at) {
  size_t offset = static_cast<const char*>(at) - heap;
  return offset < heapBytes ? owners[offset / page] : nullptr;
}

char* allocate(Device* device, size_t bytes) {
  requireNoCapture();
  require(bytes > 0, CUDA_ERROR_INVALID_VALUE, "an allocation of 0 bytes");
  if (device && (long long)bytes > device->values["memory"] - device->values["allocated"]) throw Fault{CUDA_ERROR_OUT_OF_MEMORY, ""};
  require(usedPages + pagesFor(bytes) <= heapBytes / page, CUDA_ERROR_OUT_OF_MEMORY, "the double has used up its addresses");
  auto made = new Allocation{heap + usedPages * page + granted, bytes, device};
  std::fill_n(owners + usedPages, pagesFor(bytes), made);
  usedPages += pagesFor(bytes);
  memset(made->start, poison, bytes);
  current().values[device ? "allocated" : "pinned"] += bytes;
  return made->start;
}

// The driver waits for the device before it frees.
void release(Device* device, const void* at) {
  requireNoCapture();
  Allocation* found = ownerOf(at);
  require(found && found->start == at && found->device == device, CUDA_ERROR_INVALID_VALUE, "that is not the start of an allocation of this kind and context");
  require(!found->freed, CUDA_ERROR_INVALID_VALUE, "the memory has been freed already");
  synchronize(current());
  found->freed = true;
  current().values[device ? "allocated" : "pinned"] -= found->bytes;
  madvise(found->start - granted, pagesFor(found->bytes) * page, MADV_DONTNEED);
}

char* onDevice(CUdeviceptr address, size_t bytes) {
  auto at = reinterpret_cast<char*>(address);
  require(bytes == 0 || reach(current(), at, bytes, 1).device, CUDA_ERROR_INVALID_VALUE, "host memory stands where device memory should");
  return at;
}

Allocation& pinned(const void* at, size_t bytes) {
  Allocation* found = ownerOf(at);
  require(found && !found->device, CUDA_ERROR_INVALID_VALUE, "the host's side of an asynchronous copy is not pinned");
  return reach(current(), at, bytes, 1);
}

void copy(void* to, const void* from, size_t bytes) {
  touch(from, bytes, Access::read);
  touch(to, bytes, Access::write);
  memcpy(to, from, bytes);
}

}  // namespace

Allocation& reach(const Device& device, const void* at, size_t bytes, size_t alignment) {
  Allocation* found = ownerOf(at);
  if (!found) fail(CUDA_ERROR_ILLEGAL_ADDRESS, "%p is neither device memory nor pinned", at);
  if (found->freed) fail(CUDA_ERROR_ILLEGAL_ADDRESS, "%p has been freed", at);
  if (found->device && found->device != &device) fail(CUDA_ERROR_ILLEGAL_ADDRESS, "%p is memory of device %d, not of device %d", at, found->device->index, device.index);
  size_t offset = static_cast<const char*>(at) - found->start;
  if (offset > found->bytes || bytes > found->bytes - offset) {
    fail(CUDA_ERROR_ILLEGAL_ADDRESS, "%zu bytes at offset %td are outside an allocation of %zu", bytes, ptrdiff_t(offset), found->bytes);
  }
  if (offset & (alignment - 1)) fail(CUDA_ERROR_MISALIGNED_ADDRESS, "%p is not aligned to %zu bytes", at, alignment);
  return *found;
}

}  // namespace pretend

using namespace pretend;

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  return call<CUresult>(__func__, [&] {
    *total = current().values["memory"];
    *free = std::max(0LL, current().values["memory"] - current().values["allocated"]);
  });
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  return call<CUresult>(__func__, [&] { *address = reinterpret_cast<CUdeviceptr>(allocate(&current(), bytes)); });
}

CUresult cuMemFree(CUdeviceptr address) {
  return call<CUresult>(__func__, [&] { release(&current(), reinterpret_cast<void*>(address)); });
}

CUresult cuMemHostAlloc(void** at, size_t bytes, unsigned) {
  return call<CUresult>(__func__, [&] {
    current();
    *at = allocate(nullptr, bytes);
  });
}

CUresult cuMemFreeHost(void* at) {
  return call<CUresult>(__func__, [&] { release(nullptr, at); });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr address, const void* from, size_t bytes, CUstream handle) {
  return call<CUresult>(__func__, [&] {
    Stream& stream = streamOf(handle);
    if (bytes == 0) return;
    char* to = onDevice(address, bytes);
    Allocation& source = pinned(from, bytes);
    // A graph reads what is there at each launch.
    std::string promised(static_cast<const char*>(from), stream.capture ? 0 : bytes);
    submit(stream, "copy to the device", [=, &source, downloads = source.downloads] {
      copy(to, from, bytes);
      require(source.downloads != downloads || memcmp(from, promised.data(), promised.size()) == 0, CUDA_ERROR_LAUNCH_FAILED,
              "the host changed the pinned memory without waiting for the copy");
      actor.stream->device->values["bytes up"] += bytes;
    });
  });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr address, size_t bytes, CUstream handle) {
  return call<CUresult>(__func__, [&] {
    Stream& stream = streamOf(handle);
    if (bytes == 0) return;
    submit(stream, "copy to the host", [=, from = onDevice(address, bytes), &target = pinned(to, bytes)] {
      copy(to, from, bytes);
      target.downloads++;
      actor.stream->device->values["bytes down"] += bytes;
    });
  });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr target, CUdeviceptr source, size_t bytes, CUstream handle) {
  return call<CUresult>(__func__, [&] {
    require(target + bytes <= source || source + bytes <= target, CUDA_ERROR_INVALID_VALUE, "the source and the target overlap");
    submit(streamOf(handle), "copy on the device", [bytes, to = onDevice(target, bytes), from = onDevice(source, bytes)] { copy(to, from, bytes); });
  });
}

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char value, size_t bytes, CUstream handle) {
  return call<CUresult>(__func__, [&] {
    submit(streamOf(handle), "memset", [=, at = onDevice(address, bytes)] {
      touch(at, bytes, Access::write);
      memset(at, value, bytes);
    });
  });
}
