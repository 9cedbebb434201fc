"""Pair up the blocks of Dask collections, and reduce over them where they live."""

import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from fastmetrics.inputs.containers import frame_columns, is_frame
from fastmetrics.inputs.fusion import with_inputs_fused
from fastmetrics.inputs.shapes import sample_axes_of

Result = TypeVar("Result")
_PER_ROW = ("by", "clusters", "sample_weight")


class _Misaligned(Exception):
    """Blocks of unknown size turned out to differ in length."""


def _is_lazy(data: Any) -> bool:
    return hasattr(type(data), "to_delayed")


def is_partitioned(y_true: Any, y_pred: Any, options: Mapping[str, Any]) -> bool:
    if "dask" not in sys.modules:
        return False
    models: Any = y_pred.values() if isinstance(y_pred, Mapping) else [y_pred]
    if isinstance(y_pred, list | tuple):
        models = y_pred[:1]
    return any(map(_is_lazy, [y_true, *models, *map(options.get, _PER_ROW)]))


@dataclass(frozen=True)
class _Call:
    """Calls a function on one block of every input. Users' options hide from Dask in here."""

    function: Callable[..., Any]
    numbered: bool
    models: list[Any] | None
    per_row: list[str]
    options: dict[str, Any]

    def __call__(self, number: int, y_true: Any, *blocks: Any) -> Any:
        if np.ndim(y_true) == 1 and len(set(map(_length, (y_true, *blocks)))) > 1:
            raise _Misaligned
        count = len(blocks) - len(self.per_row)
        y_pred = blocks[0] if self.models is None else dict(zip(self.models, blocks, strict=False))
        options = self.options | dict(zip(self.per_row, blocks[count:], strict=True))
        try:
            return self.function(*[number] * self.numbered, y_true, y_pred, **options)
        except ValueError as error:
            error.add_note(f"This was in block {number}; any row is counted from its start.")
            raise


class Partitions:
    """The inputs of one call, cut into matching blocks of rows."""

    def __init__(self, y_true: Any, y_pred: Any, options: Mapping[str, Any]) -> None:
        named = _named_models(y_pred)
        self._models = None if named is None else [name for name, _ in named]
        self._per_row = [name for name in _PER_ROW if options.get(name) is not None]
        self._options = {name: value for name, value in options.items() if name not in _PER_ROW}
        models = {"y_pred": y_pred} if named is None else {f"y_pred[{n!r}]": m for n, m in named}
        given = {"y_true": y_true} | models | {name: options[name] for name in self._per_row}
        inputs = {name: _sliceable(name, data) for name, data in given.items()}
        axis, truth = options.get("axis"), inputs["y_true"]
        if _ndim(truth) > 1 and (axis is not None or truth.shape[1:] != (1,)):
            self._blocks = _grid_blocks(inputs, axis)
        else:
            self._options["axis"] = -1
            self._inputs = {name: _rows_last(data, axis) for name, data in inputs.items()}
            self._blocks = _row_blocks(self._inputs, measure=False)

    def reduce(
        self,
        function: Callable[..., Result],
        merge: Callable[[Result, Result], Result],
        *,
        numbered: bool = False,
        fan_in: int = 16,
    ) -> Result:
        """Merge ``function(y_true, y_pred, **options)`` of every block, in order, in a tree.

        If ``numbered``, the block's position is passed first.
        """
        from dask import delayed

        call = _Call(function, numbered, self._models, self._per_row, self._options)

        def compute() -> Result:
            on_block = delayed(partial(call), pure=False)
            merged = delayed(partial(_merge_all, merge), pure=False)
            level = [on_block(number, *block) for number, block in enumerate(self._blocks)]
            block_keys = [task.key for task in level]
            while len(level) > 1:
                level = [merged(*level[i : i + fan_in]) for i in range(0, len(level), fan_in)]
            return with_inputs_fused(level[0], block_keys).compute()

        with suppress(_Misaligned):
            return compute()
        self._blocks = _row_blocks(self._inputs, measure=True)
        return compute()


def _merge_all(merge: Callable[[Result, Result], Result], *results: Result) -> Result:
    return reduce(merge, results)


def _named_models(y_pred: Any) -> list[tuple[Any, Any]] | None:
    if isinstance(y_pred, list | tuple) and y_pred and _is_lazy(y_pred[0]):
        return list(enumerate(y_pred))
    if _is_lazy(y_pred) and hasattr(type(y_pred), "columns") and y_pred.ndim == 2:
        return [(name, y_pred[name]) for name in y_pred.columns]
    return frame_columns(y_pred) if isinstance(y_pred, Mapping) or is_frame(y_pred) else None


def _sliceable(name: str, data: Any) -> Any:
    if isinstance(data, list | tuple | range):
        return np.array(data, object)
    if data is None or not hasattr(data, "__getitem__"):
        raise TypeError(f"{name} must be a list, an array or a column, not {type(data).__name__}.")
    if _ndim(data) == 2 and hasattr(data, "iloc"):
        if len(data.columns) != 1:
            raise ValueError(f"{name} is a data frame of {len(data.columns)} columns; pick one.")
        return data.iloc[:, 0]
    return data


