"""Read pandas, Polars and Arrow columns, keeping their codes where they have them."""

import sys
from itertools import islice
from typing import Any

import numpy as np

from fastmetrics.inputs.column import Column, with_missing
from fastmetrics.inputs.sequences import read_flat_list, read_numpy

_SMALL_POOL = 1000


def read_pandas(data: Any, argument: str) -> Column:
    if isinstance(data.dtype, np.dtype):
        return read_numpy(np.asarray(getattr(data, "values", data)), argument)
    values = getattr(data, "array", data)
    if values.dtype.name == "category":
        codes = values.codes
        has_nulls = bool(codes.size and codes.min() < 0)
        return Column(codes, argument, values.categories.tolist(), has_nulls, bool(values.ordered))
    if getattr(values.dtype, "storage", None) == "pyarrow":
        return read_arrow(values.__arrow_array__(), argument)
    numeric = getattr(values.dtype, "numpy_dtype", None)
    if numeric is not None and numeric.kind in "biuf":
        filled = values.to_numpy(numeric, na_value=numeric.type(0))
        return with_missing(read_numpy(filled, argument), values.isna())
    return read_numpy(np.asarray(values), argument)


def read_polars(data: Any, argument: str) -> Column:
    polars = sys.modules["polars"]
    if data.dtype == polars.String:
        data = data.cast(polars.Categorical(polars.Categories.random()))
    dtype, has_nulls = data.dtype, data.null_count() > 0
    ordered = isinstance(dtype, polars.Enum)
    if ordered or isinstance(dtype, polars.Categorical):
        pool = list(dtype.categories if ordered else islice(dtype.categories, _SMALL_POOL + 1))
        if not ordered and len(pool) > _SMALL_POOL:  # it may be shared with unrelated columns
            pool = data.unique().drop_nulls().to_list()
            data = data.cast(polars.Enum(pool))
        codes = data.to_physical()
        codes = codes.cast(polars.Int32).fill_null(-1) if has_nulls else codes
        return Column(codes.to_numpy(), argument, pool, has_nulls, ordered)
    if (
        dtype == polars.Boolean
        or dtype.is_float()
        or (dtype.is_integer() and "128" not in str(dtype))
    ):
        if not has_nulls:
            return read_numpy(data.to_numpy(), argument)
        filled = read_numpy(data.fill_null(strategy="zero").to_numpy(), argument)
        return with_missing(filled, data.is_null().to_numpy())
    return read_flat_list(data.to_list(), argument)


def read_arrow(data: Any, argument: str) -> Column:
    arrow = sys.modules["pyarrow"]
    kinds = arrow.types
    if kinds.is_string_view(data.type):
        data = data.cast(arrow.large_string())
    if kinds.is_string(data.type) or kinds.is_large_string(data.type):
        data = data.dictionary_encode()
    if isinstance(data, arrow.ChunkedArray):
        if not data.num_chunks:
            return read_flat_list([], argument)
        data = data.chunk(0) if data.num_chunks == 1 else data.combine_chunks()
    has_nulls = data.null_count > 0
    if kinds.is_dictionary(data.type):
        codes = data.indices.cast(arrow.int32()).fill_null(-1) if has_nulls else data.indices
        labels = data.dictionary.to_pylist()
        return Column(codes.to_numpy(), argument, labels, has_nulls, bool(data.type.ordered))
    if kinds.is_boolean(data.type) or kinds.is_integer(data.type) or kinds.is_floating(data.type):
        if not has_nulls or kinds.is_floating(data.type):
            return read_numpy(data.to_numpy(zero_copy_only=False), argument)
        filled = data.fill_null(arrow.scalar(0).cast(data.type)).to_numpy(zero_copy_only=False)
        missing = data.is_null().to_numpy(zero_copy_only=False)
        return with_missing(read_numpy(filled, argument), missing)
    return read_flat_list(data.to_pylist(), argument)
