"""Read pandas, Polars and Arrow columns, keeping their codes where they have them."""

import datetime
import sys
from itertools import chain, islice
from typing import Any

import numpy as np

from fastmetrics.inputs.column import Column, with_missing
from fastmetrics.inputs.sequences import read_flat_list, read_numpy
from fastmetrics.inputs.text import (
    Numbered,
    in_parts,
    number_between,
    number_few_hashes,
    number_fixed_width,
)
from fastmetrics.labels.values import python_values

_SMALL_POOL = 1000
_NO_TIME = np.iinfo(np.int64).min  # stands for a null among ticks, as it does in NumPy


def read_pandas(data: Any, argument: str) -> Column:
    if isinstance(data.dtype, np.dtype):
        column = read_numpy(np.asarray(getattr(data, "values", data)), argument)
    else:
        column = _read_extension_array(getattr(data, "array", data), argument)
    column.index = getattr(data, "index", None)
    return column


def _read_extension_array(values: Any, argument: str) -> Column:
    if values.dtype.name == "category":
        codes, categories = values.codes, python_values(values.categories)
        has_nulls = bool(codes.size and codes.min() < 0)
        return Column(codes, argument, categories, has_nulls, (categories,) * bool(values.ordered))
    if getattr(values.dtype, "storage", None) == "pyarrow":
        return read_arrow(values.__arrow_array__(), argument)
    numeric = getattr(values.dtype, "numpy_dtype", None)
    if numeric is not None and numeric.kind in "biuf":
        filled = values.to_numpy(numeric, na_value=numeric.type(0))
        return with_missing(read_numpy(filled, argument), values.isna())
    if hasattr(values, "asi8"):  # zoned times and periods, as integers
        codes, first_rows = number_fixed_width(values.asi8, argument)
        return Column(codes, argument, list(values[first_rows]))
    return read_numpy(np.asarray(values), argument)


def read_polars(data: Any, argument: str) -> Column:
    polars = sys.modules["polars"]
    if data.dtype == polars.String:
        codes, labels = in_parts(lambda part: _number_polars_text(data[part]), len(data))
        return Column(codes, argument, labels)
    dtype, has_nulls = data.dtype, data.null_count() > 0
    ordered = isinstance(dtype, polars.Enum)
    if ordered or isinstance(dtype, polars.Categorical):
        pool = list(dtype.categories if ordered else islice(dtype.categories, _SMALL_POOL + 1))
        if not ordered and len(pool) > _SMALL_POOL:  # it may be shared with unrelated columns
            pool = data.unique().drop_nulls().to_list()
            data = data.cast(polars.Enum(pool))
        codes = data.to_physical()
        codes = codes.cast(polars.Int32).fill_null(-1) if has_nulls else codes
        return Column(codes.to_numpy(), argument, pool, has_nulls, (pool,) * ordered)
    if (
        dtype == polars.Boolean
        or dtype.is_float()
        or (dtype.is_integer() and "128" not in str(dtype))
    ):
        if not has_nulls:
            return read_numpy(data.to_numpy(), argument)
        filled = read_numpy(data.fill_null(strategy="zero").to_numpy(), argument)
        return with_missing(filled, data.is_null().to_numpy())
    if dtype.is_temporal():
        ticks = data.to_physical().cast(polars.Int64).fill_null(_NO_TIME).to_numpy()
        codes, first_rows = number_fixed_width(ticks, argument)
        unit = "ns" if dtype == polars.Time else getattr(dtype, "time_unit", "")
        times = data.gather(first_rows).to_list()
        return Column(codes, argument, _with_nanoseconds(times, ticks[first_rows], unit))
    return read_flat_list(data.to_list(), argument)


def _number_polars_text(data: Any) -> Numbered:
    """Polars hashes its strings ten times as fast as it encodes them."""
    if numbered := number_few_hashes(data.hash().to_numpy()):
        return numbered[0], data.gather(numbered[1]).to_list()
    polars, labels = sys.modules["polars"], data.unique().drop_nulls()
    codes = data.cast(polars.Enum(labels)).to_physical().cast(polars.Int32).fill_null(len(labels))
    return codes.to_numpy(), [*labels.to_list(), None]


def _number_arrow_text(data: Any, argument: str) -> Numbered:
    """Our own kernel takes half the time of Arrow's ``dictionary_encode``."""
    _, offsets, characters = data.buffers()
    edges = np.frombuffer(offsets, np.int64, len(data) + 1, 8 * data.offset)
    codes, first_rows = number_between(np.frombuffer(characters or b"", np.uint8), edges, argument)
    if not data.null_count:
        return codes, data.take(first_rows).to_pylist()
    is_null = data.is_null().to_numpy(zero_copy_only=False)
    return np.where(is_null, first_rows.size, codes), [*data.take(first_rows).to_pylist(), None]


