"""Columns whose labels are decided from scores, by the kernels, as they are read."""

from dataclasses import replace
from functools import lru_cache
from math import ceil, prod
from types import EllipsisType

import numpy as np
from numpy.lib.stride_tricks import as_strided

from fastmetrics.backends import backend_of
from fastmetrics.backends.protocol import ADDRESS, Backend, Decision, Decoder, Encoding, Job
from fastmetrics.inputs.column import Column
from fastmetrics.runtime.arrays import Array, address


@lru_cache(256)
def highest_along(
    dtype: np.dtype, classes: int, axis: int
) -> tuple[Decision, tuple[slice | int | EllipsisType, ...]]:
    """Also return the index that picks each row's first score."""
    return Decision(dtype, classes), (*[slice(None)] * axis, 0, ...)


@lru_cache(256)
def cut_at(dtype: np.dtype, cuts: tuple[float, ...]) -> Decision:
    """Raise each cut to a value of the scores' dtype, which the same scores reach."""
    if dtype.kind in "fV":
        raised = _floats_from(np.array(cuts), dtype)
    else:
        whole = np.dtype(np.uint8) if dtype.kind == "b" else dtype.newbyteorder("=")
        limits = np.iinfo(whole)
        reachable = [ceil(max(cut, limits.min)) for cut in cuts if cut <= limits.max]
        raised = np.array(reachable, whole)
    return Decision(dtype, len(cuts) + 1, raised.tobytes())


def _floats_from(cuts: np.ndarray, dtype: np.dtype) -> np.ndarray:
    with np.errstate(over="ignore"):
        nearest = cuts.astype(np.float32 if dtype.kind == "V" else dtype.type)
        raised = np.where(nearest < cuts, np.nextafter(nearest, np.inf), nearest)
    if dtype.kind != "V":
        return raised
    bits = raised.view(np.uint32)  # dropping its lower half rounds towards zero
    return (np.where(raised > 0, bits + 0xFFFF, bits) >> 16).astype(np.uint16)


def decided(column: Column) -> Column:
    """Write out a column's codes, for the few steps that must copy or inspect its rows."""
    if column.decision is None:
        return column
    labels = column.dictionary or list(range(column.decision.classes))
    codes = _positions(column.values, column.decision, column.class_stride)
    return replace(
        column, values=codes, dictionary=labels, has_null_codes=True, was_bfloat=False,
        decision=None, class_stride=0,
    )  # fmt: skip


def _positions(values: Array, decision: Decision, class_stride: int) -> Array:
    longest = int(np.argmax((0, 1, *values.shape)))
    along_runs = np.moveaxis(values[None, None], longest, -1)
    *run_shape, length = along_runs.shape
    *steps, stride = along_runs.strides
    runs = np.array([[[address(values), stride, 0, class_stride]]]).repeat(prod(run_shape), 0)
    runs[:, 0, ADDRESS] += steps @ np.indices(run_shape).reshape(len(run_shape), -1)
    decoders, encodings = (
        (Decoder(decision.dtype, decision=decision),),
        (Encoding(0, decision.classes),),
    )
    job = Job(decoders, encodings, True, len(runs), length, "sparse", b"", predictions=0)
    codes = backend_of(values).prepare(job).encode(runs, length)
    return np.moveaxis(codes.reshape(along_runs.shape), -1, longest).reshape(values.shape)


def move_column(column: Column, backend: Backend) -> None:
    """Put a column in a back end's memory, with all the scores that it stands for."""
    values, decision = column.values, column.decision
    if decision is None or not isinstance(values, np.ndarray):
        column.values = backend.asarray(values)
        return
    values = values.view(np.uint16) if values.dtype.kind == "V" else values
    shape, strides = (
        (decision.scores_per_row, *values.shape),
        (column.class_stride, *values.strides),
    )
    scores = backend.asarray(as_strided(values, shape, strides))
    column.values, column.class_stride = scores[0], scores.strides[0]
