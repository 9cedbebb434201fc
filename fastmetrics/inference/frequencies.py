"""Notice weights that count rows, as those of a GROUP BY do.

An interval draws each row with its weight, so it would take a thousand counted rows for one.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from fastmetrics.inputs.decisions import decided
from fastmetrics.inputs.rows import Rows
from fastmetrics.labels.values import canonical
from fastmetrics.runtime.arrays import Array, to_host
from fastmetrics.tables.table import Table

# Counts list each combination of labels once, or a few times if they were also split by a column
# that was not passed. Such splits are told from weighted rows by their large weights.
_MOST_REPEATS = 5
_LARGE_WEIGHT = 10
# Among many models' predictions any rows are unique, so there they must also fill this share of
# the possible combinations.
_LEAST_FILL = 1 / 16
_ROWS_AT_ONCE = 1024


class Combinations(NamedTuple):
    """How many rows show each combination of group, truth and predictions, and their weight."""

    repeats: Counter[Hashable]
    weight: float
    plainly_rows: bool = False


_PLAINLY_ROWS = Combinations(Counter(), 0, plainly_rows=True)


def add_combinations(parts: Sequence[Combinations]) -> Combinations:
    if any(part.plainly_rows for part in parts):
        return _PLAINLY_ROWS
    repeats = sum((part.repeats for part in parts), Counter[Hashable]())
    return Combinations(repeats, sum(part.weight for part in parts))


def could_be_counts(table: Table) -> bool:
    """Judge from the weighted table alone, so that ordinary weights cost no pass over the rows."""
    sums = table.counts.cells().value
    if not sums.size or (sums != np.floor(sums)).any() or sums.max() >= 2**53:
        return False
    groups = 1 if table.groups is None else table.groups.size
    models = prod(table.counts.batch) // groups
    possible = groups * table.counts.size ** (min(models, 64) + 1)
    filled = models == 1 or table.rows * round(1 / _LEAST_FILL) >= possible
    return filled and table.rows <= _MOST_REPEATS * possible


def count_combinations(rows: Rows) -> Combinations:
    repeats: Counter[Hashable] = Counter()
    total = 0.0
    *labelled, weight_column = rows.columns
    flat = [(rows.flat(column), column.dictionary) for column in map(decided, labelled)]
    all_weights = rows.flat(weight_column)
    if all_weights.size != rows.samples:
        return _PLAINLY_ROWS
    for start in range(0, rows.samples, _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        weights = to_host(all_weights.reshape(-1)[part]).astype(np.float64)
        labels = [row for values, named in flat for row in _labels(values[..., part], named)]
        counted = (weights > 0).tolist()
        repeats.update(row[1:] for row in zip(counted, *labels, strict=True) if row[0])
        total += weights[weights > 0].sum()
        whole = (weights == np.floor(weights)).all()
        if not whole or max(repeats.values(), default=0) > _MOST_REPEATS:
            return _PLAINLY_ROWS
    return Combinations(repeats, total)


def _labels(values: Array, dictionary: list[Hashable] | None) -> Iterator[list[Hashable]]:
    for row in to_host(values).reshape(-1, values.shape[-1]).tolist():
        named = row if dictionary is None else [None if c < 0 else dictionary[c] for c in row]
        yield list(map(canonical, named))


def check_not_counts(found: Combinations) -> None:
    rows, most = found.repeats.total(), max(found.repeats.values(), default=0)
    if found.plainly_rows or most > _MOST_REPEATS or found.weight == rows:
        return
    if most == 1 or found.weight >= _LARGE_WEIGHT * rows:
        raise ValueError(
            f"sample_weight looks like counts: {rows:,} rows with whole weights stand for "
            f"{found.weight:,.0f}, and hardly repeat their labels. If they are counts, pass "
            "fm.ConfusionMatrix.from_cells(true, predicted, count) in their place; to "
            "compare models, repeat the rows with np.repeat. If they weigh single rows, divide "
            "them by their sum."
        )
