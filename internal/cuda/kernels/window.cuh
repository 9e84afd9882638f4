// Pooling, and the convolutions that cuDNN does not take, over R spatial axes. A thread computes a
// whole element, so no two write the same one.

template <int R, class I> struct Window {
  i64 images, channels, filters, groups;
  i64 in[R], out[R], size[R], stride[R], dilation[R], before[R];

  // Spot is a place in an image of x or of y, or a tap of the window.
  struct Spot { I image, at[R]; };

  static INLINE Spot spot(I number, const i64 (&lengths)[R]) {
    Spot s;
    for (int a = R - 1; a >= 0; a--) {
      s.at[a] = number % (I)lengths[a];
      number /= (I)lengths[a];
    }
    s.image = number;
    return s;
  }

  static INLINE I number(const Spot &s, const i64 (&lengths)[R]) {
    I n = s.image;
    for (int a = 0; a < R; a++) n = n * (I)lengths[a] + s.at[a];
    return n;
  }

  static INLINE i64 volume(const i64 (&lengths)[R]) {
    i64 n = 1;
    for (int a = 0; a < R; a++) n *= lengths[a];
    return n;
  }

  // next steps through the taps in row-major order, and reports whether there was another.
  INLINE bool next(Spot &tap) const {
    for (int a = R - 1; a >= 0; a--) {
      if (++tap.at[a] < (I)size[a]) return true;
      tap.at[a] = 0;
    }
    return false;
  }

  // source returns the number of the place in x that a window reads with a tap, or -1 for padding.
  INLINE I source(const Spot &window, const Spot &tap) const {
    Spot s{window.image};
    for (int a = 0; a < R; a++) {
      s.at[a] = window.at[a] * (I)stride[a] - (I)before[a] + tap.at[a] * (I)dilation[a];
      if (s.at[a] < 0 || s.at[a] >= (I)in[a]) return -1;
    }
    return number(s, in);
  }

  // reader finds the window that reads a place of x with a tap, if there is one.
  INLINE bool reader(const Spot &place, const Spot &tap, Spot &window) const {
    window.image = place.image;
    for (int a = 0; a < R; a++) {
      I start = place.at[a] + (I)before[a] - tap.at[a] * (I)dilation[a];
      window.at[a] = start / (I)stride[a];
      if (start < 0 || window.at[a] * (I)stride[a] != start || window.at[a] >= (I)out[a]) return false;
    }
    return true;
  }

  // winner returns where in x a window is first greatest, or -1 if it is all padding.
  INLINE I winner(const float *x, const Spot &window, I channel) const {
    I best = -1;
    float top = 0;
    Spot tap{};
    do {
      I place = source(window, tap);
      if (place < 0) continue;
      I at = place * (I)channels + channel;
      if (best < 0 || beats(x[at], top)) best = at, top = x[at];
    } while (next(tap));
    return best;
  }
};

// MaxPool reads v where x is greatest. It pools if v is x, and gathers otherwise.
template <int R, class I, bool GATHER> struct MaxPool {
  const float *x, *v;
  float *y;
  i64 results;
  Window<R, I> w;

  INLINE void run() const {
    I i = thread_index<I>(), channels = w.channels;
    if (i >= results) return;
    I best = w.winner(x, w.spot(i / channels, w.out), i % channels);
    y[i] = best >= 0 ? v[best] : GATHER ? 0 : lowest<float>();
  }
};

template <int R, class I> struct MaxPoolScatter {
  const float *x, *y;
  float *out;
  i64 results;
  Window<R, I> w;

  INLINE void run() const {
    I i = thread_index<I>(), channels = w.channels, channel = i % channels;
    if (i >= results) return;
    typename Window<R, I>::Spot place = w.spot(i / channels, w.in), tap{}, window;
    float sum = 0;
    do {
      if (w.reader(place, tap, window) && w.winner(x, window, channel) == i) sum += y[w.number(window, w.out) * channels + channel];
    } while (w.next(tap));
    out[i] = sum;
  }
};

// The kernel of a convolution is (taps..., channels / groups, filters).

template <int R, class I> struct Conv {
  const float *x, *kernel;
  float *y;
  i64 results;
  Window<R, I> w;

  INLINE void run() const {
    I i = thread_index<I>(), filters = w.filters, filter = i % filters, depth = w.channels / w.groups;
    if (i >= results) return;
    typename Window<R, I>::Spot window = w.spot(i / filters, w.out), tap{};
    const float *group = x + filter / (filters / (I)w.groups) * depth;
    float sum = 0;
    do {
      I place = w.source(window, tap), row = w.number(tap, w.size) * depth;
      if (place < 0) continue;
      for (I c = 0; c < depth; c++) sum = fmaf(group[place * (I)w.channels + c], kernel[(row + c) * filters + filter], sum);
    } while (w.next(tap));
    y[i] = sum;
  }
};

template <int R, class I> struct ConvTranspose {
  const float *y, *kernel;
  float *x;
  i64 results;
  Window<R, I> w;

  INLINE void run() const {
    I i = thread_index<I>(), channels = w.channels, channel = i % channels, filters = w.filters;
    if (i >= results) return;
    I depth = channels / (I)w.groups, each = filters / (I)w.groups, first = channel / depth * each;
    typename Window<R, I>::Spot place = w.spot(i / channels, w.in), tap{}, window;
    float sum = 0;
    do {
      if (!w.reader(place, tap, window)) continue;
      const float *from = y + w.number(window, w.out) * filters, *row = kernel + (w.number(tap, w.size) * depth + channel % depth) * filters;
      for (I f = first; f < first + each; f++) sum = fmaf(from[f], row[f], sum);
    } while (w.next(tap));
    x[i] = sum;
  }
};

// ConvFilter gives each weight a team, since it sums over the whole batch.
template <int R, class I> struct ConvFilter {
  const float *x, *y;
  float *kernel;
  i64 results;
  Window<R, I> w;
  i64 team_size;

  INLINE void run() const {
    Team team = team_of(team_size, false);
    float sum = 0;
    if (team.item < results) {
      I i = team.item, filters = w.filters, filter = i % filters, depth = w.channels / w.groups, windows = w.images * w.volume(w.out);
      I channel = filter / (filters / (I)w.groups) * depth + i / filters % depth;
      typename Window<R, I>::Spot tap = w.spot(i / filters / depth, w.size);
      for (I n = team.member; n < windows; n += team.size) {
        I place = w.source(w.spot(n, w.out), tap);
        if (place >= 0) sum = fmaf(x[place * (I)w.channels + channel], y[n * filters + filter], sum);
      }
    }
    sum = share<ByAdd>(team, sum);
    if (team.item < results && team.member == 0) kernel[team.item] = sum;
  }
};
