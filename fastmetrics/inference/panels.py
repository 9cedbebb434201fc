"""Group tables into panels that are small enough to resample 64 lanes at a time.

Every panel of a sample draws the same resamples, because the random streams belong to the blocks.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from fastmetrics.backends.protocol import Backend, Blocks, Segments
from fastmetrics.counts.layouts import Cells, Counts
from fastmetrics.inference.resampled import Frame, Resampled
from fastmetrics.inference.units import (
    Piece,
    Units,
    arrange_pools,
    arrange_rows,
    join_pieces,
    make_piece,
)
from fastmetrics.runtime.arrays import Array
from fastmetrics.tables.joint import digits

ARRAYS_PER_SCORE = 12  # of classes x tables, alive at once while a formula runs
PANEL_WORDS = 1 << 17
# A piece with the range of its tables, and the table and two classes of each of its cells.
Part = tuple[range, Piece, tuple[np.ndarray, ...]]


@dataclass(frozen=True)
class Panel:
    tables: range
    frame: Frame
    blocks: Blocks
    segments: Segments
    strata: np.ndarray
    draws: Array
    backend: Backend

    def draw(self, seed: int, first: int, lanes: int) -> Resampled:
        values = self.backend.resample(self.blocks, self.segments, self.draws, seed, first, lanes)
        return Resampled(self.frame, values)


def assemble(
    units: Units, parts: Sequence[Part], store: Counts, backend: Backend,
    class_sizes: tuple[Piece, int, np.ndarray] | None = None,
) -> list[Panel]:  # fmt: skip
    bundles: list[list[Part]] = []
    words = PANEL_WORDS
    for part in parts:
        cost = part[1].cells.size + ARRAYS_PER_SCORE * len(part[0]) * store.size
        if words + cost > PANEL_WORDS:
            bundles.append([])
            words = 0
        bundles[-1].append(part)
        words += cost
    move = backend.asarray
    blocks = Blocks._make([*map(move, units.blocks[:4]), units.blocks.units])
    panels = []
    for bundle in bundles:
        tables = range(bundle[0][0].start, bundle[-1][0].stop)
        table, true, predicted = map(
            np.concatenate, zip(*(part[2] for part in bundle), strict=True)
        )
        frame = Frame(
            len(tables),
            store.size,
            store.dtype,
            *map(move, (table - tables.start, true, predicted)),
        )
        pieces = [part[1] for part in bundle]
        if class_sizes is not None:
            pieces.append(class_sizes[0])
            frame = frame._replace(groups=class_sizes[1], class_sizes=move(class_sizes[2]))
        joined = join_pieces(units, pieces)
        segments = Segments._make([*map(move, joined[:4]), joined.cells])
        panels.append(
            Panel(tables, frame, blocks, segments, units.strata, move(units.draws), backend)
        )
    return panels


def cell_panels(store: Counts, stratify: bool, backend: Backend) -> list[Panel]:
    """Resample each table on its own, with its occupied cells as the units."""
    table, true, predicted, count = store.cells()
    units = arrange_pools(table * store.size + true * stratify, count)
    piece = make_piece(units, units.source, units.slot, None)
    return assemble(
        units, [(range(prod(store.batch)), piece, (table, true, predicted))], store, backend
    )


def cluster_panels(
    store: Counts, cells: Cells, cluster: np.ndarray, stratum: np.ndarray, backend: Backend
) -> list[Panel]:
    """Resample clusters, given the cells of each (ordered by table) and the stratum of each."""
    units = arrange_rows(stratum, np.zeros_like(stratum))
    slots = np.empty_like(units.slot)
    slots[units.source] = units.slot
    size, tables = store.size, prod(store.batch)
    step = max(1, PANEL_WORDS // (size * (size + ARRAYS_PER_SCORE)) // 4)
    parts = []
    for first in range(0, tables, step):
        chosen = slice(*np.searchsorted(cells.table, [first, first + step]))
        table, true, predicted, value = cells.take(chosen)
        number = (table * size + true) * size + predicted
        piece = make_piece(units, number, slots[cluster[chosen]], value.astype(np.float64))
        covered = range(first, min(first + step, tables))
        parts.append((covered, piece, tuple(digits(piece.cells, [size, size]))))
    return assemble(units, parts, store, backend)
