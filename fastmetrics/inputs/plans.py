"""All that can be worked out before the rows are read, kept for the next call of the same kind."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from struct import Struct
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends import backend_on
from fastmetrics.backends.protocol import FIELDS, Backend, Counter, Decoder
from fastmetrics.counts.raw import Placing
from fastmetrics.inputs.column import Column
from fastmetrics.inputs.keys import KeySpace, numbers_are_keys, unify, with_dictionary
from fastmetrics.inputs.origin import Origin, common_origin
from fastmetrics.labels.classes import Classes
from fastmetrics.labels.values import (
    canonical,
    join,
    label_array,
    read_labels,
    same_labels,
    sorted_distinct,
)
from fastmetrics.runtime.arrays import Shape
from fastmetrics.runtime.hints import Label
from fastmetrics.runtime.memo import Memo

# Among these types, equal values are the same label. That is not so for 1 and True.
_PLAIN_TYPES = frozenset({int, str, type(None)})
_LONGEST_REMEMBERED = 1 << 12  # dictionary or list of labels


class Declaration(NamedTuple):
    """The only labels that the truth may hold."""

    labels: np.ndarray
    is_order: bool  # they are listed in the order of the classes
    by_scores: bool  # they are those that some scores choose among
    key: Hashable  # for plans


def declare(labels: np.ndarray, is_order: bool = True, by_scores: bool = False) -> Declaration:
    return Declaration(labels, is_order, by_scores, (labels_key(labels), is_order, by_scores))


@dataclass(slots=True)
class Naming:
    """The labels of the codes that occurred in one count."""

    classes: Classes
    groups: list[np.ndarray]  # of each grouping
    placing: Placing


class Widened(NamedTuple):
    """A counter that the last rows needed, and so is tried first on the next."""

    counter: Counter
    # The upper half of each widened encoding, among all codes. If one goes unused, it is too wide.
    upper_halves: list[tuple[int, int]]


@dataclass(slots=True, eq=False)
class Plan:
    """How to read a call's columns: any groupings, the truth, the predictions, and any weights."""

    arguments: list[str]
    truth: int  # its position among the columns
    predictions: range
    spaces: list[KeySpace]  # of each grouping, and then of the classes
    decoders: tuple[Decoder, ...]
    # For each prediction in turn, the position and the decoder of every column in its runs.
    run_columns: list[tuple[int, int]]
    declaration: Declaration | None
    orders: tuple[np.ndarray, ...]
    ordinal: bool
    ignored: Label
    omit: bool
    origin: Origin | None
    backend: Backend
    # Some library may reuse a column's memory without regard to the stream that kernels run on.
    borrows: bool
    counters: Memo[Counter] = field(default_factory=Memo)
    widened: Memo[Widened] = field(default_factory=Memo)
    namings: Memo[Naming] = field(default_factory=Memo)
    gpu: int | None = field(init=False)
    # The shape of each prediction's first run, and a quick way to fill it in.
    first_runs_shape: Shape = field(init=False)
    pack_fields: Callable[..., bytes] = field(init=False)

    def __post_init__(self) -> None:
        entries, predictions = len(self.run_columns), len(self.predictions)
        self.first_runs_shape = predictions, entries // predictions, FIELDS
        self.pack_fields = Struct(f"{entries * FIELDS}q").pack
        self.gpu = None if self.origin is None else self.origin.gpu


_PLANS: Memo[Plan] = Memo()


def plan_for(columns: list[Column], labels: object, ignore: object, omit: bool) -> Plan:
    """Return the plan for these columns. Numbers that cannot be keys are coded in place."""
    formats: list[Hashable] = [
        omit,
        ignore if type(ignore) in _PLAIN_TYPES else object(),
        None if labels is None else labels_key(labels),
    ]
    for column in columns:
        stored = column.decision or column.values.dtype
        formats += column.argument, stored, column.boolean, column.origin
        if column.dictionary is not None:
            orders = tuple(map(labels_key, column.orders))
            formats += labels_key(column.dictionary), column.has_null_codes, orders
    key = tuple(formats)
    return _PLANS.get(key) or _new_plan(key, columns, labels, ignore, omit)


def labels_key(labels: object) -> Hashable:
    """Return a key that only the same labels share; if there is no quick one, a unique one."""
    if type(labels) is range:
        return labels
    if type(labels) is Declaration:
        return labels.key
    if type(labels) is np.ndarray and labels.size <= _LONGEST_REMEMBERED:
        if labels.dtype.kind in "biufU":
            return labels.dtype, labels.shape, labels.tobytes()
        labels = labels.tolist()
    is_short = isinstance(labels, list | tuple) and len(labels) <= _LONGEST_REMEMBERED
    return tuple(labels) if is_short and _PLAIN_TYPES.issuperset(map(type, labels)) else object()  # type: ignore[arg-type, call-overload]


