"""Read Python sequences and NumPy arrays."""

import array
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial, reduce
from operator import iadd
from typing import Any

import numpy as np

from fastmetrics.inputs import text
from fastmetrics.inputs.column import Column, with_missing
from fastmetrics.labels.classes import FLATTEN_ADVICE


def _coded(numbered: tuple[np.ndarray, list[Any]], argument: str) -> Column:
    return Column(numbered[0], argument, numbered[1])


def read_numpy(data: np.ndarray, argument: str) -> Column:
    data = np.asarray(data)
    kind = data.dtype.kind
    if kind == "b":
        return Column(data, argument, boolean=True)
    if kind in "iuf":
        return Column(_narrowed(data, argument) if data.itemsize > 8 else data, argument)
    if data.dtype.name == "bfloat16":
        return Column(data.view("V2"), argument)
    flat = data.reshape(-1)
    if kind in "USMm":
        column = _coded(text.in_parts(partial(_number_fixed, flat, argument), flat.size), argument)
    elif kind == "O" and (numbered := text.number_shared_objects(flat)):
        column = _coded(numbered, argument)
    elif kind in "OT":
        column = read_flat_list(flat.tolist(), argument)
    else:
        raise TypeError(f"{argument} has dtype {data.dtype}; pass numbers, booleans or text.")
    return column.reshaped(data.shape)


def _number_fixed(values: np.ndarray, argument: str, part: slice) -> text.Numbered:
    codes, first_rows = text.number_fixed_width(values[part], argument)
    distinct = values[part][first_rows]
    return codes, list(distinct) if values.dtype.kind in "mM" else distinct.tolist()


def _narrowed(long_doubles: np.ndarray, argument: str) -> np.ndarray:
    doubles = long_doubles.astype(np.float64)
    if np.unique(doubles).size < np.unique(long_doubles).size:
        raise too_close_for_floats(argument)
    return doubles


def too_close_for_floats(argument: str) -> ValueError:
    return ValueError(
        f"{argument} holds numbers that float64 cannot tell apart. Subtract the smallest from "
        "them all, or replace them by their ranks."
    )


def read_masked(data: Any, argument: str) -> Column:
    return with_missing(read_numpy(data.data, argument), np.ma.getmaskarray(data))


def is_nested(data: Sequence[Any]) -> bool:
    first = data[0] if len(data) else ""
    has_rows = hasattr(first, "__len__") and getattr(first, "ndim", 1) > 0
    return has_rows and not isinstance(first, str | bytes)


def read_list(data: Sequence[Any], argument: str) -> Column:
    shape = [len(data)]
    while is_nested(data):
        are_lists = set(map(type, data)) <= {list, tuple}
        if not (are_lists or all(is_nested([row]) for row in data)) or len(set(map(len, data))) > 1:
            raise ValueError(
                f"The rows of {argument} differ in length. {FLATTEN_ADVICE} If each is a model, "
                "they need the same length."
            )
        if all(type(row) is np.ndarray and row.dtype == data[0].dtype for row in data):
            return read_numpy(np.stack(data).reshape(*shape, *data[0].shape), argument)
        shape.append(len(data[0]))
        data = reduce(iadd, data if are_lists else map(list, map(_items, data)), [])
    column = read_flat_list(data, argument)
    return column if len(shape) == 1 else column.reshaped(tuple(shape))


def _items(row: Any) -> Iterable[Any]:
    if isinstance(row, np.ndarray) and row.dtype.kind in "mM":
        return row  # tolist would make integers of nanoseconds
    return row.tolist() if hasattr(row, "tolist") else row


def read_flat_list(data: Sequence[Any], argument: str) -> Column:
    # Unlike np.asarray, these refuse text and None instead of converting everything else.
    first = data[0] if len(data) else 0
    if isinstance(first, int | np.integer) and not isinstance(first, bool):
        with suppress(TypeError, ValueError):
            return Column(np.frombuffer(bytearray(data), np.uint8), argument)
        with suppress(TypeError, OverflowError):
            return Column(np.frombuffer(array.array("q", data), np.int64), argument)
    if isinstance(first, bool):
        with suppress(TypeError, ValueError):
            flags = np.frombuffer(bytearray(data), np.uint8)
            boolean = bool(flags.max() <= 1)
            return Column(flags.view(bool) if boolean else flags, argument, boolean=boolean)
    elif isinstance(first, int | float):
        with suppress(TypeError, OverflowError):
            numbers = np.frombuffer(array.array("d", data))
            if not (abs(numbers) >= 2**53).any():
                return Column(numbers, argument)
    return _coded(text.number_objects(data, argument), argument)


def read_other(data: Any, argument: str) -> Column:
    if isinstance(data, range):
        return Column(np.arange(data.start, data.stop, data.step), argument)
    if hasattr(data, "tocsr"):
        raise TypeError(f"{argument} is a sparse matrix, which needs multilabel=True.")
    if hasattr(data, "__array__") or isinstance(data, array.array | memoryview):
        return read_numpy(np.asarray(data), argument)
    if isinstance(data, Iterable) and not isinstance(data, str | bytes | set | frozenset | Mapping):
        return read_list(list(data), argument)
    raise TypeError(f"{argument} must be a list, an array or a column, not {type(data).__name__}.")
