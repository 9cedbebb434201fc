"""What a back end is asked to do: only the work that touches every row."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import NamedTuple, Protocol

import numpy as np

from fastmetrics.counts.curve import Area, Curve
from fastmetrics.counts.raw import Layout, RawCounts
from fastmetrics.runtime.arrays import Array

# Kernels read every label as an int64 key. Two keys are reserved for what is not a whole int64.
MISSING = -(2**63)
IRREGULAR = MISSING + 1
# A row of weight zero adds this instead, so that its labels still count as occurring.
TRACE_WEIGHT = 2.0**-1022

# Rows are described to a back end as runs: an int64 array of shape (runs, columns, 4). A run is a
# stretch of evenly spaced rows, and each table owns as many consecutive runs. Its columns are any
# groupings, the truth, one or more predictions and then any weights. These are a column's fields.
FIELDS = 4
ADDRESS, STRIDE, DECODER, CLASS_STRIDE = range(FIELDS)


class Decision(NamedTuple):
    """How a row's scores choose a position among some classes. A NaN gives MISSING instead.

    With no cuts, a row has a score for each class, a CLASS_STRIDE apart, and the first of the
    highest wins. With cuts it has one score, and the position is how many of them that reaches.
    """

    dtype: np.dtype
    classes: int
    cuts: bytes | None = None  # ascending, in the scores' dtype

    @property
    def scores_per_row(self) -> int:
        return self.classes if self.cuts is None else 1


@dataclass(frozen=True, eq=False)
class Decoder:
    """How a column's stored values become keys, or weights."""

    dtype: np.dtype  # "V2" carries bfloat16
    # If given, the values are positions in this int64 array of keys, and -1 is its last entry.
    lookup: np.ndarray | None = None
    for_weights: bool = False
    decision: Decision | None = None  # if given, the values are scores, and it comes first

    @property
    def can_be_missing(self) -> bool:
        """In a column of plain integers, the key for a missing value is just a very low number."""
        return self.dtype.kind in "fV" or self.lookup is not None


class Encoding(NamedTuple):
    """Gives keys their codes, from 0: either a window of consecutive keys, or a sorted list.

    The ignored key, if there is one, takes one more code after these. If it has one among them
    too, a back end may use either.
    """

    low: int
    span: int
    listed: np.ndarray | None = None
    ignored: int | None = None
    closed: bool = False  # the labels were declared, so a key with no code is a fault

    @property
    def size(self) -> int:
        return self.span + (self.ignored is not None)

    def keys_of(self, codes: np.ndarray) -> np.ndarray:
        keys = codes + self.low if self.listed is None else self.listed.take(codes, mode="clip")
        if self.ignored is not None:
            keys[codes == self.span] = self.ignored
        return keys


@dataclass(frozen=True, eq=False)
class Job:
    """What to count, apart from where the rows are: how often each combination of codes occurs."""

    decoders: tuple[Decoder, ...]  # a column's DECODER field is a position here
    encodings: tuple[Encoding, ...]  # one for each grouping, and then one for the classes
    omit: bool
    tables: int
    samples: int  # each table has from this many rows to twice as many
    layout: Layout
    # A flag for each code of each encoding: that its label was declared, so is kept if unused.
    declared: bytes
    predictions: int = 1  # in each run

    @property
    def truth(self) -> int:
        """The position of the truth among a run's columns."""
        return len(self.encodings) - 1

    @property
    def weighted(self) -> bool:
        return self.decoders[-1].for_weights

    @cached_property
    def scores_per_row(self) -> int:
        """The most numbers that one column holds for a row."""
        decisions = [decoder.decision for decoder in self.decoders if decoder.decision]
        return max((decision.scores_per_row for decision in decisions), default=1)

    @cached_property
    def by_column(self) -> tuple[Encoding, ...]:
        return self.encodings + self.encodings[-1:] * self.predictions

    @cached_property
    def cells(self) -> int:
        """The cells of one table. A cell's number has the columns' codes as its digits."""
        return prod(encoding.size for encoding in self.by_column)

    @property
    def bins(self) -> int:
        """How many numbers each table takes, unless it is sparse."""
        return 3 * self.encodings[-1].size if self.layout == "margins" else self.cells


class Fault(NamedTuple):
    """Where a kept row holds a value that no wider encoding would let it count."""

    run: int
    row: int
    column: int


class Miss(Protocol):
    """What a count that failed has found out."""

    @property
    def fault(self) -> Fault | None: ...

    @property
    def extremes(self) -> list[list[int]]:
        """For each encoding, the lowest and the highest key that were met."""

    def keys(self, number: int, most: int, thorough: bool) -> np.ndarray | None:
        """List the keys of one encoding's columns, sorted; None if they are more than ``most``."""


class Counter(Protocol):
    """A job that is ready to run on any rows."""

    @property
    def job(self) -> Job: ...

    def count(self, runs: np.ndarray, length: int, thorough: bool) -> RawCounts | Miss:
        """Count runs of this length. Unless it is ``thorough``, a miss may skip some rows."""

    def encode(self, runs: np.ndarray, length: int) -> Array:
        """Return each row's cell, or -1 if it is dropped, as (runs, length) of any signed dtype."""


