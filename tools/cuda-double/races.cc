// Finds accesses that nothing orders: between streams, between blocks, and between the threads of a block.
// Each place remembers who touched it and when, so a race shows in whichever order the work ran.
#include "double.h"

namespace pretend {

Actor actor;

namespace {

// Accesses of under four bytes have shadows of their own, since neighbours in a word do not race.
Shadow* const words = static_cast<Shadow*>(reserve(heapBytes / 4 * sizeof(Shadow)));
Shadow* const smalls = static_cast<Shadow*>(reserve(heapBytes * sizeof(Shadow)));

// A stamp is a time, 12 bits of stream and 10 bits of thread.
uint64_t stamp() { return actor.time << 22 | actor.stream->id << 10 | actor.thread; }
uint64_t timeOf(uint64_t stamp) { return stamp >> 22; }
size_t streamIn(uint64_t stamp) { return stamp >> 10 & 4095; }

bool inThisBlock(uint64_t other) { return timeOf(other) >= actor.blockStart; }

bool ordered(uint64_t other) {
  if (inThisBlock(other)) return timeOf(other) < actor.time || other == stamp();
  return timeOf(other) <= actor.stream->clock[streamIn(other)];
}

[[noreturn]] void race(uint64_t other, const char* did, Access access) {
  const char* who = inThisBlock(other)                    ? "another thread, with no barrier between"
                    : streamIn(other) == actor.stream->id ? "another block"
                                                          : "another stream, with no event or wait between";
  fail(CUDA_ERROR_LAUNCH_FAILED, "a race: %s memory that is %s by %s", access == Access::read ? "reads" : "writes", did, who);
}

inline void note(Shadow& shadow, Access access) {
  if (!ordered(shadow.writer)) race(shadow.writer, "written", access);
  if (ordered(shadow.reader)) {
    (access == Access::read ? shadow.reader : shadow.writer) = stamp();
  } else if (access == Access::write) {
    race(shadow.reader, "read", access);
  }
}

}  // namespace

void touch(const void* at, size_t bytes, Access access) {
  if (bytes == 0) return;
  const Allocation& allocation = reach(*actor.stream->device, at, bytes, 1);
  size_t first = static_cast<const char*>(at) - heap;
  for (size_t i = first / 4; i < (first + bytes + 3) / 4; i++) note(words[i], access);
  for (size_t i = first; allocation.hasSmallAccesses && i < first + bytes; i++) note(smalls[i], access);
}

void touchFromKernel(const void* at, size_t bytes, size_t alignment, Access access) {
  Allocation& allocation = reach(*actor.stream->device, at, bytes, alignment);
  size_t first = static_cast<const char*>(at) - heap;
  if (bytes < 4) {
    allocation.hasSmallAccesses = true;
    return note(smalls[first], access);
  }
  for (size_t i = first / 4; i < (first + bytes) / 4; i++) note(words[i], access);
}

void touchShared(Shadow& shadow, Access access) {
  if (!inThisBlock(shadow.writer)) {
    require(access == Access::write, CUDA_ERROR_LAUNCH_FAILED, "reads shared memory that its block has not written");
    shadow = {};
  }
  note(shadow, access);
}

}  // namespace pretend
