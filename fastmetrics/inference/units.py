"""Arrange resampling units in blocks, and what they add to each feature in segments.

A unit is whatever a bootstrap draws: a row, a cluster, or all the rows that are alike in every
table (a cell, or a pattern of predictions). The code runs on NumPy and CuPy arrays alike.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastmetrics.backends import CPU, backend_of, backend_on
from fastmetrics.backends.blocks import make_blocks, moved
from fastmetrics.backends.protocol import BLOCK_BITS, Backend, Blocks, Piece, Segments
from fastmetrics.counts.sorting import sort_keys
from fastmetrics.inputs.origin import Origin
from fastmetrics.runtime.arrays import Array, namespace, run_starts, to_host

_FEW_UNITS = 1 << 9  # so few are drawn sooner on the host than launched


class Units(NamedTuple):
    blocks: Blocks
    strata: np.ndarray  # the strata that have units, ascending
    stratum_sizes: np.ndarray  # the rows or clusters in each
    source: Array  # for each arranged unit, its position among those given
    slot: Array  # its block, shifted left, and its place in the block


class Arranged(NamedTuple):
    """The units of one study, for another that is to draw the same resamples."""

    blocks: Blocks
    stratum_sizes: np.ndarray
    source: Array  # each unit's row, or its cluster


def arrange_rows(stratum: Array, likeness: Array, kept: Array | None = None) -> Units:
    """Arrange units of one row each. Putting like rows together makes segments long."""
    span = int(likeness.max()) + 1
    key = stratum * span + likeness
    source = None if kept is None else np.flatnonzero(kept)
    key = key if source is None else key[source]
    _, order = sort_keys(key)
    source = order if source is None else source[order]
    return _in_blocks(source, stratum[source], np.empty(0, np.int64), np.empty(0, np.int64))


def arrange_pools(stratum: np.ndarray, sizes: np.ndarray) -> Units:
    """Arrange units that each stand for ``sizes`` rows, splitting small ones into their rows."""
    # One binomial draw costs as much as drawing some dozens of rows.
    pooled = sizes > (64 if sizes.size > 64 and sizes[sizes <= 64].sum() < 1 << 21 else 8)
    order = np.lexsort((~pooled, stratum))
    source = np.repeat(order, np.where(pooled, 1, sizes)[order])
    order = order[pooled[order]]
    return _in_blocks(source, stratum[source], stratum[order], sizes[order])


def _in_blocks(
    source: Array, stratum: Array, pool_strata: np.ndarray, pool_sizes: np.ndarray
) -> Units:
    starts = run_starts(stratum)
    strata = to_host(stratum[starts])
    pool_strata = np.searchsorted(strata, pool_strata)
    rows = np.diff(to_host(starts), append=stratum.size) - np.bincount(
        pool_strata, minlength=strata.size
    )
    blocks, draws = make_blocks(rows, pool_strata, pool_sizes)
    xp, blocks = namespace(source), moved(blocks, backend_of(source))
    block = xp.zeros(source.size, np.int64)
    block[blocks.start[1:-1]] = 1
    block = block.cumsum()
    slot = (block << BLOCK_BITS) + xp.arange(source.size) - blocks.start[block]
    return Units(blocks, strata, draws, source, slot)


def join_pieces(units: Units, pieces: Sequence[Piece]) -> Segments:
    """Number the pieces' features one after another, and order their segments by block."""
    xp = namespace(pieces[0].fields)
    fields = pieces[0].fields if len(pieces) == 1 else np.concatenate([p.fields for p in pieces])
    blocks, segments, features, entries = len(units.blocks.bits), 0, 0, 0
    for piece in pieces:
        fields[segments : segments + len(piece.fields)] += xp.asarray(
            [0, features, entries, entries]
        )
        segments += len(piece.fields)
        features, entries = features + piece.features.size, entries + piece.offsets.size
    block, order = sort_keys(fields[:, 0].copy())
    first = np.searchsorted(block, xp.arange(blocks + 1))
    del block
    for field in fields.T:  # one at a time, since a second copy of all would be the peak in memory
        field[:] = field[order]
    offsets, weights = (np.concatenate([piece[i] for piece in pieces]) for i in (2, 3))
    return Segments(first, fields, offsets, weights, features)


def backend_for(units: int, origin: Origin | None) -> Backend:
    return CPU if origin is None or units <= _FEW_UNITS else backend_on(origin.gpu)
