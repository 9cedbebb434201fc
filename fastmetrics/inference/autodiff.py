"""Reverse-mode derivatives of a metric's formula, so that no formula needs its own.

Finite differences would take one evaluation for each occupied cell; this takes one in all,
which is what makes intervals possible at a million classes.
"""

from collections.abc import Callable
from itertools import count

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from fastmetrics.runtime.arrays import Shape

# From the gradient with respect to a result, to that with respect to one of its operands.
Pullback = Callable[[np.ndarray], np.ndarray]
Derivative = Callable[..., np.ndarray | float]

_AGE = count()
# The derivative with respect to each operand, from the result z and the operands x and y.
_DERIVATIVES: dict[np.ufunc, tuple[Derivative, ...]] = {
    np.add: (lambda z, x, y: 1.0, lambda z, x, y: 1.0),
    np.subtract: (lambda z, x, y: 1.0, lambda z, x, y: -1.0),
    np.multiply: (lambda z, x, y: y, lambda z, x, y: x),
    np.divide: (lambda z, x, y: 1 / y, lambda z, x, y: -z / y),
    np.power: (lambda z, x, y: y * x ** (y - 1), lambda z, x, y: z * np.log(x)),
    np.maximum: (lambda z, x, y: x >= y, lambda z, x, y: x < y),
    np.minimum: (lambda z, x, y: x <= y, lambda z, x, y: x > y),
    np.negative: (lambda z, x: -1.0,),
    np.absolute: (lambda z, x: np.sign(x),),
    np.square: (lambda z, x: 2 * x,),
    np.sqrt: (lambda z, x: 0.5 / z,),
    np.exp: (lambda z, x: z,),
    np.expm1: (lambda z, x: z + 1,),
    np.log: (lambda z, x: 1 / x,),
    np.log2: (lambda z, x: 1 / (x * np.log(2)),),
    np.log1p: (lambda z, x: 1 / (1 + x),),
}


def _plain(operand: object) -> np.ndarray:
    return operand.value if isinstance(operand, Traced) else np.asarray(operand)


def _unknown(operation: str) -> TypeError:
    known = ", ".join(ufunc.__name__ for ufunc in _DERIVATIVES)
    return TypeError(
        f"A formula uses np.{operation}, whose derivative is not listed in {__name__}. It may use "
        f"where, sum, cumsum, indexing, a constant matrix @ counts, {known}."
    )


class Traced(NDArrayOperatorsMixin):
    """An array that remembers how it was computed."""

    def __init__(self, value: np.ndarray, *sources: tuple[object, Pullback]) -> None:
        self.value = np.asarray(value)
        self.shape, self.ndim, self.age = self.value.shape, self.value.ndim, next(_AGE)
        self.sources = [(x, pullback) for x, pullback in sources if isinstance(x, Traced)]
        self.gradient = np.zeros(())

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: object) -> object:
        values = list(map(_plain, operands))
        result = ufunc(*values)
        if result.dtype == bool:
            return result
        if ufunc is np.matmul and not isinstance(operands[0], Traced):
            return Traced(result, (operands[1], lambda seed: values[0].T @ seed))
        if ufunc not in _DERIVATIVES:
            raise _unknown(ufunc.__name__)

        def pullback(derivative: Derivative) -> Pullback:
            # A branch that `where` discarded may hold NaN, and must pass nothing back.
            return lambda seed: np.where(seed == 0, 0.0, seed * derivative(result, *values))

        return Traced(result, *zip(operands, map(pullback, _DERIVATIVES[ufunc]), strict=True))

    def __array_function__(
        self,
        function: Callable[..., object],
        types: object,
        arguments: tuple[object, ...],
        _: object,
    ) -> "Traced":
        if function is not np.where:
            raise _unknown(function.__name__)
        condition, if_true, if_false = map(_plain, arguments)
        return Traced(
            np.where(condition, if_true, if_false),
            (arguments[1], lambda seed: np.where(condition, seed, 0)),
            (arguments[2], lambda seed: np.where(condition, 0, seed)),
        )

    def __len__(self) -> int:
        return len(self.value)

    def __getitem__(self, key: int | slice | np.ndarray) -> "Traced":
        def pullback(seed: np.ndarray) -> np.ndarray:
            spread = np.zeros(self.shape)
            if isinstance(key, np.ndarray):  # which may pick an entry twice
                np.add.at(spread, key, seed)
            else:
                spread[key] = seed
            return spread

        return Traced(self.value[key], (self, pullback))

    def reshape(self, *shape: int) -> "Traced":
        return Traced(self.value.reshape(*shape), (self, lambda seed: seed.reshape(self.shape)))

    def sum(self, axis: int) -> "Traced":
        return Traced(self.value.sum(axis), (self, lambda seed: np.expand_dims(seed, axis)))

    def cumsum(self, axis: int) -> "Traced":
        def pullback(seed: np.ndarray) -> np.ndarray:
            return np.flip(np.flip(seed, axis).cumsum(axis), axis)

        return Traced(self.value.cumsum(axis), (self, pullback))

    def differentiate(self) -> None:
        """Give every array behind this one the ``gradient`` of this one's sum."""
        self.gradient = np.isfinite(self.value).astype(np.float64)
        waiting = {self.age: self}
        while waiting:
            node = waiting.pop(max(waiting))
            seed = np.broadcast_to(node.gradient, node.shape)
            for source, pullback in node.sources:
                source.gradient = source.gradient + _fitted(pullback(seed), source.shape)
                waiting[source.age] = source
            if node.sources:
                node.gradient = np.zeros(())


def _fitted(gradient: np.ndarray, shape: Shape) -> np.ndarray:
    """Sum over the axes along which an operand was broadcast."""
    gradient = gradient.sum(tuple(range(gradient.ndim - len(shape))))
    stretched = tuple(a for a, length in enumerate(shape) if length == 1 != gradient.shape[a])
    return np.broadcast_to(gradient.sum(stretched, keepdims=True), shape)
