"""Draw resamples a chunk at a time, and reduce each chunk to scores before the next."""

from collections.abc import Iterator, Sequence
from contextlib import closing, nullcontext
from math import prod
from threading import Lock
from typing import NamedTuple

import numpy as np

from fastmetrics.backends import CPU
from fastmetrics.backends.cpu import WORKING_BYTES
from fastmetrics.inference.panels import ARRAYS_PER_SCORE
from fastmetrics.inference.population import Outline, Population
from fastmetrics.inference.resampled import Resampled
from fastmetrics.inference.sample import Sample
from fastmetrics.inference.settings import Settings
from fastmetrics.metrics.calls import warn_if_undefined
from fastmetrics.metrics.definition import Metric
from fastmetrics.runtime.arrays import Array, namespace
from fastmetrics.runtime.cores import thread_count
from fastmetrics.runtime.intrinsics import LANES
from fastmetrics.runtime.progress import Progress
from fastmetrics.runtime.threads import run_tasks
from fastmetrics.tables.table import Table
from fastmetrics.tables.tally import tally_of

_CACHED_BYTES = 1 << 20
_DRAWS_PER_STEP = 1 << 28  # between steps, Python can take a Ctrl-C
_DRAWS_PER_BINOMIAL = 64  # in time


class _Chunk(NamedTuple):
    panel: int
    first: int
    size: int  # in resamples


def estimate_scores(table: Table, metrics: Sequence[Metric]) -> list[np.ndarray]:
    """Score the data itself, as (tables, ...) for each metric."""
    tally, batch = tally_of(table), table.counts.batch
    scores = [np.asarray(metric.evaluate(tally)) for metric in metrics]
    for score in scores:
        if score.shape == batch and warn_if_undefined(tally, score):
            break
    return [score.reshape(prod(batch), *score.shape[len(batch) :]) for score in scores]


def draw_scores(
    sample: Sample, metrics: Sequence[Metric], estimates: Sequence[np.ndarray], settings: Settings
) -> list[Array]:
    """Return each metric's resampled scores: shaped as its estimates, with a further last axis."""
    resamples, classes, counts = settings.resamples, sample.table.classes, sample.table.counts
    occupied = int(np.count_nonzero(counts.values))
    if not occupied:
        return [np.full((*estimate.shape, resamples), np.nan) for estimate in estimates]
    population = Population(sample.panels(any(metric.needs_cells for metric in metrics)))
    opaque = any(metric.opaque for metric in metrics)
    turn = Lock() if opaque else nullcontext()  # users' metrics need not be thread-safe
    progress = Progress(len(estimates[0]) * resamples, settings.progress)

    def work(chunk: _Chunk, worker: int) -> Iterator[None]:
        drawn = population.draw(chunk.panel, settings.seed, chunk.first, chunk.size)
        tables = population.outlines[chunk.panel].tables
        step = chunk.size if population.in_memory and not opaque else _scored_at_once(drawn, opaque)
        for start in range(0, chunk.size, step):
            part = drawn
            if step < chunk.size:
                part = Resampled(drawn.features, drawn.values[:, start : start + step].copy())
            tally = tally_of(Table(part, classes, derived=True))
            where = slice(chunk.first + start, chunk.first + start + part.batch[1])
            for metric, out in zip(metrics, scores, strict=True):
                with turn:
                    found = population.backend.asarray(metric.evaluate(tally))
                out[tables.start : tables.stop, ..., where] = np.moveaxis(found, 1, -1)
            progress.advance(prod(part.batch))
            yield

    with closing(progress):
        xp = namespace(population.backend.asarray(np.empty(0)))
        scores = [xp.empty((*estimate.shape, resamples)) for estimate in estimates]
        run_tasks(work, *_schedule(population, counts.size, occupied, resamples))
    return scores


def _bytes_per_resample(features: int, tables: int, size: int) -> int:
    return 8 * (features + ARRAYS_PER_SCORE * tables * size)


def _scored_at_once(drawn: Resampled, opaque: bool) -> int:
    """How many resamples can be scored at once. A user's metric may make them dense."""
    tables, size = drawn.features.tables, drawn.size
    needed = _bytes_per_resample(len(drawn.values), tables, size) + opaque * 32 * tables * size**2
    return max(1, WORKING_BYTES // 4 // needed)


def _schedule(
    population: Population, size: int, occupied: int, resamples: int
) -> tuple[list[_Chunk], int]:
    """Return the chunks to draw, and how many threads are to draw them."""

    def bytes_of(outline: Outline) -> int:
        return _bytes_per_resample(outline.features, len(outline.tables), size)

    in_threads = population.in_memory and population.backend is CPU
    largest = max(map(bytes_of, population.outlines))
    threads = min(thread_count(), max(2, WORKING_BYTES // (LANES * largest))) if in_threads else 1
    chunks = []
    for panel, outline in enumerate(population.outlines):
        if in_threads:
            even_share = -(-resamples // (threads * LANES)) * LANES
            step = min(
                max(LANES, min(_CACHED_BYTES // bytes_of(outline), even_share)),
                WORKING_BYTES // threads // bytes_of(outline),
                _DRAWS_PER_STEP // (outline.units + _DRAWS_PER_BINOMIAL * outline.blocks),
            )
        elif population.in_memory:
            step = population.backend.working_bytes() // (bytes_of(outline) + 8 * outline.blocks)
        else:  # each chunk costs a pass, so they are as large as can cross the network
            step = WORKING_BYTES // 32 // max(min(outline.features, occupied), 1)
        step = max(step // LANES * LANES or step, 1)
        chunks += [
            _Chunk(panel, first, min(step, resamples - first))
            for first in range(0, resamples, step)
        ]
    return chunks, min(threads, len(chunks), max(1, WORKING_BYTES // 2 // largest))
