"""Rows wherever they are: in memory, or in the partitions of a Dask collection.

Work is written once, for the rows of one partition. Rows in memory are a single partition.
"""

from collections.abc import Callable, Sequence

from fastmetrics.inputs.partitions import Partitions

type Source[Value] = Value | Partitions[Value]


def mapped[Value, Result](
    source: Source[Value], change: Callable[[Value], Result]
) -> Source[Result]:
    """Change every partition: now and once in memory, and on Dask during each later pass."""
    return source.map(change) if isinstance(source, Partitions) else change(source)


def reduced[Value, Result](
    source: Source[Value],
    work: Callable[[Value], Result],
    merge: Callable[[Sequence[Result]], Result],
    fan_in: int = 16,
) -> Result:
    """Do the work on every partition, and merge the results in order, so many at a time."""
    return source.reduce(work, merge, fan_in) if isinstance(source, Partitions) else work(source)
