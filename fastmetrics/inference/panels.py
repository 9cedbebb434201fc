"""Group tables into panels that are small enough to resample many times at once.

Every panel draws the same resamples, because the random streams belong to the units' blocks.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

import numpy as np

from fastmetrics.backends import CPU
from fastmetrics.backends.blocks import moved
from fastmetrics.backends.cpu.feature_sums import suits_feature_sums
from fastmetrics.backends.cpu.segments import make_piece
from fastmetrics.backends.protocol import Backend, Blocks, Piece, Segments
from fastmetrics.counts.layouts import Cells, Counts, split_index
from fastmetrics.inference.resampled import Features
from fastmetrics.inference.units import (
    Units,
    arrange_pools,
    arrange_rows,
    join_pieces,
)
from fastmetrics.runtime.arrays import Array

ARRAYS_PER_SCORE = 12  # of classes x tables, alive at once while a formula runs
PANEL_WORDS = 1 << 17  # for each resample
_CACHED_WORDS = 1 << 16


class Part(NamedTuple):
    """What the units add to some tables, and the table and two classes of each feature."""

    tables: range
    piece: Piece
    table: np.ndarray
    true: np.ndarray
    predicted: np.ndarray


@dataclass(frozen=True)
class Panel:
    tables: range
    features: Features
    blocks: Blocks
    segments: Segments
    strata: np.ndarray
    stratum_sizes: np.ndarray
    source: Array  # each unit's row, pool or cluster
    backend: Backend
    partition: int = 0


def bundle(parts: Sequence[Part], size: int, units: Units, backend: Backend) -> list[list[Part]]:
    """Panels are large if each costs a draw, and otherwise small enough to stay in cache."""
    sizes = sum(len(p.piece.fields) for p in parts), sum(p.piece.offsets.size for p in parts)
    share_draws = backend is CPU and suits_feature_sums(
        units.blocks, units.stratum_sizes.sum(), *sizes
    )
    bundles: list[list[Part]] = []
    words = most = _CACHED_WORDS if share_draws else PANEL_WORDS
    for part in parts:
        own_words = part.table.size + ARRAYS_PER_SCORE * len(part.tables) * size
        if words + own_words > most:
            bundles.append([])
            words = 0
        bundles[-1].append(part)
        words += own_words
    return bundles


def assemble(
    units: Units, bundles: Sequence[Sequence[Part]], size: int, dtype: np.dtype, backend: Backend,
    supports: Part | None = None,
) -> list[Panel]:  # fmt: skip
    """Make a panel of each bundle. The "tables" of the ``supports`` are the groups."""
    blocks = moved(units.blocks, backend)
    shared = [] if supports is None else [supports]
    panels = []
    for own in bundles:
        tables, parts = range(own[0].tables.start, own[-1].tables.stop), [*own, *shared]
        features = Features(
            len(tables),
            size,
            dtype,
            np.concatenate([p.table - tables.start for p in own] + [p.table for p in shared]),
            np.concatenate([part.true for part in parts]),
            np.concatenate([part.predicted for part in parts]),
            0 if supports is None else len(supports.tables),
        )
        segments = moved(join_pieces(units, [part.piece for part in parts]), backend)
        about_units = units.strata, units.stratum_sizes, units.source
        panels.append(
            Panel(tables, features.moved(backend), blocks, segments, *about_units, backend)
        )
    return panels


def cell_panels(counts: Counts, stratify: bool, backend: Backend) -> list[Panel]:
    """Resample each table on its own, with its occupied cells as the units."""
    table, true, predicted, count = counts.cells()
    units = arrange_pools(table * counts.size + true * stratify, count)
    piece = make_piece(units.blocks, units.source, units.slot, None)
    part = Part(range(prod(counts.batch)), piece, table, true, predicted)
    return assemble(units, [[part]], counts.size, counts.dtype, backend)


def cluster_panels(
    counts: Counts, cells: Cells, cluster: np.ndarray, stratum: np.ndarray, backend: Backend
) -> list[Panel]:
    """Resample clusters, given the cells of each (ordered by table) and the stratum of each."""
    units = arrange_rows(stratum, np.zeros_like(stratum))
    slots = np.empty_like(units.slot)
    slots[units.source] = units.slot
    size, tables = counts.size, prod(counts.batch)
    step = max(1, PANEL_WORDS // (size * (size + ARRAYS_PER_SCORE)) // 4)
    parts = []
    for first in range(0, tables, step):
        chosen = slice(*np.searchsorted(cells.table, [first, first + step]))
        own = cells.take(chosen)
        weights = own.value.astype(np.float64)
        piece = make_piece(units.blocks, own.flat_index(size), slots[cluster[chosen]], weights)
        covered = range(first, min(first + step, tables))
        parts.append(Part(covered, piece, *split_index(piece.features, size)))
    return assemble(units, bundle(parts, size, units, backend), size, counts.dtype, backend)
