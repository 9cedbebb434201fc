"""Pair up the blocks of Dask collections, and reduce over them where they live."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import product
from typing import Any, TypeVar

import numpy as np

from fastmetrics.inputs.containers import frame_columns, is_frame, read_column
from fastmetrics.inputs.shapes import sample_axes_of

Result = TypeVar("Result")
_PER_ROW = ("sample_weight", "by", "clusters")
_FAN_IN = 16


def _is_lazy(data: Any) -> bool:
    return (
        hasattr(type(data), "__dask_graph__")
        and data.__dask_graph__ is not None
        and sys.modules["dask"].is_dask_collection(data)
    )


def _models(y_pred: Any) -> list[tuple[Any, Any]] | None:
    """Return the models that were given one by one, if they were."""
    if isinstance(y_pred, Mapping) or is_frame(type(y_pred)):
        return frame_columns(y_pred)
    if isinstance(y_pred, list | tuple) and y_pred and _is_lazy(y_pred[0]):
        return list(enumerate(y_pred))
    return None


def is_partitioned(y_true: Any, y_pred: Any, options: Mapping[str, Any]) -> bool:
    if "dask" not in sys.modules:
        return False
    models = y_pred.values() if isinstance(y_pred, Mapping) else [y_pred]
    if isinstance(y_pred, list | tuple):
        models = y_pred[:1]
    return any(map(_is_lazy, [y_true, *models, *map(options.get, _PER_ROW)]))


@dataclass(frozen=True)
class _Call:
    """Calls a function on one block of every input. Users' options hide in here from Dask."""

    function: Callable[..., Any]
    models: list[Any] | None
    named: bool
    per_row: list[str]
    options: dict[str, Any]

    def __call__(self, number: int, numbered: bool, y_true: Any, *blocks: Any) -> Any:
        count = 1 if self.models is None else len(self.models)
        y_pred: Any = blocks[0]
        if self.models is not None:
            y_pred = (
                dict(zip(self.models, blocks, strict=False))
                if self.named
                else np.stack(blocks[:count])
            )
        options = self.options | dict(zip(self.per_row, blocks[count:], strict=True))
        return self.function(*[number] * numbered, y_true, y_pred, **options)


@dataclass(frozen=True)
class Partitions:
    blocks: list[tuple[Any, ...]]
    call: Callable[[Callable[..., Any]], _Call]

    def reduce(
        self,
        function: Callable[..., Result],
        merge: Callable[[Result, Result], Result],
        *,
        numbered: bool = False,
    ) -> Result:
        """Merge ``function(y_true, y_pred, **options)`` of every block, in a tree, in order.

        If ``numbered``, the block's position is passed first.
        """
        import dask

        on_block = dask.delayed(
            self.call(function), name="fastmetrics-block", pure=False, traverse=False
        )
        level = [on_block(number, numbered, *block) for number, block in enumerate(self.blocks)]
        merged = dask.delayed(partial(_merge_all, merge), name="fastmetrics-merge", pure=False)
        while len(level) > 1:
            level = [merged(*level[i : i + _FAN_IN]) for i in range(0, len(level), _FAN_IN)]
        return level[0].compute()


def _merge_all(merge: Callable[[Result, Result], Result], *results: Result) -> Result:
    return reduce(merge, results)


def partition(y_true: Any, y_pred: Any, options: Mapping[str, Any]) -> Partitions:
    raise NotImplementedError
