"""The class axis of a table: its labels, their order, and how two such axes are joined."""

import graphlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fastmetrics.labels.spelling import check_spellings
from fastmetrics.labels.values import (
    FEW_LABELS,
    join,
    label_array,
    positions,
    positions_by_label,
    same_labels,
    sorted_distinct,
)
from fastmetrics.runtime.hints import Label

FLATTEN_ADVICE = (
    "If each row is a sentence of tags, flatten them to one tag per row, as with pandas' "
    ".explode(), and give intervals each tag's sentence as clusters=."
)


@dataclass(frozen=True, slots=True, eq=False, weakref_slot=True)
class Classes:
    """The labels of a table's class axis, and what the user said of their order."""

    labels: np.ndarray
    orders: tuple[np.ndarray, ...] = ()  # each declared order, kept apart so that sums associate
    ordinal: bool = False  # an ordered categorical or an Enum declared one
    ignored: Label = None
    multilabel: bool = False  # a row may have any number of them

    @staticmethod
    def arrange(
        occurring: np.ndarray,
        orders: Sequence[np.ndarray] = (),
        ordinal: bool = False,
        ignored: Label = None,
        checked: Sequence[np.ndarray] = (),
    ) -> "Classes":
        """Put declared labels first, in their order, and the others after them, sorted.

        Each array in ``checked`` holds labels that are known to be different classes.
        """
        argument = "y_true with y_pred"
        distinct: list[np.ndarray] = []
        for order in orders:
            if not any(same_labels(order, other) for other in distinct):
                distinct.append(order)
        if not distinct:
            labels = sorted_distinct(occurring, argument, ignored)
        else:
            labels = distinct[0] if len(distinct) == 1 else _merge_orders(distinct)
            others = occurring[positions(occurring, labels) < 0]
            if others.size:
                labels = join([labels, sorted_distinct(others, argument, ignored)])
            if labels.dtype == object and len(set(map(type, labels.tolist()))) > 1:
                sorted_distinct(labels, argument, ignored)  # refuses labels of mixed kinds
        trusted = [*distinct, *checked]
        if labels.dtype == object and not any(known.size == labels.size for known in trusted):
            _check_undeclared(labels.tolist(), ignored, trusted)
        return Classes(labels, tuple(distinct), ordinal, ignored)

    def __or__(self, other: "Classes") -> "Classes":
        if None not in (self.ignored, other.ignored) and self.ignored != other.ignored:
            raise ValueError(
                f"One table was counted with ignore={self.ignored!r} and the other with "
                f"ignore={other.ignored!r}; count both with the same value."
            )
        if self._holds_all_of(other):
            return self
        return Classes.arrange(
            join([self.labels, other.labels]),
            self.orders + other.orders,
            self.ordinal or other.ordinal,
            other.ignored if self.ignored is None else self.ignored,
            checked=(self.labels, other.labels),
        )

    def _holds_all_of(self, other: "Classes") -> bool:
        return self is other or (
            self.labels.dtype == other.labels.dtype
            and self.ordinal >= other.ordinal
            and (other.ignored is None or self.ignored is not None)
            and all(any(same_labels(own, order) for own in self.orders) for order in other.orders)
            and bool((positions(other.labels, self.labels) >= 0).all())
        )

    def find(self, label: Label) -> int:
        """Return the position of one canonical label, or -1."""
        if label is None:
            return -1
        if self.labels.size <= FEW_LABELS:
            return positions_by_label(self.labels).get(label, -1)
        return int(positions(label_array([label]), self.labels)[0])


def _check_undeclared(labels: list[Label], ignored: Label, trusted: Sequence[np.ndarray]) -> None:
    lengths = {len(label) for label in labels if type(label) is tuple}
    if len(lengths) > 1:
        raise ValueError(
            f"The labels are tuples of {min(lengths)} to {max(lengths)} items. {FLATTEN_ADVICE} "
            "If each tuple is one class, list them all in labels=."
        )
    unused_ignore = [] if ignored is None or ignored in labels else [ignored]
    check_spellings(labels + unused_ignore, ([*known.tolist(), ignored] for known in trusted))


def _merge_orders(orders: Sequence[np.ndarray]) -> np.ndarray:
    everything = join(orders)
    if everything.dtype != object and all((o[1:] > o[:-1]).all() for o in orders):
        return sorted_distinct(everything, "labels")
    sorter = graphlib.TopologicalSorter(dict.fromkeys(everything.tolist(), ()))
    for order in orders:
        for lower, higher in pairwise(order.tolist()):
            sorter.add(higher, lower)
    try:
        return label_array(list(sorter.static_order()))
    except graphlib.CycleError as cycle:
        raise ValueError(
            f"The declared orders of the labels conflict, around {cycle.args[1][1:]!r}; "
            "declare one order everywhere."
        ) from None
