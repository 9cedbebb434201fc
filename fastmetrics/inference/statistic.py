"""A metric on one sample: all that intervals and leaderboards ask of either."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from fastmetrics.inference.absent import Absent
from fastmetrics.inference.settings import Settings
from fastmetrics.inference.student import normal_quantile
from fastmetrics.inputs.origin import Origin
from fastmetrics.metrics.definition import Metric
from fastmetrics.runtime.arrays import Array, Shape


class Batch(NamedTuple):
    """The tables that are scored, their names, and the library that results go to."""

    shape: Shape
    models: np.ndarray | None
    groups: np.ndarray | None
    labels: np.ndarray
    origin: Origin | None


class Masses(NamedTuple):
    """What one more unit would weigh, and how many independent units there are."""

    row: np.ndarray  # (K, tables): the weight of an added row of each class
    freedom: np.ndarray  # (tables,)
    inflation: np.ndarray  # (tables,): makes up for the spread that resampling few units loses

    @staticmethod
    def joined(parts: Sequence["Masses"]) -> "Masses":
        """Put the tables of several one after another."""
        return Masses(*(np.concatenate(field, axis=-1) for field in zip(*parts, strict=True)))


class Allowance(NamedTuple):
    """How far a few more rows would move each score, or a ratio's squashed score."""

    down: np.ndarray
    up: np.ndarray

    def as_deviation(self, level: float) -> np.ndarray:
        return np.hypot(self.down, self.up) / (2**0.5 * normal_quantile(level))


class Statistic(Protocol):
    """Arrays are on the host, and shaped like the estimate unless they say otherwise."""

    @property
    def metric(self) -> Metric: ...

    @property
    def batch(self) -> Batch: ...

    @property
    def estimate(self) -> np.ndarray:
        """The score of the data itself, as (tables, ...)."""

    @property
    def is_clustered(self) -> bool: ...

    @property
    def masses(self) -> Masses: ...

    @property
    def range(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest score that other data could give. They may broadcast."""

    @property
    def absent(self) -> Absent: ...

    def allowance(self, level: float, trusts_near_misses: bool) -> Allowance:
        """If it ``trusts_near_misses``, few added rows miss by more than any real one did."""

    def acceleration(self) -> np.ndarray:
        """Return BCa's."""

    def variance(self) -> np.ndarray:
        """Return the delta method's."""

    def covariances(self, boards: np.ndarray) -> np.ndarray:
        """Return a matrix for each row of ``boards``, which lists tables. A ratio is squashed."""

    def score_ends(self, z: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the ends of Lang's score interval."""


@dataclass(frozen=True)
class Study:
    """Several metrics on one sample, which share its resamples."""

    statistics: list[Statistic]
    # Gives each one's resampled scores: shaped as its estimate, with a further last axis.
    draw: Callable[[Settings], list[Array]]
    rows_used: Callable[[], np.ndarray]  # by each table
    given_rows: int  # before any were dropped

    @property
    def batch(self) -> Batch:
        return self.statistics[0].batch


def needs_a_table(instead: str) -> ValueError:
    return ValueError(
        f'method="score" needs one confusion matrix, which {instead} do not make. For few rows, '
        "use fm.bootstrap."
    )