def _with_nanoseconds(times: list[Any], ticks: np.ndarray, unit: str) -> list[Any]:
    """Give Python's times back the nanoseconds that they cannot hold."""
    for position in np.flatnonzero(ticks % 1000) if unit == "ns" else ():
        time, tick = times[position], int(ticks[position])
        if isinstance(time, datetime.time):
            raise ValueError(
                f"The time of day {time} has nanoseconds, which a label cannot hold; round the "
                "column to microseconds, or cast it to a duration."
            )
        if isinstance(time, datetime.timedelta):
            times[position] = np.timedelta64(tick, "ns")
        elif time is not None and time.tzinfo is None:
            times[position] = np.datetime64(tick, "ns")
        elif time is not None:
            from pandas import Timestamp  # no other type holds both a zone and nanoseconds

            times[position] = Timestamp(tick, tz=time.tzinfo)
    return times


def read_arrow(data: Any, argument: str) -> Column:
    arrow = sys.modules["pyarrow"]
    kinds = arrow.types
    is_text = kinds.is_string(data.type) or kinds.is_large_string(data.type)
    if len(data) and (is_text or kinds.is_string_view(data.type)):
        text = data.cast(arrow.large_string())
        if isinstance(text, arrow.ChunkedArray):
            text = text.chunk(0) if text.num_chunks == 1 else text.combine_chunks()
        codes, labels = in_parts(lambda part: _number_arrow_text(text[part], argument), len(text))
        return Column(codes, argument, labels)
    chunks = data.chunks if isinstance(data, arrow.ChunkedArray) else [data]
    if not chunks:
        return read_flat_list([], argument)
    if kinds.is_dictionary(data.type):
        return _read_dictionary_chunks(chunks, argument)
    data = chunks[0] if len(chunks) == 1 else data.combine_chunks()
    has_nulls = data.null_count > 0
    if kinds.is_temporal(data.type) and not kinds.is_interval(data.type):
        codes, first_rows = number_fixed_width(_arrow_ticks(data), argument)
        return Column(codes, argument, _arrow_labels(data.take(first_rows)))
    if kinds.is_boolean(data.type) or kinds.is_integer(data.type) or kinds.is_floating(data.type):
        if not has_nulls or kinds.is_floating(data.type):
            return read_numpy(data.to_numpy(zero_copy_only=False), argument)
        filled = data.fill_null(arrow.scalar(0).cast(data.type)).to_numpy(zero_copy_only=False)
        missing = data.is_null().to_numpy(zero_copy_only=False)
        return with_missing(read_numpy(filled, argument), missing)
    return read_flat_list(data.to_pylist(), argument)


def _arrow_ticks(times: Any) -> np.ndarray:
    ticks = times.view(f"int{times.type.bit_width}").cast("int64")
    return (ticks.fill_null(_NO_TIME) if ticks.null_count else ticks).to_numpy()


def _arrow_labels(values: Any) -> list[Any]:
    if getattr(values.type, "unit", None) != "ns":
        return python_values(values)
    arrow, ticks = sys.modules["pyarrow"], _arrow_ticks(values)
    missing = values.is_null().to_numpy(zero_copy_only=False)
    whole_microseconds = arrow.array(ticks - ticks % 1000, mask=missing).view(values.type)
    return _with_nanoseconds(whole_microseconds.to_pylist(), ticks, "ns")


def _read_dictionary_chunks(chunks: list[Any], argument: str) -> Column:
    """Join chunks whose dictionaries may differ.

    Arrow's own join loses the order of the categories, and fails on a null among them or on more
    of them than the chunks' index type can number.
    """
    dictionaries: list[Any] = []
    codes, offset = [], 0
    has_nulls = any(chunk.indices.null_count for chunk in chunks)
    for chunk in chunks:
        if not (dictionaries and chunk.dictionary.equals(dictionaries[-1])):
            offset += len(dictionaries[-1]) if dictionaries else 0
            dictionaries.append(chunk.dictionary)
        indices = chunk.indices
        if offset or has_nulls or indices.type == "uint64":
            codes.append(indices.cast("int64").fill_null(-1 - offset).to_numpy() + offset)
        else:
            codes.append(indices.to_numpy())
    categories = list(map(_arrow_labels, dictionaries))
    return Column(
        codes[0] if len(codes) == 1 else np.concatenate(codes),
        argument,
        list(chain.from_iterable(categories)),
        has_nulls,
        tuple(categories) if chunks[0].type.ordered else (),
    )
