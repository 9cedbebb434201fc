"""What a label is, and how sets of labels are ordered and joined."""

import graphlib
from collections import Counter
from collections.abc import Iterable, Sequence, Sized
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise
from typing import Any

import numpy as np

from fastmetrics.runtime.arrays import run_starts
from fastmetrics.runtime.limits import MAX_LABELS, too_many_labels


def canonical(value: Any) -> Any:
    """Return the one Python value that stands for a label; None if it is missing."""
    kind = type(value)
    if kind is str or kind is int or kind is bool or value is None:
        return value
    if kind.__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return None
    if isinstance(value, float | np.floating | Decimal):
        if value != value:
            return None
        if abs(value) != float("inf") and value == int(value):
            return int(value)
        return float(str(value))  # through text, so that a float32 0.1 is the 0.1 users type
    if isinstance(value, np.datetime64 | np.timedelta64):
        unit = "M8[us]" if isinstance(value, np.datetime64) else "m8[us]"
        coarse = value.astype(unit)
        return coarse.item() if coarse == value or np.isnat(value) else value
    if isinstance(value, bytes):
        return value.decode()
    if getattr(value, "ndim", None) == 0:
        return canonical(value.item())
    if isinstance(value, str):
        return str.__str__(value)
    return int(value) if isinstance(value, int) else value


def kind_of(label: Any) -> str:
    if isinstance(label, int | float):
        return "numbers"
    return "text" if isinstance(label, str) else f"{type(label).__name__} objects"


def label_array(labels: Sequence[Any]) -> np.ndarray:
    """Hold canonical labels in the plainest dtype that loses nothing."""
    kinds = set(map(type, labels))
    if kinds == {bool}:
        return np.array(labels, bool)
    if kinds <= {int, bool}:
        with suppress(OverflowError):
            return np.array(labels, np.int64)
    elif kinds <= {int, bool, float} and all(abs(label) < 2**53 for label in labels):
        return np.array(labels, np.float64)
    return np.fromiter(labels, object, len(labels))


def read_labels(labels: Any, argument: str = "labels") -> np.ndarray:
    """Check a user's list of labels, and keep its order."""
    if isinstance(labels, str | bytes | set | frozenset) or not isinstance(labels, Iterable):
        raise TypeError(f"{argument} must be a sequence in the order you want, not {labels!r}.")
    if isinstance(labels, Sized) and len(labels) > MAX_LABELS:
        raise too_many_labels(argument)
    if isinstance(labels, range):
        return np.arange(labels.start, labels.stop, labels.step)
    if isinstance(labels, np.ndarray) and labels.dtype.kind == "i" and labels.ndim == 1:
        array = labels.astype(np.int64)
        ordered = np.sort(array)
        repeated = ordered[1:][ordered[1:] == ordered[:-1]].tolist()
    else:
        values = labels.to_pylist() if hasattr(labels, "to_pylist") else list(labels)
        if not set(map(type, values)) <= {int, str}:
            values = list(map(canonical, values))
            if any(v is None or (hasattr(v, "__len__") and not isinstance(v, str)) for v in values):
                raise ValueError(f"{argument} must be a flat sequence with no missing values.")
        array = label_array(values)
        repeated = [Counter(values).most_common(1)[0][0]] if len(set(values)) < len(values) else []
    if repeated:
        raise ValueError(f"{argument} lists {repeated[0]!r} twice; list each value once.")
    return array


def positions(wanted: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Return where each wanted label stands among others, or -1."""
    if wanted.dtype.kind in "bi" and among.dtype.kind in "bi" and among.size > 64:
        order = np.argsort(among, kind="stable")
        found = order[np.searchsorted(among[order], wanted).clip(max=among.size - 1)]
        return np.where(among[found] == wanted, found, -1)
    index = {label: place for place, label in enumerate(among.tolist())}
    return np.array([index.get(label, -1) for label in wanted.tolist()], np.int64)


def same_labels(first: np.ndarray, second: np.ndarray) -> bool:
    return first is second or (first.shape == second.shape and bool((first == second).all()))


def join(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Concatenate arrays of labels without NumPy's lossy promotions."""
    filled = [array for array in arrays if array.size] or [arrays[0]]
    if all(array.dtype.kind in "bi" for array in filled):
        return np.concatenate(filled)
    return label_array([canonical(label) for array in filled for label in array.tolist()])


def sorted_distinct(labels: np.ndarray, argument: str, last: Any = None) -> np.ndarray:
    """Sort labels of one kind. ``last``, the ignored label, may be of another."""
    if labels.dtype != object:
        if (labels[1:] > labels[:-1]).all():
            return labels
        ordered = np.sort(labels)
        return ordered[run_starts(ordered)]
    distinct = dict.fromkeys(labels.tolist())
    if set(map(type, distinct)) == {str}:
        return label_array(sorted(distinct))
    examples = {kind_of(label): label for label in distinct if label != last}
    if len(examples) > 1:
        found = " and ".join(f"{kind} ({label!r})" for kind, label in examples.items())
        raise TypeError(f"{argument} mixes {found}; convert all labels to one type.")
    try:
        in_order = sorted(distinct, key=lambda label: (kind_of(label) not in examples, label))
    except TypeError:
        in_order = sorted(distinct, key=repr)
    return label_array(in_order)


@dataclass(frozen=True, slots=True, eq=False)
class Classes:
    """The labels of a table's class axis, and what the user said of their order."""

    labels: np.ndarray
    orders: tuple[np.ndarray, ...] = ()  # each declared order, kept apart so that sums associate
    ordinal: bool = False  # an ordered categorical or an Enum declared one
    ignored: Any = None

    @staticmethod
    def arrange(
        occurring: np.ndarray,
        orders: Sequence[np.ndarray] = (),
        ordinal: bool = False,
        ignored: Any = None,
    ) -> "Classes":
        """Put declared labels first, in their order, and the others after them, sorted."""
        argument = "y_true with y_pred"
        if not orders:
            return Classes(sorted_distinct(occurring, argument, ignored), (), ordinal, ignored)
        distinct: list[np.ndarray] = []
        for order in orders:
            if not any(same_labels(order, other) for other in distinct):
                distinct.append(order)
        labels = distinct[0] if len(distinct) == 1 else _merge_orders(distinct)
        others = occurring[positions(occurring, labels) < 0]
        if others.size:
            labels = join([labels, sorted_distinct(others, argument, ignored)])
        if labels.dtype == object and len(set(map(type, labels.tolist()))) > 1:
            sorted_distinct(labels, argument, ignored)  # refuses labels of mixed kinds
        return Classes(labels, tuple(distinct), ordinal, ignored)

    def __or__(self, other: "Classes") -> "Classes":
        if None not in (self.ignored, other.ignored) and self.ignored != other.ignored:
            raise ValueError(
                f"One table was counted with ignore={self.ignored!r} and the other with "
                f"ignore={other.ignored!r}; count both with the same value."
            )
        return Classes.arrange(
            join([self.labels, other.labels]),
            self.orders + other.orders,
            self.ordinal or other.ordinal,
            other.ignored if self.ignored is None else self.ignored,
        )

    def find(self, label: Any) -> int:
        """Return the position of one canonical label, or -1."""
        if label is None:
            return -1
        return int(positions(label_array([label]), self.labels)[0])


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
