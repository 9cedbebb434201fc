// Decide labels from scores of a known dtype. protocol.py's Decision has the rules.

// A row's label, chosen by the highest of its scores, or by the cuts that its one score reaches.
template <class Score> struct Highest { i32 position; };
template <class Score> struct Cut { i32 position; };
constexpr i32 NO_POSITION = -0x7FFFFFFF - 1;  // a score was NaN

// Scores are compared as numbers of the quickest type that holds them all.
template <class Integer> INLINE Either<sizeof(Integer) < 4, i32, i64> comparable(Integer score) { return score; }
INLINE i64 comparable(u64 score) { return (i64)(score ^ 1ull << 63); }
INLINE i32 comparable(Bool score) { return score.byte != 0; }
INLINE double comparable(double score) { return score; }
INLINE float comparable(Single score) { return __uint_as_float(score.bits); }
INLINE float comparable(Bfloat score) { return __uint_as_float((u32)score.bits << 16); }
template <class Number> INLINE bool exceeds(Number first, Number second) { return first > second; }

#ifdef __CUDA_ARCH__
INLINE float comparable(Half score) {
  float number;
  asm("cvt.f32.f16 %0, %1;" : "=f"(number) : "h"(score.bits));
  return number;
}

// The compiler's own comparison would read subnormal floats as zero.
INLINE bool exceeds(float first, float second) {
  u32 result;
  asm("{ .reg .pred p; setp.gt.f32 p, %1, %2; selp.u32 %0, 1, 0, p; }" : "=r"(result) : "f"(first), "f"(second));
  return result;
}
#else
INLINE float comparable(Half score) { return (float)as_double(score); }
#endif

INLINE i32 lowest(i32) { return NO_POSITION; }
INLINE i64 lowest(i64) { return -0x7FFFFFFFFFFFFFFFll - 1; }
INLINE float lowest(float) { return __uint_as_float(0xFF800000u); }
INLINE double lowest(double) { return __longlong_as_double((i64)0xFFF0000000000000ull); }

// The first of the highest scores so far. A NaN stays, since nothing exceeds it.
template <class Score>
struct Leader {
  typedef decltype(comparable(Score{})) Number;
  Number best = lowest(Number{});
  i32 position = 0;

  INLINE void meet(Number number, i32 own_position, bool wins_a_tie = false) {
    const bool leads = exceeds(number, best) || (wins_a_tie && !exceeds(best, number));
    position = leads ? own_position : position;
    best = exceeds(number, best) || number != number ? number : best;
  }

  INLINE Highest<Score> decision() const { return {best != best ? NO_POSITION : position}; }
};

// Where a column's values lie. For scores, also the class stride or the address of the cuts, and
// how many classes or cuts there are.
struct Source { i64 address, stride, where; u32 choices; };

// Load adjacent rows in one go, or else rows that lie `step` apart one by one.
template <class T, int ROWS, bool ADJACENT>
INLINE Pack<T, ROWS> load_values(i64 address, i64 stride, i64 row, i64 step) {
  if constexpr (ADJACENT) {
    return in_global<Pack<T, ROWS>>(address + row * sizeof(T));
  } else {
    Pack<T, ROWS> pack;
    UNROLLED for (int i = 0; i < ROWS; ++i) pack.item[i] = in_global<T>(address + (row + i * step) * stride);
    return pack;
  }
}

template <int ROWS, bool ADJACENT, class Score>
INLINE Pack<Highest<Score>, ROWS> decide(Highest<Score>, const Source& source, i64 row, i64 step) {
  constexpr int IN_FLIGHT = (ADJACENT ? sizeof(Score) * ROWS <= 8 : ROWS <= 2) ? 4 : 2;  // planes
  Leader<Score> leaders[ROWS];
  i64 plane = source.address;
#pragma unroll IN_FLIGHT
  for (i32 position = 0; position < (i32)source.choices; ++position, plane += source.where) {
    const auto scores = load_values<Score, ROWS, ADJACENT>(plane, source.stride, row, step);
    UNROLLED for (int i = 0; i < ROWS; ++i) leaders[i].meet(comparable(scores.item[i]), position);
  }
  Pack<Highest<Score>, ROWS> decisions;
  UNROLLED for (int i = 0; i < ROWS; ++i) decisions.item[i] = leaders[i].decision();
  return decisions;
}

template <int ROWS, bool ADJACENT, class Score>
INLINE Pack<Cut<Score>, ROWS> decide(Cut<Score>, const Source& source, i64 row, i64 step) {
  const auto scores = load_values<Score, ROWS, ADJACENT>(source.address, source.stride, row, step);
  Pack<Cut<Score>, ROWS> decisions = {};
  ROLLED for (u32 number = 0; number < source.choices; ++number) {
    const auto cut = comparable(in_global<Score>(source.where + 8 * number));
    UNROLLED for (int i = 0; i < ROWS; ++i) decisions.item[i].position += !exceeds(cut, comparable(scores.item[i]));
  }
  UNROLLED for (int i = 0; i < ROWS; ++i) {
    const auto number = comparable(scores.item[i]);
    if (number != number) decisions.item[i].position = NO_POSITION;
  }
  return decisions;
}

// So many neighbouring threads, a power of two, read one row's scores together. Each gets the result.
template <class Score>
INLINE Highest<Score> decide_together(Highest<Score>, const Source& source, i64 row, u32 lanes) {
  constexpr u32 PER_PACK = 16 / sizeof(Score);
  const u32 lane = threadIdx.x & (lanes - 1), classes = source.choices;
  const i64 start = source.address + row * source.stride;
  // Packs must be aligned, so a few scores may come before them and after them.
  const u32 before = source.where == sizeof(Score) ? smaller<u32>((-start & 15) / sizeof(Score), classes) : classes;
  const u32 after = classes - (classes - before) % PER_PACK;
  Leader<Score> leader;
  const auto meet_singly = [&](u32 from, u32 to) {
    ROLLED for (u32 position = from + lane; position < to; position += lanes) {
      leader.meet(comparable(in_global<Score>(start + position * source.where)), position);
    }
  };
  meet_singly(0, before);
#pragma unroll 2
  for (u32 first = before + lane * PER_PACK; first < after; first += lanes * PER_PACK) {
    const auto scores = in_global<Pack<Score, PER_PACK>>(start + first * sizeof(Score));
    UNROLLED for (u32 i = 0; i < PER_PACK; ++i) leader.meet(comparable(scores.item[i]), first + i);
  }
  meet_singly(after, classes);

  const u32 partners = ~0u >> (32 - lanes) << (threadIdx.x % 32 - lane);
  ROLLED for (u32 distance = lanes / 2; distance; distance /= 2) {
    const auto number = __shfl_xor_sync(partners, leader.best, distance);
    const i32 position = __shfl_xor_sync(partners, leader.position, distance);
    leader.meet(number, position, position < leader.position);
  }
  return leader.decision();
}
