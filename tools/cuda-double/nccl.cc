// NCCL: communicators within one process, groups, and all-reduce. A call that the manual allows to block until all
// ranks have made it does so here.
#include <nccl.h>

#include <utility>

#include "library.h"

using namespace pretend;

namespace {

// Part is what one rank brings to an all-reduce.
struct Part {
  Stream* stream = nullptr;
  std::optional<std::string> bytes;  // once its stream has come so far
};

struct Collective {
  size_t count;
  ncclDataType_t type;
  ncclRedOp_t op;
  std::vector<Part> parts;
  size_t posted = 0;
};

// Clique is the ranks that share an id.
struct Clique {
  std::vector<Device*> devices;
  size_t joined = 0;
  std::map<uint64_t, std::shared_ptr<Collective>> open;  // by number, until all have posted
  bool failed = false, aborted = false;
};

struct Communicator {
  std::shared_ptr<Clique> clique;
  Device* device;
  int rank;
  uint64_t calls = 0;
  bool inCall = false;
};

// Call is the two halves of a call: a group posts all of its calls before it waits for any.
struct Call {
  std::shared_ptr<Communicator> communicator;
  bool joins;
  std::function<void()> post;
  std::function<bool()> complete;
};

Handles<Communicator, ncclInvalidArgument> communicators;
auto& cliques = *new std::map<std::string, std::shared_ptr<Clique>>;
thread_local int groupDepth;
thread_local std::vector<Call> grouped;

template <class Body>
ncclResult_t ncclCall(const char* name, Body body) {
  return libraryCall(name, ncclUnhandledCudaError, {ncclInvalidArgument, ncclInvalidUsage, ncclRemoteError}, body);
}

void launchGroup() {
  std::vector<Call> calls = std::exchange(grouped, {});
  try {
    for (Call& call : calls) {
      require(call.joins == calls[0].joins, ncclInvalidUsage, "a group mixes ncclCommInitRank with other calls");
      require(!call.communicator->inCall, ncclInvalidUsage, "two threads use one communicator at a time");
      call.post();
    }
    for (Call& call : calls) call.communicator->inCall = true;
    for (Call& call : calls) {
      Communicator& own = *call.communicator;
      bool ended = awaitOthers(own.device->values["nccl patience"], [&] { return own.clique->failed || call.complete(); });
      require(ended, ncclInvalidUsage, "a hang: the other ranks have not made this call");
      if (!call.complete()) throw Fault{ncclRemoteError, ""};
    }
    for (Call& call : calls) call.communicator->inCall = false;
  } catch (const Fault&) {
    for (Call& call : calls) call.communicator->clique->failed = true;
    throw;
  }
}

void add(Call call) {
  grouped.push_back(std::move(call));
  if (groupDepth == 0) launchGroup();
}

template <class Number>
void fold(const Collective& c, void* result) {
  auto of = [&](size_t rank, size_t i) { return reinterpret_cast<const Number*>(c.parts[rank].bytes->data())[i]; };
  for (size_t i = 0; i < c.count; i++) {
    // A ring starts each stretch of elements at another rank.
    size_t ranks = c.parts.size(), first = i * ranks / c.count;
    Number total = of(first, i);
    for (size_t hop = 1; hop < ranks; hop++) {
      Number next = of((first + hop) % ranks, i);
      total = c.op == ncclSum ? total + next : c.op == ncclMax ? std::max(total, next) : std::min(total, next);
    }
    static_cast<Number*>(result)[i] = total;
  }
}

struct Type {
  size_t width;
  void (*fold)(const Collective&, void*);
};

Type typeOf(ncclDataType_t type) {
  switch (type) {
    case ncclInt32: return {4, fold<int32_t>};
    case ncclInt64: return {8, fold<int64_t>};
    case ncclUint64: return {8, fold<uint64_t>};
    case ncclFloat32: return {4, fold<float>};
    case ncclFloat64: return {8, fold<double>};
    default: fail(ncclInvalidArgument, "the double lacks type %d", type);
  }
}

// One that some rank has not queued ends only by an abort, and leaves anything.
void queueAllReduce(std::shared_ptr<Clique> clique, std::shared_ptr<Collective> c, int rank, const void* from, void* to, Type type) {
  Stream& stream = *c->parts[rank].stream;
  size_t bytes = c->count * type.width;
  submit(stream, "all-reduce", [=] {
    touch(from, bytes, Access::read);
    c->parts[rank].bytes.emplace(static_cast<const char*>(from), bytes);
  });
  auto abandoned = [=] { return clique->aborted && c->posted < c->parts.size(); };
  stream.queue.push_back([=] {
    if (abandoned()) return;
    for (Part& part : c->parts) {
      require(part.stream, CUDA_ERROR_LAUNCH_FAILED, "a hang: a rank has not queued this all-reduce");
      while (!part.bytes) step(*part.stream);
    }
  });
  submit(stream, "all-reduce", [=] {
    touch(from, bytes, Access::read);
    touch(to, bytes, Access::write);
    if (abandoned()) return spoil(to, bytes);
    type.fold(*c, to);
    actor.stream->device->values["all-reduces"]++;
    actor.stream->device->values["bytes reduced"] += bytes;
  });
}

}  // namespace

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  return ncclCall(__func__, [&] {
    require(id, ncclInvalidArgument, "the id is null");
    // Every byte counts, and some are 0.
    for (size_t i = 0; i < sizeof id->internal; i++) id->internal[i] = char((cliques.size() >> i % 4 * 8) + i);
    cliques[std::string(id->internal, sizeof id->internal)] = std::make_shared<Clique>();
  });
}

