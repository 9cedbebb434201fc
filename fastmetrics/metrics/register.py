"""The register of public metrics, and the metric that a ``metric=`` argument stands for."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from inspect import signature
from types import MappingProxyType
from typing import NamedTuple, TypeGuard

from fastmetrics.confusion import ConfusionMatrix
from fastmetrics.metrics.custom import CustomMetric, name_of, opaque_metric
from fastmetrics.metrics.definition import Metric, needs_scores
from fastmetrics.runtime.docstrings import documented
from fastmetrics.runtime.hints import ArrayLike, Scores

type MetricLike = (
    str | Callable[[ConfusionMatrix], object] | Callable[[ArrayLike, ArrayLike], Scores]
)
type SeveralMetrics = Sequence[MetricLike] | Mapping[str, MetricLike]
type Options = Mapping[str, object]


class _Entry(NamedTuple):
    function: Callable[..., object]
    define: Callable[..., Metric]
    options: dict[str, object]  # the metric's own, with their defaults


_REGISTER: dict[str, _Entry] = {}
_NO_OPTIONS: Options = MappingProxyType({})
_USUAL_NAMES = {
    "auc": "roc_auc",
    "dice": "f1",
    "iou": "jaccard",
    "kappa": "cohen_kappa",
    "mcc": "matthews_corrcoef",
    "npv": "negative_predictive_value",
    "ppv": "precision",
    "qwk": "quadratic_weighted_kappa",
    "sensitivity": "recall",
    "youden": "informedness",
}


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


def resolve_metric(given: MetricLike, passed_on: Options = _NO_OPTIONS) -> Metric:
    if not (isinstance(given, str) or callable(given)):
        raise TypeError(f"metric must be one metric's name or a function, not {given!r}.")
    return of_tables(resolve_metrics(given, passed_on))[0]


def of_tables(metrics: list[Metric]) -> list[Metric]:
    if any(metric.ranking for metric in metrics):
        raise needs_scores()
    return metrics


def are_several(given: MetricLike | SeveralMetrics) -> TypeGuard[Iterable[MetricLike]]:
    return isinstance(given, Mapping | Sequence) and not isinstance(given, str)


def resolve_metrics(
    given: MetricLike | SeveralMetrics, passed_on: Options = _NO_OPTIONS
) -> list[Metric]:
    """Give each option that is passed on to the metrics that take it, and have not set it."""
    named: Iterable[tuple[str | None, MetricLike]]
    if isinstance(given, Mapping):
        named = given.items()
    else:
        named = [(None, each) for each in (given if are_several(given) else [given])]  # type: ignore[misc]
    resolved = [_resolved(each, name, passed_on) for name, each in named]
    metrics = [metric for metric, _ in resolved]
    names = [metric.name for metric in metrics]
    if not names or len(set(names)) < len(names):
        raise ValueError(
            f"metric must list metrics of distinct names, not {names}; name them in a dict."
        )
    for option in passed_on:
        if not any(option in free for _, free in resolved):
            raise _not_taken(option, names)
    return metrics


def _not_taken(option: str, names: list[str]) -> TypeError:
    takers = sorted(name for name, entry in _REGISTER.items() if option in entry.options)
    if not takers:
        return TypeError(f"Got an unexpected keyword argument {option!r}.")
    return TypeError(f"No metric here, of {names}, takes {option}=. It is an option of {takers}.")


def _resolved(given: object, name: str | None, passed_on: Options) -> tuple[Metric, set[str]]:
    """Return a metric, and those of its options that it left for the call to set."""
    chosen: Options = {}
    if isinstance(given, str):
        entry = _REGISTER.get(_USUAL_NAMES.get(given, given))
        if entry is None:
            raise ValueError(f"metric={given!r} is unknown; choose from {sorted(_REGISTER)}.")
        name = name or given
    elif callable(given):
        entry, chosen = _entry_of(given), getattr(given, "keywords", {})
        if entry is None:
            custom = (
                given if isinstance(given, CustomMetric) else CustomMetric(given, name_of(given))
            )
            if _entry_of(custom.function):
                metric = _described(custom)
            else:
                _check_takes_a_table(custom.function, name_of(custom.function))
                metric = opaque_metric(custom)
            return replace(metric, name=name or custom.name), set()
    else:
        raise TypeError(f"metric must be one metric's name or a function, not {given!r}.")
    free = set(entry.options) - set(chosen)
    taken = {option: value for option, value in passed_on.items() if option in free}
    return _configured(entry, {**taken, **chosen}, name or entry.function.__name__), free


def _entry_of(given: object) -> _Entry | None:
    function = given.func if isinstance(given, partial) and not given.args else given
    entry = _REGISTER.get(getattr(function, "__name__", ""))
    return entry if entry is not None and entry.function is function else None


def _described(custom: CustomMetric) -> Metric:
    """A built-in metric that went through `make_metric` keeps its formula."""
    (metric,) = resolve_metrics(custom.function)
    bounds = custom.bounds or metric.bounds
    return replace(metric, bounds=bounds, greater_is_better=custom.greater_is_better)


def with_options(metric: Metric, **options: object) -> Metric:
    """Return a built-in metric with some of its options changed."""
    assert metric.function is not None
    entry = _REGISTER[metric.function.__name__]
    changed = _configured(entry, {**metric.options, **options}, metric.name)
    return replace(changed, greater_is_better=metric.greater_is_better)


def _configured(entry: _Entry, chosen: Options, name: str) -> Metric:
    for option, value in chosen.items():
        is_unset = value is None or value is False or (option == "nan_policy" and value == "raise")
        if option not in entry.options and not is_unset:
            raise TypeError(
                f"Inside metric=, {entry.function.__name__} takes "
                f"{list(entry.options) or 'no options'}, but not {option}. An option that applies "
                "to rows goes in the call itself."
            )
    options = {option: chosen.get(option, default) for option, default in entry.options.items()}
    return replace(entry.define(**options), name=name, function=entry.function, options=options)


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
