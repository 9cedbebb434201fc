// Bootstrap resamples, one lane each. The streams and the sampler are those of cpu/random_streams.py.

#define STEP 0x9E3779B97F4A7C15ull

__device__ __forceinline__ u64 stream(i64 seed, i64 resample, i64 purpose) {
  return mix(mix((u64)seed + (u64)resample * STEP) + (u64)(purpose + 1) * STEP);
}

__device__ __forceinline__ double uniform(u64 state) {
  return ((double)(mix(state) >> 12) + 0.5) * 0x1p-52;
}

// What Stirling's formula leaves of log(k!).
__device__ __forceinline__ double stirling_remainder(double k) {
  if (k < 16) {
    double factorial = 1;
    for (int factor = 2; factor <= (int)k; ++factor) factorial *= factor;
    return log(factorial) - (k + 0.5) * log(k + 1) + k + 1 - 0.91893853320467274;
  }
  double inverse = 1 / (k + 1), square = inverse * inverse;
  return (1.0 / 12 - (1.0 / 360 - square / 1260) * square) * inverse;
}

__device__ __forceinline__ i64 binomial(u64 state, i64 trials, double chance) {
  double n = (double)trials, p = chance < 0.5 ? chance : 1 - chance, odds = p / (1 - p), k = 0;
  if (n * p < 10) {
    double mass = exp(n * log1p(-p)), left = uniform(state + STEP);
    while (left > mass && k < n && k < 200) {
      left -= mass;
      k += 1;
      mass *= odds * (n - k + 1) / k;
    }
  } else {
    double spread = sqrt(n * p * (1 - p)), mode = floor((n + 1) * p);
    double b = 1.15 + 2.53 * spread, a = -0.0873 + 0.0248 * b + 0.01 * p;
    while (true) {
      double u = uniform(state + STEP) - 0.5, v = uniform(state + STEP + STEP), edge = 0.5 - fabs(u);
      state += STEP + STEP;
      k = floor((2 * a / edge + b) * u + n * p + 0.5);
      if (k < 0 || k > n) continue;
      if (edge >= 0.07 && v * b <= 0.92 * b - 4.2) break;
      double height = v * (2.83 + 5.1 / b) * spread / (a / (edge * edge) + b);
      double bound = (mode + 0.5) * log1p((mode - k) / (k + 1))
          + (n - mode + 0.5) * log1p((k - mode) / (n - k + 1))
          + (k - mode) * log(odds * (n - k + 1) / (k + 1))
          + (stirling_remainder(mode) + stirling_remainder(n - mode))
          - (stirling_remainder(k) + stirling_remainder(n - k));
      if (log(height) <= bound) break;
    }
  }
  return chance > 0.5 ? trials - (i64)k : (i64)k;
}

// Share each stratum's draws among its blocks. `totals` is (blocks, resamples).
__global__ void draw_totals(const i64* strata, i64 stratum_count, const double* share,
                            const i64* draws, i64 draw_columns, i64 seed, i64 first, i64 resamples,
                            i64* totals) {
  for (i64 item = first_item(); item < stratum_count * resamples; item += item_stride()) {
    i64 stratum = item / resamples, lane = item % resamples;
    i64 left = draws[draw_columns > 1 ? item : stratum];
    for (i64 block = strata[stratum]; block < strata[stratum + 1]; ++block) {
      u64 state = stream(seed, first + lane, 2 * block);
      i64 total = share[block] < 1 ? binomial(state, left, share[block]) : left;
      totals[block * resamples + lane] = total;
      left -= total;
    }
  }
}

// Share each block's draws among its units. `drawn` is (units, pitch), and a thread owns its bytes.
__global__ void draw_units(const i64* bits, const i64* start, i64 blocks, const i64* totals,
                           i64 seed, i64 first, i64 resamples, i64 pitch, u8* drawn) {
  for (i64 item = first_item(); item < blocks * resamples; item += item_stride()) {
    i64 block = item / resamples, lane = item % resamples;
    if (bits[block] == 0) continue;
    u8* own = drawn + start[block] * pitch + lane;
    u64 state = stream(seed, first + lane, 2 * block + 1), mask = (1ull << bits[block]) - 1;
    for (i64 left = totals[item]; left > 0;) {
      u64 word = mix(state += STEP);
      for (int pick = 0; pick < 64 / BLOCK_BITS && left > 0; ++pick, --left, word >>= BLOCK_BITS) {
        own[(word & mask) * pitch] += 1;
      }
    }
  }
}

// A thread adds up one segment for four resamples, so a warp reads 128 adjacent bytes of each unit.
__global__ void add_segments(const i64* fields, i64 segments, const u16* offsets,
                             const double* weights, i64 weighted, const i64* bits,
                             const i64* start, const i64* totals, const u8* drawn, i64 resamples,
                             i64 pitch, double* out) {
  const i64 quads = pitch / 4;
  for (i64 item = first_item(); item < segments * quads; item += item_stride()) {
    const i64* segment = fields + item / quads * 4;
    i64 block = segment[0], begin = segment[2], end = segment[3], lane = item % quads * 4;
    const u32* words = (const u32*)(drawn + start[block] * pitch + lane);
    double sums[4] = {0, 0, 0, 0};
    if (bits[block] == 0) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (lane + i < resamples) sums[i] = totals[block * resamples + lane + i] * (weighted ? weights[begin] : 1);
      }
    } else if (weighted) {
      for (i64 entry = begin; entry < end; ++entry) {
        u32 word = words[offsets[entry] * quads];
#pragma unroll
        for (int i = 0; i < 4; ++i) sums[i] += weights[entry] * (word >> 8 * i & 255);
      }
    } else {
      u32 even = 0, odd = 0;  // two 16-bit sums each
      for (i64 entry = begin; entry < end; ++entry) {
        u32 word = words[offsets[entry] * quads];
        even += word & 0x00FF00FF;
        odd += word >> 8 & 0x00FF00FF;
      }
      sums[0] = even & 0xFFFF, sums[1] = odd & 0xFFFF, sums[2] = even >> 16, sums[3] = odd >> 16;
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (sums[i] != 0) atomicAdd(out + segment[1] * resamples + lane + i, sums[i]);
    }
  }
}

__global__ void add_rows(double* out, const i64* index, const double* values, const double* scale,
                         i64 rows, i64 resamples) {
  for (i64 item = first_item(); item < rows * resamples; item += item_stride()) {
    i64 row = item / resamples;
    if (index[row] >= 0) atomicAdd(out + index[row] * resamples + item % resamples, scale[row] * values[item]);
  }
}
