// Streams and events. Work runs as late as it may: when the host waits for it, or for work that waits for it.
#include <algorithm>
#include <utility>

#include "double.h"

namespace pretend {
namespace {

// Mark is one recording of an event.
struct Mark {
  Stream* stream;
  std::optional<Clock> reached;
  bool queried = false;
};

struct Event {
  Device* device;
  std::shared_ptr<Mark> mark;
};

Handles<Stream, CUDA_ERROR_INVALID_HANDLE> streams;
Handles<Event, CUDA_ERROR_INVALID_HANDLE> events;
auto& created = *new std::vector<std::shared_ptr<Stream>>;
Clock& seenByHost = *new Clock;

void join(Clock& into, const Clock& other) {
  into.resize(created.size());
  for (size_t i = 0; i < other.size(); i++) into[i] = std::max(into[i], other[i]);
}

const Clock& clockAt(const Mark& mark) {
  while (!mark.reached) step(*mark.stream);
  return *mark.reached;
}

void drain(Stream& stream) {
  while (!stream.queue.empty()) step(stream);
  join(seenByHost, stream.clock);
}

Stream& uncaptured(CUstream handle) {
  Stream& stream = streamOf(handle);
  if (stream.capture) {
    stream.capture->invalidated = true;
    fail(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the stream is being captured");
  }
  return stream;
}

}  // namespace

void step(Stream& stream) {
  if (stream.device->broken) throw Fault{stream.device->broken, ""};
  require(!stream.stepping, CUDA_ERROR_LAUNCH_FAILED, "a deadlock: streams wait for each other");
  Work work = std::move(stream.queue.front());
  stream.queue.pop_front();
  stream.stepping = true;
  try {
    work();
  } catch (const Fault& fault) {
    stream.device->broken = fault.status;
    throw;
  }
  stream.stepping = false;
}

const std::vector<std::shared_ptr<Stream>>& allStreams() { return created; }

Stream& streamOf(CUstream handle) {
  require(handle, CUDA_ERROR_NOT_SUPPORTED, "the default stream is ordered with no non-blocking stream, and cannot be captured");
  Stream& stream = streams[handle];
  requireCurrent(*stream.device, "the stream");
  return stream;
}

void submit(Stream& stream, std::string name, Work work) {
  Work node = [name = std::move(name), work = std::move(work)] {
    actor.blockStart = ++actor.time;
    actor.thread = 0;
    try {
      work();
    } catch (const Fault& fault) {
      throw Fault{fault.status, name + ": " + fault.message};
    }
    actor.stream->clock[actor.stream->id] = actor.time;
  };
  if (stream.capture) {
    require(!stream.capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "the capture has been invalidated");
    stream.capture->nodes.push_back(std::move(node));
    return;
  }
  stream.device->values["submissions"]++;
  stream.queue.push_back([&stream, after = seenByHost, node = std::move(node)] {
    join(stream.clock, after);
    actor.stream = &stream;
    node();
  });
}

void synchronize(Device& device) {
  device.values["waits"]++;
  for (auto& stream : created) {
    if (stream->device == &device) drain(*stream);
  }
}

}  // namespace pretend

using namespace pretend;

CUresult cuStreamCreate(CUstream* handle, unsigned flags) {
  return call<CUresult>(__func__, [&] {
    Device& device = current();
    require(flags <= CU_STREAM_NON_BLOCKING, CUDA_ERROR_INVALID_VALUE, "unknown flags");
    require(created.size() < 4096, CUDA_ERROR_NOT_SUPPORTED, "the double has only 4096 streams");
    Stream& stream = streams.add(handle);
    stream.device = &device;
    stream.id = created.size();
    created.push_back(streams.share(*handle));
  });
}

CUresult cuStreamDestroy(CUstream handle) {
  return call<CUresult>(__func__, [&] {
    uncaptured(handle);
    streams.remove(handle);
  });
}

CUresult cuStreamSynchronize(CUstream handle) {
  return call<CUresult>(__func__, [&] {
    Stream& stream = uncaptured(handle);
    requireNoCapture();
    stream.device->values["waits"]++;
    drain(stream);
  });
}

CUresult cuCtxSynchronize() {
  return call<CUresult>(__func__, [&] {
    requireNoCapture();
    synchronize(current());
  });
}

CUresult cuEventCreate(CUevent* handle, unsigned) {
  return call<CUresult>(__func__, [&] {
    Device& device = current();
    events.add(handle).device = &device;
  });
}

CUresult cuEventDestroy(CUevent handle) {
  return call<CUresult>(__func__, [&] { events.remove(handle); });
}

CUresult cuEventRecord(CUevent handle, CUstream on) {
  return call<CUresult>(__func__, [&] {
    Stream& stream = uncaptured(on);
    Event& event = events[handle];
    requireCurrent(*event.device, "the event");
    event.mark = std::make_shared<Mark>(Mark{&stream, {}});
    stream.queue.push_back([mark = event.mark, after = seenByHost] {
      join(mark->stream->clock, after);
      mark->reached = mark->stream->clock;
    });
  });
}

// An event that was never recorded holds nobody up.
CUresult cuStreamWaitEvent(CUstream on, CUevent handle, unsigned flags) {
  return call<CUresult>(__func__, [&] {
    Stream& stream = uncaptured(on);
    require(flags == CU_EVENT_WAIT_DEFAULT, CUDA_ERROR_INVALID_VALUE, "flags are only for captures");
    if (auto mark = events[handle].mark) stream.queue.push_back([&stream, mark] { join(stream.clock, clockAt(*mark)); });
  });
}

CUresult cuEventSynchronize(CUevent handle) {
  return call<CUresult>(__func__, [&] {
    requireNoCapture();
    Event& event = events[handle];
    event.device->values["event waits"]++;
    if (event.mark) join(seenByHost, clockAt(*event.mark));
  });
}

// The first query finds the work not done, and the next does it.
CUresult cuEventQuery(CUevent handle) {
  return call<CUresult>(__func__, [&] {
    requireNoCapture();
    Event& event = events[handle];
    if (!event.mark) return;
    if (!std::exchange(event.mark->queried, true) || event.device->values["nccl error"]) throw Fault{CUDA_ERROR_NOT_READY, ""};
    event.device->values["event waits"]++;
    join(seenByHost, clockAt(*event.mark));
  });
}
