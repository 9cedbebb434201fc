"""Pick the reader for a container."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np

from fastmetrics.inputs.column import Column
from fastmetrics.inputs.frames import read_arrow, read_pandas, read_polars
from fastmetrics.inputs.sequences import read_list, read_masked, read_numpy, read_other
from fastmetrics.inputs.tensors import read_cupy, read_jax, read_torch

_MANY_COLUMNS, _SHORT_COLUMN = 32, 1 << 14


class LazyInput(TypeError):
    """An input is a Dask collection, which is read one partition at a time or not at all."""


def read_column(data: Any, argument: str) -> Column:
    kind: type = type(data)
    return reader_for(kind)(data, argument)


def read_whole(data: Any, argument: str) -> Column:
    """Read an input that must fit in memory, even if it is a scalar or a Dask collection."""
    return read_column(np.asarray(data) if np.isscalar(data) or is_lazy(data) else data, argument)


def read_unwidened(data: object, argument: str) -> Column:
    """Read numbers that only kernels will see, so that bfloat16 needs no copy on a GPU."""
    kind: type = type(data)
    reader = reader_for(kind)
    if reader is read_torch or reader is read_cupy or reader is read_jax:
        return reader(data, argument, False)
    return reader(data, argument)


def is_lazy(data: object) -> bool:
    kind: type = type(data)
    return reader_for(kind) is _refuse_lazy


def _refuse_lazy(data: object, argument: str) -> Column:
    raise LazyInput(f"{argument} is a Dask collection, but is needed whole; .compute() it first.")


def _holds_named_columns(kind: type) -> bool:
    return _is_frame_type(kind) or issubclass(kind, Mapping)


holds_named_columns: Callable[[type], bool] = cache(_holds_named_columns)


def instance_of(kind: type, library: str, *names: str) -> bool:
    """Test a type by its ancestors' names: the library may be absent, or still being imported."""
    return any(
        ancestor.__name__ in names and ancestor.__module__.partition(".")[0] == library
        for ancestor in kind.__mro__
    )


def is_frame(data: Any) -> bool:
    kind: type = type(data)
    return _is_frame_type(kind)


@cache
def _is_frame_type(kind: Any) -> bool:
    return (
        instance_of(kind, "pandas", "DataFrame")
        or (instance_of(kind, "cudf", "DataFrame") and hasattr(kind, "as_cpu_object"))
        or instance_of(kind, "polars", "DataFrame")
        or instance_of(kind, "pyarrow", "Table", "RecordBatch")
    )


def frame_columns(frame: Any) -> list[tuple[Any, Any]]:
    if hasattr(frame, "items"):
        return list(frame.items())
    if hasattr(frame, "get_columns"):
        return [(series.name, series) for series in frame.get_columns()]
    return list(zip(frame.column_names, frame.columns, strict=True))


def read_block(frame: Any, argument: str) -> tuple[Column, list[object]] | None:
    """Read a frame of many short columns of one numeric dtype as (columns, rows), with their names.

    Reading each column apart would take longer than counting it.
    """
    rows, columns = frame.shape if is_frame(frame) and hasattr(frame, "dtypes") else (0, 0)
    if columns < _MANY_COLUMNS or not 1 < rows <= _SHORT_COLUMN:
        return None
    dtypes = list(frame.dtypes) if hasattr(frame, "null_count") else frame.dtypes.tolist()
    if dtypes.count(dtypes[0]) < columns or not _is_plain_number(frame, dtypes[0]):
        return None
    block = read_numpy(frame.to_numpy().T, argument)
    block.index = getattr(frame, "index", None)
    return block, frame.columns if hasattr(frame, "null_count") else frame.columns.tolist()


def _is_plain_number(frame: Any, dtype: Any) -> bool:
    if isinstance(dtype, np.dtype) or not hasattr(frame, "null_count"):
        return isinstance(dtype, np.dtype) and dtype.kind in "biuf"
    # Polars would turn integers with gaps into floats, which cannot hold them all.
    is_whole = dtype.is_integer() and "128" not in str(dtype)
    return dtype.is_float() or (is_whole and not frame.null_count().to_numpy().any())


@cache
def reader_for(kind: Any) -> Callable[[Any, str], Column]:
    if hasattr(kind, "to_delayed"):
        return _refuse_lazy
    if hasattr(kind, "as_cpu_object"):
        return _read_proxy
    if instance_of(kind, "numpy", "MaskedArray"):
        return read_masked
    if instance_of(kind, "numpy", "ndarray"):
        return read_numpy
    if instance_of(kind, "torch", "Tensor"):
        return read_torch
    if instance_of(kind, "jax", "Array", "Tracer") or instance_of(kind, "jaxlib", "ArrayImpl"):
        return read_jax
    if instance_of(kind, "cupy", "ndarray") or hasattr(kind, "__cuda_array_interface__"):
        return read_cupy
    if _is_frame_type(kind):
        return _read_frame
    if instance_of(kind, "pandas", "Series", "Index", "ExtensionArray"):
        return read_pandas
    if instance_of(kind, "polars", "Series"):
        return read_polars
    if instance_of(kind, "pyarrow", "Array", "ChunkedArray"):
        return read_arrow
    if instance_of(kind, "builtins", "list", "tuple"):
        return read_list
    return read_other


def _read_proxy(data: Any, argument: str) -> Column:
    """The proxies of cudf.pandas look like GPU arrays, whatever they hold."""
    return read_column(data.as_cpu_object(), argument)


def several_columns(argument: str, count: int) -> ValueError:
    mends = {
        "y_true": "Pick one; or, if the columns are the classes, pass "
        "fm.from_scores(y_true, class_axis=1).",
        "y_score": "Pick one: of two classes' probabilities, the positive class's column.",
    }
    mend = mends.get(argument, "Pick one.")
    return ValueError(f"{argument} is a data frame of {count} columns. {mend}")


def _read_frame(data: Any, argument: str) -> Column:
    columns = frame_columns(data)
    if len(columns) != 1:
        raise several_columns(argument, len(columns))
    return read_column(columns[0][1], argument)
