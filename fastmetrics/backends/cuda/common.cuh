// Shared by all kernels. There are no includes, so NVRTC needs no CUDA toolkit.

typedef long long i64;
typedef unsigned long long u64;
typedef int i32;
typedef unsigned int u32;
typedef short i16;
typedef unsigned short u16;
typedef signed char i8;
typedef unsigned char u8;

#define INLINE __device__ __forceinline__
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")  // keeps a rare loop from taking registers

extern __shared__ __align__(16) u64 shared_words[];

template <class A, class B> constexpr bool SAME = false;
template <class A> constexpr bool SAME<A, A> = true;
template <bool FIRST, class A, class B> struct Choice { typedef A Type; };
template <class A, class B> struct Choice<false, A, B> { typedef B Type; };
template <bool FIRST, class A, class B> using Either = typename Choice<FIRST, A, B>::Type;

template <class T> INLINE constexpr T smaller(T a, T b) { return a < b ? a : b; }
template <class T> INLINE constexpr T larger(T a, T b) { return a < b ? b : a; }
INLINE i64 first_item() { return (i64)blockIdx.x * blockDim.x + threadIdx.x; }
INLINE i64 item_stride() { return (i64)gridDim.x * blockDim.x; }

// Read a word that other threads may be changing.
#ifndef peek
#define peek(word) (*(const volatile u64*)(word))
#endif

// The compiler cannot tell by itself which memory an address that came as a number is in.
template <class T> INLINE const T& in_global(i64 address) {
  return *(const T*)__cvta_global_to_generic(address);
}

INLINE void clear_shared(u64* words, u32 count) {
  ROLLED for (u32 word = threadIdx.x; word < count; word += blockDim.x) words[word] = 0;
  __syncthreads();
}

// SplitMix64's finaliser: hashes keys, and turns a counter into random bits.
INLINE u64 mix(u64 state) {
  state = (state ^ (state >> 30)) * 0xBF58476D1CE4E5B9ull;
  state = (state ^ (state >> 27)) * 0x94D049BB133111EBull;
  return state ^ (state >> 31);
}

struct Bool { u8 byte; };
// Floats are held as their bits, since CuPy compiles with subnormal ones read as zero.
struct Half { u16 bits; };
struct Bfloat { u16 bits; };
struct Single { u32 bits; };

// A narrow float's exponent and fraction, laid in a double's, fall short by a power of two.
template <int BITS, int FRACTION_BITS>
INLINE double widened(u64 bits, double shortfall) {
  const u64 size = bits & ((1ull << (BITS - 1)) - 1);
  const u64 infinity = ((1ull << (BITS - 1 - FRACTION_BITS)) - 1) << FRACTION_BITS;
  u64 wide = bits >> (BITS - 1) << 63 | size << (52 - FRACTION_BITS);
  if (size >= infinity) wide |= 0x7FF0000000000000ull;
  return __longlong_as_double((i64)wide) * shortfall;
}

INLINE double as_double(Half value) { return widened<16, 10>(value.bits, 0x1p1008); }
INLINE double as_double(Single value) { return widened<32, 23>(value.bits, 0x1p896); }
INLINE double as_double(Bfloat value) { return as_double(Single{(u32)value.bits << 16}); }
INLINE double as_double(Bool value) { return value.byte != 0; }
template <class Integer> INLINE double as_double(Integer value) { return (double)value; }

template <class T, int ITEMS>
struct alignas(sizeof(T) * ITEMS < 16 ? sizeof(T) * ITEMS : 16) Pack { T item[ITEMS]; };
