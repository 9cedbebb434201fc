"""The register of public metrics, and the metric that a ``metric=`` argument stands for."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from inspect import signature
from typing import NamedTuple, TypeGuard, cast

import numpy as np

from fastmetrics.confusion import ConfusionMatrix, wrap
from fastmetrics.counts.layouts import Flattened
from fastmetrics.inputs.containers import read_column
from fastmetrics.inputs.keys import numbers_on_host
from fastmetrics.metrics.definition import Metric, OptionNeeded
from fastmetrics.runtime.alerts import expecting_nan
from fastmetrics.runtime.arrays import Array, on_gpu
from fastmetrics.runtime.docstrings import documented
from fastmetrics.tables.table import Table
from fastmetrics.tables.tally import Tally

type MetricLike = str | Callable[[ConfusionMatrix], object]
type SeveralMetrics = Sequence[MetricLike] | Mapping[str, MetricLike]


class _Entry(NamedTuple):
    function: Callable[..., object]
    define: Callable[..., Metric]
    options: dict[str, object]  # the metric's own, with their defaults


_REGISTER: dict[str, _Entry] = {}


def public[Function: Callable[..., object]](
    define: Callable[..., Metric],
) -> Callable[[Function], Function]:
    """Register a public function, and the definition that takes its own options by name."""

    def register(function: Function) -> Function:
        parameters = signature(function).parameters
        options = {name: parameters[name].default for name in signature(define).parameters}
        _REGISTER[function.__name__] = _Entry(function, define, options)
        return documented(function)

    return register


def resolve_metric(given: MetricLike, name: str | None = None) -> Metric:
    if isinstance(given, str):
        if given not in _REGISTER:
            raise ValueError(f"metric={given!r} is unknown; choose from {sorted(_REGISTER)}.")
        return _configured(_REGISTER[given], {}, name or given)
    if not callable(given):
        raise TypeError(f"metric must be one metric's name or a function, not {given!r}.")
    function = given.func if isinstance(given, partial) and not given.args else given
    own_name = getattr(function, "__name__", type(function).__name__)
    entry = _REGISTER.get(own_name)
    if entry is not None and entry.function is function:
        return _configured(entry, getattr(given, "keywords", {}), name or own_name)
    own_name = getattr(getattr(given, "func", given), "__name__", own_name)
    _check_takes_a_table(given, own_name)
    formula = partial(_score_whole_tables, given, name or own_name)
    return Metric(formula, None, opaque=True, name=name or own_name, function=given)


def are_several(given: MetricLike | SeveralMetrics) -> TypeGuard[Iterable[MetricLike]]:
    return isinstance(given, Mapping | Sequence) and not isinstance(given, str)


def resolve_metrics(given: MetricLike | SeveralMetrics) -> list[Metric]:
    if isinstance(given, Mapping):
        metrics = [resolve_metric(each, name) for name, each in given.items()]
    elif are_several(given):
        metrics = list(map(resolve_metric, given))
    else:
        metrics = [resolve_metric(cast(MetricLike, given))]
    names = [metric.name for metric in metrics]
    if not names or len(set(names)) < len(names):
        raise ValueError(
            f"metric must list metrics of distinct names, not {names}; name them in a dict."
        )
    return metrics


def resolve_configured(
    given: MetricLike | SeveralMetrics, options: Mapping[str, object]
) -> list[Metric]:
    """Give each option to the metrics that take it."""
    metrics = resolve_metrics(given)
    for option in options:
        if not any(option in metric.options for metric in metrics):
            raise TypeError(f"None of {[metric.name for metric in metrics]} takes {option}=.")
    taken = [{k: v for k, v in options.items() if k in metric.options} for metric in metrics]
    return [with_options(m, **own) if own else m for m, own in zip(metrics, taken, strict=True)]


def with_options(metric: Metric, **options: object) -> Metric:
    """Return a built-in metric with some of its options changed."""
    assert metric.function is not None
    return _configured(
        _REGISTER[metric.function.__name__], {**metric.options, **options}, metric.name
    )


def _configured(entry: _Entry, chosen: Mapping[str, object], name: str) -> Metric:
    function_name = entry.function.__name__
    for option, value in chosen.items():
        is_unset = value is None or (option == "nan_policy" and value == "raise")
        if option not in entry.options and not is_unset:
            raise TypeError(
                f"Inside metric=, {function_name} takes {list(entry.options) or 'no options'}, "
                f"but not {option}. An option that applies to rows goes in the call itself."
            )
    options = {option: chosen.get(option, default) for option, default in entry.options.items()}
    metric = entry.define(**options)
    check = metric.check and partial(_check_with_advice, metric.check, function_name)
    return replace(metric, check=check, name=name, function=entry.function, options=options)


def _check_with_advice(check: Callable[[Tally], None], function_name: str, tally: Tally) -> None:
    try:
        check(tally)
    except OptionNeeded as needed:
        spelled = f"metric=functools.partial(fm.{function_name}, {needed.option})"
        raise OptionNeeded(needed.problem, spelled) from None


def _score_whole_tables(
    function: Callable[[ConfusionMatrix], object], name: str, tally: Tally
) -> Array:
    """Call a user's function on the tables, which it sees along exactly one batch axis."""
    table = tally.table
    flat = wrap(Table(Flattened(table.counts), table.classes, derived=table.derived))
    with expecting_nan():
        returned = function(flat)
    scores = _as_array(returned, name)
    if scores.shape[:1] != (len(flat),) or scores.dtype.kind not in "biuf":
        raise ValueError(
            f"metric {name!r} returned {scores.dtype} of shape {scores.shape} for "
            f"{len(flat)} tables. It must give a number for each table: index classes from "
            "the end, as in cm.tp[..., 1], and sum with axis=-1."
        )
    scores = scores.astype(np.float64).reshape((*table.counts.batch, *scores.shape[1:]))
    return np.where(np.isinf(scores), np.nan, scores)


def _as_array(returned: object, name: str) -> Array:
    if on_gpu(returned):
        return cast(Array, returned)
    if not hasattr(returned, "is_cuda"):  # NumPy cannot read every tensor
        return np.asarray(returned)
    return numbers_on_host(read_column(returned, f"The result of metric {name!r}"))


def _check_takes_a_table(function: Callable[..., object], name: str) -> None:
    try:
        signature(function).bind("table")
    except ValueError:  # some compiled functions do not show their parameters
        return
    except TypeError:
        ours = name.removesuffix("_score").removeprefix("binary_").removeprefix("multiclass_")
        named = f"metric={ours!r}" if ours in _REGISTER else f"one of {sorted(_REGISTER)}"
        raise TypeError(
            f"metric={name} cannot be called with one argument. A metric here takes a table, a "
            f"ConfusionMatrix, and not y_true and y_pred; pass such a function, or {named}."
        ) from None
