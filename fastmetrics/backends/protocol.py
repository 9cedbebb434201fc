"""What a back end is asked to do: only the work that touches every row."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from math import prod
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from fastmetrics.runtime.arrays import Array

# Kernels read every label as an int64 key. Two keys are reserved for what is not a whole int64.
MISSING = -(2**63)
IRREGULAR = MISSING + 1
# A row of weight zero adds this instead, so that its labels still count as occurring.
TRACE_WEIGHT = 2.0**-1022

# The third field of a plan is a position in this tuple. "V2" carries bfloat16.
_NATIVE = [np.dtype(name) for name in "i8 ? u1 i1 u2 i2 u4 i4 u8 f2 f4 f8".split()]  # noqa: SIM905
DTYPES = (*_NATIVE, np.dtype("V2"), *(d.newbyteorder() for d in _NATIVE if d.itemsize > 1))
DTYPE_CODES = {dtype: code for code, dtype in enumerate(DTYPES)}
ADDRESS, STRIDE, DTYPE = range(3)

Layout = Literal["dense", "margins", "sparse"]


class Codebook(NamedTuple):
    """Numbers the keys of a column from 0: a window of integers, or a sorted list.

    The ignored key, if there is one, takes one more code after these.
    """

    low: int
    span: int
    listed: np.ndarray | None = None
    ignored: int | None = None

    @property
    def size(self) -> int:
        return self.span + (self.ignored is not None)

    def keys(self) -> np.ndarray:
        """Return the key of each code."""
        keys = self.low + np.arange(self.span) if self.listed is None else self.listed
        return keys if self.ignored is None else np.append(keys, self.ignored)


@dataclass(frozen=True, slots=True)
class Job:
    """Count how often each combination of codes occurs, in each of many tables.

    The rows lie in runs of equal length, each table owning as many consecutive runs.
    ``plan[run, column]`` is the address, byte stride and dtype of one column of one run. The
    columns are any groups, the truth, one or more predictions and then, if any, the weights.
    A cell's number has the columns' codes as its digits.
    """

    plan: np.ndarray
    length: int
    tables: int
    books: tuple[Codebook, ...]
    truth: int
    omit: bool
    arrays: Sequence[Array]  # what the plan points into

    @property
    def weighted(self) -> bool:
        return self.plan.shape[1] > len(self.books)

    @property
    def cells(self) -> int:
        return prod(book.size for book in self.books)

    @property
    def rows(self) -> int:
        return len(self.plan) * self.length

    @property
    def plain(self) -> bool:
        """Whether this is one truth and one prediction in a window, with no row to drop."""
        book = self.books[0]
        simple = book.listed is None and book.ignored is None and not self.omit
        return simple and len(self.books) == 2


class RawCounts(NamedTuple):
    """Host arrays: int64, or float64 under weights.

    Dense values are (tables, cells). Margins are (tables, classes, 3): the hits, the misses and
    the false alarms. Sparse values go with ascending ``table x cells + cell`` numbers.
    """

    values: np.ndarray
    cells: np.ndarray | None = None


class Strays(NamedTuple):
    """Why a count failed: keys with no code, or a value that cannot be counted at all."""

    keys: np.ndarray
    columns: np.ndarray  # for each key, a bit for every column that holds it
    fault: tuple[int, int, int] | None = None  # run, row and column of an uncountable value
    overflow: bool = False  # there were too many keys to list

    @staticmethod
    def at(run: int, row: int, column: int) -> "Strays":
        return Strays(np.empty(0, np.int64), np.empty(0, np.int64), (run, row, column))


BLOCK_BITS = 10


class Blocks(NamedTuple):
    """The units of a bootstrap, in blocks that share out their stratum's draws one by one.

    A block is 2 ** bits units of one row each, or a single unit that stands for many rows.
    """

    strata: Array  # the first block of each stratum, and one past the last block
    share: Array  # each block's part of the rows that remain in its stratum
    bits: Array
    start: Array  # each block's first unit, and one past the last unit
    units: int


class Segments(NamedTuple):
    """What the units add to which cell. A segment is the entries of one block for one cell."""

    first: Array  # the first segment of each block, and one past the last segment
    fields: Array  # (segments, 4): block, cell, first entry and one past the last
    offsets: Array  # uint16: each entry's unit within its block
    weights: Array  # each entry's weight; empty if all are 1
    cells: int


class Backend(Protocol):
    def activate(self) -> AbstractContextManager[Any]:
        """Make this back end's device the current one."""

    def asarray(self, array: Array) -> Array:
        """Move an array to this back end's memory, if it is not there."""

    def prefers_margins(self, job: Job) -> bool:
        """Whether margins are quicker to count than even a small dense table."""

    def count(self, job: Job, layout: Layout) -> RawCounts | Strays: ...

    def encode(self, job: Job) -> Array:
        """Return the cell of every row, as (runs, length), with -1 for a dropped row."""

    def resample(
        self, blocks: Blocks, segments: Segments, draws: Array, seed: int, first: int, lanes: int
    ) -> Array:
        """Return float64 (cells, lanes) for the resamples numbered from ``first``.

        ``draws`` is (strata, 1) or (strata, lanes). Each pair of resample and block has a random
        stream of its own, so neither chunks nor threads change the result.
        """

    def add_rows(self, out: Array, index: Array, values: Array, scale: Array) -> None:
        """Add ``scale[i] * values[i]`` to ``out[index[i]]``, skipping negative indices."""
