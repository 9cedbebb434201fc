"""Run a formula on whatever a metric was called with, and keep the register of metrics."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fastmetrics.confusion import ConfusionMatrix, InnerMatrix, refuse_row_options
from fastmetrics.inputs.origin import deliver
from fastmetrics.inputs.partitions import is_partitioned
from fastmetrics.inputs.rows import Axis, NanPolicy, read_rows
from fastmetrics.runtime.alerts import UndefinedMetricWarning, warn
from fastmetrics.runtime.arrays import Array, on_gpu
from fastmetrics.runtime.docstrings import Function, documented
from fastmetrics.tables.counting import count_margins
from fastmetrics.tables.short import count_if_short
from fastmetrics.tables.sources import check_not_empty, count_any
from fastmetrics.tables.tally import Tally, tally_of

# From a tally to scores shaped (*batch), or (K, *batch) for one per class. 0 / 0 is a quiet NaN.
Formula = Callable[[Tally], Array]
_REGISTER: dict[str, tuple[Callable[..., Any], float]] = {}


def metric(lowest: float) -> Callable[[Function], Function]:
    """Register a public metric whose values lie between ``lowest`` and 1."""

    def register(function: Function) -> Function:
        _REGISTER[function.__name__] = function, lowest
        return documented(function)

    return register


def score(
    formula: Formula,
    y_true: Any,
    y_pred: Any,
    labels: Any,
    sample_weight: Any,
    ignore: Any,
    nan_policy: NanPolicy,
    axis: Axis,
    *,
    needs_cells: bool = False,
) -> Any:
    """Score rows or a table. A formula that calls ``total_cost`` needs the cells."""
    plain = labels is sample_weight is ignore is axis is None and nan_policy == "raise"
    counted = count_if_short(y_true, y_pred) if plain else None
    if counted is not None:
        tally, origin = tally_of(counted[0].store, counted[0].classes), counted[1]
    else:
        options: dict[str, Any] = {
            "labels": labels,
            "sample_weight": sample_weight,
            "ignore": ignore,
            "nan_policy": nan_policy,
            "axis": axis,
        }
        if isinstance(y_true, ConfusionMatrix):
            refuse_row_options(y_pred, **options)
            tally, origin = y_true._tally(), y_true._origin
        elif needs_cells or is_partitioned(y_true, y_pred, options):
            table, origin = count_any(y_true, y_pred, refuse_empty=True, **options)
            tally = tally_of(table.store, table.classes)
        else:
            rows = read_rows(y_true, y_pred, **options)
            check_not_empty(rows.samples)
            tally, origin = tally_of(*count_margins(rows)), rows.origin
    with np.errstate(divide="ignore", invalid="ignore"):
        result = formula(tally)
    per_class = result.ndim == tally.tp.ndim
    if per_class:
        result = np.moveaxis(result, 0, -1)
    if isinstance(y_true, InnerMatrix):
        return result
    if not per_class and (np.isnan(result).any() if result.ndim else result != result):
        warn_undefined(tally, np.isnan(result))
    return deliver(result, origin)


def warn_undefined(tally: Tally, undefined: np.ndarray) -> None:
    """Say why the first of the undefined tables has no score."""
    first = np.unravel_index(np.argmax(undefined), undefined.shape)
    true_classes = np.count_nonzero(tally.actual[:, *first])
    reason = "the positive class is absent from y_true, or no disagreement is expected by chance"
    if true_classes < 2:
        reason = "y_true holds only one class" if true_classes else "no rows with weight are left"
    where = f" for {undefined.sum():,} of {undefined.size:,} tables" if undefined.ndim else ""
    warn(f"The score is undefined (NaN){where}: {reason}.", UndefinedMetricWarning)


@dataclass(frozen=True)
class Metric:
    """What a ``metric=`` argument stands for."""

    name: str
    function: Callable[[ConfusionMatrix], Any]
    lowest: float = -np.inf
    highest: float = np.inf
    base: Callable[..., Any] | None = None  # the registered metric behind it, if any

    @property
    def built_in(self) -> bool:
        return self.base is not None

    @property
    def options(self) -> dict[str, Any]:
        return self.function.keywords if isinstance(self.function, partial) else {}

    def __call__(self, matrix: InnerMatrix) -> Array:
        """Return float scores shaped as the batch, with any further axes that the metric adds."""
        with np.errstate(divide="ignore", invalid="ignore"):
            scores = self.function(matrix)
        if self.built_in:
            return scores
        batch = matrix.shape[:-2]
        scores = scores if on_gpu(scores) else np.asarray(scores)
        if scores.shape[: len(batch)] != batch or scores.dtype.kind not in "biuf":
            raise ValueError(
                f"metric {self.name!r} returned {scores.dtype} of shape {scores.shape} for a batch "
                f"of shape {batch}. It must give a number for each table: index classes from the "
                "end, as in cm.tp[..., 1], and sum with axis=-1."
            )
        return np.where(np.isinf(scores), np.nan, scores.astype(np.float64))


def resolve_metric(given: Any, name: str | None = None) -> Metric:
    if isinstance(given, str):
        if given not in _REGISTER:
            raise ValueError(f"metric={given!r} is unknown; choose from {sorted(_REGISTER)}.")
        given = _REGISTER[given][0]
    if not callable(given):
        raise TypeError(f"metric must be one metric's name or a function, not {given!r}.")
    inner = given.func if isinstance(given, partial) else given
    own_name = getattr(inner, "__name__", type(inner).__name__)
    base, lowest = _REGISTER.get(own_name, (None, 0.0))
    if base is not inner:
        return Metric(name or own_name, given)
    costs = getattr(given, "keywords", {}).get("weights")
    bounded = costs is None or isinstance(costs, str)
    return Metric(name or own_name, given, lowest if bounded else -np.inf, 1.0, base)
