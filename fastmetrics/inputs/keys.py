"""Put columns in one space of keys, in which equal labels have equal numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from typing import Any

import numba
import numpy as np

from fastmetrics.backends.protocol import IRREGULAR
from fastmetrics.inputs.column import Column
from fastmetrics.labels.spelling import marks_missing
from fastmetrics.labels.values import as_typed, canonical, kind_of, label_array
from fastmetrics.runtime.arrays import Array, namespace, on_gpu, rounded_to, to_host, widen_bfloat
from fastmetrics.runtime.jit import Kernel, compile_kernel, reads, writes
from fastmetrics.runtime.limits import MAX_LABELS, too_many_labels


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


def _is_key(label: Any, bound: int = -IRREGULAR) -> bool:
    return isinstance(label, int) and abs(label) < bound


def unify(
    columns: Sequence[Column],
    declared: np.ndarray | None = None,
    ignored: Any = None,
    *,
    by_vocabulary: bool = False,
    are_classes: bool = False,
) -> tuple[list[Array], KeySpace]:
    """Return each column's keys, and their meaning.

    Plain numbers pass through untouched, unless ``by_vocabulary`` says that some of them are
    not whole int64 values. Among classes, text such as "NA" is missing unless it was declared.
    """
    columns = [_canonical(column) for column in columns]
    marks = _missing_marks(columns, declared, ignored) if are_classes else ()
    if marks:
        columns = [_without(column, marks) for column in columns]
    coded = [column for column in columns if column.dictionary is not None]
    booleans = [column.boolean for column in columns]
    space = KeySpace(None, None, None, any(booleans), all(booleans), marks)
    if coded or isinstance(ignored, str):
        _check_kinds(columns, ignored)
    whole = (declared is None or declared.dtype.kind in "bi") and (
        ignored is None or _is_key(ignored)
    )
    entries = (label for column in coded for label in column.dictionary or () if label is not None)
    if (
        whole
        and not by_vocabulary
        and len(coded) < len(columns)
        and all(_is_key(label, 2**53) for label in entries)
        and (declared is None or not declared.size or declared.min() > IRREGULAR)
    ):
        space.declared = None if declared is None else declared.astype(np.int64, copy=False)
        space.ignored = None if ignored is None else int(ignored)
        return [
            c.values if c.dictionary is None else _recode(c, c.dictionary) for c in columns
        ], space

    index: dict[Any, int] = {}
    if declared is not None:
        index = {label: key for key, label in enumerate(declared.tolist())}
        space.declared = np.arange(declared.size)
    arrays = []
    named = [*index, ignored]
    for column in (_with_dictionary(column, named) for column in columns):
        keys = [
            None if label is None else index.setdefault(label, len(index))
            for label in column.dictionary or ()
        ]
        arrays.append(_recode(column, keys))
    if ignored is not None:
        space.ignored = index.setdefault(ignored, len(index))
    space.vocabulary = label_array(list(index))
    return arrays, space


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
    columns: Sequence[Column], declared: np.ndarray | None, ignored: Any
) -> tuple[str, ...]:
    labels = dict.fromkeys(chain.from_iterable(column.dictionary or () for column in columns))
    marks = [label for label in labels if type(label) is str and marks_missing(label)]
    if not marks:
        return ()
    orders = [order for column in columns for order in column.orders]
    classes = {ignored, *(chain.from_iterable(orders) if declared is None else declared.tolist())}
    return tuple(mark for mark in marks if mark not in classes)


def _without(column: Column, marks: tuple[str, ...]) -> Column:
    if column.dictionary is None:
        return column
    return replace(column, dictionary=[None if x in marks else x for x in column.dictionary])


def _check_kinds(columns: Sequence[Column], ignored: Any) -> None:
    """Refuse text against numbers early, while the argument that holds each is known."""
    examples = {}
    for column in columns:
        labels = column.dictionary
        if labels is None:
            first = column.values[(slice(1),) * column.values.ndim].ravel()
            labels = [0] if on_gpu(first) else [canonical(value) for value in first.tolist()]
        label = next((x for x in labels if x is not None and x != ignored), None)
        if label is not None and column.values.size:
            examples[kind_of(label)] = column.argument
    if isinstance(ignored, str) and list(examples) == ["numbers"]:
        examples["text"] = f"ignore={ignored!r}"
    if len(examples) > 1:
        found = " but ".join(f"{argument} holds {kind}" for kind, argument in examples.items())
        raise TypeError(f"{found}; convert them to one type.")


def _with_dictionary(column: Column, named: Sequence[Any]) -> Column:
    """Code a column of numbers. ``named`` are the labels that the user typed."""
    if column.dictionary is not None:
        return column
    values = widen_bfloat(column.values)
    distinct = np.unique(values)
    if distinct.size > MAX_LABELS:
        raise too_many_labels(column.argument)
    codes = np.searchsorted(distinct, values.ravel()).reshape(values.shape)
    # A narrow float stands for the named label that rounds to it, or else for its shortest decimal.
    fractions = [label for label in named if isinstance(label, float) and not label.is_integer()]
    typed = dict(zip(rounded_to(np.array(fractions), column.dtype_name), fractions, strict=True))
    typed |= {label: label for label in named}
    labels = [
        typed.get(number) or as_typed(canonical(number), column.dtype_name)
        for number in to_host(distinct).tolist()
    ]
    return replace(column, values=codes, dictionary=labels)


def _recode(column: Column, keys: Sequence[int | None]) -> Array:
    """Replace each code by its key; where some are missing, as floats with NaN."""
    codes = column.values
    if column.has_null_codes or None in keys:
        table = np.array([*keys, None], np.float64)
    elif keys == list(range(len(keys))):
        return codes
    else:
        table = np.array(keys, np.int64)
        table = table.astype(np.uint8) if 0 <= table.min() <= table.max() < 256 else table
    if on_gpu(codes) or codes.size < 1000:
        return namespace(codes).asarray(table)[codes]
    out = np.empty(codes.shape, table.dtype)
    _gather(codes.dtype, table.dtype)(codes.ravel(), table, out.reshape(-1))
    return out


@cache
def _gather(code_type: np.dtype, key_type: np.dtype) -> Kernel:
    """Compile ``table[codes]``, which NumPy would first widen to int64. -1 takes the last."""

    def gather(codes: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
        last = np.uint64(table.size - 1)
        for row in range(codes.size):
            out[row] = table[min(np.uint64(np.int64(codes[row])), last)]

    code, key = numba.from_dtype(code_type), numba.from_dtype(key_type)
    return compile_kernel(gather, (reads(code), reads(key), writes(key)), f"{code}_{key}")
