"""How several scores vary together, by the delta method.

Two scores' covariance is the sum, over the rows or the clusters, of the products of their pulls.
A row's pull on a score is its weight times the score's gradient in its cell.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from fastmetrics.backends.protocol import ADDRESS, STRIDE, Job
from fastmetrics.counts.layouts import Cells, cell_index
from fastmetrics.inference.influence import centred_gradients, variance
from fastmetrics.inference.sample import Clusters, Sample
from fastmetrics.inference.shared_rows import tightened, weights_by_model
from fastmetrics.inputs.sources import reduced
from fastmetrics.labels.values import positions
from fastmetrics.metrics.definition import Metric
from fastmetrics.runtime.arrays import Array, namespace, to_host
from fastmetrics.runtime.cores import thread_count
from fastmetrics.runtime.threads import run_tasks
from fastmetrics.tables.from_rows import Counted
from fastmetrics.tables.table import Table

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_PULLS_ON_HOST, _PULLS_ON_GPU = 1 << 18, 1 << 26  # at once
_FEWEST_UNITS = 512  # at once, for a product that is worth its call
_MOST_LOOKED_UP = 1 << 22  # cells; more are searched for


@np.errstate(invalid="ignore")
def covariances(
    metric: Metric, sample: Sample, estimate: np.ndarray, boards: np.ndarray
) -> np.ndarray:
    """Return a matrix for each row of ``boards``, which lists the tables of one group or model."""
    table = sample.table
    if sample.clusters is None and sample.counted is None:  # no two tables share a row
        own = np.nan_to_num(variance(metric, sample, estimate))[boards]
        return own[:, :, None] * np.eye(boards.shape[1])
    cells = table.counts.cells()
    gradients = centred_gradients(metric, sample, estimate, cells)
    pulls = cells._replace(value=np.nan_to_num(gradients, posinf=0, neginf=0))
    if sample.clusters is not None:
        return _of_clusters(sample.clusters, pulls, table.counts.size, boards, sample.weight_scale)
    assert sample.counted is not None
    return reduced(sample.counted, partial(_of_rows, table, pulls, sample.weight_scale), _total)


def _total(parts: Sequence[np.ndarray]) -> np.ndarray:
    return np.sum(parts, axis=0)


def _of_clusters(
    clusters: Clusters, pulls: Cells, size: int, boards: np.ndarray, scale: float
) -> np.ndarray:
    from scipy import sparse

    cells = clusters.cells
    occupied, wanted = pulls.flat_index(size), cells.flat_index(size)
    own = pulls.value[np.searchsorted(occupied, wanted)] * (cells.value / scale)
    shape = boards.size, clusters.stratum.size
    return products_over_units(
        sparse.csr_array((own, (cells.table, clusters.cluster)), shape), boards
    )


def products_over_units(pulls: "csr_array", boards: np.ndarray) -> np.ndarray:
    """Take the pull of each unit on each table, as (tables, units), to each board's matrix."""
    found = np.zeros((*boards.shape, boards.shape[1]))
    step = max(_PULLS_ON_HOST // boards.shape[1], _FEWEST_UNITS)
    for tables, total in zip(boards, found, strict=True):
        of_board = pulls[tables].tocsc()
        for start in range(0, pulls.shape[1], step):
            part = of_board[:, start : start + step].toarray()
            total += part @ part.T
    return found


def _of_rows(whole: Table, pulls: Cells, scale: float, counted: Counted) -> np.ndarray:
    """Return (groups, models, models) for one partition."""
    rows, groups = counted.rows, 1 if whole.groups is None else whole.groups.size
    models, length = prod(rows.batch), rows.sample_shape[-1]
    if (counted.places[-1] < 0).all():
        return np.zeros((groups, models, models))
    encodings, places = tightened(counted, whole.classes.labels, whole.groups)
    job = replace(counted.counter.job, encodings=encodings, layout="sparse")
    counter, runs, backend = rows.plan.backend.prepare(job), rows.runs(), rows.plan.backend
    look_up = _Lookup(job, places, pulls, groups, backend.asarray)
    weights = None
    if job.weighted:
        weights = weights_by_model(rows).reshape(-1, len(runs) // models, length)
    on_host = rows.plan.gpu is None
    step = max(
        (_PULLS_ON_HOST if on_host else _PULLS_ON_GPU) // len(runs),
        _FEWEST_UNITS * models // len(runs),
        1,
    )
    threads = min(thread_count(), -(-length // step)) if on_host else 1
    totals = namespace(rows.truth.values).zeros((threads, groups, models, models))

    def work(start: int, worker: int) -> Iterator[None]:
        later, count = runs.copy(), min(step, length - start)
        later[..., ADDRESS] += start * runs[..., STRIDE]
        cells = counter.encode(later, count).reshape(models, -1)
        found = look_up(cells)
        if weights is not None:
            own = weights[..., start : start + count].reshape(len(weights), -1)
            found = found * (np.where(cells >= 0, own, 0.0) / scale)
        if not rows.groupings:
            totals[worker, 0] += found @ found.T
        else:
            codes = cells.max(0).astype(np.int64) // encodings[-1].size ** 2
            for code in np.unique(codes[codes >= 0]).tolist():
                part = found.take(np.flatnonzero(codes == code), axis=1)
                totals[worker, places[0][code]] += part @ part.T
        yield

    run_tasks(work, range(0, length, step), threads)
    return to_host(totals.sum(0))


class _Lookup:
    """Finds each model's pull from its cell, as a job numbers them. A dropped row has none."""

    def __init__(
        self, job: Job, places: list[np.ndarray], pulls: Cells, groups: int,
        move: Callable[[np.ndarray], Array],
    ) -> None:  # fmt: skip
        span = job.encodings[-1].span
        # A back end may give the ignored label its place in the window, or the code after that.
        (twice,) = np.nonzero(np.isin(pulls.predicted, places[-1][span:]))
        predicted = np.append(
            positions(pulls.predicted, places[-1][:span]), np.full(twice.size, span)
        )
        pulls = pulls.take(np.append(np.arange(pulls.value.size), twice))
        model, group = np.divmod(pulls.table, groups)
        group = positions(group, places[0]) if job.truth else group
        true = positions(pulls.true, places[-1][:span])
        here = (group >= 0) & (true >= 0) & (predicted >= 0)
        firsts = 1 + np.arange(job.tables) * (job.cells + 1)  # with a slot before each, for -1
        keys = (firsts[model] + cell_index(group, true, predicted, job.encodings[-1].size))[here]
        self._firsts, self._keys = move(firsts[:, None]), None
        if job.tables * job.cells <= _MOST_LOOKED_UP:
            values = np.zeros(job.tables * (job.cells + 1))
            values[keys] = pulls.value[here]
        else:
            keys, values = np.append(keys, firsts - 1), np.append(pulls.value[here], 0.0 * firsts)
            order = np.argsort(keys)
            self._keys, values = move(keys[order]), values[order]
        self._values = move(values)

    def __call__(self, cells: Array) -> Array:
        keys = cells + self._firsts
        if self._keys is not None:
            keys = np.searchsorted(self._keys, keys.ravel(), side="right").reshape(keys.shape) - 1
        return self._values.take(keys)


def normal_deviations(covariance: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Draw normal deviations whose own mean is exactly 0, and whose covariance is exactly this."""
    noise = np.random.default_rng(seed).standard_normal((len(covariance), count))
    noise -= noise.mean(1, keepdims=True)
    whitening = np.linalg.inv(np.linalg.cholesky(noise @ noise.T / (count - 1)))
    variances, directions = np.linalg.eigh(covariance)
    variances[variances < 1e-14 * variances[-1]] = 0
    # The symmetric root does not depend on which directions were picked among equal ones.
    return (directions * np.sqrt(variances) @ directions.T @ whitening) @ noise
