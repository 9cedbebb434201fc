"""Run work on the partitions of Dask collections, where they live."""

import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import product
from typing import Any

import numpy as np

from fastmetrics.inputs.chunks import (
    PER_ROW,
    cut_grid,
    cut_rows,
    is_per_row,
    length_of,
    ndim_of,
    rows_last,
)
from fastmetrics.inputs.column import Column
from fastmetrics.inputs.containers import (
    frame_columns,
    holds_named_columns,
    is_lazy,
    read_column,
    several_columns,
)
from fastmetrics.inputs.fusion import with_inputs_fused
from fastmetrics.inputs.origin import working_on
from fastmetrics.inputs.row_order import check_fingerprints, fingerprints
from fastmetrics.inputs.rows import Partition, Rows, lists_models, read_rows
from fastmetrics.inputs.views import Rule, ScoreView, read_scores, scores_on_host
from fastmetrics.runtime.arrays import to_host, widen_bfloat
from fastmetrics.runtime.hints import Axis


class _Misaligned(Exception):
    """Pieces of unknown size turned out to differ in length."""


@dataclass(frozen=True)
class _Reader:
    """Reads one partition, and takes it through some steps. Users' options hide from Dask here."""

    models: list[Any] | None
    per_row: list[str]
    options: dict[str, Any]
    rules: tuple[Rule | None, ...]  # of the truth and each prediction, if its pieces are scores
    steps: tuple[Callable[[Any], Any], ...] = ()

    def then(self, step: Callable[[Any], Any]) -> "_Reader":
        return replace(self, steps=(*self.steps, step))

    def __call__(self, partition: Partition, *pieces: Any) -> tuple[Any, np.ndarray]:
        """Return the last step's result, and the fingerprints of the pieces' pandas indexes."""
        y_true, *predictions = (
            piece if rule is None else ScoreView(read_scores(piece), rule)
            for piece, rule in zip(pieces, self.rules, strict=False)
        )
        if np.ndim(y_true) == 1 and len(set(map(length_of, pieces))) > 1:
            raise _Misaligned
        count = len(self.rules)
        y_pred = predictions[0]
        if self.models is not None:
            y_pred = dict(zip(self.models, predictions, strict=True))
        options = self.options | dict(zip(self.per_row, pieces[count:], strict=True))
        if groupings := {name: options.pop(name) for name in self.per_row if name not in PER_ROW}:
            options["by"] = groupings
        try:
            result = replace(read_rows(y_true, y_pred, **options), partition=partition)
            with working_on(result.plan.origin):
                for step in self.steps:
                    result = step(result)
        except ValueError as error:
            error.add_note(
                f"This was in partition {partition.number}; any row is counted from its start."
            )
            raise
        indexes = [piece.index for piece in pieces if hasattr(piece, "iloc")]
        return result, fingerprints(indexes, partition.number)


class _Inputs:
    """The inputs of one call, cut into matching pieces."""

    def __init__(self, given: Mapping[str, Any], axis: Axis, whole_batch: bool) -> None:
        inputs, self.rules = {}, {}
        for name, data in given.items():
            if type(data) is ScoreView and not is_per_row(name):
                data, self.rules[name] = _classes_first(data)
            inputs[name] = _sliceable(name, data)
        self.indexed = [name for name, data in inputs.items() if _is_series(data)]
        _check_shuffles(inputs)
        classes_first = {name for name, rule in self.rules.items() if rule.cuts is None}
        truth, class_axes = inputs["y_true"], int("y_true" in classes_first)
        is_grid = ndim_of(truth) - class_axes > 1
        if is_grid and (axis is not None or truth.shape[class_axes + 1 :] != (1,)):
            self.axis, self.pieces = axis, cut_grid(inputs, classes_first, axis, whole_batch)
        else:
            self._by_rows = {
                name: rows_last(data, axis, int(name in classes_first))
                for name, data in inputs.items()
            }
            self.axis, self.pieces = -1, cut_rows(self._by_rows, measure=False)

    def measure(self) -> None:
        self.pieces = cut_rows(self._by_rows, measure=True)


