// Kernels that move, look up or make elements. I is an integer type that holds every offset.

struct alignas(16) Quad { u32 words[4]; };

// Copies copies N dense pieces, each into rows that start pitch bytes apart. Each gets so many blocks.
template <int N, bool GUARDED> struct Copies {
  const Fault *fault;
  struct { char *to; const char *from; } pieces[N];
  struct { i64 bytes, row, pitch; } sizes[N];
  i64 blocks;

  template <class Unit> INLINE void copy(int p) const {
    const i64 width = sizeof(Unit), count = sizes[p].bytes / width, row = sizes[p].row / width, gap = sizes[p].pitch / width - row;
    for (i64 i = (i64)(blockIdx.x % (u32)blocks) * THREADS + threadIdx.x; i < count; i += blocks * THREADS)
      ((Unit *)pieces[p].to)[gap == 0 ? i : i + i / row * gap] = ((const Unit *)pieces[p].from)[i];
  }

  INLINE void run() const {
    if (GUARDED && fault->site != 0) return;
    int p = N == 1 ? 0 : blockIdx.x / (u32)blocks;  // a constant keeps the arguments out of local memory
    u64 bits = (u64)pieces[p].to | (u64)pieces[p].from | sizes[p].row | sizes[p].pitch;
    if (bits % 16 == 0) copy<Quad>(p);
    else if (bits % 4 == 0) copy<u32>(p);
    else copy<u8>(p);
  }
};

// Confess and Heed carry a fault to the other replicas, as one more element of a sum.
template <class T> struct Confess {
  const Fault *fault;
  T *flag;

  INLINE void run() const {
    if (threadIdx.x == 0) *flag = (T)(fault->site != 0);
  }
};

template <class T> struct Heed {
  Fault *fault;
  const T *flag;
  i64 site;

  INLINE void run() const {
    if (threadIdx.x == 0 && *flag != 0 && fault->site == 0) fault->site = site;
  }
};

struct Iota {
  int *out;
  i64 count;

  INLINE void run() const {
    i64 i = thread_index<i64>();
    if (i < count) out[i] = (int)i;
  }
};

// Random gives the very bits that the processor does: SplitMix64 keys Chris Wellons's triple32.
struct Random {
  const i64 *key;  // seed, step, first row, rows
  float *out;
  i64 count, stream, per_row;

  static INLINE u64 absorb(u64 state, u64 word) {
    u64 x = (state ^ word) + 0x9e3779b97f4a7c15ull;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ull;
    x = (x ^ x >> 27) * 0x94d049bb133111ebull;
    return x ^ x >> 31;
  }

  INLINE void run() const {
    i64 i = thread_index<i64>();
    if (i >= count) return;
    u64 index = i;
    if (per_row && key[2] != 0 && key[3] > 0) index += key[2] * count / key[3];
    u64 hash = absorb(absorb(absorb(absorb(0, key[0]), key[1]), stream), index >> 32);
    u32 x = (u32)index + (u32)hash;
    x = (x ^ x >> 17) * 0xed5ad4bbu;
    x ^= (u32)(hash >> 32);
    x = (x ^ x >> 11) * 0xac4c1b51u;
    x = (x ^ x >> 15) * 0x31848babu;
    x ^= x >> 14;
    out[i] = __uint_as_float(x >> 9 | 0x3f800000u) - __uint_as_float(0x3f7fffffu);
  }
};

// Gather sees x as (outer, length, width). An index that Check has refused reads nothing.
template <class T, class Index, class I> struct Gather {
  const T *x;
  const Index *indices;
  T *out;
  i64 results, length, count, width;

  INLINE void run() const {
    I i = thread_index<I>();
    if (i >= results) return;
    I row = i / (I)width, outer = row / (I)count;
    i64 index = indices[row - outer * (I)count];
    out[i] = index >= 0 && index < length ? x[(outer * length + index) * width + (i - row * (I)width)] : (T)0;
  }
};

// ScatterAdd uses no atomics, whose order would change the bits from run to run. It sorts keys, each
// an index above its own place, so that the updates of a row lie together and in order.

INLINE i64 count_below(const u64 *keys, i64 count, u64 key) {
  i64 low = 0;
  while (low < count) {
    i64 middle = (low + count) / 2;
    if (keys[middle] < key) low = middle + 1;
    else count = middle;
  }
  return low;
}

// SortBlocks makes the keys, sorted within each block. An index out of range sorts last.
template <class Index> struct SortBlocks {
  const Index *indices;
  u64 *keys;
  i64 count, length;

  INLINE void run() const {
    __shared__ u64 block[THREADS];
    i64 i = thread_index<i64>(), index = i < count ? (i64)indices[i] : -1, first = i - threadIdx.x;
    u64 key = (u64)(index >= 0 && index < length ? index : length) << 32 | (u64)i;
    block[threadIdx.x] = key;
    __syncthreads();
    if (i >= count) return;
    int rank = 0;
    for (int j = 0, stop = (int)Min(count - first, (i64)THREADS); j < stop; j++) rank += block[j] < key;
    keys[first + rank] = key;
  }
};

// Merge joins pairs of sorted runs. No two keys are equal.
struct Merge {
  const u64 *keys;
  u64 *merged;
  i64 count, sorted;

  INLINE void run() const {
    i64 i = thread_index<i64>();
    if (i >= count) return;
    i64 own = i & -sorted, other = own ^ sorted, size = Min(sorted, count - other);
    merged[Min(own, other) + (i - own) + (size > 0 ? count_below(keys + other, size, keys[i]) : 0)] = keys[i];
  }
};

// SpanSums adds up each SPAN keys that are all of one row, so that a frequent index, such as that
// of padding, does not leave all its work to one thread.
struct SpanSums {
  const float *updates;
  const u64 *keys;
  float *sums;  // (outer, spans, width)
  i64 results, count, width;

  INLINE void run() const {
    i64 i = thread_index<i64>(), spans = count / SPAN;
    if (i >= results) return;
    const u64 *span = keys + i / width % spans * SPAN;
    if (span[0] >> 32 != span[SPAN - 1] >> 32) return;
    const float *column = updates + i / width / spans * count * width + i % width;
    float sum = 0;
    for (int j = 0; j < SPAN; j++) sum += column[(u32)span[j] * width];
    sums[i] = sum;
  }
};

template <class I> struct ScatterAdd {
  const float *updates;
  const u64 *keys;
  const float *sums;
  float *out;
  i64 results, length, count, width;

  INLINE void run() const {
    I i = thread_index<I>();
    if (i >= results) return;
    I row = i / (I)width, column = i - row * (I)width, outer = row / (I)length;
    u64 index = row - outer * (I)length;
    float sum = 0;
    for (i64 j = count_below(keys, count, index << 32); j < count && keys[j] >> 32 == index;) {
      if (j % SPAN == 0 && j + SPAN <= count && keys[j + SPAN - 1] >> 32 == index) {
        sum += sums[(outer * (count / SPAN) + j / SPAN) * width + column];
        j += SPAN;
      } else {
        sum += updates[(outer * count + (u32)keys[j]) * width + column];
        j++;
      }
    }
    out[i] = sum;
  }
};
