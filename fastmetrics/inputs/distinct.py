"""Number a column's entries. Only its distinct values go through the rules for labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fastmetrics.backends import backend_on
from fastmetrics.backends.protocol import MISSING
from fastmetrics.counts.numbering import GAP, number_values, renumbered
from fastmetrics.inputs.column import Column
from fastmetrics.inputs.keys import KeySpace, unify
from fastmetrics.inputs.origin import Origin, working_on
from fastmetrics.inputs.plans import coded
from fastmetrics.labels.values import positions, sorted_distinct
from fastmetrics.runtime.arrays import Array, widen_bfloat
from fastmetrics.runtime.hints import Label


def number_names(column: Column, origin: Origin | None) -> tuple[Array, np.ndarray]:
    """Return each entry's position among the sorted names, or GAP; and those names."""
    numbers, distinct = numbered(column, origin)
    if distinct.dictionary is None and np.can_cast(distinct.values.dtype, np.int64):
        return numbers, distinct.values.astype(bool if column.boolean else np.int64)
    (keys,), space = keys_of([distinct], None, None, are_classes=False)
    found = space.labels(keys[keys != GAP])
    names = sorted_distinct(found, column.argument)
    keys[keys != GAP] = positions(found, names)
    return renumbered(numbers, keys), names


def numbered(column: Column, origin: Origin | None) -> tuple[Array, Column]:
    """Return the entries' numbers, where the work is done, and a column of what they stand for."""
    was_bfloat = column.dtype_name == "bfloat16"
    with working_on(column.origin):
        numbers, distinct = number_values(widen_bfloat(column.values))
    numbers = backend_on(None if origin is None else origin.gpu).asarray(numbers)
    return numbers, replace(column, values=distinct, origin=None, was_bfloat=was_bfloat)


def keys_of(
    columns: Sequence[Column], declared: np.ndarray | None, ignored: Label, are_classes: bool
) -> tuple[list[np.ndarray], KeySpace]:
    columns = coded(columns, declared, ignored)
    lookups, space = unify(columns, declared, ignored, are_classes=are_classes)
    keys = [
        column.values.astype(np.int64) if lookup is None else lookup[column.values]
        for column, lookup in zip(columns, lookups, strict=True)
    ]
    return [np.where(own == MISSING, GAP, own) for own in keys], space
