// Reductions. A team of threads shares each result, and adds in an order that the shape alone decides.

struct ByAdd {
  template <class T> static INLINE T start() { return 0; }
  template <class T> static INLINE T join(T a, T b) { return Add(a, b); }
};

struct ByMax {
  template <class T> static INLINE T start() { return lowest<T>(); }
  template <class T> static INLINE T join(T a, T b) { return Max(a, b); }
};

struct ByMin {
  template <class T> static INLINE T start() { return highest<T>(); }
  template <class T> static INLINE T join(T a, T b) { return Min(a, b); }
};

// Team is a thread's place among the size threads, a power of two, that lie step apart and share an item.
struct Team { int size, step, member; i64 item; };

// Members are neighbours if their elements are. Otherwise teams are, so that a warp still reads side by side.
INLINE Team team_of(int size, bool neighbours) {
  int teams = THREADS / size, t = threadIdx.x;
  i64 first = (i64)blockIdx.x * teams;
  return neighbours ? Team{size, 1, t % size, first + t / size} : Team{size, teams, t / teams, first + t % teams};
}

// share gives each member the fold of all members' values. Every thread of the block must call it.
template <class By, class T> INLINE T share(Team team, T value) {
  __shared__ T parts[THREADS];
  if (team.size == 1) return value;
  int t = threadIdx.x;
  parts[t] = value;
  __syncthreads();
  for (int half = team.size / 2; half > 0; half /= 2) {
    if (team.member < half) parts[t] = By::join(parts[t], parts[t + half * team.step]);
    __syncthreads();
  }
  value = parts[t - team.member * team.step];
  __syncthreads();
  return value;
}

// Fold sees x as (outer, length, inner), and folds each chunk of the middle axis into one place.
template <class T, class By> struct Fold {
  const T *x;
  T *out;
  i64 results, length, inner, chunk, chunks, team_size;

  INLINE void run() const {
    Team team = team_of(team_size, inner == 1);
    T value = By::template start<T>();
    if (team.item < results) {
      i64 row = team.item / inner, outer = row / chunks, first = (row - outer * chunks) * chunk;
      const T *column = x + outer * length * inner + (team.item - row * inner);
      for (i64 i = first + team.member, stop = Min(first + chunk, length); i < stop; i += team.size) value = By::join(value, column[i * inner]);
    }
    value = share<By>(team, value);
    if (team.item < results && team.member == 0) out[team.item] = value;
  }
};

template <bool LOG> struct Softmax {
  const float *x;
  float *out;
  i64 rows, width, team_size;

  INLINE void run() const {
    Team team = team_of(team_size, true);
    i64 first = team.item * width + team.member, stop = team.item < rows ? (team.item + 1) * width : 0;
    float top = lowest<float>(), sum = 0;
    for (i64 i = first; i < stop; i += team.size) top = Max(top, x[i]);
    top = share<ByMax>(team, top);
    for (i64 i = first; i < stop; i += team.size) sum += expf(x[i] - top);
    sum = share<ByAdd>(team, sum);
    for (i64 i = first; i < stop; i += team.size) out[i] = LOG ? x[i] - top - logf(sum) : expf(x[i] - top) / sum;
  }
};

// beats reports whether a is greater than b. A NaN is the greatest.
template <class T> INLINE bool beats(T a, T b) { return b == b && !(a <= b); }

template <class T> struct Candidate { T value; int place; };

struct ByFirstGreatest {
  template <class C> static INLINE C join(C a, C b) {
    return beats(b.value, a.value) || (!beats(a.value, b.value) && b.place < a.place) ? b : a;
  }
};

template <class T> struct ArgMax {
  const T *x;
  int *out;
  i64 rows, width, team_size;

  INLINE void run() const {
    Team team = team_of(team_size, true);
    Candidate<T> best{lowest<T>(), highest<int>()};
    if (team.item < rows)
      for (i64 i = team.member; i < width; i += team.size) best = ByFirstGreatest::join(best, Candidate<T>{x[team.item * width + i], (int)i});
    best = share<ByFirstGreatest>(team, best);
    if (team.item < rows && team.member == 0) out[team.item] = best.place;
  }
};

// Check notes the first element that is not a whole number below limit. For a long x, a launch of
// many blocks first leaves each block's find in finds, and a launch of one block then reads so many parts.
template <class T> struct Check {
  const T *x;
  Fault *fault;
  i64 *finds;
  i64 count, limit, site, parts;

  INLINE void run() const {
    i64 first = count;
    if (parts == 0) {
      for (i64 i = thread_index<i64>(); i < count; i += (i64)gridDim.x * THREADS) {
        T v = x[i];
        if (!((double)v >= 0 && (double)v < (double)limit && (T)(i64)v == v)) first = Min(first, i);
      }
    } else if (threadIdx.x < parts) {
      first = finds[threadIdx.x];
    }
    first = share<ByMin>(team_of(THREADS, true), first);
    if (threadIdx.x != 0) return;
    if (gridDim.x > 1) finds[blockIdx.x] = first;
    else if (first < count && fault->site == 0) *fault = Fault{site, (double)x[first]};
  }
};
