// Arithmetic on single values, with the semantics of package prim.

#define INLINE __device__ __forceinline__

typedef unsigned char u8;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;
struct bf16 { unsigned short bits; };

// Fault is the first range error of a program. While site is not 0, no kernel changes a variable.
struct Fault { i64 site; double value; };

template <class I> INLINE I thread_index() { return (I)blockIdx.x * THREADS + (I)threadIdx.x; }

template <class A, class B> struct Same { static constexpr bool value = false; };
template <class A> struct Same<A, A> { static constexpr bool value = true; };

template <class T> INLINE T highest() {
  if constexpr (Same<T, float>::value) return __uint_as_float(0x7f800000u);
  else if constexpr (Same<T, u8>::value) return 255;
  else return (T)((1ull << (8 * sizeof(T) - 1)) - 1);
}

template <class T> INLINE T lowest() {
  if constexpr (Same<T, float>::value) return -highest<float>();
  else return (T)~highest<T>();
}

template <class To, class From> INLINE To convert(From x) {
  if constexpr (Same<To, From>::value) {
    return x;
  } else if constexpr (Same<From, bf16>::value) {
    return __uint_as_float((u32)x.bits << 16);
  } else if constexpr (Same<To, bf16>::value) {
    u32 bits = __float_as_uint(x);
    return bf16{(unsigned short)(x != x ? 0x7fc0u : (bits + 0x7fffu + (bits >> 16 & 1)) >> 16)};  // to nearest, ties to even
  } else if constexpr (Same<To, bool>::value) {
    return x != 0;
  } else if constexpr (Same<From, float>::value) {
    return x != x ? (To)0 : x >= (float)highest<To>() ? highest<To>() : x <= (float)lowest<To>() ? lowest<To>() : (To)x;
  } else {
    return (To)x;
  }
}

// These serve floats and integers alike.
template <class T> INLINE T Copy(T a) { return a; }
template <class T> INLINE T Sign(T a) { return a > 0 ? (T)1 : a != a || a == 0 ? a : (T)-1; }
template <class T> INLINE T Max(T a, T b) { return a != a || a > b ? a : b; }
template <class T> INLINE T Min(T a, T b) { return a != a || a < b ? a : b; }
template <class T> INLINE T Equal(T a, T b) { return a == b; }
template <class T> INLINE T Less(T a, T b) { return a < b; }
template <class T> INLINE T LessEqual(T a, T b) { return a <= b; }
template <class T> INLINE T Select(T condition, T a, T b) { return condition != 0 ? a : b; }

// Integers wrap round, which C++ promises for unsigned ones alone.
template <class T> INLINE T Neg(T a) { return (T)(0 - (u64)a); }
template <class T> INLINE T Add(T a, T b) { return (T)((u64)a + (u64)b); }
template <class T> INLINE T Sub(T a, T b) { return (T)((u64)a - (u64)b); }
template <class T> INLINE T Mul(T a, T b) { return (T)((u64)a * (u64)b); }
template <class T> INLINE T Abs(T a) { return a > 0 ? a : Neg(a); }

template <class T> INLINE T Div(T a, T b) {
  if (b == 0) return 0;
  if ((i64)b == -1) return Neg(a);  // the lowest value would overflow
  return (T)(a / b - (a % b != 0 && (a > 0) != (b > 0)));
}

template <class T> INLINE T Mod(T a, T b) { return b == 0 ? (T)0 : Sub(a, Mul(Div(a, b), b)); }

INLINE float Neg(float a) { return -a; }
INLINE float Abs(float a) { return fabsf(a); }
INLINE float Sqrt(float a) { return sqrtf(a); }
INLINE float Exp(float a) { return expf(a); }
INLINE float Expm1(float a) { return expm1f(a); }
INLINE float Log(float a) { return logf(a); }
INLINE float Log1p(float a) { return log1pf(a); }
INLINE float Tanh(float a) { return tanhf(a); }
INLINE float Sigmoid(float a) { return 1 / (1 + expf(-a)); }
INLINE float Erf(float a) { return erff(a); }
INLINE float Sin(float a) { return sinf(a); }
INLINE float Cos(float a) { return cosf(a); }
INLINE float Floor(float a) { return floorf(a); }
INLINE float Round(float a) { return rintf(a); }
INLINE float Relu(float a) { return Max(a, 0.0f); }
INLINE float Not(float a) { return a == 0; }
INLINE float Add(float a, float b) { return a + b; }
INLINE float Sub(float a, float b) { return a - b; }
INLINE float Mul(float a, float b) { return a * b; }
INLINE float Div(float a, float b) { return a / b; }
INLINE float Pow(float a, float b) { return powf(a, b); }
INLINE float Gate(float y, float g) { return y > 0 ? g : 0; }
INLINE float And(float a, float b) { return a != 0 && b != 0; }
INLINE float Or(float a, float b) { return a != 0 || b != 0; }

INLINE float Mod(float a, float b) {
  float r = fmodf(a, b);
  return r != 0 && (r < 0) != (b < 0) ? r + b : r;
}
