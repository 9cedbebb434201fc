"""Cut Dask collections, and any inputs beside them, into pieces that match."""

from collections.abc import Container, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from fastmetrics.inputs.containers import is_lazy
from fastmetrics.inputs.rows import Partition
from fastmetrics.inputs.shapes import axis_needed, sample_axes_of
from fastmetrics.runtime.hints import Axis

PER_ROW = ("by", "clusters", "sample_weight")
# Each partition, with its piece of every input.
Pieces = list[tuple[Partition, Sequence[Any]]]


def is_per_row(name: str) -> bool:
    """One of several columns is named as ``by[0]``."""
    return name.partition("[")[0] in PER_ROW


def ndim_of(data: Any) -> int:
    return getattr(data, "ndim", 1)


def length_of(block: Any) -> int:
    return block.shape[-1] if ndim_of(block) > 1 else len(block)


def _cut(block: Any, start: int, stop: int) -> Any:
    return (
        block[..., start:stop] if ndim_of(block) > 1 else getattr(block, "iloc", block)[start:stop]
    )


def rows_last(data: Any, axis: Axis, class_axes: int) -> Any:
    """``class_axes`` is 1 for scores whose first axis is the classes, which ``axis`` skips."""
    ndim = ndim_of(data) - class_axes
    if axis is None and ndim == 2 and data.shape[-1] == 1:
        data = data[..., 0]
    elif axis is not None and ndim > 1:
        data = np.moveaxis(data, class_axes + sample_axes_of(axis, ndim)[0], -1)
    if ndim_of(data) == 1:
        return data
    if not is_lazy(data) or max(data.numblocks[:-1]) == 1:
        return data
    # Every block takes all the models and classes, and so must take fewer rows.
    rows = {} if np.isnan(data.shape[-1]) else {data.ndim - 1: "auto"}
    return data.rechunk(dict.fromkeys(range(data.ndim - 1), -1) | rows)


def _pieces(data: Any) -> list[Any]:
    # Optimising each input apart would compute what they share once for each.
    pieces = data.to_delayed(optimize_graph=False)
    return pieces if isinstance(pieces, list) else pieces.ravel().tolist()


def cut_rows(inputs: Mapping[str, Any], measure: bool) -> Pieces:
    """Cut inputs wherever any of them has a boundary. Only unknown sizes cost a pass."""
    import dask

    pieces = {name: _pieces(data) if is_lazy(data) else [data] for name, data in inputs.items()}
    lengths = {}
    for name, data in inputs.items():
        known = getattr(data, "chunks", [[np.nan]])[-1] if is_lazy(data) else [length_of(data)]
        if not np.isnan(known).any():
            lengths[name] = list(known)
    unknown = [name for name in inputs if name not in lengths]
    alike = len(set(map(len, pieces.values()))) == 1 and all(map(is_lazy, inputs.values()))
    if unknown and alike and not measure:
        return [(Partition(n), own) for n, own in enumerate(zip(*pieces.values(), strict=True))]
    measured = dask.compute(*(list(map(dask.delayed(length_of), pieces[name])) for name in unknown))
    lengths |= dict(zip(unknown, measured, strict=True))
    bounds = {name: np.cumsum([0, *sizes]) for name, sizes in lengths.items()}
    total = bounds["y_true"][-1]
    for name, edges in bounds.items():
        if edges[-1] != total:
            raise ValueError(
                f"{name} has {edges[-1]:,} rows but y_true has {total:,}; both need as many."
            )

    def part(name: str, start: int, stop: int) -> Any:
        if not is_lazy(inputs[name]):
            return dask.delayed(_cut(inputs[name], start, stop), traverse=False)
        index = min(int(np.searchsorted(bounds[name], start, "right")), len(pieces[name])) - 1
        piece, offset = pieces[name][index], int(bounds[name][index])
        whole = stop - start == lengths[name][index]
        return piece if whole else dask.delayed(_cut)(piece, start - offset, stop - offset)

    cuts = np.unique(np.concatenate(list(bounds.values()))).tolist() if total else [0, 0]
    return [
        (Partition(number), [part(name, *span) for name in inputs])
        for number, span in enumerate(pairwise(cuts))
    ]


