"""Draw resamples a chunk at a time, and reduce each chunk to scores before the next."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from fastmetrics.backends import CPU
from fastmetrics.backends.cpu import WORKING_BYTES
from fastmetrics.backends.protocol import Backend
from fastmetrics.inference.settings import Settings
from fastmetrics.runtime.arrays import Array, namespace
from fastmetrics.runtime.cores import threads_for
from fastmetrics.runtime.intrinsics import LANES
from fastmetrics.runtime.progress import Progress
from fastmetrics.runtime.threads import run_tasks

_CACHED_BYTES = 1 << 20
_DRAWS_PER_STEP = 1 << 28  # between steps, Python can take a Ctrl-C
_DRAWS_PER_BINOMIAL = 64  # in time
_DRAWS_PER_THREAD = 1 << 19
# Python scores a chunk in about half this time. More threads would only queue for their turn at it.
_DRAWS_PER_TURN = 1 << 19


class ScoredPart(NamedTuple):
    """Each metric's scores, as (tables, resamples, ...), from this table and this resample on."""

    table: int
    resample: int
    scores: list[Array]


class Drawing(NamedTuple):
    """How to score resamples, and what that takes."""

    backend: Backend
    units: int
    blocks: int
    bytes_per_resample: int  # at any one time
    score: Callable[[int, int], Iterator[ScoredPart]]  # takes a first resample and a count
    features_sent: int | None = None  # at most, if the units are in a Dask collection


def draw_scores(
    drawing: Drawing, estimates: Sequence[np.ndarray], settings: Settings
) -> list[Array]:
    """Return each metric's resampled scores: shaped as its estimates, with a further last axis."""
    resamples, move = settings.resamples, drawing.backend.asarray
    progress = Progress(len(estimates[0]) * resamples, settings.progress)
    step, threads = _schedule(drawing, resamples)

    def work(first: int, worker: int) -> Iterator[None]:
        for table, start, part in drawing.score(first, min(step, resamples - first)):
            tables, count = part[0].shape[:2]
            for found, out in zip(part, scores, strict=True):
                out[table : table + tables, ..., start : start + count] = np.moveaxis(
                    move(found), 1, -1
                )
            progress.advance(tables * count)
            yield

    with closing(progress):
        xp = namespace(move(np.empty(0)))
        scores = [xp.empty((*estimate.shape, resamples)) for estimate in estimates]
        run_tasks(work, range(0, resamples, step), threads)
    return scores


def _schedule(drawing: Drawing, resamples: int) -> tuple[int, int]:
    """Return how many resamples to draw at once, and how many threads are to draw them."""
    needed, threads = drawing.bytes_per_resample, 1
    if drawing.features_sent is not None:
        # Each chunk costs a pass, so they are as large as can cross the network.
        step = WORKING_BYTES // 32 // max(drawing.features_sent, 1)
    elif drawing.backend is not CPU:
        step = drawing.backend.working_bytes() // (needed + 8 * drawing.blocks)
    else:
        draws = drawing.units + _DRAWS_PER_BINOMIAL * drawing.blocks
        work = draws + needed // 8  # for one resample, in the time of a draw
        cached = max(LANES, _CACHED_BYTES // needed)
        threads = min(
            threads_for(resamples * work, _DRAWS_PER_THREAD),
            max(2, cached * work // _DRAWS_PER_TURN),
            max(2, WORKING_BYTES // (LANES * needed)),
        )
        even_share = -(-resamples // (threads * LANES)) * LANES
        step = min(
            min(cached, even_share),
            WORKING_BYTES // threads // needed,
            _DRAWS_PER_STEP // draws,
        )
    step = max(step // LANES * LANES or step, 1)
    return step, min(threads, -(-resamples // step), max(1, WORKING_BYTES // 2 // needed))
