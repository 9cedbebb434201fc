"""Pick tables from a batch."""

from dataclasses import dataclass
from math import prod
from operator import index as as_index
from typing import Any, NamedTuple, Protocol

import numpy as np

from fastmetrics.counts.layouts import Counts, Dense, Sparse, settled
from fastmetrics.inputs.origin import working_on
from fastmetrics.labels.values import canonical, is_single_label, positions_by_label
from fastmetrics.runtime.arrays import Array, Shape, namespace
from fastmetrics.runtime.hints import Label
from fastmetrics.tables.table import Table


class Picked(NamedTuple):
    numbers: np.ndarray  # flat positions in the batch, in the shape of the new one
    models: np.ndarray | None
    groups: np.ndarray | None


class Named(Protocol):
    """The names of a batch's first and last axes."""

    @property
    def models(self) -> np.ndarray | None: ...

    @property
    def groups(self) -> np.ndarray | None: ...

    by_name: tuple[dict[Label, int], ...]  # empty until one has been picked by name


@dataclass
class BatchNames:
    models: np.ndarray | None
    groups: np.ndarray | None
    by_name: tuple[dict[Label, int], ...] = ()


def pick(table: Table, key: Any) -> Table:
    numbers, models, groups = locate(table.counts.batch, table, key)
    with working_on(table.origin):
        numbers = namespace(table.counts.values).asarray(numbers)
        counts = settled(_take_tables(table.counts, numbers))
    return Table(counts, table.classes, models, groups, table.rows, table.origin)


def locate(batch: Shape, named: Named, key: Any) -> Picked:
    """Index the batch axes, each on its own, by position, or by a name that is text or a tuple."""
    keys = list(key) if isinstance(key, tuple) else [key]
    if named.groups is not None and names_a_group(key, named, len(batch)):
        keys = [..., key]
    gap = next((i for i, k in enumerate(keys) if k is ...), len(keys))
    keys[gap : gap + 1] = []
    if len(keys) > len(batch):
        raise IndexError(f"Too many indices for a batch of shape {batch}; .counts has the cells.")
    keys[gap:gap] = [slice(None)] * (len(batch) - len(keys))
    models, groups, numbers = named.models, named.groups, np.zeros((), np.int64)
    for axis, (length, entry) in enumerate(zip(batch, keys, strict=True)):
        is_models = axis == 0 and named.models is not None
        is_groups = axis == len(batch) - 1 and named.groups is not None
        if isinstance(entry, str | tuple):
            known = _by_name(named)[is_groups] if is_models or is_groups else {}
            if canonical(entry) not in known:
                raise KeyError(f"No model or group is named {entry!r}.")
            entry = known[canonical(entry)]
        chosen = _positions_on_axis(entry, length)
        numbers = np.add.outer(numbers * length, chosen)
        if is_models and models is not None:
            models = models[chosen] if chosen.ndim else None
        elif is_groups and groups is not None:
            groups = groups[chosen] if chosen.ndim else None
    return Picked(np.asarray(numbers), models, groups)


def names_a_group(key: object, named: Named, axes: int) -> bool:
    """Whether a whole key can only be the name of a group, and not one entry for each axis."""
    if isinstance(key, str):
        return key not in _by_name(named)[0]
    if not (isinstance(key, tuple) and key) or not all(map(is_single_label, key)):
        return False
    could_be_entries = len(key) <= axes and (
        not isinstance(key[0], str) or key[0] in _by_name(named)[0]
    )
    return not could_be_entries and canonical(key) in _by_name(named)[1]


def _by_name(named: Named) -> tuple[dict[Label, int], ...]:
    if not named.by_name:
        axes = named.models, named.groups
        named.by_name = tuple({} if names is None else positions_by_label(names) for names in axes)
    return named.by_name


def _positions_on_axis(entry: Any, length: int) -> np.ndarray:
    if np.ndim(entry) == 0 and not isinstance(entry, slice):
        return np.asarray(range(length)[as_index(entry)])
    if np.ndim(entry) > 1:
        raise IndexError("Index each batch axis with a number, a name, a slice or a flat list.")
    return np.arange(length)[entry]


def _take_tables(counts: Counts, numbers: Array) -> Counts:
    """Gather tables by their flat positions in the batch."""
    size = counts.size
    if not isinstance(counts, Sparse):
        tables = counts.dense().reshape(prod(counts.batch), size, size)
        return Dense(tables[numbers])
    area, flat = size * size, numbers.ravel()
    starts, stops = (np.searchsorted(counts.index, (flat + end) * area) for end in (0, 1))
    ends = (stops - starts).cumsum()
    taken = namespace(flat).arange(int(ends[-1]) if flat.size else 0)
    owner = np.searchsorted(ends, taken, side="right")
    chosen = taken + (stops - ends)[owner]
    index = counts.index[chosen] + (owner - flat[owner]) * area
    return Sparse(numbers.shape, size, index, counts.values[chosen])