def cut_grid(
    inputs: Mapping[str, Any], classes_first: Container[str], axis: Axis, whole_batch: bool
) -> Pieces:
    """Cut arrays of several dimensions as the first Dask one is cut.

    With ``whole_batch``, every partition has rows of all the tables, and so has fewer of them.
    """
    import dask.array

    # Dask cannot choose the chunks of an object array by itself.
    arrays = [x if is_lazy(x) else dask.array.from_array(x, -1) for x in inputs.values()]
    arrays = list(map(dask.array.asarray, arrays))
    arrays = [a.copy().compute_chunk_sizes() if np.isnan(a.size) else a for a in arrays]
    scores = {name: a for name, a in zip(inputs, arrays, strict=True) if name in classes_first}
    arrays = [
        _first_class(a) if name in scores else a for name, a in zip(inputs, arrays, strict=True)
    ]
    truth = arrays[0]
    if axis is None:
        raise axis_needed(truth.shape)
    axes = sample_axes_of(axis, truth.ndim)
    samples = tuple(truth.shape[a] for a in axes)
    fitted = []
    for name, array in zip(inputs, arrays, strict=True):
        if is_per_row(name) and array.ndim < truth.ndim and array.shape == samples:
            array = array.reshape([n if a in axes else 1 for a, n in enumerate(truth.shape)])
        if is_per_row(name) and array.ndim == truth.ndim:
            shape = [truth.shape[a] if a in axes else n for a, n in enumerate(array.shape)]
            array = dask.array.broadcast_to(array, shape)
        if array.ndim != truth.ndim or tuple(array.shape[a] for a in axes) != samples:
            raise ValueError(
                f"{name} has shape {array.shape}, which does not fit y_true's {truth.shape}."
            )
        fitted.append(array)
    chunks = _common_chunks(fitted, axes, whole_batch)
    grids = []
    for name, array in zip(inputs, fitted, strict=True):
        wanted = [own if sum(own) == n else -1 for own, n in zip(chunks, array.shape, strict=True)]
        if name in scores:
            grids.append(scores[name].rechunk([-1, *wanted]).to_delayed(optimize_graph=False)[0])
        else:
            grids.append(array.rechunk(wanted).to_delayed(optimize_graph=False))
    batch_axes = [a for a in range(truth.ndim) if a not in axes]
    batch = tuple(sum(chunks[a]) for a in batch_axes)
    splits_batch = any(len(chunks[a]) > 1 for a in batch_axes)
    starts = [np.cumsum([0, *own]).tolist() for own in chunks]
    pieces: Pieces = []
    for number, place in enumerate(np.ndindex(*map(len, chunks))):
        corner = tuple(starts[a][place[a]] for a in batch_axes)
        partition = Partition(number, corner, batch) if splits_batch else Partition(number)
        # An axis along which an array is broadcast has only one chunk.
        own = [grid[tuple(np.minimum(place, np.subtract(grid.shape, 1)))] for grid in grids]
        pieces.append((partition, own))
    return pieces


def _first_class(scores: Any) -> Any:
    """Return an array with the labels' shape, in chunks that have room for all the classes."""
    if scores.numblocks[0] > 1:
        scores = scores.rechunk([-1, *["auto"] * (scores.ndim - 1)])
    return scores[0]


def _common_chunks(
    arrays: Sequence[Any], axes: Sequence[int], whole_batch: bool
) -> list[tuple[int, ...]]:
    full = tuple(map(max, *(array.shape for array in arrays)))
    lead = next((a for a in arrays if a.npartitions > 1 and a.shape == full), arrays[0])
    broadcasts = all(n in (1, m) for a in arrays for n, m in zip(a.shape, full, strict=True))
    if lead.shape == full and broadcasts and not whole_batch:
        return list(lead.chunks)
    joins_chunks = any(count > 1 for a, count in enumerate(lead.numblocks) if a not in axes)
    if joins_chunks and lead.dtype != object:
        lead = lead.rechunk(["auto" if a in axes else -1 for a in range(lead.ndim)])
    return [lead.chunks[a] if a in axes else (n,) for a, n in enumerate(full)]
