"""Random streams that can start anywhere, and an exact binomial sampler.

draws.cu follows the same method, so that both back ends draw the same resamples.
"""

import math
from typing import Any

import numpy as np
from numba import int64, uint64
from numba.extending import register_jitable

STEP = np.uint64(0x9E3779B97F4A7C15)
# What Stirling's formula leaves of log(k!), where its series is not yet accurate.
_SMALL_REMAINDERS = np.array(
    [
        math.lgamma(k + 1) - (k + 0.5) * math.log(k + 1) + k + 1 - math.log(2 * math.pi) / 2
        for k in range(16)
    ]
)


@register_jitable(forceinline=True)
def mix(state: Any) -> Any:
    """Turn a counter that advances by STEP into 64 random bits (SplitMix64)."""
    state = (state ^ (state >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> uint64(27))) * uint64(0x94D049BB133111EB)
    return state ^ (state >> uint64(31))


@register_jitable(forceinline=True)
def stream(seed: int, resample: int, purpose: int) -> Any:
    return mix(mix(uint64(seed) + uint64(resample) * STEP) + uint64(purpose + 1) * STEP)


@register_jitable(forceinline=True)
def _uniform(state: Any) -> float:
    return (int64(mix(state) >> uint64(12)) + 0.5) * 2.0**-52


@register_jitable(forceinline=True, error_model="numpy")
def _remainder(k: float) -> float:
    if k < 16:
        return _SMALL_REMAINDERS[int(k)]
    inverse = 1 / (k + 1)
    square = inverse * inverse
    return (1 / 12 - (1 / 360 - square / 1260) * square) * inverse


@register_jitable(forceinline=True, error_model="numpy")
def _candidate(state: Any, n: int, p: float) -> tuple[float, float, bool]:
    """Return a draw from the hat, the hat's height under it, and whether it surely passes."""
    spread = math.sqrt(n * p * (1 - p))
    b = 1.15 + 2.53 * spread
    a = -0.0873 + 0.0248 * b + 0.01 * p
    u, v = _uniform(state + STEP) - 0.5, _uniform(state + STEP + STEP)
    edge = 0.5 - abs(u)
    k = np.floor((2 * a / edge + b) * u + n * p + 0.5)
    height = v * (2.83 + 5.1 / b) * spread / (a / (edge * edge) + b)
    return k, height, (edge >= 0.07) & (v * b <= 0.92 * b - 4.2) & (k >= 0) & (k <= n)


@register_jitable(forceinline=True, error_model="numpy")
def _settle(state: Any, n: int, p: float) -> tuple[float, bool, bool]:
    """Return a candidate, and whether it surely passes or surely fails.

    The log of its mass over the mode's is that of a normal curve, give or take a known slack.
    """
    k, height, passes = _candidate(state, n, p)
    variance, away = n * p * (1 - p), abs(k - np.floor((n + 1) * p))
    inverse = 1 / variance
    slack = away * inverse * (((away * (1 / 3) + 0.625) * away + 1 / 6) * inverse + 0.5) + 1e-9
    fall = 0.5 * away * away * inverse
    # (1 - x / 64)^64 <= exp(-x) <= (1 + x / 64)^-64, and squaring is cheaper than a logarithm.
    under, over = 1 - (fall + slack) / 64, 1 + (fall - slack) / 64
    usable = (away < variance / 2 - 1) & (under > 0)
    for _ in range(6):
        under, over = under * under, over * over
    inside = (k >= 0) & (k <= n)
    passes |= usable & inside & (height <= under)
    return k, passes, ~inside | (usable & (height * over > 1))


@register_jitable(forceinline=True, error_model="numpy")
def quick_binomial(state: Any, n: int, chance: float) -> int:
    """Return what `binomial` would, if bounds settle it in two tries; else -1. This vectorises."""
    p = chance if chance < 0.5 else 1 - chance
    first, passes, fails = _settle(state, n, p)
    second, second_passes, _ = _settle(state + STEP + STEP, n, p)
    settled = (passes | (fails & second_passes)) & (n * p >= 10)
    whole = int64((first if passes else second) if settled else 0.0)
    return (n - whole if chance > 0.5 else whole) if settled else -1


@register_jitable(error_model="numpy")
def binomial(state: Any, n: int, chance: float) -> int:
    """Draw by inversion for small means, and otherwise by Hörmann's transformed rejection."""
    p = min(chance, 1 - chance)
    odds = p / (1 - p)
    if n * p < 10:
        k = 0.0
        mass = math.exp(n * math.log1p(-p))
        left = _uniform(state + STEP)
        while left > mass and k < n and k < 200:
            left -= mass
            k += 1
            mass *= odds * (n - k + 1) / k
    else:
        mode = np.floor((n + 1) * p)
        while True:
            k, height, passes = _candidate(state, n, p)
            state += STEP + STEP
            if passes:
                break
            if k < 0 or k > n:
                continue
            if abs(k - mode) <= 15:  # the ratio of masses is a short product
                top, bottom = 1.0, 1.0
                for i in range(int(min(k, mode)) + 1, int(max(k, mode)) + 1):
                    top, bottom = top * (odds * (n - i + 1)), bottom * i
                if height * bottom <= top if k > mode else height * top <= bottom:
                    break
                continue
            # log(mass at k / mass at the mode), in terms that stay small however large n is.
            bound = (
                (mode + 0.5) * math.log1p((mode - k) / (k + 1))
                + (n - mode + 0.5) * math.log1p((k - mode) / (n - k + 1))
                + (k - mode) * math.log(odds * (n - k + 1) / (k + 1))
                + (_remainder(mode) + _remainder(n - mode))
                - (_remainder(k) + _remainder(n - k))
            )
            if math.log(height) <= bound:
                break
    return n - int(k) if chance > 0.5 else int(k)