class Totals(NamedTuple):
    """The counts of many batches that share their encodings, in the back end's memory."""

    # Flat, and laid out as a dense job's counts are. Under weights each is a sum and its rounding
    # error. If that would take too much room, there are none, and the rows' cells pile up instead.
    bins: Array
    piles: list[tuple[Array, Array | None]]  # cells, of which -1 is dropped; and any amounts
    report: Array  # int64 words, in which a GPU notes the values that it could not count


class Culprit(NamedTuple):
    """A value that could not be counted, in a batch that is gone by now."""

    argument: str
    key: int


class Adder(Protocol):
    def add(self, runs: np.ndarray, length: int, totals: Totals) -> bool:
        """Add rows in place. If one cannot be counted, the host adds none, and returns False.

        A GPU is not waited for, so it takes only closed encodings, and reports such a row.
        """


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
    """What the units add to which feature. A segment is one block's entries for one feature."""

    first: Array  # the first segment of each block, and one past the last segment
    fields: Array  # (segments, 4): block, feature, first entry and one past the last
    offsets: Array  # uint16: each entry's unit within its block
    weights: Array  # each entry's weight; empty if all are 1
    features: int


# Where errors are split, a feature's number ends in two bits that say which half it is.
HIT, MISS, FALSE_ALARM = range(3)
TAG_BITS = 2


class Listing(NamedTuple):
    """The cell that each unit falls in for some models, to be sorted into segments.

    A feature's number is that of its cell, with the models' cells numbered one after another. A
    split error is two features: its cell with a predicted code of 0, and with a true code of 0.
    """

    cells: Array  # (models, rows); -1 for a dropped row
    cells_per_model: int
    classes: int  # the codes of a class
    blocks: Blocks
    source: Array  # each unit's row
    slot: Array  # each unit's block, shifted left, and its place in the block
    hits: Array | None = None  # if given, a unit that is in this cell of its own adds nothing
    weights: Array | None = None  # (rows,) or (models, rows)
    splits_errors: bool = False


class Piece(NamedTuple):
    """Segments of some features, in any order."""

    features: np.ndarray  # their numbers, ascending; the fields have positions among these
    fields: Array
    offsets: Array
    weights: Array


# Takes the draws, the seed, the first resample and their count, and yields each panel's sums.
type Summer = Callable[[Array, int, int, int], Iterator[Array]]


class Backend(Protocol):
    def asarray(self, array: Array) -> Array:
        """Move an array to this back end's memory, if it is not there."""

    def as_doubles(self, array: Array) -> Array:
        """Return numbers as float64, with even the smallest floats intact."""

    def working_bytes(self) -> int:
        """Return how much memory a step that can be split should take."""

    def first_span(
        self, decoders: tuple[Decoder, ...], tables: int, samples: int, margins_suffice: bool
    ) -> int:
        """Return how many classes to allow for while their number is unknown."""

    def prefers_margins(self, job: Job) -> bool:
        """Whether margins are quicker to count than this dense job."""

    def prepare(self, job: Job) -> Counter: ...

    def prepare_adder(self, job: Job, dense: bool) -> Adder:
        """Prepare to add to the bins of some totals or, if they are not dense, to their piles."""

    def find_culprit(self, totals: Totals) -> Culprit | None:
        """Wait for all that has been added, and say what could not be."""

    def list_segments(self, listing: Listing) -> Piece: ...

    def resample(
        self, blocks: Blocks, segments: Segments, draws: Array, seed: int, first: int, count: int
    ) -> Array:
        """Return float64 (features, count) for so many resamples, numbered from ``first``.

        ``draws`` is (strata, 1) or (strata, count). Each pair of resample and block has a random
        stream of its own, so neither chunks nor threads change the result.
        """

    def prepare_sums(self, blocks: Blocks, panels: Sequence[Segments], draws: int) -> Summer:
        """Prepare to `resample` several panels alike, with so many draws in all the strata."""

    def count_draws(self, blocks: Blocks, draws: Array, seed: int, first: int, count: int) -> Array:
        """Return how often those resamples draw each unit, as (units, count). None is a pool."""

    def resample_curves(
        self, blocks: Blocks, curves: Sequence[tuple[Curve, Area]], draws: Array, seed: int,
        first: int, count: int,
    ) -> Array:  # fmt: skip
        """Return their areas' sums in them, as (3, curves, count). The curves' rows are units."""

    def add_rows(self, out: Array, index: Array, values: Array, scale: Array) -> None:
        """Add ``scale[i] * values[i]`` to ``out[index[i]]``, skipping negative indices."""

    def largest_leads(self, centred: Array, scale: float, inverse: Array) -> Array:
        """For each model and resample, return the largest lead of any model over it, as float32.

        A lead is ``(centred[rival] - centred[model]) / scale * inverse[model, rival]``.
        """
