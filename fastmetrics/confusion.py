"""The confusion matrix: count once, then score as often as you like."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from math import prod
from operator import itemgetter
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from fastmetrics.counts.layouts import Counts
from fastmetrics.counts.margins import FN, FP, TP, true_negatives
from fastmetrics.display import plots
from fastmetrics.display.sheets import (
    Columns,
    Displayed,
    Sheet,
    batch_columns,
    column_sheet,
    grid_sheet,
)
from fastmetrics.inputs.origin import deliver, working_on
from fastmetrics.runtime.arrays import Array, read_only
from fastmetrics.runtime.hints import ArrayLike, Axis, BatchIndex, CountArray
from fastmetrics.tables.adding import Sum, add, pooled
from fastmetrics.tables.dicts import table_from_dict, table_to_dict
from fastmetrics.tables.from_counts import read_cells, read_table
from fastmetrics.tables.picking import pick
from fastmetrics.tables.table import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class ConfusionMatrix(Displayed):
    """An immutable table of counts, or a batch of them, with true classes in the rows.

    `confusion_matrix` counts one from rows. ``a + b`` and ``sum(tables)`` match labels, models
    and groups by key, and ``cm[i]`` picks from the batch by position or by a text name.

    Parameters
    ----------
    counts : array-like of shape (..., K, K), or a pandas crosstab
        Whole numbers are counts, and anything else is a sum of weights.
    labels : sequence, optional
        The classes, in order. By default 0 to K - 1, or the crosstab's own.

    Examples
    --------
    >>> cm = fm.ConfusionMatrix([[950, 50], [20, 80]], labels=["well", "ill"])
    >>> cm.tp.tolist(), cm.n
    ([950, 80], 1100)
    """

    __slots__ = ("_held",)

    def __init__(self, counts: ArrayLike, labels: ArrayLike | None = None) -> None:
        self._held: Table | Sum = read_table(counts, labels)

    @staticmethod
    def from_cells(
        true: ArrayLike,
        predicted: ArrayLike,
        count: ArrayLike,
        *,
        labels: ArrayLike | None = None,
        by: ArrayLike | None = None,
    ) -> "ConfusionMatrix":
        """Build a table from the result of a ``GROUP BY``: ``counts[true, predicted] += count``.

        Parameters
        ----------
        true, predicted : array-like of shape (N,)
            The two classes of each cell. A cell may be listed more than once.
        count : array-like of shape (N,)
            The whole number of rows in each.
        labels : sequence, optional
            The classes, in order.
        by : array-like of shape (N,), or a data frame or dict of such, optional
            Each cell's group.

        Examples
        --------
        >>> fm.ConfusionMatrix.from_cells(["a", "a", "b"], ["a", "b", "b"], [90, 10, 50]).n
        150
        """
        return wrap(read_cells(true, predicted, count, labels, by))

    @property
    def _table(self) -> Table:
        held = self._held
        if isinstance(held, Sum):
            held = self._held = held.total()
        return held

    @property
    def counts(self) -> CountArray:
        """The cells, as (..., K, K): int64, or float64 under weights."""
        return self._deliver(lambda counts: counts.dense())

    @property
    def tp(self) -> CountArray:
        """True positives of each class against the rest, as (..., K)."""
        return self._by_class(itemgetter(TP))

    @property
    def fn(self) -> CountArray:
        """False negatives, as (..., K)."""
        return self._by_class(itemgetter(FN))

    @property
    def fp(self) -> CountArray:
        """False positives, as (..., K)."""
        return self._by_class(itemgetter(FP))

    @property
    def tn(self) -> CountArray:
        """True negatives, as (..., K)."""
        return self._by_class(lambda margins: true_negatives(*margins))

    @property
    def n(self) -> float | CountArray:
        """The number of rows, or their total weight, in each table."""
        return self._deliver(lambda counts: _margins(counts)[:FP].sum((0, 1)))

    @property
    def labels(self) -> np.ndarray:
        """The classes, in the order of the rows and columns."""
        return read_only(self._table.classes.labels)

    @property
    def models(self) -> np.ndarray | None:
        """The names along the first batch axis, if the models were named."""
        return None if self._table.models is None else read_only(self._table.models)

    @property
    def groups(self) -> np.ndarray | None:
        """The sorted values of ``by=`` along the last batch axis, if it was given."""
        return None if self._table.groups is None else read_only(self._table.groups)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of `counts`, without building it."""
        counts = self._table.counts
        return (*counts.batch, counts.size, counts.size)

    def _by_class(self, of_margins: Callable[[Array], Array]) -> Array:
        return self._deliver(lambda counts: np.moveaxis(of_margins(_margins(counts)), 0, -1))

    def _deliver(self, of_counts: Callable[[Counts], Array]) -> Array:
        table = self._table
        with working_on(table.origin):
            values = of_counts(table.counts)
            return deliver(read_only(values) if values.ndim else values, table.origin)

    @property
    def _on_host(self) -> Counts:
        return self._table.on_host().counts

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(read_only(self._on_host.dense()), dtype, copy=copy)

    def __add__(self, other: "ConfusionMatrix | int") -> "ConfusionMatrix":
        if isinstance(other, ConfusionMatrix):
            return wrap(add(self._held, other._held))
        return self if isinstance(other, int) and other == 0 else NotImplemented

    __radd__ = __add__

    def sum(self, axis: Axis = None) -> "ConfusionMatrix":
        """Pool the tables along batch axes: ``counts.sum(axis)``, with the names of the rest.

        Parameters
        ----------
        axis : int or tuple of int, optional
            Counted among the batch axes alone, so -1 is that of any groups. By default, all.

        Examples
        --------
        >>> fm.confusion_matrix([0, 1, 1], [0, 1, 0], by=["x", "x", "y"]).sum(-1).counts.tolist()
        [[1, 0], [1, 1]]
        """
        return wrap(pooled(self._table, axis))

    def __getitem__(self, key: BatchIndex | tuple[BatchIndex, ...]) -> "ConfusionMatrix":
        return wrap(pick(self._table, key))

    def __len__(self) -> int:
        if not self._table.counts.batch:
            raise TypeError("This is a single table, not a batch of them.")
        return self._table.counts.batch[0]

    def __iter__(self) -> Iterator["ConfusionMatrix"]:
        return map(self.__getitem__, range(len(self)))

    def __bool__(self) -> bool:
        return True

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ConfusionMatrix):
            return NotImplemented
        mine, theirs = (
            (cm.shape, cm.labels, cm.models, cm.groups, *cm._on_host.cells())
            for cm in (self, other)
        )
        return all(map(np.array_equal, mine, theirs))  # type: ignore[arg-type]

    def __reduce__(self) -> tuple[Any, ...]:
        # A device means nothing to the process at the other end.
        return wrap, (replace(self._table.on_host(), origin=None),)

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON-ready form to store, which `from_dict` rebuilds."""
        return table_to_dict(self._table.on_host())

    @staticmethod
    def from_dict(stored: dict[str, Any]) -> "ConfusionMatrix":
        """Rebuild a table from its `to_dict`."""
        return wrap(table_from_dict(stored))

    def plot(
        self, ax: "Axes | None" = None, *, normalize: Literal["true", "pred", "all"] | None = None
    ) -> "Axes":
        """Draw a heat map, and return its Matplotlib axes.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure.
        normalize : {"true", "pred", "all"}, optional
            Divide by the total of each row, of each column, or of the table.
        """
        counts = self._on_host
        if normalize not in (None, "true", "pred", "all"):
            raise ValueError(f'normalize must be "true", "pred", "all" or None, not {normalize!r}.')
        if prod(counts.batch) != 1 or not counts.size:
            raise ValueError(f"Cannot plot counts of shape {self.shape}; pick one table, as cm[0].")
        return plots.heat_map(ax, self.labels, *counts.cells()[1:], normalize)

    def _names(self, which: np.ndarray) -> Columns:
        return batch_columns(self._table.counts.batch, self.models, self.groups, which)

    def _columns(self) -> Columns:
        table, true, predicted, count = self._on_host.cells()
        cells = {"true": self.labels[true], "predicted": self.labels[predicted], "count": count}
        return self._names(table) | cells

    def _sheets(self) -> list[Sheet]:
        counts = self._on_host
        tables, title = prod(counts.batch), f"ConfusionMatrix of {counts.size:,} classes"
        if counts.batch:
            right, wrong = (part.sum(0).ravel() for part in counts.margins()[:2])
            totals = {"n": right + wrong, "right": right, "wrong": wrong}
            title += f", batch shape {counts.batch}"
            return [column_sheet(title, self._names(np.arange(tables)), totals)]
        _, true, predicted, count = counts.cells()
        index = true * counts.size + predicted

        def cell(row: int, column: int) -> float:
            start, stop = np.searchsorted(index, row * counts.size + column + np.arange(2))
            return count[start:stop].sum().item()

        return [grid_sheet(title, self.labels, cell)]


def _margins(counts: Counts) -> Array:
    return counts.margins().astype(counts.dtype, copy=False)


def wrap(table: Table | Sum) -> ConfusionMatrix:
    matrix = object.__new__(ConfusionMatrix)
    matrix._held = table
    return matrix