def _ndim(data: Any) -> int:
    return getattr(data, "ndim", 1)


def _length(block: Any) -> int:
    return block.shape[-1] if _ndim(block) > 1 else len(block)


def _cut(block: Any, start: int, stop: int) -> Any:
    return block[..., start:stop] if _ndim(block) > 1 else getattr(block, "iloc", block)[start:stop]


def _rows_last(data: Any, axis: Any) -> Any:
    if _ndim(data) == 1:
        return data
    if axis is None and data.shape[1:] == (1,):
        return data[:, 0]
    data = np.moveaxis(data, -1 if axis is None else sample_axes_of(axis, data.ndim)[0], -1)
    if not _is_lazy(data) or max(data.numblocks[:-1]) == 1:
        return data
    # Every block takes all the models, and so must take fewer rows.
    rows = {} if np.isnan(data.shape[-1]) else {data.ndim - 1: "auto"}
    return data.rechunk(dict.fromkeys(range(data.ndim - 1), -1) | rows)


def _pieces(data: Any) -> list[Any]:
    # Optimising each input apart would compute what they share once for each.
    pieces = data.to_delayed(optimize_graph=False)
    return pieces if isinstance(pieces, list) else pieces.ravel().tolist()


def _row_blocks(inputs: Mapping[str, Any], measure: bool) -> list[Sequence[Any]]:
    """Cut inputs wherever any of them has a boundary. Only unknown sizes cost a pass."""
    import dask

    pieces = {name: _pieces(data) if _is_lazy(data) else [data] for name, data in inputs.items()}
    lengths = {}
    for name, data in inputs.items():
        known = getattr(data, "chunks", [[np.nan]])[-1] if _is_lazy(data) else [_length(data)]
        if not np.isnan(known).any():
            lengths[name] = list(known)
    unknown = [name for name in inputs if name not in lengths]
    alike = len(set(map(len, pieces.values()))) == 1 and all(map(_is_lazy, inputs.values()))
    if unknown and alike and not measure:
        return list(zip(*pieces.values(), strict=True))
    measured = dask.compute(*(list(map(dask.delayed(_length), pieces[name])) for name in unknown))
    lengths |= dict(zip(unknown, measured, strict=True))
    bounds = {name: np.cumsum([0, *sizes]) for name, sizes in lengths.items()}
    total = bounds["y_true"][-1]
    for name, edges in bounds.items():
        if edges[-1] != total:
            raise ValueError(
                f"{name} has {edges[-1]:,} rows but y_true has {total:,}; both need as many."
            )

    def part(name: str, start: int, stop: int) -> Any:
        if not _is_lazy(inputs[name]):
            return dask.delayed(_cut(inputs[name], start, stop), traverse=False)
        index = min(int(np.searchsorted(bounds[name], start, "right")), len(pieces[name])) - 1
        piece, offset = pieces[name][index], int(bounds[name][index])
        whole = stop - start == lengths[name][index]
        return piece if whole else dask.delayed(_cut)(piece, start - offset, stop - offset)

    cuts = np.unique(np.concatenate(list(bounds.values()))).tolist() if total else [0, 0]
    return [[part(name, *span) for name in inputs] for span in pairwise(cuts)]


def _grid_blocks(inputs: Mapping[str, Any], axis: Any) -> list[Sequence[Any]]:
    """Cut arrays of several dimensions along the sample axes, as the first Dask one is cut."""
    import dask.array

    arrays = [dask.array.asarray(data) for data in inputs.values()]
    arrays = [a.copy().compute_chunk_sizes() if np.isnan(a.size) else a for a in arrays]
    truth = arrays[0]
    if axis is None:
        raise ValueError(
            f"y_true has shape {truth.shape}: say which axes hold the samples with axis=."
        )
    axes = sample_axes_of(axis, truth.ndim)
    samples = tuple(truth.shape[a] for a in axes)
    lead = next((a for a in arrays if a.npartitions > 1 and a.shape == truth.shape), truth)
    chunks = {a: lead.chunks[a] if a in axes else -1 for a in range(truth.ndim)}
    columns = []
    for name, array in zip(inputs, arrays, strict=True):
        if name in _PER_ROW and array.ndim < truth.ndim and array.shape == samples:
            array = array.reshape([n if a in axes else 1 for a, n in enumerate(truth.shape)])
        if name in _PER_ROW and array.ndim == truth.ndim:
            shape = [truth.shape[a] if a in axes else n for a, n in enumerate(array.shape)]
            array = dask.array.broadcast_to(array, shape)
        if array.ndim != truth.ndim or tuple(array.shape[a] for a in axes) != samples:
            raise ValueError(
                f"{name} has shape {array.shape}, which does not fit y_true's {truth.shape}."
            )
        columns.append(_pieces(array.rechunk(chunks)))
    return list(zip(*columns, strict=True))
