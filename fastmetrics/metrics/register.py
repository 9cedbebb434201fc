"""The register of metrics, and what a ``metric=`` argument stands for."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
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

    def __call__(self, matrix: InnerMatrix) -> Array:
        """Return float scores shaped as the batch, with any further axes that the metric adds."""
        if self.built_in:
            return self.function(matrix)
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
        return Metric(name or own_name, given)
    costs = getattr(given, "keywords", {}).get("weights")
    bounded = costs is None or isinstance(costs, str)
    return Metric(name or own_name, given, lowest if bounded else -np.inf, 1.0, base)