@dataclass(frozen=True)
class Partitions[Value]:
    """A value for each partition, which is worked out from its rows in every pass."""

    _inputs: _Inputs
    _reader: _Reader

    def map[Result](self, change: Callable[[Value], Result]) -> "Partitions[Result]":
        return Partitions(self._inputs, self._reader.then(change))

    def reduce[Result](
        self,
        work: Callable[[Value], Result],
        merge: Callable[[Sequence[Result]], Result],
        fan_in: int,
    ) -> Result:
        """Make one pass, and merge its results in a tree."""
        from dask import delayed

        def compute() -> Result:
            on_partition = delayed(partial(self._reader.then(work)), pure=False)
            merged = delayed(partial(_merge_all, merge), pure=False)
            level = [on_partition(partition, *own) for partition, own in self._inputs.pieces]
            partition_keys = [task.key for task in level]
            while len(level) > 1:
                level = [merged(*level[i : i + fan_in]) for i in range(0, len(level), fan_in)]
            result, hashes = with_inputs_fused(level[0], partition_keys).compute()
            if len(hashes) == len(self._inputs.indexed):
                check_fingerprints(self._inputs.indexed, hashes)
            return result

        with suppress(_Misaligned):
            return compute()
        self._inputs.measure()
        return compute()


def read_partitions(
    y_true: Any, y_pred: Any, whole_batch: bool, **options: Any
) -> Partitions[Rows]:
    """With ``whole_batch``, every partition holds rows of all the tables."""
    named = _named_columns(y_pred)
    per_row = {name: options[name] for name in PER_ROW if options.get(name) is not None}
    if "by" in per_row and "clusters" in per_row:
        raise ValueError("clusters= cannot go with by= on Dask input; take one group at a time.")
    models = {"y_pred": y_pred} if named is None else {f"y_pred[{n!r}]": m for n, m in named}
    if groupings := _named_columns(per_row.get("by")):
        del per_row["by"]
        per_row |= {f"by[{name!r}]": column for name, column in groupings}
    given = {"y_true": y_true} | models | per_row
    inputs = _Inputs(given, options.get("axis"), whole_batch)
    others = {name: value for name, value in options.items() if name not in PER_ROW}
    names = None if named is None else [name for name, _ in named]
    rules = tuple(map(inputs.rules.get, ["y_true", *models]))
    return Partitions(inputs, _Reader(names, list(per_row), others | {"axis": inputs.axis}, rules))


def _classes_first(view: ScoreView) -> tuple[Any, Rule]:
    """Return a view's scores as an array that Dask can cut, and the rule for its pieces."""
    scores, rule = view._scores, view._rule
    array: Any = scores_on_host(scores) if isinstance(scores, Column) else scores
    if rule.class_axis is None:
        return array, rule
    return np.moveaxis(array, rule.class_axis, 0), rule._replace(class_axis=0)


def _merge_all[Result](
    merge: Callable[[Sequence[Result]], Result], *parts: tuple[Result, np.ndarray]
) -> tuple[Result, np.ndarray]:
    results, hashes = zip(*parts, strict=True)
    return merge(results), reduce(np.add, hashes)


def _is_series(data: Any) -> bool:
    return hasattr(type(data), "loc")


def _check_shuffles(inputs: Mapping[str, Any]) -> None:
    """Refuse arrays that each rerun a shuffle on disk, which orders the rows anew every time."""
    lazy = {name: data for name, data in inputs.items() if is_lazy(data)}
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


def _named_columns(data: Any) -> list[tuple[Any, Any]] | None:
    if isinstance(data, list | tuple) and lists_models(data):
        return list(enumerate(data))
    if is_lazy(data) and hasattr(type(data), "columns") and data.ndim == 2:
        return [(name, data[name]) for name in data.columns]
    return frame_columns(data) if holds_named_columns(type(data)) else None


def _sliceable(name: str, data: Any) -> Any:
    if type(data) is ScoreView:
        raise TypeError(f"{name} cannot be scores beside Dask input; pass np.asarray of them.")
    if isinstance(data, list | tuple | range) or hasattr(type(data), "__dlpack_device__"):
        return data if hasattr(data, "null_count") else _as_numpy(name, data)
    if data is None or not hasattr(data, "__getitem__"):
        raise TypeError(f"{name} must be a list, an array or a column, not {type(data).__name__}.")
    if ndim_of(data) == 2 and hasattr(data, "iloc"):
        if len(data.columns) != 1:
            raise several_columns(name, len(data.columns))
        return data.iloc[:, 0]
    return data


def _as_numpy(name: str, data: Any) -> np.ndarray:
    """Hold a list or a tensor as an array, which Dask can cut along any axis."""
    if isinstance(data, np.ndarray):
        return data
    column = read_column(data, name)
    with working_on(column.origin):
        values = to_host(widen_bfloat(column.values))
    if column.dictionary is None:
        return values
    return np.fromiter([*column.dictionary, None], object)[values]
