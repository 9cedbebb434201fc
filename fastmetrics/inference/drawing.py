"""Draw resamples a chunk at a time, and reduce each chunk to scores before the next."""

from collections.abc import Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass
from math import prod
from numbers import Integral, Real
from threading import Lock
from typing import Any, Literal

import numpy as np

from fastmetrics.backends import CPU
from fastmetrics.inference.panels import ARRAYS_PER_SCORE, Panel
from fastmetrics.inference.resampled import Resampled
from fastmetrics.inference.sample import Drawable, Sample
from fastmetrics.metrics.calls import warn_if_undefined
from fastmetrics.metrics.definition import Metric
from fastmetrics.runtime.arrays import Array, namespace
from fastmetrics.runtime.cores import thread_count
from fastmetrics.runtime.intrinsics import LANES
from fastmetrics.runtime.limits import MAX_RESAMPLED_SCORES
from fastmetrics.runtime.progress import Progress
from fastmetrics.runtime.threads import run_tasks
from fastmetrics.tables.table import Table
from fastmetrics.tables.tally import tally_of

Method = Literal["smoothed", "percentile", "basic", "bca"]
WORKING_BYTES = 160 << 20
_CACHED_BYTES = 1 << 20
_DRAWS_PER_STEP = 1 << 28  # between steps, Python can take a Ctrl-C


def check_level(confidence_level: Any) -> float:
    if not (isinstance(confidence_level, Real) and 0 < float(confidence_level) < 1):
        raise ValueError(
            f"confidence_level must lie between 0 and 1, as 0.95, not {confidence_level!r}."
        )
    return float(confidence_level)


@dataclass(frozen=True)
class Settings:
    resamples: int
    level: float
    method: str
    seed: int
    progress: bool

    @staticmethod
    def checked(
        n_resamples: Any, level: Any, method: Any, stratify: Any, rng: Any, progress: bool
    ) -> "Settings":
        if not isinstance(n_resamples, Integral) or int(n_resamples) < 2:
            raise ValueError(f"n_resamples must be an integer of 2 or more, not {n_resamples!r}.")
        _check_scores(int(n_resamples), 1)
        if str(method).lower() not in ("smoothed", "percentile", "basic", "bca"):
            raise ValueError(
                f'method must be "smoothed", "percentile", "basic" or "bca", not {method!r}.'
            )
        if not isinstance(stratify, bool | np.bool_):
            raise TypeError("stratify must be True or False; the strata are the true classes.")
        level = check_level(level)
        try:
            seed = int(np.random.default_rng(rng).integers(2**63))
        except (TypeError, ValueError):
            raise TypeError(
                f"rng must be a seed or a numpy.random.Generator, not {rng!r}."
            ) from None
        return Settings(int(n_resamples), level, method.lower(), seed, progress)


def _check_scores(resamples: int, values: int) -> None:
    if resamples * values > MAX_RESAMPLED_SCORES:
        raise ValueError(
            f"n_resamples={resamples:,} of {values:,} values each would pass the limit of "
            f"{MAX_RESAMPLED_SCORES:,} scores. Lower n_resamples, take fewer models, groups or "
            "classes at a time, or use fm.asymptotic_interval."
        )


def estimate(table: Table, metrics: Sequence[Metric]) -> tuple[list[np.ndarray], bool]:
    """Score the data, as (tables, ...) for each metric, and note whether any reads single cells."""
    tally, batch = tally_of(table), table.counts.batch
    needs_cells = any(metric.needs_cells for metric in metrics)
    scores = [np.asarray(metric.evaluate(tally)) for metric in metrics]
    for score in scores:
        if score.shape == batch and warn_if_undefined(tally, score):
            break
    return [score.reshape(prod(batch), *score.shape[len(batch) :]) for score in scores], needs_cells


def draw_scores(
    sample: Sample, metrics: Sequence[Metric], settings: Settings
) -> tuple[list[np.ndarray], list[Array]]:
    """Return each metric's estimates, and its resampled scores along a further last axis."""
    estimates, needs_cells = estimate(sample.table, metrics)
    resamples, classes = settings.resamples, sample.table.classes
    _check_scores(resamples, sum(score.size for score in estimates))
    if not sample.table.counts.margins().any():
        return estimates, [np.full((*score.shape, resamples), np.nan) for score in estimates]
    panels = sample.panels(needs_cells)
    custom = any(metric.opaque for metric in metrics)
    # Users' metrics need not be thread-safe.
    turn = Lock() if custom else nullcontext()
    progress = Progress(len(estimates[0]) * resamples, settings.progress)

    def work(task: tuple[Drawable, int, int], worker: int) -> Iterator[None]:
        panel, first, lanes = task
        drawn = panel.draw(settings.seed, first, lanes)
        step = _scoring_lanes(panel, custom) if custom or not isinstance(panel, Panel) else lanes
        for start in range(0, lanes, step):
            values = drawn.values if step >= lanes else drawn.values[:, start : start + step].copy()
            part = Resampled(drawn.frame, values)
            tally, begin = tally_of(Table(part, classes, derived=True)), first + start
            for metric, out in zip(metrics, scores, strict=True):
                with turn:
                    chunk = np.moveaxis(panel.backend.asarray(metric.evaluate(tally)), 1, -1)
                out[panel.tables.start : panel.tables.stop, ..., begin : begin + part.batch[1]] = (
                    chunk
                )
            progress.advance(prod(part.batch))
            yield

    with panels[0].backend.activate(), closing(progress):
        xp = namespace(panels[0].frame.table)
        scores = [xp.empty((*score.shape, resamples)) for score in estimates]
        run_tasks(work, *_schedule(panels, resamples))
    return estimates, scores


def _lane_bytes(panel: Drawable) -> int:
    frame = panel.frame
    return 8 * (frame.table.size + ARRAYS_PER_SCORE * frame.tables * frame.size)


def _scoring_lanes(panel: Drawable, dense: bool) -> int:
    """How many lanes to score at once if a metric may build K x K arrays of them."""
    frame = panel.frame
    lane_bytes = _lane_bytes(panel) + dense * 32 * frame.tables * frame.size**2
    return max(1, WORKING_BYTES // 4 // lane_bytes)


def _schedule(
    panels: Sequence[Drawable], resamples: int
) -> tuple[list[tuple[Drawable, int, int]], int]:
    local = panels[0].backend is CPU and isinstance(panels[0], Panel)
    largest = max(map(_lane_bytes, panels))
    threads = min(thread_count(), max(2, WORKING_BYTES // (LANES * largest))) if local else 1
    tasks = []
    for panel in panels:
        lane_bytes = _lane_bytes(panel)
        if not isinstance(panel, Panel):
            lanes = WORKING_BYTES // 32 // max(panel.frame.table.size, 1)
        elif local:
            even_share = -(-resamples // (threads * LANES)) * LANES
            lanes = min(
                max(LANES, min(_CACHED_BYTES // lane_bytes, even_share)),
                WORKING_BYTES // threads // lane_bytes,
                _DRAWS_PER_STEP // (panel.blocks.units + 64 * len(panel.blocks.bits)),
            )
        else:
            lanes = WORKING_BYTES // (lane_bytes + panel.blocks.units + 8 * len(panel.blocks.bits))
        lanes = max(lanes // LANES * LANES or lanes, 1)
        tasks += [
            (panel, first, min(lanes, resamples - first)) for first in range(0, resamples, lanes)
        ]
    return tasks, min(threads, len(tasks), max(1, WORKING_BYTES // 2 // largest))