ncclResult_t ncclCommInitRank(ncclComm_t* handle, int ranks, ncclUniqueId id, int rank) {
  return ncclCall(__func__, [&] {
    Device& device = current();
    requireNoCapture();
    require(rank >= 0 && rank < ranks, ncclInvalidArgument, "the rank must be from 0 to one below the number of ranks");
    auto found = cliques.find(std::string(id.internal, sizeof id.internal));
    require(found != cliques.end(), ncclInvalidArgument, "the id is not one that ncclGetUniqueId made in this process");
    auto clique = found->second;
    communicators.add(handle) = {clique, &device, rank};
    auto join = [=, &device] {
      auto& devices = clique->devices;
      if (devices.empty()) devices.resize(ranks);
      require(devices.size() == size_t(ranks), ncclInvalidUsage, "the ranks disagree on their number");
      require(!devices[rank], ncclInvalidUsage, "the rank is taken");
      require(!std::count(devices.begin(), devices.end(), &device), ncclInvalidUsage, "two ranks have one device");
      devices[rank] = &device;
      clique->joined++;
    };
    add({communicators.share(*handle), true, join, [=] { return clique->joined == size_t(ranks); }});
  });
}

ncclResult_t ncclGroupStart() {
  groupDepth++;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  return ncclCall(__func__, [&] {
    require(groupDepth > 0, ncclInvalidUsage, "no group has been started on this thread");
    if (--groupDepth == 0) launchGroup();
  });
}

ncclResult_t ncclAllReduce(const void* from, void* to, size_t count, ncclDataType_t dataType, ncclRedOp_t op, ncclComm_t handle, cudaStream_t on) {
  return ncclCall(__func__, [&] {
    auto own = communicators.share(handle);
    requireCurrent(*own->device, "the communicator");
    Stream& stream = streamOf(on);
    require(!stream.capture, ncclInvalidUsage, "a captured collective may deadlock with several GPUs in a process");
    require(op == ncclSum || op == ncclMax || op == ncclMin, ncclInvalidArgument, "the double has only sum, maximum and minimum");
    Type type = typeOf(dataType);
    size_t bytes = count * type.width;
    require(count > 0, ncclInvalidArgument, "the count is 0, for which the manual promises nothing");
    reach(*own->device, from, bytes, type.width);
    reach(*own->device, to, bytes, type.width);
    size_t apart = std::abs(static_cast<const char*>(from) - static_cast<const char*>(to));
    require(apart == 0 || apart >= bytes, ncclInvalidArgument, "the buffers overlap, and are not the same");

    uint64_t number = own->calls++;
    auto post = [=, &stream] {
      Clique& clique = *own->clique;
      auto c = clique.open[number];
      if (!c) c = clique.open[number] = std::make_shared<Collective>(Collective{count, dataType, op, std::vector<Part>(clique.devices.size())});
      if (c->count != count || c->type != dataType || c->op != op) {
        fail(ncclInvalidUsage, "the ranks disagree on collective %ju: %zu elements of type %d with op %d, and %zu of type %d with op %d",
             uintmax_t(number), c->count, c->type, c->op, count, dataType, op);
      }
      c->parts[own->rank].stream = &stream;
      queueAllReduce(own->clique, c, own->rank, from, to, type);
      if (++c->posted == c->parts.size()) clique.open.erase(number);
    };
    add({own, false, post, [=] { return own->clique->open.count(number) == 0; }});
  });
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t handle, ncclResult_t* error) {
  return ncclCall(__func__, [&] { *error = static_cast<ncclResult_t>(communicators[handle].device->values["nccl error"]); });
}

ncclResult_t ncclCommAbort(ncclComm_t handle) {
  return ncclCall(__func__, [&] {
    Communicator& own = communicators[handle];
    require(!own.inCall || own.clique->failed, ncclInvalidUsage, "another thread is using the communicator");
    own.device->values["nccl error"] = 0;
    own.device->values["aborts"]++;
    own.clique->failed = own.clique->aborted = true;
    communicators.remove(handle);
  });
}

const char* ncclGetErrorString(ncclResult_t result) {
  switch (result) {
    case ncclSuccess: return "no error";
    case ncclInvalidArgument: return "invalid argument";
    case ncclInvalidUsage: return "invalid usage";
    case ncclRemoteError: return "another rank or the network failed";
    default: return "unhandled CUDA error";
  }
}

const char* ncclGetLastError(ncclComm_t) { return ""; }
