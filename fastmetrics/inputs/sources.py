"""Rows wherever they are: in memory, or in the partitions of a Dask collection.

Work is written once, for the rows of one partition. Rows in memory are a single partition.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeVar

from fastmetrics.inputs.partitions import Partitions

Value = TypeVar("Value")
Result = TypeVar("Result")
Source: TypeAlias = Value | Partitions[Value]


def mapped(source: Source[Value], change: Callable[[Value], Result]) -> Source[Result]:
    """Change every partition: now and once in memory, and on Dask during each later pass."""
    return source.map(change) if isinstance(source, Partitions) else change(source)


def reduced(
    source: Source[Value],
    work: Callable[[Value], Result],
    merge: Callable[[Sequence[Result]], Result],
    fan_in: int = 16,
) -> Result:
    """Do the work on every partition, and merge the results in order, so many at a time."""
    return source.reduce(work, merge, fan_in) if isinstance(source, Partitions) else work(source)
