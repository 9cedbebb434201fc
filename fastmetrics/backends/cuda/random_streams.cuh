// The random streams and the binomial sampler of cpu/random_streams.py, so that both draw alike.

#define STEP 0x9E3779B97F4A7C15ull

INLINE u64 stream(i64 seed, i64 resample, i64 purpose) {
  return mix(mix((u64)seed + (u64)resample * STEP) + (u64)(purpose + 1) * STEP);
}

INLINE double uniform(u64 state) {
  return ((double)(mix(state) >> 12) + 0.5) * 0x1p-52;
}

// What Stirling's formula leaves of log(k!).
INLINE double stirling_remainder(double k) {
  if (k < 16) {
    double factorial = 1;
    for (int factor = 2; factor <= (int)k; ++factor) factorial *= factor;
    return log(factorial) - (k + 0.5) * log(k + 1) + k + 1 - 0.91893853320467274;
  }
  double inverse = 1 / (k + 1), square = inverse * inverse;
  return (1.0 / 12 - (1.0 / 360 - square / 1260) * square) * inverse;
}

INLINE i64 binomial(u64 state, i64 trials, double chance) {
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

