"""The register of metrics, and what a ``metric=`` argument stands for."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from inspect import signature
from typing import Any

import numpy as np

from fastmetrics.confusion import ConfusionMatrix, InnerMatrix
from fastmetrics.runtime.arrays import Array, on_gpu
from fastmetrics.runtime.docstrings import Function, documented

_REGISTER: dict[str, tuple[Callable[..., Any], float]] = {}


def metric(lowest: float) -> Callable[[Function], Function]:
    """Register a public metric whose values lie between ``lowest`` and 1."""

    def register(function: Function) -> Function:
        _REGISTER[function.__name__] = function, lowest
        return documented(function)

    return register


class OptionNeeded(ValueError):
    """A metric needs an option, which is given one way in a call and another inside ``metric=``."""

    def __init__(self, problem: str, option: str) -> None:
        super().__init__(problem, option)
        self.problem, self.option = problem, option

    def __str__(self) -> str:
        return f"{self.problem}, as in {self.option}."


@dataclass(frozen=True)
class Metric:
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

    def score(self, matrix: ConfusionMatrix) -> Any:
        try:
            return self.function(matrix)
        except OptionNeeded as needed:
            if self.base is None:
                raise
            spelled = f"metric=functools.partial(fm.{self.base.__name__}, {needed.option})"
            raise OptionNeeded(needed.problem, spelled) from None

    def __call__(self, matrix: InnerMatrix) -> Array:
        """Return float scores shaped as the batch, with any further axes that the metric adds."""
        if self.built_in:
            return self.score(matrix)
        flat = matrix.flattened()
        with np.errstate(divide="ignore", invalid="ignore"):
            scores = self.function(flat)
        scores = scores if on_gpu(scores) else np.asarray(scores)
        if scores.shape[:1] != (len(flat),) or scores.dtype.kind not in "biuf":
            raise ValueError(
                f"metric {self.name!r} returned {scores.dtype} of shape {scores.shape} for "
                f"{len(flat)} tables. It must give a number for each table: index classes from "
                "the end, as in cm.tp[..., 1], and sum with axis=-1."
            )
        scores = scores.astype(np.float64).reshape((*matrix.shape[:-2], *scores.shape[1:]))
        return np.where(np.isinf(scores), np.nan, scores)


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
        _check_takes_a_table(given, own_name)
        return Metric(name or own_name, given)
    costs = getattr(given, "keywords", {}).get("weights")
    bounded = costs is None or isinstance(costs, str)
    return Metric(name or own_name, given, lowest if bounded else -np.inf, 1.0, base)


def _check_takes_a_table(function: Callable[..., Any], name: str) -> None:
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