def _new_plan(
    key: Hashable, columns: list[Column], labels: object, ignore: object, omit: bool
) -> Plan:
    ignored = None if ignore is None else read_ignore(ignore)
    arguments = [column.argument for column in columns]
    truth = arguments.index("y_true")
    end = len(columns) - ("sample_weight" in arguments)
    labelled = columns[truth:end]
    declaration = declaration_of(labels, labelled)
    declared = None if declaration is None else declaration.labels
    if any(column.dictionary is None for column in labelled) and not numbers_are_keys(
        labelled, declared, ignored
    ):
        columns[truth:end] = coded(labelled, declared, ignored)
        return plan_for(columns, declaration, ignored, omit)

    unified = [unify([column]) for column in columns[:truth]]
    unified.append(unify(labelled, declared, ignored, are_classes=True))
    lookups = [lookup for own, _ in unified for lookup in own]
    decoders, numbers = _distinct_decoders(columns[:end], lookups)
    shared = list(enumerate(numbers[: truth + 1]))
    weights = []
    if "sample_weight" in arguments:
        weights.append((end, len(decoders)))
        decoders.append(Decoder(columns[end].values.dtype, for_weights=True))
    predictions = range(truth + 1, end)
    run_columns = [
        entry for own in predictions for entry in (*shared, (own, numbers[own]), *weights)
    ]

    ordered = [column for column in labelled if column.orders]
    if declaration is None or not declaration.is_order:
        orders = tuple(read_order(o, column.argument) for column in ordered for o in column.orders)
    else:
        orders = (declaration.labels,)
    origin = common_origin(column.origin for column in columns)
    backend = backend_on(None if origin is None else origin.gpu)
    on_gpu = {c.origin.library for c in columns if c.origin and c.origin.gpu is not None}
    borrows = len(on_gpu) > 1 or "jax" in on_gpu
    spaces = [space for _, space in unified]
    plan = Plan(
        arguments, truth, predictions, spaces, tuple(decoders), run_columns, declaration, orders,
        bool(ordered), ignored, omit, origin, backend, borrows,
    )  # fmt: skip
    size = sum(len(column.dictionary or ()) + 1 for column in columns)
    size += sum(order.size // (1 if order.dtype == object else 8) for order in orders)
    return _PLANS.keep(key, plan, size)


def declaration_of(labels: object, columns: Sequence[Column]) -> Declaration | None:
    if labels is not None:
        return labels if type(labels) is Declaration else declare(read_labels(labels))
    scored = [(column.dictionary, column.decision) for column in columns if column.decision]
    if not scored:
        return None
    first, *others = (
        np.arange(decision.classes) if names is None else label_array(names)
        for names, decision in scored
    )
    if not all(same_labels(first, other) for other in others):
        return declare(sorted_distinct(join([first, *others]), "The scores' labels="), False, True)
    # A model lists its classes alphabetically, and that is no scale for an ordinal metric.
    is_alphabetical = first.dtype == object and same_labels(first, sorted_distinct(first, "labels"))
    is_cut = any(decision.cuts is not None for _, decision in scored)
    is_order = (is_cut or not is_alphabetical) and not any(column.orders for column in columns)
    return declare(first, is_order, True)


def coded(columns: Sequence[Column], declared: np.ndarray | None, ignored: Label) -> list[Column]:
    """Give every column a dictionary, for labels that are not all whole int64 values."""
    named = [*(() if declared is None else declared.tolist()), ignored]
    return [with_dictionary(column, named) for column in columns]


def _distinct_decoders(
    columns: Sequence[Column], lookups: Sequence[np.ndarray | None]
) -> tuple[list[Decoder], list[int]]:
    """Return each different decoder once, and which of them each column has."""
    decoders: list[Decoder] = []
    known: dict[Hashable, int] = {}
    numbers = []
    for column, lookup in zip(columns, lookups, strict=True):
        decision = column.decision
        dtype = column.values.dtype if decision is None else decision.dtype
        key = dtype, decision, lookup is None or lookup.tobytes()
        numbers.append(known.setdefault(key, len(known)))
        if len(known) > len(decoders):
            decoders.append(Decoder(dtype, lookup, decision=decision))
    return decoders, numbers


def read_order(categories: list[Any], argument: str) -> np.ndarray:
    return read_labels([label for label in categories if canonical(label) is not None], argument)


def read_ignore(ignore: object) -> Label:
    label = canonical(ignore)
    if label is None:
        raise ValueError(f'ignore={ignore!r} is a missing value; use nan_policy="omit" for those.')
    if hasattr(label, "__len__") and not isinstance(label, str):
        raise TypeError(f"ignore takes one label, not {ignore!r}.")
    return label
