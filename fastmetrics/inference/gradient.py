"""Reverse-mode derivatives of a metric's formula, so that no formula needs its own.

Finite differences would take one evaluation for each occupied cell; this takes one in all,
which is what makes intervals possible at a million classes.
"""

from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

Pullback = Callable[[np.ndarray], np.ndarray]
_AGE = count()
# The derivative with respect to each operand, from the result and the operands.
_SLOPES: dict[np.ufunc, tuple[Callable[..., Any], ...]] = {
    np.add: (lambda z, x, y: 1.0, lambda z, x, y: 1.0),
    np.subtract: (lambda z, x, y: 1.0, lambda z, x, y: -1.0),
    np.multiply: (lambda z, x, y: y, lambda z, x, y: x),
    np.divide: (lambda z, x, y: 1 / y, lambda z, x, y: -z / y),
    np.power: (lambda z, x, y: y * x ** (y - 1), lambda z, x, y: z * np.log(x)),
    np.negative: (lambda z, x: -1.0,),
    np.sqrt: (lambda z, x: 0.5 / z,),
    np.log: (lambda z, x: 1 / x,),
}


def _plain(operand: Any) -> Any:
    return operand.value if isinstance(operand, Traced) else operand


class Traced(NDArrayOperatorsMixin):
    """An array that remembers how it was computed."""

    def __init__(self, value: Any, *sources: tuple[Any, Pullback]) -> None:
        self.value = np.asarray(value)
        self.ndim, self.age = self.value.ndim, next(_AGE)
        self.sources = [source for source in sources if isinstance(source[0], Traced)]
        self.slope = np.zeros(())

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any) -> Any:
        values = list(map(_plain, operands))
        result = ufunc(*values)
        if result.dtype == bool:
            return result

        def pullback(slope: Callable[..., Any]) -> Pullback:
            # A branch that `where` discarded may hold NaN, and must pass nothing back.
            return lambda seed: np.where(seed == 0, 0.0, seed * slope(result, *values))

        return Traced(result, *zip(operands, map(pullback, _SLOPES[ufunc]), strict=True))

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        result = function(*map(_plain, arguments))
        first, second, third = arguments
        if function is np.where:
            branches = (
                (second, lambda s: np.where(first, s, 0)),
                (third, lambda s: np.where(first, 0, s)),
            )
            return Traced(result, *branches)
        if function is np.moveaxis:
            return Traced(result, (first, lambda seed: np.moveaxis(seed, third, second)))
        if function is np.tensordot:
            return Traced(result, (second, lambda seed: np.tensordot(first.T, seed, 1)))
        return NotImplemented

    def __getitem__(self, key: Any) -> "Traced":
        def pullback(seed: np.ndarray) -> np.ndarray:
            spread = np.zeros(self.value.shape)
            spread[key] = seed
            return spread

        return Traced(self.value[key], (self, pullback))

    def sum(self, axis: int) -> "Traced":
        return Traced(self.value.sum(axis), (self, lambda seed: np.expand_dims(seed, axis)))

    def cumsum(self, axis: int) -> "Traced":
        return Traced(
            self.value.cumsum(axis), (self, lambda s: np.flip(np.flip(s, axis).cumsum(axis), axis))
        )

    def differentiate(self) -> None:
        """Give every array behind this one the ``slope`` of this one's sum with respect to it."""
        self.slope = np.isfinite(self.value).astype(np.float64)
        waiting = {self.age: self}
        while waiting:
            node = waiting.pop(max(waiting))
            seed = np.broadcast_to(node.slope, node.value.shape)
            for source, pullback in node.sources:
                source.slope = source.slope + _fitted(pullback(seed), source.value.shape)
                waiting[source.age] = source
            if node.sources:
                node.slope = np.zeros(())


def _fitted(slope: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Sum over the axes along which an operand was broadcast."""
    slope = slope.sum(tuple(range(slope.ndim - len(shape))))
    stretched = tuple(axis for axis, length in enumerate(shape) if length == 1 != slope.shape[axis])
    return np.broadcast_to(slope.sum(stretched, keepdims=True), shape)
