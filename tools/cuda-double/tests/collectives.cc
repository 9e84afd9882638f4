// NCCL, between devices 0 and 1.
#include <nccl.h>

#include <thread>

#include "harness.h"

namespace collectives {

// Rank is a device with a stream, a communicator and two floats.
struct Rank {
  CUstream on;
  CUdeviceptr values;
  ncclComm_t comm;

  ncclResult_t sum(size_t count = 2, ncclDataType_t type = ncclFloat32) { return ncclAllReduce(pointer(values), pointer(values), count, type, ncclSum, comm, on); }
} ranks[2];

Rank& enter(int rank) {
  use(rank);
  stream = ranks[rank].on;
  return ranks[rank];
}

ncclUniqueId prepare() {
  for (int rank : {0, 1}) {
    use(rank);
    stream = ranks[rank].on = newStream();
    ranks[rank].values = upload({1.f + rank, 10.f + rank});
  }
  ncclUniqueId id;
  EXPECT(!ncclGetUniqueId(&id));
  return id;
}

// Runs body for each rank, within one group.
ncclResult_t together(std::function<void(int, Rank&)> body) {
  ncclGroupStart();
  for (int rank : {0, 1}) body(rank, enter(rank));
  return ncclGroupEnd();
}

void connect() {
  ncclUniqueId id = prepare();
  EXPECT(!together([&](int rank, Rank& r) { EXPECT(!ncclCommInitRank(&r.comm, 2, id, rank)); }));
}

void expectSums() {
  for (int rank : {0, 1}) EXPECT(download(enter(rank).values, 2) == std::vector<float>({3, 21}));
}

Case all[] = {
    {"an all-reduce in a group", nullptr, [] {
       connect();
       EXPECT(!together([](int, Rank& r) { EXPECT(!r.sum()); }));
       expectSums();
     }},
    {"an all-reduce with a thread for each device", nullptr, [] {
       ncclUniqueId id = prepare();
       auto work = [&](int rank) {
         use(rank);
         EXPECT(!ncclCommInitRank(&ranks[rank].comm, 2, id, rank) && !ranks[rank].sum());
       };
       std::thread other(work, 1);
       work(0);
       other.join();
       expectSums();
     }},
    {"nothing is queued before the group ends", nullptr, [] {
       connect();
       EXPECT(!together([](int rank, Rank& r) { EXPECT(!r.sum() && download(r.values, 1)[0] == 1 + rank); }));
       expectSums();
     }},
    {"one thread and no group", "a hang", [] {
       connect();
       cudaDoubleSet(0, "nccl patience", 1);
       EXPECT(enter(0).sum() == ncclInvalidUsage);
     }},
    {"a rank that never joins", "a hang", [] {
       ncclUniqueId id = prepare();
       cudaDoubleSet(0, "nccl patience", 1);
       EXPECT(ncclCommInitRank(&enter(0).comm, 2, id, 0));
     }},
    {"counts that differ", "disagree on collective 0", [] {
       connect();
       EXPECT(together([](int rank, Rank& r) { r.sum(1 + rank); }));
     }},
    {"types that differ", "disagree on collective 0", [] {
       connect();
       EXPECT(together([](int rank, Rank& r) { r.sum(2, rank ? ncclInt32 : ncclFloat32); }));
     }},
    {"calls in another order", "disagree on collective 0", [] {
       connect();
       EXPECT(together([](int rank, Rank& r) { r.sum(1 + rank), r.sum(2 - rank); }));
     }},
    {"a count beyond the buffer", "outside an allocation", [] {
       connect();
       EXPECT(enter(0).sum(3));
     }},
    {"another device's buffer", "memory of device 1", [] {
       connect();
       ranks[0].values = ranks[1].values;
       EXPECT(enter(0).sum());
     }},
    {"another device's stream", "the stream belongs to device 1", [] {
       connect();
       ranks[0].on = ranks[1].on;
       EXPECT(enter(0).sum());
     }},
    {"another device's communicator", "the communicator belongs to device 0", [] {
       connect();
       enter(1);
       EXPECT(ranks[0].sum());
     }},
    {"two ranks on one device", "two ranks have one device", [] {
       ncclUniqueId id = prepare();
       EXPECT(together([&](int rank, Rank& r) { use(0), ncclCommInitRank(&r.comm, 2, id, rank); }));
     }},
    {"one rank twice", "the rank is taken", [] {
       ncclUniqueId id = prepare();
       EXPECT(together([&](int, Rank& r) { ncclCommInitRank(&r.comm, 2, id, 0); }));
     }},
    {"a damaged id", "the id is not one", [] {
       ncclUniqueId id = prepare();
       id.internal[127]++;
       EXPECT(ncclCommInitRank(&enter(0).comm, 1, id, 0));
     }},
    {"a group that joins and reduces", "mixes ncclCommInitRank", [] {
       connect();
       ncclUniqueId id;
       ncclComm_t second;
       EXPECT(!ncclGetUniqueId(&id));
       EXPECT(together([&](int rank, Rank& r) { r.sum(), ncclCommInitRank(&second, 2, id, rank); }));
     }},
    {"the end of no group", "no group has been started", [] { EXPECT(ncclGroupEnd()); }},
    {"a captured all-reduce", "a captured collective", [] {
       connect();
       EXPECT(!cuStreamBeginCapture(enter(0).on, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL) && ranks[0].sum());
     }},
    {"a buffer that another stream fills, with no event", "a race", [] {
       connect();
       CUstream filling = ranks[1].on;
       enter(1).on = newStream();
       EXPECT(!together([](int, Rank& r) { r.sum(); }));
       EXPECT(!cuStreamSynchronize(filling) && cuStreamSynchronize(stream));
     }},
    {"two communicators in opposite orders", "a deadlock", [] {
       connect();
       Rank first[] = {ranks[0], ranks[1]};
       ncclUniqueId id;
       EXPECT(!ncclGetUniqueId(&id) && !together([&](int rank, Rank& r) { ncclCommInitRank(&r.comm, 2, id, rank); }));
       EXPECT(!together([&](int rank, Rank& r) { (rank ? r : first[rank]).sum(), (rank ? first[rank] : r).sum(); }));
       EXPECT(cuStreamSynchronize(stream));
     }},
};

}  // namespace collectives
