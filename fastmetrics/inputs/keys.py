"""Put columns in one space of keys, in which equal labels have equal numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from fastmetrics.backends import as_doubles
from fastmetrics.backends.protocol import IRREGULAR, MISSING
from fastmetrics.inputs.column import Column
from fastmetrics.inputs.origin import working_on
from fastmetrics.labels.spelling import marks_missing
from fastmetrics.labels.values import as_typed, canonical, kind_of, label_array
from fastmetrics.runtime.arrays import Array, on_gpu, rounded_to, to_host, widen_bfloat
from fastmetrics.runtime.hints import Label
from fastmetrics.runtime.limits import MAX_LABELS, too_many_labels

MAY_BE_SCORES = "If the numbers are scores, pass them through fm.from_scores, with labels=."
NAME_THE_SCORES = (
    "Name the classes of the scores, as in fm.from_scores(..., labels=model.classes_)."
)


@dataclass(slots=True)
class KeySpace:
    """Keys are the labels themselves, or else positions in a vocabulary."""

    vocabulary: np.ndarray | None = None
    declared: np.ndarray | None = None  # as keys
    ignored: int | None = None  # as a key
    any_boolean: bool = False
    all_boolean: bool = False
    missing_marks: tuple[str, ...] = ()  # the text that was read as a missing value

    def labels(self, keys: np.ndarray) -> np.ndarray:
        if self.vocabulary is None:
            return keys.astype(bool) if self.all_boolean and not (keys >> 1).any() else keys
        labels = self.vocabulary[keys]
        return label_array(labels.tolist()) if labels.dtype.kind in "Of" else labels


def _is_key(label: Label) -> bool:
    return isinstance(label, int) and abs(label) < -IRREGULAR


def numbers_are_keys(
    columns: Sequence[Column], declared: np.ndarray | None, ignored: Label
) -> bool:
    """Whether every label that is named is a whole int64, so that plain numbers need no coding."""
    if all(column.dictionary is not None for column in columns):
        return False
    _check_kinds([_canonical(column) for column in columns], declared, ignored)
    if declared is not None and (declared.dtype.kind not in "bi" or (declared <= IRREGULAR).any()):
        return False
    entries = chain([ignored], *(column.dictionary or () for column in columns))
    return all(label is None or _is_key(label) for label in map(canonical, entries))


def unify(
    columns: Sequence[Column],
    declared: np.ndarray | None = None,
    ignored: Label = None,
    *,
    are_classes: bool = False,
) -> tuple[list[np.ndarray | None], KeySpace]:
    """Return the key of each entry of each column's dictionary, and what the keys mean.

    Unless `numbers_are_keys`, every column must have a dictionary. A column whose values are their
    own keys gets None. Among classes, text such as "NA" is missing unless it was declared.
    """
    columns = [_canonical(column) for column in columns]
    marks = _missing_marks(columns, declared, ignored) if are_classes else ()
    columns = [_without(column, marks) for column in columns]
    booleans = [column.boolean for column in columns]
    space = KeySpace(None, None, None, any(booleans), all(booleans), marks)
    if any(column.dictionary is None for column in columns):
        space.declared = None if declared is None else declared.astype(np.int64, copy=False)
        space.ignored = ignored if ignored is None else int(ignored)  # type: ignore[call-overload]
        return [_lookup(column, column.dictionary) for column in columns], space

    _check_kinds(columns, declared, ignored)
    index: dict[Label, int] = {}
    if declared is not None:
        index = {label: key for key, label in enumerate(declared.tolist())}
        space.declared = np.arange(declared.size)
    lookups = []
    for column in columns:
        keys = [
            None if label is None else index.setdefault(label, len(index))
            for label in column.dictionary or ()
        ]
        lookups.append(_lookup(column, keys))
    if ignored is not None:
        space.ignored = index.setdefault(ignored, len(index))
    space.vocabulary = label_array(list(index))
    return lookups, space


def _lookup(column: Column, keys: Sequence[int | None] | None) -> np.ndarray | None:
    if keys is None or (not column.has_null_codes and keys == list(range(len(keys)))):
        return None
    return np.array([MISSING if key is None else key for key in (*keys, None)], np.int64)


def as_numbers(column: Column) -> Array:
    """Return a column of weights or scores as a numeric array."""
    if column.dictionary is None:
        return column.values
    # Unlike a label, a narrow float keeps its exact value here.
    numbers = [x.item() if isinstance(x, np.floating) else canonical(x) for x in column.dictionary]
    for number in numbers:
        if not isinstance(number, int | float | None):
            raise TypeError(f"{column.argument} must hold numbers, not {number!r}.")
    return np.array([*numbers, None], np.float64)[column.values]


def numbers_on_host(column: Column) -> np.ndarray:
    with working_on(column.origin):
        return to_host(widen_bfloat(as_numbers(column)))


def _canonical(column: Column) -> Column:
    if column.dictionary is None:
        return column
    if len(column.dictionary) > MAX_LABELS:
        raise too_many_labels(column.argument)
    if set(map(type, column.dictionary)) == {str}:
        return column
    labels = [canonical(label) for label in column.dictionary]
    boolean = set(map(type, labels)) - {type(None)} == {bool}
    return replace(column, dictionary=labels, boolean=boolean or column.boolean)


def _missing_marks(
    columns: Sequence[Column], declared: np.ndarray | None, ignored: Label
) -> tuple[str, ...]:
    labels = dict.fromkeys(chain.from_iterable(column.dictionary or () for column in columns))
    marks = [label for label in labels if type(label) is str and marks_missing(label)]
    if not marks:
        return ()
    orders = [order for column in columns for order in column.orders]
    classes = {ignored, *(chain.from_iterable(orders) if declared is None else declared.tolist())}
    return tuple(mark for mark in marks if mark not in classes)


def _without(column: Column, marks: tuple[str, ...]) -> Column:
    if column.dictionary is None or not marks:
        return column
    return replace(column, dictionary=[None if x in marks else x for x in column.dictionary])


def _check_kinds(columns: Sequence[Column], declared: np.ndarray | None, ignored: Label) -> None:
    """Refuse text against numbers early, while the argument that holds each is known."""
    if not isinstance(ignored, str) and all(column.dictionary is None for column in columns):
        return
    marks, examples = _missing_marks(columns, declared, ignored), {}
    for column in columns:
        labels = _without(column, marks).dictionary
        if labels is None:
            first = column.values[(slice(1),) * column.values.ndim].ravel()
            is_number = on_gpu(first) or column.decision
            labels = [0] if is_number else [canonical(value) for value in first.tolist()]
        label = next((x for x in labels if x is not None and x != ignored), None)
        if label is not None and column.values.size:
            examples[kind_of(label)] = column.argument
    if isinstance(ignored, str) and list(examples) == ["numbers"]:
        examples["text"] = f"ignore={ignored!r}"
    if len(examples) > 1:
        found = " but ".join(f"{argument} holds {kind}" for kind, argument in examples.items())
        if any(column.decision for column in columns):
            raise TypeError(f"{found}. {NAME_THE_SCORES}")
        advice = f" {MAY_BE_SCORES}" if any(c.values.dtype.kind in "fV" for c in columns) else ""
        raise TypeError(f"{found}; convert them to one type.{advice}")


def with_dictionary(column: Column, named: Sequence[Label]) -> Column:
    """Code a column of numbers. ``named`` are the labels that the user typed."""
    if column.dictionary is not None:
        return column
    if column.decision:
        return replace(column, dictionary=list(range(column.decision.classes)))
    with working_on(column.origin):
        values = as_doubles(column.values) if column.values.dtype.kind in "fV" else column.values
        distinct = np.unique(values)
        if distinct.size > MAX_LABELS:
            raise too_many_labels(column.argument)
        codes = np.searchsorted(distinct, values.ravel()).reshape(values.shape)
        numbers = to_host(distinct).tolist()
    # A narrow float stands for the named label that rounds to it, or else for its shortest decimal.
    fractions = [label for label in named if isinstance(label, float) and not label.is_integer()]
    rounded = rounded_to(np.array(fractions), column.dtype_name).tolist()
    typed: dict[Label, Label] = dict(zip(rounded, fractions, strict=True))
    typed |= {label: label for label in named}
    labels = [
        typed.get(number) or as_typed(canonical(number), column.dtype_name) for number in numbers
    ]
    return replace(column, values=codes, dictionary=labels)
