"""Pick tables from a batch."""

from math import prod
from operator import index as as_index
from typing import Any

import numpy as np

from fastmetrics.counts.layouts import Counts, Dense, Sparse, settled
from fastmetrics.inputs.origin import working_on
from fastmetrics.labels.values import canonical, positions_by_label
from fastmetrics.runtime.arrays import Array, namespace
from fastmetrics.runtime.hints import Label
from fastmetrics.tables.table import Table


def pick(table: Table, key: Any) -> Table:
    """Index the batch axes, each on its own, by position or by a text name."""
    batch = table.counts.batch
    keys = list(key) if isinstance(key, tuple) else [key]
    if isinstance(key, str) and table.groups is not None and key not in _by_name(table)[0]:
        keys = [..., key]
    gap = next((i for i, k in enumerate(keys) if k is ...), len(keys))
    keys[gap : gap + 1] = []
    if len(keys) > len(batch):
        raise IndexError(f"Too many indices for a batch of shape {batch}; .counts has the cells.")
    keys[gap:gap] = [slice(None)] * (len(batch) - len(keys))
    models, groups, numbers = table.models, table.groups, np.zeros((), np.int64)
    for axis, (length, entry) in enumerate(zip(batch, keys, strict=True)):
        is_models = axis == 0 and table.models is not None
        is_groups = axis == len(batch) - 1 and table.groups is not None
        if isinstance(entry, str):
            known = _by_name(table)[is_groups] if is_models or is_groups else {}
            if canonical(entry) not in known:
                raise KeyError(f"No model or group is named {entry!r}.")
            entry = known[canonical(entry)]
        chosen = _positions_on_axis(entry, length)
        numbers = np.add.outer(numbers * length, chosen)
        if is_models and models is not None:
            models = models[chosen] if chosen.ndim else None
        elif is_groups and groups is not None:
            groups = groups[chosen] if chosen.ndim else None
    with working_on(table.origin):
        numbers = namespace(table.counts.values).asarray(numbers)
        counts = settled(_take_tables(table.counts, numbers))
    return Table(counts, table.classes, models, groups, table.rows, table.origin)


def _by_name(table: Table) -> tuple[dict[Label, int], ...]:
    if not table.by_name:
        axes = table.models, table.groups
        table.by_name = tuple({} if names is None else positions_by_label(names) for names in axes)
    return table.by_name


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
