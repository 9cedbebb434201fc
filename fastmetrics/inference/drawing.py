"""Draw resamples a chunk at a time, and reduce each chunk to scores before the next."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from fastmetrics.backends import CPU
from fastmetrics.backends.cpu import WORKING_BYTES
from fastmetrics.backends.protocol import Backend
from fastmetrics.inference.population import Outline
from fastmetrics.inference.settings import Settings
from fastmetrics.runtime.arrays import Array, namespace
from fastmetrics.runtime.cores import thread_count
from fastmetrics.runtime.intrinsics import LANES
from fastmetrics.runtime.progress import Progress
from fastmetrics.runtime.threads import run_tasks

_CACHED_BYTES = 1 << 20
_DRAWS_PER_STEP = 1 << 28  # between steps, Python can take a Ctrl-C
_DRAWS_PER_BINOMIAL = 64  # in time


class Drawing(NamedTuple):
    """Some panels, and how to score resamples of them."""

    backend: Backend
    outlines: Sequence[Outline]
    bytes_per_resample: Sequence[int]  # of each panel
    # Takes a panel, a first resample and a count. Yields each metric's scores, as
    # (tables, resamples, ...), for those resamples in one part or in several.
    score: Callable[[int, int, int], Iterator[list[Array]]]
    features_sent: int | None = None  # at most, if the units are in a Dask collection


class _Chunk(NamedTuple):
    panel: int
    first: int
    size: int  # in resamples


def draw_scores(
    drawing: Drawing, estimates: Sequence[np.ndarray], settings: Settings
) -> list[Array]:
    """Return each metric's resampled scores: shaped as its estimates, with a further last axis."""
    resamples, move = settings.resamples, drawing.backend.asarray
    progress = Progress(len(estimates[0]) * resamples, settings.progress)

    def work(chunk: _Chunk, worker: int) -> Iterator[None]:
        tables, start = drawing.outlines[chunk.panel].tables, chunk.first
        for part in drawing.score(*chunk):
            stop = start + part[0].shape[1]
            for found, out in zip(part, scores, strict=True):
                out[tables.start : tables.stop, ..., start:stop] = np.moveaxis(move(found), 1, -1)
            progress.advance(len(tables) * (stop - start))
            start = stop
            yield

    with closing(progress):
        xp = namespace(move(np.empty(0)))
        scores = [xp.empty((*estimate.shape, resamples)) for estimate in estimates]
        run_tasks(work, *_schedule(drawing, resamples))
    return scores


def _schedule(drawing: Drawing, resamples: int) -> tuple[list[_Chunk], int]:
    """Return the chunks to draw, and how many threads are to draw them."""
    in_threads = drawing.features_sent is None and drawing.backend is CPU
    largest = max(drawing.bytes_per_resample)
    threads = min(thread_count(), max(2, WORKING_BYTES // (LANES * largest))) if in_threads else 1
    chunks = []
    for panel, outline in enumerate(drawing.outlines):
        needed = drawing.bytes_per_resample[panel]
        if in_threads:
            even_share = -(-resamples // (threads * LANES)) * LANES
            step = min(
                max(LANES, min(_CACHED_BYTES // needed, even_share)),
                WORKING_BYTES // threads // needed,
                _DRAWS_PER_STEP // (outline.units + _DRAWS_PER_BINOMIAL * outline.blocks),
            )
        elif drawing.features_sent is None:
            step = drawing.backend.working_bytes() // (needed + 8 * outline.blocks)
        else:  # each chunk costs a pass, so they are as large as can cross the network
            step = WORKING_BYTES // 32 // max(min(outline.features, drawing.features_sent), 1)
        step = max(step // LANES * LANES or step, 1)
        chunks += [
            _Chunk(panel, first, min(step, resamples - first))
            for first in range(0, resamples, step)
        ]
    return chunks, min(threads, len(chunks), max(1, WORKING_BYTES // 2 // largest))
