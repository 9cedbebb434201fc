"""A user's own metric: any function of a batch of whole tables."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import inf
from typing import cast

import numpy as np

from fastmetrics.confusion import ConfusionMatrix, wrap
from fastmetrics.counts.layouts import Flattened
from fastmetrics.inputs.containers import read_column
from fastmetrics.inputs.keys import numbers_on_host
from fastmetrics.metrics.definition import RATIO, Metric
from fastmetrics.runtime.alerts import expecting_nan
from fastmetrics.runtime.arrays import Array, on_gpu
from fastmetrics.tables.table import Table
from fastmetrics.tables.tally import Tally

type TableFunction = Callable[[ConfusionMatrix], object]


@dataclass(frozen=True)
class CustomMetric:
    """A function with what `make_metric` was told of it. Calling it calls the function."""

    function: TableFunction
    name: str
    bounds: tuple[float, float] | None = None
    greater_is_better: bool = True

    def __call__(self, table: ConfusionMatrix) -> object:
        return self.function(table)


def name_of(function: object) -> str:
    inner = getattr(function, "func", function)
    return getattr(inner, "__name__", type(inner).__name__)


def make_metric(
    function: Callable[[ConfusionMatrix], object],
    *,
    name: str | None = None,
    bounds: tuple[float, float] | None = None,
    greater_is_better: bool = True,
) -> Callable[[ConfusionMatrix], object]:
    """Describe your own metric, ``score = function(cm)``, so that it can be given as ``metric=``.

    Parameters
    ----------
    function : callable
        From a `ConfusionMatrix` with one batch axis to an array with that axis first.
    name : str, optional
        What results call it. By default, the function's name.
    bounds : pair of float, optional
        Its least and greatest value, which no interval passes. ``(0, inf)`` marks a ratio, whose
        infinite values count. By default, what it reaches on extreme tables.
    greater_is_better : bool
        The direction that rankings, thresholds and boosters follow.

    Returns
    -------
    callable

    Examples
    --------
    >>> def cost(cm):
    ...     return (5 * cm.fn[..., 1] + cm.fp[..., 1]) / cm.n
    >>> lowest_cost = fm.make_metric(cost, bounds=(0, 5), greater_is_better=False)
    >>> fm.compare([0, 1, 1], {"all": [1, 1, 1], "none": [0, 0, 0]}, metric=lowest_cost).best
    'all'
    """
    if not callable(function):
        raise TypeError(f"make_metric takes a function of a ConfusionMatrix, not {function!r}.")
    if bounds is not None:
        if np.shape(bounds) != (2,) or None in bounds or not bounds[0] < bounds[1]:
            raise ValueError(
                f"bounds must be a lower and a higher number, as (0, math.inf), not {bounds!r}."
            )
        bounds = float(bounds[0]), float(bounds[1])
    return CustomMetric(function, name or name_of(function), bounds, bool(greater_is_better))


def opaque_metric(custom: CustomMetric) -> Metric:
    formula = partial(_score_whole_tables, custom)
    about = custom.bounds, custom.greater_is_better
    return Metric(formula, *about, opaque=True, name=custom.name, function=custom)


def _score_whole_tables(custom: CustomMetric, tally: Tally) -> Array:
    """Call a user's function on the tables, which it sees along exactly one batch axis."""
    table = tally.table
    flat = wrap(Table(Flattened(table.counts), table.classes, derived=table.derived))
    with expecting_nan():
        returned = custom.function(flat)
    scores = _as_array(returned, custom.name)
    if scores.shape[:1] != (len(flat),) or scores.dtype.kind not in "biuf":
        raise ValueError(
            f"metric {custom.name!r} returned {scores.dtype} of shape {scores.shape} for "
            f"{len(flat)} tables. It must give a number for each table: index classes from "
            "the end, as in cm.tp[..., 1], and sum with axis=-1."
        )
    scores = scores.astype(np.float64).reshape((*table.counts.batch, *scores.shape[1:]))
    is_undefined = scores == -inf if custom.bounds == RATIO else np.isinf(scores)
    return np.where(is_undefined, np.nan, scores)


def _as_array(returned: object, name: str) -> Array:
    if on_gpu(returned):
        return cast(Array, returned)
    if not hasattr(returned, "is_cuda"):  # NumPy cannot read every tensor
        return np.asarray(returned)
    return numbers_on_host(read_column(returned, f"The result of metric {name!r}"))
