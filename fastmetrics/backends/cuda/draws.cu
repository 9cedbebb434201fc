// Draw bootstrap resamples, and add them up by feature. protocol.py explains blocks and segments.

// Share each stratum's draws among its blocks. `totals` is (blocks, resamples).
__global__ void draw_totals(const i64* strata, i64 stratum_count, const double* share,
                            const i64* draws, i64 draw_columns, i64 seed, i64 first, i64 resamples,
                            i64* totals) {
  for (i64 item = first_item(); item < stratum_count * resamples; item += item_stride()) {
    i64 stratum = item / resamples, resample = item % resamples;
    i64 left = draws[draw_columns > 1 ? item : stratum];
    for (i64 block = strata[stratum]; block < strata[stratum + 1]; ++block) {
      u64 state = stream(seed, first + resample, 2 * block);
      i64 total = share[block] < 1 ? binomial(state, left, share[block]) : left;
      totals[block * resamples + resample] = total;
      left -= total;
    }
  }
}

struct Segment { i64 block, feature, begin, end; };
struct alignas(16) Drawn { u32 words[4]; };  // how often one unit is drawn in each of 16 resamples

constexpr int PICKS = 64 / BLOCK_BITS;  // units picked by one random word
// A unit is drawn about once, so the draws of this many add up within a byte.
constexpr int ADDED_AS_BYTES = 8;

// A tile is a block's draws in 16 * TEAM resamples, as (units, TEAM) of Drawn. Byte i of member m
// holds resample i * TEAM + m, so that a team adds to neighbouring sums.
template <int TEAM>
INLINE void draw_tile(u32* tile, i64 block, i64 bits, const i64* totals, i64 seed, i64 first, i64 count) {
  constexpr u32 WORDS = 4 * TEAM, RESAMPLES = 16 * TEAM, SHARES = 1024 / RESAMPLES;
  for (u32 task = threadIdx.x; task < SHARES * RESAMPLES; task += blockDim.x) {
    // Neighbouring threads take different words of a unit, and so different banks.
    const u32 word = task % WORDS, byte = task / WORDS % 4;
    const u32 resample = (word % 4 * 4 + byte) * TEAM + word / 4;
    if (resample >= count) continue;
    const u32 total = totals[resample], mask = (1u << bits) - 1;
    const u64 state = stream(seed, first + resample, 2 * block + 1);
    for (u32 step = task / RESAMPLES; step * PICKS < total; step += SHARES) {
      const u64 random = mix(state + (step + 1) * STEP);
      UNROLLED for (int pick = 0; pick < PICKS; ++pick) {
        const u32 unit = (u32)(random >> BLOCK_BITS * pick) & mask;
        if (step * PICKS + pick < total) atomicAdd(tile + unit * WORDS + word, 1u << 8 * byte);
      }
    }
  }
}

// Total one member's 16 resamples over a segment's units. Sixteen bits hold a whole block's draws.
template <int TEAM>
INLINE void total_segment(const Drawn* own, const u16* offsets, const double*, u32 entries, u32* sums) {
  u32 even[4] = {}, odd[4] = {};
  for (u32 first = 0; first < entries; first += ADDED_AS_BYTES) {
    u32 bytes[4] = {};
    UNROLLED for (int entry = 0; entry < ADDED_AS_BYTES; ++entry) {
      if (first + entry >= entries) continue;
      const Drawn drawn = own[offsets[first + entry] * TEAM];
      UNROLLED for (int i = 0; i < 4; ++i) bytes[i] += drawn.words[i];
    }
    UNROLLED for (int i = 0; i < 4; ++i) even[i] += bytes[i] & 0x00FF00FF, odd[i] += bytes[i] >> 8 & 0x00FF00FF;
  }
  UNROLLED for (int i = 0; i < 4; ++i) {
    sums[4 * i] = even[i] & 0xFFFF, sums[4 * i + 2] = even[i] >> 16;
    sums[4 * i + 1] = odd[i] & 0xFFFF, sums[4 * i + 3] = odd[i] >> 16;
  }
}

template <int TEAM>
INLINE void total_segment(const Drawn* own, const u16* offsets, const double* weights, u32 entries, double* sums) {
  ROLLED for (u32 entry = 0; entry < entries; ++entry) {
    const Drawn drawn = own[offsets[entry] * TEAM];
    const double weight = weights[entry];
    UNROLLED for (int i = 0; i < 16; ++i) sums[i] = fma(weight, (double)(drawn.words[i / 4] >> 8 * (i % 4) & 255), sums[i]);
  }
}

// A thread block draws a tile in shared memory, and its teams then take the block's segments in
// turn. The draws never reach global memory. `out` is (features, resamples); doubles if weighted.
template <int TEAM, class Total>
__global__ void __launch_bounds__(1024, 1) sum_segments(
    const i64* bits, i64 blocks, const i64* totals, const i64* first_segment, const Segment* segments,
    const u16* offsets, const double* weights, i64 seed, i64 first, i64 resamples, Total* out) {
  for (i64 base = blockIdx.y * 16 * TEAM; base < resamples; base += gridDim.y * 16 * TEAM) {
    for (i64 block = blockIdx.x; block < blocks; block += gridDim.x) {
      const i64 begin = first_segment[block], end = first_segment[block + 1];
      if (bits[block] == 0 || begin == end) continue;
      clear_shared(shared_words, 2 * TEAM << bits[block]);
      const i64* own_totals = totals + block * resamples + base;
      draw_tile<TEAM>((u32*)shared_words, block, bits[block], own_totals, seed, first + base, resamples - base);
      __syncthreads();
      for (i64 task = begin * TEAM + threadIdx.x; task < end * TEAM; task += blockDim.x) {
        const Segment segment = segments[(u64)task / TEAM];
        const u32 member = (u64)task % TEAM;
        Total sums[16] = {};
        total_segment<TEAM>((const Drawn*)shared_words + member, offsets + segment.begin,
                            SAME<Total, double> ? weights + segment.begin : nullptr, segment.end - segment.begin, sums);
        Total* target = out + segment.feature * resamples + base + member;
        // Resamples past the last one have no draws, and so add nothing.
        UNROLLED for (int i = 0; i < 16; ++i) {
          if (sums[i] != 0) atomicAdd(target + i * TEAM, sums[i]);
        }
      }
      __syncthreads();
    }
  }
}

// The blocks of a single unit, which gets all of its block's draws.
__global__ void sum_single_units(const i64* bits, i64 blocks, const i64* totals, const i64* first_segment,
                                 const Segment* segments, const double* weights, i64 weighted,
                                 i64 resamples, double* out) {
  for (i64 item = first_item(); item < blocks * resamples; item += item_stride()) {
    const i64 block = item / resamples, resample = item % resamples;
    if (bits[block] != 0 || totals[item] == 0) continue;
    for (i64 number = first_segment[block]; number < first_segment[block + 1]; ++number) {
      const Segment& segment = segments[number];
      atomicAdd(out + segment.feature * resamples + resample, totals[item] * (weighted ? weights[segment.begin] : 1));
    }
  }
}
