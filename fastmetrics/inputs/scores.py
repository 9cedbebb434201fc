"""Scores as float64, without losing their order."""

import numpy as np

from fastmetrics.inputs.column import Column
from fastmetrics.inputs.keys import as_numbers
from fastmetrics.inputs.sequences import too_close_for_floats
from fastmetrics.labels.values import canonical
from fastmetrics.runtime.arrays import Array, widen_bfloat

_EXACT = 2**53  # float64 holds every integer up to this


def as_scores(column: Column) -> Array:
    """Return a column's numbers; refuse integers that would tie once they are floats."""
    numbers = as_numbers(column)
    if column.dictionary is not None:
        large = {x for x in map(canonical, column.dictionary) if x is not None and abs(x) >= _EXACT}
        if len(set(map(float, large))) < len(large):
            raise too_close_for_floats(column.argument)
    elif _has_large_integers(numbers):
        distinct = np.unique(numbers).astype(np.float64)
        if (distinct[1:] == distinct[:-1]).any():
            raise too_close_for_floats(column.argument)
    return numbers


def may_be_rounded(column: Column) -> Array | None:
    """Flag the scores that float64 does not hold exactly; None if it holds them all."""
    if column.dictionary is not None:
        numbers = [canonical(number) for number in column.dictionary]
        rounded = [isinstance(number, int) and float(number) != number for number in numbers]
        return np.array([*rounded, False])[column.values] if any(rounded) else None
    values = widen_bfloat(column.values)
    if not _has_large_integers(values):
        return None
    with np.errstate(invalid="ignore"):
        return values.astype(np.float64).astype(values.dtype) != values


def _has_large_integers(numbers: Array) -> bool:
    if numbers.dtype.kind not in "iu" or numbers.itemsize < 8 or not numbers.size:
        return False
    return max(int(numbers.max()), -int(numbers.min())) > _EXACT
