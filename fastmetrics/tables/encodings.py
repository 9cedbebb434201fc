"""Choose how to number keys: a window is quickest, and a list is smallest."""

from collections.abc import Sequence

import numpy as np

from fastmetrics.backends.protocol import IRREGULAR, Codebook
from fastmetrics.inputs.keys import KeySpace
from fastmetrics.runtime.arrays import Array, on_gpu, widen_bfloat
from fastmetrics.runtime.limits import MAX_LABELS

_SAMPLE = 1024
# A GPU cannot be sampled without waiting for it. This window's table fits in shared memory.
_GPU_WINDOW = 104


def cover(keys: np.ndarray, ignored: int | None, window: int) -> Codebook:
    """Number sorted, distinct keys, by a window if it is at most that wide or is well filled."""
    if not keys.size:
        return Codebook(0, 1, None, ignored)
    span = int(keys[-1]) - int(keys[0]) + 1
    if span <= max(window, min(keys.size * 3 // 2, MAX_LABELS)):
        return Codebook(int(keys[0]), span, None, ignored)
    return Codebook(0, keys.size, keys, ignored)


def guess(arrays: Sequence[Array], space: KeySpace, window: int, rows: int) -> Codebook:
    """Number the keys that the arrays probably hold. A wrong guess costs another pass."""
    ignored = space.ignored
    if space.declared is not None:
        return cover(np.sort(space.declared), ignored, min(window, 16))
    if space.all_boolean and space.vocabulary is None:
        return Codebook(0, 2, None, ignored)
    if space.vocabulary is not None and (space.vocabulary.size <= window or on_gpu(arrays[0])):
        return Codebook(0, max(space.vocabulary.size, 1), None, ignored)
    if on_gpu(arrays[0]):
        span = min(window, _GPU_WINDOW)
        return Codebook(-1, span, None, ignored) if span > 2 else Codebook(0, 2, None, ignored)
    sample = np.concatenate([_sample(array) for array in arrays])
    if ignored is not None:
        sample = sample[sample != ignored]
    if not sample.size:
        return Codebook(0, 2, None, ignored)
    sample.sort()
    low, high = int(sample[0]), int(sample[-1])
    span = high - low + 1
    if span > max(window, 2):
        keys = np.unique(sample)
        if keys.size < 200 or span > min(MAX_LABELS, 64 * rows) or low <= IRREGULAR:
            return cover(keys[keys > IRREGULAR], ignored, window)
        # Many classes, of which the sample shows only some.
        margin = span // 32
        low = 0 if 0 <= low <= 8 * margin else low - margin
        span = high - low + 1 + (0 if sample[-2] == high else margin)
    elif rows > _SAMPLE and span > 2:
        # If the highest classes are rare there may be higher ones, and room is cheap.
        tail = high - int(sample[max(-8, -sample.size)])
        span = min(window, span + 4 * tail)
    if space.vocabulary is not None:
        span = min(span, space.vocabulary.size - low)
    if low <= IRREGULAR or low + span >= 2**63:
        return Codebook(0, 2, None, ignored)
    return Codebook(low, span, None, ignored)


def _sample(array: np.ndarray) -> np.ndarray:
    if array.ndim > 1:
        array = array[tuple(slice(None, None, max(1, n // 2)) for n in array.shape[:-1])]
    sample = widen_bfloat(array[..., :: array.shape[-1] // _SAMPLE | 1]).ravel()
    if sample.dtype.kind == "f":
        sample = sample.astype(np.float64)
        sample = sample[abs(sample) < 2**62]
    return sample.astype(np.int64)
