"""Set every model against every other, in each resample."""

from collections.abc import Iterator

import numpy as np
from numba import float32

from fastmetrics.runtime.cores import thread_count
from fastmetrics.runtime.jit import kernel, reads, writes
from fastmetrics.runtime.threads import run_tasks

_RESAMPLES_AT_ONCE = 256
_FEW_MODELS = 30  # their pairs do not repay waking a thread


def largest_leads(centred: np.ndarray, scale: float, inverse: np.ndarray) -> np.ndarray:
    leads = np.empty(centred.shape, np.float32)

    def work(first: int, worker: int) -> Iterator[None]:
        part = slice(first, first + _RESAMPLES_AT_ONCE)
        chunk = (centred[:, part] / scale).astype(np.float32, order="C")
        out = np.zeros_like(chunk)
        _largest_leads(chunk, inverse, out)
        leads[:, part] = out
        yield

    threads = thread_count() if len(centred) > _FEW_MODELS else 1
    run_tasks(work, range(0, centred.shape[1], _RESAMPLES_AT_ONCE), threads)
    return leads


@kernel(reads(float32, 2), reads(float32, 2), writes(float32, 2))
def _largest_leads(centred: np.ndarray, inverse: np.ndarray, out: np.ndarray) -> None:
    for model in range(centred.shape[0]):
        own, best = centred[model], out[model]
        for rival in range(centred.shape[0]):
            other, scale = centred[rival], inverse[model, rival]
            for resample in range(own.size):
                lead = (other[resample] - own[resample]) * scale
                best[resample] = lead if lead > best[resample] else best[resample]
