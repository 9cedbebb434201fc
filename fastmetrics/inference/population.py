"""The units of every partition, drawn as one population without leaving where they are."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from fastmetrics.backends import CPU
from fastmetrics.backends.cpu.draw_kernels import binomials
from fastmetrics.inference.panels import Panel
from fastmetrics.inference.resampled import Resampled, add_resampled
from fastmetrics.inputs.sources import Source, reduced

_SHARING_SEED = 0x5DEECE66D  # keeps the streams that share out draws apart from the blocks' own


class Outline(NamedTuple):
    """The size of a panel, over all partitions."""

    tables: range
    features: int  # at most
    units: int
    blocks: int


class _Census(NamedTuple):
    strata: np.ndarray
    stratum_sizes: np.ndarray
    outlines: list[Outline]


@dataclass(frozen=True)
class _Strata:
    numbers: np.ndarray
    before: np.ndarray  # (partitions + 1, strata): the rows in all earlier partitions

    def draws_in(self, panel: Panel, seed: int, first: int, count: int) -> np.ndarray:
        """Halve each stratum's draws down to one partition, by streams that all of them share."""
        own = np.searchsorted(self.numbers, panel.strata)
        before = self.before[:, own]
        low, high, draws = 0, len(before) - 1, before[-1, :, None].copy()
        while high - low > 1:
            middle = (low + high) // 2
            chances = (before[middle] - before[low]) / (before[high] - before[low])
            draws = np.broadcast_to(draws, (own.size, count)).copy()
            purposes = own * len(before) + middle
            lower = binomials(draws, chances, seed ^ _SHARING_SEED, first, purposes)
            if panel.partition < middle:
                high, draws = middle, lower
            else:
                low, draws = middle, draws - lower
        return draws


class Population:
    """Rows in memory may have several panels, and a partition of a collection has at most one."""

    def __init__(self, panels: Source[list[Panel]]) -> None:
        self._panels = panels
        self.in_memory = isinstance(panels, list)
        self.backend = panels[0].backend if isinstance(panels, list) else CPU
        censuses = reduced(panels, _census, _concatenated)
        numbers = np.unique(np.concatenate([census.strata for census in censuses]))
        sizes = np.zeros((len(censuses) + 1, numbers.size), np.int64)
        for row, census in zip(sizes[1:], censuses, strict=True):
            row[np.searchsorted(numbers, census.strata)] = census.stratum_sizes
        self._strata = _Strata(numbers, sizes.cumsum(0))
        by_panel = zip(*(census.outlines for census in censuses if census.outlines), strict=True)
        self.outlines = list(map(_total_outline, by_panel))
        self._summer = None
        if isinstance(panels, list):
            segments, draws = [panel.segments for panel in panels], int(sizes.sum())
            self._summer = self.backend.prepare_sums(panels[0].blocks, segments, draws)

    def draw(self, seed: int, first: int, count: int) -> Iterator[Resampled]:
        """Draw so many resamples, numbered from ``first``, of each panel's tables in turn."""
        if isinstance(self._panels, list) and self._summer is not None:
            draws = self.backend.asarray(self._strata.draws_in(self._panels[0], seed, first, count))
            features = (panel.features for panel in self._panels)
            yield from map(Resampled, features, self._summer(draws, seed, first, count))
            return
        work = partial(_draw_partition, self._strata, seed, first, count)
        drawn = reduced(self._panels, work, add_resampled, fan_in=2)
        assert drawn is not None
        yield drawn


def _census(panels: list[Panel]) -> list[_Census]:
    if not panels:
        return [_Census(np.empty(0, np.int64), np.empty(0, np.int64), [])]
    outlines = [
        Outline(p.tables, p.segments.features, p.blocks.units, len(p.blocks.bits)) for p in panels
    ]
    return [_Census(panels[0].strata, panels[0].stratum_sizes, outlines)]


def _concatenated(lists: Sequence[list[_Census]]) -> list[_Census]:
    return list(chain.from_iterable(lists))


def _total_outline(outlines: Sequence[Outline]) -> Outline:
    tables, features, units, blocks = zip(*outlines, strict=True)
    return Outline(tables[0], sum(features), sum(units), sum(blocks))


def _draw_partition(
    strata: _Strata, seed: int, first: int, count: int, panels: list[Panel]
) -> Resampled | None:
    if not panels:
        return None
    (panel,) = panels
    draws = strata.draws_in(panel, seed, first, count)
    if panel.partition:
        seed = int(np.random.default_rng([seed, panel.partition]).integers(2**63))
    backend = panel.backend
    draws = backend.asarray(draws)
    values = backend.resample(panel.blocks, panel.segments, draws, seed, first, count)
    return Resampled(panel.features.moved(CPU), CPU.asarray(values))
