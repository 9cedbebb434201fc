"""The order of the positives among the negatives, which is all that an area under a curve needs."""

from functools import cache
from typing import Literal, NamedTuple

import numba
import numpy as np
from numba import int32, uint64

from fastmetrics.runtime.arrays import Array, divided, namespace, on_gpu
from fastmetrics.runtime.jit import Kernel, compile_kernel, reads, writes

type Area = Literal["roc", "precision"]
# An area is made of three sums: its own, and the weights of the positives and of the negatives.
OWN_SUM, POSITIVES, NEGATIVES = range(3)


class Side(NamedTuple):
    """The positives or the negatives, from the highest score down."""

    size: int
    rows: Array | None  # int32, if they are wanted
    weights: Array | None


class Curve(NamedTuple):
    positives: Side
    negatives: Side
    # For each positive, as int32: how many negatives score higher; and how many negatives, and how
    # many positives, score at least as high.
    above: Array
    reached: Array
    found: Array


def descending_keys(scores: Array) -> Array:
    """Turn scores, which are consumed, into int32 or int64 keys that are lower for higher scores.

    Integers sort sooner than floats, and are safe where tiny floats are read as zero.
    """
    scores = scores if scores.dtype.isnative else scores.astype(scores.dtype.type)
    if scores.dtype.kind == "f":
        keys = scores.view(f"i{scores.itemsize}")
        is_positive = keys >> 8 * keys.itemsize - 1
        is_positive ^= -1
        keys &= np.iinfo(keys.dtype).max
        keys ^= is_positive
        keys -= is_positive
    elif scores.dtype == np.uint64:
        keys = scores.view(np.int64) ^ np.iinfo(np.int64).max
    else:
        keys = np.invert(scores.astype("i4" if np.can_cast(scores.dtype, "i4") else "i8"))
    return keys.astype(np.int32) if keys.itemsize < 4 else keys


def interleave(positives: Array, negatives: Array) -> tuple[Array, Array, Array]:
    """Take both sides' sorted keys to the ``above``, ``reached`` and ``found`` of a curve."""
    if on_gpu(positives):
        searches = (negatives, "left"), (negatives, "right"), (positives, "right")
        above, reached, found = (
            np.searchsorted(among, positives, side=side).astype(np.int32)  # type: ignore[call-overload]
            for among, side in searches
        )
    else:
        above, reached, found = ranks = np.empty((3, positives.size), np.int32)
        _interleave_kernel(positives.dtype)(positives, negatives, ranks)
    return above, reached, found


@cache
def _interleave_kernel(dtype: np.dtype) -> Kernel:
    def interleave(positives: np.ndarray, negatives: np.ndarray, ranks: np.ndarray) -> None:
        above, reached, found = ranks[0], ranks[1], ranks[2]
        # The merge has no branch to mispredict, and ties are settled afterwards.
        positive = negative = 0
        while positive < positives.size and negative < negatives.size:
            is_above = negatives[uint64(negative)] < positives[uint64(positive)]
            above[uint64(positive)] = negative
            negative += is_above
            positive += not is_above
        above[positive:] = negatives.size
        last = tied_until = 0
        for positive in range(positives.size - 1, -1, -1):
            key = positives[positive]
            if positive + 1 == positives.size or key != positives[positive + 1]:
                last, tied_until = positive + 1, above[positive]
                while tied_until < negatives.size and negatives[uint64(tied_until)] == key:
                    tied_until += 1
            reached[positive], found[positive] = tied_until, last

    keys = reads(numba.from_dtype(dtype))
    return compile_kernel(interleave, (keys, keys, writes(int32, 2)), dtype.name)


def running(weights: Array | None, *counts: Array) -> list[Array]:
    """Total so many of the first weights, along the first axis. None stands for ones."""
    if weights is None:
        return list(counts)
    totals = namespace(weights).zeros((len(weights) + 1, *weights.shape[1:]))
    totals[1:] = weights.cumsum(0)
    return [totals[count] for count in counts]


def area_sums(curve: Curve, area: Area, positives: Array | None, negatives: Array | None) -> Array:
    """Return an area's three sums under these weights, which may have a last axis of resamples."""
    xp = namespace(curve.above)
    if area == "roc":  # the pairs that are in the wrong order, of which a tie is half
        above, reached = running(negatives, curve.above, curve.reached)
        terms = above.astype(np.float64, copy=False)
        terms += reached
        terms *= 0.5
    else:
        (found,), (reached,) = running(positives, curve.found), running(negatives, curve.reached)
        terms = divided(found, found + 1.0 * reached)
    if positives is None or negatives is None:
        return np.concatenate(
            [
                terms.sum(keepdims=True),
                xp.asarray([1.0 * curve.positives.size, curve.negatives.size]),
            ]
        )
    return np.stack([(terms * positives).sum(0), positives.sum(0), negatives.sum(0)])


@np.errstate(divide="ignore", invalid="ignore")
def area_of(sums: Array, area: Area) -> Array:
    share = sums[OWN_SUM] / sums[POSITIVES]
    return (1 - share / sums[NEGATIVES] if area == "roc" else share).clip(0, 1)
