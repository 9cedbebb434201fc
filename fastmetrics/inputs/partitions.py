"""Pair up the blocks of Dask collections, and reduce over them where they live."""

import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise, product
from typing import Any, TypeVar

import numpy as np

from fastmetrics.inputs.containers import frame_columns, is_frame, read_column, several_columns
from fastmetrics.inputs.fusion import with_inputs_fused
from fastmetrics.inputs.row_order import check_fingerprints, fingerprints
from fastmetrics.inputs.shapes import axis_needed, sample_axes_of
from fastmetrics.runtime.arrays import to_host, widen_bfloat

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

    def __call__(self, number: int, y_true: Any, *blocks: Any) -> tuple[Any, np.ndarray]:
        """Return the function's result, and the fingerprints of the blocks' pandas indexes."""
        if np.ndim(y_true) == 1 and len(set(map(_length, (y_true, *blocks)))) > 1:
            raise _Misaligned
        count = len(blocks) - len(self.per_row)
        y_pred = blocks[0] if self.models is None else dict(zip(self.models, blocks, strict=False))
        options = self.options | dict(zip(self.per_row, blocks[count:], strict=True))
        try:
            result = self.function(*[number] * self.numbered, y_true, y_pred, **options)
        except ValueError as error:
            error.add_note(f"This was in block {number}; any row is counted from its start.")
            raise
        indexes = [block.index for block in (y_true, *blocks) if hasattr(block, "iloc")]
        return result, fingerprints(indexes, number)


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
        self._indexed = [name for name, data in inputs.items() if _is_series(data)]
        _check_shuffles(inputs)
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
            result, hashes = with_inputs_fused(level[0], block_keys).compute()
            if len(hashes) == len(self._indexed):
                check_fingerprints(self._indexed, hashes)
            return result

        with suppress(_Misaligned):
            return compute()
        self._blocks = _row_blocks(self._inputs, measure=True)
        return compute()


def _merge_all(
    merge: Callable[[Result, Result], Result], *parts: tuple[Result, np.ndarray]
) -> tuple[Result, np.ndarray]:
    results, hashes = zip(*parts, strict=True)
    return reduce(merge, results), reduce(np.add, hashes)


def _is_series(data: Any) -> bool:
    return hasattr(type(data), "loc")


def _check_shuffles(inputs: Mapping[str, Any]) -> None:
    """Refuse arrays that each rerun a shuffle on disk, which orders the rows anew every time."""
    lazy = {name: data for name, data in inputs.items() if _is_lazy(data)}
    arrays = [name for name, data in lazy.items() if not _is_series(data)]
    if not arrays or len(lazy) < 2 or "dask.dataframe" not in sys.modules:
        return
    shuffles = {name: _disk_shuffles(data) for name, data in lazy.items()}
    for name, other in product(arrays, lazy):
        if shuffles[name] and shuffles[other] and shuffles[name] != shuffles[other]:
            raise ValueError(
                f"{name} and {other} each rerun a sort, merge or shuffle of a Dask data frame, and "
                "would get the rows in different orders. Pass the columns themselves, without "
                ".values or .to_dask_array(); or .persist() the frame first."
            )


def _disk_shuffles(data: Any) -> set[str]:
    """Name the shuffles on disk behind a collection, by the files that each run of one writes."""
    names = {key[0] if isinstance(key, tuple) else key for key in data.__dask_graph__()}
    return {name for name in names if "zpartd-" in name}


def _named_models(y_pred: Any) -> list[tuple[Any, Any]] | None:
    if isinstance(y_pred, list | tuple) and y_pred and _is_lazy(y_pred[0]):
        return list(enumerate(y_pred))
    if _is_lazy(y_pred) and hasattr(type(y_pred), "columns") and y_pred.ndim == 2:
        return [(name, y_pred[name]) for name in y_pred.columns]
    return frame_columns(y_pred) if isinstance(y_pred, Mapping) or is_frame(y_pred) else None


def _sliceable(name: str, data: Any) -> Any:
    if isinstance(data, list | tuple | range) or hasattr(type(data), "__dlpack_device__"):
        return data if hasattr(data, "null_count") else _as_numpy(name, data)
    if data is None or not hasattr(data, "__getitem__"):
        raise TypeError(f"{name} must be a list, an array or a column, not {type(data).__name__}.")
    if _ndim(data) == 2 and hasattr(data, "iloc"):
        if len(data.columns) != 1:
            raise several_columns(name, len(data.columns))
        return data.iloc[:, 0]
    return data


def _as_numpy(name: str, data: Any) -> np.ndarray:
    """Hold a list or a tensor as an array, which Dask can cut along any axis."""
    if isinstance(data, np.ndarray):
        return data
    column = read_column(data, name)
    values = to_host(widen_bfloat(column.values))
    if column.dictionary is None:
        return values
    return np.fromiter([*column.dictionary, None], object)[values]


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

    # Dask cannot choose the chunks of an object array by itself.
    arrays = [x if _is_lazy(x) else dask.array.from_array(x, -1) for x in inputs.values()]
    arrays = list(map(dask.array.asarray, arrays))
    arrays = [a.copy().compute_chunk_sizes() if np.isnan(a.size) else a for a in arrays]
    truth = arrays[0]
    if axis is None:
        raise axis_needed(truth.shape)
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
