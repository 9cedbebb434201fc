"""Count a loop's batches as they come."""

from collections.abc import Callable
from threading import Lock
from typing import cast

import numpy as np

from fastmetrics.confusion import ConfusionMatrix, wrap
from fastmetrics.dispatch import confusion_matrix
from fastmetrics.inputs.containers import LazyInput
from fastmetrics.inputs.origin import working_on
from fastmetrics.inputs.plans import declare, read_ignore
from fastmetrics.inputs.rows import read_rows
from fastmetrics.inputs.shapes import SCORES_ADVICE, every_axis
from fastmetrics.labels.values import read_labels
from fastmetrics.runtime.hints import ArrayLike, Label, NanPolicy
from fastmetrics.tables.accumulation import Accumulation


class Accumulator:
    """A confusion matrix that batches are added to in place, as in a validation loop.

    ``compute().counts[i, j]`` is the number, or the total weight, of all rows so far with truth i
    and prediction j. It can be pickled, and shared among threads.

    Parameters
    ----------
    labels : sequence, optional
        The classes, in order. Any other value is then an error. With them, or with the labels
        that `from_scores` declares, an update on a GPU does not wait for the device.
    ignore : label, optional
        Drop the rows whose true label is this.

    Examples
    --------
    >>> total = fm.Accumulator(labels=range(3), ignore=255)
    >>> total.update([[0, 1], [255, 2]], [[0, 2], [1, 2]])
    >>> total.update([1], fm.from_scores([[0.1, 0.7, 0.2]], class_axis=1))
    >>> fm.accuracy(total.compute())
    0.75
    """

    def __init__(self, labels: ArrayLike | None = None, *, ignore: Label = None) -> None:
        self._labels = None if labels is None else read_labels(labels)
        self._declaration = None if self._labels is None else declare(self._labels)
        self._ignore = None if ignore is None else read_ignore(ignore)
        self._sum, self._lock = Accumulation(), Lock()

    def update(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        by: ArrayLike | None = None,
        nan_policy: NanPolicy = "raise",
    ) -> None:
        """Add a batch. On the host, a bad one raises at once and adds nothing.

        On a GPU, if the labels are known and there is no ``by``, `compute` raises for it instead.

        Parameters
        ----------
        y_true : array-like
            The true labels. Every axis holds samples.
        y_pred : array-like of the same shape, or a dict of such
            The predictions of one model or of several.
        sample_weight : array-like, optional
            Finite weights that are not negative, with the dimensions of `y_true`.
        by : array-like, optional
            Each row's group, with the dimensions of `y_true`. Gives one table per group.
        nan_policy : {"raise", "omit"}
            Refuse missing values, or drop their rows.
        """
        try:
            rows = read_rows(
                y_true, y_pred, self._declaration, sample_weight, self._ignore, nan_policy, ..., by
            )
        except LazyInput:
            rows = None
        if rows is None:
            axis = every_axis(np.shape(cast(np.ndarray, y_true)))
            table = confusion_matrix(
                y_true, y_pred, by=by, labels=self._labels, sample_weight=sample_weight,
                ignore=self._ignore, nan_policy=nan_policy, axis=axis,
            )._table  # fmt: skip
            _check_batch(table.counts.batch[: -1 if by is not None else None], table.models)
            with self._lock:
                self._sum.add_table(table)
            return
        if rows.batch:
            _check_batch(rows.batch, rows.models)
        with self._lock, working_on(rows.plan.origin):
            self._sum.add_rows(rows)

    def compute(self) -> ConfusionMatrix:
        """Return the table of all rows so far. Later updates do not change it."""
        with self._lock:
            table = self._sum.total()
        if table is None:
            return confusion_matrix([], [], labels=self._labels, ignore=self._ignore)
        return wrap(table)

    def reset(self) -> None:
        """Forget every row."""
        with self._lock:
            self._sum.clear()

    def __repr__(self) -> str:
        classes = "undeclared" if self._labels is None else f"{self._labels.size:,}"
        return f"Accumulator of {classes} classes"

    def __reduce__(self) -> tuple[Callable[..., "Accumulator"], tuple[object, ...]]:
        with self._lock:
            table = self._sum.total()
        return _restored, (self._labels, self._ignore, None if table is None else wrap(table))


def _check_batch(batch: tuple[int, ...], models: np.ndarray | None) -> None:
    if len(batch) > (models is not None):
        raise ValueError(
            "y_pred must have y_true's shape, or be a dict of such, with an entry for each model. "
            + SCORES_ADVICE
        )


def _restored(
    labels: np.ndarray | None, ignore: Label, so_far: ConfusionMatrix | None
) -> Accumulator:
    accumulator = Accumulator(labels, ignore=ignore)
    if so_far is not None:
        accumulator._sum.add_table(so_far._table)
    return accumulator
